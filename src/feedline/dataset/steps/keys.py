"""Hashes of key columns, which don't depend on how a format stores the values."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from feedline import _native
from feedline.core.arrow.lists import decoded, is_list, unnest
from feedline.core.arrow.taking import taken
from feedline.core.arrow.types import is_time
from feedline.core.errors import DataError, SpecError
from feedline.runtime.randomness import UInt64s, mixed
from feedline.sources.records.records import Records

_NULL = np.uint64(0x6E756C6C6B657921)


def key_column(batch: pa.RecordBatch, name: str) -> pa.Array:
    """A plain column of int64, float64 or binary. A list may hold one value, as in Examples."""
    column = decoded(batch[name])
    if is_list(column.type):
        splits, values = unnest(column)
        lengths = np.diff(splits)
        for row in np.flatnonzero(lengths > 1):
            reason = f"a key has at most 1 value in a row; found {lengths[row]}"
            raise DataError(reason, record=int(row), feature=name)
        column = taken(decoded(values), pa.array(splits[:-1], mask=lengths == 0))
    type, types = column.type, pa.types
    if is_time(type):
        column = column.view(pa.int64() if type.bit_width == 64 else pa.int32())
    if types.is_integer(column.type) or types.is_boolean(type) or types.is_null(type):
        return column.cast(pa.int64(), safe=False)
    if types.is_floating(type):
        return column.cast(pa.float64())
    try:
        return (column.cast(pa.string()) if types.is_decimal(type) else column).cast(
            pa.large_binary()
        )
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        raise SpecError(f"the column {name!r} of type {batch[name].type} can't be a key") from None


def first_of_each_key(keys: pa.RecordBatch) -> NDArray[np.bool_]:
    """Whether each row's key, which has no nulls, differs from that of the row before it."""
    begins = np.zeros(len(keys), bool)
    begins[:1] = True
    for key in (key_column(keys, name) for name in keys.schema.names):
        begins[1:] |= np.asarray(pc.not_equal(key[1:], key[:-1]))
    return begins


def refuse_missing(column: pa.Array, name: str, purpose: str) -> None:
    """A row without its key or its time has no place among events."""
    if column.null_count or pa.types.is_floating(column.type):
        for row in np.flatnonzero(pc.is_null(column, nan_is_null=True))[:1].tolist():
            found = "NaN" if column[row].is_valid else "null"
            raise DataError(
                f"found {found} where a key or a time is needed, so the row can't be {purpose}. "
                "Filter such rows out, or fill the value in an earlier step",
                record=row,
                feature=name,
            )


def hashes(keys: Sequence[pa.Array], salt: int) -> UInt64s:
    """64 bits for each row of some key columns."""
    combined = np.full(len(keys[0]), salt, np.uint64)
    for column in keys:
        if column.type == pa.large_binary():
            bits = _native.fingerprints(Records.of(column.fill_null(b"")).native)
        else:
            # Adding 0 turns -0.0 to 0.0.
            bits = (column.fill_null(0).to_numpy() + 0).view(np.uint64)
        if column.null_count:
            bits = np.where(column.is_null().to_numpy(zero_copy_only=False), _NULL, bits)
        combined = mixed(bits, combined)
    return combined
