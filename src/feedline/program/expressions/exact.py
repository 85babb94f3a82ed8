"""Arithmetic in decimals, which also hold every integer of 64 bits, signed or not.

Arrow refuses by the types alone whatever might need over 76 digits. Operands are therefore cast to
fewer digits where that is needed, so that only a value that has more is an error.
"""

import decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow.decimals import MOST_DIGITS, widened
from feedline.core.arrow.lists import flatten
from feedline.program.casts import cast
from feedline.program.python_operations import by_arrow
from feedline.program.values import Value


def of(value: Any) -> Any:
    """A number as a decimal. A float literal counts as it is written."""
    if isinstance(value, Value):
        return by_arrow("to_decimals", of, value)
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
    return cast(left, common), cast(right, common)


def summands(left: Any, right: Any) -> tuple[Any, Any]:
    return aligned(left, right, MOST_DIGITS - 1)


def factors(left: Any, right: Any, room: int = MOST_DIGITS - 1) -> tuple[Any, Any]:
    """Two decimals that have `room` digits between them."""
    second = min(right.type.precision, max(room - left.type.precision, room // 2))
    return with_digits(left, min(left.type.precision, room - second)), with_digits(right, second)


def floor_divide(left: Any, right: Any) -> pa.Array:
    quotient, rest = _truncated_division(left, right)
    return pc.subtract_checked(*summands(quotient, of(_rounded_up(rest, right))))


def modulo(left: Any, right: Any) -> pa.Array:
    _, rest = _truncated_division(left, right)
    raised = pc.add_checked(*summands(rest, right))
    return pc.if_else(_rounded_up(rest, right), *aligned(raised, rest))


def rounded(x: pa.Array, digits: int, mode: str) -> pa.Array:
    x = with_digits(x, max(x.type.precision, x.type.scale - digits) + 1)  # 99.9 may become 100.
    if digits >= x.type.scale:
        return x
    # Only the last digits are rounded, since Arrow's long division can be wrong.
    _, rest = _truncated_division(x, of(decimal.Decimal(2).scaleb(-digits)))
    change = pc.subtract_checked(*summands(pc.round(rest, digits, round_mode=mode), rest))
    return pc.add_checked(*summands(x, change)).cast(x.type)


def compare_with_floats(name: str, left: Any, right: Any, *nearest: Any) -> pa.Array:
    """`nearest` are the two as floats, which keeps their order but can make them equal."""
    roughly = pc.call_function(name, nearest)
    tied = pc.and_(pc.equal(*nearest), pc.greater_equal(pc.abs(nearest[0]), 2.0**53))
    if not tied.true_count:
        return roughly
    whole = aligned(_only(left, tied), _only(right, tied))
    return pc.if_else(tied, pc.call_function(name, whole), roughly)


def folded(name: str, lists: pa.Array) -> pa.Array:
    """The `sum`, `min` or `max` of each list. It is null where the list holds a null."""
    items, rows = flatten(lists)
    if name == "sum":  # Arrow's sum would wrap around.
        items = with_digits(items, min(items.type.precision, MOST_DIGITS - 10))
    table = pa.table({"row": rows, "item": items})
    found = table.group_by("row", use_threads=False).aggregate([("item", name)])
    places = pc.index_in(np.arange(len(lists)), found["row"].combine_chunks())
    result = found[f"item_{name}"].combine_chunks().take(places)
    if name == "sum":
        result = result.view(pa.decimal256(MOST_DIGITS, items.type.scale)).fill_null(0)
    holds_null = np.bincount(rows[np.asarray(items.is_null())], minlength=len(lists)) > 0
    return pc.if_else(holds_null | np.asarray(lists.is_null()), None, result)


def _rounded_up(rest: Any, divisor: Any) -> pa.Array:
    """Arrow divides towards zero. Says where Python would round further."""
    return pc.less(pc.multiply(*(pc.sign(one).cast(pa.int8()) for one in (rest, divisor))), 0)


def _only(value: Any, where: pa.Array) -> pa.Array:
    """The value as a decimal in those rows, in which a float is a whole number."""
    kept = pc.if_else(where, value if isinstance(value, pa.Array) else of(int(value)), None)
    if pa.types.is_floating(kept.type):
        return kept.cast(pa.float64()).cast(pa.decimal256(MOST_DIGITS, 0))
    return of(kept)


def _truncated_division(left: Any, right: Any) -> tuple[Any, Any]:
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
    return cast(value, pa.decimal256(min(digits, MOST_DIGITS), value.type.scale))


def _with_scale(value: Any, scale: int) -> Any:
    digits = value.type.precision + scale - value.type.scale
    return value.cast(pa.decimal256(min(digits, MOST_DIGITS), scale))
