"""Taking results in a fixed order, while a bounded amount of later work goes on."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from feedline.runtime.executor import Awaited, Executor, Job, Stream, checked_executor
from feedline.runtime.pool import Pool, wait

T = TypeVar("T")
R = TypeVar("R")


Announce = Callable[[Any, int], None]
"""Is told of a job well before it is opened, and of the turn at which it will start."""

_MOST_ANNOUNCED = 64


@dataclass(frozen=True)
class Abreast(Generic[T]):
    """Jobs that are read side by side. A job gives a result at each turn from its start on."""

    label: T
    jobs: Sequence[tuple[int, Job]]
    """Each with the turn at which it starts, in that order."""
    stride: int = 1
    """The turns of a round."""
    width: int = 1
    """About how many of the jobs run at a time."""
    length: int | None = None
    """Its turns, if later jobs are to wait until it has nearly ended."""

    @property
    def turns(self) -> int:
        return self.length or max((start + job.expected for start, job in self.jobs), default=0)


def in_step(
    groups: Iterable[Abreast[T]],
    executor: Executor,
    ahead: int,
    announce: Announce | None = None,
    sparing: bool = False,
) -> Generator[tuple[T, dict[int, list[Any]]], None, None]:
    """Reads the groups one after another.

    Each round gives the label and the results of the jobs that were running, by their numbers.
    At most `2 * ahead` further results are under way. With `sparing`, few jobs are announced at
    first, since whoever wants only the first rows would pay for the others.
    """
    timed = _with_first_turns(groups)
    notices: Iterator[None] = iter(())
    if announce:
        timed, foreseen = itertools.tee(timed)
        notices = (announce(job, at + start) for at, one in foreseen for start, job in one.jobs)
    first = [3] * (_MOST_ANNOUNCED // 2) if sparing else [_MOST_ANNOUNCED]
    amounts = itertools.chain(first, itertools.repeat(1))

    def open(job: Job, order: int) -> Stream:
        deque(itertools.islice(notices, next(amounts)), 0)
        return executor.open(job, order)

    coming = (_Group(group, first_turn, open, ahead) for first_turn, group in timed)
    opened: deque[_Group[T]] = deque(itertools.islice(coming, 1))
    try:
        while opened:
            opened[0].request()
            started = sum(group.head_start for group in itertools.islice(opened, 1, None))
            while started < ahead and opened[-1].lets_next_start and (group := next(coming, None)):
                opened.append(group)
                group.request()
                started += group.head_start
            if any((results := opened[0].next_round()).values()) or not opened[0].has_ended:
                yield opened[0].label, results
                del results
            else:
                opened.popleft().close()
                opened.extend(itertools.islice(coming, not opened))
    finally:
        for group in opened:
            group.close()


def _with_first_turns(groups: Iterable[Abreast[T]]) -> Iterator[tuple[int, Abreast[T]]]:
    turn = 0
    for group in groups:
        yield turn, group
        turn += group.turns


class _Running:
    def __init__(self, stream: Stream, start: int, expected: int) -> None:
        self.stream, self.turn = stream, start
        self._requested: deque[Awaited[Any]] = deque()
        self._likely_end = start + expected + 1

    def request_until(self, turn: int) -> None:
        stop = min(turn, self._likely_end) if self.turn < self._likely_end else turn
        for _ in range(self.turn + len(self._requested), stop):
            self._requested.append(self.stream.request())

    def next_result(self) -> Any:
        self.turn += 1
        return wait(self._requested.popleft())


class _Group(Generic[T]):
    def __init__(
        self, group: Abreast[T], first_turn: int, open: Callable[[Job, int], Stream], ahead: int
    ) -> None:
        self.label, self._stride, self._length = group.label, group.stride, group.length
        self._depth = max(group.stride, ahead // max(group.width, 1))
        self._first_turn, self._open, self._turn = first_turn, open, 0
        self._waiting = deque(enumerate(group.jobs))
        self._running: dict[int, _Running] = {}
        firsts = (min(self._depth - at, job.expected) for at, job in group.jobs if at < self._depth)
        self.head_start = max(1, sum(firsts))

    @property
    def has_ended(self) -> bool:
        return not (self._waiting or self._running)

    @property
    def lets_next_start(self) -> bool:
        return self._length is None or self._turn + self._depth >= self._length

    def request(self) -> None:
        horizon = self._turn + self._depth
        while self._waiting and self._waiting[0][1][0] < horizon:
            number, (start, job) = self._waiting.popleft()
            stream = self._open(job, self._first_turn + start)
            self._running[number] = _Running(stream, start, job.expected)
        for running in self._running.values():
            running.request_until(horizon)

    def next_round(self) -> dict[int, list[Any]]:
        self._turn += self._stride
        results: dict[int, list[Any]] = {}
        for number, job in list(self._running.items()):
            while job.turn < self._turn:
                own = results.setdefault(number, [])
                if (result := job.next_result()) is None:
                    self._running.pop(number).stream.close()
                    break
                own.append(result)
                job.request_until(job.turn + self._depth)
        self.request()
        return results

    def close(self) -> None:
        for job in self._running.values():
            job.stream.close()


def results_of(
    jobs: Iterable[tuple[T, Job]],
    *,
    threads: int | None = None,
    executor: Executor | None = None,
    announce: Announce | None = None,
) -> Generator[tuple[T, Any], None, None]:
    """All results of each job in turn, each with its job's label."""
    with ExitStack() as stack:
        executor = checked_executor(executor) or stack.enter_context(Pool(threads))
        groups = (Abreast(label, [(0, job)]) for label, job in jobs)
        rounds = in_step(groups, executor, executor.parallelism + 2, announce, sparing=True)
        for label, results in stack.enter_context(closing(rounds)):
            yield label, results[0][0]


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
