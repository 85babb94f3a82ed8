"""A span whose pieces go from the file to their checked columns in one native task each."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from feedline import _native
from feedline.core.arrow.lists import Int64s
from feedline.dataset.running.piece import Piece, checksum
from feedline.program.compiling import Program
from feedline.runtime.executor import Declined, Job
from feedline.sources import Span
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


class NativeSpan:
    """The `NativeWork` of a `SpanJob`. It words no error: at a fault, that job takes over."""

    def __init__(
        self, pieces: NativePieces, program: Program[Any], stage: str, job: Callable[[Span], Job]
    ) -> None:
        """`stage` is the one to which the program's time belongs."""
        self._pieces, self._program, self._stage, self._job = pieces, program, stage, job
        self._batches: deque[_native.LazyBatch] = deque()

    def next_task(self) -> _native.Task | None:
        if (batch := self._pieces.next_batch()) is None:
            return None
        self._batches.append(batch)
        return self._program.task(batch)

    def next_result(self, task: _native.ProgramTask | None) -> Piece[Any] | None:
        if task is None:
            return None
        if task.has_failed:
            raise Declined
        records, end = self._pieces.place(self._batches.popleft())
        if not len(records):
            return None
        (made, kept), read, decode, own = task.outcome()
        check = self._program.check_seconds(made)
        seconds = {"read": read, "decode": decode, "check": check}
        seconds[self._stage] = seconds.get(self._stage, 0) + own - check
        count = len(records) if kept is None else len(kept)
        digest = checksum(_chosen(records, kept)) if count < len(records) else 0
        return Piece(made if count else None, count, len(records), (), end, seconds, count, digest)

    def rest(self) -> Job:
        return self._job(self._pieces.rest())


def _chosen(records: range | Int64s, rows: Int64s) -> Int64s:
    if isinstance(records, range):
        return _native.shifted(rows, records.start)
    return _native.picked(records, rows)
