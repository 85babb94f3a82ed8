"""Fixed sizes for outputs whose size would otherwise follow the data."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from feedline.core.errors import DataError
from feedline.tensors.collate.dtypes import Array

Overflow = Literal["raise", "truncate"]


@dataclass(frozen=True)
class Capacity:
    output: str
    size: int
    overflow: Overflow

    def check(self, count: int) -> None:
        if count > self.size and self.overflow == "raise":
            raise DataError(
                f"a batch has {count} entries, over the capacity of {self.size}. "
                "Raise capacity=, or give overflow='truncate'",
                feature=self.output,
            )

    def fit(self, array: Array, pad: Any = 0) -> Array:
        """The array with its end cut off or padded."""
        self.check(len(array))
        fitted = np.empty((self.size, *array.shape[1:]), array.dtype)
        fitted[: len(array)] = array[: self.size]
        fitted[len(array) :] = b"" if array.dtype == object else pad
        return fitted

    def fit_splits(self, levels: list[Array]) -> list[Array]:
        """Splits over `size` elements in every level. Unused inner lists are empty."""
        fitted: list[Array] = []
        for splits in levels:
            if fitted:
                used = splits[: fitted[-1][-1] + 1]
                splits = np.append(used, np.full(self.size + 1 - len(used), used[-1]))
            self.check(splits[-1])
            fitted.append(np.minimum(splits, self.size))
        return fitted


def capacity_of(output: str, size: int | None, overflow: Overflow) -> Capacity | None:
    return None if size is None else Capacity(output, size, overflow)
