"""ArrayRecord files. A block is a run of chunks, which the library verifies and inflates."""

import contextlib
import dataclasses
import functools
import itertools
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from feedline._extras import require
from feedline.errors import DataError, Error
from feedline.formats import riegeli
from feedline.formats.blocks import GRAIN_BYTES, PIECE_ROWS, Block, Grains, Span, merged_grains
from feedline.formats.files import File
from feedline.formats.records import Payloads, RecordFormat, Records
from feedline.formats.rows import Rows, no_columns

# The library's own threads would read ahead into other blocks.
_NO_READAHEAD = "readahead_buffer_size:0,max_parallelism:0"


def library() -> Any:
    return require("array_record.python.array_record_module", "array-record")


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

    def payloads(self, span: Span) -> Iterator[Payloads]:
        assert span.cuts
        file, start, stop = span.block.file, span.cuts[0], span.cuts[-1]
        footer = _footer(file)
        chunks = footer.chunks_of(start, stop)
        with _local(
            file, footer.tail, footer.offsets[[chunks.start, chunks.stop]].tolist()
        ) as path:
            records, lost = _salvaged(path, footer, start, stop)
        numbers = np.delete(np.arange(start, stop), [n - start for run, _ in lost for n in run])
        for low, high in itertools.pairwise(span.cuts):
            faults = [
                DataError(
                    f"the chunk with the {len(run)} record(s) from here on is damaged ({why})",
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


def _salvaged(
    path: str, footer: riegeli.Footer, start: int, stop: int
) -> tuple[list[bytes], list[tuple[range, str]]]:
    """The records that can be read, and the others. Damage is found by halving."""
    try:
        with contextlib.closing(library().ArrayRecordReader(path, _NO_READAHEAD)) as reader:
            return reader.read(start, stop), []
    except RuntimeError as error:
        chunks = footer.chunks_of(start, stop)
        if len(chunks) == 1:
            return [], [(range(start, stop), str(error).partition(";")[0])]
    middle = int(footer.firsts[chunks[len(chunks) // 2]])
    before, after = _salvaged(path, footer, start, middle), _salvaged(path, footer, middle, stop)
    return before[0] + after[0], before[1] + after[1]


@functools.lru_cache(maxsize=64)
def _footer(file: File) -> riegeli.Footer:
    try:
        tail = riegeli.read_tail(file)
        with _local(file, tail, (0, 0)) as path:
            reader = library().ArrayRecordReader(path, _NO_READAHEAD)
            reader.close()
        return riegeli.parse(tail, file.size)
    except Error:
        raise
    except (ValueError, IndexError, RuntimeError, pa.ArrowException) as error:
        reason = f"the ArrayRecord file is damaged or cut short: its footer can't be read ({error})"
        raise DataError(reason, path=file.url) from None


@contextlib.contextmanager
def _local(file: File, tail: bytes, needed: Sequence[int]) -> Iterator[str]:
    """The library takes only paths, so a remote file gets a sparse copy of the needed bytes."""
    if file.store.is_local:
        file.random_access().close()  # So that a missing file is not taken for a damaged one.
        yield file.path
        return
    start, stop = needed
    with tempfile.NamedTemporaryFile(prefix="feedline-") as copy:
        copy.seek(start)
        copy.write(file.read(start, stop - start))
        copy.seek(file.size - len(tail))
        copy.write(tail)
        copy.flush()
        yield copy.name
