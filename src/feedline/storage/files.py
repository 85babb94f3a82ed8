"""A data file, wherever it is stored."""

import io
import os
import platform
import shutil
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import IO, Any, TypeVar

import pyarrow as pa
from pyarrow import fs

from feedline import _native
from feedline.core.errors import DataError, StorageError
from feedline.runtime import checkpoint
from feedline.storage.stamps import Stamp, stamp_of

T = TypeVar("T")

_RETRY_DELAYS = (0.0, 0.1, 0.4, 1.6, 6.4)
_FINAL = (FileNotFoundError, PermissionError, IsADirectoryError)
# By process, since a fork may copy a lock that is held.
_TURNS: dict[int, threading.Lock] = {}


@dataclass(frozen=True)
class Store:
    filesystem: fs.FileSystem
    scheme: str = ""
    """What stands before a path to make it a URL again."""
    host: str = field(default_factory=platform.node, compare=False)
    """Where the files were listed. Another machine may have copies of its own at local paths."""

    @cached_property
    def is_local(self) -> bool:
        return bool(self.filesystem.type_name == "local")

    def turn(self) -> AbstractContextManager[object]:
        """Held for each read. Outside fsspec's asynchronous file systems, open files may share a
        position or a connection, as those in memory, in a tar archive and on FTP do."""
        handler = getattr(self.filesystem, "handler", None)
        if isinstance(handler, fs.FSSpecHandler) and not handler.fs.async_impl:
            return _TURNS.setdefault(os.getpid(), threading.Lock())
        return nullcontext()

    def retrying(self, path: str, attempt: Callable[[], T], verb: str = "read") -> T:
        """Calls `attempt` until it gets past the failures that a network may have."""
        delays = iter(() if self.is_local else _RETRY_DELAYS)
        while True:
            try:
                return attempt()
            except OSError as error:
                delay = next(delays, None)
                if delay is None or isinstance(error, _FINAL):
                    raise StorageError(f"{self.scheme}{path} can't be {verb}: {error}") from error
                time.sleep(delay)
                checkpoint()

    def upload(self, path: str, open: Callable[[], IO[bytes]]) -> None:
        def attempt() -> None:
            with open() as source, self.filesystem.open_output_stream(path, None) as target:
                shutil.copyfileobj(source, target, 1 << 22)

        self.retrying(path, attempt, "written")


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
    _first_seen: dict[str, Stamp] = field(default_factory=dict, init=False, repr=False)
    """By machine."""
    _head: list[bytes] = field(default_factory=list, init=False, repr=False)

    @property
    def url(self) -> str:
        return self.store.scheme + self.path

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

    def open(self) -> pa.NativeFile:
        """Opens it once, with no retry, and checks that it is still the file that was listed."""
        handle = self.store.filesystem.open_input_file(self.path)
        try:
            is_mute = self._first_seen.get(self._host) == Stamp()  # Its file system tells nothing.
            filesystem, size = self.store.filesystem, handle.size()
            self.expect(size, Stamp() if is_mute else stamp_of(filesystem, self.path, handle))
        except BaseException:
            handle.close()
            raise
        return handle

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
        """Shows that the bytes read so far are all from one version of the file."""

        def attempt() -> None:
            # What was read from a file that is gone now is still sound.
            with self.store.turn(), suppress(FileNotFoundError):
                self.open().close()

        if self.path:
            self.store.retrying(self.path, attempt)

    def random_access(self) -> pa.NativeFile:
        """Opens it for one of Arrow's readers. Failures to reach it are `StorageError`s."""
        if self.store.is_local:
            return self.store.retrying(self.path, self.open)
        return pa.PythonFile(Stored(self), mode="r")

    def changed(self, sign: str) -> DataError:
        reason = f"the file changed while in use: {sign}. Call read() again once it is complete"
        return DataError(reason, path=self.url)


class Stored(io.RawIOBase):
    """A file's stored bytes. After a broken connection, reading goes on where it had got to."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._position = 0
        self._handle: pa.NativeFile | None = None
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
        fill = partial(self._fill_locally, self._local) if self._local else self._fill_remotely
        filled = 0
        while filled < len(out):
            count = self._file.store.retrying(self._file.path, partial(fill, out[filled:]))
            filled, self._position = filled + count, self._position + count
        return filled

    def _fill_locally(self, local: _native.LocalFile, out: memoryview) -> int:
        """In one turn without the interpreter's lock, where Arrow's calls would take eight."""
        count, size, *signs = local.read(self._position, out)
        self._file.expect_locally(size, *signs)
        if not count:
            raise OSError(f"got no bytes at offset {self._position} of {size}")
        return count

    def _fill_remotely(self, out: memoryview) -> int:
        with self._file.store.turn():
            handle, self._handle = self._handle or self._file.open(), None
            handle.seek(self._position)
            count: int = handle.readinto(out)
            if not count:
                self._file.open().close()  # Says so if the file has shrunk.
                raise OSError(f"got no bytes at offset {self._position} of {self._file.size}")
        self._handle = handle
        return count

    def close(self) -> None:
        if self._handle:
            self._handle.close()
        self._local = None
        super().close()


IN_MEMORY = File(Store(fs.LocalFileSystem()), path="", name="", number=0, size=1)
"""Stands for the file of rows that have none."""
