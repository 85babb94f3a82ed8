"""Rows of delimited text to Arrow, in fixed types."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from feedline.errors import DataError, SpecError
from feedline.formats.base import Projection
from feedline.formats.csv.fields import FieldKind
from feedline.formats.csv.lines import breaks_in
from feedline.formats.csv.options import Csv
from feedline.formats.csv.sniffing import Table
from feedline.formats.csv.values import converted, is_text, misfits
from feedline.formats.files import File
from feedline.formats.framed import Chunk
from feedline.formats.records import Records, placed
from feedline.formats.rows import Rows, batch_of


def marks_of(table: Table, options: Csv) -> str:
    """The decimal marks that numbers may have. Where commas are those, semicolons part fields."""
    return options.decimal or (".," if table.dialect.delimiter == ";" else ".")


class Decoder:
    """Decodes those columns of a schema that a file has."""

    def __init__(self, file: File, table: Table, options: Csv, projection: Projection) -> None:
        self._file, self._table, self._options = file, table, options
        schema = projection.schema
        self._inferred = set(() if projection.declared else schema.names) - set(options.types or ())
        wanted = {field.name: field for field in schema} | {None: pa.field("", pa.null())}
        self._kinds = [self._kind(wanted.get(name)) for name in table.names]
        self._places = [place for place, kind in enumerate(self._kinds) if kind]
        self._fields = [wanted[table.names[place]] for place in self._places]
        held = set(table.names)
        self._schema = pa.schema(field for field in schema if field.name in held)

    def _kind(self, field: pa.Field | None) -> FieldKind:
        if field is None:
            return FieldKind.SKIPPED
        if pa.types.is_integer(field.type) and field.type != pa.uint64():
            return FieldKind.PLAIN_INTEGER if field.name in self._inferred else FieldKind.INTEGER
        return FieldKind.TEXT if is_text(field.type) else FieldKind.TRIMMED_TEXT

    def __call__(self, chunk: Chunk, lines_before: Callable[[], int]) -> Rows:
        records = Records.packed(chunk.data, chunk.bounds)
        counts, columns = self._table.dialect.split(records, self._kinds, self._options.null_values)
        reasons: dict[int, tuple[str, str | None]] = {
            row: (reason, None) for row, reason in self._misshapen(counts)
        }
        arrays = {}
        for place, field, (values, unfit) in zip(self._places, self._fields, columns, strict=True):
            array, more = self._converted(values, field)
            arrays[field.name] = array
            for row in itertools.chain(unfit.tolist(), more):
                if row not in reasons:
                    [cells] = self._table.dialect.cells(records.take(np.array([row])))
                    reasons[row] = self._explain(field, cells, place), field.name or None
        rows = placed(self._file, chunk.first, len(chunk), chunk.offset + records.starts, chunk.end)
        rows = rows.holding(
            batch_of([arrays[name] for name in self._schema.names], self._schema, len(chunk))
        )
        if not reasons:
            return rows
        faults, line, counted = [], lines_before() + 1, 0
        for row, (reason, feature) in sorted(reasons.items()):
            line += breaks_in(chunk.data[counted : (counted := records.starts[row])])
            faults.append(DataError(f"line {line} {reason}", record=row, feature=feature))
        return rows.without(faults)

    def _converted(self, values: pa.Array, field: pa.Field) -> tuple[pa.Array, list[int]]:
        """The column, with nulls in the rows that don't fit, and those rows."""
        convert = partial(converted, type=field.type, marks=marks_of(self._table, self._options))
        try:
            return convert(values), []
        except pa.ArrowNotImplementedError:
            raise SpecError(
                f"text can't be read as {field.type}, the type given for {field.name!r}. "
                "Read it as a string, and convert it in a later step"
            ) from None
        except pa.ArrowInvalid:
            rows = list(misfits(values, convert))
            every = np.arange(len(values))
            return convert(values.take(pa.array(every, mask=np.isin(every, rows)))), rows

    def _misshapen(self, counts: np.ndarray) -> Iterator[tuple[int, str]]:
        width, table = len(self._table.names), self._table
        least = 0 if self._options.short_rows == "pad" else width
        pad = 'If rows have lost their empty fields at the end, give csv=fl.Csv(short_rows="pad")'
        for row in np.flatnonzero((counts < least) | (counts > width)).tolist():
            found = f"has {counts[row]} field(s) parted by {table.dialect.delimiter!r}, not {width}"
            if counts[row] < 0:
                yield (
                    row,
                    (
                        "has a quoted field that is not closed, or goes on after its last quote. "
                        "If quotes are ordinary characters here, give csv=fl.Csv(quotes=False)"
                    ),
                )
            elif counts[row] < width:
                yield row, f"{found}. {pad}"
            elif table.has_header:
                yield (
                    row,
                    f"{found}. A value that holds the delimiter needs quotes; "
                    "a title above the header may need csv=fl.Csv(skip_lines=)",
                )
            else:
                yield row, f"{found}. {pad} and all names="

    def _explain(self, field: pa.Field, cells: list[str], place: int) -> str:
        value = cells[place][:60]
        if tuple(cell or None for cell in cells) == self._table.names:
            return 'repeats the header. Remove it, or give on_error="skip_record"'
        if not field.name:
            return f"has {value!r} in a column with no name. Name all with csv=fl.Csv(names=)"
        if is_text(field.type):
            return 'is not UTF-8. Give its encoding, as in csv=fl.Csv(encoding="cp1252")'
        origin = "as in the first rows" if field.name in self._inferred else "as declared"
        return (
            f"has {value!r}; expected {field.type}, {origin}. Give the column a type that holds "
            f"it, as in csv=fl.Csv(types={{{field.name!r}: 'string'}}), or null_values= or decimal="
        )
