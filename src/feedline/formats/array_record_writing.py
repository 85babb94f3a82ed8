"""Writing one ArrayRecord file through its library, whose threads don't survive a fork."""

import contextlib
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa

from feedline.formats.array_record import library, may_be_forked

WriteRecords = Callable[[pa.Array], None]

_SCHEMA = pa.schema({"record": pa.large_binary()})


def writing(path: Path, options: str) -> contextlib.AbstractContextManager[WriteRecords]:
    return (_in_a_new_process if may_be_forked() else _here)(str(path), options)


@contextlib.contextmanager
def _here(path: str, options: str) -> Iterator[WriteRecords]:
    def write(records: pa.Array) -> None:
        with _as_os_error():
            for record in records.to_pylist():  # The library takes one at a time.
                writer.write(record)

    with _as_os_error():
        writer = library().ArrayRecordWriter(path, options)
    yield write
    with _as_os_error():
        writer.close()


@contextlib.contextmanager
def _in_a_new_process(path: str, options: str) -> Iterator[WriteRecords]:
    command = [sys.executable, "-c", f"from {__name__} import serve; serve()", path, options]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE) as child,
        pa.ipc.new_stream(child.stdin, _SCHEMA) as stream,
    ):
        yield lambda records: stream.write_batch(pa.record_batch([records], _SCHEMA))
    if child.returncode:
        raise OSError(f"the process that wrote {path} ended with the status {child.returncode}")


@contextlib.contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise OSError(str(error)) from None


def serve() -> None:
    """What the new process runs."""
    with _here(*sys.argv[1:3]) as write:
        for batch in pa.ipc.open_stream(sys.stdin.buffer):
            write(batch.column(0))
