"""Reading a `Source` as if each of its blocks were a file."""

import collections
import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from feedline.core.arrow.batches import no_columns
from feedline.core.arrow.joining import one_batch
from feedline.core.errors import DataError, Error, SpecError
from feedline.sources.arrow_files import pieces_of
from feedline.sources.blocks import Block, Grains, Mark, Span
from feedline.sources.conform import unified
from feedline.sources.doubts import Doubts
from feedline.sources.history import Contents
from feedline.sources.plan_1 import PIECE_ROWS
from feedline.sources.protocol import Format, Projection, SpanReader
from feedline.sources.rows import Rows
from feedline.sources.supplied.source import Source, SourceBlock
from feedline.storage.files import IN_MEMORY, File

# These two are parts of plan 2.
_JUDGED_ROWS = 256
_HELD_BYTES = 8 << 20


def is_source(given: Any) -> bool:
    return all(hasattr(type(given), n) for n in ("blocks", "read"))


def contents_of(source: Source, name: str = "source") -> Contents:
    origin = type(source).__name__
    schema, identity = (getattr(source, member, None) for member in ("schema", "identity"))
    if not (isinstance(schema, pa.Schema) and schema.names):
        raise SpecError(f"{origin}.schema must be an Arrow schema with a column; got {schema!r}")
    if not isinstance(identity, str):
        raise SpecError(f"{origin}.identity must be text; got {identity!r}")
    blocks = list(source.blocks())
    for block in blocks:
        if not isinstance(block, SourceBlock):
            raise SpecError(f"{origin}.blocks() must give SourceBlocks; got {block!r}")
    for twice, count in collections.Counter(block.name for block in blocks).most_common(1):
        if count > 1:
            raise SpecError(f"{origin}.blocks() gives {count} blocks of the name {twice!r}")
    files = [
        File(IN_MEMORY.store, "", one.name, number, one.size or 1, 0, one.partition, entry=one)
        for number, one in enumerate(blocks)
    ]
    keys = [key for key in schema if blocks and all(key.name in one.partition for one in blocks)]
    counted = all(block.rows is not None for block in blocks)
    return Contents(files, Supplied(source, name, counted), pa.schema(keys))


def row_size(batches: Iterator[pa.RecordBatch]) -> int:
    """The bytes of a row, judged by the first ones. A power of two hardly depends on encodings."""
    rows = size = 0
    while rows < _JUDGED_ROWS and (batch := next(batches, None)) is not None:
        part = batch.slice(0, min(_JUDGED_ROWS - rows, len(batch)))
        rows, size = rows + len(part), size + part.nbytes
    return 1 << math.ceil(math.log2(max(size / max(rows, 1), 8) / 1.1))


class Supplied(Format):
    has_partitions, is_indexed = True, False

    def __init__(self, source: Source, name: str, counted: bool) -> None:
        self._source, self.name, self.counted = source, name, counted
        self._schema = unified({type(source).__name__: source.schema.remove_metadata()})

    def infer(
        self, files: Sequence[File], only: Collection[str] | None, lenient: bool, doubts: Doubts
    ) -> pa.Schema:
        return self._schema

    def explain(self, error: DataError, file: File) -> DataError:
        return error

    def digest(self) -> str:
        return self._source.identity

    def stated_rows(self, file: File) -> int | None:
        rows: int | None = file.entry.rows
        return rows

    def measure(self, file: File) -> Grains:
        rows = file.entry.rows
        return Grains(
            [sum(map(len, self._batches(file, []))) if rows is None else rows], [file.size]
        )

    def weighed(self, block: Block) -> Block:
        return dataclasses.replace(block, held=min(block.size, _HELD_BYTES))

    def stored_piece_bytes(self, file: File, piece_bytes: int) -> int:
        return piece_bytes if self.counted else self._piece_rows(piece_bytes) * self._row_size

    def reader(self, projection: Projection) -> SpanReader:
        held = set(self._schema.names)
        return functools.partial(self._read, [n for n in projection.schema.names if n in held])

    @functools.cached_property
    def _row_size(self) -> int:
        """By the first block that has a size."""
        blocks = itertools.islice((one for one in self._source.blocks() if one.size), 1)
        names = self._schema.names
        return row_size(batch for block in blocks for batch in self._source.read(block, names))

    def _piece_rows(self, piece_bytes: int) -> int:
        return min(max(piece_bytes // self._row_size, 1), PIECE_ROWS)

    def _read(self, columns: list[str], span: Span) -> Iterator[Callable[[], Rows]]:
        file, rows = span.block.file, span.block.rows
        if rows is None:
            yield from self._uncounted_pieces(span, self._batches(file, columns))
        elif not columns:
            yield from pieces_of(span, [no_columns(rows)], 0)
        else:
            yield from pieces_of(span, _exactly(rows, self._batches(file, columns), file), 0)

    def _batches(self, file: File, columns: list[str]) -> Iterator[pa.RecordBatch]:
        origin = f"{type(self._source).__name__}.read()"
        try:
            for batch in self._source.read(file.entry, columns or self._schema.names[:1]):
                if not isinstance(batch, pa.RecordBatch | pa.Table):
                    raise SpecError(f"{origin} must give RecordBatches; got {type(batch).__name__}")
                for name in set(columns).difference(batch.schema.names):
                    raise SpecError(f"{origin} gave no column {name!r} for the block {file.name!r}")
                own = batch.to_batches() if isinstance(batch, pa.Table) else [batch]
                yield from (one.select(columns) for one in own if len(one))
        except Exception as error:
            if not isinstance(error, Error):
                error.add_note(f"While on the block {file.name!r}")
            raise

    def _uncounted_pieces(
        self, span: Span, batches: Iterator[pa.RecordBatch]
    ) -> Iterator[Callable[[], Rows]]:
        size, held, count = self._piece_rows(span.piece_bytes), list[pa.RecordBatch](), 0
        for piece in itertools.count():
            while count <= size and piece != span.stop_piece:
                if (batch := next(batches, None)) is None:
                    break
                held, count = [*held, batch], count + len(batch)
            if not count or piece == span.stop_piece:
                return
            own, held = _parted(held, rows := min(size, count))
            count -= rows
            if piece >= span.first_piece:
                end = Mark(piece + 1, (piece + 1) * size) if count else None
                yield functools.partial(_rows, span.block.file, piece * size, rows, own, end)


def _exactly(rows: int, batches: Iterator[pa.RecordBatch], file: File) -> Iterator[pa.RecordBatch]:
    """The last batch is held back until it is sure to be the last."""
    found = 0
    for batch in batches:
        if (found := found + len(batch)) >= rows:
            found += sum(map(len, batches))
        if found <= rows:
            yield batch
        if found >= rows:
            break
    if found != rows:
        raise SpecError(f"the block {file.name!r} is said to have {rows} rows, and has {found}")


def _parted(
    batches: list[pa.RecordBatch], rows: int
) -> tuple[list[pa.RecordBatch], list[pa.RecordBatch]]:
    first, rest = [], []
    for batch in batches:
        taken = min(rows, len(batch))
        rows -= taken
        first += [batch.slice(0, taken)] if taken else []
        rest += [batch.slice(taken, len(batch) - taken)] if taken < len(batch) else []
    return first, rest


def _rows(
    file: File, first: int, count: int, parts: list[pa.RecordBatch], end: Mark | None
) -> Rows:
    batch = one_batch(parts) if parts[0].num_columns else no_columns(count)
    return Rows(batch, file, np.arange(first, first + count), end=end)
