"""Sorting more rows than memory holds."""

import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Protocol, runtime_checkable

import numpy as np
import pyarrow as pa

from feedline.core.arrow.batches import empty_batch
from feedline.core.errors import StorageError
from feedline.core.extras import require
from feedline.dataset.grouping.carrying import Carrier, numbered
from feedline.dataset.running.chain import Branch, Chain
from feedline.runtime.cores import own_cores

_FEW_ROWS = 2**32 - 1
_MOST_THREADS = 16
_LEAST_MEMORY = 768 << 20
_MEMORY_A_THREAD = 256 << 20

Batches = Generator[pa.RecordBatch, None, None]


@runtime_checkable
class Sorter(Protocol):
    """An executor that sorts on its cluster."""

    def _sorted(
        self, branches: Sequence[Branch], chains: Sequence[Chain], carrier: Carrier
    ) -> Batches:
        """The packed rows, in the carrier's order."""


class _TooManyRows(Exception):
    pass


def sorted_here(read: Callable[[], Batches], carrier: Carrier, scratch: Path, rows: int) -> Batches:
    """Sorts with DuckDB, which spills into `scratch`. There are at least `rows` rows.

    DuckDB sorts keys of up to 24 bytes three times as fast, so rows are numbered in 32 bits first.
    If they prove too many, no row has come out yet, and it starts again with 64 bits.
    """
    if rows <= _FEW_ROWS:
        with suppress(_TooManyRows):
            yield from _by_duckdb(read(), carrier, scratch, _FEW_ROWS)
            return
    yield from _by_duckdb(read(), carrier, scratch, None)


def _by_duckdb(batches: Batches, carrier: Carrier, scratch: Path, most: int | None) -> Batches:
    duckdb = require("duckdb", "duckdb")
    threads = min(own_cores(), _MOST_THREADS)
    feeding = _Feeding(batches, most)
    schema = numbered(empty_batch(carrier.schema), 0, feeding.dtype).schema
    with closing(batches), tempfile.TemporaryDirectory(dir=scratch) as spilled:
        settings = {
            "threads": threads,
            "memory_limit": f"{max(_LEAST_MEMORY, threads * _MEMORY_A_THREAD)}B",
            "temp_directory": spilled,
            "arrow_large_buffer_size": True,
            "autoinstall_known_extensions": False,
        }
        try:
            with duckdb.connect(config=settings) as engine:
                engine.execute("SET enable_progress_bar = false")
                # As a bare stream: from a reader of Arrow's it would read ahead without a bound.
                engine.register(
                    "events", _Stream(pa.RecordBatchReader.from_batches(schema, feeding))
                )
                columns, order = ", ".join(carrier.schema.names), ", ".join(carrier.order)
                result = engine.sql(f"SELECT {columns} FROM events ORDER BY {order}")
                yield from result.to_arrow_reader(carrier.rows_in_a_batch)
        except (duckdb.Error, OSError) as error:
            raise feeding.error or StorageError(f"the rows could not be sorted: {error}") from None


class _Feeding(Iterable[pa.RecordBatch]):
    """Numbers the rows, and keeps an error of their reading, which the engine turns into text."""

    def __init__(self, batches: Iterator[pa.RecordBatch], most: int | None) -> None:
        self._batches, self._most = batches, most
        self.dtype = np.int64 if most is None else np.uint32
        self.error: BaseException | None = None

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        first = 0
        try:
            for batch in self._batches:
                if self._most is not None and first + len(batch) > self._most:
                    raise _TooManyRows
                yield numbered(batch, first, self.dtype)
                first += batch.num_rows
        except Exception as error:
            self.error = error
            raise


class _Stream:
    def __init__(self, reader: pa.RecordBatchReader) -> None:
        self.__arrow_c_stream__ = reader.__arrow_c_stream__
        self.__arrow_c_schema__ = reader.schema.__arrow_c_schema__
