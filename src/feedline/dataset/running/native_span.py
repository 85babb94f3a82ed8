"""A span whose pieces go from the file to their checked columns in native tasks."""

import dataclasses
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

from feedline import _native
from feedline.core.arrow.lists import Int64s
from feedline.core.errors import DataError
from feedline.dataset.running.piece import Piece, checksum
from feedline.program.compiling import Program
from feedline.runtime.executor import Declined, Job
from feedline.sources import Mark, Span
from feedline.sources.protocol import NativePieces


class PrunedSpan:
    """The `NativeWork` of a span that a filter rules out, which is none."""

    def __init__(self, pieces: Iterator[Piece[Any]]) -> None:
        self._pieces = pieces

    def next_task(self) -> None:
        return None

    def next_result(self, task: None) -> Piece[Any] | None:
        return next(self._pieces, None)

    def rest(self) -> Job:
        raise AssertionError("it never declines")

    def close(self) -> None:
        pass


def with_pieces_joined(span: Span, together: int) -> Span:
    cuts = span.cuts
    if not cuts:
        return span
    return Span(span.block, [*cuts[:-1:together], cuts[-1]], span.piece_bytes, fetch=span.fetch)


class NativeSpan:
    """The `NativeWork` of a `SpanJob`. It words no error: at a fault, that job takes over."""

    def __init__(
        self,
        span: Span,
        together: int,
        joined: NativePieces,
        program: Program[Any],
        stage: str,
        job: Callable[[Span], Job],
    ) -> None:
        """A task does so many pieces `together`, which saves much on dictionaries and wide rows.

        `stage` is the one to which the program's time belongs.
        """
        self._span, self._together = span, together if span.cuts else 1
        self._joined, self._program, self._stage, self._job = joined, program, stage, job
        self._batches: deque[_native.LazyBatch] = deque()
        self._made: deque[Piece[Any]] = deque()
        self._started = self._given = 0

    def next_task(self) -> _native.Task | None:
        is_begun, self._started = self._started % self._together, self._started + 1
        if is_begun or (batch := self._joined.next_batch()) is None:
            return None
        self._batches.append(batch)
        return self._program.task(batch)

    def next_result(self, task: _native.ProgramTask | None) -> Piece[Any] | None:
        if task is not None:
            self._made.extend(self._pieces_of(task))
        if not self._made:
            return None
        self._given += 1
        return self._made.popleft()

    def rest(self) -> Job:
        cuts, rest = self._span.cuts, self._joined.rest()
        return self._job(dataclasses.replace(rest, cuts=cuts and cuts[self._given :]))

    def close(self) -> None:
        if self._span.fetch:
            self._span.fetch.close()

    def _pieces_of(self, task: _native.ProgramTask) -> Iterator[Piece[Any]]:
        if task.has_failed:
            with suppress(DataError):  # Storage has been tried often enough.
                task.raise_python_error()
            raise Declined
        records, end = self._joined.place(self._batches.popleft())
        if not len(records):
            return
        (made, kept), read, decode, own = task.outcome()
        check = self._program.check_seconds(made)
        seconds = {"read": read, "decode": decode, "check": check}
        seconds[self._stage] = seconds.get(self._stage, 0) + own - check
        cuts = (self._span.cuts or ())[self._given : self._given + self._together + 1]
        bounds = [0, *(cut - cuts[0] for cut in cuts[1:-1]), len(records)]
        yield from _divided(made, records, kept, bounds, end, seconds)


def _divided(
    made: _native.Piece,
    records: range | Int64s,
    kept: Int64s | None,
    bounds: Sequence[int],
    end: Mark | None,
    seconds: dict[str, float],
) -> Iterator[Piece[Any]]:
    """`bounds` count among the records, of which the rows of `made` are those that are `kept`."""
    rows = bounds if kept is None else kept.searchsorted(bounds).tolist()
    rows = [*rows, rows[-1]]
    for number, (first, last) in enumerate(pairwise(bounds)):
        start, stop, next_stop = rows[number : number + 3]
        count, decoded = stop - start, last - first
        digest = 0
        if kept is not None and count < decoded:
            digest = checksum(_chosen(records, kept[start:stop]))
        part = made.part(start, stop) if count else None
        spent = {} if first else seconds
        yield Piece(part, count, decoded, (), end, spent, count, digest, (), next_stop - stop)


def _chosen(records: range | Int64s, rows: Int64s) -> Int64s:
    if isinstance(records, range):
        return _native.shifted(rows, records.start)
    return _native.picked(records, rows)
