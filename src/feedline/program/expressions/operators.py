"""Python's arithmetic and comparisons, on single values. `lists.broadcast` takes them to lists."""

import functools
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from feedline import _native
from feedline.core.arrow.texts import BYTES
from feedline.program import operations
from feedline.program.casts import cast
from feedline.program.expressions import exact, operands
from feedline.program.expressions.operands import (
    STRINGS,
    Operand,
    as_column,
    floats,
    is_column,
    kind,
    numbers,
)
from feedline.program.native_types import native_column
from feedline.program.python_operations import by_arrow
from feedline.program.values import Value, constant, operation

_TEMPORAL = {"moment", "time", "duration"}
_Operator = Callable[[Operand, Operand], Value]


def arrow(name: str, *given: Operand, **options: object) -> Value:
    """Arrow's function of that name."""
    return by_arrow(name, functools.partial(getattr(pc, name), **options), *given)


def binary(name: str, left: Operand, right: Operand) -> Value:
    """A native operation. Arrow's of the same name gives its type, and runs for rare types."""
    by_name = arrow(name, left, right)
    is_native = kind(left) in ("bool", "integer", "float", "text", "bytes")
    if kind(left) in _TEMPORAL:
        is_native = by_name.type == pa.bool_() or _is_64_bits(left.type, by_name.type)
    if not (is_native and left.type == right.type):
        return by_name
    return operation(name, [as_column(left), as_column(right)], by_name.type)


def _is_64_bits(*types: pa.DataType) -> bool:
    return all(pa.types.is_timestamp(type) or pa.types.is_duration(type) for type in types)


def _across_signs(operator: _Operator) -> _Operator:
    """Lets a uint64 meet a negative integer. Only the result must fit int64."""

    @functools.wraps(operator)
    def compute(left: Operand, right: Operand) -> Value:
        if not operands.differ_in_sign(left, right):
            return operator(left, right)
        return cast(operator(exact.of(left), exact.of(right)), pa.int64())

    return compute


@_across_signs
def add(left: Operand, right: Operand) -> Value:
    kinds = {kind(left), kind(right)}
    if kinds <= STRINGS and kinds != {"null"}:
        parts = list(map(as_column, operands.unified(left, right)))
        type = BYTES if "bytes" in kinds else pa.large_string()
        return operation("join", parts, type, "")
    return binary("add_checked", *((left, right) if kinds <= _TEMPORAL else _summands(left, right)))


@_across_signs
def subtract(left: Operand, right: Operand) -> Value:
    kinds = {kind(left), kind(right)}
    if kinds <= _TEMPORAL:
        return binary("subtract_checked", left, right)
    common = operands.unified if kinds & _TEMPORAL else _summands
    return binary("subtract_checked", *common(left, right))


@_across_signs
def multiply(left: Operand, right: Operand) -> Value:
    pair = numbers(left, right)
    alike = exact.factors(*pair) if kind(pair[0]) == "decimal" else _alike(*pair)
    return binary("multiply_checked", *alike)


def negate(value: Operand) -> Value:
    return multiply(value, -1)


def divide(left: Operand, right: Operand) -> Value:
    left, right = _inexact(left, right)
    return operation("divide", [left, right], left.type)


@_across_signs
def floor_divide(left: Operand, right: Operand) -> Value:
    return _dividing("floor_divide", exact.floor_divide, *numbers(left, right))


@_across_signs
def modulo(left: Operand, right: Operand) -> Value:
    return _dividing("modulo", exact.modulo, *numbers(left, right))


def _dividing(name: str, of_decimals: _Operator, left: Operand, right: Operand) -> Value:
    if kind(left) == "decimal":
        return by_arrow(name, of_decimals, left, right)
    pair = _alike(left, right)
    return operation(name, pair, pair[0].type)


def power(base: Operand, exponent: Operand) -> Value:
    negative = isinstance(exponent, int) and exponent < 0
    whole = {kind(base), kind(exponent)} <= {"integer", "bool"} and not negative
    pair = _alike(*numbers(base, exponent)) if whole else _inexact(base, exponent)
    return operation("power_checked", pair, pair[0].type)


def logic(name: str, left: Operand, right: Operand) -> Value:
    """`and` or `or`, as in SQL."""
    return operations.test(f"{name}_kleene", *(as_column(operands.truth(x)) for x in (left, right)))


def invert(condition: Operand) -> Value:
    return operations.test("invert", operands.truth(condition))


def bitwise(name: str, left: Operand, right: Operand) -> Value:
    """`&` and `|`: logical on conditions, bitwise on integers."""
    if {kind(left), kind(right)} <= {"bool", "null"}:
        return logic(name, left, right)
    for value in left, right:
        operands.expect(value, {"integer", "bool", "null"}, "an integer or a condition")
    return binary(f"bit_wise_{name}", *numbers(left, right))


def compare(name: str, left: Operand, right: Operand) -> Value:
    """Applies the comparison `name`. Integers are compared exactly, whatever they meet."""
    kinds = {kind(left), kind(right)}
    if "null" in kinds:
        return operations.broadcast(constant(None, pa.bool_()), *filter(is_column, (left, right)))
    if kinds == {"integer"} and not all(map(_fits_64_bits, (left, right))):
        return arrow(name, *exact.aligned(exact.of(left), exact.of(right)))
    if kinds == {"integer"}:
        return operations.test(name, _widened(left), _widened(right))
    pair = operands.unified(left, right)
    if not (kinds & {"integer", "decimal"} and pair[0].type == pa.float64()):
        return binary(name, *(_alike(*pair) if kind(pair[0]) == "float" else pair))
    if "decimal" not in kinds and all(map(_fits_64_bits, (left, right))):
        return operations.test(name, _widened(left), _widened(right))
    exactly = functools.partial(exact.compare_with_floats, name)
    return by_arrow(name, exactly, left, right, *pair)


def one_of(value: Value, choices: tuple[Operand, ...]) -> Value:
    """`value in (a, b, ...)`. A null is in nothing and outside nothing, unless None is listed."""
    given = [choice for choice in choices if choice is not None]
    if kind(value) in ("text", "bytes") and all(isinstance(one, str | bytes) for one in given):
        words = _native.WordIndex(native_column(pa.array(given, BYTES)))
        tests = [operations.is_valid(operation("find_words", [value], pa.int64(), words))]
    elif _fits_int64(value) and all(type(one) is int and _fits_int64(one) for one in given):
        ascending = pa.array(sorted(given), pa.int64())
        tests = [operation("among", [cast(value, pa.int64())], pa.bool_(), ascending)]
    else:
        tests = [compare("equal", value, choice) for choice in given]
    if len(given) < len(choices):
        tests.append(operations.is_null(value))
    known = operations.blank(constant(False), operations.is_null(value))
    return functools.reduce(functools.partial(logic, "or"), tests, known)


def choose(condition: Operand, chosen: Operand, otherwise: Operand) -> Value:
    return choosing("if_else", [as_column(operands.truth(condition))], chosen, otherwise)


def choosing(name: str, conditions: list[Value], first: Operand, second: Operand) -> Value:
    """`if_else` or `coalesce`. Where times or lists differ in type, Arrow finds a common one."""
    unified = operands.unified(first, second)
    pair = _alike(*unified) if kind(unified[0]) == "float" else list(map(as_column, unified))
    if pair[0].type != pair[1].type:
        return arrow(name, *conditions, *pair)
    return operation(name, [*conditions, *pair], pair[0].type)


def function(name: str, x: Value) -> Value:
    """A function of floats from the C library. Where undefined, it gives NaN or an infinity."""
    return operation("function", [x], x.type, name)


def _alike(left: Operand, right: Operand) -> list[Value]:
    """Two numbers of one type. They differ only if a literal is too large for float32."""
    if left.type != right.type:
        left, right = floats(left), floats(right)
    return [as_column(left), as_column(right)]


def _inexact(left: Operand, right: Operand) -> list[Value]:
    if all(one.type == pa.float32() for one in (left, right) if is_column(one)):
        return _alike(*numbers(left, right))
    return _alike(floats(left), floats(right))


def _summands(left: Operand, right: Operand) -> tuple[Operand, Operand]:
    left, right = numbers(left, right)
    if kind(left) == "decimal":
        return exact.summands(left, right)
    left, right = _alike(left, right)
    return left, right


def _widened(number: Operand) -> Value:
    """As int64, uint64 or float64."""
    number = operands.typed(number)
    if kind(number) == "float":
        return as_column(floats(number))
    return as_column(number if number.type == pa.uint64() else cast(number, pa.int64()))


def _fits_64_bits(number: Operand) -> bool:
    return not isinstance(number, int) or -(2**63) <= number < 2**64


def _fits_int64(value: Operand) -> bool:
    if is_column(value):
        return kind(value) == "integer" and value.type != pa.uint64()
    return bool(-(2**63) <= value < 2**63)
