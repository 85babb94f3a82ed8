"""Arrow data that is already in memory, read as if it were a file."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from feedline.core.arrow.batches import no_columns
from feedline.core.arrow.digests import digest_of
from feedline.core.arrow.joining import one_array
from feedline.core.arrow.types import roomy
from feedline.sources.arrow_files import pieces_of
from feedline.sources.blocks import Block, Grains, Span
from feedline.sources.plan_1 import PIECE_ROWS
from feedline.sources.protocol import Format, Projection, SpanReader, spread
from feedline.sources.rows import Rows
from feedline.storage.files import IN_MEMORY, File


class Memory(Format):
    name = "memory"

    def __init__(self, table: pa.Table) -> None:
        self._table = table
        # Rows stand for the size, since bytes depend on how a table is chunked and sliced.
        self.file = dataclasses.replace(IN_MEMORY, size=table.num_rows + 1)

    def schema_of(self, file: File) -> pa.Schema:
        return pa.schema(map(_for_joining, self._table.schema, self._table.columns))

    def digest(self) -> str:
        """It covers up to a million rows, and the size by which they are cut into pieces."""
        table = self._table.select(np.argsort(self._table.schema.names, kind="stable").tolist())
        parts = (table.slice(at, 2**16) for at in spread(range(0, len(table), 2**16), 16))
        size = pa.array(self.measure(self.file).sizes)
        return digest_of(itertools.chain([size], *(part.columns for part in parts)))

    def measure(self, file: File) -> Grains:
        rows = self._table.num_rows
        try:
            size = self._table.nbytes
        except pa.ArrowTypeError:  # Older versions of pyarrow can't measure view types.
            size = self._table.get_total_buffer_size()
        row_size = 1 << math.ceil(math.log2(max(size / max(rows, 1), 8)))
        return Grains([rows], [rows * row_size])

    def blocks(self, file: File, grains: Grains, piece_bytes: int) -> list[Block]:
        """Any range can be read alone, so each piece is a block."""
        [rows], [size] = grains.rows, grains.sizes
        row_size = size // max(rows, 1) or 1
        step = min(max(piece_bytes // row_size, 1), PIECE_ROWS)
        counts = ((first, min(step, rows - first)) for first in range(0, rows, step))
        return [Block(file, first, count, count * row_size) for first, count in counts]

    def weighed(self, block: Block) -> Block:
        return block

    def reader(self, projection: Projection) -> SpanReader:
        held = set(self._table.schema.names)
        return functools.partial(
            self._read, [name for name in projection.schema.names if name in held]
        )

    def _read(self, columns: list[str], span: Span) -> Iterator[Callable[[], Rows]]:
        block = span.block
        part = self._table.slice(block.first, block.rows).select(columns)
        batches = part.to_batches() if columns else [no_columns(block.rows or 0)]
        return pieces_of(span, batches, block.first)


def _for_joining(field: pa.Field, column: pa.ChunkedArray) -> pa.Field:
    """The field with a type that holds the categories of all the chunks."""
    if column.num_chunks < 2 or roomy(field.type) == field.type:
        return field
    return field.with_type(one_array(column).type)
