"""Arithmetic in decimals, which also hold every integer of 64 bits, signed or not.

Arrow refuses by the types alone whatever might need over 76 digits. Operands are therefore cast to
fewer digits where that is needed, so that only a value that has more is an error.
"""

import decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow.decimals import MOST_DIGITS, widened


def of(value: Any) -> Any:
    """A number as a decimal. A float literal counts as it is written."""
    if not isinstance(value, pa.Array | pa.Scalar):
        exact = decimal.Decimal(repr(value) if isinstance(value, float) else value or 0)
        value = pa.scalar(None if value is None else decimal.Decimal(f"{exact:f}"))
    if pa.types.is_decimal(value.type):
        return widened(value)
    return (value.cast(pa.int8()) if value.type == pa.bool_() else value).cast(pa.decimal256(20, 0))


def aligned(left: Any, right: Any, most: int = MOST_DIGITS) -> tuple[Any, Any]:
    """Two decimals in one type."""
    scale = max(left.type.scale, right.type.scale)
    digits = scale + max(one.type.precision - one.type.scale for one in (left, right))
    common = pa.decimal256(min(digits, most), scale)
    return left.cast(common), right.cast(common)


def summands(left: Any, right: Any) -> tuple[Any, Any]:
    return aligned(left, right, MOST_DIGITS - 1)


def factors(left: Any, right: Any, room: int = MOST_DIGITS - 1) -> tuple[Any, Any]:
    """Two decimals that have `room` digits between them."""
    second = min(right.type.precision, max(room - left.type.precision, room // 2))
    return with_digits(left, min(left.type.precision, room - second)), with_digits(right, second)


def truncated_division(left: Any, right: Any) -> tuple[Any, Any]:
    """A whole quotient, and a remainder that is smaller in size than the divisor."""
    scale = max(left.type.scale, right.type.scale)
    left, right = (_with_scale(one, scale) for one in (left, right))
    left, right = factors(with_digits(left, min(left.type.precision, MOST_DIGITS - 5)), right)
    whole = pa.decimal256(left.type.precision, 0)

    def divided(dividend: Any) -> tuple[Any, Any]:
        quotient = pc.divide(dividend, right).cast(whole, safe=False)
        rest = pc.subtract(dividend, pc.multiply(quotient, right).cast(left.type))
        return quotient, rest.cast(left.type)

    quotient, rest = divided(left)
    # Arrow's long division falls short for a few values, such as (2**64 - 1) * 10**18.
    while pc.any(pc.greater_equal(*aligned(pc.abs(rest), pc.abs(right)))).as_py():
        more, rest = divided(rest)
        quotient = pc.add(quotient, more).cast(whole)
    return quotient, rest


def with_digits(value: Any, digits: int) -> Any:
    return value.cast(pa.decimal256(min(digits, MOST_DIGITS), value.type.scale))


def _with_scale(value: Any, scale: int) -> Any:
    digits = value.type.precision + scale - value.type.scale
    return value.cast(pa.decimal256(min(digits, MOST_DIGITS), scale))
