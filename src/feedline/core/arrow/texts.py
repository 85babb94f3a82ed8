"""Every kind of Arrow text and bytes, seen as offsets over bytes."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from feedline.core.arrow.lists import Int64s, decoded
from feedline.core.arrow.types import WITHOUT_VIEWS

BYTES = pa.large_binary()
_TEXTS = {pa.string(), pa.large_string(), pa.string_view(), pa.binary(), BYTES, pa.binary_view()}


def is_text(type: pa.DataType) -> bool:
    return type in _TEXTS


def plain(column: pa.Array) -> pa.Array:
    """A column with no outer encoding, of a type that Arrow can filter."""
    column = decoded(column)
    return column.cast(WITHOUT_VIEWS[column.type]) if column.type in WITHOUT_VIEWS else column


def buffers_of(texts: pa.Array) -> tuple[Int64s, NDArray[np.uint8]]:
    """The offsets and the bytes of texts, for native code. A null is an empty text."""
    if not len(texts):
        return np.zeros(1, np.int64), np.zeros(0, np.uint8)
    texts = texts if texts.type in (BYTES, pa.large_string()) else texts.cast(BYTES)
    texts = texts.fill_null("") if texts.null_count else texts
    _, offsets, data = texts.buffers()
    return (
        np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset),
        np.frombuffer(data or b"", np.uint8),
    )


def texts_of(buffers: tuple[Int64s, NDArray[np.uint8]]) -> pa.Array:
    """Bytes, from what native code has made."""
    return pa.Array.from_buffers(BYTES, len(buffers[0]) - 1, [None, *map(pa.py_buffer, buffers)])
