"""The bounds that a footer gives for a column's values in each row group."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from feedline import _native
from feedline.core.arrow.types import unencoded
from feedline.program.expressions.bounds import Bounds

# Numbered as in parquet.thrift.
_NUMBERS = {number: np.dtype(name) for number, name in {1: "i4", 2: "i8", 4: "f4", 5: "f8"}.items()}
_BYTE_ARRAY = 6
_TEXTS = (pa.string(), pa.binary(), pa.large_string(), pa.large_binary())


def bounds_in(
    footer: bytes, rows: Sequence[int], fields: Mapping[int, pa.Field]
) -> dict[str, Bounds]:
    """`rows` has the size of each row group, and `fields` are flat columns, by their leaves."""
    chunks = {
        (group, leaf): rest
        for group, leaf, *rest in _native.parse_parquet_bounds(footer, set(fields))
    }
    found = {}
    for leaf, field in fields.items():
        own = [chunks.get((group, leaf), [-1, None, None, None]) for group in range(len(rows))]
        physical, least, most, nulls = zip(*own, strict=True) if own else ([],) * 4
        counts = [(count, size) for count, size in zip(nulls, rows, strict=True)]
        type = unencoded(field.type)
        found[field.name] = Bounds(
            _values(least, set(physical), type),
            _values(most, set(physical), type),
            pa.array([None if count is None else count != 0 for count, _ in counts], pa.bool_()),
            pa.array([count != size for count, size in counts], pa.bool_()),
        )
    return found


def _values(stored: Sequence[bytes | None], physical: set[int], type: pa.DataType) -> pa.Array:
    """Null where there is no bound, or none that can be relied on."""
    if physical == {_BYTE_ARRAY} and type in _TEXTS:
        # A text that was cut short need not be UTF-8.
        is_text = type in (pa.string(), pa.large_string())
        return pa.array(stored, pa.large_binary()).view(
            pa.large_string() if is_text else pa.large_binary()
        )
    dtype = _NUMBERS.get(min(physical)) if len(physical) == 1 else None
    is_number = (
        pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_temporal(type)
    )
    if dtype is None or not is_number or max(type.byte_width, 4) != dtype.itemsize:
        return pa.nulls(len(stored), type)
    whole = [one if one and len(one) == dtype.itemsize else None for one in stored]
    numbers = np.frombuffer(b"".join(one or bytes(dtype.itemsize) for one in whole), dtype)
    array = pa.array(numbers, mask=np.array([one is None for one in whole]) | np.isnan(numbers))
    # Unsigned numbers are stored as their bits, and narrow ones in 32.
    return array.view(type) if type.byte_width >= 4 else array.cast(type, safe=False)
