"""Dividing what is left of an epoch among another number of ranks."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from feedline.core.arrow.lists import Int64s, splits_of
from feedline.core.errors import SpecError
from feedline.core.needs import Wanted
from feedline.loader.order.groups import BlockShare
from feedline.loader.order.plan import PlannedGroup, Planner
from feedline.loader.resume.state import Cursor, GroupPosition, Range, State
from feedline.sources import Block, Span


def recut(
    states: Sequence[State], planners: Sequence[Planner], rank: int, world: int, exact: bool
) -> State:
    """One rank's part of all the old ranks' states.

    The old plan stays, and its remaining ranges are cut anew. Any cut keeps every row once; sizes
    only make the parts even, and with `exact` they are true numbers of rows.
    """
    plan, epoch, totals, cursors = states[0].plan, states[0].epoch, np.zeros(world, np.int64), []
    for number, planner in enumerate(planners):
        old = [state.cursors[number] for state in states]
        next_period = max(cursor.next_period for cursor in old)
        scale = _Scale(planner, plan, epoch, exact)
        ranges = sorted(
            (
                r
                for share, cursor in enumerate(old)
                for r in scale.ranges(cursor, share, len(old), next_period)
            ),
            key=lambda r: (r.period, r.world, r.share, r.start[:2], r.start.row / r.start.rows),
        )
        sizes = [scale.size(r) for r in ranges]
        if exact:
            totals += planner.rows(plan, epoch, world, next_period)
        amounts = _evenly(sum(sizes), totals)
        totals += amounts
        start, stop = splits_of(amounts)[rank : rank + 2].tolist()
        # The last rank takes whatever was judged to be empty at the end.
        own = scale.between(ranges, sizes, start, stop if rank < world - 1 else math.inf)
        cursors.append(Cursor(tuple(own), next_period))
    rows = (int(totals.min()), int(totals.max())) if exact else None
    return dataclasses.replace(states[0], cursors=tuple(cursors), offered=0, recut_rows=rows)


def _evenly(amount: int, loads: Int64s) -> Int64s:
    """Equal parts, with the remainder for those that have least."""
    parts = np.full(len(loads), amount // len(loads))
    parts[np.argsort(loads, kind="stable")[: amount % len(loads)]] += 1
    return parts


def _touched(whole: Range) -> range:
    return range(whole.start.group, whole.stop.group + any(whole.stop[1:3]))


class _Scale:
    """Measures ranges: in rows if `exact`, else in bytes."""

    def __init__(self, planner: Planner, plan: int, epoch: int, exact: bool) -> None:
        self._planner, self._exact = planner, exact
        self._groups = functools.lru_cache(1)(functools.partial(planner.groups, plan, epoch))
        self._group = functools.lru_cache(1)(lambda *place: self._planned(*place)())
        self._windows = functools.cache(self._measure_windows)

    def ranges(self, cursor: Cursor, share: int, world: int, next_period: int) -> Iterator[Range]:
        """A rank's ranges, with its shares of the periods that only other ranks have begun."""
        yield from cursor.ranges
        for period in range(cursor.next_period, next_period):
            groups = self._groups(period, world, share)
            yield Range(period, world, share, GroupPosition(0), GroupPosition(len(groups)))

    def size(self, whole: Range) -> int:
        return sum(self._size_in(whole, group) for group in _touched(whole))

    def between(
        self, ranges: Sequence[Range], sizes: Sequence[int], start: int, stop: float
    ) -> Iterator[Range]:
        """What lies from `start` to `stop` if the ranges are laid end to end."""
        first = 0
        for whole, size in zip(ranges, sizes, strict=True):
            low, high = max(start - first, 0), min(stop - first, size)
            if low < high or (not size and start <= first < stop):
                part = whole
                if low:
                    cut = self._locate(whole, low)
                    marks = whole.marks if cut.group == whole.start.group else ()
                    part = dataclasses.replace(part, start=cut, marks=marks, seen=False)
                if high < size:
                    part = dataclasses.replace(part, stop=self._locate(whole, int(high)))
                yield part
            first += size

    def _locate(self, whole: Range, amount: int) -> GroupPosition:
        for group in _touched(whole):
            if amount >= (size := self._size_in(whole, group)):
                amount -= size
                continue
            for window, (size, start, stop) in enumerate(self._stretches(whole, group)):
                if amount < stop - start:
                    return GroupPosition(group, window, start + amount, size)
                amount -= stop - start
        raise AssertionError("the amount lies beyond the range")

    def _size_in(self, whole: Range, number: int) -> int:
        """The part of a range in one group. Most groups lie wholly within, and need no cutting."""
        place = whole.period, whole.world, whole.share, number
        if whole.start.group < number < whole.stop.group:
            # Rows are as many however they are arranged, whereas bytes are weighed for that.
            parts = self._planned(*place).parts() if self._exact else self._group(*place).parts
            if not self._exact or all(part.block.rows is not None for part in parts):
                return sum(map(self._part_size, parts))
        return sum(stop - start for _, start, stop in self._stretches(whole, number))

    def _stretches(self, whole: Range, group: int) -> Iterator[tuple[int, int, int]]:
        """For each window of a group: its size, and where the range starts and stops in it."""
        for window, size in enumerate(self._windows(whole.period, whole.world, whole.share, group)):
            start, stop = (
                end.rows_before(group, window, size) for end in (whole.start, whole.stop)
            )
            yield size, start, max(start, stop)

    def _planned(self, period: int, world: int, share: int, number: int) -> PlannedGroup:
        groups = self._groups(period, world, share)
        if number >= len(groups):
            raise SpecError("the state is damaged: its positions lie outside the data")
        return groups[number]

    def _part_size(self, part: BlockShare) -> int:
        block = part.block
        if part.pieces:
            return block.size // part.of_pieces * len(part.pieces)
        if block.rows is None:
            return int(block.size * self._inflation)
        return len(part.rows or range(block.rows)) * self._row_size(block)

    def _row_size(self, block: Block) -> int:
        return 1 if self._exact else max(block.size // (block.rows or 1), 1)

    def _measure_windows(self, period: int, world: int, share: int, number: int) -> list[int]:
        group = self._group(period, world, share, number)
        sizes: list[int] = []
        for at, span in group.spans():
            part = group.parts[at]
            for turn, size in enumerate(self._piece_sizes(part, span), part.turn):
                sizes += [0] * (turn // group.stride + 1 - len(sizes))
                sizes[turn // group.stride] += size
        return sizes

    def _piece_sizes(self, part: BlockShare, span: Span) -> list[int]:
        if span.cuts is not None:
            return [rows * self._row_size(span.block) for rows in np.diff(span.cuts).tolist()]
        if self._exact:
            return [task().decoded for task in self._planner.source.reading(Wanted()).tasks(span)]
        if part.pieces:
            return [span.block.size // part.of_pieces] * len(part.pieces)
        whole, rest = divmod(self._part_size(part), span.piece_bytes)
        return [span.piece_bytes] * whole + [rest]

    @functools.cached_property
    def _inflation(self) -> float:
        source = self._planner.source
        return source.format.inflation(source.with_content[0])
