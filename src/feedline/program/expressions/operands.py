"""Operands, and how two of them are brought to one type.

An operand is a column, or a Python literal, which takes its type from what it meets.
"""

import datetime
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow import decimals
from feedline.program.casts import cast
from feedline.program.expressions import exact
from feedline.program.python_operations import by_arrow
from feedline.program.values import Value, constant

Operand = Any
_Typed = Value | pa.Scalar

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


def is_column(value: Operand) -> bool:
    return isinstance(value, Value)


def kind(value: Operand) -> str:
    if not isinstance(value, _Typed):
        return _LITERAL_KINDS[type(value)]
    return next((name for name, test in _KINDS.items() if test(value.type)), "other")


def describe(value: Operand) -> str:
    if isinstance(value, tuple):
        return "a list in brackets"
    return str(value.type) if is_column(value) else repr(value)


def expect(value: Operand, kinds: set[str], expected: str) -> None:
    if kind(value) not in kinds:
        raise TypeError(f"expected {expected}, got {describe(value)}")


def plain(column: Value) -> Value:
    """The same values in a type that all functions take."""
    if pa.types.is_fixed_size_binary(column.type):
        return column.as_type(pa.large_binary())
    return cast(column, pa.float32()) if pa.types.is_float16(column.type) else column


def typed(value: Operand) -> Operand:
    """A literal as an Arrow scalar of its natural type."""
    if isinstance(value, _Typed):
        return value
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        if not 0 <= value < 2**64:
            raise OverflowError("this integer does not fit 64 bits")
        return pa.scalar(value, pa.uint64())
    return pa.scalar(value)


def as_column(value: Operand) -> Value:
    if isinstance(value, Value):
        return value
    if isinstance(value, tuple) and any(map(is_column, value)):
        raise TypeError("a list in brackets can hold columns only after `in`")
    return constant(value if isinstance(value, tuple) else typed(value))


def floats(value: Operand) -> Operand:
    expect(value, NUMBERS, "a number")
    if isinstance(value, int):
        return pa.scalar(float(value))
    if kind(value) == "decimal":
        if is_column(value):
            return by_arrow("to_floats", decimals.to_floats, value)
        return pa.scalar(float(value.as_py()))
    return cast(typed(value), pa.float64(), safe=False)


def text(value: Operand) -> Operand:
    """Text as it is, and bytes decoded as UTF-8."""
    expect(value, STRINGS, "text")
    return cast(typed(value), pa.large_string())


def truth(value: Operand) -> Operand:
    """Numbers count as conditions too, because an Example stores a flag as an integer."""
    if kind(value) == "list":
        raise TypeError("expected a condition, got a list. Use any(), all() or len()")
    expect(value, NUMBERS, "a condition")
    return cast(floats(value) if kind(value) == "decimal" else typed(value), pa.bool_())


def numbers(left: Operand, right: Operand) -> tuple[Operand, Operand]:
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
    return cast(left, common), cast(right, common)


def differ_in_sign(left: Operand, right: Operand) -> bool:
    """Whether they are integers that neither int64 nor uint64 is sure to hold both of."""
    if {kind(left), kind(right)} != {"integer"}:
        return False
    left, right = typed(left), typed(right)
    return pa.uint64() in (left.type, right.type) and any(map(_signed, (left, right)))


def unified(left: Operand, right: Operand) -> tuple[Operand, Operand]:
    """Two values of any kind in types that Arrow can compare or choose between."""
    kinds = {kind(left), kind(right)}
    if "tuple" in kinds:
        raise TypeError("a list in brackets can't be compared. Use `in`, or len()")
    if "null" in kinds:
        left, right = typed(left), typed(right)
        common = right.type if kind(left) == "null" else left.type
        return cast(left, common), cast(right, common)
    if kinds <= NUMBERS and kinds != {"bool"}:
        left, right = numbers(left, right)
        return exact.aligned(left, right) if kind(left) == "decimal" else (left, right)
    if kinds <= STRINGS:
        common = pa.large_binary() if "bytes" in kinds else pa.large_string()
        return cast(typed(left), common), cast(typed(right), common)
    if isinstance(right, str) and kinds & {"moment", "time"}:
        return left, _from_iso(right, left.type)
    if isinstance(left, str) and kinds & {"moment", "time"}:
        return _from_iso(left, right.type), right
    if len(kinds) > 1:
        raise TypeError(f"{describe(left)} and {describe(right)} are of different kinds")
    return typed(left), typed(right)


def _fits_decimal(value: Operand) -> bool:
    if isinstance(value, float):
        return math.isfinite(value) and (value == 0 or 1e-18 < abs(value) < 1e18)
    return kind(value) != "float"


def _signed(value: Operand) -> bool:
    if is_column(value):
        return bool(pa.types.is_signed_integer(value.type))
    return bool((value.as_py() or 0) < 0)


def _float32(value: Operand) -> Operand:
    """Rounds a literal as the column's values were rounded, so that `price == 0.1` holds."""
    if isinstance(value, _Typed):
        return value
    if value is not None and abs(value) > 3.4028235e38:
        return floats(value)
    return floats(value).cast(pa.float32())


def _from_iso(iso: str, type: pa.DataType) -> pa.Scalar:
    """Text without an offset is read in the column's time zone."""
    parsed = _parsed(iso, type)
    with suppress(pa.ArrowInvalid):  # In the column's own type, it is compared natively.
        if (own := parsed.cast(type)).cast(parsed.type).equals(parsed):
            return own
    return parsed


def _parsed(iso: str, type: pa.DataType) -> pa.Scalar:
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
