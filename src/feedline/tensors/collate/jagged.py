"""A column in the form that batches are gathered from, and checks of its rows."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from feedline.core.arrow.lists import Int64s
from feedline.core.errors import DataError
from feedline.tensors.collate.dtypes import Array


@dataclass
class Jagged:
    """List levels over items. Level 0 has a list for each row; an item is `values[i]`."""

    feature: str
    levels: list[Int64s]
    values: Array
    missing: NDArray[np.bool_] | None = None
    """The null rows, if there are any."""
    owner: object = None
    """Keeps alive what bytes values point to."""

    def error(self, level: int, index: int, reason: str) -> DataError:
        """Blames a list of `level`, or an item if `level` lies below the last."""
        for splits in reversed(self.levels[:level]):
            index = int(np.searchsorted(splits, index, side="right")) - 1
        return DataError(reason, record=index, feature=self.feature)

    def refuse(self, level: int, bad: NDArray[np.bool_], reason: Callable[[int], str]) -> None:
        """Raises for the first list of `level` that is `bad`."""
        if bad.any():
            index = int(bad.argmax())
            raise self.error(level, index, reason(index))

    def expect_counts(
        self, level: int, count: int, remedy: str, exempt: NDArray[np.bool_] | None = None
    ) -> None:
        """Checks that every list of `level` has `count` elements."""
        lengths = np.diff(self.levels[level])
        bad = lengths != count if exempt is None else (lengths != count) & ~exempt
        where = "step" if level else "row"
        self.refuse(
            level,
            bad,
            lambda i: f"expected {counted(count)} in each {where}, found {lengths[i]}. {remedy}",
        )

    def expect_lists_of(self, other: "Jagged", depth: int) -> None:
        """Checks that the first `depth` levels are those of `other`."""
        for level in range(depth):
            if not np.array_equal(self.levels[level], other.levels[level]):
                found, expected = np.diff(self.levels[level]), np.diff(other.levels[level])
                index = int((found != expected).argmax())
                raise self.error(
                    level,
                    index,
                    f"expected as many entries as {other.feature!r} has, which is "
                    f"{expected[index]}; found {found[index]}",
                )

    def strided(self, shape: Sequence[int]) -> "Jagged":
        """Groups the items of each innermost list into items of `shape`."""
        stride, splits = math.prod(shape), self.levels[-1]
        if stride != 1:
            lengths = np.diff(splits)
            self.refuse(
                len(self.levels) - 1,
                lengths % stride != 0,
                lambda i: f"expected a multiple of {stride} values, found {lengths[i]}",
            )
            splits = splits // stride
        values = self.values.reshape(len(self.values) // stride, *shape, *self.values.shape[1:])
        return replace(self, levels=[*self.levels[:-1], splits], values=values)

    def flattened(self) -> "Jagged":
        """One list a row, of all the items in it."""
        splits = self.levels[0]
        for inner in self.levels[1:]:
            splits = inner[splits]
        return replace(self, levels=[splits])


def counted(count: int) -> str:
    return f"{count} value{'' if count == 1 else 's'}"
