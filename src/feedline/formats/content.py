"""A file's bytes from front to back, inflated if they are compressed."""

import bz2
import codecs
import io
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from feedline.errors import Error
from feedline.formats.files import File, Stored
from feedline.runtime import checkpoint

Bytes = NDArray[np.uint8]

# Fixed sizes make a damaged stream end at the same byte, however its content is asked for.
# Smaller steps wait more for the interpreter's lock, and larger ones defeat the allocator's reuse.
_STORED_STEP = 1 << 17
_INFLATED_STEP = 1 << 20
_READ_AHEAD = 1 << 20
_GZIP_OR_ZLIB = 32 + zlib_ng.MAX_WBITS
_ZlibError: Any = zlib_ng.error  # Its stub declares an instance.
_OPENERS: dict[bytes, Callable[[Any], Any]] = {
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda stored: pa.CompressedInputStream(stored, "zstd"),
}


def is_deflated(head: bytes) -> bool:
    """Whether the bytes start a gzip or a zlib stream."""
    if head.startswith(b"\x1f\x8b\x08"):
        return True
    # Text such as "x " would pass zlib's check of two bytes, but no writer uses these levels.
    return head[:2] in (b"\x78\x01", b"\x78\x9c", b"\x78\xda") or (
        head[:2] == b"\x78\x5e" and not head[:64].isascii()
    )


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
        self._stored: Any = Stored(file)
        head = self._stored.read(64)
        self._stored.seek(0)
        opener = next((_OPENERS[magic] for magic in _OPENERS if re.match(magic, head)), None)
        self.compressed = bool(opener or is_deflated(head)) and not is_plain(head)
        if self.compressed:
            self._stored = io.BufferedReader(self._stored, _READ_AHEAD)
        self._inflated = self._unpack(opener) if opener else self._inflate()
        self._spare = memoryview(b"")

    def recode(self, encoding: str) -> None:
        """Turns text into UTF-8, which then can't be sought in. Call it before reading."""
        plain = iter(lambda: self._stored.read(_STORED_STEP), b"")
        self._inflated = self._recoded(self._inflated if self.compressed else plain, encoding)
        self.compressed = True

    def grow(self, size: int) -> bool:
        """Makes `data` `size` bytes long, or as long as the content allows. Says if it grew."""
        checkpoint()
        held = len(self.data)
        if not self.compressed:
            size = min(size, self._size - self.offset)
        if size <= held:
            return False
        # Arrow's pool reuses memory, whereas fresh pages cost more to touch than to fill.
        grown = np.frombuffer(pa.allocate_buffer(size), np.uint8)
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
        while beyond > 0 and self.compressed and (skipped := self._take_inflated(beyond)):
            beyond -= len(skipped)

    def at_end(self) -> bool:
        return not (len(self.data) or self.grow(1))

    def inflation(self) -> float:
        """The ratio of content to stored bytes, judged by the start."""
        self.grow(4 * _INFLATED_STEP)
        return max((self.offset + len(self.data)) / max(self._stored.tell(), 1), 1.0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stored.close()
        self._inflated = iter(())  # It refers to this object, whose memory would linger.

    def _fill_inflated(self, out: Bytes) -> int:
        filled = 0
        while filled < len(out) and (part := self._take_inflated(len(out) - filled)):
            # NumPy would give up the interpreter's lock, which costs more than the copy.
            out.data[filled : filled + len(part)] = part
            filled += len(part)
        return filled

    def _take_inflated(self, most: int) -> memoryview:
        if not self._spare:
            checkpoint()
            self._spare = memoryview(next(filter(None, self._inflated), b""))
        part, self._spare = self._spare[:most], self._spare[most:]
        return part

    def _recoded(self, parts: Iterator[bytes], encoding: str) -> Iterator[bytes]:
        try:
            yield from map(str.encode, codecs.iterdecode(parts, encoding))
        except UnicodeError as error:
            self.damage = self.damage or f"the text is not {encoding} ({error}). Give its encoding="

    def _unpack(self, opener: Callable[[Any], Any]) -> Iterator[bytes]:
        try:
            stream = opener(self._stored)
            while part := stream.read(_STORED_STEP):
                yield part
        except Error:
            raise
        except (OSError, EOFError, lzma.LZMAError) as error:
            self.damage = f"the compressed stream is damaged or cut short ({error})"

    def _inflate(self) -> Iterator[bytes]:
        """Goes through any number of streams, one after another."""
        pending = b""
        while pending := pending or self._stored.read(_STORED_STEP):
            inflater: Any = zlib_ng.decompressobj(_GZIP_OR_ZLIB)
            while not inflater.eof:
                pending = pending or self._stored.read(_STORED_STEP)
                before = inflater.copy()
                try:
                    inflated = inflater.decompress(pending, _INFLATED_STEP)
                except _ZlibError as error:
                    yield _sound_part(before, pending)
                    self.damage = f"the compressed stream is damaged ({error})"
                    return
                if not (inflated or pending or inflater.eof):
                    self.damage = "the compressed stream is cut short"
                    return
                pending = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
                yield inflated


def _sound_part(inflater: Any, stored: bytes) -> bytes:
    """What can be inflated before the damage. A call that fails returns nothing, so go slowly."""
    parts = []
    with suppress(_ZlibError):
        for start in range(len(stored)):
            parts.append(inflater.decompress(stored[start : start + 1]))
    return b"".join(parts)
