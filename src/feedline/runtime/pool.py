"""Threads that take the most urgent task first, and stop promptly."""

import atexit
import contextvars
import heapq
import itertools
import os
import queue
import sys
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import partial
from typing import Any, Self, TypeVar

from feedline import _native
from feedline.core.descriptions import whole_number
from feedline.core.errors import Error
from feedline.runtime.cores import own_cores
from feedline.runtime.executor import Awaited, Declined, Job, NativeWork, Stream

T = TypeVar("T")

_MOST_THREADS = 4096
_NICENESS = 5
_FIRST = -1
# A read may never return, and no thread can be interrupted in one.
_PATIENCE_SECONDS = 2.0
# A signal that comes just as a wait begins doesn't end it, so the user's thread waits in steps.
_SIGNAL_SECONDS = 0.05
_own = threading.local()
_open_pools: "weakref.WeakSet[Pool]" = weakref.WeakSet()


class _Bell:
    """A semaphore that runs no Python of its own, and so holds the interpreter's lock less."""

    def __init__(self) -> None:
        self._rings: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self.wait = self._rings.get

    def ring(self, _: object = None) -> None:
        self._rings.put(True)


def checkpoint() -> None:
    """Ends a long task early if the pool that runs it has been closed."""
    if hasattr(_own, "closed") and _own.closed.done():
        raise CancelledError


def wait(future: Awaited[T]) -> T:
    """The future's result. A pool's own thread stops waiting when that pool is closed."""
    if callable(future):
        return future()
    if not future.done() and hasattr(_own, "closed"):
        future.add_done_callback(_own.bell.ring)
        while not (future.done() or _own.closed.done()):
            _own.bell.wait()
    while not (future.done() or hasattr(_own, "closed")):
        with suppress(TimeoutError):
            future.exception(_SIGNAL_SECONDS)
    checkpoint()  # A dropped task's error would tie this frame into a cycle.
    return future.result()


def thread_count(threads: int | None) -> int:
    """By default, one thread for each core that the process has to itself, up to 16."""
    if threads is None:
        return min(own_cores(), 16)
    return whole_number("threads", threads, most=_MOST_THREADS)


class Pool:
    """The local `Executor`."""

    def __init__(self, threads: int | None = None, *, feeds_a_trainer: bool = False) -> None:
        """A pool that `feeds_a_trainer` has no threads until `ahead` is called.

        The caller's thread then goes first where there are too few cores for all.
        """
        self._feeds_a_trainer, self._context = feeds_a_trainer, contextvars.copy_context()
        self.parallelism = thread_count(threads)
        self._tasks: list[tuple[int, int, Callable[[], None]]] = []
        spares_one = feeds_a_trainer and self.parallelism >= max(own_cores(), 2)
        self._queue = _native.TaskQueue(int(spares_one))
        self._tickets = itertools.count()
        self._closed: Future[None] = Future()
        self._result_made = _Bell()
        self._closed.add_done_callback(self._result_made.ring)
        self._threads: list[threading.Thread] = []
        self._process = os.getpid()
        self._closing = threading.Lock()
        _open_pools.add(self)
        if not feeds_a_trainer:
            self._spawn_workers()

    def submit(self, function: Callable[[], T]) -> Future[T]:
        """Runs a function ahead of all jobs."""
        future: Future[T] = Future()
        self._enqueue(partial(_fulfil, future, function), _FIRST)
        return future

    def after(self, earlier: Future[Any], function: Callable[[Any], T]) -> Future[T]:
        """Runs a function on a result once that is there, without a thread waiting for it."""
        future: Future[T] = Future()
        task = partial(_fulfil, future, lambda: function(earlier.result()))
        earlier.add_done_callback(lambda _: self._enqueue(task, _FIRST))
        return future

    def start(self, task: _native.Task) -> None:
        """Runs a native task ahead of those of all jobs."""
        self._queue.add(_native.Lane(_FIRST), task)

    def wait_for(self, task: _native.Task, helps: bool = False) -> None:
        """If it `helps`, it runs the task if that is next. Raises `CancelledError` once stopped."""
        while not (self._queue.wait(task, _SIGNAL_SECONDS, helps) or self._closed.done()):
            checkpoint()
        if self._closed.done():
            raise CancelledError

    def open(self, job: Job, order: int) -> Stream:
        work = job.natively()
        return _NativeStream(self, work, order) if work else _ThreadStream(self, job, order)

    def ahead(
        self, items: Generator[T, None, None], room: int, size_of: Callable[[T], int]
    ) -> Iterator[T]:
        """Runs a generator on a thread of its own, until the items ahead fill the `room`."""
        freed: queue.SimpleQueue[int] = queue.SimpleQueue()
        ready: queue.SimpleQueue[tuple[Any, BaseException | None] | None] = queue.SimpleQueue()
        self._closed.add_done_callback(lambda _: freed.put(sys.maxsize))
        self._closed.add_done_callback(lambda _: ready.put((None, CancelledError())))

        def produce() -> None:
            left = room
            try:
                while True:
                    while left <= 0:
                        left += freed.get()
                    checkpoint()
                    left -= size_of(item := next(items))
                    ready.put((item, None))
                    del item
            except StopIteration:
                ready.put(None)
            except BaseException as error:
                ready.put((None, CancelledError() if self._closed.done() else error))
            finally:
                items.close()

        def start() -> None:
            self._spawn(produce)
            if self._feeds_a_trainer:
                self._spawn_workers()

        self._as_waiter(start)  # A new thread may keep this one off its core for a whole task.
        while True:
            self.check_process()
            if (made := self._waiting_for(ready.get) if ready.empty() else ready.get()) is None:
                return
            item, error = made
            if error:
                raise error
            freed.put(size_of(item))
            yield item
            del item, made

    def result(self, future: Future[T]) -> T:
        """For the thread that takes the results. It raises `CancelledError` once stopped."""
        if not future.done():
            future.add_done_callback(self._result_made.ring)
            while not (future.done() or self._closed.done()):
                self._waiting_for(self._result_made.wait)
        if self._closed.done():
            raise CancelledError
        return future.result()

    def check_process(self) -> None:
        if os.getpid() != self._process:
            raise Error(
                "this iterator was started before a fork. Call iter() again in this process"
            )

    def stop(self) -> None:
        """Drops the waiting tasks. It never waits, so a signal handler may call it."""
        if os.getpid() == self._process and self._closing.acquire(blocking=False):
            self._closed.set_result(None)
            self._queue.close()

    def close(self) -> None:
        """Stops, and gives the running tasks a little while to end."""
        if os.getpid() != self._process:
            return
        if hasattr(_own, "closed"):
            # The garbage collector may close a pool from any thread, at any point. A thread of a
            # pool may then hold a lock that is needed here, or be the one that is waited for.
            threading.Thread(target=self.close, daemon=True).start()
            return
        self.stop()
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        if not any(thread.is_alive() for thread in self._threads):
            self._tasks.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _enqueue(self, task: Callable[[], None], priority: int) -> None:
        # One call into C that compares only numbers, so no other thread comes between.
        heapq.heappush(self._tasks, (priority, next(self._tickets), task))
        self._queue.ring()

    def _as_waiter(self, wait: Callable[[], T]) -> T:
        """The core of a thread that waits is free for native tasks."""
        self._queue.count_waiters(1)
        try:
            return wait()
        finally:
            self._queue.count_waiters(-1)

    def _waiting_for(self, get: Callable[..., T]) -> T:
        while True:
            with suppress(queue.Empty):
                return self._as_waiter(partial(get, timeout=_SIGNAL_SECONDS))

    def _spawn_workers(self) -> None:
        for _ in range(self.parallelism):
            self._spawn(self._work)

    def _spawn(self, body: Callable[[], None]) -> None:
        def run() -> None:
            _own.closed, _own.bell = self._closed, _Bell()
            self._closed.add_done_callback(_own.bell.ring)
            # Elsewhere than on Linux, the whole process would yield.
            if self._feeds_a_trainer and sys.platform == "linux":
                with suppress(OSError):
                    os.nice(_NICENESS)
            body()

        thread = threading.Thread(
            target=self._context.copy().run, args=[run], name="feedline", daemon=True
        )
        thread.start()
        self._threads.append(thread)

    def _work(self) -> None:
        while self._queue.serve():
            heapq.heappop(self._tasks)[2]()


def _fulfil(future: Future[T], function: Callable[[], T]) -> None:
    try:
        future.set_result(function())
    except BaseException as error:
        # A traceback would keep the task's buffers until the garbage collector runs.
        future.set_exception(CancelledError() if _own.closed.done() else error)


class _ThreadStream:
    """One thread at a time advances the job, then runs the task that it got while that is still
    in its cache. Meanwhile the next thread advances the job."""

    def __init__(self, pool: Pool, job: Job, order: int) -> None:
        self._pool, self._order = pool, order
        self._tasks = job.tasks()
        self._waiting: deque[Future[Any]] = deque()
        self._turns = itertools.count()
        self._lock = threading.Lock()

    def request(self) -> Future[Any]:
        future: Future[Any] = Future()
        with self._lock:
            self._waiting.append(future)
            if len(self._waiting) == 1:
                self._schedule()
        return future

    def close(self) -> None:
        self._tasks = iter(())

    def _schedule(self) -> None:
        self._pool._enqueue(self._take_turn, self._order + next(self._turns))

    def _take_turn(self) -> None:
        _fulfil(self._waiting[0], self._next_result)

    def _next_result(self) -> Any:
        try:
            task = next(self._tasks, None)
        finally:
            with self._lock:
                self._waiting.popleft()
                if self._waiting:
                    self._schedule()
        return task and task()


class _NativeStream:
    """Whoever requests the results starts and ends the tasks, many in one turn with the
    interpreter's lock. The threads that run them don't take it at all."""

    def __init__(self, pool: Pool, work: NativeWork, order: int) -> None:
        self._pool, self._work, self._order = pool, work, order
        self._lane = _native.Lane(order)
        self._tasks: deque[_native.Task | None] = deque()
        self._successor: _ThreadStream | None = None
        self._handed_on: deque[Future[Any]] = deque()

    def request(self) -> Awaited[Any]:
        if self._successor:
            return self._successor.request()
        self._tasks.append(task := self._work.next_task())
        if task:
            self._pool._queue.add(self._lane, task)
        return self._next_result

    def close(self) -> None:
        (self._successor or self._work).close()

    def _next_result(self) -> Any:
        if not self._successor:
            if task := self._tasks.popleft():
                self._pool.wait_for(task)
            with suppress(Declined):
                return self._work.next_result(task)
            self._successor = _ThreadStream(self._pool, self._work.rest(), self._order)
            self._handed_on.extend(self._successor.request() for _ in range(len(self._tasks) + 1))
            self._tasks.clear()
        return wait(self._handed_on.popleft())


@atexit.register
def _close_all() -> None:
    """A thread that is in native code when the interpreter ends would abort the process."""
    for pool in (pools := list(_open_pools)):
        pool.stop()
    for pool in pools:
        pool.close()
