"""What threads and clusters have in common."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, Protocol, runtime_checkable

from feedline.core.descriptions import of_type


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


class Stream(Protocol):
    """The results of one job."""

    def request(self) -> Future[Any]:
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
        """A job with a lower `order` is needed sooner."""


def checked_executor(given: Executor | None) -> Executor | None:
    return of_type("executor", given, (Executor, type(None)), "one such as a RayExecutor")
