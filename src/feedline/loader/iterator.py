"""One `iter()` of a Loader, which hands batches over in step with the other ranks."""

import dataclasses
import itertools
import operator
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError, Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

from feedline.core.errors import DataWarning, Error, SpecError
from feedline.dataset.step import Context
from feedline.dataset.tolerance import warn_of_skips
from feedline.loader.assembly import BatchPlace, Finisher
from feedline.loader.distributed.agreement import attempt
from feedline.loader.distributed.lockstep import Lockstep
from feedline.loader.prefetch import EpochEnd, Prefetcher, Ready
from feedline.loader.resume.progress import Progress
from feedline.loader.resume.state import Cursor, State
from feedline.runtime import Pool

_WARN_OF_DROPPING = 0.05


class BatchIterator:
    """Dropping it stops the threads. Once stopped it raises, rather than end an epoch early."""

    def __init__(self, start: Callable[[Future[None]], Generator[Any, None, None]]) -> None:
        """`start` takes a future, and stops waiting for batches once that is done."""
        self._stop: Future[None] = Future()
        self._batches = start(self._stop)
        self._stopped = self._finished = self._fetching = False
        # tf.data fetches on a thread of its own, while the program may start the next iterator.
        self._lock = threading.RLock()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        with self._lock:
            if not self._stopped or self._finished:
                try:
                    self._fetching = True
                    return next(self._batches)
                except BaseException as end:
                    was_closed = self._stopped and isinstance(end, CancelledError)
                    self._stopped, self._finished = True, isinstance(end, StopIteration)
                    if not was_closed:
                        raise
                finally:
                    self._fetching = False
            self._batches.close()
            raise Error(
                "this iterator has been stopped by an error, by close() or by a newer one. "
                "Call iter() on the Loader again"
            )

    def close(self) -> None:
        self._stopped = True
        with suppress(InvalidStateError):
            self._stop.set_result(None)
        with self._lock:
            # A signal handler runs in the midst of `__next__`, which then ends by itself.
            if not self._fetching:
                self._batches.close()


class _Own(NamedTuple):
    """One of this rank's batches."""

    batch: Any
    rows: int
    cursors: Callable[[], tuple[Cursor, ...]]


@dataclass
class Iteration:
    prefetcher: Prefetcher
    lockstep: Lockstep
    finisher: Finisher
    progress: Progress
    context: Context
    _unused: int = 0

    def batches(
        self, state: State, after: State | None, threads: int | None, stop: Future[None]
    ) -> Generator[Any, None, None]:
        """Goes through the epochs from `state` on, or only through one if `after` is to follow."""
        progress = self.progress
        last = (
            sys.maxsize
            if progress.last_epoch is None
            else progress.last_epoch + progress.epoch_may_be_over
        )
        later = map(progress.fresh, range(state.epoch + 1, 0 if after else last + 1))
        states = itertools.chain([state], later)
        with self.prefetcher.report.traffic.counted():
            pool = Pool(threads, feeds_a_trainer=True)
        with pool:
            stop.add_done_callback(lambda _: pool.stop())
            made = iter(self.prefetcher.start(pool, states, self.context))
            while not progress.ended:
                steps = yield from self._epoch(state, self._own_batches(made, pool))
                self._end_epoch(state, steps, after)
                warn_of_skips(self.prefetcher.report.newly_skipped())
                if after:
                    return
                state = progress.current

    def _own_batches(self, made: Iterator[Ready | EpochEnd], pool: Pool) -> Iterator[_Own]:
        report = self.prefetcher.report
        while True:
            started = time.perf_counter()
            ready = next(made)
            for planner in self.prefetcher.planners:
                planner.source.doubts.tell()
            if isinstance(ready, EpochEnd):
                self._unused = ready.unused
                return
            batches = ready.batches(pool)
            sizes = map(operator.sub, ready.ends, [0, *ready.ends])
            cursors = map(partial(partial, ready.cursors), itertools.count())
            own = deque(map(_Own, batches, sizes, cursors))
            batches.clear()  # So that each is freed as soon as its user is done with it.
            del ready, cursors
            report.spend("wait", time.perf_counter() - started)
            while own:
                yield own.popleft()

    def _epoch(self, start: State, own: Iterator[_Own]) -> Generator[Any, None, int]:
        """Returns the number of steps that it took."""
        lockstep = self.lockstep
        assembler, report = self.prefetcher.assembler, self.prefetcher.report
        extremes = lockstep.extremes(start) if lockstep.by_counts else None
        cursors: Callable[[], tuple[Cursor, ...]] = lambda: start.cursors  # noqa: E731
        steps = delivered = 0
        next_own = partial(next, own, None)
        while True:
            offered = start.offered + steps * lockstep.batch_size
            mine, error = attempt(next_own)
            rows = mine.rows if mine else 0
            left = extremes and (extremes[0] - offered, extremes[1] - offered)
            is_dropped = lockstep.budget and mine and mine.batch is None
            if not lockstep.goes_on(0 if is_dropped else rows, left, error):
                break
            if mine:
                batch, cursors = mine.batch, mine.cursors
            else:
                place = BatchPlace(
                    self.context.seed, start.epoch, lockstep.ranks.rank, start.step + steps
                )
                [batch] = assembler.batches([], range(0), [0], self.prefetcher.full_rows, place)
            batch = self.finisher(assembler.hand_over(batch))
            steps, delivered = steps + 1, delivered + rows
            since = delivered if lockstep.budget else steps * lockstep.batch_size
            self.progress.add_step(partial(_state_after, start, steps, since, cursors))
            report.add_step(rows)
            yield batch
            del batch, mine

        rest, error = attempt(lambda: sum(each.rows for each in own))
        lockstep.goes_on(0, None, error)
        self._drop(rows + rest + self._unused, delivered + start.offered)
        return steps

    def _drop(self, rows: int, delivered: int) -> None:
        self.prefetcher.report.count("rows_dropped", rows)
        if rows > _WARN_OF_DROPPING * (rows + delivered):
            remedy = "stop='all'" if self._unused else "tail='pad' or 'keep'"
            message = (
                f"this rank left out {rows} of its {rows + delivered} rows; {remedy} keeps all"
            )
            warnings.warn(message, DataWarning, stacklevel=4)

    def _end_epoch(self, start: State, steps: int, after: State | None) -> None:
        progress = self.progress
        if progress.last_epoch is None and not (steps or start.step or after):
            raise SpecError(
                f"epoch {start.epoch} has no batch, so an endless run would never give one. The "
                "data has no rows, or with tail='drop' some rank has too few for a batch"
            )
        if progress.epoch_may_be_over and not progress.begun and progress.last_epoch is not None:
            progress.last_epoch += 1
        progress.ended = progress.epoch == progress.last_epoch
        progress.current = after or progress.fresh(progress.epoch + 1)


def _state_after(
    start: State, steps: int, rows: int, cursors: Callable[[], tuple[Cursor, ...]]
) -> State:
    offered = start.offered + rows
    return dataclasses.replace(start, cursors=cursors(), step=start.step + steps, offered=offered)
