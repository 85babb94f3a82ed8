"""Operations that call Python, for what native code doesn't do. They hold its lock."""

import bisect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from feedline.core.arrow.native_batches import AnyBatch, to_arrow
from feedline.core.arrow.taking import nulls, taken
from feedline.core.errors import DataError, Error
from feedline.program.native_types import computed_type
from feedline.program.values import Origin, PythonOperation, Value, operation

_REFUSALS = (TypeError, ValueError, OverflowError, NotImplementedError)


def in_python(
    name: str, function: Callable[..., pa.Array], inputs: Sequence[Value], type: pa.DataType
) -> Value:
    return operation(PythonOperation(name, function), inputs, type)


def by_arrow(
    name: str,
    function: Callable[..., Any],
    *operands: Any,
    reason: Callable[[Any], str] | None = None,
) -> Value:
    """Applies a function of Arrow's, or one made of those, whose errors name no row.

    Operands that are no `Value` are passed as they are. It is tried on no rows at once, which
    gives its type. `reason` words an error, given the first operand's value in the bad row.
    """
    inputs = [operand for operand in operands if isinstance(operand, Value)]

    def call(*arrays: pa.Array) -> pa.Array:
        given = iter(arrays)
        return function(*(next(given) if isinstance(one, Value) else one for one in operands))

    type = computed_type(call(*(nulls(0, input.type) for input in inputs)).type)
    return in_python(name, partial(_naming_the_row, call, reason), inputs, type)


def _naming_the_row(
    function: Callable[..., pa.Array], reason: Callable[[Any], str] | None, *arrays: pa.Array
) -> pa.Array:
    def fails(last: int) -> bool:
        try:
            function(*(array.slice(0, last + 1) for array in arrays))
        except _REFUSALS:
            return True
        return False

    try:
        return function(*arrays)
    except Error:
        raise
    except _REFUSALS as error:
        row = min(bisect.bisect_left(range(len(arrays[0])), True, key=fails), len(arrays[0]) - 1)
        worded = reason(arrays[0][row].as_py()) if reason else str(error)
        raise DataError(worded, record=row) from None


def on_stored(
    name: str, function: Callable[..., pa.Array], inputs: Sequence[Value], type: pa.DataType
) -> Value:
    """As `in_python`, but a column that has only been read keeps its encoding and extension."""
    origins = [one.origin if one.origin and one.origin.type != one.type else None for one in inputs]

    def call(batches: Sequence[AnyBatch], *arrays: pa.Array) -> pa.Array:
        return function(*map(partial(_stored, batches), origins, arrays))

    given = [origin.rows if origin else one for origin, one in zip(origins, inputs, strict=True)]
    return operation(PythonOperation(name, call, takes_batches=True), given, type)


def _stored(batches: Sequence[AnyBatch], origin: Origin | None, given: pa.Array) -> pa.Array:
    if origin is None:
        return given
    column = to_arrow(batches[origin.batch]).column(origin.column)
    if len(column) == len(given):
        return column
    return taken(column, np.zeros(len(given), np.int64) if len(column) == 1 else given)
