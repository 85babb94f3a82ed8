"""Finding columns by name, and struct fields by path."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa

from feedline.core.arrow.lists import Int64s, decoded, field_of, flatten, splits_of
from feedline.core.arrow.taking import taken
from feedline.core.descriptions import suggest
from feedline.core.errors import DataError


def column(batch: pa.RecordBatch, name: str, *, required: bool = True) -> pa.Array | None:
    """The column of that name.

    Args:
        batch: The RecordBatch to look in.
        name: The column's name.
        required: Whether an absent column is a KeyError. If not, it gives None.
    """
    found = batch.schema.get_all_field_indices(name)
    if len(found) > 1:
        raise DataError(f"{len(found)} columns have this name. Rename all but one", feature=name)
    if found:
        return batch.column(found[0])
    if required:
        raise KeyError(f"no column {suggest(name, batch.schema.names)}")
    return None


def select(batch: pa.RecordBatch, names: Iterable[str]) -> pa.RecordBatch:
    """The named columns, in the order asked for. The number of rows stays, even with none.

    Args:
        batch: The RecordBatch to take them from.
        names: The columns' names. Unknown ones are skipped.
    """
    find = batch.schema.get_all_field_indices
    return batch.select([index for name in names for index in find(name)])


def lookup(
    batch: pa.RecordBatch, path: str | Sequence[str], *, wrap_struct: bool = True
) -> tuple[pa.Array, Int64s]:
    """The array at a column's name and its struct fields, and the row of each element.

    Lists above a struct are flattened on the way down; the last array is not. A null struct makes
    its fields null.

    Args:
        batch: The RecordBatch to look in.
        path: A column's name, or a list of it and the fields below it.
        wrap_struct: Whether a bare struct at the path's end comes in lists of one.
    """
    steps = [path] if isinstance(path, str) else list(path)
    if not steps:
        raise KeyError("the path is empty")
    array: pa.Array = column(batch, steps[0])
    rows = np.arange(batch.num_rows, dtype=np.int64)
    for step in steps[1:]:
        structs, parents = flatten(array)
        if not pa.types.is_struct(structs.type):
            raise KeyError(f"the path {steps} goes on to {step!r} past {structs.type} values")
        if structs.type.get_field_index(step) < 0:
            raise KeyError(f"no field {suggest(step, structs.type.names)}")
        array, rows = field_of(structs, structs.type.get_field_index(step)), rows[parents]
    if wrap_struct and pa.types.is_struct(array.type):
        present = decoded(array).is_valid()
        splits = splits_of(present.to_numpy(zero_copy_only=False))
        array = pa.LargeListArray.from_arrays(
            splits, taken(array, np.flatnonzero(present)), mask=array.is_null()
        )
    return array, rows
