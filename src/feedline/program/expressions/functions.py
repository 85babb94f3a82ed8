"""The functions and methods that expressions can call. To add one, add a row to a table."""

import dataclasses
import functools
import math
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow.texts import BYTES
from feedline.program import operations
from feedline.program.casts import cast
from feedline.program.expressions import exact, lists, operands, operators, vectors
from feedline.program.expressions.operands import Operand, as_column, floats, kind, text
from feedline.program.expressions.operators import add, arrow, compare, divide, multiply, subtract
from feedline.program.python_operations import by_arrow
from feedline.program.values import Value, operation

EARTH_RADIUS_KM = 6371.0


@dataclasses.dataclass(frozen=True)
class Function:
    """`compute` takes the operands, and its signature says how many there may be.

    It gets single values, of which any but the first may be a literal, and is applied to each
    value of a list. With `whole`, it gets the columns as they are, lists included.
    """

    compute: Callable[..., Operand]
    whole: bool = False


_C_ROUNDINGS = {
    "down": "floor",
    "up": "ceil",
    "towards_zero": "trunc",
    "half_to_even": "rint",
    "half_towards_infinity": "round",
}
_IN_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def _real(name: str, x: Operand) -> Value:
    return operators.function(name, as_column(floats(x)))


def _of_floats(name: str) -> Function:
    return Function(lambda x: _real(name, x))


def _size_against_infinity(comparison: str) -> Function:
    return Function(lambda x: compare(comparison, _real("fabs", x), math.inf))


def _absolute(x: Operand) -> Operand:
    x, _ = operands.numbers(x, 0)
    if kind(x) == "float":
        return operators.function("fabs", x)
    if kind(x) == "decimal":
        return arrow("abs_checked", x)
    if x.type == pa.uint64():
        return x
    return operators.choose(compare("less", x, 0), subtract(0, x), x)


def _rounding(mode: str) -> Function:
    return Function(lambda x: _round(x, 0, mode))


def _round(x: Operand, digits: int, mode: str = "half_towards_infinity") -> Operand:
    if not isinstance(digits, int):
        raise TypeError(f"expected a number of digits, got {operands.describe(digits)}")
    x, _ = operands.numbers(x, 0)
    if kind(x) == "decimal":
        return by_arrow("round", exact.rounded, x, digits, mode)
    if digits:
        return arrow("round", x, ndigits=digits, round_mode=mode)
    return operators.function(_C_ROUNDINGS[mode], x) if kind(x) == "float" else x


def _extreme(name: str, comparison: str) -> Function:
    def pick(left: Operand, right: Operand) -> Value:
        left, right = map(as_column, operands.unified(left, right))
        wins = compare(comparison, left, right)
        if kind(left) == "float":  # NaN wins.
            wins = operators.logic("or", wins, compare("not_equal", left, left))
            wins = operations.blank(wins, operations.is_null(right))
        return operators.choose(wins, left, right)

    return _variadic(pick, functools.partial(vectors.reduce, name))


def _variadic(pair: Callable[[Operand, Operand], Value], one: Callable[[Value], Value]) -> Function:
    """As Python's `min`: over the values of one list, or over several operands."""

    def compute(first: Operand, *others: Operand) -> Operand:
        if not others:
            return one(first)
        return functools.reduce(functools.partial(lists.broadcast, pair), others, first)

    return Function(compute, whole=True)


def _average(first: Operand, *others: Operand) -> Value:
    if not others:
        return vectors.mean(first)
    total = FUNCTIONS["sum"].compute(lists.broadcast(floats, first), *others)
    return lists.broadcast(divide, total, 1 + len(others))


def _reducing(name: str) -> Function:
    return Function(lambda x: vectors.reduce(name, x), whole=True)


def _deviation(ddof: int) -> Function:
    return Function(lambda x: _real("sqrt", vectors.variance(x, ddof)), whole=True)


def _great_circle(lng1: Operand, lat1: Operand, lng2: Operand, lat2: Operand) -> Value:
    x1, y1, x2, y2 = (
        multiply(as_column(floats(degrees)), math.pi / 180) for degrees in (lng1, lat1, lng2, lat2)
    )

    def haversine(start: Value, end: Value) -> Value:
        sine = _real("sin", divide(subtract(end, start), 2))
        return multiply(sine, sine)

    across = multiply(multiply(_real("cos", y1), _real("cos", y2)), haversine(x1, x2))
    half = FUNCTIONS["min"].compute(add(haversine(y1, y2), across), 1.0)
    return multiply(2 * EARTH_RADIUS_KM, _real("asin", _real("sqrt", half)))


def _coalesce(first: Operand, *others: Operand) -> Operand:
    return functools.reduce(functools.partial(operators.choosing, "coalesce", []), others, first)


def _to_integer(x: Value) -> Operand:
    return cast(_round(x, 0, "towards_zero") if kind(x) in ("float", "decimal") else x, pa.int64())


def _to_float(x: Value) -> Operand:
    return floats(x) if kind(x) == "decimal" else cast(x, pa.float64(), safe=False)


def _calendar(part: str) -> Function:
    def compute(x: Value) -> Operand:
        operands.expect(x, {"moment", "time", "null"}, "a timestamp, date or time")
        if kind(x) == "null":
            return cast(x, pa.int64())
        in_its_zone = arrow(part, x)
        if getattr(x.type, "tz", None) not in (None, "UTC"):
            return in_its_zone
        a_day = 1 if x.type == pa.date32() else 86_400 * _IN_A_SECOND[getattr(x.type, "unit", "ms")]
        return operation("calendar", [x], pa.int64(), part, a_day)

    return Function(compute)


def _seconds(x: Value) -> Value:
    operands.expect(x, {"duration", "null"}, "a duration, such as one timestamp minus another")
    return divide(cast(x, pa.int64()), _IN_A_SECOND[getattr(x.type, "unit", "s")])


def _matching(name: str) -> Function:
    def test(x: Value, pattern: str | bytes) -> Value:
        if name != "match_substring_regex":
            return operation(name, [x], pa.bool_(), pattern)
        # Arrow compiles a pattern only when there is a value to match.
        pc.match_substring_regex(pa.array([""]), pattern)
        return arrow(name, x, pattern=pattern)

    def compute(x: Value, pattern: Operand) -> Value:
        patterns = pattern if isinstance(pattern, tuple) else (pattern,)
        if not patterns or not all(isinstance(one, str | bytes) for one in patterns):
            raise TypeError(f"expected text in quotes, got {operands.describe(pattern)}")
        x = cast(x, BYTES) if kind(x) == "bytes" else text(x)
        tests = (test(x, one) for one in patterns)
        return functools.reduce(functools.partial(operators.logic, "or"), tests)

    return Function(compute)


def _textual(name: str) -> Function:
    return Function(lambda x: arrow(name, text(x)))


def _replace(x: Value, old: Operand, new: Operand) -> Value:
    return arrow("replace_substring", text(x), pattern=_quoted(old), replacement=new)


def _split(x: Value, separator: Operand) -> Value:
    parts = operation("split", [text(x)], pa.list_(pa.large_string()), _quoted(separator))
    return operations.blank(parts, operations.is_null(x))


def _quoted(value: Operand) -> str:
    if not isinstance(value, str) or not value:
        raise TypeError(f"expected text in quotes, not empty, got {operands.describe(value)}")
    return value


_TRIGONOMETRY = ("sin", "cos", "tan", "sinh", "cosh", "tanh")

FUNCTIONS: dict[str, Function] = {
    **{name: _of_floats(name) for name in _TRIGONOMETRY},
    **{f"a{name}": _of_floats(f"a{name}") for name in _TRIGONOMETRY},
    **{name: _of_floats(name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt")},
    "ln": _of_floats("log"),
    "sigmoid": Function(lambda x: divide(1, add(1, _real("exp", multiply(floats(x), -1))))),
    "isnan": Function(lambda x: compare("not_equal", floats(x), floats(x))),
    "isinf": _size_against_infinity("equal"),
    "isfinite": _size_against_infinity("less"),
    "abs": Function(_absolute),
    "sign": Function(lambda x: arrow("sign", operands.numbers(x, 0)[0])),
    "floor": _rounding("down"),
    "ceil": _rounding("up"),
    "trunc": _rounding("towards_zero"),
    "rint": _rounding("half_to_even"),
    "round": Function(lambda x, digits=0: _round(x, digits)),
    "roundp": Function(lambda x, digits: _round(x, digits)),
    "mod": Function(operators.modulo),
    "haversine": Function(_great_circle),
    "sphere_dist": Function(_great_circle),
    "min": _extreme("min", "less_equal"),
    "max": _extreme("max", "greater_equal"),
    "sum": _variadic(add, functools.partial(vectors.reduce, "sum")),
    "avg": Function(_average, whole=True),
    "coalesce": Function(_coalesce),
    "int": Function(_to_integer),
    "float": Function(_to_float),
    "str": Function(lambda x: cast(x, pa.large_string())),
    **{part: _calendar(part) for part in ("year", "month", "day", "hour", "minute")},
    "weekday": _calendar("day_of_week"),
    "seconds": Function(_seconds),
    "len": Function(lists.length, whole=True),
    "any": Function(lists.any_of, whole=True),
    "all": Function(lists.all_of, whole=True),
    "reduce_min": _reducing("min"),
    "reduce_max": _reducing("max"),
    "reduce_sum": _reducing("sum"),
    "reduce_prod": _reducing("product"),
    "reduce_mean": Function(vectors.mean, whole=True),
    "variance": Function(lambda x: vectors.variance(x, 0), whole=True),
    "std_dev": _deviation(0),
    # The divisor of these two is n - 1, as in TorchEasyRec, whose names they keep.
    "pop_variance": Function(lambda x: vectors.variance(x, 1), whole=True),
    "pop_std_dev": _deviation(1),
    "dot": Function(vectors.dot, whole=True),
    "euclid_dist": Function(vectors.distance, whole=True),
    "corr": Function(vectors.correlation, whole=True),
    "squared_norm": Function(vectors.squared_norm, whole=True),
    "l2_norm": Function(vectors.normalized, whole=True),
}

METHODS: dict[str, Function] = {
    "startswith": _matching("starts_with"),
    "endswith": _matching("ends_with"),
    "matches": _matching("match_substring_regex"),
    "lower": _textual("utf8_lower"),
    "upper": _textual("utf8_upper"),
    "strip": _textual("utf8_trim_whitespace"),
    "lstrip": _textual("utf8_ltrim_whitespace"),
    "rstrip": _textual("utf8_rtrim_whitespace"),
    "isdigit": _textual("utf8_is_digit"),
    "isalpha": _textual("utf8_is_alpha"),
    "isalnum": _textual("utf8_is_alnum"),
    "replace": Function(_replace),
    "split": Function(_split),
    "keys": Function(lambda x: lists.entries(x, 0)),
    "values": Function(lambda x: lists.entries(x, 1)),
}
