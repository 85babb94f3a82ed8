"""The types that a program computes in, and arrays on their way into it and out of it."""

from dataclasses import dataclass

import pyarrow as pa

from feedline import _native
from feedline.core.arrow.lists import decoded_type, fields_of, is_list, unnest
from feedline.core.arrow.texts import plain
from feedline.core.arrow.types import unencoded, with_children
from feedline.core.errors import SpecError

_LIST_VIEWS = (pa.ListViewType, pa.LargeListViewType)
_FOREIGN = (*_LIST_VIEWS, pa.RunEndEncodedType, pa.UnionType, pa.Bool8Type)


def computed_type(stored: pa.DataType) -> pa.DataType:
    """What the values are, without any encoding or extension."""
    if isinstance(stored, pa.DictionaryType | pa.RunEndEncodedType | pa.BaseExtensionType):
        inner = getattr(stored, "storage_type", None) or stored.value_type
        return pa.bool_() if isinstance(stored, pa.Bool8Type) else computed_type(inner)
    if isinstance(stored, _LIST_VIEWS):
        return pa.large_list(computed_type(stored.value_type))
    return with_children(stored, computed_type) if stored.num_fields else unencoded(stored)


def element_type(lists: pa.DataType) -> pa.DataType:
    """A map's elements are structs."""
    return decoded_type(lists).value_type


def is_native(type: pa.DataType) -> bool:
    """Whether native code reads such an array as it is."""
    if isinstance(type, _FOREIGN) or getattr(type, "permutation", None):
        return False
    if isinstance(type, pa.BaseExtensionType):
        return is_native(type.storage_type)
    if isinstance(type, pa.DictionaryType):
        return is_native(type.value_type)
    if pa.types.is_string_view(type) or pa.types.is_binary_view(type):
        return False
    return all(is_native(type.field(index).type) for index in range(type.num_fields))


def native_type(type: pa.DataType) -> _native.ArrowType:
    if not is_native(type):
        raise SpecError(f"nothing can be computed on {type}. Leave the column out, or map it")
    return _native.ArrowType(type.__arrow_c_schema__())


def native_column(array: pa.Array) -> _native.Column:
    return _native.Column(_readable(array).__arrow_c_array__())


def _readable(array: pa.Array) -> pa.Array:
    """Of a union, only the nulls are kept."""
    if is_native(array.type) or is_native((array := plain(array)).type):
        return array
    if is_list(array.type):
        splits, values = unnest(array)
        return pa.LargeListArray.from_arrays(splits, _readable(values), mask=array.is_null())
    fields = list(map(_readable, fields_of(array))) if pa.types.is_struct(array.type) else []
    type = pa.struct((str(index), field.type) for index, field in enumerate(fields))
    return pa.Array.from_buffers(type, len(array), array.is_valid().buffers()[1:], children=fields)


def imported(capsule: object, type: pa.DataType) -> pa.Array:
    """The array that native code has exported in that type."""
    return pa.array(_Exported(capsule, type))


@dataclass
class _Exported:
    capsule: object
    type: pa.DataType

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self.type.__arrow_c_schema__(), self.capsule
