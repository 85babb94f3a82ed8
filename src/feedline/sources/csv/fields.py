"""Rows of delimited text, split into columns by the native kernels."""

import sys
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from feedline import _native
from feedline.core.arrow.lists import Int64s
from feedline.sources.records.records import Records
from feedline.storage.content import Bytes

# "NA" may be Namibia, so it is null only where it can't be a value.
TEXT_NULLS = ("", r"\N")
OTHER_NULLS = (
    *TEXT_NULLS,
    "NA",
    "N/A",
    "n/a",
    "#N/A",
    "<NA>",
    "NULL",
    "null",
    "None",
    "NaN",
    "nan",
)

_VALID, _MISFIT = 1, 2


class FieldKind(IntEnum):
    SKIPPED = 0
    TEXT = 1
    TRIMMED_TEXT = 2
    INTEGER = 3
    PLAIN_INTEGER = 4
    """Has no leading zero."""


class FieldColumn(NamedTuple):
    values: pa.Array
    """Integers or bytes."""
    misfits: Int64s
    """The rows that should hold an integer, and don't."""


class Dialect(NamedTuple):
    delimiter: str
    quotes: bool = True
    trims: bool = False
    keeps_empty: bool = False
    escape: str = '"'

    def rows(self, data: Bytes, final: bool, most: int = sys.maxsize) -> Records:
        return Records.packed(data, _native.scan_rows(data, self, most, sys.maxsize, final))

    def split(
        self, rows: Records, kinds: Sequence[FieldKind], nulls: Sequence[str] | None = None
    ) -> tuple[Int64s, list[FieldColumn]]:
        """Each row's number of fields (-1 if a quote is amiss), and the columns not skipped."""
        spellings = (TEXT_NULLS, OTHER_NULLS) if nulls is None else (nulls, ("", *nulls))
        counts, columns = _native.split_rows(rows.native, self, kinds, *spellings)
        return counts, [
            _column(kind, *parts) for kind, parts in zip(filter(None, kinds), columns, strict=True)
        ]

    def cells(self, rows: Records, most: int = sys.maxsize) -> list[list[str]]:
        """The first fields of a few rows, without the spaces around them."""
        width = min(int(self.split(rows, [])[0].max(initial=1)), most)
        counts, columns = self.split(rows, [FieldKind.TRIMMED_TEXT] * max(width, 1), ())
        by_row = zip(*(column.values.to_pylist() for column in columns), strict=True)
        return [
            [(cell or b"").decode(errors="surrogateescape") for cell in row[: max(count, 0)]]
            for row, count in zip(by_row, counts.tolist(), strict=True)
        ]


def _column(kind: FieldKind, states: Bytes, values: Int64s, text: Bytes) -> FieldColumn:
    valid = states == _VALID
    nulls = len(states) - np.count_nonzero(valid)
    buffers = [pa.py_buffer(np.packbits(valid, bitorder="little")) if nulls else None]
    if kind >= FieldKind.INTEGER:
        type, buffers = pa.int64(), [*buffers, pa.py_buffer(values)]
    else:
        type, buffers = pa.large_binary(), [*buffers, pa.py_buffer(values), pa.py_buffer(text)]
    array = pa.Array.from_buffers(type, len(states), buffers, nulls)
    return FieldColumn(array, np.flatnonzero(states == _MISFIT))
