"""Operands, and how two of them are brought to one type.

An operand is an Arrow array, or a Python literal, which takes its type from what it meets.
"""

import datetime
import math
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow import decimals
from feedline.core.arrow.casting import cast
from feedline.core.arrow.lists import decoded
from feedline.core.arrow.taking import taken
from feedline.core.arrow.types import unencoded
from feedline.program.expressions import exact

Value = Any

_KINDS: dict[str, Callable[[pa.DataType], bool]] = {
    "null": pa.types.is_null,
    "bool": pa.types.is_boolean,
    "integer": pa.types.is_integer,
    "float": pa.types.is_floating,
    "decimal": pa.types.is_decimal,
    "text": lambda type: type in (pa.string(), pa.large_string()),
    "bytes": lambda type: type in (pa.binary(), pa.large_binary()),
    "moment": lambda type: pa.types.is_timestamp(type) or pa.types.is_date(type),
    "time": pa.types.is_time,
    "duration": pa.types.is_duration,
    "map": pa.types.is_map,
    "struct": pa.types.is_struct,
    "list": lambda type: pa.types.is_nested(type) and hasattr(type, "value_type"),
}
_LITERAL_KINDS = {
    type(None): "null",
    bool: "bool",
    int: "integer",
    float: "float",
    str: "text",
    bytes: "bytes",
    tuple: "tuple",
}
NUMBERS = {"null", "bool", "integer", "float", "decimal"}
STRINGS = {"null", "text", "bytes"}


def is_column(value: Value) -> bool:
    return isinstance(value, pa.Array)


def kind(value: Value) -> str:
    if not isinstance(value, pa.Array | pa.Scalar):
        return _LITERAL_KINDS[type(value)]
    return next((name for name, test in _KINDS.items() if test(value.type)), "other")


def describe(value: Value) -> str:
    if isinstance(value, tuple):
        return "a list in brackets"
    return str(value.type) if is_column(value) else repr(value)


def expect(value: Value, kinds: set[str], expected: str) -> None:
    if kind(value) not in kinds:
        raise TypeError(f"expected {expected}, got {describe(value)}")


def plain(array: pa.Array) -> pa.Array:
    """The same values in an encoding that Arrow's functions all take."""
    if isinstance(array, pa.DictionaryArray):
        return plain(taken(array.dictionary, array.indices))
    if isinstance(array, pa.ExtensionArray | pa.RunEndEncodedArray):
        return plain(decoded(array))
    if pa.types.is_fixed_size_binary(array.type):
        return array.cast(pa.large_binary())
    if pa.types.is_float16(array.type):
        return array.cast(pa.float32())
    return cast(array, unencoded(array.type))


def typed(value: Value) -> Value:
    """A literal as an Arrow scalar of its natural type."""
    if isinstance(value, pa.Array | pa.Scalar):
        return value
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        if not 0 <= value < 2**64:
            raise OverflowError("this integer does not fit 64 bits")
        return pa.scalar(value, pa.uint64())
    return pa.scalar(value)


def repeated(value: Value, rows: int) -> pa.Array:
    if is_column(value):
        return value
    if isinstance(value, tuple):
        if any(is_column(item) for item in value):
            raise TypeError("a list in brackets can hold columns only after `in`")
        return pa.array([value]).take(pa.repeat(0, rows))
    return pa.repeat(typed(value), rows)


def floats(value: Value) -> Value:
    expect(value, NUMBERS, "a number")
    if isinstance(value, int):
        return pa.scalar(float(value))
    if kind(value) == "decimal":
        return decimals.to_floats(value) if is_column(value) else pa.scalar(float(value.as_py()))
    return typed(value).cast(pa.float64(), safe=False)


def text(value: Value) -> Value:
    """Text as it is, and bytes decoded as UTF-8."""
    expect(value, STRINGS, "text")
    return typed(value).cast(pa.large_string())


def truth(value: Value) -> Value:
    """Numbers count as conditions too, because an Example stores a flag as an integer."""
    if kind(value) == "list":
        raise TypeError("expected a condition, got a list. Use any(), all() or len()")
    expect(value, NUMBERS, "a condition")
    return (floats(value) if kind(value) == "decimal" else typed(value)).cast(pa.bool_())


def numbers(left: Value, right: Value) -> tuple[Value, Value]:
    """Two numbers in the type that arithmetic on them is done in."""
    for value in left, right:
        expect(value, NUMBERS, "a number")
    columns = [value.type for value in (left, right) if is_column(value)]
    kinds = {kind(left), kind(right)}
    if columns and all(type == pa.float32() for type in columns):
        return _float32(left), _float32(right)
    if "decimal" in kinds and all(map(_fits_decimal, (left, right))):
        return exact.of(left), exact.of(right)
    if kinds & {"float", "decimal"}:
        return floats(left), floats(right)
    left, right = typed(left), typed(right)
    unsigned = pa.uint64() in (left.type, right.type) and not any(map(_signed, (left, right)))
    common = pa.uint64() if unsigned else pa.int64()
    return left.cast(common), right.cast(common)


def differ_in_sign(left: Value, right: Value) -> bool:
    """Whether they are integers that neither int64 nor uint64 is sure to hold both of."""
    if {kind(left), kind(right)} != {"integer"}:
        return False
    left, right = typed(left), typed(right)
    return pa.uint64() in (left.type, right.type) and any(map(_signed, (left, right)))


def unified(left: Value, right: Value) -> tuple[Value, Value]:
    """Two values of any kind in types that Arrow can compare or choose between."""
    kinds = {kind(left), kind(right)}
    if "tuple" in kinds:
        raise TypeError("a list in brackets can't be compared. Use `in`, or len()")
    if "null" in kinds:
        left, right = typed(left), typed(right)
        common = right.type if kind(left) == "null" else left.type
        return left.cast(common), right.cast(common)
    if kinds <= NUMBERS and kinds != {"bool"}:
        left, right = numbers(left, right)
        return exact.aligned(left, right) if kind(left) == "decimal" else (left, right)
    if kinds <= STRINGS:
        common = pa.large_binary() if "bytes" in kinds else pa.large_string()
        return typed(left).cast(common), typed(right).cast(common)
    if isinstance(right, str) and kinds & {"moment", "time"}:
        return left, _from_iso(right, left.type)
    if isinstance(left, str) and kinds & {"moment", "time"}:
        return _from_iso(left, right.type), right
    if len(kinds) > 1:
        raise TypeError(f"{describe(left)} and {describe(right)} are of different kinds")
    return typed(left), typed(right)


def _fits_decimal(value: Value) -> bool:
    if isinstance(value, float):
        return math.isfinite(value) and (value == 0 or 1e-18 < abs(value) < 1e18)
    return kind(value) != "float"


def _signed(value: Value) -> bool:
    if is_column(value):
        return bool(pa.types.is_signed_integer(value.type))
    return bool((value.as_py() or 0) < 0)


def _float32(value: Value) -> Value:
    """Rounds a literal as the column's values were rounded, so that `price == 0.1` holds."""
    if isinstance(value, pa.Array | pa.Scalar):
        return value
    if value is not None and abs(value) > 3.4028235e38:
        return floats(value)
    return floats(value).cast(pa.float32())


def _from_iso(iso: str, type: pa.DataType) -> pa.Scalar:
    """Text without an offset is read in the column's time zone."""
    if pa.types.is_time(type):
        return pa.scalar(datetime.time.fromisoformat(iso))
    unit = "ns" if getattr(type, "unit", None) == "ns" else "us"
    zone = getattr(type, "tz", None)
    if datetime.datetime.fromisoformat(iso).tzinfo:
        if zone is None:
            raise TypeError(f"{iso!r} has an offset, but the column, {type}, has no time zone")
        return pa.scalar(iso).cast(pa.timestamp(unit, zone))
    naive = pa.scalar(iso).cast(pa.timestamp(unit))
    return pc.assume_timezone(naive, zone) if zone else naive
