"""Requests to storage, each on a thread of its own, so that no computing thread is tied up."""

import _thread
import atexit
import contextvars
import heapq
import itertools
import os
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

from feedline.runtime import checkpoint

T = TypeVar("T")

MOST_CONNECTIONS = 64
_USUAL_BUDGET = 128 << 20
_POLL_SECONDS = 0.05
_EXIT_SECONDS = 2.0
_under_way: set[threading.Event] = set()
os.register_at_fork(after_in_child=_under_way.clear)


class Request(Generic[T]):
    def __init__(self, function: Callable[[], T], size: int = 0) -> None:
        self.size = size
        self.started: float | None = None
        self._function: Callable[[], T] | None = function
        self._context = contextvars.copy_context()
        self._outcome: list[T] = []
        self._errors: list[BaseException] = []
        self._done = threading.Event()

    def start(self, then: Callable[[], None] = lambda: None) -> Self:
        def run() -> None:
            function, self._function = self._function, None
            try:
                assert function
                self._outcome.append(self._context.run(function))
            except BaseException as error:
                self._errors.append(error)
            _under_way.discard(self._done)
            self._done.set()
            then()

        self.started = time.monotonic()
        _under_way.add(self._done)
        # `Thread.start` would wait for each to run, and so for the interpreter's lock.
        _thread.start_new_thread(run, ())
        return self

    def result(self, patience: Callable[[], float] | None = None) -> T:
        """Once only. Raises `TimeoutError` so many seconds after the start."""
        assert self.started is not None
        while not self._done.wait(_POLL_SECONDS):
            checkpoint()
            if patience and time.monotonic() - self.started > patience():
                raise TimeoutError(f"a request has had no answer for {patience():.0f} seconds")
        if self._errors:
            raise self._errors.pop()
        return self._outcome.pop()


class Connections:
    """Starts requests ahead of need, the soonest needed first, within a budget of bytes."""

    def __init__(self, budget: int = _USUAL_BUDGET) -> None:
        self.budget = self._room = budget
        self._idle = MOST_CONNECTIONS
        self._queue: list[tuple[float, int, Request[Any]]] = []
        self._waiting: set[Request[Any]] = set()
        self._tickets = itertools.count()
        self._process = os.getpid()
        # The garbage collector may release a request at any point.
        self._lock = threading.RLock()
        _open_connections.add(self)

    def plan(self, requests: list[tuple[float, Request[Any]]]) -> None:
        """Each comes with when it is due. It is to be released, whether it is used or not."""
        with self._lock:
            for due, request in requests:
                heapq.heappush(self._queue, (due, next(self._tickets), request))
                self._waiting.add(request)
            self._start_due()

    def need(self, request: Request[Any]) -> None:
        """Starts a planned request now, whatever the limits."""
        with self._lock:
            if request in self._waiting:
                self._start(request)

    def release(self, request: Request[Any]) -> None:
        if os.getpid() != self._process:  # A fork may have copied the lock while it was held.
            return
        with self._lock:
            self._room += request.size if request.started is not None else 0
            self._waiting.discard(request)
            self._start_due()

    def close(self) -> None:
        """Starts no more ahead of need. Those under way end by themselves."""
        self._idle = -(2**31)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start_due(self) -> None:
        while self._queue and self._idle > 0:
            if self._room <= 0 and self._queue[0][2].size and self._queue[0][2] in self._waiting:
                return
            self.need(heapq.heappop(self._queue)[2])

    def _start(self, request: Request[Any]) -> None:
        self._waiting.remove(request)
        self._idle -= 1
        self._room -= request.size
        request.start(self._ended)

    def _ended(self) -> None:
        with self._lock:
            self._idle += 1
            self._start_due()


_open_connections: "weakref.WeakSet[Connections]" = weakref.WeakSet()


@atexit.register
def _wait_for_all() -> None:
    """A thread that is in native code when the interpreter ends would abort the process."""
    for connections in list(_open_connections):
        connections.close()
    deadline = time.monotonic() + _EXIT_SECONDS
    while (running := _under_way.copy()) and (left := deadline - time.monotonic()) > 0:
        running.pop().wait(left)
