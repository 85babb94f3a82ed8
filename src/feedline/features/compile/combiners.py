"""Reducing each row's numbers to one."""

from typing import Literal

import pyarrow as pa

from feedline.features.compile.reading import as_floats, present
from feedline.program import casts, operations
from feedline.program.values import Value, operation

Combiner = Literal["sum", "mean", "avg", "min", "max", "count", "gap_min", "gap_max"]


def combined(lists: Value, combiner: Combiner) -> Value:
    """One float64 a row, and null for a row without numbers."""
    lists = operations.null_if_empty(present(lists))
    count = casts.convert(operations.lengths(lists), pa.float64())
    if combiner == "count":
        return count
    numbers = operations.each(lists, as_floats)
    if combiner.startswith("gap_"):
        numbers = operation("gaps", [numbers], numbers.type)
    if combiner in ("mean", "avg"):
        return operation("divide", [operation("sum", [numbers], pa.float64()), count], pa.float64())
    return operation(combiner.removeprefix("gap_"), [numbers], pa.float64())
