"""Taking results in a fixed order, while a bounded amount of later work goes on."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from feedline.runtime.executor import Awaited, Executor, Job, checked_executor
from feedline.runtime.pool import Pool, wait

T = TypeVar("T")
R = TypeVar("R")


def in_step(
    groups: Iterable[tuple[T, Sequence[Job], int]], executor: Executor, ahead: int
) -> Generator[tuple[T, list[list[Any]]], None, None]:
    """Reads each group's jobs side by side, and the groups one after another.

    A group is a label, jobs and a stride. Each round gives the label and the next `stride` results
    of every job: fewer where it has ended. At most `2 * ahead` further results are under way.
    """
    coming = (_Group(*group, executor, order, ahead) for order, group in enumerate(groups))
    opened: deque[_Group[T]] = deque(itertools.islice(coming, 1))
    try:
        while opened:
            opened[0].request(opened[0].depth)
            started = sum(group.head_start for group in itertools.islice(opened, 1, None))
            while started < ahead and (group := next(coming, None)):
                opened.append(group)
                group.start()
                started += group.head_start
            if any(results := opened[0].next_round()):
                yield opened[0].label, results
                del results
            else:
                opened.popleft().close()
    finally:
        for group in opened:
            group.close()


class _Group(Generic[T]):
    def __init__(
        self, label: T, jobs: Sequence[Job], stride: int, executor: Executor, order: int, ahead: int
    ) -> None:
        self.label, self._stride = label, stride
        self.depth = max(stride, ahead // max(len(jobs), 1))
        self._expected = [job.expected for job in jobs]
        self._streams = [executor.open(job, order) for job in jobs]
        self._requested: list[deque[Awaited[Any]]] = [deque() for _ in jobs]
        self._live = list(range(len(jobs)))
        self.head_start = max(1, sum(min(self.depth, count) for count in self._expected))

    def start(self) -> None:
        for job, expected in enumerate(self._expected):
            self._top_up(job, min(self.depth, expected + 1))

    def request(self, depth: int) -> None:
        for job in self._live:
            self._top_up(job, depth)

    def _top_up(self, job: int, depth: int) -> None:
        requested = self._requested[job]
        requested.extend(self._streams[job].request() for _ in range(depth - len(requested)))

    def next_round(self) -> list[list[Any]]:
        results: list[list[Any]] = [[] for _ in self._streams]
        for job in self._live[:]:
            for _ in range(self._stride):
                if (result := wait(self._requested[job].popleft())) is None:
                    self._live.remove(job)
                    break
                results[job].append(result)
                self._top_up(job, self.depth)
        return results

    def close(self) -> None:
        for stream in self._streams:
            stream.close()


def results_of(
    jobs: Iterable[tuple[T, Job]], *, threads: int | None = None, executor: Executor | None = None
) -> Generator[tuple[T, Any], None, None]:
    """All results of each job in turn, each with its job's label."""
    with ExitStack() as stack:
        executor = checked_executor(executor) or stack.enter_context(Pool(threads))
        groups = ((label, [job], 1) for label, job in jobs)
        rounds = stack.enter_context(closing(in_step(groups, executor, executor.parallelism + 2)))
        for label, [[result]] in rounds:
            yield label, result


def ordered_map(
    function: Callable[[T], R],
    items: Iterable[T],
    *,
    threads: int | None = None,
    executor: Executor | None = None,
) -> Iterator[R]:
    """`map`, in parallel."""
    jobs = ((None, _Call(function, item)) for item in items)
    return (result for _, (result,) in results_of(jobs, threads=threads, executor=executor))


@dataclass(frozen=True)
class _Call:
    function: Callable[[Any], Any]
    item: Any
    expected: int = 1

    @property
    def shared(self) -> Sequence[object]:
        return [self.function]

    def tasks(self) -> Iterator[Callable[[], Any]]:
        yield lambda: (self.function(self.item),)

    def natively(self) -> None:
        return None
