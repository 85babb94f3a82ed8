"""Counting what is asked of storage, for whoever caused it."""

import contextlib
import threading
from collections.abc import Iterator
from contextvars import ContextVar


class Traffic:
    def __init__(self) -> None:
        self.requests = self.bytes = 0
        self._lock = threading.RLock()

    @contextlib.contextmanager
    def counted(self) -> Iterator[None]:
        """For this thread, and for the pools and connections that it starts meanwhile."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def add(self, requests: int, size: int) -> None:
        with self._lock:
            self.requests += requests
            self.bytes += size


_current: ContextVar[Traffic | None] = ContextVar("traffic", default=None)


def count(size: int = 0, requests: int = 1) -> None:
    if traffic := _current.get():
        traffic.add(requests, size)
