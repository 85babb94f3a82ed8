"""Arrow IPC files (Feather 2) and streams. A block is a run of record batches."""

import bisect
import contextlib
import functools
import itertools
import struct
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from feedline.errors import DataError, Error
from feedline.formats.base import Format, Projection, Reader
from feedline.formats.blocks import Block, Grains, Span, merged_grains
from feedline.formats.files import File
from feedline.formats.ipc_metadata import FILE_MAGIC, Batches, batches_of
from feedline.formats.rows import Rows, no_columns
from feedline.formats.tables import columns_to_read, pieces_of


class Ipc(Format):
    name = "ipc"

    def schema_of(self, file: File) -> pa.Schema:
        return _schema(file)

    def measure(self, file: File) -> Grains:
        batches, _ = _batches(file)
        held = [message for message in batches.messages if message.rows]
        sizes = [max(message.size, 1) for message in held]
        return Grains([message.rows for message in held], sizes, batches.seekable)

    def blocks(self, file: File, grains: Grains, piece_bytes: int) -> list[Block]:
        return merged_grains(file, grains, piece_bytes)

    def reader(self, projection: Projection) -> Reader:
        return functools.partial(_read, projection)


@functools.lru_cache(maxsize=64)
def _batches(file: File) -> tuple[Batches, list[int]]:
    """The batches, and the rows before each."""
    with _reporting(file):
        batches = batches_of(file)
    return batches, [0, *itertools.accumulate(message.rows for message in batches.messages)]


@functools.lru_cache(maxsize=64)
def _schema(file: File) -> pa.Schema:
    is_file = file.read(0, len(FILE_MAGIC)) == FILE_MAGIC
    with _reporting(file), file.random_access() as handle:
        open = pa.ipc.open_file if is_file else pa.ipc.open_stream
        return open(handle).schema.remove_metadata()


def _read(projection: Projection, span: Span) -> Iterator[Callable[[], Rows]]:
    assert span.cuts
    file, start, stop = span.block.file, span.cuts[0], span.cuts[-1]
    (batches, firsts), names = _batches(file), _schema(file).names
    wanted = set(columns_to_read(file, names, projection))
    if not wanted:
        yield from pieces_of(span, [no_columns(stop - start)], start)
        return
    fields = [place for place, name in enumerate(names) if name in wanted]
    options = pa.ipc.IpcReadOptions(
        use_threads=False, included_fields=fields if len(fields) < len(names) else None
    )
    first = bisect.bisect_right(firsts, start) - 1 if batches.seekable else 0

    def verified(found: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for record in firsts[first:-1]:
            with _reporting(file, max(record, start)):
                batch = next(found)
                batch.validate(full=True)
            yield batch

    with _mapped(file) as handle:
        yield from pieces_of(span, verified(_from(first, handle, batches, options)), firsts[first])


def _from(first: int, handle: Any, batches: Batches, options: Any) -> Iterator[pa.RecordBatch]:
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


def _mapped(file: File) -> pa.NativeFile:
    """A mapped batch takes no memory of its own, however large it is."""
    handle = file.random_access()
    if not file.store.is_local:
        return handle
    handle.close()
    return file.store.retrying(file.path, lambda: pa.memory_map(file.path))


@contextlib.contextmanager
def _reporting(file: File, record: int | None = None) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except (pa.ArrowException, OSError, ValueError, struct.error) as error:
        reason = f"the Arrow IPC file is damaged or cut short ({' '.join(str(error).split())})"
        raise DataError(reason, path=file.url, record=record) from None
