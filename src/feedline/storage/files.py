"""A data file, wherever it is stored."""

import functools
import io
import itertools
import os
import platform
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pyarrow as pa
from pyarrow import fs

from feedline import _native
from feedline.core.errors import DataError, StorageError
from feedline.storage import traffic
from feedline.storage.ranges import Bytes, has_handles, read_range
from feedline.storage.stamps import Stamp, stamp_in, stamp_of
from feedline.storage.stores import Store, is_missing

# Tells which of a read and a look came first.
_CLOCK = itertools.count(1)


@dataclass(slots=True)
class _Checks:
    """By that clock, when the latest bytes in use had arrived, and when the latest look began."""

    used: int = 0
    looked: int = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return _Checks, ()


@dataclass(frozen=True, eq=False, slots=True)
class File:
    store: Store
    path: str
    name: str
    """Its path below the folder that holds all of a dataset's files. Moving them keeps it."""
    number: int
    """Its place among a dataset's files."""
    size: int
    modified: int = 0
    partition: Mapping[str, Any] = field(default_factory=dict)
    root_folders: str = ""
    """The folders between the path that the user gave and `name`, each with its slash."""
    entry: Any = None
    """What a table or a `Source` says about it."""
    revision: str = ""
    """Tells apart the rows that versions of a table keep of it."""
    _first_seen: dict[str, Stamp] = field(default_factory=dict, init=False, repr=False)
    """By machine."""
    _checks: _Checks = field(default_factory=_Checks, init=False, repr=False)
    _head: list[bytes] = field(default_factory=list, init=False, repr=False)

    @property
    def url(self) -> str:
        return self.store.url_of(self.path) if self.path else self.name

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def head(self) -> bytes:
        """Its first bytes, which are read once."""
        if not self._head:
            self._head.append(self.read(0, 64))
        return self._head[0]

    def read(self, start: int, count: int) -> bytes:
        """Up to `count` stored bytes."""
        with Stored(self) as stored:
            stored.seek(start)
            return stored.read(count) or b""

    def look(self) -> pa.NativeFile:
        """Checks, with no retry, that it is still the file that was listed. May give a handle."""
        began, handle = next(_CLOCK), None
        traffic.count()
        if has_handles(self.store):
            handle = self.store.filesystem.open_input_file(self.path)
            is_mute = self._first_seen.get(self._host) == Stamp()  # Its file system tells nothing.
            stamp = Stamp() if is_mute else stamp_of(self.store, self.path, handle)
            self.expect(handle.size(), stamp)
        else:
            self.expect(*stamp_in(self.store.fsspec, self.path))
        if not self.store.is_local:
            _kept_handle(self)[:] = [handle]
        self._checks.looked = max(self._checks.looked, began)
        return handle

    def get(self, start: int, stop: int) -> tuple[Bytes, int]:
        """One attempt at a range in remote storage. What it gives is for `using`."""
        kept = _kept_handle(self)
        [handle] = kept[:] or [self.look()]
        try:
            return read_range(self.store, self.path, self.size, handle, start, stop), next(_CLOCK)
        except Exception:
            kept.clear()  # The next attempt finds out if the file has shrunk.
            raise

    def using(self, got: tuple[Bytes, int]) -> Bytes:
        self._checks.used = max(self._checks.used, got[1])
        return got[0]

    def request(self, start: int, stop: int) -> Bytes:
        """A range in remote storage, on the spot."""
        return self.using(self.store.requesting(self.path, partial(self.get, start, stop)))

    def expect(self, size: int, stamp: Stamp) -> None:
        """Raises unless these are signs of the file that was listed."""
        if size != self.size:
            raise self.changed(f"it had {self.size} bytes and now has {size}")
        if stamp == self._first_seen.get(host := self._host):
            return
        is_newer = host == self.store.host and stamp.is_other_than_listed(self.modified)
        if is_newer or stamp.is_other_than(self._first_seen.setdefault(host, stamp)):
            raise self.changed("it has been replaced or written to since it was listed")

    def expect_locally(self, size: int, modified: int, inode: int, changed: int) -> None:
        """As `expect`, for what a native read has seen."""
        self.expect(size, Stamp(modified, 1, (inode, changed)))

    @property
    def _host(self) -> str:
        return platform.node() if self.store.is_local else self.store.host

    def check_unchanged(self) -> None:
        """Shows that the bytes used so far are all from one version of the file."""
        if not self.path or not (self.store.is_local or self._checks.used > self._checks.looked):
            return
        try:
            self.store.requesting(self.path, self.look)
        except StorageError as error:
            if not is_missing(error):  # What was read from a file that is gone now is still sound.
                raise

    def random_access(self, source: _native.Segments | None = None) -> pa.NativeFile:
        """Opens it for one of Arrow's readers. Failures to reach it are `StorageError`s."""
        if self.store.is_local:
            return self.store.retrying(self.path, self.look)
        return pa.PythonFile(Stored(self, source), mode="r")

    def changed(self, sign: str) -> DataError:
        self._checks.used = next(_CLOCK)  # So that no earlier look lets this pass for damage.
        reason = f"the file changed while in use: {sign}. Call read() again once it is complete"
        return DataError(reason, path=self.url)


@functools.lru_cache(maxsize=128)
def _kept_handle(file: File) -> list[pa.NativeFile]:
    """A place for it, since opening a remote file takes a request."""
    return []


class Stored(io.RawIOBase):
    """A file's stored bytes."""

    def __init__(self, file: File, source: _native.Segments | None = None) -> None:
        self.source = source
        """Those of a `Fetch`. Without it, each read of a remote file is a request."""
        self._file = file
        self._position = 0
        self._local = _native.LocalFile(os.fsencode(file.path)) if file.store.is_local else None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        """Fills the whole buffer, unless the file ends first."""
        out = memoryview(buffer)[: max(self._file.size - self._position, 0)]
        file, start, stop = self._file, self._position, self._position + len(out)
        if not out:
            return 0
        if self._local:
            file.store.retrying(file.path, partial(self._fill_locally, self._local, out))
        elif self.source:
            self.source.read(start, out)
        else:
            out.cast("B")[:] = file.request(start, stop).data
        self._position = stop
        return len(out)

    def _fill_locally(self, local: _native.LocalFile, out: memoryview) -> None:
        """In one turn without the interpreter's lock, where Arrow's calls would take eight."""
        count, size, *signs = local.read(self._position, out)
        traffic.count(count)
        self._file.expect_locally(size, *signs)
        if count < len(out):
            raise OSError(f"got no bytes at offset {self._position + count} of {size}")

    def close(self) -> None:
        self._local = self.source = None
        super().close()


IN_MEMORY = File(Store(fs.LocalFileSystem()), path="", name="", number=0, size=1)
"""Stands for the file of rows that have none."""


def read_whole(store: Store, path: str, size: int) -> bytes:
    """A small file that describes data, such as an index or a table's log."""
    return File(store, path, "", 0, size).read(0, size)
