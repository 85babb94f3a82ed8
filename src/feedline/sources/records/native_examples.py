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


def native_examples(
    decoder: _native.ExampleDecoder, max_record_size: int, span: Span
) -> NativePieces | None:
    block, file = span.block, span.block.file
    if span.cuts is None:
        start, stop, can_seek = span.mark.offset, file.size, span.mark.piece == span.first_piece
    else:
        start, stop, can_seek = block.place, block.place + block.size, span.cuts[0] == block.first
    try:
        if not (can_seek and file.store.is_local and is_tfrecord(file.head)):
            return None
    except Error:  # It is met again in its turn.
        return None
    stored = decoder.open(os.fsencode(file.path), start, stop, min(max_record_size, sys.maxsize))
    return _BySize(stored, span) if span.cuts is None else _ByCount(stored, span)


def _rows_and_end(batch: _native.StoredExamples, span: Span) -> tuple[int, int]:
    rows, end, *signs = batch.outcome()
    try:
        if rows:
            span.block.file.expect_locally(*signs)
    except Error:
        raise Declined from None
    return rows, end


class _BySize:
    def __init__(self, stored: _native.ExampleFile, span: Span) -> None:
        self._stored, self._span = stored, span
        self._started, self._mark = span.first_piece, span.mark

    def next_batch(self) -> _native.LazyBatch | None:
        span = self._span
        if self._started == span.stop_piece or self._mark.offset == span.block.file.size:
            return None
        self._started += 1
        return self._stored.next(PIECE_ROWS, min(span.piece_bytes, sys.maxsize), False)

    def place(self, batch: _native.StoredExamples) -> tuple[range, Mark | None]:
        rows, end = _rows_and_end(batch, self._span)
        piece, first, _ = self._mark
        self._mark = Mark(piece + 1, first + rows, end)
        return range(first, first + rows), self._mark if end < self._span.block.file.size else None

    def rest(self) -> Span:
        return dataclasses.replace(self._span, first_piece=self._mark.piece, mark=self._mark)


class _ByCount:
    def __init__(self, stored: _native.ExampleFile, span: Span) -> None:
        assert span.cuts
        self._stored, self._span, self._cuts = stored, span, span.cuts
        self._to_start, self._placed = itertools.pairwise(span.cuts), 0

    def next_batch(self) -> _native.LazyBatch | None:
        block = self._span.block
        for start, stop in self._to_start:
            return self._stored.next(stop - start, sys.maxsize, stop - block.first == block.rows)
        return None

    def place(self, batch: _native.StoredExamples) -> tuple[range, Mark | None]:
        block, records = self._span.block, range(*self._cuts[self._placed : self._placed + 2])
        rows, end = _rows_and_end(batch, self._span)
        is_last = records.stop - block.first == block.rows
        if rows != len(records) or is_last != (end == block.place + block.size):
            raise Declined
        self._placed += 1
        return records, None

    def rest(self) -> Span:
        return dataclasses.replace(self._span, cuts=self._cuts[self._placed :])
