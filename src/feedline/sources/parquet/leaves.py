"""Which of a file's leaf columns hold a column, or some of its fields."""

import pyarrow as pa

from feedline.core.arrow.struct_fields import FieldPaths, below, holds_structs


def leaf_count(type: pa.DataType) -> int:
    type = getattr(type, "storage_type", type)
    return sum(leaf_count(type.field(at).type) for at in range(type.num_fields)) or 1


def needed_leaves(type: pa.DataType, paths: FieldPaths) -> list[bool]:
    """For each leaf, whether it lies in one of those fields."""
    if not paths or () in paths or not holds_structs(type):
        return [bool(paths)] * leaf_count(type)
    if not pa.types.is_struct(type):
        return needed_leaves(type.value_type, paths)
    return [flag for one in type for flag in needed_leaves(one.type, below(paths, one.name))]
