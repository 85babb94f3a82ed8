"""Joining Arrow data, also where its parts have dictionaries that Arrow can't merge."""

import weakref
from collections.abc import Sequence

import pyarrow as pa

from feedline.core.arrow.batches import no_columns
from feedline.core.arrow.casting import CAST_ERRORS, cast
from feedline.core.arrow.taking import combined
from feedline.core.arrow.types import roomy, unencoded
from feedline.core.errors import SpecError


def one_array(column: pa.ChunkedArray) -> pa.Array:
    """Narrow dictionary indices or run ends are widened if they can't number the result."""
    try:
        return combined(column)
    except SpecError:
        if (plain := unencoded(column.type)) == column.type:
            raise
    values = combined(pa.chunked_array([cast(chunk, plain) for chunk in column.chunks], plain))
    try:
        return cast(values, column.type)
    except pa.ArrowInvalid:
        return cast(values, roomy(column.type))


def one_batch(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    if len(batches) == 1:
        return batches[0]
    try:
        return pa.concat_batches(batches)
    except CAST_ERRORS:
        return as_batch(pa.Table.from_batches(batches))


class Joiner:
    """As `one_batch`, but it keeps its last result until one of those batches is freed."""

    def __init__(self) -> None:
        self._last: dict[tuple[int, ...], tuple[pa.RecordBatch, object]] = {}

    def __call__(self, batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
        if len(batches) == 1:
            return batches[0]
        last, key = self._last, tuple(map(id, batches))
        if not (found := last.get(key)):
            last.clear()
            watchers = [weakref.ref(batch, lambda _: last.pop(key, None)) for batch in batches]
            found = last[key] = one_batch(batches), watchers
        return found[0]


def as_batch(table: pa.Table) -> pa.RecordBatch:
    if not table.num_columns:
        return no_columns(table.num_rows)
    columns = [one_array(column) for column in table.columns]
    fields = (field.with_type(c.type) for field, c in zip(table.schema, columns, strict=True))
    return pa.RecordBatch.from_arrays(columns, schema=pa.schema(fields, table.schema.metadata))
