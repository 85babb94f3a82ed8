"""Leaving deleted rows out. Plans count the live rows only, and readers the stored ones."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from feedline import _native
from feedline.core.arrow.lists import Int64s
from feedline.core.arrow.native_batches import NativeBatch
from feedline.sources.blocks import Mark, Span
from feedline.sources.parquet.page_reading import Pages
from feedline.sources.rows import Rows

NONE: Int64s = np.empty(0, np.int64)


def stored_cuts(cuts: Sequence[int], deleted: Int64s) -> list[int]:
    """Where pieces of live rows start in the file, and where the last one ends."""
    live = np.array([*cuts[:-1], cuts[-1] - 1])
    stored = live + np.searchsorted(deleted - np.arange(len(deleted)), live, "right")
    return [*stored[:-1].tolist(), int(stored[-1]) + 1]


def live_among(start: int, stop: int, deleted: Int64s) -> Int64s | None:
    """Counted from `start`. None if all are."""
    low, high = np.searchsorted(deleted, [start, stop])
    if low == high:
        return None
    is_live = np.ones(stop - start, bool)
    is_live[deleted[low:high] - start] = False
    return np.flatnonzero(is_live)


def live_rows(rows: Rows, deleted: Int64s) -> Rows:
    if not (len(deleted) and len(rows)):
        return rows
    if rows.faults:  # Their rows are gone already.
        return rows.where(~np.isin(rows.records, deleted))
    live = live_among(int(rows.records[0]), int(rows.records[-1]) + 1, deleted)
    if live is None:
        return rows
    if isinstance(held := rows.held, NativeBatch) and isinstance(held.native, _native.ArrowBatch):
        return rows.derived(NativeBatch(held.schema, held.native.taken(live), len(live)), live)
    return rows.take(live)


class LivePieces:
    """The `NativePieces` of a span, made of those of the stored rows."""

    def __init__(self, stored: Pages, cuts: Sequence[int], span: Span, deleted: Int64s):
        self._stored, self._span, self._placed = stored, span, 0
        self._lives = map(live_among, cuts, cuts[1:], [deleted] * len(cuts))
        self._given: list[Int64s | None] = []

    def next_batch(self) -> _native.LazyBatch | None:
        self._given.append(live := next(self._lives, None))
        return self._stored.next_batch(live)

    def place(self, batch: Any) -> tuple[range | Int64s, Mark | None]:
        records, live = self._stored.place(batch)[0], self._given.pop(0)
        self._placed += 1
        return records if live is None else _native.shifted(live, records[0]), None

    def rest(self) -> Span:
        assert self._span.cuts
        return dataclasses.replace(self._span, cuts=self._span.cuts[self._placed :])
