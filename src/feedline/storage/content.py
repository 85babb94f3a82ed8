"""A file's bytes from front to back, inflated if they are compressed."""

import codecs
import io
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from feedline import _native
from feedline.runtime import checkpoint
from feedline.storage.compression import STORED_STEP, Damage, Inflated, InParts, inflater_for
from feedline.storage.fetch import Fetch
from feedline.storage.files import File, Stored
from feedline.storage.ranges import Bytes as Bytes

_READ_AHEAD = 1 << 18
_SKIPPED_AT_ONCE = 1 << 20
_JUDGED_BYTES = 4 << 20


class Content:
    """A window that moves forward over the content. `data` holds the bytes from `offset` on.

    `is_plain` recognises a format's own first bytes, in case they resemble a compressed stream's.
    """

    def __init__(self, file: File, is_plain: Callable[[bytes], bool] = lambda head: False) -> None:
        self.offset = 0
        self.data: Bytes = np.empty(0, np.uint8)
        self.damage: str | None = None
        """Why the content ended early, once that end has been reached."""
        self._size = file.size
        self._unbuffered = Stored(file)
        self._stored: Any = self._unbuffered
        inflater = None if is_plain(file.head) else inflater_for(file.head)
        self.compressed = inflater is not None
        if self.compressed and not file.store.is_local:
            self._stored = io.BufferedReader(self._stored, _READ_AHEAD)
        self._inflated: Inflated = inflater(self._stored) if inflater else self._stored

    def recode(self, encoding: str) -> None:
        """Turns text into UTF-8, which then can't be sought in. Call it before reading."""
        self._inflated = InParts(_recoded(self._inflated, encoding))
        self.compressed = True

    def draw_on(self, fetch: Fetch | None) -> None:
        """From here on."""
        if fetch:
            self._unbuffered.source = fetch.source
            fetch.source.pass_over(0, self._unbuffered.tell())

    def grow(self, size: int) -> bool:
        """Makes `data` `size` bytes long, or as long as the content allows. Says if it grew."""
        checkpoint()
        held = len(self.data)
        if not self.compressed:
            size = min(size, self._size - self.offset)
        if size <= held:
            return False
        grown = _native.pooled_bytes(size)  # Fresh pages cost more to touch than to fill.
        grown.data[:held] = self.data.data
        fill = self._fill_inflated if self.compressed else self._stored.readinto
        self.data = grown[: held + fill(grown[held:])]
        return len(self.data) > held

    def advance(self, count: int) -> None:
        """Moves the window on, also past what it holds."""
        beyond = count - len(self.data)
        self.offset += count
        self.data = self.data[count:]
        if beyond > 0 and not self.compressed:
            self._stored.seek(self.offset)
        while beyond > 0 and self.compressed:
            skipped = self._fill_inflated(_native.pooled_bytes(min(beyond, _SKIPPED_AT_ONCE)))
            beyond -= skipped or beyond

    def at_end(self) -> bool:
        return not (len(self.data) or self.grow(1))

    def inflation(self) -> float:
        """The ratio of content to stored bytes, judged by the start."""
        self.grow(_JUDGED_BYTES)
        return max((self.offset + len(self.data)) / max(self._stored.tell(), 1), 1.0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stored.close()
        self._inflated = InParts(iter(()))

    def _fill_inflated(self, out: Bytes) -> int:
        filled = 0
        try:
            while filled < len(out) and (count := self._inflated.readinto(out.data[filled:])):
                filled += count
                checkpoint()
        except Damage as damage:
            self.damage = str(damage)
        return filled


def _parts_of(inflated: Inflated) -> Iterator[bytes]:
    out = memoryview(bytearray(STORED_STEP))
    while count := inflated.readinto(out):
        yield bytes(out[:count])


def _recoded(inflated: Inflated, encoding: str) -> Iterator[bytes]:
    try:
        yield from map(str.encode, codecs.iterdecode(_parts_of(inflated), encoding))
    except UnicodeError as error:
        raise Damage(f"the text is not {encoding} ({error}). Give its encoding=") from None
