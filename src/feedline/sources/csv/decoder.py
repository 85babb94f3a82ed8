"""Rows of delimited text to Arrow, in fixed types."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow.batches import batch_of
from feedline.core.arrow.casting import misfits
from feedline.core.arrow.native_batches import AnyBatch
from feedline.core.errors import DataError, SpecError
from feedline.sources.csv import guarding
from feedline.sources.csv.fields import FieldKind, SplitRows
from feedline.sources.csv.lines import breaks_in
from feedline.sources.csv.options import Csv
from feedline.sources.csv.sniffing import BACKSLASHES, Table
from feedline.sources.csv.swallowing import swallowed
from feedline.sources.csv.values import converted, first_grouped, first_long_integer, is_text
from feedline.sources.doubts import Doubt
from feedline.sources.framed import Chunk
from feedline.sources.protocol import Projection
from feedline.sources.records.records import Records, placed
from feedline.sources.rows import Rows
from feedline.storage.files import File

MARKS = "marks"
_SPLIT_TEXTS = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
_QUOTE_AMISS = (
    "has a quoted field that is not closed, or goes on after its last quote. "
    "If quotes are ordinary characters here, give csv=fl.Csv(quotes=False)"
)
_TOO_MANY = (
    "A value that holds the delimiter needs quotes; "
    "a title above the header may need csv=fl.Csv(skip_lines=)"
)


def may_group_digits(mark: str) -> str:
    return (
        f"where the {mark!r} is read as a decimal mark but may be one of thousands. Give "
        'csv=fl.Csv(decimal=",") or decimal="."; values with the other mark are text'
    )


def marks_of(table: Table, options: Csv) -> str:
    """The decimal marks that numbers may have. Where commas are those, semicolons part fields."""
    return options.decimal or (".," if table.dialect.delimiter == ";" else ".")


class CsvDecoder:
    """Decodes those columns of a schema that a file has."""

    def __init__(self, file: File, table: Table, options: Csv, projection: Projection) -> None:
        self._file, self._table, self._options = file, table, options
        schema = projection.schema
        self._inferred = {
            n for n in schema.names if not (projection.declared or options._declares(n))
        }
        wanted = {field.name: field for field in schema} | {None: pa.field("", pa.null())}
        self._kinds = [self._kind(wanted.get(name)) for name in table.names]
        place_of = {name: place for place, name in enumerate(table.names)}
        self._schema = pa.schema(field for field in schema if field.name in place_of)
        nameless = [place for place, name in enumerate(table.names) if name is None]
        self._places = [*map(place_of.__getitem__, self._schema.names), *nameless]
        self._fields = [wanted[table.names[place]] for place in self._places]
        self._split_schema = pa.schema(map(self._as_split, self._fields))
        self._unconverted = [
            column
            for column, (field, split) in enumerate(
                zip(self._fields, self._split_schema, strict=True)
            )
            if split.type != field.type or (table.guarded and is_text(field.type))
        ]

    def _as_split(self, field: pa.Field) -> pa.Field:
        """Splitting gives integers and texts their types. All else is converted from bytes."""
        is_plain = field.type in _SPLIT_TEXTS and not self._table.guarded
        is_integer = self._kind(field) >= FieldKind.INTEGER
        return field if is_plain or is_integer else field.with_type(pa.large_binary())

    def _kind(self, field: pa.Field | None) -> FieldKind:
        if field is None:
            return FieldKind.SKIPPED
        if pa.types.is_integer(field.type) and field.type != pa.uint64():
            return FieldKind.PLAIN_INTEGER if field.name in self._inferred else FieldKind.INTEGER
        return FieldKind.TEXT if is_text(field.type) else FieldKind.TRIMMED_TEXT

    def __call__(self, chunk: Chunk, breaks: int, lines_before: Callable[[], int]) -> Rows:
        """`breaks` is the number of line breaks in the chunk."""

        def line_of(row: int) -> str:
            return f"line {lines_before() + breaks_in(chunk.data[: chunk.bounds[row]]) + 1}"

        records = Records.packed(chunk.data, chunk.bounds)
        doubts = list(self._table.doubts)
        has_more_lines = breaks + (int(chunk.data[-1]) not in b"\r\n") > len(chunk)
        if has_more_lines and not (self._options.escape or self._table.guarded):
            doubts += self._quote_doubts(records, line_of)
        nulls = self._table.nulls(self._options)
        split = self._table.dialect.split_as(
            records, self._kinds, self._places, self._split_schema, nulls
        )
        batch: AnyBatch = split.batch
        if self._unconverted:
            batch = self._all_converted(split, records, doubts, line_of)
        reasons: dict[int, tuple[str, str | None]] = {
            row: (reason, None) for row, reason in self._misshapen(split.counts)
        }
        for column, row in sorted(split.misfits, key=lambda misfit: self._places[misfit[0]]):
            if row not in reasons:
                field, place = self._fields[column], self._places[column]
                [cells] = self._table.dialect.cells(records.take(np.array([row])))
                reasons[row] = self._explain(field, cells, place), field.name or None
        rows = placed(self._file, chunk.first, len(chunk), chunk.offset + records.starts, chunk.end)
        rows = dataclasses.replace(rows, held=batch, doubts=doubts)
        if not reasons:
            return rows
        faults, line, counted = [], lines_before() + 1, 0
        for row, (reason, feature) in sorted(reasons.items()):
            line += breaks_in(chunk.data[counted : records.starts[row]])
            counted = records.starts[row]
            text = chunk.data[records.starts[row] : records.stops[row]].tobytes()
            if b'\\"' in text and self._options.quotes and not self._options.escape:
                reason = f"{reason}. {BACKSLASHES}"
            faults.append(DataError(f"line {line} {reason}", record=row, feature=feature))
        return rows.without(faults)

    def _all_converted(
        self, split: SplitRows, records: Records, doubts: list[Doubt], line_of: Callable[[int], str]
    ) -> pa.RecordBatch:
        """Adds to the split's misfits, and to the doubts."""
        arrays = dict(zip(self._places, split.batch.imported.columns, strict=True))
        if self._table.guarded:
            arrays = guarding.restored(self._table.dialect, records, self._kinds, arrays)
        is_ascii = bool(records.data.max() < 128)
        for column in self._unconverted:
            field, place = self._fields[column], self._places[column]
            values = arrays[place]
            arrays[place], unfit = self._converted(values, field, is_ascii)
            doubts += self._number_doubts(field, values, arrays[place], line_of)
            split.misfits.extend((column, row) for row in unfit)
        return batch_of([*arrays.values()][: len(self._schema)], self._schema, len(records))

    def _quote_doubts(self, records: Records, line_of: Callable[[int], str]) -> Iterator[Doubt]:
        if found := self._table.row_pattern(self._options).first_swallowing(records):
            yield Doubt("quote", self._file.url, swallowed(line_of(found[0]), found[1]))

    def _number_doubts(
        self, field: pa.Field, texts: pa.Array, numbers: pa.Array, line_of: Callable[[int], str]
    ) -> Iterator[Doubt]:
        """About values that fit their type, but perhaps not as they are meant."""

        def doubt(topic: str, row: int, reason: str) -> Doubt:
            value = texts[row].as_py().decode()
            where = f"{line_of(row)} has {value!r} in the column {field.name!r}"
            return Doubt(f"{topic} {field.name}", self._file.url, f"{where}, {reason}")

        if not (pa.types.is_floating(field.type) or pa.types.is_decimal(field.type)):
            return
        if len(marks := marks_of(self._table, self._options)) > 1:
            for mark in marks.strip(self._table.decimal_marks):
                if (row := first_grouped(texts, mark)) is not None:
                    yield doubt(MARKS, row, may_group_digits(mark))
        if field.name in self._inferred and (pc.max(pc.abs(numbers)).as_py() or 0) >= 2**53:
            exceeds = pc.greater_equal(pc.abs(numbers), 2.0**53)
            if (row := first_long_integer(pc.if_else(exceeds, texts, None))) is not None:
                remedy = f"csv=fl.Csv(types={{{field.name!r}: 'string'}}), or 'float64'"
                yield doubt("digits", row, f"which float64 may round. Give {remedy}")

    def _converted(
        self, values: pa.Array, field: pa.Field, is_ascii: bool
    ) -> tuple[pa.Array, list[int]]:
        """The column, with nulls in the rows that don't fit, and those rows."""
        marks = marks_of(self._table, self._options)
        convert = partial(converted, type=field.type, marks=marks, is_ascii=is_ascii)
        try:
            return convert(values), []
        except pa.ArrowNotImplementedError:
            raise SpecError(
                f"text can't be read as {field.type}, the type given for {field.name!r}. "
                "Read it as a string, and convert it in a later step"
            ) from None
        except pa.ArrowInvalid:
            rows = [row for row, _ in misfits(values, convert, (pa.ArrowInvalid,))]
            every = np.arange(len(values))
            return convert(values.take(pa.array(every, mask=np.isin(every, rows)))), rows

    def _misshapen(self, counts: np.ndarray) -> Iterator[tuple[int, str]]:
        width, table = len(self._table.names), self._table
        least = 0 if self._options.short_rows == "pad" else width
        pad = 'If rows have lost their empty fields at the end, give csv=fl.Csv(short_rows="pad")'
        for row in np.flatnonzero((counts < least) | (counts > width)).tolist():
            found = f"has {counts[row]} field(s) parted by {table.dialect.delimiter!r}, not {width}"
            if counts[row] < 0:
                yield row, _QUOTE_AMISS
            elif counts[row] < width:
                yield row, f"{found}. {pad}"
            elif table.has_header:
                yield row, f"{found}. {_TOO_MANY}"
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
