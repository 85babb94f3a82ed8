"""A file system, and how to get past the failures that a network may have."""

import itertools
import os
import platform
import re
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, Any, NoReturn, TypeVar

from pyarrow import fs

from feedline.core.errors import Error, StorageError
from feedline.runtime import checkpoint, ordered_map
from feedline.storage.connections import MOST_CONNECTIONS, Request

T = TypeVar("T")
R = TypeVar("R")

HTTP = ("http://", "https://")

_RETRY_DELAYS = (0.0, 0.1, 0.4, 1.6, 6.4)
# A request has stalled after this long, and twice as long with each try.
_STALL_SECONDS = 5.0
_FINAL = (FileNotFoundError, PermissionError, IsADirectoryError)
_FINAL_STATUSES = (400, 401, 403, 404, 410)
# By process, since a fork may copy a lock that is held.
_TURNS: dict[int, threading.Lock] = {}


@dataclass(frozen=True)
class Store:
    filesystem: fs.FileSystem
    scheme: str = ""
    """What stands before a path to make it a URL again."""
    host: str = field(default_factory=platform.node, compare=False)
    """Where the files were listed. Another machine may have copies of its own at local paths."""
    _longest: list[float] = field(default_factory=lambda: [0.0], compare=False, repr=False)
    """The seconds of its slowest answer, so that a slow network is not taken for a stalled one."""

    @cached_property
    def is_local(self) -> bool:
        return bool(self.filesystem.type_name == "local")

    @property
    def fsspec(self) -> Any:
        """The file system within Arrow's wrapper, if it is one of fsspec's."""
        handler = getattr(self.filesystem, "handler", None)
        return handler.fs if isinstance(handler, fs.FSSpecHandler) else None

    def url_of(self, path: str) -> str:
        """Without a web address's secrets, which also change when it is signed anew."""
        return without_secrets(path) if path.startswith(HTTP) else self.scheme + path

    def turn(self) -> AbstractContextManager[object]:
        """Held for each read. Outside fsspec's asynchronous file systems, open files may share a
        position or a connection, as those in memory, in a tar archive and on FTP do."""
        if self.fsspec and not self.fsspec.async_impl:
            return _TURNS.setdefault(os.getpid(), threading.Lock())
        return nullcontext()

    def map(
        self, function: Callable[[T], R], items: Sequence[T], threads: int | None = None
    ) -> Iterator[R]:
        """For functions that read a little, and so over a network mostly wait."""
        if len(items) < 2:
            return map(function, items)
        at_once = threads if self.is_local else min(len(items), MOST_CONNECTIONS)
        return ordered_map(function, items, threads=at_once)

    def info(self, path: str) -> fs.FileInfo:
        def attempt() -> fs.FileInfo:
            if path.startswith(HTTP) and self.fsspec:
                return fs.FileInfo(path, fs.FileType.File, size=self.fsspec.info(path)["size"])
            return self.filesystem.get_file_info(path)

        try:
            return self.requesting(path, attempt)
        except StorageError as error:
            if is_missing(error):
                return fs.FileInfo(path)
            raise

    def retrying(self, path: str, attempt: Callable[[], T], verb: str = "read") -> T:
        """Calls `attempt` until it succeeds, or raises `StorageError`."""
        delays = iter(() if self.is_local else _RETRY_DELAYS)
        # The libraries behind fsspec have errors of their own.
        failures = Exception if self.fsspec else OSError
        while True:
            try:
                return attempt()
            except (Error, CancelledError, MemoryError):
                raise
            except failures as error:
                delay = next(delays, None)
                if delay is None or _is_final(error):
                    self._give_up(path, verb, error)
            time.sleep(delay)
            checkpoint()

    def _give_up(self, path: str, verb: str, error: Exception) -> NoReturn:
        failed = f"{self.url_of(path)} can't be {verb}"
        reason = f"{error} {error.__cause__ or ''}".strip() or repr(error)
        if not path.startswith(HTTP):
            raise StorageError(f"{failed}: {reason}") from error
        # A traceback would show the whole address in the cause.
        cause = FileNotFoundError(self.url_of(path)) if _is_gone(error) else None
        raise StorageError(f"{failed}: {without_secrets(reason)}") from cause

    def requesting(self, path: str, attempt: Callable[[], T], first: Request[T] | None = None) -> T:
        """As `retrying`, but a stalled attempt is given up too. The `first` may be under way."""
        if self.is_local:
            return self.retrying(path, attempt)
        tries = itertools.count()

        def awaited() -> T:
            number = next(tries)
            request = first if first and not number else self.request(attempt).start()
            return request.result(lambda: max(_STALL_SECONDS * 2**number, 4 * self._longest[0]))

        return self.retrying(path, awaited)

    def request(self, attempt: Callable[[], T], size: int = 0) -> Request[T]:
        def timed() -> T:
            started = time.monotonic()
            with self.turn():
                result = attempt()
            # An answer that comes long after it was given up must not make all patience endless.
            seconds = min(time.monotonic() - started, 12 * _STALL_SECONDS)
            self._longest[0] = max(seconds, 0.99 * self._longest[0])
            return result

        return Request(timed, size)

    def upload(self, path: str, open: Callable[[], IO[bytes]]) -> None:
        def attempt() -> None:
            with open() as source, self.filesystem.open_output_stream(path, None) as target:
                shutil.copyfileobj(source, target, 1 << 22)

        self.retrying(path, attempt, "written")


def without_secrets(text: str) -> str:
    """Without the passwords and the queries of the web addresses in it."""
    return re.sub(r"(?<=://)[^/\s]*@|\?\S+", "", text)


def is_missing(error: StorageError) -> bool:
    return _is_gone(error.__cause__)


def _is_gone(error: BaseException | None) -> bool:
    return isinstance(error, FileNotFoundError) and _status(error) in (None, 404, 410)


def _status(error: BaseException) -> int | None:
    """Of an HTTP answer, or 0 for none. Any failure there is a `FileNotFoundError` to fsspec."""
    cause = error.__cause__ if isinstance(error, FileNotFoundError) else error
    is_http = type(cause).__module__.startswith("aiohttp") or isinstance(cause, TimeoutError)
    return getattr(cause, "status", 0) if is_http else None


def _is_final(error: BaseException) -> bool:
    status = _status(error)
    return isinstance(error, _FINAL) if status is None else status in _FINAL_STATUSES
