"""Files in which one record follows another, so that only reading on finds the next."""

import itertools
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from feedline.core.arrow.lists import Int64s
from feedline.core.errors import DAMAGE_REMEDY, DataError
from feedline.sources.blocks import Block, Grains, Mark, Span, merged_grains
from feedline.sources.plan_1 import GRAIN_BYTES, PIECE_ROWS
from feedline.sources.protocol import Format, Projection, fetch_if_remote
from feedline.storage.compression import inflater_for
from feedline.storage.content import Bytes, Content
from feedline.storage.fetch import ByteRange
from feedline.storage.files import File

MAX_RECORD_SIZE = 1 << 30

# Read beyond a piece's size, so that its last record is most likely there too.
_SLACK = 1 << 15
# A part of plan 2: the records that start within so many bytes stand for all.
_SAMPLE_BYTES = 1 << 14


@dataclass(slots=True)
class Chunk:
    """Whole records, as they are framed in the file."""

    data: Bytes
    bounds: Int64s
    """Where each record starts in `data`, and where the last one ends."""
    first: int
    offset: int
    end: Mark | None = None

    def __len__(self) -> int:
        return len(self.bounds) - 1


class FoundRecords(NamedTuple):
    """What a format found at the start of some bytes."""

    bounds: Int64s
    damage: str | None = None
    """Why nothing after the records in `bounds` can be found."""
    next_size: int = 0
    """The size of the incomplete record that follows them, as far as is known."""


class FramedFormat(Format):
    counted = False
    max_record_size = MAX_RECORD_SIZE
    lookahead = 0
    """How many bytes after a record usually show that it has ended."""

    def open(self, file: File) -> Content:
        """The content, moved on to the first record."""
        raise NotImplementedError

    def scan(
        self, file: File, data: Bytes, most: int, byte_limit: int, final: bool
    ) -> FoundRecords:
        """Finds up to `most` whole records that start before `byte_limit`.

        `final` says that the file ends with `data`.
        """
        raise NotImplementedError

    def measure(self, file: File) -> Grains:
        """Damage counts as one last record, so that the reader of that record reports it."""
        rows, sizes, seekable = [], [], False
        try:
            everything = [ByteRange(0, file.size, 1)]
            with self.open(file) as content, fetch_if_remote(file, lambda: everything) as fetch:
                content.draw_on(fetch)
                seekable = not content.compressed
                cursor = _Cursor(self, file, content, 0)
                end = 0
                while chunk := cursor.take(PIECE_ROWS, GRAIN_BYTES, GRAIN_BYTES + _SLACK):
                    rows.append(len(chunk))
                    sizes.append(content.offset - end)
                    end = content.offset
        except DataError:
            return Grains([*rows, 1], [*sizes, 0], seekable)
        return Grains(rows, sizes, seekable)

    def blocks(self, file: File, grains: Grains, piece_bytes: int) -> list[Block]:
        return merged_grains(file, grains, piece_bytes)

    def weighed(self, block: Block) -> Block:
        return block

    def stored_piece_bytes(self, file: File, piece_bytes: int) -> int | None:
        try:
            with self.open(file) as content:
                if content.compressed:
                    return None
                sample = min(_SAMPLE_BYTES, piece_bytes)
                chunk = _Cursor(self, file, content, 0).take(PIECE_ROWS, sample, sample)
        except DataError:
            return piece_bytes
        if not chunk:
            return piece_bytes
        # A piece has at least one record, and at most so many.
        size, rows = len(chunk.data), len(chunk)
        return max(min(piece_bytes, size * PIECE_ROWS // rows), size // rows, 1)

    def ranges(self, projection: Projection, span: Span) -> list[ByteRange]:
        block, size = span.block, span.block.file.size
        if inflater_for(block.file.head):  # To open it would fetch its start once more.
            return [ByteRange(0, size, size / span.piece_bytes)]
        with self.open(block.file) as content:
            if content.compressed:
                start, stop = 0, size
            elif span.cuts is not None:
                start, stop = block.place, block.place + block.size + self.lookahead
            else:
                last = size if span.stop_piece is None else span.stop_piece - span.mark.piece
                start = span.mark.offset
                stop = min(start + last * span.piece_bytes + 2 * _SLACK, size)
        return [ByteRange(start, stop, (stop - start) / span.piece_bytes)]

    def notices_changes(self, file: File) -> bool:
        # Many pieces of a compressed file may come from one read.
        return file.store.is_local and not inflater_for(file.head)

    def inflation(self, file: File) -> float:
        with self.open(file) as content:
            return content.inflation()

    def chunks(self, span: Span) -> Iterator[Chunk]:
        """One chunk for each piece. Damage ends the piece before it, and then raises."""
        block = span.block
        start = span.mark if span.cuts is None else Mark(0, block.first, block.place)
        with self.open(block.file) as content:
            if content.compressed:
                content.draw_on(span.fetch)
            content.advance(max(start.offset - content.offset, 0))
            if not content.compressed:
                content.draw_on(span.fetch)
            cursor = _Cursor(self, block.file, content, start.record)
            yield from cursor.by_size(span) if span.cuts is None else cursor.by_count(span)


class _Cursor:
    def __init__(self, format: FramedFormat, file: File, content: Content, record: int) -> None:
        self._format, self._file, self._content, self._record = format, file, content, record

    def by_size(self, span: Span) -> Iterator[Chunk]:
        for piece in itertools.count(span.mark.piece):
            if piece == span.stop_piece:
                return
            chunk = self.take(PIECE_ROWS, span.piece_bytes, span.piece_bytes + _SLACK)
            if not chunk:
                return
            if piece >= span.first_piece:
                ended = self._content.at_end() and not self._content.damage
                chunk.end = None if ended else Mark(piece + 1, self._record, self._content.offset)
                yield chunk

    def by_count(self, span: Span) -> Iterator[Chunk]:
        block, cuts = span.block, span.cuts
        assert cuts and block.rows
        block_end = block.place + block.size

        def take(most: int, byte_limit: int) -> Chunk:
            left = block_end - self._content.offset + self._format.lookahead
            size = min(block.size * most // (block.rows or 1), 2 * span.piece_bytes) + _SLACK
            chunk = self.take(most, byte_limit, max(min(size, left), 1))
            if not chunk:
                raise self._file.changed(f"it ends at record {self._record}, unlike its index")
            return chunk

        while self._record < cuts[0]:
            take(min(cuts[0] - self._record, PIECE_ROWS), span.piece_bytes)
        for stop in cuts[1:]:
            chunk = take(stop - self._record, sys.maxsize)
            if self._record == block.first + block.rows and self._content.offset != block_end:
                raise self._file.changed(f"record {self._record} is not where its index says")
            yield chunk
            if self._record < stop:
                take(1, sys.maxsize)  # Only an end or damage leaves a chunk short, so this raises.

    def take(self, most: int, byte_limit: int, expected_size: int) -> Chunk | None:
        """The next records, or None at the end. Raises if damage comes before the first."""
        content = self._content
        content.grow(expected_size)
        final = False
        while True:
            scan = self._format.scan(self._file, content.data, most, byte_limit, final)
            count, size = len(scan.bounds) - 1, int(scan.bounds[-1])
            too_large = scan.next_size > self._format.max_record_size
            if count == most or size >= byte_limit or scan.damage or too_large or final:
                break
            # A size that a file states is not trusted with memory until the bytes are there.
            held = len(content.data)
            if not content.grow(held + min(max(scan.next_size, held // 4), held) + _SLACK):
                if content.damage:
                    break
                final = True
        if not count:
            self._check_end(scan)
            return None
        chunk = Chunk(content.data[:size], scan.bounds, self._record, content.offset)
        content.advance(size)
        self._record += count
        return chunk

    def _check_end(self, scan: FoundRecords) -> None:
        content, limit = self._content, self._format.max_record_size
        if scan.damage:
            reason = scan.damage
        elif scan.next_size > limit:
            reason = f"the record has over {limit} bytes. If that is right, raise max_record_size="
        elif content.damage:
            reason = content.damage
        elif len(content.data):
            held = len(content.data)
            reason = (
                f"the file is cut short: it ends {held} bytes into this record. {DAMAGE_REMEDY}"
            )
        else:
            return
        raise DataError(reason, path=self._file.url, record=self._record, offset=content.offset)
