"""Lists, maps and delimited text, all seen as the same thing: some values in each cell.

A cell is a row, or a step of a sequence. Errors raised here count their record in cells.
"""

import bisect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from feedline import _native
from feedline.core.arrow import decimals
from feedline.core.arrow.casting import cast
from feedline.core.arrow.lists import Int64s, is_list, splits_of, unnest
from feedline.core.arrow.taking import taken
from feedline.core.arrow.texts import BYTES, buffers_of, is_text, plain, texts_of
from feedline.core.arrow.types import unencoded
from feedline.core.errors import DataError, SpecError


def takeable(column: pa.Array) -> pa.Array:
    """As `plain`, but a map stays one."""
    if isinstance(column, pa.DictionaryArray):
        column = taken(column.dictionary, column.indices)
    elif column.type.num_fields and not isinstance(column, pa.ExtensionArray):
        column = cast(column, unencoded(column.type))
    return column if isinstance(column, pa.MapArray) else plain(column)


def repeated(column: pa.Array, rows: Int64s) -> pa.Array:
    """The column's values in those rows, not yet copied, so that a map is parsed only once."""
    return pa.DictionaryArray.from_arrays(rows, takeable(column), safe=False)


def blanked(column: pa.Array, flags: NDArray[np.bool_]) -> pa.Array:
    """The column with nulls in the flagged rows."""
    return takeable(column).take(pa.array(np.arange(len(column)), mask=flags))


def ranges(starts: Int64s, lengths: Int64s) -> Int64s:
    """The positions in several ranges, one range after the other."""
    splits = splits_of(lengths)
    return np.arange(splits[-1]) + np.repeat(starts - splits[:-1], lengths)


def shown(value: object) -> str:
    """A value of the data, for a message."""
    text = repr(value.decode(errors="backslashreplace") if isinstance(value, bytes) else value)
    return text if len(text) <= 80 else f"{text[:76]}..."


@dataclass(frozen=True)
class Cells:
    """Cell `i` holds the values from `splits[i]` to `splits[i + 1]`."""

    splits: Int64s
    values: pa.Array

    @classmethod
    def of(cls, column: pa.Array, separator: str | None = None) -> "Cells":
        """All values in each row. A null or an empty text holds none; one inside a list stays."""
        column = plain(column)
        if not is_list(column.type):
            return cls(np.arange(len(column) + 1), column).present().split(separator)
        splits, values = unnest(column)
        while is_list(values.type):
            inner, values = unnest(values)
            splits = inner[splits]
        return cls(splits, plain(values)).split(separator)

    def __len__(self) -> int:
        return len(self.splits) - 1

    @cached_property
    def lengths(self) -> Int64s:
        return self.splits[1:] - self.splits[:-1]

    @cached_property
    def owners(self) -> Int64s:
        """The cell of each value."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def error(self, index: int, reason: str) -> DataError:
        """Blames the cell that holds a value."""
        return DataError(reason, record=int(self.owners[index]))

    def holding(self, values: pa.Array | ArrayLike) -> "Cells":
        return Cells(self.splits, values if isinstance(values, pa.Array) else pa.array(values))

    def where(self, kept: pa.Array | NDArray[np.bool_]) -> "Cells":
        kept = np.asarray(kept)
        if kept.all():
            return self
        return Cells(splits_of(kept)[self.splits], self.values.filter(kept))

    def spans(self, starts: Int64s, lengths: Int64s) -> "Cells":
        """New cells, each of a range of the values."""
        return Cells(splits_of(lengths), self.values.take(ranges(starts, lengths)))

    def take(self, cells: Int64s) -> "Cells":
        return self.spans(self.splits[cells], self.lengths[cells])

    def split(self, separator: str | None) -> "Cells":
        """Cuts each text into the values that it holds."""
        if not (separator and is_text(self.values.type)):
            return self
        offsets, data = buffers = buffers_of(self.values)
        if separator.encode()[0] not in data[offsets[0] : offsets[-1]]:
            return self
        inner, parts = _native.split_texts(buffers, separator.encode())
        return Cells(inner[self.splits], texts_of(parts))

    def present(self, keep_empty: bool = False) -> "Cells":
        """Without nulls and empty texts."""
        values = self.values
        if is_text(values.type) and not keep_empty:
            return self.where(np.asarray(pc.binary_length(values)) > 0)  # A null gives NaN.
        return self.where(values.is_valid()) if values.null_count else self

    def column(self) -> pa.Array:
        """Lists, of which the empty ones are null, and so missing."""
        empty = self.lengths == 0
        mask = pa.array(empty) if empty.any() else None
        return pa.LargeListArray.from_arrays(self.splits, self.values, mask=mask)

    def ids(self) -> "Cells":
        """The values as text or as 64-bit integers. NaN is null."""
        values, type = self.values, self.values.type
        if is_text(type) or type in (pa.int64(), pa.uint64()):
            return self
        if pa.types.is_fixed_size_binary(type):
            return self.holding(values.cast(BYTES))
        if pa.types.is_floating(type):
            values = values.cast(pa.float64())
            values = pc.if_else(pc.is_nan(values), None, values)
        elif pa.types.is_decimal(type):
            values = self.checked(decimals.widened, "an integer or text")
        return self.holding(self.holding(values)._cast(pa.int64(), "an integer or text", True))

    def texts(self) -> "Cells":
        """The values as bytes. Integers are their decimal text."""
        values = self.ids().values
        return self.holding(
            (values if is_text(values.type) else values.cast("large_string")).cast(BYTES)
        )

    def numbers(self) -> "Cells":
        """The values as float64. An empty text is null."""
        values = self.values
        if pa.types.is_decimal(values.type):
            return self.holding(decimals.to_floats(values))
        if is_text(values.type):
            if (empty := np.asarray(pc.binary_length(values)) == 0).any():
                values = pc.if_else(empty, None, values)
            try:
                return self.holding(values.cast(pa.float64()))
            except pa.ArrowInvalid:
                values = pc.replace_substring_regex(values, r"^\s+|\s+$", "")
        return self.holding(self.holding(values)._cast(pa.float64(), "a number", False))

    def _cast(self, type: pa.DataType, expected: str, safe: bool) -> pa.Array:
        values = self.values
        if pa.types.is_temporal(values.type) and values.type.bit_width <= 64:
            values = values.view(pa.int64() if values.type.bit_width == 64 else pa.int32())
        try:
            return self.checked(lambda some: some.cast(type, safe), expected, values)
        except pa.ArrowNotImplementedError:
            raise SpecError(f"expected {expected} in the column, found {values.type}") from None

    def checked(
        self, convert: Callable[[pa.Array], pa.Array], expected: str, values: pa.Array | None = None
    ) -> pa.Array:
        """Converts the values, or blames the first that Arrow refuses."""
        given = self.values if values is None else values

        def fails(last: int) -> bool:
            try:
                convert(given.slice(0, last + 1))
            except pa.ArrowInvalid:
                return True
            return False

        try:
            return convert(given)
        except pa.ArrowInvalid:
            index = bisect.bisect_left(range(len(given)), True, key=fails)
        raise self.error(index, f"expected {expected}, found {shown(given[index].as_py())}")


def tokens(column: pa.Array, separator: str | None, keep_empty: bool = False) -> Cells:
    """The text or the integers in each row, without the missing ones."""
    column = plain(column)
    if keep_empty and not is_list(column.type):
        cells = Cells(np.arange(len(column) + 1), column).present(True).split(separator)
    else:
        cells = Cells.of(column, separator)
    return cells.ids().present(keep_empty)
