"""What Python and JSON make of a training value, turned back into one.

Nesting follows the trained type, since dicts and lists don't tell a map from a struct. Single
values first get the type that they have by themselves, and `as_requested` then casts them.
"""

import datetime
import math
import numbers
import re
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from feedline.core.arrow.casting import CAST_ERRORS, as_declared
from feedline.core.arrow.lists import decoded_type, is_list, splits_of
from feedline.core.arrow.texts import is_text
from feedline.core.arrow.types import is_time

_DURATION = pydantic.TypeAdapter(datetime.timedelta)
_LISTS = (list, tuple, np.ndarray)


def python(value: Any) -> Any:
    """An Arrow or NumPy value as Python's own, unless that would lose nanoseconds."""
    if isinstance(value, pa.Scalar):
        return value.as_py()
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "mM":
        times = np.asarray(value)
        return list(times) if times.ndim else times[()]
    return value.tolist() if hasattr(value, "tolist") else value


def array_of(values: Sequence[Any], trained: pa.DataType | None) -> pa.Array:
    """Raises an Arrow error, a TypeError or a ValueError if the values have no one type."""
    plain = pa.null() if trained is None else decoded_type(trained)
    if trained is not None and not pa.types.is_floating(plain):  # pandas has NaN for any null.
        values = [None if type(v) is float and math.isnan(v) else v for v in values]
    first = next((value for value in values if value is not None), None)
    if pa.types.is_struct(plain) and isinstance(first, (Mapping, *_LISTS)):
        return _structs(values, plain)
    if isinstance(trained, pa.FixedShapeTensorType) and np.asarray(first).ndim > 1:
        values = [None if value is None else _as_stored(value, trained) for value in values]
    if isinstance(first, (Mapping, *_LISTS)):
        return _lists(values, plain.value_type if is_list(plain) else trained)
    if is_list(plain):  # One value for a list, or delimited text.
        return array_of(values, plain.value_type)
    return _singles(values, trained)


def _structs(rows: Sequence[Any], type: pa.StructType) -> pa.Array:
    names = type.names
    named = [
        row if isinstance(row, Mapping | None) else dict(zip(names, _listed(row), strict=True))
        for row in rows
    ]
    if any(row and set(names).isdisjoint(row) for row in named):
        raise ValueError(f"expected the fields {names}")
    fields = [array_of([row.get(f.name) if row else None for row in named], f.type) for f in type]
    return pa.StructArray.from_arrays(fields, names, mask=_nulls(rows))


def _lists(rows: Sequence[Any], element: pa.DataType | None) -> pa.Array:
    """A dict stands for the list of its entries."""
    lists = [
        [] if row is None else list(row.items()) if isinstance(row, Mapping) else _listed(row)
        for row in rows
    ]
    is_map = any(isinstance(row, Mapping) for row in rows)
    if is_map and (element is None or decoded_type(element).num_fields != 2):
        entries = [array_of([e[at] for one in lists for e in one], None) for at in (0, 1)]
        values = pa.StructArray.from_arrays(entries, ["key", "value"])
    else:
        values = array_of([value for one in lists for value in one], element)
    splits = splits_of(np.array(list(map(len, lists)), np.int64))
    return pa.LargeListArray.from_arrays(splits, values, mask=_nulls(rows))


def _listed(row: Any) -> list[Any]:
    if not isinstance(row, _LISTS):
        raise TypeError(f"expected a list, found {type(row).__name__}")
    return list(python(row))


def _nulls(rows: Sequence[Any]) -> pa.Array:
    return pa.array([row is None for row in rows], pa.bool_())


def _as_stored(tensor: Any, type: pa.FixedShapeTensorType) -> list[Any]:
    order = np.argsort(type.permutation or range(len(type.shape)))
    stored = np.array(tensor, object).transpose(order)
    if list(stored.shape) != type.shape:
        raise ValueError(f"a tensor has the shape {np.shape(tensor)}, which {type} has not")
    return list(stored.reshape(-1))


def _singles(values: Sequence[Any], trained: pa.DataType | None) -> pa.Array:
    plain, kinds = trained and decoded_type(trained), set(map(type, values)) - {type(None)}
    if uuid.UUID in kinds:
        return pa.array([v if v is None else uuid.UUID(str(v)).bytes for v in values], pa.binary())
    if getattr(plain, "unit", None) == "ns" and any(hasattr(kind, "asm8") for kind in kinds):
        return pa.array(values, plain)  # Arrow would take pandas' times for microseconds.
    if len(kinds) < 2 or plain is None or not (kinds & {str} or pa.types.is_decimal(plain)):
        try:
            return pa.array(values)
        except (pa.ArrowInvalid, OverflowError):
            if plain is None:
                return pa.array(values, pa.uint64())
    if plain is not None and not is_text(plain):  # Text holds any mix of numbers exactly.
        return pa.array([_number_text(value) for value in values], pa.large_string())
    return pa.array(values)


def _number_text(value: Any) -> str | None:
    if not isinstance(value, numbers.Number | str | None):
        raise TypeError(f"found {type(value).__name__} among numbers or text")
    return None if value is None else str(value).removesuffix(".0")


def as_requested(values: pa.Array, type: pa.DataType) -> pa.Array:
    """The rule for casting: as for a declared type, and NaN is null, and ISO text a time."""
    types = pa.types
    if types.is_floating(values.type) and not types.is_floating(type):
        values = values.cast(pa.float32()) if types.is_float16(values.type) else values
        values = pc.if_else(pc.is_nan(values), None, values)
        if values.null_count == len(values):
            return pa.nulls(len(values), type)
    if types.is_integer(values.type) and types.is_floating(type):
        values = values.cast(pa.float64(), safe=False)
    if is_text(values.type) and type == pa.binary(16):
        digits = pc.replace_substring(values.cast(pa.large_binary()), "-", "")
        if pc.match_substring_regex(digits, "^[0-9a-fA-F]{32}$").false_count == 0:
            return pa.array(
                [one and bytes.fromhex(one.decode()) for one in digits.to_pylist()], type
            )
    if is_text(values.type) and is_time(type):
        values = _parsed_times(values.cast(pa.large_string()), type)
    return as_declared(values, type)


def _duration(text: str | None) -> datetime.timedelta | None:
    # In what `str` makes of one, the sign belongs to the days alone.
    if text and (negative := re.fullmatch(r"-(\d{1,9}) days?, (.*)", text)):
        return _DURATION.validate_python(negative[2]) - datetime.timedelta(int(negative[1]))
    return None if text is None else _DURATION.validate_python(text)


def _parsed_times(texts: pa.Array, type: pa.DataType) -> pa.Array:
    """Text without an offset is read in the type's time zone."""
    if pa.types.is_duration(type):
        try:
            durations = list(map(_duration, texts.to_pylist()))
        except pydantic.ValidationError:
            raise pa.ArrowInvalid("expected a duration such as 'PT1.5S'") from None
        if pc.match_substring_regex(texts, r"\.\d{6}0*[1-9]").true_count:
            raise pa.ArrowInvalid("give nanoseconds as an integer")
        return pa.array(durations, pa.duration("us"))
    unit = "ns" if getattr(type, "unit", None) == "ns" else "us"
    if pa.types.is_time(type):
        dated = pc.replace_substring_regex(texts, "^(.*)$", r"1970-01-01T\1")
        return dated.cast(pa.timestamp(unit)).cast(pa.time64(unit))
    if zone := getattr(type, "tz", None):
        try:
            return texts.cast(pa.timestamp(unit, zone))
        except CAST_ERRORS:
            return pc.assume_timezone(texts.cast(pa.timestamp(unit)), zone)
    return texts.cast(pa.timestamp(unit))
