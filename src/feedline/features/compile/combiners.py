"""Reducing each cell's numbers to one, or its vectors to one vector."""

from typing import Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from feedline.features.compile.cells import Cells

Combiner = Literal["sum", "mean", "avg", "min", "max", "count", "gap_min", "gap_max"]


def combined(cells: Cells, combiner: Combiner) -> pa.Array:
    """One float64 a cell, and null for a cell without numbers."""
    cells = cells.present()
    filled = cells.lengths > 0
    results = np.zeros(len(cells))
    if combiner == "count":
        results[:] = cells.lengths
    elif len(numbers := np.asarray(cells.numbers().values)):
        results[filled] = _reduce(numbers, cells, filled, combiner)
    return pa.array(results, mask=~filled)


def _reduce(
    numbers: NDArray[np.float64], cells: Cells, filled: NDArray[np.bool_], combiner: Combiner
) -> NDArray[np.float64]:
    starts, lengths = cells.splits[:-1][filled], cells.lengths[filled]
    with np.errstate(invalid="ignore", over="ignore"):
        if combiner in ("sum", "mean", "avg"):
            sums = np.add.reduceat(numbers, starts)
            return sums if combiner == "sum" else sums / lengths
        if combiner.startswith("gap"):
            numbers = np.diff(numbers[np.lexsort([numbers, cells.owners])], prepend=0)
            # A cell's first number has no gap before it, so it stands in with the next one's.
            following = numbers[np.minimum(starts + 1, len(numbers) - 1)]
            numbers[starts] = np.where(lengths > 1, following, 0)
        return (np.minimum if combiner.endswith("min") else np.maximum).reduceat(numbers, starts)
