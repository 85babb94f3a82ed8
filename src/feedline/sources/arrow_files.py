"""What the formats that hold Arrow data have in common."""

import contextlib
import itertools
import struct
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from feedline.core.arrow.batches import no_columns
from feedline.core.arrow.joining import one_batch
from feedline.core.errors import DAMAGE_REMEDY, DataError, Error, StorageError
from feedline.sources.blocks import Span
from feedline.sources.protocol import Projection, unseen_column
from feedline.sources.rows import Rows
from feedline.storage.files import File


@contextlib.contextmanager
def reporting(
    format: str, file: File, record: Callable[[], int | None] = lambda: None
) -> Iterator[None]:
    """Tells a failure of one of Arrow's readers as the file's fault, or else as the storage's."""
    try:
        yield
    except Error:
        raise
    except (pa.ArrowException, OSError, ValueError, IndexError, struct.error) as error:
        cause = " ".join(str(error).split())
        # Arrow raises OSError for damage too, but then no system call has failed.
        if getattr(error, "errno", None):
            raise StorageError(f"{file.url} can't be read: {cause}") from error
        if isinstance(error, MemoryError):
            # A damaged size asks for too much as well, but a lack of memory must not be skipped.
            raise StorageError(
                f"{file.url} can't be read: either it is damaged, or memory has run out ({cause})"
            ) from error
        reason = f"the {format} file is damaged or cut short ({cause}). {DAMAGE_REMEDY}"
        if isinstance(error, NotImplementedError):
            reason = f"the {format} file is damaged, or needs a newer pyarrow ({cause})"
        raise DataError(reason, path=file.url, record=record()) from None


def check_names(schema: pa.Schema) -> None:
    """Raises `UnicodeError` for a name or a time zone that pyarrow would fail on later."""
    for field in schema:
        f"{field.name} {field.type}".encode()


def columns_to_read(file: File, held: Iterable[str], projection: Projection) -> list[str]:
    """Those of a file's columns that are asked for."""
    wanted, names = set(projection.schema.names), list(held)
    for name in names:
        if projection.known is not None and name not in projection.known:
            raise unseen_column(name, path=file.url)
    return [name for name in names if name in wanted]


def pieces_of(
    span: Span, batches: Iterable[pa.RecordBatch], first: int
) -> Iterator[Callable[[], Rows]]:
    """Cuts batches of any size as the span says. `first` is the record that they start with."""
    assert span.cuts is not None
    file, batches = span.block.file, iter(batches)
    held: list[pa.RecordBatch] = []
    end = first
    for start, stop in itertools.pairwise(span.cuts):
        while end < stop:
            if (batch := next(batches, None)) is None:
                raise ValueError(f"it ends at row {end}, before row {stop}")
            end += batch.num_rows
            held = [*held, batch] if end > start else []
        excess = sum(batch.num_rows for batch in held) - (end - start)
        held[0] = _sliced(held[0], excess, held[0].num_rows)
        last, kept = held[-1], held[-1].num_rows - (end - stop)
        yield partial(_joined, file, start, stop, [*held[:-1], _sliced(last, 0, kept)])
        held = [_sliced(last, kept, last.num_rows)] if end > stop else []


def _sliced(batch: pa.RecordBatch, start: int, stop: int) -> pa.RecordBatch:
    return batch if stop - start == batch.num_rows else batch.slice(start, stop - start)


def _joined(file: File, start: int, stop: int, parts: list[pa.RecordBatch]) -> Rows:
    if not parts[0].num_columns:
        parts = [no_columns(stop - start)]
    batch = one_batch(parts)
    return Rows(batch, file, np.arange(start, stop))
