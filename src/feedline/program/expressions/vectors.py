"""Functions of lists of numbers. A null value in a list makes the row's result null."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow.decimals import MOST_DIGITS
from feedline.program.expressions import exact, operators, values
from feedline.program.expressions.lists import Lists, broadcast


def reduce(operation: np.ufunc, column: pa.Array) -> pa.Array:
    """Folds each list with `operation`. An empty list gives its identity, or else null."""
    lists = Lists(column)
    items, _ = values.numbers(lists.values, 0)
    unknown = lists.missing | (lists.count(items.is_null()) > 0)
    if values.kind(items) == "decimal" and operation is not np.multiply:
        return _fold_decimals(operation, items, lists, unknown)
    if values.kind(items) != "integer" and operation.identity is not None:
        items = values.floats(items)
    numbers = items.fill_null(0).to_numpy()
    result = _fold(operation, numbers, lists)
    if operation.identity is None:
        unknown |= lists.lengths == 0
    elif numbers.dtype.kind != "f":
        # Integers wrap by 2**64, far more than the same fold in floats can be off by.
        estimate = _fold(operation, numbers.astype(np.float64), lists)
        if (np.abs(estimate - result) > 2.0**62)[~unknown].any():
            raise OverflowError("overflow")
    return pa.array(result, mask=unknown)


def _fold(operation: np.ufunc, numbers: np.ndarray, lists: Lists) -> np.ndarray:
    result = np.full(len(lists.lengths), operation.identity or 0, numbers.dtype)
    filled = lists.lengths > 0
    with np.errstate(all="ignore"):
        result[filled] = operation.reduceat(numbers, lists.starts[filled])
    return result


def _fold_decimals(
    operation: np.ufunc, items: pa.Array, lists: Lists, unknown: np.ndarray
) -> pa.Array:
    name = {"add": "sum", "minimum": "min", "maximum": "max"}[operation.__name__]
    if name == "sum":  # Arrow's sum would wrap around.
        items = exact.with_digits(items, min(items.type.precision, MOST_DIGITS - 10))
    table = pa.table({"row": lists.rows, "item": items})
    folded = table.group_by("row", use_threads=False).aggregate([("item", name)])
    places = pc.index_in(np.arange(len(unknown)), folded["row"].combine_chunks())
    result = folded[f"item_{name}"].combine_chunks().take(places)
    if name == "sum":
        result = result.view(pa.decimal256(MOST_DIGITS, items.type.scale)).fill_null(0)
    return pc.if_else(unknown, None, result)


def mean(column: pa.Array) -> pa.Array:
    return _average(broadcast(values.floats, column), lost=0)


def variance(column: pa.Array, lost: int) -> pa.Array:
    """The divisor is the length less `lost`."""
    centred = _centred(column)
    return _average(broadcast(pc.multiply, centred, centred), lost)


def dot(left: pa.Array, right: pa.Array) -> pa.Array:
    return reduce(np.add, _pairwise(pc.multiply, left, right))


def distance(left: pa.Array, right: pa.Array) -> pa.Array:
    difference = _pairwise(pc.subtract, left, right)
    return pc.sqrt(dot(difference, difference))


def correlation(left: pa.Array, right: pa.Array) -> pa.Array:
    if not (values.is_column(left) and values.is_column(right)):
        raise TypeError("expected two lists")
    left, right = _centred(left), _centred(right)
    return pc.divide(dot(left, right), pc.sqrt(pc.multiply(dot(left, left), dot(right, right))))


def normalized(column: pa.Array) -> pa.Array:
    """Scaled to length 1. A vector of zeros stays as it is."""
    norm = pc.sqrt(dot(column, column))
    return _pairwise(pc.divide, column, pc.if_else(pc.equal(norm, 0), 1.0, norm))


def _pairwise(function: Callable[..., pa.Array], left: pa.Array, right: pa.Array) -> pa.Array:
    return broadcast(lambda *pair: function(*map(values.floats, pair)), left, right)


def _centred(column: pa.Array) -> pa.Array:
    return _pairwise(pc.subtract, column, mean(column))


def _average(column: pa.Array, lost: int) -> pa.Array:
    count = Lists(column).lengths - lost
    return operators.divide(reduce(np.add, column), pa.array(count, mask=count <= 0))
