"""The Examples of a plain, local TFRecord file, read and decoded with no Python in between."""

import dataclasses
import itertools
import os
import sys

from feedline import _native
from feedline.core.errors import Error
from feedline.runtime.executor import Declined
from feedline.sources.blocks import Mark, Span
from feedline.sources.plan_1 import PIECE_ROWS
from feedline.sources.protocol import NativePieces
from feedline.sources.signatures import is_tfrecord
from feedline.storage import traffic


def native_examples(
    decoder: _native.ExampleDecoder, max_record_size: int, span: Span
) -> NativePieces | None:
    block, file = span.block, span.block.file
    if not (file.store.is_local and is_tfrecord(file.head)):
        return None
    start, stop = (
        (block.place, block.place + block.size) if span.cuts else (span.mark.offset, file.size)
    )
    stored = decoder.open(os.fsencode(file.path), start, stop, min(max_record_size, sys.maxsize))
    return _BySize(stored, span) if span.cuts is None else _ByCount(stored, span)


def _outcome(batch: _native.StoredExamples, span: Span) -> tuple[int, int, int]:
    """The records passed over before it, its own, and the offset after them."""
    passed, rows, start, end, *signs = batch.outcome()
    traffic.count(end - start)
    try:
        if rows:
            span.block.file.expect_locally(*signs)
    except Error:
        raise Declined from None
    return passed, rows, end


class _BySize:
    def __init__(self, stored: _native.ExampleFile, span: Span) -> None:
        self._stored, self._span = stored, span
        self._started = self._placed = span.first_piece
        self._mark, self._limit = span.mark, min(span.piece_bytes, sys.maxsize)
        # No file has more pieces than bytes, whatever a damaged state says.
        passed = min(max(span.first_piece - span.mark.piece, 0), span.block.file.size)
        stored.pass_over(PIECE_ROWS, self._limit, passed)

    def next_batch(self) -> _native.LazyBatch | None:
        span = self._span
        if self._started == span.stop_piece or self._mark.offset == span.block.file.size:
            return None
        self._started += 1
        return self._stored.next(PIECE_ROWS, self._limit, False)

    def place(self, batch: _native.StoredExamples) -> tuple[range, Mark | None]:
        passed, rows, end = _outcome(batch, self._span)
        first, self._placed = self._mark.record + passed, self._placed + 1
        self._mark = Mark(self._placed, first + rows, end)
        return range(first, first + rows), self._mark if end < self._span.block.file.size else None

    def rest(self) -> Span:
        return dataclasses.replace(self._span, first_piece=self._placed, mark=self._mark)


class _ByCount:
    def __init__(self, stored: _native.ExampleFile, span: Span) -> None:
        assert span.cuts
        self._stored, self._span, self._cuts = stored, span, span.cuts
        self._to_start, self._placed = itertools.pairwise(span.cuts), 0
        self._to_pass = span.cuts[0] - span.block.first
        stored.pass_over(self._to_pass, sys.maxsize, 1)

    def next_batch(self) -> _native.LazyBatch | None:
        block = self._span.block
        for start, stop in self._to_start:
            return self._stored.next(stop - start, sys.maxsize, stop - block.first == block.rows)
        return None

    def place(self, batch: _native.StoredExamples) -> tuple[range, Mark | None]:
        block, records = self._span.block, range(*self._cuts[self._placed : self._placed + 2])
        passed, rows, end = _outcome(batch, self._span)
        is_last = records.stop - block.first == block.rows
        is_whole = (passed, rows) == (0 if self._placed else self._to_pass, len(records))
        if not is_whole or is_last != (end == block.place + block.size):
            raise Declined
        self._placed += 1
        return records, None

    def rest(self) -> Span:
        return dataclasses.replace(self._span, cuts=self._cuts[self._placed :])
