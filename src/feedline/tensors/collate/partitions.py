"""Cuts the innermost lists of a column into further levels, checking each list by itself."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from feedline.core.arrow.lists import Int64s, splits_of, unnest
from feedline.core.errors import DataError
from feedline.program.operations import counts, nest, together, values
from feedline.program.python_operations import in_python
from feedline.program.values import Value, operation
from feedline.tensors.collate.dtypes import MOST_ITEMS


def cut(lists: Value, level: int, kind: str, partition: Value, name: str) -> Value:
    """Groups the elements of each list of `level` as the matching list of `partition` says."""
    lists, partition = together(lists, partition)
    if level:
        return nest(lists, cut(values(lists), level - 1, kind, values(partition), name))
    lengths = in_python(
        kind, partial(_lengths, kind, name), [counts(lists), partition], pa.large_list(pa.int64())
    )
    return operation("cut", [lists, lengths], pa.large_list(lists.type))


def _lengths(kind: str, name: str, sizes: pa.Array, partition: pa.Array) -> pa.Array:
    outer, inner = KINDS[kind](_Cut(kind, name, np.asarray(sizes), partition))
    return pa.LargeListArray.from_arrays(outer, np.diff(inner))


class _Cut:
    """The sizes of some lists, and for each a list of entries that say how to cut it."""

    def __init__(self, kind: str, name: str, sizes: Int64s, partition: pa.Array) -> None:
        self._kind, self._name = kind, name
        self.entry_splits, entries = unnest(partition)
        self.element_splits = splits_of(sizes)
        self.sizes, self.counts = sizes, np.diff(self.entry_splits)
        self.entries: Int64s = np.asarray(entries)
        self.owners = np.repeat(np.arange(len(self.counts)), self.counts)
        self.require_each(self.entries >= 0, "must not be negative")

    def require(self, good: NDArray[np.bool_], rule: str) -> None:
        """Checks a rule for each list."""
        for index in np.flatnonzero(~good).tolist():
            entries = self.entries[self.entry_splits[index] : self.entry_splits[index + 1]]
            shown = np.array2string(entries, separator=", ", threshold=12)
            raise DataError(
                f"the {self._kind} {shown} in {self._name!r} don't fit {self.sizes[index]} "
                f"entries: they {rule}",
                record=index,
            )

    def require_each(self, good: NDArray[np.bool_], rule: str) -> None:
        """Checks a rule for each entry."""
        if not good.all():
            self.require(np.bincount(self.owners[~good], minlength=len(self.counts)) == 0, rule)

    def require_rising(self) -> None:
        rising = (np.diff(self.entries, prepend=0) >= 0) | self.is_first()
        self.require_each(rising, "must never fall")

    def is_first(self) -> NDArray[np.bool_]:
        return np.diff(self.owners, prepend=-1).astype(np.bool_)

    def last(self, otherwise: int) -> Int64s:
        """The last entry of each list."""
        return np.where(
            self.counts > 0, np.append(0, self.entries)[self.entry_splits[1:]], otherwise
        )

    def positions(self) -> Int64s:
        """Entries that are positions in their own list, as positions among all the elements."""
        self.require_rising()
        return self.entries + self.element_splits[self.owners]


def _row_lengths(cut: _Cut) -> tuple[Int64s, Int64s]:
    splits = splits_of(np.minimum(cut.entries, cut.sizes[cut.owners] + 1))  # Lest the sum wrap.
    cut.require(np.diff(splits[cut.entry_splits]) == cut.sizes, "must add up to that number")
    return cut.entry_splits, splits


def _row_limits(cut: _Cut) -> tuple[Int64s, Int64s]:
    cut.require(cut.last(0) == cut.sizes, "must end at that number")
    return cut.entry_splits, np.append(0, cut.positions())


def _row_splits(cut: _Cut) -> tuple[Int64s, Int64s]:
    first = cut.is_first()
    cut.require_each(~first | (cut.entries == 0), "must start at 0")
    cut.require(cut.last(0) == cut.sizes, "must end at that number")
    return splits_of(np.maximum(cut.counts - 1, 0)), np.append(0, cut.positions()[~first])


def _row_starts(cut: _Cut) -> tuple[Int64s, Int64s]:
    cut.require_each(~cut.is_first() | (cut.entries == 0), "must start at 0")
    cut.require((cut.counts > 0) | (cut.sizes == 0), "must start at 0")
    cut.require(cut.last(0) <= cut.sizes, "must not pass that number")
    return cut.entry_splits, np.append(cut.positions(), cut.element_splits[-1])


def _value_rowids(cut: _Cut) -> tuple[Int64s, Int64s]:
    cut.require(cut.counts == cut.sizes, "must be as many")
    cut.require_rising()
    rows = splits_of(np.minimum(cut.last(-1), MOST_ITEMS) + 1)
    cut.require(rows[1:] <= MOST_ITEMS, f"must not make over {MOST_ITEMS} rows")
    return rows, splits_of(np.bincount(cut.entries + rows[cut.owners], minlength=rows[-1]))


KINDS: dict[str, Callable[[_Cut], tuple[Int64s, Int64s]]] = {
    "row_lengths": _row_lengths,
    "row_splits": _row_splits,
    "row_starts": _row_starts,
    "row_limits": _row_limits,
    "value_rowids": _value_rowids,
}
