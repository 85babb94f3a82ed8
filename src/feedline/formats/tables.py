"""What the formats that hold Arrow data have in common."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from feedline.columns.joining import one_batch
from feedline.formats.base import Projection, unseen_column
from feedline.formats.blocks import Span
from feedline.formats.files import File
from feedline.formats.rows import Rows, no_columns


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
                raise file.changed(f"it ends at row {end}, before row {stop}")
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
