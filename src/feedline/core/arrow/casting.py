"""Casts between any two Arrow types, at any depth, that refuse to change a value.

Arrow's "safe" cast rounds floats, cuts the time off a timestamp, takes 2 for true and drops the
fields of a struct. So the nesting is walked here, and a rule converts the single values.
"""

import bisect
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow import decimals
from feedline.core.arrow.lists import Int64s, decoded, fields_of, is_list, unnest
from feedline.core.arrow.taking import nulls, taken
from feedline.core.arrow.types import is_time, unencoded

CAST_ERRORS = (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError)

CastRule = Callable[[pa.Array, pa.DataType], pa.Array]


def exactly(values: pa.Array, type: pa.DataType) -> pa.Array:
    """The rule for a type that nobody chose: each value must be what it was."""
    if _time_kind(values.type) != _time_kind(type):
        raise pa.ArrowInvalid(f"{values.type} and {type} don't count time in the same way")
    return _reversibly(values, type)


def as_declared(values: pa.Array, type: pa.DataType) -> pa.Array:
    """The rule for a type that was asked for: text is parsed, and floats are the nearest."""
    if pa.types.is_floating(type) and not pa.types.is_integer(values.type):
        return _converted(values, type)
    if _is_bytes(values.type) or _is_bytes(type):
        return _converted(values, type)
    return _reversibly(values, type)


def cast(array: pa.Array, type: pa.DataType, rule: CastRule = exactly) -> pa.Array:
    """Raises one of `CAST_ERRORS` if a value doesn't fit."""
    if array.type == type:
        return array
    if isinstance(type, pa.BaseExtensionType):
        if isinstance(array.type, pa.BaseExtensionType):
            raise pa.ArrowTypeError("the types have other names or parameters")
        if isinstance(type, pa.Bool8Type):
            array = cast(array, pa.bool_(), rule)
        return pa.ExtensionArray.from_storage(type, cast(array, type.storage_type, rule))
    if isinstance(type, pa.DictionaryType):
        return _as_dictionary(array, type, rule)
    if isinstance(type, pa.RunEndEncodedType):
        ends = pa.array(np.arange(1, len(array) + 1)).cast(type.run_end_type)
        return pa.RunEndEncodedArray.from_arrays(ends, cast(array, type.value_type, rule), type)
    array = decoded(array)
    if array.type == type:
        return array
    if array.null_count == len(array):
        return nulls(len(array), type)
    if is_list(array.type) and is_list(type):
        return _as_lists(array, type, rule)
    if pa.types.is_struct(array.type) and pa.types.is_struct(type):
        return _as_structs(array, type, rule)
    return rule(array, type)


def first_misfit(array: pa.Array, convert: Callable[[pa.Array], object]) -> int:
    """The first value that `convert` refuses, which Arrow's errors don't say."""

    def fails(last: int) -> bool:
        try:
            convert(array.slice(0, last + 1))
        except CAST_ERRORS:
            return True
        return False

    return bisect.bisect_left(range(len(array)), True, key=fails)


def misfits(
    array: pa.Array,
    convert: Callable[[pa.Array], object],
    errors: tuple[type[Exception], ...] = CAST_ERRORS,
    first: int = 0,
) -> Iterator[tuple[int, Exception]]:
    """Each value that `convert` refuses by itself, and why. They are found by halving."""
    try:
        convert(array)
    except errors as error:
        if len(array) == 1:
            yield first, error
        elif half := len(array) // 2:
            yield from misfits(array[:half], convert, errors, first)
            yield from misfits(array[half:], convert, errors, first + half)


def _lists_of(splits: Int64s, values: pa.Array, type: pa.DataType, null: pa.Array) -> pa.Array:
    """Lists of any kind, or maps, from values of the right type. A null list must hold none."""
    mask = null if null.true_count else None
    if pa.types.is_fixed_size_list(type):
        missing, lengths = np.asarray(null), np.diff(splits)
        for length in lengths[~missing & (lengths != type.list_size)][:1]:
            raise pa.ArrowInvalid(f"a list has {length} values, not {type.list_size}")
        if mask is not None:
            holes = np.repeat(missing, type.list_size)
            places = pa.array(np.cumsum(~holes) - 1, mask=holes)
            values = taken(values, places)
        valid = None if mask is None else pc.invert(mask).buffers()[1]
        return pa.Array.from_buffers(type, len(null), [valid], children=[values])
    large = pa.types.is_large_list(type) or pa.types.is_large_list_view(type)
    offsets = pa.array(splits).cast(pa.int64() if large else pa.int32())
    if pa.types.is_map(type):
        keys, items = fields_of(values)
        return pa.MapArray.from_arrays(offsets, keys, items, type, mask=mask)
    if pa.types.is_list(type) or pa.types.is_large_list(type):
        kind = pa.LargeListArray if large else pa.ListArray
        return kind.from_arrays(offsets, values, type, mask=mask)
    kind = pa.LargeListViewArray if large else pa.ListViewArray
    sizes = pa.array(np.diff(splits), offsets.type)
    return kind.from_arrays(offsets[:-1], sizes, values, type, mask=mask)


def _as_lists(array: pa.Array, type: pa.DataType, rule: CastRule) -> pa.Array:
    splits, values = unnest(array)
    element = type.field(0).type
    are_entries = pa.types.is_map(type) and values.type.num_fields == 2
    if are_entries and set(values.type.names) != set(element.names):  # Writers' names differ.
        values = pa.StructArray.from_arrays(fields_of(values), element.names)
    return _lists_of(splits, cast(values, element, rule), type, array.is_null())


def _as_structs(array: pa.Array, type: pa.DataType, rule: CastRule) -> pa.Array:
    held = dict(zip(array.type.names, fields_of(array), strict=True))
    for name in held.keys() - set(type.names):
        chooses = rule is not exactly and not held.keys().isdisjoint(type.names)
        if not chooses and held[name].null_count < len(array):
            raise pa.ArrowInvalid(f"it has the further field {name!r}")
    columns = []
    for field in type:
        column = held.get(field.name, pa.nulls(len(array)))
        if not field.nullable:
            if column.null_count > array.null_count:
                raise pa.ArrowInvalid(f"the field {field.name!r} can't be null")
            column = array.field(field.name) if field.name in held else column
        columns.append(cast(column, field.type, rule))
    valid = array.is_valid().buffers()[1] if array.null_count else None
    return pa.Array.from_buffers(type, len(array), [valid], children=columns)


def _as_dictionary(array: pa.Array, type: pa.DataType, rule: CastRule) -> pa.Array:
    if not (isinstance(array, pa.DictionaryArray) and _holds(type, array)):
        values = cast(array, unencoded(type), rule)
        if pa.types.is_nested(values.type) or isinstance(values, pa.ExtensionArray):
            places = pa.array(np.arange(len(values)), mask=np.asarray(values.is_null()))
            array = pa.DictionaryArray.from_arrays(places, values)
        else:
            array = values.dictionary_encode()
    words = cast(array.dictionary, type.value_type)
    indices = array.indices.cast(type.index_type)
    return pa.DictionaryArray.from_arrays(indices, words, ordered=type.ordered)


def _holds(type: pa.DataType, array: pa.DictionaryArray) -> bool:
    """Whether the type takes the array's dictionary as it is."""
    most = np.iinfo(str(type.index_type)).max
    return bool(type.value_type == array.type.value_type and len(array.dictionary) <= most + 1)


def _reversibly(values: pa.Array, type: pa.DataType) -> pa.Array:
    converted, given = _converted(values, type), values.type
    if any(test(given) and test(type) for test in (pa.types.is_integer, _is_bytes)):
        return converted  # Arrow checks these.
    if all(map(pa.types.is_floating, (given, type))) and type.bit_width > given.bit_width:
        return converted
    back = _converted(converted, given)
    if pa.types.is_floating(given):
        same = np.array_equal(np.asarray(back), np.asarray(values), equal_nan=True)
    else:
        same = back.equals(values)
    if not same and pa.types.is_boolean(type):
        raise pa.ArrowInvalid("a value is other than 0 or 1")
    if not same:
        raise pa.ArrowInvalid(f"a value would change as {type}")
    return converted


def _converted(values: pa.Array, type: pa.DataType) -> pa.Array:
    """Arrow's cast, by way of another type where it lacks one or is inexact."""
    given, types = values.type, pa.types
    if types.is_decimal(type):
        return _as_decimals(values, type)
    if types.is_floating(type):
        return _as_floats(values, type)
    if types.is_decimal(given) and not _is_bytes(type):
        whole = type if types.is_integer(type) else pa.int64()
        return _converted(decimals.to_integers(values, whole), type)
    if types.is_float16(given):
        values = values.cast(pa.float32())
    elif is_time(given) and types.is_integer(type):
        values = values.view(f"int{given.bit_width}")
    elif types.is_integer(given) and is_time(type):
        values = values.cast(f"int{type.bit_width}")
    elif _is_bytes(type) and not _is_bytes(given):
        values = values.cast(pa.large_string())
    elif _is_bytes(given) and types.is_signed_integer(type):
        numbers = values.cast(type)  # Arrow reads 0xFF as the int8 -1.
        negative = values.filter(pc.less(numbers, 0)).cast(pa.large_binary())
        if pc.starts_with(negative, "0").true_count:
            raise pa.ArrowInvalid(f"a hexadecimal number is too large for {type}")
        return numbers
    return values.cast(type)


def _as_floats(values: pa.Array, type: pa.DataType) -> pa.Array:
    is_decimal = pa.types.is_decimal(values.type)
    if pa.types.is_integer(values.type):
        return values.cast(pa.float64(), safe=False).cast(type)
    wide = decimals.to_floats(values) if is_decimal else values.cast(pa.float64())
    floats = wide.cast(type)
    if (infinite := np.isinf(np.asarray(floats))).any():
        spelled = values.filter(infinite).cast(pa.large_string())
        if pc.match_substring(spelled, "inf", ignore_case=True).false_count:
            raise pa.ArrowInvalid(f"a number is too large for {type}")
    return floats


def _as_decimals(values: pa.Array, type: pa.DataType) -> pa.Array:
    """A float with a fraction counts as its shortest text, so that 0.1 is a tenth."""
    wide = pa.decimal256(decimals.MOST_DIGITS, max(type.scale, 0))
    if pa.types.is_decimal(values.type):
        exact = decimals.widened(values).cast(wide)
    elif pa.types.is_boolean(values.type):
        return _as_decimals(values.cast(pa.int8()), type)
    elif pa.types.is_integer(values.type):
        exact = values.cast(pa.decimal256(20, 0)).cast(wide)
    else:
        values = values.cast(pa.float32()) if pa.types.is_float16(values.type) else values
        texts = values.cast(pa.large_string())
        exact = texts.cast(wide)
        if not decimals.to_floats(exact).equals(texts.cast(pa.float64())):  # It wrapped around.
            raise pa.ArrowInvalid(f"a number has too many digits for {type}")
        if pa.types.is_floating(values.type):
            whole = pc.if_else(pc.equal(values, pc.trunc(values)), values, None).cast(pa.float64())
            exact = pc.coalesce(whole.cast(pa.decimal256(wide.precision, 0)).cast(wide), exact)
    return exact.cast(pa.decimal256(type.precision, type.scale)).cast(type)


def _is_bytes(type: pa.DataType) -> bool:
    return any(word in str(type) for word in ("string", "binary")) and not type.num_fields


def _time_kind(type: pa.DataType) -> str | None:
    if pa.types.is_timestamp(type) or pa.types.is_date(type):
        return "instant" if getattr(type, "tz", None) else "calendar"
    return ("clock" if pa.types.is_time(type) else "duration") if is_time(type) else None
