"""Where the record batches of an Arrow IPC file lie. Arrow would read them all to tell."""

import io
import struct
from collections.abc import Iterator
from typing import NamedTuple

from feedline.formats.files import File, Stored

FILE_MAGIC = b"ARROW1"
STREAM_MAGIC = b"\xff\xff\xff\xff"

_SCHEMA, _DICTIONARY, _RECORD_BATCH = 1, 2, 3
_MAX_METADATA = 1 << 28
_MAX_RATIO = 1 << 16


class Message(NamedTuple):
    offset: int
    kind: int
    rows: int
    size: int
    """About how many bytes it has once inflated."""
    end: int


class Batches(NamedTuple):
    messages: list[Message]
    is_stream: bool
    dictionaries: list[int]
    """Where a stream's dictionaries lie."""

    @property
    def seekable(self) -> bool:
        """False if a batch may need dictionaries that came after the first."""
        return not self.messages or max(self.dictionaries, default=0) < self.messages[0].offset


class _Table(NamedTuple):
    """A table of a FlatBuffer, whose fields are numbered as in Arrow's Message.fbs and File.fbs."""

    data: bytes
    at: int

    @classmethod
    def root(cls, data: bytes) -> "_Table":
        return cls(data, cls(data, 0)._load("I", 0))

    def number(self, field: int, format: str) -> int:
        return self._load(format, at) if (at := self._place(field)) else 0

    def table(self, field: int) -> "_Table":
        return _Table(self.data, self._place(field) + self.number(field, "I"))

    def first_numbers(self, field: int, size: int) -> list[int]:
        """The number that starts each struct of a vector."""
        if not self._place(field):
            return []
        at = self.table(field).at
        structs = self.data[at + 4 :][: size * self._load("I", at)]
        return [number for (number,) in struct.iter_unpack(f"<q{size - 8}x", structs)]

    def _place(self, field: int) -> int:
        index, entry = self.at - self._load("i", self.at), 4 + 2 * field
        offset = self._load("H", index + entry) if entry < self._load("H", index) else 0
        return offset and self.at + offset

    def _load(self, format: str, at: int) -> int:
        return int(struct.unpack_from(f"<{format}", self.data, at)[0])


def batches_of(file: File) -> Batches:
    """Raises `ValueError` or `struct.error` if the file is damaged."""
    with Stored(file) as stored:
        is_stream = stored.read(len(FILE_MAGIC)) != FILE_MAGIC
        found = list(_walk(stored, file.size) if is_stream else _listed(stored, file.size))
    if any(message.end > file.size or min(message) < 0 for message in found):
        raise ValueError("a batch runs past its end")
    dictionaries = [message.offset for message in found if message.kind == _DICTIONARY]
    return Batches([each for each in found if each.kind == _RECORD_BATCH], is_stream, dictionaries)


def _walk(stored: Stored, size: int) -> Iterator[Message]:
    offset = 0
    while offset < size and (message := _message(stored, offset)):
        yield message
        offset = message.end
    if stored.tell() < size and offset < size:
        raise ValueError(f"more bytes follow the stream's end at {offset}")


def _listed(stored: Stored, size: int) -> Iterator[Message]:
    stored.seek(-10, io.SEEK_END)
    length, magic = struct.unpack("<I6s", stored.read(10))
    if magic != FILE_MAGIC or length > size - 10:
        raise ValueError("it has no footer")
    stored.seek(-10 - length, io.SEEK_END)
    for offset in _Table.root(stored.read(length)).first_numbers(3, 24):
        message = _message(stored, offset) if 0 < offset < size else None
        if not message or message.kind != _RECORD_BATCH:
            raise ValueError(f"it has no batch at {offset}")
        yield message


def _message(stored: Stored, offset: int) -> Message | None:
    stored.seek(offset)
    prefix = stored.read(8)
    if not prefix.startswith(STREAM_MAGIC):  # Before Arrow 0.15 the length came first.
        prefix = STREAM_MAGIC + prefix[:4]
        stored.seek(offset + 4)
    (length,) = struct.unpack("<4xI", prefix)
    if not length:
        return None
    if length > _MAX_METADATA:
        raise ValueError(f"it has no message at {offset}")
    message = _Table.root(stored.read(length))
    kind, body = message.number(1, "B"), message.number(3, "Q")
    rows, size = 0, body
    if kind == _RECORD_BATCH:
        batch = message.table(2)
        rows, lengths = batch.number(0, "q"), batch.first_numbers(1, 16)
        if lengths[:1] not in ([], [rows]):
            raise ValueError(f"the batch at {offset} and its first column differ in length")
        if batch.number(3, "I"):  # It is compressed.
            size = min(max(body, 8 * sum(lengths)), _MAX_RATIO * body)
    elif kind != (_DICTIONARY if offset else _SCHEMA):
        raise ValueError(f"the message at {offset} is of an unknown kind")
    return Message(offset, kind, rows, size, stored.tell() + body)
