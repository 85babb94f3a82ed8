"""ArrayRecord files. A block is a run of chunks, which the library verifies and inflates."""

import contextlib
import dataclasses
import functools
import itertools
import tempfile
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from feedline.core.arrow.batches import no_columns
from feedline.core.errors import DAMAGE_REMEDY, DataError, Error, StorageError
from feedline.core.extras import require
from feedline.sources.blocks import Block, Grains, Span, merged_grains
from feedline.sources.plan_1 import GRAIN_BYTES, PIECE_ROWS
from feedline.sources.protocol import Projection
from feedline.sources.records import riegeli
from feedline.sources.records.array_record_library import MODULE, Library, library
from feedline.sources.records.records import Payloads, RecordFormat, Records
from feedline.sources.rows import Rows
from feedline.storage.fetch import ByteRange, Fetch
from feedline.storage.files import File, Stored

_Salvaged = tuple[list[bytes], list[tuple[range, str]]]
"""The records that can be read, and why each run of the others can't."""


def opened_library() -> contextlib.AbstractContextManager[Library]:
    require(MODULE, "array-record")
    return library()


class ArrayRecord(RecordFormat):
    name = "array_record"

    def measure(self, file: File) -> Grains:
        footer = _footer(file)
        stretch = footer.inflated // GRAIN_BYTES + footer.firsts // PIECE_ROWS
        bounds = np.unique([0, *np.flatnonzero(np.diff(stretch)) + 1, len(stretch) - 1])
        rows, sizes = np.diff(footer.firsts[bounds]), np.diff(footer.inflated[bounds])
        return Grains(rows.tolist(), np.maximum(sizes, rows).tolist())

    def blocks(self, file: File, grains: Grains, piece_bytes: int) -> list[Block]:
        return merged_grains(file, grains, piece_bytes)

    def ranges(self, projection: Projection, span: Span) -> list[ByteRange]:
        assert span.cuts
        start, stop = _stored_range(_footer(span.block.file), span.cuts[0], span.cuts[-1])
        return [ByteRange(start, stop)]

    def payloads(self, span: Span) -> Iterator[Payloads]:
        assert span.cuts
        file, start, stop = span.block.file, span.cuts[0], span.cuts[-1]
        footer = _footer(file)
        records, lost = _records_of(file, footer, start, stop, span.fetch)
        numbers = np.delete(np.arange(start, stop), [n - start for run, _ in lost for n in run])
        for low, high in itertools.pairwise(span.cuts):
            faults = [
                DataError(
                    f"the chunk with the {len(run)} record(s) from here on is damaged ({why}). "
                    f"{DAMAGE_REMEDY}",
                    path=file.url,
                    record=run.start,
                )
                for run, why in lost
                if low <= run.start < high
            ]
            kept = slice(*np.searchsorted(numbers, [low, high]))
            rows = Rows(no_columns(len(numbers[kept])), file, numbers[kept])
            yield functools.partial(_piece, records[kept], dataclasses.replace(rows, faults=faults))


def _piece(records: list[bytes], rows: Rows) -> tuple[Records, Rows]:
    return Records.of(records), rows


def _stored_range(footer: riegeli.ChunkIndex, start: int, stop: int) -> list[int]:
    chunks = footer.chunks_of(start, stop)
    return [int(footer.offsets[chunks.start]), int(footer.offsets[chunks.stop])]


def _records_of(
    file: File, footer: riegeli.ChunkIndex, start: int, stop: int, fetch: Fetch | None
) -> _Salvaged:
    if file.store.is_local:
        # The library words a failing disk as it does damage, so a copy is what settles that.
        with contextlib.suppress(RuntimeError):
            return _read(file.path, start, stop), []
    first, end = _stored_range(footer, start, stop)
    with _copied(file, footer.tail, first, end, fetch) as path:
        return _salvaged(path, footer, start, stop)


def _salvaged(path: str, footer: riegeli.ChunkIndex, start: int, stop: int) -> _Salvaged:
    """Damage is found by halving."""
    try:
        return _read(path, start, stop), []
    except RuntimeError as error:
        chunks = footer.chunks_of(start, stop)
        if len(chunks) == 1:
            return [], [(range(start, stop), str(error).partition(";")[0])]
    middle = int(footer.firsts[chunks[len(chunks) // 2]])
    before, after = _salvaged(path, footer, start, middle), _salvaged(path, footer, middle, stop)
    return before[0] + after[0], before[1] + after[1]


def _read(path: str, start: int, stop: int) -> list[bytes]:
    with opened_library() as calls:
        return calls.read(path, start, stop)


def _check(path: str) -> None:
    with opened_library() as calls:
        calls.check(path)


@functools.lru_cache(maxsize=64)
def _footer(file: File) -> riegeli.ChunkIndex:
    try:
        tail = riegeli.read_tail(file)
        if not (file.store.is_local and _opens(file.path)):
            with _copied(file, tail, 0, 0) as path:
                _check(path)
        return riegeli.parse(tail, file.size)
    except Error:
        raise
    except (ValueError, IndexError, RuntimeError, OSError, pa.ArrowException) as error:
        reason = f"the ArrayRecord file is damaged or cut short: its footer can't be read ({error})"
        raise DataError(f"{reason}. {DAMAGE_REMEDY}", path=file.url) from None


def _opens(path: str) -> bool:
    with contextlib.suppress(RuntimeError):
        _check(path)
        return True
    return False


@contextlib.contextmanager
def _copied(
    file: File, tail: bytes, start: int, stop: int, fetch: Fetch | None = None
) -> Iterator[str]:
    """The library takes only paths, so it gets a sparse copy of a range and of the file's tail."""
    try:
        with (
            tempfile.NamedTemporaryFile(prefix="feedline-") as copy,
            Stored(file, fetch.source if fetch else None) as stored,
        ):
            copy.seek(stored.seek(start))
            copy.write(stored.read(stop - start))
            copy.seek(file.size - len(tail))
            copy.write(tail)
            copy.flush()
            yield copy.name
    except OSError as error:
        if isinstance(error, Error):
            raise
        raise StorageError(f"{file.url} can't be read without a temporary file: {error}") from error
