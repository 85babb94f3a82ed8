"""Python's arithmetic and comparisons, on single values. `lists.broadcast` takes them to lists."""

import functools
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow.decimals import MOST_DIGITS
from feedline.program.expressions import exact, values
from feedline.program.expressions.values import STRINGS, Value, floats, is_column, kind, numbers

_TEMPORAL = {"moment", "time", "duration"}

Operation = Callable[[Value, Value], Value]


def _across_signs(operation: Operation) -> Operation:
    """Lets a uint64 meet a negative integer. Only the result must fit int64."""

    @functools.wraps(operation)
    def compute(left: Value, right: Value) -> Value:
        if not values.differ_in_sign(left, right):
            return operation(left, right)
        return operation(exact.of(left), exact.of(right)).cast(pa.int64())

    return compute


@_across_signs
def add(left: Value, right: Value) -> Value:
    kinds = {kind(left), kind(right)}
    if kinds <= STRINGS and kinds != {"null"}:
        left, right = values.unified(left, right)
        return pc.binary_join_element_wise(left, right, pa.scalar("", left.type))
    return pc.add_checked(*((left, right) if kinds <= _TEMPORAL else _summands(left, right)))


@_across_signs
def subtract(left: Value, right: Value) -> Value:
    kinds = {kind(left), kind(right)}
    if kinds <= _TEMPORAL:
        return pc.subtract_checked(left, right)
    common = values.unified if kinds & _TEMPORAL else _summands
    return pc.subtract_checked(*common(left, right))


@_across_signs
def multiply(left: Value, right: Value) -> Value:
    pair = numbers(left, right)
    return pc.multiply_checked(*(exact.factors(*pair) if kind(pair[0]) == "decimal" else pair))


def negate(value: Value) -> Value:
    if kind(value) == "float":
        return pc.negate(value)
    return multiply(value, -1)


def divide(left: Value, right: Value) -> Value:
    return pc.divide(*_inexact(left, right))


@_across_signs
def floor_divide(left: Value, right: Value) -> Value:
    left, right = numbers(left, right)
    if kind(left) == "float":
        return numeric(np.floor_divide, left, right)
    if kind(left) == "decimal":
        quotient, rest = exact.truncated_division(left, right)
    else:
        quotient, rest = pc.divide_checked(left, right), _truncated_remainder(left, right)
    return subtract(quotient, _rounded_up(rest, right))


@_across_signs
def modulo(left: Value, right: Value) -> Value:
    left, right = numbers(left, right)
    if kind(left) == "float":
        return numeric(np.mod, left, right)
    if kind(left) == "decimal":
        _, rest = exact.truncated_division(left, right)
        return choose(_rounded_up(rest, right), add(rest, right), rest)
    rest = _truncated_remainder(left, right)
    return pc.if_else(_rounded_up(rest, right), pc.add(rest, right), rest)


def power(base: Value, exponent: Value) -> Value:
    negative = isinstance(exponent, int) and exponent < 0
    if {kind(base), kind(exponent)} <= {"integer", "bool"} and not negative:
        return pc.power_checked(*numbers(base, exponent))
    return pc.power(*_inexact(base, exponent))


def bitwise(name: str, left: Value, right: Value) -> Value:
    """`&` and `|`: logical on conditions, bitwise on integers."""
    if {kind(left), kind(right)} <= {"bool", "null"}:
        return pc.call_function(f"{name}_kleene", [values.truth(left), values.truth(right)])
    for value in left, right:
        values.expect(value, {"integer", "bool", "null"}, "an integer or a condition")
    return pc.call_function(f"bit_wise_{name}", list(numbers(left, right)))


def compare(name: str, left: Value, right: Value) -> Value:
    """Applies the Arrow comparison `name`. Integers are compared exactly, whatever they meet."""

    def test(*pair: Value) -> Value:
        return pc.call_function(name, list(pair))

    kinds = {kind(left), kind(right)}
    if "null" in kinds:
        return pa.nulls(len(left if is_column(left) else right), pa.bool_())
    if kinds == {"integer"} and not all(map(_fits_int64, (left, right))):
        return test(*exact.aligned(exact.of(left), exact.of(right)))
    pair = values.unified(left, right)
    if kinds & {"integer", "decimal"} and pair[0].type == pa.float64():
        # Rounding to float keeps the order, but can make different numbers equal.
        tied = pc.and_(pc.equal(*pair), pc.greater_equal(pc.abs(pair[0]), 2.0**53))
        if tied.true_count:
            whole = exact.aligned(*(_only(value, tied) for value in (left, right)))
            return pc.if_else(tied, test(*whole), test(*pair))
    return test(*pair)


def one_of(value: Value, choices: tuple[Value, ...]) -> Value:
    """`value in (a, b, ...)`. A null is in nothing and outside nothing, unless None is listed."""
    given = [choice for choice in choices if choice is not None]
    known = pc.if_else(pc.is_valid(value), False, None)
    if kind(value) in ("text", "bytes") and all(isinstance(one, str | bytes) for one in given):
        tests = [pc.is_in(value.cast(pa.large_binary()), pa.array(given, pa.large_binary()))]
    elif _fits_int64(value) and all(type(one) is int and _fits_int64(one) for one in given):
        tests = [pc.is_in(value.cast(pa.int64()), pa.array(given, pa.int64()))]
    else:
        tests = [compare("equal", value, choice) for choice in given]
    if len(given) < len(choices):
        tests.append(pc.is_null(value))
    return functools.reduce(pc.or_kleene, tests, known)


def choose(condition: Value, chosen: Value, otherwise: Value) -> Value:
    return pc.if_else(condition, *values.unified(chosen, otherwise))


def numeric(function: Callable[..., np.ndarray], *operands: Value) -> pa.Array:
    """Applies a NumPy function to floats. Where it is undefined it gives NaN or an infinity."""
    rows = next(len(operand) for operand in operands if is_column(operand))
    arrays = [values.repeated(operand, rows) for operand in operands]
    missing = functools.reduce(pc.or_, map(pc.is_null, arrays))
    with np.errstate(all="ignore"):
        result = function(*(array.to_numpy(zero_copy_only=False) for array in arrays))
    return pa.array(result, mask=missing.to_numpy(zero_copy_only=False))


def _inexact(left: Value, right: Value) -> tuple[Value, Value]:
    if all(one.type == pa.float32() for one in (left, right) if is_column(one)):
        return numbers(left, right)
    return floats(left), floats(right)


def _summands(left: Value, right: Value) -> tuple[Value, Value]:
    left, right = numbers(left, right)
    return exact.summands(left, right) if kind(left) == "decimal" else (left, right)


def _truncated_remainder(left: Value, right: Value) -> Value:
    rest = pc.subtract(left, pc.multiply(pc.divide(left, right), right))
    if left.type == pa.int64():
        return pc.if_else(pc.equal(right, -1), pc.multiply(rest, 0), rest)  # -2**63 % -1
    return rest


def _rounded_up(rest: Value, divisor: Value) -> Value:
    """Arrow divides towards zero. Says where Python would round further."""
    return pc.less(pc.multiply(*(pc.sign(one).cast(pa.int8()) for one in (rest, divisor))), 0)


def _fits_int64(value: Value) -> bool:
    if is_column(value):
        return kind(value) == "integer" and value.type != pa.uint64()
    return bool(-(2**63) <= value < 2**63)


def _only(value: Value, where: pa.Array) -> pa.Array:
    """The value as a decimal in those rows, in which a float is a whole number."""
    if not is_column(value):
        value = exact.of(int(value))
    kept = pc.if_else(where, value, None)
    if kind(kept) == "float":
        return kept.cast(pa.float64()).cast(pa.decimal256(MOST_DIGITS, 0))
    return exact.of(kept)
