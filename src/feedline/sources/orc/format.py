"""ORC files. A stripe is a block."""

import contextlib
import functools
import io
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from feedline.core.arrow.batches import no_columns
from feedline.core.errors import DataError, MissingExtraError
from feedline.sources.arrow_files import check_names, columns_to_read, pieces_of, reporting
from feedline.sources.blocks import Grains, Span
from feedline.sources.orc.footer import stripes_in
from feedline.sources.protocol import Format, Projection, SpanReader
from feedline.sources.rows import Rows
from feedline.storage.fetch import ByteRange, Fetch
from feedline.storage.files import File, Stored

_FAR_TIME = (
    "a timestamp from here on is before 1677 or after 2262, and Arrow reads ORC's in nanoseconds. "
    "Unless the file is damaged, leave its column out with columns="
)


class Orc(Format):
    name = "orc"

    def schema_of(self, file: File) -> pa.Schema:
        return _footer(file)[0]

    def measure(self, file: File) -> Grains:
        return _footer(file)[1]

    def ranges(self, projection: Projection, span: Span) -> list[ByteRange]:
        schema, _, ranges = _footer(span.block.file)
        # Arrow reads only the columns in use, whose places are not known here.
        is_most = 2 * len(projection.schema) > len(schema)
        return ranges[span.block.place : span.block.place + 1] if is_most else []

    def reader(self, projection: Projection) -> SpanReader:
        return functools.partial(_read, projection)


class _Watched(io.RawIOBase):
    """Keeps a failure of the storage, which ORC's library would report as damage."""

    def __init__(self, stored: Stored) -> None:
        self._stored = stored
        self.failure: BaseException | None = None

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._stored.seek(offset, whence)

    def read(self, size: int = -1) -> bytes:
        try:
            return self._stored.read(size) or b""
        except BaseException as failure:
            self.failure = failure
            raise


@contextlib.contextmanager
def _opened(
    file: File, record: Callable[[], int | None] = lambda: None, fetch: Fetch | None = None
) -> Iterator[Any]:
    from pyarrow import orc

    if not hasattr(orc.ORCFile, "iter_batches"):
        raise MissingExtraError(
            f"pyarrow {pa.__version__} can't read an ORC stripe in parts. "
            "Run: pip install --upgrade pyarrow"
        )
    with Stored(file, fetch.source if fetch else None) as stored, reporting("ORC", file, record):
        watched = _Watched(stored)
        try:
            yield orc.ORCFile(pa.PythonFile(watched, mode="r"))
        except (pa.ArrowException, OSError) as error:
            if "out of range for nanosecond" in str(error):
                raise DataError(_FAR_TIME, path=file.url, record=record()) from None
            raise watched.failure or error from None


@functools.lru_cache(maxsize=64)
def _footer(file: File) -> tuple[pa.Schema, Grains, list[ByteRange]]:
    with _opened(file) as orc:
        schema = orc.schema.remove_metadata()
        check_names(schema)
        return schema, *stripes_in(orc.reader.serialized_file_tail())


def _read(projection: Projection, span: Span) -> Iterator[Callable[[], Rows]]:
    block, file = span.block, span.block.file
    schema, stripes, _ = _footer(file)
    record = block.first
    if stripes.rows[block.place : block.place + 1] != [block.rows]:
        raise file.changed(f"stripe {block.place} is not as its index says")
    wanted = set(columns_to_read(file, schema.names, projection))
    # By name, "a.b" would mean a field of "a".
    columns = [place for place, name in enumerate(schema.names) if name in wanted]
    cuts = block.cuts(span.piece_bytes)
    if not columns:
        yield from pieces_of(span, [no_columns(cuts[-1] - cuts[0])], block.first)
        return

    def batches(orc: Any) -> Iterator[pa.RecordBatch]:
        nonlocal record
        for batch in orc.iter_batches(cuts[1] - cuts[0], [block.place], columns):
            batch.validate(full=True)
            record += batch.num_rows
            yield batch

    with _opened(file, lambda: record, span.fetch) as orc:
        yield from pieces_of(span, batches(orc), block.first)
