"""Reads a column, or a field inside it, whatever its Arrow encoding."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline import _native
from feedline._descriptions import suggest
from feedline.columns.lists import decoded, decoded_type, is_list, splits_of, unnest
from feedline.columns.texts import plain
from feedline.errors import DataError, SpecError
from feedline.layouts import dtypes
from feedline.layouts.dtypes import BYTES, NumPyType
from feedline.layouts.jagged import Jagged


def find_type(schema: pa.Schema, path: Sequence[str]) -> tuple[list[pa.DataType], pa.DataType]:
    """The list types on the way down a path, and what lies under the last of them."""
    lists = []
    type = pa.struct(schema.field(index) for index in schema.get_all_field_indices(path[0]))
    for position, step in enumerate(path):
        if pa.types.is_null(type):
            break
        if not pa.types.is_struct(type):
            raise SpecError(f"no field {step!r}: {path[position - 1]!r} holds values of {type}")
        found, what = type.get_all_field_indices(step), "field" if position else "column"
        if len(found) > 1:
            raise SpecError(f"{len(found)} {what}s are named {step!r}. Rename all but one")
        if not found:
            raise SpecError(f"no {what} {suggest(step, (type if position else schema).names)}")
        type = decoded_type(type.field(found[0]).type)
        while is_list(type):
            lists.append(type)
            type = decoded_type(type.value_type)
    return lists, type


class Source:
    """The values at a path, as one dtype. A plain value counts as a list of one."""

    def __init__(
        self,
        schema: pa.Schema,
        path: Sequence[str],
        dtype: str | None = None,
        *,
        cast: bool = False,
        untyped: NumPyType = dtypes.FLOAT32,
    ) -> None:
        """`untyped` is the dtype for a column of Arrow's null type, if `dtype` is None."""
        self.path = path
        self.feature = ".".join(path)
        self.lists, self.type = find_type(schema, path)
        self.depth = max(len(self.lists), 1)
        self._column = schema.get_field_index(path[0])
        self.field = schema.field(self._column)
        self.is_untyped = pa.types.is_null(self.type)
        if pa.types.is_struct(self.type):
            example = [*path, *self.type.names[:1]]
            raise SpecError(f"{self.feature!r} holds structs. Name a field, as in {example}")
        wanted = None if dtype is None else dtypes.named(dtype)
        stored = dtypes.natural(self.type)
        if stored is None and not self.is_untyped:
            raise SpecError(f"{self.feature!r} holds {self.type}, which no tensor can")
        if stored is None:
            stored = untyped if wanted is None else wanted
        self.stored: NumPyType = stored
        self.dtype: NumPyType = stored if wanted is None else wanted
        if dtypes.kind(self.stored) != dtypes.kind(self.dtype) and not cast:
            raise SpecError(
                f"{self.feature!r} holds {dtypes.kind(self.stored)}, but the dtype is {dtype}. "
                "Change the dtype, or give cast=True"
            )

    @classmethod
    def of_kinds(
        cls, schema: pa.Schema, path: Sequence[str], dtype: str, kinds: Sequence[str], remedy: str
    ) -> "Source":
        """A source for a role that fixes the dtype, such as ids."""
        source = cls(schema, path, dtype, cast=True)
        if (found := dtypes.kind(source.stored)) not in kinds:
            raise SpecError(f"{source.feature!r} holds {found}, not {kinds[0]}. {remedy}")
        return source

    def deepen(self, depth: int) -> None:
        """Nulls of no type stand for missing lists as well as for missing values."""
        if self.is_untyped:
            self.depth = max(self.depth, depth)

    def shortcut(
        self, slot: int, count: int | None = None, fill: bytes | None = None
    ) -> _native.Shortcut | None:
        """How to read this natively, if it is numbers in ordinary lists or in none."""
        type, large = self.field.type, []
        while pa.types.is_list(type) or pa.types.is_large_list(type):
            large.append(pa.types.is_large_list(type))
            type = type.value_type
        if not (pa.types.is_integer(type) or pa.types.is_floating(type)):
            return None
        stored, wanted = ((dtype.kind, dtype.itemsize) for dtype in (self.stored, self.dtype))
        return _native.Shortcut(slot, self._column, large, stored, wanted, count, fill)

    def read(self, batch: pa.RecordBatch) -> Jagged:
        jagged = Jagged(self.feature, [], np.empty(0, self.dtype))
        array = decoded(batch.column(self._column))
        for step in (*self.path[1:], None):
            while is_list(array.type):
                array = decoded(_descend(jagged, array))
            if step is not None and not pa.types.is_null(array.type):
                array = decoded(pc.struct_field(array, [array.type.get_field_index(step)]))
        while len(jagged.levels) < self.depth:
            array = _descend(jagged, array)
        if array.null_count:
            jagged.refuse(
                self.depth,
                np.asarray(array.is_null()),
                lambda _: "found a null among a list's values. Fill or drop it in an earlier step",
            )
        if len(array):
            self._read_values(array, jagged)
        return jagged

    def _read_values(self, array: pa.Array, jagged: Jagged) -> None:
        if self.dtype is BYTES:
            text = array if self.stored is BYTES else array.cast(pa.large_string())
            jagged.owner = owner = text.cast(pa.large_binary())
            jagged.values = dtypes.views(owner)
            return
        if self.stored is BYTES:
            try:
                array = array.cast(pa.large_string()).cast(pa.from_numpy_dtype(self.dtype))
            except pa.ArrowInvalid as error:
                raise DataError(str(error), feature=self.feature) from None
        elif pa.types.is_decimal(array.type):
            array = array.cast(pa.float64())
        elif pa.types.is_temporal(array.type):
            array = array.view(pa.from_numpy_dtype(self.stored))
        stored = array.to_numpy(zero_copy_only=False)
        jagged.values, lost = dtypes.convert(stored, self.dtype)
        if lost is not None:
            raise jagged.error(self.depth, lost, f"{stored[lost]} does not fit {self.dtype}")


def _descend(jagged: Jagged, array: pa.Array) -> pa.Array:
    """Adds the level that `array` makes, and returns its elements."""
    if not jagged.levels and array.null_count:
        jagged.missing = np.asarray(array.is_null())
    if is_list(array.type):
        splits, array = unnest(array)
    elif array.null_count:
        splits = splits_of(np.asarray(array.is_valid()))
        array = plain(array).drop_null()
    else:
        splits = np.arange(len(array) + 1, dtype=np.int64)
    jagged.levels.append(splits)
    return array
