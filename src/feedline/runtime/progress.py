"""Lets the command line watch long work. The library itself shows nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Advance = Callable[[float], None]
Observer = Callable[[float], Advance]
"""Is told the size of a pass over the data, and returns what is told of each part done."""

_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


@contextmanager
def observed(observer: Observer | None) -> Iterator[None]:
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)


def is_observed() -> bool:
    return _observer.get() is not None


def start(total: float) -> Advance:
    observer = _observer.get()
    return observer(total) if observer else lambda amount: None
