"""Making one rank's batches ahead of need, epoch after epoch."""

import dataclasses
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import Any

from feedline import _native
from feedline.dataset.running.chain import Chain
from feedline.dataset.step import Context
from feedline.loader.assembly import Assembler, BatchPlace
from feedline.loader.budget import Budget
from feedline.loader.distributed.ranks import Ranks
from feedline.loader.order.batching import Batcher, BatchRun, Feed
from feedline.loader.order.budgeting import BudgetBatcher
from feedline.loader.order.plan import Planner
from feedline.loader.order.read_ahead import read_ahead
from feedline.loader.order.windows import Windows
from feedline.loader.remote import Remote
from feedline.loader.report import Report
from feedline.loader.resume.state import Cursor, State
from feedline.runtime import Executor, Pool, randomness
from feedline.storage.connections import Connections

# Longer runs gather faster from a shuffled window; shorter ones need less memory and come sooner.
_RUN_ROWS = 65_536
_RUN_BATCHES = 128
# Batches made ahead, and bytes fetched ahead, take up to so many windows.
_MADE_AHEAD, _FETCHED_AHEAD = 2, 3
# With less room than this, runs would be so short that their number costs more than their rows.
_LEAST_ROOM = 16 << 20


@dataclass(slots=True)
class Ready:
    """Consecutive batches that are being assembled."""

    batches: Callable[[Pool], list[Any]]
    """Waits for them. A last batch that is too short to be used is None.

    It is given the pool, since to hold that would make a cycle, and keep memory after a `break`.
    """
    ends: list[int]
    cursors: Callable[[int], tuple[Cursor, ...]]
    size: int = 0
    """About how many bytes they take."""


@dataclass(frozen=True)
class EpochEnd:
    unused: int
    """The rows that a mix has left."""
    size: int = 0


@dataclass(frozen=True)
class Prefetcher:
    planners: Sequence[Planner]
    chains: Sequence[Chain]
    weights: Sequence[float]
    stop: str
    ranks: Ranks
    assembler: Assembler
    batch_size: int
    tail: str
    prefetch: int | None
    executor: Executor | None
    report: Report
    budget: Budget | None

    @property
    def full_rows(self) -> int:
        """The rows that a short batch is padded to, or 0."""
        return self.batch_size if self.tail == "pad" else 0

    def start(
        self, pool: Pool, states: Iterable[State], context: Context
    ) -> Iterable[Ready | EpochEnd]:
        """Goes through an epoch from each of the states."""
        runs = max(pool.parallelism, 2)
        batches = min(max(_RUN_ROWS // (1 if self.budget else self.batch_size), 1), _RUN_BATCHES)
        if self.prefetch is not None:
            runs = min(runs, self.prefetch)
            batches = min(batches, self.prefetch // runs)
        run_bytes = max(_MADE_AHEAD * self._window, _LEAST_ROOM) // runs
        # However large batches are, two may be ahead; or as many as the user has asked for.
        largest = run_bytes if self.prefetch else max(runs * run_bytes // 2, run_bytes)

        def most_batches(batch_bytes: int) -> int:
            return max(min(batches, run_bytes // max(batch_bytes, 1)), 1)

        epochs = self._epochs(pool, states, context, most_batches)
        return pool.ahead(
            epochs, runs * run_bytes, lambda made: min(max(made.size, run_bytes), largest)
        )

    @property
    def _window(self) -> int:
        return self.planners[0].order.window

    def _epochs(
        self,
        pool: Pool,
        states: Iterable[State],
        context: Context,
        most_batches: Callable[[int], int],
    ) -> Generator[Ready | EpochEnd, None, None]:
        for state in states:
            with ExitStack() as stack:
                own = dataclasses.replace(context, epoch=state.epoch, short_names=state.short_names)
                feeds = self._feeds(pool, state, own, stack)
                key = randomness.key(context.seed, "mix", state.epoch, self.ranks.rank)
                row_bytes = self.assembler.row_bytes
                batching = (feeds, self.batch_size, row_bytes, most_batches, self.stop, key)
                batcher = Batcher(*batching)
                if self.budget:
                    batcher = BudgetBatcher(*batching, self.budget.limit, self.assembler.costs)
                start = BatchPlace(context.seed, state.epoch, self.ranks.rank, state.step)
                yield from map(partial(self._assemble, pool, start), batcher.runs(state.offered))
                yield EpochEnd(sum(feed.drain() for feed in feeds))

    def _feeds(self, pool: Pool, state: State, context: Context, stack: ExitStack) -> list[Feed]:
        executor = pool if self.executor is None else Remote(self.executor, pool)
        connections = (
            None
            if self.executor
            else stack.enter_context(Connections(_FETCHED_AHEAD * self._window))
        )
        rank, world, feeds = self.ranks.rank, self.ranks.world, []
        for planner, chain, weight, cursor in zip(
            self.planners, self.chains, self.weights, state.cursors, strict=True
        ):
            reading, columns = chain.reading, len(chain.reading.schema)
            ahead = read_ahead(planner.source, planner.order, columns, executor.parallelism)
            jobs = partial(
                chain.jobs,
                context=context,
                finish=self.assembler.finish,
                connections=connections,
                together=ahead.together,
            )
            share = (planner, state.plan, state.epoch, rank, world)
            windows = Windows(
                *share, jobs, reading.passes_over, executor, ahead.pieces, self.report
            )
            feeds.append(Feed(stack.enter_context(closing(windows.after(cursor))), cursor, weight))
        return feeds

    def _assemble(self, pool: Pool, start: BatchPlace, run: BatchRun) -> Ready:
        place = start._replace(step=start.step + run.number)
        if self.tail == "drop" and run.is_short:
            return Ready(lambda _: [None], run.ends, run.cursors)
        if self.assembler.only_wraps:
            pool.start(
                task := self.assembler.gathering(run.pieces, run.rows, run.ends, self.full_rows)
            )
            return Ready(partial(self._wrapped, task, run.ends), run.ends, run.cursors, run.size)
        made = pool.submit(partial(self._batches, run, place))
        return Ready(partial(Pool.result, future=made), run.ends, run.cursors, run.size)

    def _wrapped(self, task: _native.GatherTask, ends: list[int], pool: Pool) -> list[Any]:
        """On the trainer's thread, which would have to wait for any other, and then be woken."""
        pool.wait_for(task, helps=True)
        self.report.spend("assemble", task.seconds)
        return self.assembler.take(task, ends, self.full_rows)

    def _batches(self, run: BatchRun, place: BatchPlace) -> list[Any]:
        started = time.perf_counter()
        batches = self.assembler.batches(run.pieces, run.rows, run.ends, self.full_rows, place)
        self.report.spend("assemble", time.perf_counter() - started)
        return batches
