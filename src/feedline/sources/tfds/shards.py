"""The chosen rows of TFDS's shards, whose counts are known."""

import dataclasses
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from feedline.core.arrow.batches import no_columns
from feedline.core.errors import DataError, relocated
from feedline.runtime.randomness import digest
from feedline.sources.blocks import Block, Grains, Span
from feedline.sources.doubts import Doubts
from feedline.sources.parquet.format import Parquet
from feedline.sources.protocol import Format, Projection, SpanReader
from feedline.sources.records.records import Payloads, RecordFormat, Records
from feedline.sources.rows import Rows
from feedline.storage.files import File


class Shard(NamedTuple):
    length: int
    chosen: Sequence[range]


class Shards(Format):
    name = "tfds"

    def __init__(self, container: RecordFormat, shards: Mapping[str, Shard]) -> None:
        """`shards` is keyed by the files' names."""
        self._container, self._shards = container, shards

    @property
    def index_key(self) -> str:
        chosen = [[[r.start, r.stop] for r in shard.chosen] for shard in self._shards.values()]
        return f"tfds slice {digest(chosen)}"

    def infer(
        self, files: Sequence[File], only: Collection[str] | None, lenient: bool, doubts: Doubts
    ) -> pa.Schema:
        return self._container.kind.infer([])

    def explain(self, error: DataError, file: File) -> DataError:
        return self._container.explain(error, file)

    def measure(self, file: File) -> Grains:
        length = self._shards[file.name].length
        if not self._container.counted:
            return Grains([length], [file.size], seekable=False)
        grains = self._container.measure(file)
        if sum(grains.rows) != length:
            raise DataError(self._mismatch(file), path=file.url)
        return grains

    def blocks(self, file: File, grains: Grains, piece_bytes: int) -> list[Block]:
        return [
            Block(file, start, stop - start, max(block.size * (stop - start) // block.rows, 1))
            for block in self._container.blocks(file, grains, piece_bytes)
            for rows in self._shards[file.name].chosen
            if block.rows
            and (start := max(rows.start, block.first))
            < (stop := min(rows.stop, block.first + block.rows))
        ]

    def reader(self, projection: Projection) -> SpanReader:
        return partial(self._read, self._container.reader(projection))

    def _read(self, reader: SpanReader, span: Span) -> Iterator[Callable[[], Rows]]:
        file = span.block.file
        blocks = self._container.blocks(file, self.measure(file), span.piece_bytes)
        around = next(block for block in reversed(blocks) if block.first <= span.block.first)
        try:
            yield from reader(dataclasses.replace(span, block=around))
        except DataError as error:
            if "its index" in error.reason:
                raise relocated(error, reason=self._mismatch(file)) from None
            raise

    def _mismatch(self, file: File) -> str:
        length = self._shards[file.name].length
        return f"it doesn't hold the {length} records that dataset_info.json states. Copy it again"


class ParquetRecords(RecordFormat):
    """TFDS's Parquet files have one column, of serialized Examples."""

    name = "parquet"

    def measure(self, file: File) -> Grains:
        return Parquet().measure(file)

    def payloads(self, span: Span) -> Iterator[Payloads]:
        reader = Parquet().reader(Projection(pa.schema({"data": pa.binary()}), known=["data"]))
        return (partial(_records, task) for task in reader(span))


def _records(task: Callable[[], Rows]) -> tuple[Records, Rows]:
    rows = task()
    return Records.of(rows.batch.column(0)), rows.holding(no_columns(len(rows)))
