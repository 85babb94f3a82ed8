"""Rewriting Arrow types at every depth."""

from collections.abc import Callable

import pyarrow as pa

Rewrite = Callable[[pa.DataType], pa.DataType]

WITHOUT_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
_LIST_TYPES = {
    pa.ListType: pa.list_,
    pa.LargeListType: pa.large_list,
    pa.ListViewType: pa.list_view,
    pa.LargeListViewType: pa.large_list_view,
}


def with_children(type: pa.DataType, rewrite: Rewrite) -> pa.DataType:
    """The type with those of its fields rewritten. An extension that changes is dropped."""

    def child(field: pa.Field) -> pa.Field:
        return field.with_type(rewrite(field.type))

    if isinstance(type, pa.BaseExtensionType):
        storage = rewrite(type.storage_type)
        return type if storage == type.storage_type else storage
    if isinstance(type, pa.MapType):
        return pa.map_(child(type.key_field), child(type.item_field), type.keys_sorted)
    if isinstance(type, pa.StructType):
        return pa.struct(map(child, type))
    if isinstance(type, pa.FixedSizeListType):
        return pa.list_(child(type.value_field), type.list_size)
    make = _LIST_TYPES.get(type.__class__)
    return make(child(type.value_field)) if make else type


def unencoded(type: pa.DataType) -> pa.DataType:
    """Without dictionaries, runs and text views, which many of Arrow's functions don't take."""
    if isinstance(type, pa.DictionaryType | pa.RunEndEncodedType):
        return unencoded(type.value_type)
    if pa.types.is_string_view(type) or pa.types.is_binary_view(type):
        return WITHOUT_VIEWS[type]
    return with_children(type, unencoded)


def roomy(type: pa.DataType) -> pa.DataType:
    """With dictionary indices and run ends that suffice when arrays are joined."""
    if isinstance(type, pa.DictionaryType) and type.index_type.bit_width < 32:
        return pa.dictionary(pa.int32(), type.value_type, type.ordered)
    if isinstance(type, pa.RunEndEncodedType) and type.run_end_type.bit_width < 32:
        return pa.run_end_encoded(pa.int32(), type.value_type)
    return with_children(type, roomy)


def rewritten(schema: pa.Schema, rewrite: Rewrite) -> pa.Schema:
    return pa.schema((field.with_type(rewrite(field.type)) for field in schema), schema.metadata)


def is_time(type: pa.DataType) -> bool:
    """Whether it is a date, a time, a timestamp or a duration: one integer that counts a unit."""
    return bool(pa.types.is_temporal(type) and not pa.types.is_interval(type))


def usual_bytes(type: pa.DataType) -> int:
    """A guess at the size of a value, from its type alone."""
    if pa.types.is_struct(type):
        return sum(usual_bytes(field.type) for field in type) + 1
    if type.num_fields:
        return 8 + int(getattr(type, "list_size", 4)) * usual_bytes(type.field(0).type)
    return (type.bit_width + 7) // 8 if pa.types.is_primitive(type) and type != pa.null() else 24
