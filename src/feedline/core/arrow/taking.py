"""Taking rows from arrays of every type. Arrow can't from runs and views, however deep."""

from typing import TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from feedline.core.arrow.types import unencoded
from feedline.core.errors import SpecError

T = TypeVar("T", pa.Array, pa.RecordBatch)


ARROW_CANNOT_TAKE = (pa.ArrowNotImplementedError, pa.ArrowInvalid)


def taken_by_arrow(data: T, rows: NDArray[np.integer] | pa.Array) -> T:
    result: T = data.take(rows)
    result.validate()  # Where no runs are left, it makes malformed ones.
    return result


def taken(array: pa.Array, rows: NDArray[np.integer] | pa.Array) -> pa.Array:
    """As `Array.take`: a null among the rows gives a null."""
    try:
        return taken_by_arrow(array, rows)
    except ARROW_CANNOT_TAKE:
        rows, type = pa.array(rows).cast(pa.int64()), array.type
    if isinstance(array, pa.ExtensionArray):
        return pa.ExtensionArray.from_storage(type, taken(array.storage, rows))
    if isinstance(array, pa.StringViewArray | pa.BinaryViewArray):
        return array.cast(unencoded(type)).take(rows).cast(type)
    if isinstance(array, pa.RunEndEncodedArray):
        return _from_runs(array, rows)
    if isinstance(array, pa.StructArray):
        fields = [taken(array.field(index), rows) for index in range(type.num_fields)]
        valid = array.is_valid().take(rows).fill_null(False).buffers()[1]
        return pa.Array.from_buffers(type, len(rows), [valid], children=fields)
    if isinstance(array, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
        return _from_lists(array, rows)
    raise SpecError(f"Arrow can't take rows of {type}. Leave the column out")


def nulls(count: int, type: pa.DataType) -> pa.Array:
    """As `pa.nulls`, which gives runs inside other types a bitmap that they must not have."""
    if "run_end_encoded" not in str(type) or isinstance(type, pa.RunEndEncodedType):
        return pa.nulls(count, type)
    if isinstance(type, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(type, nulls(count, type.storage_type))
    array = pa.nulls(count, type)
    if isinstance(array, pa.DictionaryArray):
        return pa.DictionaryArray.from_arrays(array.indices, nulls(0, type.value_type))
    are_fields = pa.types.is_struct(type) or pa.types.is_union(type)
    inner = count * (1 if are_fields else getattr(type, "list_size", 0))
    children = [nulls(inner, type.field(index).type) for index in range(type.num_fields)]
    return pa.Array.from_buffers(
        type, count, array.buffers()[: type.num_buffers], children=children
    )


def without_nulls(array: pa.Array) -> pa.Array:
    try:
        return array.drop_null()
    except pa.ArrowNotImplementedError:
        return taken(array, np.flatnonzero(array.is_valid()))


def combined(column: pa.ChunkedArray) -> pa.Array:
    """As `combine_chunks`, which fails where offsets or dictionary indices don't reach."""
    if column.num_chunks == 1:
        return column.chunk(0)
    try:
        return column.combine_chunks()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        if column.nbytes < 2**31:
            raise SpecError(f"Arrow can't join rows of {column.type}: {error}") from None
        raise SpecError(
            "a column has over 2 GiB of text, or 2^31 list values, in the rows that are taken "
            "together, which its type can't hold. Cast it to large_string, large_binary or "
            "large_list, or take fewer rows, as with a smaller window="
        ) from None


def _from_runs(array: pa.RunEndEncodedArray, rows: pa.Array) -> pa.Array:
    runs = np.searchsorted(array.run_ends, rows.fill_null(0).to_numpy() + array.offset, "right")
    runs[np.asarray(rows.is_null())] = -1
    last = np.flatnonzero(np.diff(runs, append=-2))
    values = taken(array.values, pa.array(runs[last], mask=runs[last] < 0))
    try:
        ends = pa.array(last + 1).cast(array.type.run_end_type)
    except pa.ArrowInvalid:
        raise SpecError(f"{array.type} can't hold {len(rows)} rows. Decode it first") from None
    return pa.RunEndEncodedArray.from_arrays(ends, values, array.type)


def _from_lists(array: pa.Array, rows: pa.Array) -> pa.Array:
    """Arrow takes from lists of the values' positions, and the values follow."""
    type, own = array.type, array.type.num_buffers
    if pa.types.is_large_list(type):
        stand_in = pa.large_list(pa.int64())
    else:
        stand_in = pa.list_(pa.int64(), getattr(type, "list_size", -1))
    every = [pa.array(np.arange(len(array.values)))]
    buffers = array.buffers()[:own]
    places = pa.Array.from_buffers(stand_in, len(array), buffers, -1, array.offset, every).take(
        rows
    )
    values = [taken(array.values, places.values)]
    return pa.Array.from_buffers(type, len(rows), places.buffers()[:own], children=values)
