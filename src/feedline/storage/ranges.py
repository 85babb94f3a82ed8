"""One request for a range of a file's bytes, and no more than that, on any file system."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import fs

from feedline import _native
from feedline.storage import traffic
from feedline.storage.stores import Store

Bytes = NDArray[np.uint8]

# Simple web servers send the whole file for each range.
_MOST_WITHOUT_RANGES = 64 << 20


def has_handles(store: Store) -> bool:
    """Arrow's wrapper would open fsspec's files with a cache, which reads megabytes too many."""
    return type(getattr(store.filesystem, "handler", None)) is not fs.FSSpecHandler


def read_range(
    store: Store, path: str, size: int, handle: pa.NativeFile, start: int, stop: int
) -> Bytes:
    """Raises `OSError` unless it gets them all. A handle may serve several threads at once."""
    if has_handles(store):
        found = _native.pooled_bytes(stop - start)
        stream, filled = handle.get_stream(start, stop - start), 0
        while filled < len(found) and (count := stream.readinto(found[filled:])):
            filled += count
        found = found[:filled]
    elif store.fsspec.async_impl:
        found = np.frombuffer(store.fsspec.cat_file(path, start=start, end=stop), np.uint8)
    else:
        with store.fsspec.open(path, "rb", cache_type="none") as opened:
            opened.seek(start)
            found = np.frombuffer(opened.read(stop - start), np.uint8)
    traffic.count(len(found))
    if len(found) == size > stop - start and size <= _MOST_WITHOUT_RANGES:
        return found[start:stop].copy()
    if len(found) > stop - start:
        raise PermissionError("its server doesn't give ranges of bytes. Download the file first")
    if len(found) < stop - start:
        raise OSError(f"got {len(found)} of the {stop - start} bytes from offset {start} on")
    return found
