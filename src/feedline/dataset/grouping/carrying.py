"""Rows in the few types that every sorting engine gives back exactly, and back again."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from feedline.core.arrow import casting
from feedline.core.arrow.types import is_time, usual_bytes, with_children
from feedline.core.errors import SpecError
from feedline.dataset.steps.keys import refuse_missing
from feedline.program.native_types import computed_type
from feedline.sources import Rows

PLACE = "place"
"""The column that has each row's place in the files, by which ties are sorted."""

_BATCH_BYTES = 2 << 20
_INTEGERS = {16: pa.int16(), 32: pa.int32(), 64: pa.int64()}


@dataclass(frozen=True)
class Carrier:
    """Columns go by their numbers, since an engine may take names that differ in case for one."""

    given: pa.Schema
    by: Sequence[str]
    order_by: Sequence[str]

    def __post_init__(self) -> None:
        for field in self.plain:
            is_unordered = pa.types.is_decimal(field.type) or field.type == pa.float16()
            is_refused = is_unordered and field.name in self.order_by
            if is_refused or (field.name in self.sorted_by and field.type.num_fields):
                raise SpecError(
                    f"rows can't be grouped or ordered by {field.name!r}, which holds "
                    f"{field.type}. Give a column of integers, floats, text or times"
                )
            if "union<" in str(field.type) or "interval" in str(field.type):
                raise SpecError(f"{field.name!r} holds {field.type}, which can't be grouped")

    @property
    def sorted_by(self) -> list[str]:
        return [*self.by, *self.order_by]

    @cached_property
    def plain(self) -> pa.Schema:
        """The schema without encodings."""
        return pa.schema(field.with_type(computed_type(field.type)) for field in self.given)

    @cached_property
    def schema(self) -> pa.Schema:
        types = (_carried(_without_null_type(type)) for type in self.plain.types)
        return pa.schema((f"c{at}", type) for at, type in enumerate(types))

    @property
    def rows_in_a_batch(self) -> int:
        return max(_BATCH_BYTES // sum(map(usual_bytes, self.plain.types)), 1)

    @property
    def order(self) -> list[str]:
        return [*(f"c{self.plain.get_field_index(name)}" for name in self.sorted_by), PLACE]

    def packed(self, rows: Rows) -> pa.RecordBatch:
        columns = []
        for field, column, type in zip(
            self.plain, rows.batch.columns, self.schema.types, strict=True
        ):
            column = casting.cast(column, field.type)
            if field.name in self.sorted_by:
                refuse_missing(column, field.name, "grouped")
            columns.append(casting.cast(column, _without_null_type(field.type)).view(type))
        return pa.record_batch(columns, self.schema)

    def unpacked(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        columns = (
            casting.cast(batch[name], carried).view(_without_null_type(type))
            for name, carried, type in zip(
                self.schema.names, self.schema.types, self.plain.types, strict=True
            )
        )
        plain = map(casting.cast, columns, self.plain.types)
        return pa.record_batch(list(plain), self.plain)


def numbered(
    batch: pa.RecordBatch, first: int, dtype: type[np.integer] = np.int64
) -> pa.RecordBatch:
    return batch.append_column(PLACE, pa.array(np.arange(first, first + len(batch), dtype=dtype)))


def _without_null_type(type: pa.DataType) -> pa.DataType:
    return pa.int8() if pa.types.is_null(type) else with_children(type, _without_null_type)


def _carried(type: pa.DataType) -> pa.DataType:
    """A type with the same memory layout, which an engine leaves as it is."""
    if is_time(type) or type == pa.float16():
        return _INTEGERS[type.bit_width]
    if pa.types.is_decimal(type):
        return pa.binary(type.byte_width)
    if pa.types.is_string(type) or pa.types.is_large_string(type):
        return pa.binary() if pa.types.is_string(type) else pa.large_binary()
    if pa.types.is_struct(type):
        return pa.struct((f"f{at}", _carried(field.type)) for at, field in enumerate(type))
    if pa.types.is_map(type):
        return pa.list_(_carried(pa.struct([type.key_field, type.item_field])))
    return with_children(type, _carried)
