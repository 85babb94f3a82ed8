"""Arrow to Examples and SequenceExamples."""

import dataclasses
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline import _native
from feedline.core.arrow.lists import Int64s, decoded, decoded_type, is_list, row_of, unnest
from feedline.core.errors import DataError, DataWarning, SpecError
from feedline.sources.records.records import Records
from feedline.sources.records.wire_features import (
    LIST,
    SCALAR,
    STEPS,
    ValueKind,
    WireFeature,
    is_feature_list,
)


def encode_examples(batch: Any) -> list[bytes]:
    """A record for each row of a RecordBatch or Table: a SequenceExample if it has lists of lists.

    A null is a feature with no kind. Floats are rounded to 32 bits, with a warning if one changes.

    >>> encode_examples(pa.record_batch({"a": [[1, 2]]}))[0].hex()
    '0a0d0a0b0a016112061a040a020102'

    Args:
        batch: The rows. They become a list of bytes.
    """
    if not isinstance(batch, pa.RecordBatch | pa.Table):
        raise SpecError(f"expected a RecordBatch or a Table; got {type(batch).__name__}")
    records, rounded = ExampleEncoder(batch.schema)(batch)
    warn_of_rounding(rounded)
    return list(records.to_arrow().to_pylist())


def warn_of_rounding(columns: Iterable[str]) -> None:
    if names := sorted(columns):
        message = f"Examples hold 32-bit floats, so values of {names} have been rounded"
        warnings.warn(message, DataWarning, stacklevel=3)


class ExampleEncoder:
    """A struct column stands for its fields, which must be feature lists."""

    def __init__(self, schema: pa.Schema) -> None:
        self._features = [feature for field in schema for feature in _features_in(field)]
        keys = [(feature.key, feature.depth == STEPS) for feature in self._features]
        if len(set(keys)) < len(keys):
            twice = next(key for key in keys if keys.count(key) > 1)[0]
            raise SpecError(f"two features would have the name {twice!r}. Rename one")

    def __call__(self, batch: pa.RecordBatch | pa.Table) -> tuple[Records, set[str]]:
        """The records, and the features in which a float was rounded."""
        columns = [
            part
            for column in map(decoded, batch.columns)
            for part in (column.flatten() if pa.types.is_struct(column.type) else [column])
        ]
        rounded: set[str] = set()
        lists = [_wire(*pair, rounded) for pair in zip(columns, self._features, strict=True)]
        # A batch of no columns would not keep its number of rows.
        lists.append(pa.nulls(batch.num_rows))
        _, capsule = pa.record_batch(lists, [""] * len(lists)).__arrow_c_array__()
        features = [feature.native for feature in self._features]
        return Records.packed(*_native.encode_examples(capsule, features)), rounded


def _features_in(field: pa.Field) -> Sequence[WireFeature]:
    if not pa.types.is_struct(type := decoded_type(field.type)):
        feature = WireFeature.of(field)
        # A ranking list's column has one value, or none, in each step.
        one_a_step = is_feature_list(field) and feature.depth == LIST
        return [dataclasses.replace(feature, depth=STEPS) if one_a_step else feature]
    features = [feature for child in type for feature in _features_in(child)]
    if any(f.depth != STEPS for f in features) or any(pa.types.is_struct(c.type) for c in type):
        raise SpecError(
            f"an Example can't hold the struct {field.name!r}, unless all its fields are lists of "
            "lists. Make columns of its fields with map(), or write Parquet or IPC"
        )
    return features


def _wire(column: pa.Array, feature: WireFeature, rounded: set[str]) -> pa.Array:
    """As the kernel takes it: one list level, or two for a feature list, over the wire's type."""
    levels: list[tuple[Int64s, pa.Array]] = []
    while is_list(column.type):
        splits, values = unnest(column)
        levels.append((splits, decoded(column)))
        column = values
    column = decoded(column)

    def refuse(wrong: pa.Array, reason: str) -> None:
        if (row := pc.index(wrong, True).as_py()) >= 0:
            for splits, _ in reversed(levels):
                row = row_of(splits, row)
            raise DataError(reason, record=row, feature=feature.key)

    single = feature.depth == SCALAR or len(levels) < feature.depth
    if column.null_count and not single:
        refuse(column.is_null(), "a list of an Example can't hold a null. Fill it or leave it out")
    if column.type == pa.uint64():
        too_large = pc.greater(column, pa.scalar(2**63 - 1, pa.uint64()))
        refuse(too_large, "an Example holds no integer above 2**63 - 1. Write it as text")
    if pa.types.is_temporal(column.type):
        column = column.view(f"int{column.type.bit_width}")
    values = column.cast(feature.kind.type)
    if column.type == pa.float64():
        lost = pc.and_(pc.is_inf(values), pc.is_finite(column))
        refuse(lost, "the number is too large for the 32-bit floats of an Example")
        if pc.any(pc.and_(pc.not_equal(values, column), pc.is_finite(column))).as_py():
            rounded.add(feature.key)
    if single:
        levels.append((np.arange(len(values) + 1), values))
    for number, (splits, level) in enumerate(reversed(levels)):
        kindless = feature.kind == ValueKind.NONE and not number
        nulls = pa.array(np.ones(len(level), bool)) if kindless else None
        mask = level.is_null() if level.null_count else None
        values = pa.LargeListArray.from_arrays(
            splits, values, mask=mask if nulls is None else nulls
        )
    return values
