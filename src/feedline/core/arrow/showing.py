"""Values as text, for output and for messages."""

from typing import Any

import pyarrow as pa

from feedline.core.arrow.casting import as_declared, cast, first_misfit
from feedline.core.arrow.types import is_time, unencoded, with_children
from feedline.core.errors import DataError


def shown(value: object) -> str:
    """A value of the data, for a message."""
    text = repr(value.decode(errors="backslashreplace") if isinstance(value, bytes) else value)
    return text if len(text) <= 80 else f"{text[:76]}..."


def as_text(values: pa.Array, feature: str) -> pa.Array:
    if _has_unknown_zone(values.type):
        raise DataError(
            f"its time zone {values.type.tz!r} is unknown here. Give a schema= with another one",
            feature=feature,
        )
    return values.cast(pa.large_string())


def to_python(values: pa.Array) -> list[Any]:
    """With text as bytes, as it may not be UTF-8, and times as text, as Python's hold fewer."""
    values = cast(values, unencoded(values.type))
    values = cast(values, _with_known_zones(values.type), as_declared)
    return list(cast(values, _as_shown(values.type), as_declared).to_pylist())


def check_utf8(batch: pa.RecordBatch) -> None:
    """Parquet's text is taken on trust, whereas readers of Arrow's own formats check it."""
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        try:
            column.validate(full=True)
        except pa.ArrowInvalid:
            record = first_misfit(column, lambda some: pa.concat_arrays([some]).validate(full=True))
            reason = "its text is not UTF-8. Read it with a schema= that makes it binary"
            raise DataError(reason, record=record, feature=name) from None


def _has_unknown_zone(type: pa.DataType) -> bool:
    if not getattr(type, "tz", None):
        return False
    try:
        pa.array([0], type).cast(pa.string())
    except (pa.ArrowInvalid, UnicodeDecodeError):
        return True
    return False


def _with_known_zones(type: pa.DataType) -> pa.DataType:
    if _has_unknown_zone(type):
        return pa.timestamp(type.unit, "UTC")
    return with_children(type, _with_known_zones)


def _as_shown(type: pa.DataType) -> pa.DataType:
    if is_time(type):
        return pa.large_string()
    if type in (pa.string(), pa.large_string()):
        return pa.large_binary()
    return with_children(type, _as_shown)
