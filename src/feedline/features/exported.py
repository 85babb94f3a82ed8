"""Record batches that native code has made, and that may go on to native code as they are.

Taking 40 columns into PyArrow and out again costs a request more than its features do.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import pyarrow as pa


@dataclass(slots=True)
class Exported:
    schema: pa.Schema
    num_rows: int
    capsule: object
    """Of the array. Importing it uses it up."""
    schema_capsule: object = None
    """One that many batches share, and that is only read."""

    def __arrow_c_array__(self, requested_schema: Any = None) -> tuple[object, object]:
        return self.schema.__arrow_c_schema__(), self.capsule


Rows: TypeAlias = pa.RecordBatch | Exported


def imported(rows: Rows) -> pa.RecordBatch:
    return pa.record_batch(rows) if isinstance(rows, Exported) else rows


def capsules(rows: Rows) -> tuple[object, object]:
    """The schema and the array, for native code to read."""
    if isinstance(rows, Exported):
        return rows.schema_capsule, rows.capsule
    schema, array = rows.__arrow_c_array__()
    return schema, array
