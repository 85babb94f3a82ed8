"""Arrow IPC files (Feather 2) and streams. A block is a run of record batches."""

import bisect
import functools
import itertools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from feedline.core.arrow.batches import no_columns
from feedline.core.errors import DataWarning
from feedline.sources.arrow_files import check_names, columns_to_read, pieces_of, reporting
from feedline.sources.blocks import Block, Grains, Span, merged_grains
from feedline.sources.ipc.metadata import FILE_MAGIC, IpcContents, batches_of
from feedline.sources.protocol import Format, Projection, SpanReader
from feedline.sources.rows import Rows
from feedline.storage.fetch import ByteRange
from feedline.storage.files import File

_MAPPED_FROM = 8 << 20


class Ipc(Format):
    name = "ipc"

    def schema_of(self, file: File) -> pa.Schema:
        return _schema(file)

    def measure(self, file: File) -> Grains:
        batches, _ = _batches(file)
        if not batches.is_closed:
            message = (
                f"{file.url} lacks the mark that ends an Arrow stream, so it may be cut short. "
                "If it is complete, close its writer or write it again"
            )
            warnings.warn(message, DataWarning, stacklevel=1)
        held = [message for message in batches.messages if message.rows]
        sizes = [max(message.size, 1) for message in held]
        return Grains([message.rows for message in held], sizes, batches.seekable)

    def blocks(self, file: File, grains: Grains, piece_bytes: int) -> list[Block]:
        return merged_grains(file, grains, piece_bytes)

    def ranges(self, projection: Projection, span: Span) -> list[ByteRange]:
        assert span.cuts
        batches, firsts = _batches(span.block.file)
        # Of a file, Arrow reads only the columns in use, whose places are not known here.
        is_most = 2 * len(projection.schema) > len(_schema(span.block.file))
        first = bisect.bisect_right(firsts, span.cuts[0]) - 1 if batches.seekable else 0
        used = batches.messages[first : bisect.bisect_left(firsts, span.cuts[-1])]
        if not (used and projection.schema and (is_most or batches.is_stream)):
            return []
        return [ByteRange(used[0].offset, used[-1].end, span.expected)]

    def reader(self, projection: Projection) -> SpanReader:
        return functools.partial(_read, projection)


@functools.lru_cache(maxsize=64)
def _batches(file: File) -> tuple[IpcContents, list[int]]:
    """The batches, and the rows before each."""
    with reporting("Arrow IPC", file):
        batches = batches_of(file, _schema(file))
    return batches, [0, *itertools.accumulate(message.rows for message in batches.messages)]


@functools.lru_cache(maxsize=64)
def _schema(file: File) -> pa.Schema:
    is_file = file.read(0, len(FILE_MAGIC)) == FILE_MAGIC
    with reporting("Arrow IPC", file), file.random_access() as handle:
        open = pa.ipc.open_file if is_file else pa.ipc.open_stream
        schema = open(handle).schema.remove_metadata()
        check_names(schema)
        return schema


def _read(projection: Projection, span: Span) -> Iterator[Callable[[], Rows]]:
    assert span.cuts
    file, start, stop = span.block.file, span.cuts[0], span.cuts[-1]
    (batches, firsts), names = _batches(file), _schema(file).names
    if stop > firsts[-1]:
        raise file.changed(f"it ends at row {firsts[-1]}, unlike its index")
    wanted = set(columns_to_read(file, names, projection))
    if not wanted:
        yield from pieces_of(span, [no_columns(stop - start)], start)
        return
    fields = [place for place, name in enumerate(names) if name in wanted]
    options = pa.ipc.IpcReadOptions(
        use_threads=False, included_fields=fields if len(fields) < len(names) else None
    )
    first = bisect.bisect_right(firsts, start) - 1 if batches.seekable else 0
    record = start

    def verified(found: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        nonlocal record
        for before, after in itertools.pairwise(firsts[first:]):
            record = max(before, start)
            if (batch := next(found, None)) is None or batch.num_rows != after - before:
                raise ValueError("a batch is not as its header says")
            batch.validate(full=True)
            yield batch

    with _opened(span, batches) as handle, reporting("Arrow IPC", file, lambda: record):
        yield from pieces_of(span, verified(_from(first, handle, batches, options)), firsts[first])


def _from(first: int, handle: Any, batches: IpcContents, options: Any) -> Iterator[pa.RecordBatch]:
    if not batches.is_stream:
        reader = pa.ipc.open_file(handle, options=options)
        yield from map(reader.get_batch, range(first, len(batches.messages)))
        return
    reader = pa.ipc.open_stream(handle, options=options)
    if first:
        if batches.dictionaries:
            reader.read_next_batch()
        handle.seek(batches.messages[first].offset)
    yield from reader


def _opened(span: Span, batches: IpcContents) -> pa.NativeFile:
    """A mapped batch takes no memory, but it ends the process if its file is cut meanwhile."""
    file = span.block.file
    handle = file.random_access(span.fetch.source if span.fetch else None)
    if not (file.store.is_local and batches.largest > _MAPPED_FROM):
        return handle
    handle.close()
    return file.store.retrying(file.path, lambda: pa.memory_map(file.path))
