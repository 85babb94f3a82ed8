"""Where rows are, so that an anomaly can point at some of them."""

import dataclasses
import hashlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# How many positions are kept of each kind of row.
KEPT = 3


class Position(NamedTuple):
    """A file and a record in it, counted from 0. Data in memory has no path."""

    path: str | None
    record: int

    def __str__(self) -> str:
        return f"row {self.record}" if self.path is None else f"{self.path}, record {self.record}"


def source_of(path: str | None) -> int:
    """A number that stands for a path in native tables."""
    digest = hashlib.sha256(str(path).encode(errors="surrogateescape")).digest()
    return int.from_bytes(digest[:7], "little")


@dataclasses.dataclass(slots=True)
class Origins:
    """The record and the weight of each of some rows, or of each of the values in them."""

    path: str | None
    records: NDArray[np.int64]
    weights: NDArray[np.float64] | None = None

    def take(self, index: NDArray[Any]) -> "Origins":
        weights = None if self.weights is None else self.weights[index]
        return Origins(self.path, self.records[index], weights)

    def at(self, index: int | np.integer[Any]) -> Position:
        return Position(self.path, int(self.records[index]))

    def first(self, flags: NDArray[np.bool_] | None = None) -> list[Position]:
        """The first few positions, or the first few that are flagged."""
        records = self.records if flags is None else self.records[flags]
        return [Position(self.path, record) for record in dict.fromkeys(records[:KEPT].tolist())]


def earliest(first: list[Position], second: list[Position]) -> list[Position]:
    return first if len(first) >= KEPT or not second else (first + second)[:KEPT]
