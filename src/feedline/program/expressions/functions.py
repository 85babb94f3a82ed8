"""The functions and methods that expressions can call. To add one, add a row to a table."""

import dataclasses
import decimal
import functools
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline.program.expressions import exact, lists, operators, values, vectors
from feedline.program.expressions.values import Value, floats, kind, text

EARTH_RADIUS_KM = 6371.0


@dataclasses.dataclass(frozen=True)
class Function:
    """`compute` takes the operands, and its signature says how many there may be.

    It gets single values, of which any but the first may be a literal, and is applied to each
    value of a list. With `whole`, it gets the columns as they are, lists included.
    """

    compute: Callable[..., Value]
    whole: bool = False


def _real(function: Callable[[np.ndarray], np.ndarray]) -> Function:
    return Function(lambda x: operators.numeric(function, floats(x)))


def _number(function: Callable[[Value], Value]) -> Function:
    return Function(lambda x: function(values.numbers(x, 0)[0]))


def _rounding(mode: str) -> Function:
    return Function(lambda x: _round(x, 0, mode))


def _round(x: Value, digits: int, mode: str = "half_towards_infinity") -> Value:
    if not isinstance(digits, int):
        raise TypeError(f"expected a number of digits, got {values.describe(digits)}")
    x, _ = values.numbers(x, 0)
    if kind(x) != "decimal":
        return pc.round(x, digits, round_mode=mode)
    # With room for 99.9 to become 100.
    x = exact.with_digits(x, max(x.type.precision, x.type.scale - digits) + 1)
    if digits >= x.type.scale:
        return x
    # Only the last digits are rounded, since Arrow's long division can be wrong.
    _, rest = exact.truncated_division(x, exact.of(decimal.Decimal(2).scaleb(-digits)))
    change = operators.subtract(pc.round(rest, digits, round_mode=mode), rest)
    return operators.add(x, change).cast(x.type)


def _extreme(operation: np.ufunc, comparison: str) -> Function:
    def pick(left: Value, right: Value) -> Value:
        left, right = values.unified(left, right)
        wins = pc.call_function(comparison, [left, right])
        return pc.if_else(pc.or_(wins, pc.not_equal(left, left)), left, right)  # NaN wins.

    return _variadic(pick, functools.partial(vectors.reduce, operation))


def _variadic(pair: Callable[[Value, Value], Value], one: Callable[[Value], Value]) -> Function:
    """As Python's `min`: over the values of one list, or over several operands."""

    def compute(first: Value, *others: Value) -> Value:
        if not others:
            return one(first)
        return functools.reduce(functools.partial(lists.broadcast, pair), others, first)

    return Function(compute, whole=True)


def _average(first: Value, *others: Value) -> Value:
    if not others:
        return vectors.mean(first)
    total = FUNCTIONS["sum"].compute(lists.broadcast(floats, first), *others)
    return lists.broadcast(operators.divide, total, 1 + len(others))


def _reducing(operation: np.ufunc) -> Function:
    return Function(lambda x: vectors.reduce(operation, x), whole=True)


def _great_circle(lng1: Value, lat1: Value, lng2: Value, lat2: Value) -> Value:
    def kilometres(*degrees: np.ndarray) -> np.ndarray:
        x1, y1, x2, y2 = map(np.radians, degrees)
        half = np.sin((y2 - y1) / 2) ** 2 + np.cos(y1) * np.cos(y2) * np.sin((x2 - x1) / 2) ** 2
        return np.asarray(2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(np.minimum(half, 1))))

    return operators.numeric(kilometres, *map(floats, (lng1, lat1, lng2, lat2)))


def _coalesce(first: Value, *others: Value) -> Value:
    return functools.reduce(lambda a, b: pc.coalesce(*values.unified(a, b)), others, first)


def _to_integer(x: Value) -> Value:
    if kind(x) in ("float", "decimal"):
        x = _round(x, 0, "towards_zero")
    return x.cast(pa.int64())


def _calendar(part: Callable[[Value], Value]) -> Function:
    def compute(x: Value) -> Value:
        values.expect(x, {"moment", "time", "null"}, "a timestamp, date or time")
        return x.cast(pa.int64()) if kind(x) == "null" else part(x)

    return Function(compute)


def _seconds(x: Value) -> Value:
    values.expect(x, {"duration", "null"}, "a duration, such as one timestamp minus another")
    per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[getattr(x.type, "unit", "s")]
    return operators.divide(x.cast(pa.int64()), per_second)


def _matching(test: Callable[..., Value]) -> Function:
    def compute(x: Value, pattern: Value) -> Value:
        patterns = pattern if isinstance(pattern, tuple) else (pattern,)
        if not patterns or not all(isinstance(one, str | bytes) for one in patterns):
            raise TypeError(f"expected text in quotes, got {values.describe(pattern)}")
        x = x if kind(x) == "bytes" else text(x)
        # Arrow compiles a pattern only when there is a value to match.
        test(pa.array([""]), patterns[0])
        return functools.reduce(pc.or_, (test(x, one) for one in patterns))

    return Function(compute)


def _textual(function: Callable[[Value], Value]) -> Function:
    return Function(lambda x: function(text(x)))


def _quoted(value: Value) -> str:
    if not isinstance(value, str) or not value:
        raise TypeError(f"expected text in quotes, not empty, got {values.describe(value)}")
    return value


_TRIGONOMETRY = ("sin", "cos", "tan", "sinh", "cosh", "tanh")

FUNCTIONS: dict[str, Function] = {
    **{name: _real(getattr(np, name)) for name in _TRIGONOMETRY},
    **{f"a{name}": _real(getattr(np, f"arc{name}")) for name in _TRIGONOMETRY},
    **{name: _real(getattr(np, name)) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt")},
    "ln": _real(np.log),
    "sigmoid": _real(lambda x: 1 / (1 + np.exp(-x))),
    "isnan": _real(np.isnan),
    "isinf": _real(np.isinf),
    "isfinite": _real(np.isfinite),
    "abs": _number(pc.abs_checked),
    "sign": _number(pc.sign),
    "floor": _rounding("down"),
    "ceil": _rounding("up"),
    "trunc": _rounding("towards_zero"),
    "rint": _rounding("half_to_even"),
    "round": Function(lambda x, digits=0: _round(x, digits)),
    "roundp": Function(lambda x, digits: _round(x, digits)),
    "mod": Function(operators.modulo),
    "haversine": Function(_great_circle),
    "sphere_dist": Function(_great_circle),
    "min": _extreme(np.minimum, "less_equal"),
    "max": _extreme(np.maximum, "greater_equal"),
    "sum": _variadic(operators.add, functools.partial(vectors.reduce, np.add)),
    "avg": Function(_average, whole=True),
    "coalesce": Function(_coalesce),
    "int": Function(_to_integer),
    "float": Function(lambda x: floats(x) if kind(x) == "decimal" else x.cast(pa.float64(), False)),
    "str": Function(lambda x: x.cast(pa.large_string())),
    "year": _calendar(pc.year),
    "month": _calendar(pc.month),
    "day": _calendar(pc.day),
    "hour": _calendar(pc.hour),
    "minute": _calendar(pc.minute),
    "weekday": _calendar(pc.day_of_week),
    "seconds": Function(_seconds),
    "len": Function(lists.length, whole=True),
    "any": Function(lists.any_of, whole=True),
    "all": Function(lists.all_of, whole=True),
    "reduce_min": _reducing(np.minimum),
    "reduce_max": _reducing(np.maximum),
    "reduce_sum": _reducing(np.add),
    "reduce_prod": _reducing(np.multiply),
    "reduce_mean": Function(vectors.mean, whole=True),
    "variance": Function(lambda x: vectors.variance(x, 0), whole=True),
    "std_dev": Function(lambda x: pc.sqrt(vectors.variance(x, 0)), whole=True),
    # The divisor of these two is n - 1, as in TorchEasyRec, whose names they keep.
    "pop_variance": Function(lambda x: vectors.variance(x, 1), whole=True),
    "pop_std_dev": Function(lambda x: pc.sqrt(vectors.variance(x, 1)), whole=True),
    "dot": Function(vectors.dot, whole=True),
    "euclid_dist": Function(vectors.distance, whole=True),
    "corr": Function(vectors.correlation, whole=True),
    "squared_norm": Function(lambda x: vectors.dot(x, x), whole=True),
    "l2_norm": Function(vectors.normalized, whole=True),
}

METHODS: dict[str, Function] = {
    "startswith": _matching(pc.starts_with),
    "endswith": _matching(pc.ends_with),
    "matches": _matching(pc.match_substring_regex),
    "lower": _textual(pc.utf8_lower),
    "upper": _textual(pc.utf8_upper),
    "strip": _textual(pc.utf8_trim_whitespace),
    "lstrip": _textual(pc.utf8_ltrim_whitespace),
    "rstrip": _textual(pc.utf8_rtrim_whitespace),
    "isdigit": _textual(pc.utf8_is_digit),
    "isalpha": _textual(pc.utf8_is_alpha),
    "isalnum": _textual(pc.utf8_is_alnum),
    "replace": Function(lambda x, old, new: pc.replace_substring(text(x), _quoted(old), new)),
    "split": Function(lambda x, separator: pc.split_pattern(text(x), _quoted(separator))),
    "keys": Function(lambda x: lists.entries(x, 0)),
    "values": Function(lambda x: lists.entries(x, 1)),
}
