"""Record batches on their way to and from native code, as Arrow's C structs.

Taking 40 columns into PyArrow and out again costs a request more than its features do. Half of
that is for the schema, which both sides know, so it stays behind: only PyArrow's calls by
address allow that.
"""

from dataclasses import dataclass
from typing import TypeAlias

import pyarrow as pa

from feedline import _native


@dataclass(slots=True)
class Exported:
    """A batch that native code has made, and that may go on to native code as it is."""

    schema: pa.Schema
    num_rows: int
    capsule: object
    """Of the array. Importing it uses it up."""
    schema_capsule: object = None
    """One that many batches share, and that is only read."""


AnyBatch: TypeAlias = pa.RecordBatch | Exported


def from_capsule(capsule: object, schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch._import_from_c(_native.address_of(capsule), schema)


def to_capsule(batch: pa.RecordBatch) -> object:
    capsule = _native.empty_capsule()
    batch._export_to_c(_native.address_of(capsule))
    return capsule


def imported(rows: AnyBatch) -> pa.RecordBatch:
    return from_capsule(rows.capsule, rows.schema) if isinstance(rows, Exported) else rows


def capsules(rows: AnyBatch) -> tuple[object, object]:
    """The schema and the array, for native code to read."""
    if isinstance(rows, Exported):
        return rows.schema_capsule, rows.capsule
    schema, array = rows.__arrow_c_array__()
    return schema, array
