"""Operations that look into lists, maps and structs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow.lists import splits_of, unnest
from feedline.core.descriptions import suggest
from feedline.program.expressions import operators, values
from feedline.program.expressions.values import Value, is_column, kind


class Lists:
    """A list column taken apart. A plain value counts as a list of one, a map as its entries."""

    def __init__(self, column: pa.Array) -> None:
        self.missing = column.is_null().to_numpy(zero_copy_only=False)
        if kind(column) in ("list", "map"):
            splits, inner = unnest(column)
            self.lengths, self.values = np.diff(splits), values.plain(inner)
        else:
            self.lengths = (~self.missing).astype(np.int64)
            self.values = column.drop_null()

    @property
    def starts(self) -> np.ndarray:
        return splits_of(self.lengths)[:-1]

    @property
    def rows(self) -> np.ndarray:
        """The row of each value."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def count(self, flags: pa.Array) -> np.ndarray:
        """How many of each row's values are flagged."""
        flagged = flags.fill_null(False).to_numpy(zero_copy_only=False)
        return np.bincount(self.rows[flagged], minlength=len(self.lengths))

    def holding(self, items: pa.Array) -> pa.Array:
        offsets = splits_of(self.lengths)
        return pa.LargeListArray.from_arrays(offsets, items, mask=pa.array(self.missing))

    def resize(self, lengths: np.ndarray, missing: np.ndarray, fill: float | None) -> None:
        beyond = np.zeros(len(self.values), bool)
        if not np.array_equal(lengths, self.lengths):
            starts, before = self.starts, self.lengths
            self.lengths = lengths
            rows = self.rows
            position = np.arange(len(rows)) - self.starts[rows]
            beyond = position >= before[rows]
            if beyond.any() and fill is None:
                row = rows[beyond][0]
                raise ValueError(f"lists of {before[row]} and {lengths[row]} values don't pair up")
            self.values = self.values.take(pa.array(starts[rows] + position, mask=beyond))
        if fill is not None:  # Also where nothing is filled, so that the type never varies.
            self.values = operators.choose(pa.array(beyond), fill, self.values)
        self.missing = missing


def aligned(columns: list[pa.Array], fill: float | None) -> list[Lists]:
    """The columns with equal lengths in each row, and null wherever one of them is."""
    lists = [Lists(column) for column in columns]
    if len(lists) > 1:
        missing = np.logical_or.reduce([one.missing for one in lists])
        lengths = np.where(missing, 0, np.maximum.reduce([one.lengths for one in lists]))
        for one in lists:
            one.resize(lengths, missing, fill)
    return lists


def broadcast(function: Callable[..., Value], *operands: Value, fill: float | None = None) -> Any:
    """Applies a function of single values to each value of the operands that are lists."""
    operands = tuple(values.plain(one) if is_column(one) else one for one in operands)
    nested = [place for place, operand in enumerate(operands) if kind(operand) == "list"]
    if not nested:
        return function(*operands)
    lists = dict(zip(nested, aligned([operands[place] for place in nested], fill), strict=True))
    shape = lists[nested[0]]
    inner = (
        lists[place].values if place in lists else one.take(shape.rows) if is_column(one) else one
        for place, one in enumerate(operands)
    )
    return shape.holding(broadcast(function, *inner, fill=fill))


def any_of(column: pa.Array) -> pa.Array:
    """Whether any value is true, at any depth; null if only nulls could make it so."""
    if kind(column) != "list":
        return values.truth(column)
    lists = Lists(column)
    flags = any_of(lists.values)
    found = lists.count(flags) > 0
    return pa.array(found, mask=lists.missing | (~found & (lists.count(flags.is_null()) > 0)))


def all_of(column: pa.Array) -> pa.Array:
    return pc.invert(any_of(broadcast(lambda flags: pc.invert(values.truth(flags)), column)))


def length(column: pa.Array) -> pa.Array:
    values.expect(column, {"list", "map", *values.STRINGS}, "a list, a map or text")
    if kind(column) in ("text", "bytes"):
        count = pc.utf8_length if kind(column) == "text" else pc.binary_length
        return count(column).cast(pa.int64())
    lists = Lists(column)
    return pa.array(lists.lengths, mask=lists.missing)


def contains(container: pa.Array, item: Value) -> pa.Array:
    """`item in container`: a value of a list, a key of a map or a part of a text."""
    if kind(container) in ("text", "bytes"):
        if not isinstance(item, str | bytes):
            raise TypeError(f"expected text in quotes to look for, got {values.describe(item)}")
        return pc.match_substring(container, item)
    if kind(container) == "map":
        container = entries(container, 0)
    if item is None:
        return any_of(broadcast(pc.is_null, container))
    if kind(item) == "list":
        raise TypeError("expected a single value before `in`, got a list")
    return any_of(broadcast(lambda *pair: operators.compare("equal", *pair), container, item))


def entries(column: pa.Array, side: int) -> pa.Array:
    """The keys (side 0) or the values (side 1) of a map, as lists."""
    values.expect(column, {"map", "null"}, "a map")
    if kind(column) == "null":
        return column
    lists = Lists(column)
    return lists.holding(lists.values.field(side))


def field(column: pa.Array, name: str) -> pa.Array:
    values.expect(column, {"struct", "null"}, f"a struct with the field {name!r}")
    if kind(column) == "null":
        return column
    names = [child.name for child in column.type]
    if name not in names:
        raise TypeError(f"unknown field {suggest(name, names)}")
    return values.plain(pc.struct_field(column, [names.index(name)]))


def subscript(column: pa.Array, key: Value) -> pa.Array:
    """`column[key]`. An index out of range and an absent key give null."""
    if kind(column) == "map":
        return _lookup(column, key)
    if isinstance(key, str):
        return broadcast(lambda structs: field(structs, key), column)
    values.expect(column, {"list", "null"}, "a list or a map")
    values.expect(key, {"integer", "null"}, "an integer as the index")
    lists = Lists(column)
    index = values.repeated(key, len(column)).cast(pa.int64()).fill_null(2**62).to_numpy()
    index = np.where(index < 0, index + lists.lengths, index)
    outside = (index < 0) | (index >= lists.lengths)
    return lists.values.take(pa.array(lists.starts + index, mask=outside))


def _lookup(column: pa.Array, key: Value) -> pa.Array:
    lists = Lists(column)
    rows = lists.rows
    keys, items = map(values.plain, lists.values.flatten())
    equal = operators.compare("equal", keys, key.take(rows) if is_column(key) else key)
    hits = np.flatnonzero(equal.fill_null(False).to_numpy(zero_copy_only=False))
    last = np.full(len(column), -1)
    np.maximum.at(last, rows[hits], hits)
    return items.take(pa.array(last, mask=last < 0))
