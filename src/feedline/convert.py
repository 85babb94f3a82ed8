"""One batch at a time: Arrow data or serialized records to tensors."""

import pyarrow as pa

from feedline import backends
from feedline.errors import SpecError
from feedline.layouts import Batch, Collator, Tensors


def to_tensors(
    record_batch: pa.RecordBatch | pa.Table, tensors: Tensors = None, *, backend: str = "numpy"
) -> Batch:
    """All the rows as one batch. With no `tensors`, each column gets the layout of its type.

    >>> to_tensors(pa.record_batch({"tags": [[1, 2], []]})).tags.to_list()
    [[1, 2], []]
    """
    if isinstance(record_batch, pa.Table):
        columns = [column.combine_chunks() for column in record_batch.columns]
        record_batch = pa.record_batch(columns, schema=record_batch.schema)
    if not isinstance(record_batch, pa.RecordBatch):
        raise SpecError(f"expected a pyarrow RecordBatch or Table; got {type(record_batch)}")
    collator, rows = Collator(record_batch.schema, tensors), record_batch.num_rows
    [outputs] = collator.assemble([collator.prepare(record_batch)], range(rows), max(rows, 1))
    return backends.load(backend).convert(outputs)
