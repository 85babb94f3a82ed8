"""TFRecord files: each record has its length before it, and a checksum of both."""

from collections.abc import Iterator
from functools import partial

from feedline import _native
from feedline.core.errors import DAMAGE_REMEDY, DataError
from feedline.sources.blocks import Span
from feedline.sources.framed import Chunk, FoundRecords, FramedFormat
from feedline.sources.protocol import Hasty, NativeReader, Projection
from feedline.sources.records.native_examples import native_examples
from feedline.sources.records.records import (
    FrameDecoder,
    Kind,
    Payloads,
    RecordFormat,
    Records,
    placed,
    sound,
)
from feedline.sources.rows import Rows
from feedline.sources.signatures import is_tfrecord
from feedline.storage.content import Bytes, Content
from feedline.storage.files import File

_HEAD, _TAIL = 12, 4
_DAMAGED_LENGTH = (
    "the checksum of the record's length is wrong, so no later record can be found. "
    f"The file is damaged, or is no TFRecord file. {DAMAGE_REMEDY}"
)


class TFRecord(RecordFormat, FramedFormat):
    name = "tfrecord"

    def __init__(self, kind: Kind, max_record_size: int) -> None:
        super().__init__(kind)
        self.max_record_size = max_record_size

    def open(self, file: File) -> Content:
        return Content(file, is_plain=is_tfrecord)

    def scan(
        self, file: File, data: Bytes, most: int, byte_limit: int, final: bool
    ) -> FoundRecords:
        bounds, is_damaged, next_length = _native.scan_frames(data, most, byte_limit)
        return FoundRecords(bounds, _DAMAGED_LENGTH if is_damaged else None, next_length)

    def native_reader(self, projection: Projection) -> NativeReader | None:
        decoder = self.kind.decoder(projection)
        if projection.raw_column is None and isinstance(decoder, FrameDecoder):
            native = decoder.native(projection.schema)
            return native and partial(native_examples, native, self.max_record_size)
        return None

    def payloads(self, span: Span) -> Iterator[Payloads]:
        for chunk in self.chunks(span):
            framed = partial(_framed, span.block.file, chunk)
            yield Hasty(partial(_verified, framed), framed)


def _framed(file: File, chunk: Chunk) -> tuple[Records, Rows]:
    frames = Records.packed(chunk.data, chunk.bounds)
    offsets = _native.shifted(frames.starts, chunk.offset)
    return frames, placed(file, chunk.first, len(chunk), offsets, chunk.end)


def _verified(framed: Payloads) -> tuple[Records, Rows]:
    frames, rows = framed()
    faults = [
        DataError(f"the record is damaged: its checksum is wrong. {DAMAGE_REMEDY}", record=record)
        for record in _native.damaged_frames(frames.native)
    ]
    starts, stops = _native.shifted(frames.starts, _HEAD), _native.shifted(frames.stops, -_TAIL)
    return sound(Records(frames.data, starts, stops), rows, faults)
