"""Types and arrays with only some of their structs' fields, also within lists."""

import pyarrow as pa

from feedline.core.arrow.lists import fields_of, unnest
from feedline.core.arrow.types import with_children

FieldPaths = frozenset[tuple[str, ...]]
"""Each leads from a value to a field. The empty path stands for all of the value."""

WHOLE: FieldPaths = frozenset([()])

_LISTS = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)


def below(paths: FieldPaths, name: str) -> FieldPaths:
    return frozenset(path[1:] for path in paths if path[:1] == (name,))


def holds_structs(type: pa.DataType) -> bool:
    while any(test(type) for test in _LISTS):
        type = type.value_type
    return bool(pa.types.is_struct(type))


def has_fields(type: pa.DataType, paths: FieldPaths) -> bool:
    """Whether its structs have all the fields on those paths."""
    if () in paths or not holds_structs(type):
        return True
    if not pa.types.is_struct(type):
        return has_fields(type.value_type, paths)
    return all(
        type.names.count(name) == 1 and has_fields(type.field(name).type, below(paths, name))
        for name in {path[0] for path in paths}
    )


def with_fields(type: pa.DataType, paths: FieldPaths) -> pa.DataType:
    """Only those fields, all of which it has."""
    if () in paths or not holds_structs(type):
        return type
    if not pa.types.is_struct(type):
        return with_children(type, lambda child: with_fields(child, paths))
    own = ((field, below(paths, field.name)) for field in type)
    return pa.struct(field.with_type(with_fields(field.type, rest)) for field, rest in own if rest)


def only_fields(array: pa.Array, paths: FieldPaths) -> pa.Array:
    """Its values in those fields. One that it lacks is null."""
    if () in paths or not holds_structs(array.type):
        return array
    if not pa.types.is_struct(array.type):
        splits, values = unnest(array)
        return pa.LargeListArray.from_arrays(
            splits, only_fields(values, paths), mask=array.is_null()
        )
    held = dict(zip(array.type.names, fields_of(array), strict=True))
    names = sorted({path[0] for path in paths})
    fields = [
        only_fields(held.get(name, pa.nulls(len(array))), below(paths, name)) for name in names
    ]
    return pa.StructArray.from_arrays(fields, names, mask=array.is_null())
