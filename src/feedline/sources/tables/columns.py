"""Finding a table's columns in a file that was written before they were renamed or added."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from feedline.core.arrow.lists import decoded, fields_of, is_list, unnest
from feedline.core.arrow.struct_fields import WHOLE, FieldPaths, below, holds_structs
from feedline.core.arrow.taking import nulls, taken

ColumnKey = int | str

_FIELD_ID = b"PARQUET:field_id"


@dataclass(frozen=True)
class TableColumn:
    """A column, or a part of one: a struct's field, a list's element, a map's key or value."""

    name: str
    outline: pa.DataType
    """Its type. If it has `parts`, this only says whether it is a struct, a list or a map."""
    id: int | None = None
    stored_names: tuple[str, ...] = ()
    """By these it is found where it or the file has no ids."""
    default: Any = None
    """Its value in a file that lacks it."""
    parts: tuple["TableColumn", ...] = ()

    @property
    def key(self) -> ColumnKey:
        """The same in all versions."""
        return self.stored_names[0] if self.id is None else self.id

    @property
    def type(self) -> pa.DataType:
        return self.around([(part.name, part.type) for part in self.parts])

    def around(self, parts: Sequence[tuple[str, pa.DataType]]) -> pa.DataType:
        """Its type, if its parts had those names and types."""
        if not parts:
            return self.outline
        if pa.types.is_struct(self.outline):
            return pa.struct(parts)
        if pa.types.is_map(self.outline):
            return pa.map_(parts[0][1], parts[1][1])
        return pa.list_(parts[0][1])

    def narrowed(self, paths: FieldPaths) -> "TableColumn":
        if () in paths or not holds_structs(self.type):
            return self
        is_struct = pa.types.is_struct(self.outline)
        own = ((part, below(paths, part.name) if is_struct else paths) for part in self.parts)
        return dataclasses.replace(self, parts=tuple(p.narrowed(rest) for p, rest in own if rest))

    def filled(self, value: Any, rows: int) -> pa.Array:
        if value is None:
            return nulls(rows, self.type)
        return taken(pa.array([value], self.type), np.zeros(rows, np.int32))


class StoredColumn(NamedTuple):
    """What a file has of a `TableColumn`."""

    column: TableColumn
    field: pa.Field
    parts: tuple["StoredColumn | None", ...]

    @property
    def expected_type(self) -> pa.DataType | None:
        """The column's type with the file's names, unless the file lacks a part."""
        types = [part and part.expected_type for part in self.parts]
        if any(type is None for type in types):
            return None
        names = [part.field.name for part in self.parts if part]
        return self.column.around(list(zip(names, types, strict=True)))

    @property
    def paths(self) -> FieldPaths:
        """The stored fields that are needed."""
        found = [part for part in self.parts if part]
        if not (found and holds_structs(self.field.type)):
            return WHOLE
        if not pa.types.is_struct(self.field.type):
            return found[0].paths
        if len(found) == self.field.type.num_fields and all(p.paths == WHOLE for p in found):
            return WHOLE
        return frozenset((part.field.name, *path) for part in found for path in part.paths)

    def evolved(self, array: pa.Array) -> pa.Array:
        """With the table's fields, names and time zones. Single values keep their stored types."""
        type, outline = array.type, self.column.outline
        if pa.types.is_timestamp(type) and pa.types.is_timestamp(outline):
            return array.view(pa.timestamp(type.unit, outline.tz))  # Spark's INT96 has no zone.
        if not self.parts or type == self.column.type == self.expected_type:
            return array
        array = decoded(array)
        if pa.types.is_struct(array.type):
            held = dict(zip(array.type.names, fields_of(array), strict=True))
            fields = [
                part.evolved(held[part.field.name]) if part else one.filled(one.default, len(array))
                for one, part in zip(self.column.parts, self.parts, strict=True)
            ]
            names = [one.name for one in self.column.parts]
            return pa.StructArray.from_arrays(fields, names, mask=array.is_null())
        splits, values = unnest(array)
        inner = fields_of(values) if pa.types.is_map(outline) else [values]
        inner = [part.evolved(one) for part, one in zip(self.parts, inner, strict=True) if part]
        values = pa.StructArray.from_arrays(inner, ["key", "value"]) if inner[1:] else inner[0]
        return pa.LargeListArray.from_arrays(splits, values, mask=array.is_null())


def stored_columns(
    columns: Sequence[TableColumn], fields: Sequence[pa.Field]
) -> tuple[StoredColumn | None, ...]:
    by_id = {int(f.metadata[_FIELD_ID]): f for f in fields if _FIELD_ID in (f.metadata or ())}
    # Spark writes names in the case that the job happened to spell them in.
    by_name = {f.name.casefold(): f for f in fields} | {f.name: f for f in fields}

    def find(column: TableColumn) -> pa.Field | None:
        if by_id and column.id is not None:
            return by_id.get(column.id)
        spellings = [*column.stored_names, *map(str.casefold, column.stored_names)]
        return next((by_name[name] for name in spellings if name in by_name), None)

    found = zip(columns, map(find, columns), strict=True)
    return tuple(None if field is None else _stored(column, field) for column, field in found)


def has_ids(fields: Sequence[pa.Field]) -> bool:
    return any(_FIELD_ID in (field.metadata or ()) for field in fields)


def inner_fields(type: pa.DataType) -> list[pa.Field]:
    if pa.types.is_map(type):
        return [type.key_field, type.item_field]
    return [type.field(at) for at in range(type.num_fields)]


def _stored(column: TableColumn, field: pa.Field) -> StoredColumn:
    inner, outline, type = inner_fields(field.type), column.outline, field.type
    if pa.types.is_struct(outline) and pa.types.is_struct(type):
        return StoredColumn(column, field, stored_columns(column.parts, inner))
    if is_list(outline) and is_list(type) and len(inner) == len(column.parts):
        return StoredColumn(column, field, tuple(map(_stored, column.parts, inner)))
    # Where they differ in kind, casting words the error.
    return StoredColumn(dataclasses.replace(column, outline=column.type, parts=()), field, ())
