"""Fetching the bytes that a reader is going to use, in few requests and ahead of need."""

import math
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from feedline import _native
from feedline.core.errors import Error
from feedline.storage.connections import Connections, Request
from feedline.storage.files import File
from feedline.storage.ranges import Bytes

_SMALLEST_REQUEST, _LARGEST_REQUEST = 32 << 10, 4 << 20
_SMALLEST_SLICE = 256 << 10
WIDEST_GAP = 1 << 20
# A request costs more than so many unwanted bytes, however few the wanted ones are.
_FREE_GAPS = 16 << 10


class ByteRange(NamedTuple):
    """Bytes that are read once, from front to back, while other ranges may be too."""

    start: int
    stop: int
    pieces: float = 0
    """Over how many of the reader's pieces they last."""


@dataclass
class Segment:
    """What one request brings."""

    start: int
    stop: int
    due: float
    """The piece for which it is first needed."""
    used: int


def segments_for(ranges: Sequence[ByteRange], request_bytes: int) -> list[Segment]:
    """Long ranges are sliced, so that those read side by side need little memory at a time.

    Slices that are due together are merged, as long as that fetches at most a quarter too much.
    """
    merged: list[Segment] = []
    if (total := sum(max(one.stop - one.start, 0) for one in ranges)) > request_bytes:
        # Requests of one size end together, and sooner than a large and a small one.
        even = total // math.ceil(total / request_bytes)
        request_bytes = min(even + even // 8, request_bytes)
    for part in _slices(sorted(ranges), total // (4 * request_bytes), request_bytes):
        last = merged[-1] if merged else None
        if last and part.start < last.stop:  # Only a damaged file has ranges that overlap.
            continue
        used = part.used + (last.used if last else 0)
        if (
            last
            and last.due == part.due
            and part.start - last.stop <= WIDEST_GAP
            and part.stop - last.start <= min(used + max(used // 4, _FREE_GAPS), request_bytes)
        ):
            last.stop, last.used = part.stop, used
        else:
            merged.append(part)
    return merged


def _slices(ranges: Sequence[ByteRange], rounds: int, request_bytes: int) -> Iterator[Segment]:
    for start, stop, pieces in ranges:
        if (size := stop - start) <= 0:
            continue
        count = max(min(rounds, size // _SMALLEST_SLICE), math.ceil(size / request_bytes))
        for at in range(count):
            low, high = start + size * at // count, start + size * (at + 1) // count
            yield Segment(low, high, pieces * at / count, high - low)


class Fetch:
    """The requests for a file's reader. Whatever else it reads is requested on the spot."""

    def __init__(
        self,
        file: File,
        ranges: Callable[[], Iterable[ByteRange]],
        piece_bytes: int,
        connections: Connections,
        readers: int = 1,
    ) -> None:
        """Nothing is done yet. `ranges` may read metadata, and is called by a connection.

        For several `readers`, all bytes are due at once, and are kept until each has closed it.
        """
        self._requests, self._is_shared = _Requests(file, connections), readers > 1
        self._plan = partial(self._requests.plan, ranges, max(piece_bytes, _SMALLEST_REQUEST))
        self._planning: Request[Any] | None = None
        self._source: _native.Segments | None = None
        self._closings = iter(range(readers - 1, -1, -1))
        self._lock = threading.Lock()

    def announce(self, due: float) -> Request[Any]:
        """Says when reading will start, on a scale of pieces that the connections share."""
        if not self._planning:
            self._planning = Request(partial(self._plan, due, 0 if self._is_shared else 1))
            self._requests.connections.plan([(due - 1, self._planning)])
        return self._planning

    @property
    def source(self) -> _native.Segments:
        with self._lock:
            if not self._source:
                self._requests.connections.need(planning := self.announce(0))
                planned = [
                    (one.start, one.stop, sys.maxsize if self._is_shared else one.used)
                    for one in planning.result()
                ]
                take, request = self._requests.take, self._requests.file.request
                self._source = _native.Segments(planned, take, request)
            return self._source

    def close(self) -> None:
        if not next(self._closings, 0):
            self._source = None
            self._requests.close()


class _Requests:
    def __init__(self, file: File, connections: Connections) -> None:
        self.file, self.connections = file, connections
        self._segments: list[Segment] = []
        self._untaken: dict[int, Request[Any]] = {}
        self._under_way: list[None] = []
        self._is_closed = False

    def plan(
        self, ranges: Callable[[], Iterable[ByteRange]], request_bytes: int, due: float, pace: int
    ) -> list[Segment]:
        with suppress(Error):  # The reader meets it again, in its turn.
            size = self.file.size
            within = [one._replace(stop=min(one.stop, size)) for one in ranges()]
            self._segments = segments_for(within, min(request_bytes, _LARGEST_REQUEST))
        requests = [
            (
                due + pace * one.due,
                self.file.store.request(partial(self._get, one), one.stop - one.start),
            )
            for one in self._segments
        ]
        self.connections.plan(requests)
        self._untaken = {number: request for number, (_, request) in enumerate(requests)}
        if self._is_closed:
            self.close()
        return self._segments

    def take(self, number: int) -> Bytes:
        # Others may have used up the budget, and then one request at a time would be slow.
        for each in filter(None, map(self._untaken.get, (number, number + 1))):
            self.connections.need(each)
        # After a failure, another reader may ask for it again.
        request = self._untaken.pop(number, None)
        attempt = partial(self._get, self._segments[number])
        try:
            return self.file.using(self.file.store.requesting(self.file.path, attempt, request))
        finally:
            if request:
                self.connections.release(request)

    def close(self) -> None:
        self._is_closed = True
        while self._untaken:
            with suppress(KeyError):  # Planning may close it too.
                self.connections.release(self._untaken.popitem()[1])

    def _get(self, segment: Segment) -> tuple[Bytes, int]:
        self._under_way.append(None)
        try:
            found = self.file.get(segment.start, segment.stop)
        finally:
            self._under_way.pop()
        # One look vouches for all that has arrived, and saves the reader from waiting for it.
        if not self._under_way:
            with suppress(Exception):  # Then the reader looks again.
                self.file.look()
        return found
