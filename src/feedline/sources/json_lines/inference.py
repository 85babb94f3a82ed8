"""The types in lines of JSON. Arrow would make times of texts, and floats of large integers."""

import contextlib
import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import pyarrow as pa

from feedline.core.arrow.types import with_children
from feedline.core.errors import DataError
from feedline.sources.json_lines.parsing import parse
from feedline.sources.json_lines.values import JsonValue, Members, Numeral, object_in

MAX_KEYS = 10_000

_LINES_AT_ONCE = 256
_NUMBERS = (pa.int64(), pa.uint64(), pa.float64())


def type_of_lines(lines: pa.Array, only: Collection[str] | None) -> pa.StructType:
    """Python only looks at lines that don't fit what it has found. Bad ones are left to reading."""
    found = pa.struct([])
    for first in range(0, len(lines), _LINES_AT_ONCE):
        some = lines[first : first + _LINES_AT_ONCE]
        try:
            parse(some, pa.schema(found), "error")
        except pa.ArrowInvalid:
            found = common_type([found, _type_of_each(some.to_pylist(), only)])
    return found


def common_type(types: Iterable[pa.StructType]) -> pa.StructType:
    """Where values are of different kinds, the earlier type stands."""
    common = functools.reduce(_merged, types, pa.struct([]))
    if common.num_fields > MAX_KEYS:
        raise DataError(f"its lines have over {MAX_KEYS} different keys. Give a schema=")
    for column in common:
        if _keys_in(column.type) > MAX_KEYS:
            raise DataError(
                f"its objects have over {MAX_KEYS} different keys. Give a schema= that makes it a "
                "map or a string, or leave it out with columns=",
                feature=column.name,
            )
    return common


def without_nulls(type: pa.DataType) -> pa.DataType:
    """What has shown no value is text, as in CSV."""
    return pa.string() if pa.types.is_null(type) else with_children(type, without_nulls)


def _type_of_each(lines: list[bytes], only: Collection[str] | None) -> pa.StructType:
    objects = []
    for line in lines:
        with contextlib.suppress(DataError, RecursionError):
            objects.append(Members(m for m in object_in(line) if only is None or m[0] in only))
    return _type_of([Members(), *objects], 100)


def _type_of(values: Sequence[JsonValue], depth: int) -> pa.DataType:
    """That of the most usual kind among the values, down to a depth that Arrow can parse."""
    kinds: dict[type, list[Any]] = defaultdict(list)
    for value in values:
        kinds[type(value)].append(value)
    kinds.pop(type(None), None)
    if not (kinds and depth):
        return pa.null()
    kind, alike = max(kinds.items(), key=lambda item: len(item[1]))
    if kind is list:
        return pa.list_(_type_of([one for array in alike for one in array], depth - 1))
    if kind is Members:
        fields = defaultdict(list)
        for key, value in (member for members in alike for member in members):
            fields[key.encode(errors="replace").decode()].append(value)
        return pa.struct((key, _type_of(held, depth - 1)) for key, held in fields.items())
    if kind is Numeral:
        if not all(numeral.is_integer for numeral in alike):
            return pa.float64()
        is_large = any(19 <= len(one) <= 20 and 2**63 <= int(one) < 2**64 for one in alike)
        return pa.uint64() if is_large else pa.int64()
    return pa.bool_() if kind is bool else pa.string()


def _merged(one: pa.DataType, other: pa.DataType) -> pa.DataType:
    if one == other or pa.types.is_null(one):
        return other
    if one in _NUMBERS and other in _NUMBERS:
        return max(one, other, key=_NUMBERS.index)
    if pa.types.is_list(one) and pa.types.is_list(other):
        return pa.list_(_merged(one.value_type, other.value_type))
    if pa.types.is_struct(one) and pa.types.is_struct(other):
        fields = {field.name: field.type for field in one}
        for field in other:
            fields[field.name] = _merged(fields.get(field.name, pa.null()), field.type)
        return pa.struct(fields)
    return one


def _keys_in(type: pa.DataType) -> int:
    return sum(_keys_in(type.field(at).type) for at in range(type.num_fields)) or 1
