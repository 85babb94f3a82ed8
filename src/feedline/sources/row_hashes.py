"""64 bits for each row of any types, which equal rows of one schema share."""

import numpy as np
import pyarrow as pa

from feedline import _native
from feedline.core.arrow.lists import decoded, fields_of, is_list, unnest
from feedline.core.arrow.texts import is_text
from feedline.runtime.randomness import UInt64s, mixed
from feedline.sources.records.records import Records


def row_hashes(batch: pa.RecordBatch) -> UInt64s:
    return _combined(batch.columns, len(batch))


def _combined(columns: list[pa.Array], rows: int) -> UInt64s:
    bits = np.zeros(rows, np.uint64)
    for column in columns:
        bits = mixed(_hashes(column), bits)
    return bits


def _hashes(column: pa.Array) -> UInt64s:
    array = decoded(column)
    if array.null_count == len(array):
        return np.zeros(len(array), np.uint64)
    if is_list(array.type):
        splits, values = unnest(array)
        places = np.arange(len(values)) - np.repeat(splits[:-1], np.diff(splits))
        sums = np.zeros(len(values) + 1, np.uint64)
        np.cumsum(mixed(places + 1, _hashes(values)), out=sums[1:])
        bits = np.diff(sums[splits])
    elif pa.types.is_struct(array.type):
        bits = _combined(fields_of(array), len(array))
    else:
        if pa.types.is_boolean(array.type):
            array = array.cast(pa.int8())
        if not is_text(array.type):
            array = array.view(pa.binary(array.type.byte_width))
        bits = _native.fingerprints(Records.of(array.cast(pa.large_binary()).fill_null(b"")).native)
    return np.where(np.asarray(array.is_valid()), mixed(bits, 1), np.uint64(0))
