"""Digests of Arrow data that depend on its values alone, not on how it is chunked or encoded."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from feedline.core.arrow.lists import decoded, fields_of, is_list, unnest
from feedline.core.arrow.taking import taken
from feedline.core.arrow.texts import buffers_of, is_text


def digest_of(columns: Iterable[pa.Array | pa.ChunkedArray]) -> str:
    digest = hashlib.sha256()
    for column in columns:
        for part in _parts(column):
            digest.update(part)
    return digest.hexdigest()[:16]


def _parts(column: pa.Array | pa.ChunkedArray) -> Iterator[bytes | memoryview]:
    values = decoded(column)
    valid = np.asarray(values.is_valid())
    yield f"{len(values)},".encode() + np.packbits(valid).tobytes()
    if not valid.any():
        return
    if not valid.all():  # What lies under a null is arbitrary.
        values = taken(values, np.flatnonzero(valid))
    if is_list(values.type):
        splits, elements = unnest(values)
        yield splits.tobytes()
        yield from _parts(elements)
    elif pa.types.is_struct(values.type):
        yield from (part for field in fields_of(values) for part in _parts(field))
    elif is_text(values.type):
        offsets, data = buffers_of(values)
        yield from (np.diff(offsets).tobytes(), data[offsets[0] : offsets[-1]].data)
    elif pa.types.is_integer(values.type) or pa.types.is_boolean(values.type):
        yield values.cast(pa.int64(), safe=False).to_numpy().tobytes()
    elif pa.types.is_union(values.type):
        yield repr(values.to_pylist()).encode()
    else:
        width = values.type.byte_width
        yield str(values.type).encode()
        yield memoryview(values.buffers()[1].slice(values.offset * width, len(values) * width))
