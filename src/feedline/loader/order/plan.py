"""An epoch's plan: which blocks each rank reads, and which of them side by side."""

import bisect
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from feedline.core.arrow.lists import Int64s, splits_of
from feedline.dataset.file_source import FileSource
from feedline.loader.order.settings import Order
from feedline.runtime import Executor
from feedline.sources import Block, File, Mark, Span, plan_1

T = TypeVar("T")

Marks = tuple[Mark | None, ...]
"""For each block of a group: where to go on reading, or None if it has ended."""


class BlockShare(NamedTuple):
    """A block, or those of its rows that fall into a share."""

    block: Block
    rows: range | None = None

    def cuts(self, piece_bytes: int) -> list[int]:
        cuts = self.block.cuts(piece_bytes)
        if self.rows is None:
            return cuts
        start, stop = cuts[0] + self.rows.start, cuts[0] + self.rows.stop
        return [start, *(cut for cut in cuts if start < cut < stop), stop]


@dataclass(frozen=True)
class Group:
    """Blocks that are read side by side. A window is the next `stride` pieces of each."""

    parts: Sequence[BlockShare]
    stride: int
    piece_bytes: int

    @property
    def counted(self) -> bool:
        return self.parts[0].block.rows is not None

    def spans(self, first: int = 0, stop: int | None = None, marks: Marks = ()) -> list[Span]:
        """What to read of each block for the windows from `first` up to `stop`."""
        start, end = first * self.stride, None if stop is None else stop * self.stride
        if self.counted:
            kept = slice(start, None if end is None else end + 1)
            return [
                Span(p.block, p.cuts(self.piece_bytes)[kept], self.piece_bytes) for p in self.parts
            ]
        return [
            Span(part.block, None, self.piece_bytes, start, end, mark)
            if mark
            else Span(part.block, ())
            for part, mark in zip(self.parts, marks or [Mark()] * len(self.parts), strict=True)
        ]


class Planner:
    """Plans for one source. A plan depends on its arguments alone, so any rank can make any."""

    def __init__(
        self,
        source: FileSource,
        order: Order,
        number: int,
        threads: int | None,
        executor: Executor | None,
    ) -> None:
        self.source, self.order, self._number = source, order, number
        self._threads, self._executor = threads, executor
        self._periods = _periods(source.with_content, order.order)
        self._blocks = functools.cache(self._find_blocks)
        self._line = functools.lru_cache(2)(self._line_up)
        self._files = functools.lru_cache(2)(self._deal_files)

    @property
    def periods(self) -> int:
        return len(self._periods)

    def by_rows(self, world: int) -> bool:
        if self.order.shard != "auto":
            return self.order.shard == "rows"
        return (
            self.source.format.counted or sum(map(len, self._periods)) < plan_1.FILES_A_RANK * world
        )

    def countable(self, world: int) -> bool:
        return self.source.format.counted or self.by_rows(world)

    def counted(self, world: int) -> bool:
        """Whether the plan uses counts. One rank that reads in order has no need of an index."""
        needs_index = self.by_rows(world) and (world > 1 or self.order.shuffle)
        return self.source.format.counted or needs_index

    def needs_all_counts(self, world: int) -> bool:
        return self.counted(world) and self.by_rows(world)

    def prepare(self, world: int) -> None:
        """Does the slow part of planning, which is reading metadata or building an index."""
        if self.needs_all_counts(world):
            self._blocks()

    def ordered(self, count: int, *purpose: object) -> range | Int64s:
        if not self.order.shuffle:
            return range(count)
        return plan_1.shuffled(count, self.order.seed, self._number, *purpose)

    def groups(self, epoch: int, period: int, world: int, share: int) -> list[Group]:
        if self.needs_all_counts(world):
            parts = self._rows_of(epoch, period, world, share)
        else:
            files = [self._periods[period][at] for at in self._files(epoch, period, world)[share]]
            found = self.source.blocks(files, self.order.piece_bytes, threads=self._threads)
            own = [block for blocks in found for block in blocks]
            parts = [
                BlockShare(block) for block in self._permuted(own, "share", epoch, period, share)
            ]
        width = self.order.open_blocks if self.order.shuffle else 1
        return [Group(*group, self.order.piece_bytes) for group in plan_1.grouped(parts, width)]

    def rows(self, epoch: int, world: int, first_period: int = 0) -> Int64s:
        """How many rows each rank has in the periods from `first_period` on."""
        blocks, starts = self._blocks()
        if self.by_rows(world):
            return plan_1.dealt_rows(int(starts[first_period]), int(starts[-1]), world)
        rows = np.zeros(world, np.int64)
        for period in range(first_period, self.periods):
            for rank, files in enumerate(self._files(epoch, period, world)):
                rows[rank] += sum(
                    block.rows or 0 for file in files for block in blocks[period][file]
                )
        return rows

    def measure(self, files: Sequence[File]) -> None:
        self.source.index.measure(files, self._threads, self._executor)

    def _find_blocks(self) -> tuple[list[list[list[Block]]], Int64s]:
        """The blocks of each file of each period, and the rows before each period."""
        files = [file for period in self._periods for file in period]
        found = iter(
            self.source.blocks(
                files,
                self.order.piece_bytes,
                count=True,
                threads=self._threads,
                executor=self._executor,
            )
        )
        periods = [list(itertools.islice(found, len(period))) for period in self._periods]
        rows = [sum(block.rows or 0 for blocks in period for block in blocks) for period in periods]
        return periods, splits_of(np.array(rows, np.int64))

    def _line_up(self, epoch: int, period: int) -> tuple[list[Block], list[int]]:
        """A period's blocks in their order, and the rows before each."""
        blocks = [block for blocks in self._blocks()[0][period] for block in blocks]
        blocks = self._permuted(blocks, "blocks", epoch, period)
        return blocks, [0, *itertools.accumulate(block.rows or 0 for block in blocks)]

    def _rows_of(self, epoch: int, period: int, world: int, share: int) -> list[BlockShare]:
        blocks, firsts = self._line(epoch, period)
        before, after = self._blocks()[1][period : period + 2].tolist()
        start, stop = splits_of(plan_1.dealt_rows(before, after, world))[share : share + 2].tolist()
        touched = range(bisect.bisect_right(firsts, start) - 1, bisect.bisect_left(firsts, stop))
        return [
            BlockShare(
                blocks[at],
                range(max(start - firsts[at], 0), min(stop, firsts[at + 1]) - firsts[at]),
            )
            for at in (touched if start < stop else ())
        ]

    def _deal_files(self, epoch: int, period: int, world: int) -> list[list[int]]:
        sizes = [file.size for file in self._periods[period]]
        turn = sum(map(len, self._periods[:period]))  # So that small periods reach every rank.
        order = self._permuted(range(len(sizes)), "files", epoch, period)
        return plan_1.dealt_files(order, sizes, world, turn)

    def _permuted(self, items: Sequence[T], *purpose: object) -> list[T]:
        return [items[at] for at in self.ordered(len(items), *purpose)]


def _periods(files: Sequence[File], order: str) -> list[list[File]]:
    if order == "name":
        return [list(files)]
    folders = defaultdict(list)
    for file in files:
        folders[file.folder].append(file)
    return [
        folders[name] for name in sorted(folders, key=_natural, reverse=order == "newest_first")
    ]


def _natural(name: str) -> tuple[list[int | str], str]:
    """Sorts `span-9` before `span-10`."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], name
