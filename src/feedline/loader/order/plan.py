"""An epoch's plan: which blocks each rank reads, and which of them side by side."""

import bisect
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from feedline.core.arrow.lists import Int64s, splits_of
from feedline.dataset.file_source import FileSource
from feedline.loader.order.groups import BlockShare, Group
from feedline.loader.order.lanes import LaneMaker
from feedline.loader.order.settings import Order
from feedline.runtime import Executor
from feedline.sources import Block, File, plan_1, plan_2

T = TypeVar("T")

NEWEST_PLAN = 2


class PlannedGroup(NamedTuple):
    """A group that is yet to be made, which may read metadata."""

    parts: Callable[[], Sequence[BlockShare]]
    arrange: Callable[[Sequence[BlockShare]], Group]

    def __call__(self) -> Group:
        return self.arrange(self.parts())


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
        self._files_1 = functools.lru_cache(2)(self._deal_afresh)
        self._files_2 = functools.lru_cache(2)(self._deal_throughout)
        self._groups = functools.lru_cache(1)(self._plan_groups)
        self.made = functools.lru_cache(1)(PlannedGroup.__call__)
        """Makes a group, unless it is the last one again, as with few files and no shuffle."""
        self._lanes = LaneMaker(source, order)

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

    def needs_all_counts(self, world: int, plan: int = NEWEST_PLAN) -> bool:
        """One rank has all files, and so can read their metadata as it comes to them."""
        is_lazy = plan > 1 and world == 1 and self.source.format.counted
        return self.counted(world) and self.by_rows(world) and not is_lazy

    def prepare(self, world: int) -> None:
        """Does the slow part of planning, which is reading metadata or building an index."""
        if self.needs_all_counts(world):
            self._blocks()

    def ordered(self, count: int, *purpose: object) -> range | Int64s:
        if not self.order.shuffle:
            return range(count)
        return plan_1.shuffled(count, self.order.seed, self._number, *purpose)

    def groups(
        self, plan: int, epoch: int, period: int, world: int, share: int
    ) -> Sequence[PlannedGroup]:
        """Without a shuffle, all epochs share one plan."""
        return self._groups(plan, epoch if self.order.shuffle else 0, period, world, share)

    def rows(self, plan: int, epoch: int, world: int, first_period: int = 0) -> Int64s:
        """How many rows each rank has in the periods from `first_period` on."""
        blocks, starts = self._blocks()
        if self.by_rows(world):
            return plan_1.dealt_rows(int(starts[first_period]), int(starts[-1]), world)
        rows = np.zeros(world, np.int64)
        for period in range(first_period, self.periods):
            for rank, files in enumerate(self._files(plan, epoch, period, world)):
                rows[rank] += sum(
                    block.rows or 0 for file in files for block in blocks[period][file]
                )
        return rows

    def measure(self, files: Sequence[File]) -> None:
        self.source.index.measure(files, self._threads, self._executor)

    def _plan_groups(
        self, plan: int, epoch: int, period: int, world: int, share: int
    ) -> list[PlannedGroup]:
        if self.needs_all_counts(world, plan):
            parts = self._rows_of(epoch, period, world, share)
            if plan == 1 or not self._lanes.suits(counted=True):
                return self._in_step(parts)
            cut = itertools.pairwise(plan_2.group_bounds(len(parts), self.order.open_blocks))
            return [PlannedGroup(parts[a:b].copy, self._lanes.group) for a, b in cut]
        dealt = self._files(plan, epoch, period, world)[share]
        files, place = [self._periods[period][at] for at in dealt], (epoch, period, share)
        if plan == 1 or not self._lanes.suits(self.source.format.counted):
            return self._in_step(self._blocks_of(files, *place))
        cut = itertools.pairwise(plan_2.group_bounds(len(files), self.order.open_blocks))
        found = (functools.partial(self._blocks_of, files[a:b], *place, a) for a, b in cut)
        return [PlannedGroup(blocks, self._lanes.group) for blocks in found]

    def _blocks_of(self, files: Sequence[File], *place: int) -> list[BlockShare]:
        found = self.source.blocks(files, self.order.piece_bytes, threads=self._threads)
        own = [block for blocks in found for block in blocks]
        return [BlockShare(block) for block in self._permuted(own, "share", *place)]

    def _in_step(self, parts: Sequence[BlockShare]) -> list[PlannedGroup]:
        """Groups whose blocks are all read from their starts."""
        width, size = self.order.open_blocks if self.order.shuffle else 1, self.order.piece_bytes
        return [
            PlannedGroup(
                functools.partial(list, own),
                functools.partial(Group, stride=stride, piece_bytes=size, width=len(own)),
            )
            for own, stride in plan_1.grouped(parts, width)
        ]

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

    def _files(self, plan: int, epoch: int, period: int, world: int) -> list[list[int]]:
        """Each rank's files of a period."""
        if plan == 1:
            return self._files_1(epoch, period, world)
        return self._files_2(epoch, world)[period]

    def _deal_throughout(self, epoch: int, world: int) -> list[list[list[int]]]:
        periods = [
            self._permuted(
                [(at, file.size) for at, file in enumerate(files)], "files", epoch, number
            )
            for number, files in enumerate(self._periods)
        ]
        return list(plan_2.dealt_files(periods, world))

    def _deal_afresh(self, epoch: int, period: int, world: int) -> list[list[int]]:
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
