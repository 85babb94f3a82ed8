"""The feature specs of `tf.io` as layouts, recognised without importing TensorFlow."""

from typing import Any

from feedline.tensors.layouts.base import Layout
from feedline.tensors.layouts.dense import Dense
from feedline.tensors.layouts.padded import Padded
from feedline.tensors.layouts.ragged import Ragged
from feedline.tensors.layouts.sparse import Sparse, VarLen

_PARTITIONS = {
    "RowLengths": "row_lengths",
    "RowSplits": "row_splits",
    "RowStarts": "row_starts",
    "RowLimits": "row_limits",
    "ValueRowIds": "value_rowids",
}


def from_tf_spec(spec: Any) -> Layout | None:
    """The layout that parses as `spec` does, or None if it is no feature spec."""
    match type(spec).__name__:
        case "FixedLenFeature":
            return Dense(dtype=spec.dtype, shape=_listed(spec.shape), default=spec.default_value)
        case "FixedLenSequenceFeature":
            return Padded(
                dtype=spec.dtype,
                shape=_listed(spec.shape),
                pad=spec.default_value,
                allow_missing=spec.allow_missing,
            )
        case "VarLenFeature":
            return VarLen(dtype=spec.dtype)
        case "SparseFeature":
            return Sparse(
                spec.value_key,
                index_columns=_listed(spec.index_key),
                shape=_listed(spec.size),
                dtype=spec.dtype,
                already_sorted=spec.already_sorted,
            )
        case "RaggedFeature":
            return Ragged(
                spec.value_key,
                dtype=spec.dtype,
                partitions=[_partition(partition) for partition in spec.partitions],
                splits_dtype=spec.row_splits_dtype,
            )
    return None


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | int) else list(given)


def _partition(partition: Any) -> dict[str, Any]:
    if hasattr(partition, "length"):
        return {"uniform": partition.length}
    return {_PARTITIONS[type(partition).__name__]: partition.key}
