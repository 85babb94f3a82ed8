"""Functions of lists of numbers. A null value in a list makes the row's result null."""

import functools
from collections.abc import Callable

from feedline.program import operations
from feedline.program.expressions import exact, operands, operators
from feedline.program.expressions.lists import broadcast
from feedline.program.expressions.operands import Operand, as_column, floats, kind
from feedline.program.operations import as_lists, nest, values
from feedline.program.python_operations import by_arrow
from feedline.program.values import Value, operation


def reduce(name: str, column: Value) -> Value:
    """The `sum`, `product`, `min` or `max` of each list. An empty one gives 0, 1, or else null."""
    lists = as_lists(column)
    items, _ = operands.numbers(operands.plain(values(lists)), 0)
    if kind(items) == "decimal" and name != "product":
        return by_arrow(name, functools.partial(exact.folded, name), nest(lists, items))
    if kind(items) != "integer" and name in ("sum", "product"):
        items = floats(items)
    return operation(name, [nest(lists, items)], items.type)


def mean(column: Value) -> Value:
    return _average(broadcast(floats, column), ddof=0)


def variance(column: Value, ddof: int) -> Value:
    """The divisor is the length less `ddof`."""
    return _average(broadcast(_squared, _centred(column)), ddof)


def dot(left: Operand, right: Operand) -> Value:
    return reduce("sum", _pairwise(operators.multiply, left, right))


def squared_norm(column: Value) -> Value:
    return reduce("sum", broadcast(_squared, column))


def norm(column: Value) -> Value:
    return operators.function("sqrt", squared_norm(column))


def distance(left: Operand, right: Operand) -> Value:
    return norm(_pairwise(operators.subtract, left, right))


def correlation(left: Operand, right: Operand) -> Value:
    if not (operands.is_column(left) and operands.is_column(right)):
        raise TypeError("expected two lists")
    left, right = _centred(left), _centred(right)
    squares = operators.multiply(squared_norm(left), squared_norm(right))
    return operators.divide(dot(left, right), operators.function("sqrt", squares))


def normalized(column: Value) -> Value:
    """Scaled to length 1. A vector of zeros stays as it is."""
    size = norm(column)
    divisor = operators.choose(operators.compare("equal", size, 0.0), 1.0, size)
    return _pairwise(operators.divide, column, divisor)


def _squared(number: Value) -> Value:
    return operators.multiply(floats(number), floats(number))


def _pairwise(function: Callable[..., Value], left: Operand, right: Operand) -> Value:
    return broadcast(lambda *pair: function(*(as_column(floats(one)) for one in pair)), left, right)


def _centred(column: Value) -> Value:
    return _pairwise(operators.subtract, column, mean(column))


def _average(column: Value, ddof: int) -> Value:
    count = operators.subtract(operations.lengths(as_lists(column)), ddof)
    count = operations.blank(count, operations.test("less_equal", count, 0))
    return operators.divide(reduce("sum", column), count)
