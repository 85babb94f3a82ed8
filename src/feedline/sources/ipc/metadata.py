"""Where the record batches of an Arrow IPC file lie. Arrow would read them all to tell."""

import io
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa

from feedline.storage.files import File, Stored

FILE_MAGIC = b"ARROW1"
STREAM_MAGIC = b"\xff\xff\xff\xff"

_SCHEMA, _DICTIONARY, _RECORD_BATCH = 1, 2, 3
_MAX_METADATA = 1 << 28
_MAX_RATIO = 1 << 16
_MOST_PADDING = 64


class IpcMessage(NamedTuple):
    offset: int
    kind: int
    rows: int
    size: int
    """About how many bytes it has once inflated."""
    end: int
    nodes: int
    """How many arrays a batch has, those within others included."""


class IpcContents(NamedTuple):
    messages: list[IpcMessage]
    is_stream: bool
    dictionaries: list[int]
    """Where a stream's dictionaries lie."""
    is_closed: bool
    """False for a stream that ends without its mark, which the format allows."""

    @property
    def seekable(self) -> bool:
        """False if a batch may need dictionaries that came after the first."""
        return not self.messages or max(self.dictionaries, default=0) < self.messages[0].offset

    @property
    def largest(self) -> int:
        return max((message.end - message.offset for message in self.messages), default=0)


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
        if not (at := self._place(field)):
            raise ValueError("a header lacks one of its parts")
        return _Table(self.data, at + self._load("I", at))

    def structs(self, field: int, format: str) -> list[tuple[int, ...]]:
        """The elements of a vector."""
        start, stop = self.extent(field, struct.calcsize(format))
        if stop > len(self.data):
            raise ValueError("a list in a header runs past its end")
        return list(struct.iter_unpack(format, self.data[start:stop]))

    def extent(self, field: int, element_size: int) -> tuple[int, int]:
        if not self._place(field):
            return 0, 0
        at = self.table(field).at
        return at + 4, at + 4 + element_size * self._load("I", at)

    def _place(self, field: int) -> int:
        index, entry = self.at - self._load("i", self.at), 4 + 2 * field
        offset = self._load("H", index + entry) if entry < self._load("H", index) else 0
        return offset and self.at + offset

    def _load(self, format: str, at: int) -> int:
        return int(struct.unpack_from(f"<{format}", self.data, at)[0])


def batches_of(file: File, schema: pa.Schema) -> IpcContents:
    """Raises `ValueError` or `struct.error` if the file is damaged.

    The format has no checksums, so whatever it says twice is compared, lest a batch be lost.
    """
    with Stored(file) as stored:
        is_stream = stored.read(len(FILE_MAGIC)) != FILE_MAGIC
        found = list(_walk(stored, file.size)) if is_stream else _listed(stored, file.size)
    if is_stream and not found:
        raise ValueError("it holds no message")
    if any(message.end > file.size or min(message) < 0 for message in found):
        raise ValueError("a batch runs past its end")
    batches, nodes = [each for each in found if each.kind == _RECORD_BATCH], _nodes(schema.types)
    for batch in batches:
        if batch.nodes != nodes:
            raise ValueError(f"the batch at {batch.offset} has other columns than the schema")
    dictionaries = [each.offset for each in found if is_stream and each.kind == _DICTIONARY]
    is_closed = not is_stream or found[-1].end < file.size
    return IpcContents(batches, is_stream, dictionaries, is_closed)


def _nodes(types: Iterable[pa.DataType]) -> int:
    stored = (getattr(type, "storage_type", type) for type in types)
    return sum(1 + _nodes(type.field(n).type for n in range(type.num_fields)) for type in stored)


def _walk(stored: Stored, size: int) -> Iterator[IpcMessage]:
    offset = 0
    while offset < size and (message := _message(stored, offset)):
        if (message.kind == _SCHEMA) != (offset == 0):
            raise ValueError(f"the message at {offset} is out of place")
        yield message
        offset = message.end
    if stored.tell() < size and offset < size:
        raise ValueError(f"more bytes follow the stream's end at {offset}")


def _listed(stored: Stored, size: int) -> list[IpcMessage]:
    stored.seek(-10, io.SEEK_END)
    length, magic = struct.unpack("<I6s", stored.read(10))
    if magic != FILE_MAGIC or length > size - 10:
        raise ValueError("it has no footer")
    footer_start = stored.seek(-10 - length, io.SEEK_END)
    footer, messages = _Table.root(stored.read(length)), []
    for field, kind in (2, _DICTIONARY), (3, _RECORD_BATCH):
        for offset, _, _ in footer.structs(field, "<qi4xq"):
            message = _message(stored, offset) if 0 < offset < size else None
            if not message or message.kind != kind:
                raise ValueError(f"it has no batch at {offset}")
            messages.append(message)
    spans = sorted((message.offset, message.end) for message in messages)
    starts = [*(start for start, _ in spans), footer_start]
    for end, start in zip([_after_schema(stored), *(end for _, end in spans)], starts, strict=True):
        if end > start:
            raise ValueError(f"two batches overlap at {start}")
        if start - end > _MOST_PADDING and _holds_a_batch(stored, end):
            raise ValueError(f"its footer omits the batch at {end}")
    return messages


def _after_schema(stored: Stored) -> int:
    """Where a file's first batch may start. Writers differ in how they put the schema before it."""
    stored.seek(8)
    start = stored.read(_MOST_PADDING).find(STREAM_MAGIC)
    with suppress(ValueError, struct.error):
        if start >= 0 and (schema := _message(stored, 8 + start)) and schema.kind == _SCHEMA:
            return schema.end
    return 8


def _holds_a_batch(stored: Stored, offset: int) -> bool:
    with suppress(ValueError, struct.error):
        return (message := _message(stored, offset)) is not None and message.kind != _SCHEMA
    return False


def _message(stored: Stored, offset: int) -> IpcMessage | None:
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
    end = stored.tell() + body
    if kind == _SCHEMA and not body:
        return IpcMessage(offset, kind, 0, 0, end, 0)
    if kind not in (_DICTIONARY, _RECORD_BATCH):
        raise ValueError(f"the message at {offset} is of an unknown kind")
    batch = message.table(2) if kind == _RECORD_BATCH else message.table(2).table(1)
    rows, lengths = batch.number(0, "q"), [length for length, _ in batch.structs(1, "<qq")]
    if lengths[:1] not in ([], [rows]) or (kind == _DICTIONARY and not lengths):
        raise ValueError(f"the batch at {offset} and its first column differ in length")
    if _hides_a_message(stored, batch, body):
        raise ValueError(f"the batch at {offset} reaches over the next")
    size = body
    if batch.number(3, "I"):  # It is compressed.
        size = min(max(body, 8 * sum(lengths)), _MAX_RATIO * body)
    return IpcMessage(offset, kind, rows, size, end, len(lengths))


def _hides_a_message(stored: Stored, batch: _Table, body: int) -> bool:
    """Whether one starts in the unused end of the header or body, whose length is then wrong."""
    unused = batch.data[max(batch.extent(1, 16)[1], batch.extent(2, 16)[1]) :]
    used = max(map(sum, batch.structs(2, "<qq")), default=0)
    if 0 <= used < body - _MOST_PADDING:
        stored.seek(used, io.SEEK_CUR)
        unused += stored.read(_MOST_PADDING + 8)
    return len(unused) > _MOST_PADDING and STREAM_MAGIC in unused
