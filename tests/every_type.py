"""A column of every Arrow type with the values at its edges, and every way to nest one."""

import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa

INTEGERS = [pa.type_for_alias(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = [pa.float16(), pa.float32(), pa.float64()]
DECIMALS = [
    pa.decimal32(8, 5),
    pa.decimal64(18, 2),
    pa.decimal128(38, 0),
    pa.decimal128(38, 18),
    pa.decimal128(10, -2),
    pa.decimal256(76, 10),
]


def numbers(values, type):
    """The values that the type holds exactly, and a null."""
    if pa.types.is_floating(type):
        with np.errstate(over="ignore"):
            held = np.array([*map(float, values), 0], f"float{type.bit_width}")
        held = held[[*(float(h) == v for h, v in zip(held, values, strict=False)), True]]
        return pa.array(held, mask=np.arange(len(held)) == len(held) - 1)
    if pa.types.is_integer(type):
        limits = np.iinfo(str(type))
        held = [int(v) for v in values if v == int(v) and limits.min <= v <= limits.max]
        return pa.array([*held, None], type)
    numerator, denominator = 10 ** max(type.scale, 0), 10 ** max(-type.scale, 0)
    ratios = [(n * numerator, d * denominator) for n, d in (v.as_integer_ratio() for v in values)]
    digits = [n // d for n, d in ratios if n % d == 0 and abs(n // d) < 10**type.precision]
    whole = pa.decimal256(76, 0)
    unscaled = pa.array([*map(Decimal, digits), None], whole)
    same_width = getattr(pa, f"decimal{type.bit_width}")(type.precision, 0)
    return unscaled.cast(same_width).view(type)


EDGES = [0, 1, -1, 3, 300, -700, 0.5, Decimal("0.1"), 2**24 + 1, 2**53 + 1, -(2**63), 2**64 - 1]


def _extension(type, values):
    return pa.ExtensionArray.from_storage(type, pa.array(values, type.storage_type))


def _times(type, *counts):
    return pa.array([*counts, None], f"int{type.bit_width}").view(type)


TEXTS = ["", "tea", "é\0", "more than twelve bytes", None]
SINGLES = [
    *(numbers(EDGES, type) for type in (*INTEGERS, *FLOATS, *DECIMALS)),
    pa.array([True, False, None]),
    _times(pa.date32(), -1, 2932896),
    _times(pa.date64(), 0, 86_400_000),
    _times(pa.time32("s"), 0, 86_399),
    _times(pa.time64("us"), 1, 86_399_999_999),
    _times(pa.timestamp("s"), -1, 253402214400),
    _times(pa.timestamp("ms", "Asia/Tokyo"), 1, 1_700_000_000_123),
    _times(pa.timestamp("ns", "America/New_York"), -1, 1_700_000_000_123_456_789),
    _times(pa.duration("ms"), -1500, 90_000_001),
    *(pa.array(TEXTS, type) for type in ("string", "large_string", "binary", pa.string_view())),
    pa.array([b"ab", b"\x1d!", None], pa.binary(2)),
    pa.array(TEXTS).dictionary_encode().cast(pa.dictionary(pa.int8(), pa.string())),
    pa.DictionaryArray.from_arrays([1, 0, 2], pa.array([None, "a", "b"], pa.string_view())),
    pa.RunEndEncodedArray.from_arrays([2, 3, 4], [2**53 + 1, None, 7]),
    _extension(pa.uuid(), [bytes(range(16, 32)), bytes(16), None]),
    _extension(pa.json_(pa.string_view()), ["{}", "[1]", None]),
    _extension(pa.bool8(), [0, 1, None]),
    _extension(pa.opaque(pa.int64(), "money", "shop"), [2**53 + 1, 0, None]),
    pa.nulls(3),
]
OTHERS = [
    pa.array([(1, 2, 3), (0, 0, 1), None], pa.month_day_nano_interval()),
    pa.UnionArray.from_sparse(
        pa.array([0, 1], pa.int8()), [pa.array([1, 2]), pa.array(["a", "b"])]
    ),
    _extension(pa.fixed_shape_tensor(pa.int8(), [2, 3], permutation=[1, 0]), [range(6), None]),
]


def _offsets(values, width=pa.int32()):  # noqa: B008
    return pa.array([0, 1, 1, 1, len(values)], width)


_THIRD = pa.array([False, False, True, False])
NESTINGS = {
    "plain": lambda values: values,
    "list": lambda values: pa.ListArray.from_arrays(_offsets(values), values, mask=_THIRD),
    "large_list": lambda values: pa.LargeListArray.from_arrays(
        _offsets(values, pa.int64()), values, mask=_THIRD
    ),
    "list_view": lambda values: pa.ListViewArray.from_arrays([1, 0], [len(values) - 1, 1], values),
    "fixed": lambda values: pa.FixedSizeListArray.from_arrays(values, 1),
    "struct": lambda values: pa.StructArray.from_arrays(
        [values], ["f"], mask=pa.array(np.arange(len(values)) == 1)
    ),
    "map": lambda values: pa.MapArray.from_arrays(
        _offsets(values), pa.array(range(len(values))), values, mask=_THIRD
    ),
}
NESTINGS["list of structs"] = lambda values: NESTINGS["list"](NESTINGS["struct"](values))


def as_json(value):
    """What a client would send for a Python value."""
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    return value.decode() if isinstance(value, bytes) else str(value)


def name(array):
    return str(getattr(array, "type", array))
