"""Reads a column, or a field inside it, whatever its Arrow encoding."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from feedline.core.arrow import casting, decimals
from feedline.core.arrow.lists import decoded_type, is_list
from feedline.core.descriptions import suggest
from feedline.core.errors import DataError, SpecError
from feedline.core.needs import FEATURE_LIST
from feedline.program import casts, operations
from feedline.program.frame import Frame
from feedline.program.operations import as_lists, innermost
from feedline.program.python_operations import by_arrow, in_python
from feedline.program.values import Value
from feedline.tensors.collate import dtypes
from feedline.tensors.collate.checks import at_level, naming
from feedline.tensors.collate.dtypes import BYTES, NumPyType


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
        self.field = schema.field(path[0])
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

    def read(self, frame: Frame) -> Value:
        """Lists, `depth` deep, of values of the dtype. A missing row is null."""
        with naming(self.feature):
            column = self._found(frame)
            if not self.lists and self.depth == 1:
                return as_lists(self._converted(column))
            for level in range(len(self.lists), self.depth):
                column = at_level(column, level, as_lists)
            reason = "found a null among a list's values. Fill or drop it in an earlier step"
            refuse = partial(operations.refuse_null_values, reason=reason)
            return innermost(at_level(column, self.depth - 1, refuse), self._converted)

    def read_plain(self, frame: Frame) -> Value:
        """A value for each row, of a column that has no lists."""
        with naming(self.feature):
            return self._converted(self._found(frame))

    def _found(self, frame: Frame) -> Value:
        column = frame[self.path[0]]
        for name in self.path[1:]:
            column = innermost(column, partial(_field, name))
        return column

    def _converted(self, items: Value) -> Value:
        type = dtypes.arrow_type(self.dtype)
        if self.dtype is BYTES:
            text = items if self.stored is BYTES else casts.cast(items, pa.large_string())
            return casts.cast(text, type)
        if pa.types.is_decimal(items.type) and not self._may_round:
            items = in_python("check_decimals", _without_rounded_units, [items], items.type)
        items = casts.counted(items)
        if items.type == type or self.is_untyped:
            return casts.cast(items, type)
        if casts.is_native_number(items.type) and casts.is_native_number(type):
            return casts.convert(items, type, f"{{0}} does not fit {self.dtype}")
        return by_arrow("cast", self._cast, items, reason=self._misfit)

    def _cast(self, array: pa.Array) -> pa.Array:
        """Text, decimals and float16."""
        type = dtypes.arrow_type(self.dtype)
        if pa.types.is_integer(array.type) and pa.types.is_floating(type):
            array = array.cast(pa.float64(), safe=False)
        return casting.cast(array, type, casting.as_declared)

    def _misfit(self, found: Any) -> str:
        shown = repr(found[:80]) if isinstance(found, str | bytes) else found
        return f"{shown} does not fit {self.dtype}"


def _field(name: str, structs: Value) -> Value:
    if pa.types.is_null(structs.type):
        return structs
    return operations.field(structs, structs.type.get_field_index(name))


def _without_rounded_units(array: pa.Array) -> pa.Array:
    """Nobody asked for floats, and decimals too large for float64 to count are likely ids."""
    floats = decimals.to_floats(array).to_numpy(zero_copy_only=False)
    for index in np.flatnonzero(np.abs(floats) >= 2**53).tolist():
        if (value := array[index].as_py()) != float(floats[index]):
            remedy = "Give an integer dtype= with cast=True, or dtype='float64' to round it"
            raise DataError(f"{value} does not fit float64. {remedy}", record=index)
    return array
