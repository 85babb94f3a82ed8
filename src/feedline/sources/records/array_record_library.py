"""The calls into ArrayRecord's library, which crashes in a fork of a process that has used it.

Such a fork has new processes make the calls. They run this file, so it imports little.
"""

import contextlib
import importlib
import multiprocessing
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from typing import Any, cast

MODULE = "array_record.python.array_record_module"

# The library's own threads would read ahead into other blocks.
_NO_READAHEAD = "readahead_buffer_size:0,max_parallelism:0"


class Library:
    """Its methods raise `RuntimeError` for a file that can't be read or written."""

    def __init__(self) -> None:
        self._module = importlib.import_module(MODULE)

    def check(self, path: str) -> None:
        self._module.ArrayRecordReader(path, _NO_READAHEAD).close()

    def read(self, path: str, start: int, stop: int) -> list[bytes]:
        try:
            with contextlib.closing(self._module.ArrayRecordReader(path, _NO_READAHEAD)) as reader:
                return list(reader.read(start, stop))
        except (IndexError, UnicodeError) as error:
            raise RuntimeError(str(error)) from None

    def create(self, path: str, options: str) -> None:
        self._writer = self._module.ArrayRecordWriter(path, options)

    def write(self, records: list[bytes]) -> None:
        for record in records:  # It takes one at a time.
            self._writer.write(record)

    def finish(self) -> None:
        self._writer.close()


class _Helper:
    """A `Library` in a new process, which ends with this one."""

    def __init__(self) -> None:
        command = [sys.executable, "-P", __file__]
        self.process: Any = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __getattr__(self, method: str) -> Any:
        return lambda *arguments: self._call(method, arguments)

    def _call(self, method: str, arguments: tuple[Any, ...]) -> Any:
        try:
            pickle.dump((method, arguments), self.process.stdin)
            self.process.stdin.flush()
            result = pickle.load(self.process.stdout)
        except (EOFError, BrokenPipeError):
            raise OSError(f"a helping process ended with status {self.process.wait()}") from None
        if isinstance(result, Exception):
            raise result
        return result


_is_inherited = MODULE in sys.modules and multiprocessing.parent_process() is not None
_idle: list[_Helper] = []


def _after_fork() -> None:
    global _is_inherited
    _is_inherited = MODULE in sys.modules
    _idle.clear()


os.register_at_fork(after_in_child=_after_fork)


@contextlib.contextmanager
def library() -> Iterator[Library]:
    if not _is_inherited:
        yield Library()
        return
    try:
        helper = _idle.pop()
    except IndexError:
        helper = _Helper()
    yield cast(Library, helper)
    _idle.append(helper)  # Not after an error, which may have come in the midst of a call.


def _serve() -> None:
    own = Library()
    with contextlib.suppress(EOFError, KeyboardInterrupt):
        while True:
            method, arguments = pickle.load(sys.stdin.buffer)
            try:
                result = getattr(own, method)(*arguments)
            except Exception as error:
                result = error
            pickle.dump(result, sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
