"""Keeping decoded rows in memory."""

import copy
import threading
import weakref
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from feedline.core.needs import Wanted
from feedline.dataset.running.piece import Piece
from feedline.dataset.step import Context, Step
from feedline.sources import Rows

_Task = Callable[[], Piece[Rows]]


class Cache(Step):
    """Remembers whole spans, until the limit is reached. It changes no row."""

    def __init__(self, store: "CacheStore", branch: int) -> None:
        """The branches of a mix share the limit, but may make other rows of the same file."""
        self._store, self._branch = store, branch
        self._columns = ""

    def preserves(self, column: str) -> bool:
        return True

    def narrowed(self, wanted: Wanted) -> tuple[Step, Wanted]:
        step = copy.copy(self)
        step._columns = repr(wanted)
        return step, wanted

    def schema(self, given: pa.Schema) -> pa.Schema:
        return given

    def __call__(self, rows: Rows, context: Context) -> Rows:
        return rows

    def replay(self, key: Hashable, tasks: Iterator[_Task]) -> Iterator[_Task]:
        """Stands in for tasks that have run before under this key."""
        key = (self._branch, self._columns, key)
        if (pieces := self._store.spans.get(key)) is not None:
            yield from (piece.again for piece in pieces)
            return
        recording, count = _Recording(self._store, key), 0
        for count, task in enumerate(tasks, 1):
            yield partial(recording.run, count, task)
        recording.finish(count)


class CacheStore:
    def __init__(self, limit: int) -> None:
        self.limit = self.room = limit
        self.spans: dict[Hashable, list[Piece[Rows]]] = {}
        self.lock = threading.Lock()
        self.recordings = weakref.WeakSet[_Recording]()
        """Those under way. They share the room, and one that is abandoned frees its part."""

    def __reduce__(self) -> tuple[Any, ...]:
        return CacheStore, (self.limit,)


class _Recording:
    """Collects the pieces of one span, which finish in any order."""

    def __init__(self, store: CacheStore, key: Hashable) -> None:
        self._store, self._key = store, key
        self._pieces: dict[int, Piece[Rows]] = {}
        self.size = 0
        self._count: int | None = None
        self._is_open = True
        with store.lock:
            store.recordings.add(self)

    def run(self, number: int, task: _Task) -> Piece[Rows]:
        piece = task()
        size = piece.value.batch.nbytes + 16 * piece.count if piece.value is not None else 0
        with self._store.lock:
            if self._is_open:
                self.size += size
                self._pieces[number] = piece
                self._settle()
        return piece

    def finish(self, count: int) -> None:
        with self._store.lock:
            self._count = count
            self._settle()

    def _settle(self) -> None:
        store = self._store
        fits = sum(recording.size for recording in store.recordings) <= store.room
        if not self._is_open or (fits and len(self._pieces) != self._count):
            return
        if fits and self._key not in store.spans:
            store.spans[self._key] = [self._pieces[number] for number in sorted(self._pieces)]
            store.room -= self.size
        self._is_open, self.size, self._pieces = False, 0, {}
