"""The 96-bit timestamps of Spark, Hive and Impala, which no Arrow type holds in full.

Arrow wraps them round to fit nanoseconds, or cuts them to microseconds, both without a word. So
they are read in both ways, and each reading shows where the other is wrong.
"""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from feedline.core.arrow.lists import Int64s, flatten
from feedline.core.errors import DataError
from feedline.sources.rows import Rows


def exact(rows: Rows, in_microseconds: pa.RecordBatch) -> Rows:
    """Each of those columns in a unit that holds its values. `rows` has them in nanoseconds."""
    batch, faults = rows.batch, []
    for field, column in zip(in_microseconds.schema, in_microseconds.columns, strict=True):
        far, fine = misread_rows(batch[field.name], column)
        if len(far):
            batch = batch.set_column(batch.schema.get_field_index(field.name), field, column)
            reason = (
                "this time has nanoseconds, and the column has times before 1677 or after 2262. "
                "No Arrow type holds both. Leave the column out with columns="
            )
            faults += [DataError(reason, record=row, feature=field.name) for row in fine.tolist()]
    return rows.holding(batch).without(faults) if faults else rows.holding(batch)


def misread_rows(in_nanoseconds: pa.Array, in_microseconds: pa.Array) -> tuple[Int64s, Int64s]:
    """The rows that are too far from 1970 for nanoseconds, and those too fine for microseconds."""
    far, fine = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for nanos, micros, rows in _times(in_nanoseconds, in_microseconds):
        far.append(rows[np.abs(nanos // 1000 - micros) > 1])
        fine.append(rows[nanos != micros * 1000])  # Both sides wrap alike.
    return np.concatenate(far), np.concatenate(fine)


def _times(one: pa.Array, other: pa.Array) -> Iterator[tuple[Int64s, Int64s, Int64s]]:
    """Both readings of the times at any depth, and the row of each."""
    (one, rows), (other, _) = flatten(one), flatten(other)
    if pa.types.is_struct(one.type):
        for children in zip(one.flatten(), other.flatten(), strict=True):
            yield from ((nanos, micros, rows[at]) for nanos, micros, at in _times(*children))
    elif one.type != other.type:
        nanos, micros = (each.cast(pa.int64()).fill_null(0).to_numpy() for each in (one, other))
        yield nanos, micros, rows
