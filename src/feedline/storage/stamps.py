"""Telling one version of a file from another of the same size, without reading it."""

import os
from datetime import datetime
from typing import Any, NamedTuple

import pyarrow as pa

from feedline.storage.stores import Store

# What fsspec's file systems call a file's version, the most telling first.
_FSSPEC_TAGS = (
    *("ETag", "etag", "generation", "mtime"),
    *("LastModified", "Last-Modified", "last_modified", "created"),
)
_SECOND = 10**9


class Stamp(NamedTuple):
    """What a file system says of a file now."""

    modified: int = 0
    """In nanoseconds, or 0 if that is not told."""
    precision: int = 1
    tags: tuple[object, ...] = ()
    """A new version changes all of them."""

    def is_other_than_listed(self, modified: int) -> bool:
        return bool(modified and self.modified) and abs(self.modified - modified) >= self.precision

    def is_other_than(self, earlier: "Stamp") -> bool:
        tags = [new != old for new, old in zip(self.tags, earlier.tags, strict=False)]
        return self.modified != earlier.modified or (bool(tags) and all(tags))


def stamp_in(fsspec: Any, path: str) -> tuple[int, Stamp]:
    """With the file's size."""
    fsspec.invalidate_cache(path)
    info = fsspec.info(path)
    return info["size"], Stamp(tags=tuple(info[tag] for tag in _FSSPEC_TAGS if info.get(tag))[:1])


def stamp_of(store: Store, path: str, handle: pa.NativeFile) -> Stamp:
    """Of a file that has just been opened."""
    if store.is_local:
        # A new owner changes only the time, and a mounted bucket may renumber its files.
        status = os.stat(path)
        return Stamp(status.st_mtime_ns, tags=(status.st_ino, status.st_ctime_ns))
    if store.fsspec:
        return stamp_in(store.fsspec, path)[1]
    headers = {name.lower(): value for name, value in handle.metadata().items()}
    if "etag" not in headers:
        return Stamp(store.filesystem.get_file_info(path).mtime_ns or 0)
    # The time in a header is in whole seconds, so only the tag shows a prompt replacement.
    time = headers.get("last-modified")
    modified = int(datetime.fromisoformat(time.decode()).timestamp()) * _SECOND if time else 0
    return Stamp(modified, _SECOND, (headers["etag"],))
