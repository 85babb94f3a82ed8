"""Every kind of Arrow list, seen as row splits over values."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from feedline.columns.joining import one_array

Int64s = NDArray[np.int64]

_LISTS = (
    pa.ListType,  # Maps too.
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
)
_ENCODINGS = (pa.DictionaryType, pa.RunEndEncodedType)
_VIEWS = (pa.string_view(), pa.binary_view())


def decoded_type(type: pa.DataType) -> pa.DataType:
    """The type that `decoded` gives."""
    if isinstance(type, _ENCODINGS):
        return decoded_type(type.value_type)
    if isinstance(type, pa.BaseExtensionType):
        return decoded_type(type.storage_type)
    if isinstance(type, pa.MapType):
        return pa.list_(pa.struct([type.key_field, type.item_field]))
    return type


def decoded(array: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array with no outer encoding. A map becomes a list of structs."""
    if isinstance(array, pa.ChunkedArray):
        return decoded(one_array(array))
    if isinstance(array, pa.DictionaryArray):
        if array.type.value_type in _VIEWS:  # Arrow can't take from these.
            values = array.dictionary.cast(pa.large_binary()).take(array.indices)
            return values.cast(array.type.value_type)
        return decoded(array.dictionary_decode())
    if isinstance(array, pa.RunEndEncodedArray):
        return decoded(pc.run_end_decode(array))
    if isinstance(array, pa.ExtensionArray):
        return decoded(array.storage)
    if isinstance(array, pa.MapArray):
        return array.cast(decoded_type(array.type))
    return array


def is_list(type: pa.DataType) -> bool:
    """Whether `unnest` takes arrays of this type."""
    return isinstance(decoded_type(type), _LISTS)


def splits_of(lengths: NDArray[np.integer] | NDArray[np.bool_]) -> Int64s:
    """Where each of some consecutive runs starts, and where the last one ends."""
    splits = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=splits[1:])
    return splits


def unnest(array: pa.Array) -> tuple[Int64s, pa.Array]:
    """Removes one list level. Returns splits from 0 and values; a null list holds nothing."""
    array = decoded(array)
    values = array.flatten()
    if len(array) and isinstance(array, pa.ListArray | pa.LargeListArray):
        offsets = array.offsets.to_numpy().astype(np.int64, copy=False)
        if offsets[-1] - offsets[0] == len(values):  # No values lie under a null.
            return offsets - offsets[0] if offsets[0] else offsets, values
    return splits_of(pc.list_value_length(array).fill_null(0).to_numpy()), values


def flatten(array: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, Int64s]:
    """Removes every list level. Returns the values and, for each, the row that it came from.

    Null lists add nothing; null values stay. Dictionaries are decoded.

    >>> values, rows = flatten(pa.array([[[1], [], [2, 3]], None, [[4]]]))
    >>> values.to_pylist(), rows.tolist()
    ([1, 2, 3, 4], [0, 0, 0, 2])
    """
    rows = np.arange(len(array), dtype=np.int64)
    while is_list(array.type):
        splits, array = unnest(array)
        rows = np.repeat(rows, np.diff(splits))
    return decoded(array), rows
