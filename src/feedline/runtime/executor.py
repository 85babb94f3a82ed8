"""What threads and clusters have in common."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, Protocol, TypeVar, runtime_checkable

from feedline import _native
from feedline.core.descriptions import of_type

T = TypeVar("T")

Awaited = Future[T] | Callable[[], T]
"""A result that is under way. A function waits for it, and is called once, in its turn."""


class Declined(Exception):
    """Native tasks have met something that only the job's own can deal with."""


class NativeWork(Protocol):
    """A job as tasks that need no Python between their start and their result."""

    def next_task(self) -> _native.Task | None:
        """Does no work yet. There may be more tasks than results, and results without a task."""

    def next_result(self, task: Any) -> Any:
        """Of the earliest task, once that is done; None after the last. May raise `Declined`."""

    def rest(self) -> "Job":
        """What is left after the results that have been given."""

    def close(self) -> None:
        """Unless the `rest` has been taken."""


class Job(Protocol):
    """Work with a part that must be done in order, such as reading, and a part that need not."""

    @property
    def expected(self) -> int:
        """About how many tasks it has."""

    @property
    def shared(self) -> Sequence[object]:
        """Its parts that other jobs have too. A cluster is sent each of them once."""

    def tasks(self) -> Iterator[Callable[[], Any]]:
        """Does the part in order. Each task does the rest, and returns anything but None."""

    def natively(self) -> NativeWork | None:
        """The same work, if it can be done so."""


class Stream(Protocol):
    """The results of one job."""

    def request(self) -> Awaited[Any]:
        """Starts work on the next result, which is None after the last."""

    def close(self) -> None:
        """Gives up what has not been requested."""


@runtime_checkable
class Executor(Protocol):
    """Runs jobs. It changes where work is done and never its results."""

    @property
    def parallelism(self) -> int:
        """How many tasks it can run at once."""

    def open(self, job: Job, order: int) -> Stream:
        """A job with a lower `order` is needed sooner. Each result of it counts as one more."""


def checked_executor(given: Executor | None) -> Executor | None:
    return of_type("executor", given, (Executor, type(None)), "one such as a RayExecutor")
