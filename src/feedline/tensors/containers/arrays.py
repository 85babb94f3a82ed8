"""Outputs that are made of several arrays. The arrays are NumPy's or a framework's."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, pairwise, starmap
from typing import Any, Self

import numpy as np

from feedline.tensors.containers.devices import Movable


def on_host(array: Any) -> Any:
    """Any framework's array as NumPy's."""
    return np.asarray(array.detach().cpu() if hasattr(array, "detach") else array)


@dataclass(eq=False, slots=True)
class RaggedArray(Movable):
    """Nested lists. List `i` of a level holds the elements from `splits[i]` to `splits[i + 1]`.

    Attributes:
        values: The innermost values of all rows, joined.
        row_splits: The splits of each level, outermost first.
    """

    values: Any
    row_splits: tuple[Any, ...]

    def _map(self, function: Callable[[Any], Any]) -> Self:
        return type(self)(function(self.values), tuple(map(function, self.row_splits)))

    def to_list(self) -> list[Any]:
        """The rows as Python's nested lists."""
        lists: list[Any] = on_host(self.values).tolist()
        for splits in reversed(self.row_splits):
            lists = [lists[start:stop] for start, stop in pairwise(splits.tolist())]
        return lists


@dataclass(eq=False, slots=True)
class SparseArray(Movable):
    """Values, and a row of `indices` for each. Padding up to a capacity lies past the last row.

    Attributes:
        indices: A matrix with the position of each value. Its first column is the batch's row.
        values: The values of all rows, joined.
        dense_shape: The shape of the dense array that this stands for.
    """

    indices: Any
    values: Any
    dense_shape: Any

    def _map(self, function: Callable[[Any], Any]) -> Self:
        return type(self)(function(self.indices), function(self.values), function(self.dense_shape))


@dataclass(eq=False, slots=True)
class StackedArray(Movable):
    """A matrix whose columns are named: `array[key]` is that key's part of it.

    Attributes:
        keys: The names, from left to right.
        values: The matrix, of `[rows, total width]`.
        length_per_key: The width of each key.
    """

    keys: list[str]
    values: Any
    length_per_key: list[int]

    def _map(self, function: Callable[[Any], Any]) -> Self:
        return type(self)(self.keys, function(self.values), self.length_per_key)

    def __getitem__(self, key: str) -> Any:
        index = _index(self.keys, key)
        start = sum(self.length_per_key[:index])
        return self.values[:, start : start + self.length_per_key[index]]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return (np.array if copy else np.asarray)(on_host(self.values), dtype)


class KeyedArray(Movable):
    """The ids of several keys, key after key. `lengths` has `stride` rows for each key.

    Attributes:
        keys: The names, in the order of their ids.
        values: All ids, as int64.
        lengths: The number of ids for each key and row, as int32.
        weights: A weight for each id, or None.
        length_per_key: The number of ids of each key. By default it is worked out from `lengths`.
    """

    __slots__ = ("_length_per_key", "keys", "lengths", "values", "weights")

    def __init__(
        self,
        keys: list[str],
        values: Any,
        lengths: Any,
        weights: Any = None,
        length_per_key: list[int] | None = None,
    ) -> None:
        self.keys = keys
        self.values = values
        self.lengths = lengths
        self.weights = weights
        self._length_per_key = length_per_key

    @property
    def stride(self) -> int:
        """The number of rows."""
        return int(self.lengths.shape[0]) // len(self.keys)

    @property
    def length_per_key(self) -> list[int]:
        """The number of ids of each key. It is known on the host, except under `jax.jit`."""
        if self._length_per_key is None:
            by_key = on_host(self.lengths).reshape(len(self.keys), self.stride)
            self._length_per_key = [int(total) for total in by_key.sum(axis=1)]
        return self._length_per_key

    def _map(self, function: Callable[[Any], Any]) -> Self:
        values, lengths = function(self.values), function(self.lengths)
        weights = None if self.weights is None else function(self.weights)
        return type(self)(self.keys, values, lengths, weights, self._length_per_key)

    def bags(self) -> dict[str, tuple[Any, ...]]:
        """For each key, the arguments of PyTorch's `EmbeddingBag`, on the device that has the ids.

        Those are the ids, the place among them where each row starts, and the weights if any.

        >>> KeyedArray(["a", "b"], np.array([7, 8, 9, 5]), np.array([2, 1, 0, 1])).bags()["a"]
        (array([7, 8, 9]), array([0, 2]))
        """
        lengths = self.lengths.reshape(len(self.keys), self.stride)
        spans = starmap(slice, pairwise(accumulate(self.length_per_key, initial=0)))
        return {
            key: (
                self.values[span],
                starts,
                *([] if self.weights is None else [self.weights[span]]),
            )
            for key, span, starts in zip(self.keys, spans, lengths.cumsum(1) - lengths, strict=True)
        }

    def __getitem__(self, key: str) -> RaggedArray:
        """One key's ids, on the host."""
        index = _index(self.keys, key)
        lengths = on_host(self.lengths)[index * self.stride : (index + 1) * self.stride]
        splits, start = np.append(0, np.cumsum(lengths)), sum(self.length_per_key[:index])
        return RaggedArray(on_host(self.values)[start : start + splits[-1]], (splits,))

    def __repr__(self) -> str:
        return (
            f"KeyedArray(keys={self.keys}, values={self.values!r}, lengths={self.lengths!r}, "
            f"weights={self.weights!r})"
        )


def _index(keys: list[str], key: str) -> int:
    if key not in keys:
        raise KeyError(key)
    return keys.index(key)
