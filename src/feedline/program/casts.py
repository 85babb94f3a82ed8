"""Casts between types: native for numbers and text, and by Arrow for the rest."""

from typing import Any, overload

import pyarrow as pa

from feedline.core.arrow.taking import nulls
from feedline.core.arrow.texts import BYTES, is_text
from feedline.core.arrow.types import is_time
from feedline.program.operations import take
from feedline.program.python_operations import by_arrow
from feedline.program.values import Value, operation


def is_native_number(type: pa.DataType) -> bool:
    return bool(pa.types.is_integer(type) or type in (pa.bool_(), pa.float32(), pa.float64()))


def counted(times: Value) -> Value:
    """Times as the integers that they are stored as. Anything else stays."""
    if not is_time(times.type):
        return times
    return times.as_type(pa.type_for_alias(f"int{times.type.bit_width}"))


def convert(numbers: Value, type: pa.DataType, reason: str | None = None) -> Value:
    """With a `reason`, in which `{0}` shows it, a number that doesn't fit is an error."""
    if numbers.type == type:
        return numbers
    return operation("convert", [numbers], type, type, reason)


@overload
def cast(given: Value, type: pa.DataType, safe: bool = True) -> Value: ...
@overload
def cast(given: Any, type: pa.DataType, safe: bool = True) -> Any: ...
def cast(given: Any, type: pa.DataType, safe: bool = True) -> Any:
    """Casts by Arrow's rules. An array or a scalar, unlike a `Value`, is cast at once."""
    if not isinstance(given, Value):
        return given.cast(type, safe=safe)
    if given.type == type:
        return given
    if pa.types.is_null(given.type):
        return take(nulls(0, type), given)
    if pa.types.is_integer(type):
        given = counted(given)
    if is_native_number(given.type) and is_native_number(type):
        checks = safe and type != pa.bool_()
        return convert(given, type, f"{{0}} does not fit {type}" if checks else None)
    if type == BYTES and (is_text(given.type) or pa.types.is_fixed_size_binary(given.type)):
        return given.as_type(type)
    if type == pa.large_string():
        if given.type == pa.string():
            return given.as_type(type)
        if is_text(given.type):
            return operation("expect_utf8", [given], type, "expected UTF-8, found {0}")
        if pa.types.is_integer(given.type):
            wide = given if given.type == pa.uint64() else convert(given, pa.int64())
            return operation("print", [wide], type)
    return by_arrow("cast", lambda array: array.cast(type, safe=safe), given)
