"""Recognising compressed streams, and inflating them in parts."""

import bz2
import io
import lzma
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO, Protocol, cast

import pyarrow as pa
from zlib_ng import zlib_ng

from feedline.core.errors import DAMAGE_REMEDY, Error
from feedline.runtime import checkpoint
from feedline.storage.archives import ZIP_MAGIC, UnreadableArchive, unzipped

# Fixed sizes make a damaged stream end at the same byte, however its content is asked for.
# Smaller steps wait more for the interpreter's lock, and larger ones defeat the allocator's reuse.
STORED_STEP = 1 << 17
_LONG_STEP = 1 << 20
_GZIP_OR_ZLIB = 32 + zlib_ng.MAX_WBITS
_ZlibError: Any = zlib_ng.error  # Its stub declares an instance.


Readable = io.RawIOBase | io.BufferedReader


class Damage(Exception):
    """Why a stream's content ends early."""


def _broken(how: str) -> Damage:
    return Damage(f"the compressed stream is {how}. {DAMAGE_REMEDY}")


class Inflated(Protocol):
    """The content of any number of streams, one after another."""

    def readinto(self, out: memoryview, /) -> int:
        """Writes at least a byte, unless it has ended. At damage it raises `Damage`, once."""


class InParts:
    """`Inflated`, from parts of any size."""

    def __init__(self, parts: Iterator[bytes]) -> None:
        self._parts, self._spare = filter(None, parts), memoryview(b"")

    def readinto(self, out: memoryview) -> int:
        self._spare = self._spare or memoryview(next(self._parts, b""))
        part, self._spare = self._spare[: len(out)], self._spare[len(out) :]
        out[: len(part)] = part
        return len(part)


def inflater_for(head: bytes) -> Callable[[Readable], Inflated] | None:
    """None unless the bytes start a compressed stream."""
    if head.startswith(b"\x1f\x8b\x08"):
        return _Gunzipped
    parts = _parts_for(head)
    return parts and (lambda stored: InParts(parts(stored)))


def _parts_for(head: bytes) -> Callable[[Readable], Iterator[bytes]] | None:
    # Text such as "x " would pass zlib's check of two bytes, but no writer uses these levels.
    if head[:2] in (b"\x78\x01", b"\x78\x9c", b"\x78\xda") or (
        head[:2] == b"\x78\x5e" and not head.isascii()
    ):
        return _inflate
    if re.match(rb"BZh[1-9](1AY&SY|\x17rE8P)", head):
        return partial(_streams, bz2.BZ2Decompressor)
    if head.startswith(b"\xfd7zXZ\x00"):
        return partial(_streams, partial(lzma.LZMADecompressor, lzma.FORMAT_XZ))
    # pzstd puts a skippable frame of four bytes before each of the others.
    if re.match(rb"(?s)(\x50\x2a\x4d\x18\x04\0\0\0.{4})?\x28\xb5\x2f\xfd", head):
        return _unzstd
    return _unzip if head.startswith(ZIP_MAGIC) else None


def _streams(new_inflater: Callable[[], Any], stored: Readable) -> Iterator[bytes]:
    """`bz2.open` and `lzma.open` end without a word at a later stream that they can't start."""
    pending = b""
    while pending := _after_padding(pending, stored):
        inflater = new_inflater()
        while not inflater.eof:
            if inflater.needs_input and not (pending := pending or stored.read(STORED_STEP)):
                raise _broken("cut short")
            try:
                part, pending = inflater.decompress(pending, STORED_STEP), b""
            except (OSError, lzma.LZMAError) as error:
                raise _broken(f"damaged ({error})") from None
            yield part
        pending = inflater.unused_data


def _after_padding(pending: bytes, stored: Readable) -> bytes:
    """The start of the next stream, or nothing. Zeros may stand after any stream."""
    while not (pending := pending.lstrip(b"\0")) and (pending := stored.read(STORED_STEP)):
        checkpoint()
    return pending


def _unzstd(stored: io.IOBase) -> Iterator[bytes]:
    try:
        stream = pa.CompressedInputStream(stored, "zstd")
        while part := stream.read(STORED_STEP):
            yield part
    except Error:
        raise
    except (OSError, EOFError) as error:
        raise _broken(f"damaged or cut short ({error})") from None


def _unzip(stored: Readable) -> Iterator[bytes]:
    try:
        yield from unzipped(stored, STORED_STEP)
    except UnreadableArchive as error:
        raise Damage(str(error)) from None


class _Gunzipped:
    """The gzip reader is faster than `_inflate`, but loses the sound part of a step that fails."""

    def __init__(self, stored: Readable) -> None:
        self._stored, self._given = stored, 0
        # The file object around this reader would copy all bytes twice more.
        self._quick = zlib_ng._GzipReader(cast(BinaryIO, _InSteps(stored)), _LONG_STEP)
        self._careful: InParts | None = None

    def readinto(self, out: memoryview) -> int:
        if not self._careful:
            try:
                count: int = self._quick.readinto(out[: 4 * _LONG_STEP])
                self._given += count
                return count
            except Error:
                raise
            except (OSError, EOFError, _ZlibError):
                self._careful = InParts(self._rest(self._stored, self._given))
        return self._careful.readinto(out)

    @staticmethod
    def _rest(stored: Readable, given: int) -> Iterator[bytes]:
        stored.seek(0)
        for part in _inflate(stored):
            yield part[given:]
            given = max(given - len(part), 0)


class _InSteps(io.RawIOBase):
    """Keeps a reader from running far ahead, so that the position tells how much it has used."""

    def __init__(self, stored: Readable) -> None:
        self._stored = stored

    def readinto(self, buffer: Any) -> int:
        step = max(STORED_STEP, self._stored.tell() // 4)
        return self._stored.readinto(memoryview(buffer)[:step])


def _inflate(stored: Readable) -> Iterator[bytes]:
    pending = b""
    while pending := _after_padding(pending, stored):
        inflater: Any = zlib_ng.decompressobj(_GZIP_OR_ZLIB)
        while not inflater.eof:
            pending = pending or stored.read(STORED_STEP)
            before = inflater.copy()
            try:
                inflated = inflater.decompress(pending, _LONG_STEP)
            except _ZlibError as error:
                yield _sound_part(before, pending)
                raise _broken(f"damaged ({error})") from None
            if not (inflated or pending or inflater.eof):
                raise _broken("cut short")
            pending = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            yield inflated


def _sound_part(inflater: Any, stored: bytes) -> bytes:
    """What can be inflated before the damage. A call that fails returns nothing, so go slowly."""
    parts = []
    with suppress(_ZlibError):
        for start in range(len(stored)):
            parts.append(inflater.decompress(stored[start : start + 1]))
    return b"".join(parts)
