"""Every operator and function on every type of number, against plain Python."""

import itertools
import math
import operator
import re
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa
import pytest

from feedline import DataError
from feedline.program.expressions import Expression
from tests.every_type import DECIMALS, FLOATS, INTEGERS, numbers

TYPES = [*INTEGERS, *FLOATS, *DECIMALS]
SMALL = [7, -3, 2.5, -0.25, 100, -300]
LARGE = [2**53 + 1, 2**53, 2**63 - 1, 2**63 + 1, -(2**63), 10**30 + 1]
every_type = pytest.mark.parametrize("type", TYPES, ids=str)

PAIRS = {
    "a + b": operator.add,
    "a - b": operator.sub,
    "a * b": operator.mul,
    "a / b": operator.truediv,
    "a // b": operator.floordiv,
    "a % b": operator.mod,
    "a == b": operator.eq,
    "a < b": operator.lt,
    "a >= b": operator.ge,
    "a in (b, 1)": lambda a, b: a in (b, 1),
    "min(a, b)": min,
    "max(a, b)": max,
    "avg(a, b)": lambda a, b: (a + b) / 2,
    "coalesce(a, b)": lambda a, b: a,
    "a if a > 3 else b": lambda a, b: a if a > 3 else b,
    "a and not b": lambda a, b: bool(a and not b),
}
SINGLES = {
    "-a": operator.neg,
    "+a": operator.pos,
    "a ** 2": lambda a: a**2,
    "abs(a) ** 0.5": lambda a: math.sqrt(abs(a)),
    "sign(a)": lambda a: math.copysign(1, a),
    "floor(a)": math.floor,
    "ceil(a)": math.ceil,
    "trunc(a)": math.trunc,
    "rint(a)": round,
    "round(a, 2)": lambda a: a,
    "round(a, -1)": lambda a: round(a, -1),
    "round(a, -9)": lambda a: 0,
    "int(a)": int,
    "float(a)": float,
    "float(str(a))": float,
    "tanh(a)": math.tanh,
    "log(abs(a))": lambda a: math.log(abs(a)),
    "isfinite(a)": lambda a: True,
}
FOLDS = {
    "sum(a)": sum,
    "min(a)": min,
    "max(a)": max,
    "avg(a)": lambda a: sum(a) / len(a),
    "reduce_prod(a)": math.prod,
    "dot(a, a)": lambda a: sum(x * x for x in a),
    "variance(a)": lambda a: sum((x - sum(a) / len(a)) ** 2 for x in a) / len(a),
    "any(a)": any,
    "100 in a": lambda a: 100 in a,
    "a[-1]": lambda a: a[-1],
}


def held(values, type):
    column = numbers(values, type).drop_null()
    return column, [Fraction(value) for value in column.to_pylist()]


def check(text, expected, **columns):
    """Only an integer result that its 64 bits can't hold may be refused."""
    expression, rows = Expression(text), pa.record_batch(columns)
    type = expression(rows[:0]).type
    low, high = (0, 2**64) if type == pa.uint64() else (-(2**63), 2**63)
    fits = [not pa.types.is_integer(type) or low <= value < high for value in expected]
    if not all(fits):
        with pytest.raises(DataError):
            expression(rows.slice(fits.index(False), 1))
    expected = list(itertools.compress(expected, fits))
    if pa.types.is_floating(type):
        expected = pytest.approx(list(map(float, expected)), rel=1e-6)
    assert expression(rows.filter(fits)).to_pylist() == expected, (text, rows.schema.types)


def check_pairs(texts, values, one, other):
    (left, a), (right, b) = held(values, one), held(values, other)
    if pairs := list(itertools.product(range(len(a)), range(len(b)))):
        first, second = map(list, zip(*pairs, strict=True))
        for text in texts:
            expected = [PAIRS[text](a[i], b[j]) for i, j in pairs]
            check(text, expected, a=left.take(first), b=right.take(second))


@every_type
def test_operators_on_two_columns(type):
    for other in TYPES:
        check_pairs(PAIRS, SMALL, type, other)


@every_type
def test_large_numbers_stay_exact(type):
    for other in TYPES:
        check_pairs(["a == b", "a < b"], [7, *LARGE], type, other)
        if type not in FLOATS and other not in FLOATS:
            check_pairs(["a + b", "a - b", "a // b", "a % b"], [7, -3, *LARGE[:5]], type, other)


@every_type
@pytest.mark.parametrize("literal", [2, -3, 0.5])
def test_operators_with_a_literal(type, literal):
    column, values = held(SMALL, type)
    for text, function in PAIRS.items():
        after, before = (re.sub(rf"\b{name}\b", f"({literal})", text) for name in "ba")
        check(after, [function(value, Fraction(literal)) for value in values], a=column)
        check(before, [function(Fraction(literal), value) for value in values], b=column)


@every_type
def test_functions_of_one_number(type):
    column, values = held(SMALL, type)
    for text, function in SINGLES.items():
        check(text, list(map(function, values)), a=column)
        assert Expression(text)(pa.record_batch({"a": pa.nulls(1, type)})).to_pylist() == [None]


@every_type
def test_functions_of_a_list(type):
    column, values = held(SMALL, type)
    lists = pa.ListArray.from_arrays([0, 1, len(column)], column)
    for text, function in FOLDS.items():
        check(text, [function(values[:1]), function(values[1:])], a=lists)
    empty = pa.record_batch({"a": pa.array([[], None, [None]], lists.type)})
    assert Expression("sum(a)")(empty).to_pylist() == [0, None, None]
    assert Expression("max(a)")(empty).to_pylist() == [None, None, None]


def test_decimal_ids_are_divided_and_folded_exactly():
    column, values = held(LARGE, pa.decimal128(38, 0))
    check("a % 10", [value % 10 for value in values], a=column)
    check("a // 7", [value // 7 for value in values], a=column)
    check("a * a", [value * value for value in values], a=column)
    check("a == 9007199254740992.0", [value == 2**53 for value in values], a=column)
    check("sum(a) - max(a)", [sum(values[:-1])], a=pa.ListArray.from_arrays([0, 6], column))


@pytest.mark.parametrize("text", ["x // 1", "x % 1", "x % 7", "round(x)", "trunc(x)", "-x // 3"])
def test_decimals_on_which_arrows_long_division_falls_short(text):
    wholes = [2**64 - 1, 2**64 - 2, -(2**64) + 1]
    rows = pa.record_batch({"x": pa.array(map(Decimal, wholes), pa.decimal128(38, 18))})
    rules = {
        "x // 1": int,
        "x % 1": lambda x: 0,
        "x % 7": lambda x: x % 7,
        "-x // 3": lambda x: -x // 3,
    }
    assert Expression(text)(rows).to_pylist() == list(map(rules.get(text, int), wholes))
