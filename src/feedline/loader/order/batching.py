"""Cutting the windows of one or several sources into runs of batches."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from feedline import _native
from feedline.core.arrow.lists import Int64s
from feedline.loader.order.windows import Window, WindowPlace
from feedline.loader.resume.state import Cursor
from feedline.runtime import randomness

Costs = Callable[[Sequence[Any], range | Int64s], NDArray[np.float64]]
"""Gives the costs of some rows, which count through some pieces."""
RowBytes = Callable[[Sequence[Any]], int]
"""Gives what an average row of some pieces takes in a batch."""


class _Stretch(NamedTuple):
    place: WindowPlace
    start: int
    stop: int


class Feed:
    """One source's rows, in their order."""

    def __init__(self, windows: Iterator[Window], cursor: Cursor, weight: float) -> None:
        self.weight = weight
        self._windows = windows
        self._window: Window | None = None
        self._row = 0
        self._costs: NDArray[np.float64] | None = None
        self._row_bytes: int | None = None
        self._taken: list[tuple[Window, int, int]] = []
        self._before: Cursor | _Stretch = cursor

    def available(self) -> int:
        """The rows left in the current window, or else in the next. 0 at the end."""
        if self._window is None and (window := next(self._windows, None)):
            self._window, self._row = window, window.start
            self._costs = self._row_bytes = None
        return self._window.stop - self._row if self._window else 0

    @property
    def next_rows(self) -> int:
        """How many rows can be had without waiting, after the available ones."""
        return self._window.next_rows if self._window else 0

    def row_bytes(self, of_pieces: RowBytes) -> int:
        """Of the available rows. It may take a pass over the window, which has many runs."""
        assert self._window
        if self._row_bytes is None:
            self._row_bytes = of_pieces(self._window.pieces)
        return self._row_bytes

    def costs(self, of_pieces: Costs, count: int) -> NDArray[np.float64]:
        """Those of the next available rows."""
        assert self._window
        if self._costs is None:
            self._costs = of_pieces(self._window.pieces, self._window.order)
        return self._costs[self._row : self._row + count]

    def take(self, count: int) -> None:
        """Sets aside some of the available rows for the next run."""
        assert self._window
        start, self._row = self._row, self._row + count
        if self._taken and self._taken[-1][0] is self._window:
            start = self._taken.pop()[1]
        if start < self._row:
            self._taken.append((self._window, start, self._row))
        if self._row == self._window.stop:
            self._window = None

    def hand_in(self) -> tuple[list[tuple[Window, int, int]], Callable[[int], Cursor]]:
        """The rows set aside, and a function that gives the cursor after any number of them."""
        taken, self._taken = self._taken, []
        stretches = [_Stretch(window.place, start, stop) for window, start, stop in taken]
        cursor_after = partial(_cursor_after, self._before, stretches)
        self._before = stretches[-1] if stretches else self._before
        return taken, cursor_after

    def drain(self) -> int:
        """Counts and discards the rest."""
        count = 0
        while rows := self.available():
            count, self._window = count + rows, None
        return count


def _cursor_after(before: Cursor | _Stretch, stretches: Sequence[_Stretch], count: int) -> Cursor:
    for place, start, stop in stretches if count else ():
        if count <= stop - start:
            return place.after(start + count)
        count -= stop - start
    return before if isinstance(before, Cursor) else before.place.after(before.stop)


@dataclass(slots=True)
class BatchRun:
    """Rows for some whole batches, or for the last and short one."""

    pieces: list[Any]
    rows: range | Int64s
    ends: list[int]
    """How many of the rows have gone by at the end of each batch."""
    cursors: Callable[[int], tuple[Cursor, ...]]
    """Each source's cursor after the batch of that number."""
    number: int
    """How many batches the batcher has made before."""
    size: int
    """About how many bytes its batches will take."""
    is_short: bool
    """Whether it is the last batch, and had room for more rows."""


@dataclass(frozen=True)
class Batcher:
    feeds: Sequence[Feed]
    batch_size: int
    row_bytes: RowBytes
    most_batches: Callable[[int], int]
    """Of a run, given the bytes of a batch."""
    stop: str
    key: int
    """Of the draws between sources."""

    def runs(self, drawn: int) -> Iterator[BatchRun]:
        """`drawn` counts the rows before the first. Each run goes out before any waiting."""
        count, number, draws, size = 0, 0, list[Int64s](), self.batch_size
        while live := self._live():
            if count < size:
                row_bytes = max([self.feeds[source].row_bytes(self.row_bytes) for source in live])
                most = self.most_batches(row_bytes * size) * size
            sources = self._draw(live, drawn + count, most - count) if len(self.feeds) > 1 else None
            rows = min(self.feeds[0].available(), most - count) if sources is None else len(sources)
            # Each run costs as much as several batches do.
            goes_on = sources is None and min(self.feeds[0].next_rows, most - count - rows) >= size
            if count + rows >= size and not goes_on:
                rows -= (count + rows) % size
            self._take(rows, live, sources, draws)
            if (count := count + rows) >= size and not goes_on:
                ends = [*range(size, count + 1, size)]
                yield self._run(ends, draws, number, row_bytes)
                number += count // size
                drawn, count, draws = drawn + count, 0, []
        if count:
            yield self._run([count], draws, number, row_bytes, is_short=True)

    def _take(
        self, rows: int, live: list[int], sources: Int64s | None, draws: list[Int64s]
    ) -> None:
        if sources is None:
            self.feeds[0].take(rows)
            return
        draws.append(sources[:rows])
        for source in live:
            self.feeds[source].take(int(np.count_nonzero(draws[-1] == source)))

    def _live(self) -> list[int]:
        live = [source for source, feed in enumerate(self.feeds) if feed.available()]
        return [] if self.stop == "first" and len(live) < len(self.feeds) else live

    def _draw(self, live: list[int], drawn: int, most: int) -> Int64s:
        """The sources of the next rows, up to the row that uses up some source's window."""
        available = [self.feeds[source].available() for source in live]
        bounds = np.cumsum([self.feeds[source].weight for source in live])
        chances = randomness.uniform(np.arange(drawn, drawn + min(most, sum(available))), self.key)
        picks = np.searchsorted(bounds[:-1] / bounds[-1], chances, "right")
        for pick, rows in enumerate(available):
            if len(uses := np.flatnonzero(picks == pick)) >= rows:
                picks = picks[: uses[rows - 1] + 1]
        return np.array(live)[picks]

    def _run(
        self,
        ends: list[int],
        draws: list[Int64s],
        number: int,
        row_bytes: int,
        is_short: bool = False,
    ) -> BatchRun:
        pieces: list[Any] = []
        parts: list[tuple[range | Int64s, int]] = []
        functions, first = [], 0
        for feed in self.feeds:
            taken, cursor_after = feed.hand_in()
            functions.append(cursor_after)
            for window, start, stop in taken:
                parts.append((window.order[start:stop], first))
                pieces += window.pieces
                first += len(window.order)
        size = ends[-1] * row_bytes
        if not draws:
            cursors = partial(_cursors, functions, [ends])
            return BatchRun(pieces, _joined(parts), ends, cursors, number, size, is_short)
        sources, rows = np.concatenate(draws), np.empty(ends[-1], np.int64)
        rows[np.argsort(sources, kind="stable")] = _joined(parts)
        used = [
            np.cumsum(sources == source)[np.subtract(ends, 1)] for source in range(len(self.feeds))
        ]
        return BatchRun(
            pieces, rows, ends, partial(_cursors, functions, used), number, size, is_short
        )


def _cursors(
    functions: Sequence[Callable[[int], Cursor]], used: Sequence[Sequence[int] | Int64s], batch: int
) -> tuple[Cursor, ...]:
    return tuple(after(int(rows[batch])) for after, rows in zip(functions, used, strict=True))


def _joined(parts: Sequence[tuple[range | Int64s, int]]) -> range | Int64s:
    """Each part's rows count on from its number. Consecutive rows stay a range, to go in bulk."""
    ranges = [range(p.start + by, p.stop + by) for p, by in parts if isinstance(p, range)]
    if len(ranges) == len(parts) and all(a.stop == b.start for a, b in itertools.pairwise(ranges)):
        return range(ranges[0].start, ranges[-1].stop)
    return _native.joined(
        [(_native.counting(p.start, len(p)) if isinstance(p, range) else p, by) for p, by in parts]
    )
