"""Which of a file's columns are decoded by the page reader, and which by Arrow's."""

import functools
import itertools
from dataclasses import dataclass

import pyarrow as pa

from feedline import _native
from feedline.core.arrow.struct_fields import WHOLE, has_fields, with_fields
from feedline.core.errors import DataError
from feedline.sources.arrow_files import columns_to_read
from feedline.sources.parquet.footers import Footer
from feedline.sources.parquet.leaves import needed_leaves
from feedline.sources.protocol import Projection
from feedline.storage.files import File

# Arrow imports nothing that is nested over 64 deep.
_DEEPEST = 60
_TEXTS = ([pa.string(), pa.large_string()], [pa.binary(), pa.large_binary()])
_LISTS = (pa.ListType, pa.LargeListType)


@dataclass(frozen=True)
class Choice:
    names: list[str]
    """All that are to be read."""
    native: _native.ParquetColumns | None
    schema: pa.Schema
    """Of the native ones. It is the projection's own, if they are just what that asks for."""
    others: list[str]
    native_leaves: list[int]
    other_leaves: list[int]


def choice_for(projection: Projection, file: File, footer: Footer) -> Choice:
    choose = functools.partial(_choose, projection, file, footer)
    choice: Choice = footer.columns.choices.get((id(projection), projection), choose)
    for path in footer.encrypted:
        if locked := [name for name in choice.names if f"{path}.".startswith(f"{name}.")]:
            reason = "it is encrypted, and feedline has no key. Name the others with columns="
            raise DataError(reason, path=file.url, feature=locked[0])
    return choice


def _choose(projection: Projection, file: File, footer: Footer) -> Choice:
    _lend_zstd()
    stored = footer.columns
    names = columns_to_read(file, stored.schema.names, projection)
    fields, types, native_leaves, other_leaves = [], [], [], []
    for wanted in (one for one in projection.schema if one.name in stored.leaves):
        own, leaves = stored.schema.field(wanted.name), list(stored.leaves[wanted.name])
        paths = projection.fields.get(own.name, WHOLE)
        if is_complete := has_fields(own.type, paths):
            leaves = list(itertools.compress(leaves, needed_leaves(own.type, paths)))
            own = own.with_type(with_fields(own.type, paths))
        alike = _as_wanted(own.type, wanted.type)
        own = own if alike is None else own.with_type(alike)
        type = _native_type(own) if is_complete else None
        if type and _native.ParquetColumns([type], leaves).fit(footer.parsed):
            fields.append(own.with_nullable(True) if alike is None else wanted)
            types.append(type)
            native_leaves += leaves
        else:
            other_leaves += leaves
    schema, decoded = pa.schema(fields), {one.name for one in fields}
    return Choice(
        names,
        _native.ParquetColumns(types, native_leaves) if types else None,
        projection.schema if schema == projection.schema else schema,
        [name for name in names if name not in decoded],
        native_leaves,
        other_leaves,
    )


def _as_wanted(stored: pa.DataType, wanted: pa.DataType) -> pa.DataType | None:
    """If the two are decoded alike: the wanted type, with the stored one's required fields."""
    if stored == wanted:
        return stored
    if any(stored in kin and wanted in kin for kin in _TEXTS):
        return wanted
    if pa.types.is_timestamp(stored) and pa.types.is_timestamp(wanted):
        return wanted if stored.unit == wanted.unit and stored.tz and wanted.tz else None
    is_struct = pa.types.is_struct(stored) and pa.types.is_struct(wanted)
    is_list = all(isinstance(one, _LISTS) and not pa.types.is_map(one) for one in (stored, wanted))
    if not (is_list or (is_struct and stored.names == wanted.names)):
        return None
    fields = []
    for own, other in ((stored.field(at), wanted.field(at)) for at in range(stored.num_fields)):
        if (alike := _as_wanted(own.type, other.type)) is None or own.nullable > other.nullable:
            return None
        fields.append(own.with_type(alike))
    if is_struct:
        return pa.struct(fields)
    return (pa.large_list if pa.types.is_large_list(wanted) else pa.list_)(fields[0])


def _native_type(field: pa.Field) -> _native.ArrowType | None:
    try:
        return None if _is_for_arrow(field) else _native.ArrowType(field.__arrow_c_schema__())
    except ValueError:
        return None


def _is_for_arrow(field: pa.Field, depth: int = 0) -> bool:
    if depth > _DEEPEST or isinstance(field.type, pa.BaseExtensionType):
        return True
    children = map(field.type.field, range(field.type.num_fields))
    return any(_is_for_arrow(child, depth + 1) for child in children)


@functools.cache
def _lend_zstd() -> None:
    """Arrow's codecs can be reached only through Python, whose lock each page would wait for."""
    from zstandard.backend_cffi import ffi, lib

    functions = ("ZSTD_createDCtx", "ZSTD_freeDCtx", "ZSTD_decompressDCtx")
    _native.use_zstd(*(int(ffi.cast("uintptr_t", ffi.addressof(lib, name))) for name in functions))
