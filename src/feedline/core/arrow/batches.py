"""Making record batches, also of no columns or no rows."""

import functools
from collections.abc import Sequence

import pyarrow as pa

from feedline.core.arrow.lists import Int64s
from feedline.core.arrow.taking import ARROW_CANNOT_TAKE, nulls, taken, taken_by_arrow

_NO_COLUMNS = pa.record_batch([pa.Array.from_buffers(pa.null(), 1 << 62, [None])], [""]).select([])


def take(batch: pa.RecordBatch, rows: Int64s) -> pa.RecordBatch:
    """`RecordBatch.take`, also for no columns and for the types that Arrow can't take from."""
    if not batch.num_columns:
        return no_columns(len(rows))
    try:
        return taken_by_arrow(batch, rows)
    except ARROW_CANNOT_TAKE:
        return batch_of([taken(column, rows) for column in batch.columns], batch.schema, len(rows))


@functools.lru_cache(1024)
def no_columns(rows: int) -> pa.RecordBatch:
    return _NO_COLUMNS.slice(0, rows)


def batch_of(columns: Sequence[pa.Array], schema: pa.Schema, rows: int) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(columns, schema=schema) if columns else no_columns(rows)


def empty_batch(schema: pa.Schema) -> pa.RecordBatch:
    return batch_of([nulls(0, field.type) for field in schema], schema, 0)
