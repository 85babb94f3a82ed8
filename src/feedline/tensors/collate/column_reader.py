"""Reads a column, or a field inside it, whatever its Arrow encoding."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from feedline import _native
from feedline.core.arrow import casting, decimals
from feedline.core.arrow.lists import decoded, decoded_type, field_of, is_list, splits_of, unnest
from feedline.core.arrow.texts import plain
from feedline.core.descriptions import suggest
from feedline.core.errors import SpecError
from feedline.core.needs import FEATURE_LIST
from feedline.tensors.collate import dtypes
from feedline.tensors.collate.dtypes import BYTES, NumPyType
from feedline.tensors.collate.jagged import Jagged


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


class ColumnReader:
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
        is_whole = pa.types.is_decimal(self.type) and self.type.scale <= 0
        if is_whole and wanted is not None and dtypes.kind(wanted) == "integers":
            stored = wanted
        self._may_round = wanted is not None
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
    ) -> "ColumnReader":
        """A source for a role that fixes the dtype, such as ids."""
        source = cls(schema, path, dtype, cast=True)
        if (found := dtypes.kind(source.stored)) not in kinds:
            raise SpecError(f"{source.feature!r} holds {found}, not {kinds[0]}. {remedy}")
        return source

    @property
    def has_steps(self) -> bool:
        """Whether it is a feature list, or a field of the struct that holds those."""
        field = self.field
        if len(self.path) == 2 and pa.types.is_struct(field.type):
            field = field.type.field(self.path[1])
        return FEATURE_LIST in (field.metadata or ())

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
                array = decoded(field_of(array, array.type.get_field_index(step)))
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

    def _cast(self, array: pa.Array, jagged: Jagged, type: pa.DataType) -> pa.Array:
        convert = partial(casting.cast, type=type, rule=casting.as_declared)
        try:
            return convert(array)
        except casting.CAST_ERRORS:
            index = casting.first_misfit(array, convert)
        found = array[index].as_py()
        shown = repr(found[:80]) if isinstance(found, str | bytes) else found
        raise jagged.error(self.depth, index, f"{shown} does not fit {self.dtype}")

    def _refuse_rounded_units(self, array: pa.Array, jagged: Jagged) -> None:
        """Nobody asked for floats, and decimals too large for float64 to count are likely ids."""
        floats = decimals.to_floats(array).to_numpy()
        for index in np.flatnonzero(np.abs(floats) >= 2**53).tolist():
            if (value := array[index].as_py()) != float(floats[index]):
                remedy = "Give an integer dtype= with cast=True, or dtype='float64' to round it"
                raise jagged.error(self.depth, index, f"{value} does not fit float64. {remedy}")

    def _read_values(self, array: pa.Array, jagged: Jagged) -> None:
        if self.dtype is BYTES:
            text = array if self.stored is BYTES else array.cast(pa.large_string())
            jagged.owner = owner = text.cast(pa.large_binary())
            jagged.values = dtypes.views(owner)
            return
        is_decimal = pa.types.is_decimal(array.type)
        if is_decimal and not self._may_round:
            self._refuse_rounded_units(array, jagged)
        if is_decimal or self.stored is BYTES:
            array = self._cast(plain(array), jagged, pa.from_numpy_dtype(self.dtype))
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
