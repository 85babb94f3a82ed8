"""Parquet files. A row group is a block, and is read a page at a time."""

import contextlib
import functools
from collections.abc import Callable, Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from feedline.errors import DataError, Error
from feedline.formats.base import Format, Projection, Reader
from feedline.formats.blocks import Grains, Span
from feedline.formats.files import File
from feedline.formats.rows import Rows, no_columns
from feedline.formats.tables import columns_to_read, pieces_of

# A page of each column is held at a time, whatever the size of the row group.
_READ_BUFFER = 1 << 18
_WIDTHS = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4}


class Parquet(Format):
    name = "parquet"

    def schema_of(self, file: File) -> pa.Schema:
        with _reporting(file, None):
            return _footer(file).schema.to_arrow_schema().remove_metadata()

    def measure(self, file: File) -> Grains:
        footer = _footer(file)
        groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
        return Grains([group.num_rows for group in groups], list(map(_decoded_size, groups)))

    def reader(self, projection: Projection) -> Reader:
        return functools.partial(_read, projection)


def _decoded_size(group: pq.RowGroupMetaData) -> int:
    """Encoded columns can be far smaller than their values, so count those too."""
    chunks = map(group.column, range(group.num_columns))
    return sum(
        max(chunk.total_uncompressed_size, chunk.num_values * _WIDTHS.get(chunk.physical_type, 8))
        for chunk in chunks
    )


@functools.lru_cache(maxsize=64)
def _footer(file: File) -> pq.FileMetaData:
    with _reporting(file, None), file.random_access() as handle:
        return pq.read_metadata(handle)


def _read(projection: Projection, span: Span) -> Iterator[Callable[[], Rows]]:
    block, file = span.block, span.block.file
    assert block.rows
    footer, record = _footer(file), block.first

    def batches(handle: pa.NativeFile) -> Iterator[pa.RecordBatch]:
        nonlocal record
        parquet = pq.ParquetFile(
            handle,
            metadata=footer,
            buffer_size=_READ_BUFFER,
            pre_buffer=False,
            page_checksum_verification=True,
        )
        columns = columns_to_read(file, parquet.schema_arrow.names, projection)
        cuts = block.cuts(span.piece_bytes)
        if not columns:
            yield no_columns(cuts[-1] - cuts[0])
            return
        for batch in parquet.iter_batches(
            cuts[1] - cuts[0], [block.place], columns, use_threads=False
        ):
            record += batch.num_rows
            yield batch

    with file.random_access() as handle, _reporting(file, lambda: record):
        yield from pieces_of(span, batches(handle), block.first)


@contextlib.contextmanager
def _reporting(file: File, record: Callable[[], int] | None) -> Iterator[None]:
    try:
        yield
    except (Error, MemoryError):
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        reason = f"the Parquet file is damaged or cut short ({' '.join(str(error).split())})"
        raise DataError(reason, path=file.url, record=record() if record else None) from None
