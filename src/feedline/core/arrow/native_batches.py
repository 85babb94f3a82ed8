"""Record batches on their way to and from native code, through Arrow's capsule interface."""

from functools import cached_property
from typing import Any, TypeAlias

import pyarrow as pa

from feedline import _native

NativeColumns = _native.ArrowBatch | _native.LazyBatch


class NativeBatch:
    """A batch that native code has made. PyArrow sees it only if Python asks for its columns."""

    def __init__(self, schema: pa.Schema, native: NativeColumns, num_rows: int) -> None:
        self.schema, self.native, self.num_rows = schema, native, num_rows

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self.schema.__arrow_c_schema__(), self.native.share()

    @cached_property
    def imported(self) -> pa.RecordBatch:
        return pa.record_batch(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return to_arrow, (self.imported,)


AnyBatch: TypeAlias = pa.RecordBatch | NativeBatch


def to_arrow(batch: AnyBatch) -> pa.RecordBatch:
    return batch.imported if isinstance(batch, NativeBatch) else batch


def decoding_seconds(batch: AnyBatch) -> float:
    """How long it took to decode a batch that was left undecoded until its first use."""
    is_lazy = isinstance(batch, NativeBatch) and isinstance(batch.native, _native.LazyBatch)
    return float(batch.native.seconds) if is_lazy else 0.0  # type: ignore[union-attr]


def to_native(batch: AnyBatch) -> NativeColumns:
    if isinstance(batch, NativeBatch):
        return batch.native
    return _native.ArrowBatch(batch.__arrow_c_array__()[1])
