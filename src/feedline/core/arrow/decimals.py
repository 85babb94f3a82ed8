"""Decimals as floats and as integers."""

import numpy as np
import pyarrow as pa

MOST_DIGITS = 76
_EXACT_POWERS = range(23)  # Of ten, in float64.


def widened(values: pa.Array) -> pa.Array:
    """In 256 bits and with no negative scale, as all of Arrow's functions take them."""
    precision, scale = values.type.precision, values.type.scale
    digits = min(precision - min(scale, 0), MOST_DIGITS)
    return values.cast(pa.decimal256(precision, scale)).cast(pa.decimal256(digits, max(scale, 0)))


def to_floats(values: pa.Array) -> pa.Array:
    """The nearest float64 of each. Arrow's own cast can give 3.0000000000000004 for 3."""
    type = values.type
    if len(values) and type.scale in _EXACT_POWERS:
        word = np.dtype(f"i{min(type.byte_width, 8)}")
        count, start = type.byte_width // word.itemsize, values.offset * type.byte_width
        words = np.frombuffer(values.buffers()[1], word, len(values) * count, start)
        low = words[::count]
        fits = all((words[at::count] == -(low < 0).astype(word)).all() for at in range(1, count))
        if fits and max(-int(low.min()), int(low.max())) <= 2**53:
            mask = np.asarray(values.is_null()) if values.null_count else None
            return pa.array(low / float(10**type.scale), mask=mask)
    return values.cast(pa.large_string()).cast(pa.float64())


def to_integers(values: pa.Array, type: pa.DataType) -> pa.Array:
    """Raises `ArrowInvalid` unless each is a whole number that fits."""
    try:
        return widened(values).cast(type)
    except pa.ArrowInvalid:  # Its long division finds a remainder in a few whole numbers.
        exact = values.to_pylist()
        if any(value is not None and value != int(value) for value in exact):
            raise
    texts = [None if value is None else str(int(value)) for value in exact]
    return pa.array(texts, pa.string()).cast(type)
