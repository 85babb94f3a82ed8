"""Keeping what descriptions compile to."""

import os
import threading
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Cached:
    """Leaves cached properties out of copies and pickles, as native objects can't go along."""

    def __getstate__(self) -> dict[str, Any]:
        fields = self.__dataclass_fields__  # type: ignore[attr-defined]
        return {name: value for name, value in vars(self).items() if name in fields}


class BoundedCache(Generic[T]):
    """The last things used, up to a total size. Any thread may use it."""

    def __init__(self, limit: int, size_of: Callable[[T], int]) -> None:
        self._limit, self._size_of = limit, size_of
        self.clear()
        os.register_at_fork(after_in_child=self.clear)

    def clear(self) -> None:
        self._entries: dict[Hashable, T] = {}
        self._size = 0
        self._lock = threading.RLock()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            if key in self._entries:
                found = self._entries[key] = self._entries.pop(key)
                return found
        made = make()
        with self._lock:
            if self._entries.setdefault(key, made) is made:
                self._size += self._size_of(made)
            while self._size > self._limit and len(self._entries) > 1:
                self._size -= self._size_of(self._entries.pop(next(iter(self._entries))))
        return made


class Recent(Generic[T]):
    """The last things made, by keys that are slow to hash or can't be, such as Arrow's schemas.

    Any thread may use it. A copy or a pickle of it is empty.
    """

    def __init__(self) -> None:
        self._entries: tuple[tuple[object, T], ...] = ()

    def get(self, key: object, make: Callable[[], T]) -> T:
        for known, made in self._entries:
            if known == key:
                return made
        made = make()
        self._entries = ((key, made), *self._entries[:31])
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        return Recent, ()
