"""Named values that have the same rows: what steps take and give while a program is described."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from feedline.core.arrow.native_batches import AnyBatch, to_arrow
from feedline.core.descriptions import suggest
from feedline.core.errors import SpecError
from feedline.program import windows
from feedline.program.native_types import computed_type, is_native
from feedline.program.values import Origin, PythonOperation, Value, operation


@dataclass(frozen=True)
class Frame:
    schema: pa.Schema
    columns: tuple[Value, ...]
    rows: Value
    """The position of each row in the program's batches."""

    @classmethod
    def of(cls, *schemas: pa.Schema) -> "Frame":
        """The columns of some batches, side by side. Only those that are used are read."""
        rows = operation("row_numbers", (), pa.int64())
        columns = (
            _read(Origin(batch, column, field.name, field.type, rows))
            for batch, schema in enumerate(schemas)
            for column, field in enumerate(schema)
        )
        whole = pa.schema([field for schema in schemas for field in schema], schemas[0].metadata)
        return cls(whole, tuple(columns), rows)

    @property
    def kept(self) -> Value | None:
        """The positions, if some rows may have been left out."""
        return None if self.rows.operation == "row_numbers" else self.rows

    def __getitem__(self, name: str) -> Value:
        return self.columns[int(self.schema.get_field_index(self.field(name).name))]

    def field(self, name: str) -> pa.Field:
        """Raises `SpecError` unless exactly one column has that name."""
        if len(found := self.schema.get_all_field_indices(name)) > 1:
            raise SpecError(f"{len(found)} columns are named {name!r}. Keep only one")
        if not found:
            raise SpecError(f"no column {suggest(name, self.schema.names)}")
        return self.schema.field(found[0])

    def holding(self, columns: Iterable[tuple[pa.Field, Value]]) -> "Frame":
        """The same rows with other columns."""
        columns = list(columns)
        schema = pa.schema(field for field, _ in columns)
        return Frame(schema, tuple(value for _, value in columns), self.rows)

    def giving(self, names: Iterable[str], made: Mapping[str, Value]) -> "Frame":
        """The same rows with the named columns: those in `made`, and else its own."""
        return self.holding(
            (pa.field(name, made[name].type), made[name])
            if name in made
            else (self.field(name), self[name])
            for name in names
        )

    def select(self, indices: Sequence[int]) -> "Frame":
        schema = pa.schema(map(self.schema.field, indices), self.schema.metadata)
        return Frame(schema, tuple(self.columns[index] for index in indices), self.rows)

    def where(self, condition: Value) -> "Frame":
        """The rows for which the condition is true."""
        positions = operation("where", [condition, self.rows], pa.int64())
        within = (positions, *self.rows.within)

        def kept(column: Value) -> Value:
            if windows.are_windows(column):
                return windows.between(column, *map(kept, column.inputs))
            return operation("keep", [column, positions], column.type, within=within)

        rows = kept(self.rows)
        columns = (
            replace(kept(one), origin=one.origin and one.origin._replace(rows=rows))
            for one in self.columns
        )
        return Frame(self.schema, tuple(columns), rows)

    def flags(self, batch: int) -> Value:
        """The one column of a further batch, which has a bool for each row that was read."""
        flags = _read(Origin(batch, 0, "flags", pa.bool_(), self.rows))
        if not self.kept:
            return flags
        return operation("keep", [flags, self.rows], pa.bool_(), within=self.rows.within)


def _read(origin: Origin) -> Value:
    name, type = origin.name, computed_type(origin.type)
    if is_native(origin.type):
        read = operation("read", (), type, origin.batch, origin.column, origin.type, name)
    else:
        decoding = PythonOperation(f"decode {name!r}", partial(_column, origin), takes_batches=True)
        read = operation(decoding, (), type)
    return replace(read, origin=origin)


def _column(origin: Origin, batches: Sequence[AnyBatch]) -> pa.Array:
    return to_arrow(batches[origin.batch]).column(origin.column)
