"""The footer of an ArrayRecord file, which lists its chunks. The library doesn't show it."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from feedline.core.arrow.lists import Int64s, splits_of
from feedline.storage.files import File

SIGNATURE = bytes.fromhex("83af70d10d884a3f00000000000000004000000000000000")
BLOCK = 1 << 16
"""A header interrupts the file at each multiple of this."""

_BLOCK_HEADER, _CHUNK_HEADER = 24, 40
_POSTSCRIPT_MAGIC = 0x71930E704FDAE05E
_FIRST_FIELD = 1 << 3
_CODECS = {ord("b"): "brotli", ord("z"): "zstd", ord("s"): "snappy"}


@dataclass(frozen=True)
class ChunkIndex:
    """Each array has an entry for every chunk, and one for the end of the last."""

    offsets: Int64s
    firsts: Int64s
    """The records before it."""
    inflated: Int64s
    """The inflated bytes before it."""
    tail: bytes
    """The file from the footer on."""

    def chunks_of(self, start: int, stop: int) -> range:
        """Those that hold some records."""
        first = np.searchsorted(self.firsts, start, "right") - 1
        return range(int(first), int(np.searchsorted(self.firsts, stop)))


def read_tail(file: File) -> bytes:
    """The footer and the postscript. Raises `ValueError` or `IndexError` if there are none."""
    postscript = file.read(max(file.size - BLOCK, 0), 256)
    numbers = _varints(_records(postscript, file.size - BLOCK)[0]).tolist()
    fields = dict(zip(numbers[::2], numbers[1::2], strict=True))
    offset, magic = fields.get(_FIRST_FIELD, 0), fields.get(_FIRST_FIELD * 2)
    if magic != _POSTSCRIPT_MAGIC or not 0 < offset < file.size:
        raise ValueError("it doesn't end with a postscript")
    return file.read(offset, file.size - offset)


def parse(tail: bytes, file_size: int) -> ChunkIndex:
    """The tail's checksums must have been verified, as its sizes are trusted with memory."""
    end = file_size - len(tail)
    values, sizes = _records(tail, end)
    # After the metadata, each record is three tagged numbers, in any order.
    tags, numbers = _varints(values[sizes[0] :]).reshape(-1, 2).T
    offsets, inflated, rows = np.stack([numbers[tags == _FIRST_FIELD * n] for n in (1, 2, 3)])
    return ChunkIndex(np.append(offsets, end), splits_of(rows), splits_of(inflated), tail)


def _records(stored: bytes, offset: int) -> tuple[bytes, Int64s]:
    """The joined records of the simple chunk that starts at an offset, and their sizes."""
    border = -offset % BLOCK
    blocks = (stored[at + _BLOCK_HEADER : at + BLOCK] for at in range(border, len(stored), BLOCK))
    chunk = b"".join([stored[:border], *blocks])
    data = chunk[_CHUNK_HEADER:][: int.from_bytes(chunk[8:16], "little")]
    length, rest = _take_varint(data[1:])
    return _inflated(rest[length:], data[0]), _varints(_inflated(rest[:length], data[0]))


def _inflated(stored: bytes, codec: int) -> bytes:
    if not codec:
        return stored
    size, rest = _take_varint(stored)
    if codec not in _CODECS or size > 1 << 31:
        raise ValueError("it doesn't end with a footer")
    return bytes(pa.decompress(rest, size, _CODECS[codec], asbytes=True))


def _take_varint(data: bytes) -> tuple[int, bytes]:
    size = [byte < 128 for byte in data[:10]].index(True) + 1
    return int(_varints(data[:size])[0]), data[size:]


def _varints(data: bytes) -> Int64s:
    if not data:
        return np.empty(0, np.int64)
    parts = np.frombuffer(data, np.uint8)
    starts = np.flatnonzero(np.append(True, parts[:-1] < 128))
    places = np.arange(len(parts)) - np.repeat(starts, np.diff(starts, append=len(parts)))
    return np.add.reduceat((parts & 127).astype(np.int64) << 7 * places, starts)
