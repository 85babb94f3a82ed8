"""Rows of delimited text, split into columns by the native kernels."""

import sys
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import pyarrow as pa

from feedline import _native
from feedline.core.arrow.lists import Int64s
from feedline.core.arrow.native_batches import NativeBatch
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


class FieldKind(IntEnum):
    SKIPPED = 0
    TEXT = 1
    TRIMMED_TEXT = 2
    INTEGER = 3
    PLAIN_INTEGER = 4
    """Has no leading zero."""


class SplitRows(NamedTuple):
    counts: Int64s
    """Each row's number of fields, or -1 if a quote is amiss."""
    batch: NativeBatch
    misfits: list[tuple[int, int]]
    """The column and the row of each field that its type can't hold. They are null."""


class Dialect(NamedTuple):
    delimiter: str
    quotes: bool = True
    trims: bool = False
    keeps_empty: bool = False
    escape: str = '"'

    def rows(self, data: Bytes, final: bool, most: int = sys.maxsize) -> Records:
        return Records.packed(data, _native.scan_rows(data, self, most, sys.maxsize, final))

    def split_as(
        self,
        rows: Records,
        kinds: Sequence[FieldKind],
        places: Sequence[int],
        schema: pa.Schema,
        nulls: Sequence[str] | None,
    ) -> SplitRows:
        """The schema has an integer, a text or bytes for each of the places."""
        spellings = (TEXT_NULLS, OTHER_NULLS) if nulls is None else (nulls, ("", *nulls))
        counts, columns, misfits = _native.split_rows(
            rows.native, self, kinds, places, schema.__arrow_c_schema__(), *spellings
        )
        return SplitRows(counts, NativeBatch(schema, columns, len(rows)), misfits)

    def split(
        self, rows: Records, kinds: Sequence[FieldKind], nulls: Sequence[str] | None = None
    ) -> tuple[Int64s, list[pa.Array]]:
        """Each row's number of fields, and the bytes of the columns that are not skipped."""
        places = [place for place, kind in enumerate(kinds) if kind]
        schema = pa.schema([pa.field("", pa.large_binary())] * len(places))
        counts, batch, _ = self.split_as(rows, kinds, places, schema, nulls)
        return counts, batch.imported.columns

    def cells(self, rows: Records, most: int = sys.maxsize) -> list[list[str]]:
        """The first fields of a few rows, without the spaces around them."""
        width = min(int(self.split(rows, [])[0].max(initial=1)), most)
        counts, columns = self.split(rows, [FieldKind.TRIMMED_TEXT] * max(width, 1), ())
        by_row = zip(*(column.to_pylist() for column in columns), strict=True)
        return [
            [(cell or b"").decode(errors="surrogateescape") for cell in row[: max(count, 0)]]
            for row, count in zip(by_row, counts.tolist(), strict=True)
        ]
