"""Arrow to rows of comma-separated text."""

import codecs

import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow.lists import decoded, decoded_type
from feedline.core.arrow.showing import check_utf8
from feedline.core.arrow.texts import buffers_of
from feedline.core.arrow.types import is_time
from feedline.core.errors import SpecError
from feedline.sources.csv import guarding

_TEXT = pa.large_string()
_TEXTS = (pa.string(), _TEXT, pa.string_view())
_PLAIN = (
    pa.types.is_integer,
    pa.types.is_floating,
    pa.types.is_decimal,
    pa.types.is_boolean,
    pa.types.is_null,
    is_time,
)


class CsvEncoder:
    def __init__(self, schema: pa.Schema, guards: bool) -> None:
        for field in schema:
            _check(field)
        self._guards = guards
        names = {name: self._texts(pa.array([name], _TEXT)) for name in schema.names}
        self.guarded_names = {name for name, (_, changed) in names.items() if changed}
        # Without the mark, Excel takes the text for a local code page's.
        self.header = codecs.BOM_UTF8 * guards + _lines([cells for cells, _ in names.values()])

    def rows(self, batch: pa.RecordBatch) -> tuple[bytes, frozenset[str]]:
        """The text, and the columns in which a value has been guarded."""
        check_utf8(batch)
        columns, guarded = [], set()
        for name, values in zip(batch.schema.names, map(decoded, batch.columns), strict=True):
            is_text = values.type in _TEXTS
            cells, changed = self._texts(values) if is_text else (_spelled(values), False)
            columns.append(cells)
            guarded |= {name} if changed else set()
        return _lines(columns), frozenset(guarded)

    def _texts(self, values: pa.Array) -> tuple[pa.Array, bool]:
        values = values.cast(_TEXT)
        values, changed = guarding.guarded(values) if self._guards else (values, False)
        return _joined('"', pc.replace_substring(values, '"', '""'), '"'), changed


def _check(field: pa.Field) -> None:
    type = decoded_type(field.type)
    if not field.name or field.name != field.name.strip(" "):
        raise SpecError(
            f"the column {field.name!r} would be read back under another name, as its own is "
            "empty or has spaces around it. Rename it"
        )
    if type not in _TEXTS and not any(test(type) for test in _PLAIN):
        remedy = "Leave it out with select(), or write Parquet"
        if "binary" in str(type) and not type.num_fields:
            remedy = f"If it is text, read it with a schema= that says so. {remedy}"
        raise SpecError(
            f"CSV can't hold the column {field.name!r} of type {field.type}: it holds single "
            f"numbers, booleans, times and text. {remedy}"
        )


def _spelled(values: pa.Array) -> pa.Array:
    if getattr(values.type, "tz", None):
        values = values.cast(pa.timestamp(values.type.unit, "UTC"))
    if not pa.types.is_floating(values.type):
        return values.cast(_TEXT)
    texts = (values.cast(pa.float32()) if pa.types.is_float16(values.type) else values).cast(_TEXT)
    # Without its fraction, a float would be read back as an integer.
    is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-"))
    return pc.if_else(is_whole, _joined(texts, ".0"), texts)


def _joined(*parts: pa.Array | str) -> pa.Array:
    typed = (pa.scalar(part, _TEXT) if isinstance(part, str) else part for part in (*parts, ""))
    return pc.binary_join_element_wise(*typed)


def _lines(columns: list[pa.Array]) -> bytes:
    rows = pc.binary_join_element_wise(*columns, pa.scalar(",", _TEXT), null_handling="replace")
    # Readers pass over a line without any value.
    is_blank = pc.equal(pc.binary_length(rows), len(columns) - 1)
    if is_blank.true_count:
        rows = pc.if_else(is_blank, _joined(guarding.NULL, rows), rows)
    offsets, data = buffers_of(_joined(rows, "\n"))
    return data[offsets[0] : offsets[-1]].tobytes()
