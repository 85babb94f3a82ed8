"""Reading one source's ranges as windows, the units that are shuffled."""

import dataclasses
import itertools
import zlib
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from feedline.core.arrow.lists import Int64s
from feedline.core.errors import DataError, SpecError
from feedline.dataset.running.chain import SpanJob
from feedline.dataset.running.piece import Piece
from feedline.loader.order.groups import Group, Marks
from feedline.loader.order.plan import PlannedGroup, Planner
from feedline.loader.report import Report
from feedline.loader.resume.state import Cursor, GroupPosition, Range
from feedline.runtime import Abreast, Executor, in_step
from feedline.sources import Block, Mark, Span


@dataclass(slots=True)
class WindowPlace:
    """Where a window lies. It holds no rows, so it can be kept for long."""

    cursor: Cursor
    """Its first range holds this window."""
    group: int
    window: int
    marks: Marks
    next_marks: Marks | None
    """None if an error follows, which a resumed run must meet again."""
    skipped: int
    rows: int
    kept: list[int]
    """Of each piece."""

    def after(self, row: int) -> Cursor:
        """What is left once the window's rows before `row` have been used."""
        current, *later = self.cursor.ranges
        if row == self.rows and self.next_marks is not None:
            start, marks, kept = GroupPosition(self.group, self.window + 1), self.next_marks, None
        else:
            start = GroupPosition(self.group, self.window, row, self.rows)
            marks, kept = self.marks, _digest(self.kept)
        seen = kept is not None
        left = dataclasses.replace(current, start=start, marks=marks, seen=seen, kept=kept)
        return Cursor((left, *later), self.cursor.next_period, self.skipped)


@dataclass(slots=True)
class Window:
    pieces: Sequence[Any]
    """Prepared for the collator."""
    order: range | Int64s
    """All rows of the pieces, as they are to go out."""
    start: int
    stop: int
    """The part of `order` that belongs to this rank and is yet to come."""
    place: WindowPlace
    next_rows: int
    """Those of the next window, if they can be had without waiting. Else 0."""


@dataclass
class _Visit:
    """A group that is being read, and how far that has got."""

    cursor: Cursor
    number: int
    group: Group
    window: int
    marks: Marks
    parts: Sequence[int] = ()
    """The part of each of its jobs."""
    later: Iterator[int] | None = None
    """The windows after this one, if some are passed over."""

    def move_on(self, found: dict[int, list[Piece[Any]]]) -> None:
        group, first_turn = self.group, self.window * self.group.stride
        end = first_turn + group.stride
        self.window = next(self.later) if self.later else self.window + 1
        if group.counted:
            return
        marks: list[Mark | None] = [None for part in group.parts if part.turn < end]
        for job, pieces in found.items():
            number = self.parts[job]
            if len(pieces) == end - max(first_turn, group.parts[number].turn):
                marks[number] = pieces[-1].end
        self.marks = tuple(marks)


@dataclass(frozen=True)
class Windows:
    """The windows of one source in one epoch."""

    planner: Planner
    plan: int
    epoch: int
    rank: int
    world: int
    jobs: Callable[[Sequence[Span]], list[SpanJob]]
    passes_over: Callable[[Block], bool]
    executor: Executor
    ahead: int
    """The pieces that are read ahead of need."""
    report: Report
    _met: set[tuple[str | None, int | None]] = field(default_factory=set)
    """The places skipped. Each part of a block that starts after damage meets it."""

    def after(self, cursor: Cursor) -> Generator[Window, None, None]:
        skipped = cursor.skipped
        announce = SpanJob.announce if self.planner.source.is_remote else None
        with closing(in_step(self._visits(cursor), self.executor, self.ahead, announce)) as rounds:
            for visit, found in rounds:
                skipped = yield from self._window(visit, found, skipped)
                del found

    def _visits(self, cursor: Cursor) -> Iterator[Abreast[_Visit]]:
        for left, groups in self._ranges(cursor):
            start, stop = left.ranges[0].start, left.ranges[0].stop
            for number, planned in list(enumerate(groups))[start.group : stop.group + 1]:
                first, marks = (
                    (start.window, left.ranges[0].marks) if number == start.group else (0, ())
                )
                end = stop.window + bool(stop.row) if number == stop.group else None
                if end is None or first < end:
                    group = self.planner.made(planned)
                    yield self._abreast(_Visit(left, number, group, first, marks), end)

    def _abreast(self, visit: _Visit, end: int | None) -> Abreast[_Visit]:
        group, turn = visit.group, visit.window * visit.group.stride
        spans = dict(group.spans(visit.window, end, visit.marks))
        if group.counted and group.stride == group.width == 1:
            spans = self._unpruned(visit, spans)
            *starts, turns = 0, *itertools.accumulate(span.expected for span in spans.values())
        else:
            starts = [max(group.parts[number].turn - turn, 0) for number in spans]
            turns = (group.length or 0) - turn
        visit.parts = list(spans)
        jobs = list(zip(starts, self.jobs(list(spans.values())), strict=True))
        return Abreast(visit, jobs, group.stride, group.width, group.length and max(turns, 1))

    def _unpruned(self, visit: _Visit, spans: dict[int, Span]) -> dict[int, Span]:
        """Where each window is one piece, those of pruned blocks need not even be gone through."""
        kept, windows, first = {}, list[range](), visit.window
        is_begun = bool(visit.cursor.ranges[0].start.row)  # Then its rows are to be compared.
        for number, span in spans.items():
            assert span.cuts
            if not is_begun and self.passes_over(span.block):
                self.report.add_pieces([Piece(None, 0, span.cuts[-1] - span.cuts[0], (), None)])
            else:
                kept[number] = span
                windows.append(range(first, first + span.expected))
            first, is_begun = first + span.expected, False
        visit.later = itertools.chain(*windows, itertools.count(first))
        visit.window = next(visit.later)
        return kept

    def _ranges(self, cursor: Cursor) -> Iterator[tuple[Cursor, Sequence[PlannedGroup]]]:
        """For each range to come: the cursor that starts with it, and the groups of its share."""
        for at, each in enumerate(cursor.ranges):
            groups = self.planner.groups(self.plan, self.epoch, each.period, each.world, each.share)
            yield Cursor(cursor.ranges[at:], cursor.next_period), groups
        for period in range(cursor.next_period, self.planner.periods):
            groups = self.planner.groups(self.plan, self.epoch, period, self.world, self.rank)
            share = Range(
                period, self.world, self.rank, GroupPosition(0), GroupPosition(len(groups))
            )
            yield Cursor((share,), period + 1), groups

    def _window(
        self, visit: _Visit, found: dict[int, list[Piece[Any]]], skipped: int
    ) -> Generator[Window, None, int]:
        """Yields the window unless it is empty. Returns the number of places skipped so far."""
        current, here = visit.cursor.ranges[0], (visit.number, visit.window)
        pieces = [piece for of_block in found.values() for piece in of_block]
        rows, faults, kept, source = 0, list[DataError](), [], self.planner.source
        for piece in pieces:
            rows += piece.count
            faults += piece.faults
            kept.append(piece.kept)
            if piece.doubts:
                source.doubts.note(piece.doubts)
        start, stop = current.start.rows_before(*here, rows), current.stop.rows_before(*here, rows)
        fatal = bool(faults) and not source.tolerance.skips
        if fatal:
            stop = 0 if self.planner.order.shuffle else min(stop, pieces[0].before_fault)
        elif current.start.row and here == current.start[:2]:
            _expect_as_saved(current, rows, kept)  # Whoever began it has counted its faults.
        elif faults:
            skipped += self._skip(faults, skipped)
        self.report.add_pieces(pieces)

        marks = visit.marks
        visit.move_on(found)
        if start < stop:
            place_in_plan = self.epoch, current.period, current.share, *here
            order = self.planner.ordered(rows, "window", *place_in_plan)
            next_marks = None if fatal else visit.marks
            place = WindowPlace(visit.cursor, *here, marks, next_marks, skipped, rows, kept)
            values = [piece.value for piece in pieces if piece.count]
            is_next_whole = (visit.number, visit.window) < current.stop[:2]
            yield Window(values, order, start, stop, place, is_next_whole * pieces[-1].next_count)
        if fatal:
            raise faults[0]
        return skipped

    def _skip(self, faults: Sequence[DataError], earlier: int) -> int:
        """Returns how many of them are new."""
        new = [fault for fault in faults if (fault.path, fault.record) not in self._met]
        self._met.update((fault.path, fault.record) for fault in new)
        self.planner.source.tolerance.check(new, earlier)
        self.report.add_skipped(new)
        return len(new)


def _digest(kept: list[int]) -> int:
    return zlib.crc32(repr(kept).encode())


def _expect_as_saved(begun: Range, rows: int, kept: list[int]) -> None:
    if begun.seen and rows != begun.start.rows:
        raise SpecError(
            f"the state was saved in a window of {begun.start.rows} rows, which now has "
            f"{rows}. The files' content, a filter or a map has changed since"
        )
    if begun.seen and begun.kept not in (None, _digest(kept)):
        raise SpecError(
            "the state was saved in a window that now has as many rows, but others. The "
            "files' content or a filter has changed since"
        )
