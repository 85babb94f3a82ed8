"""Each format's two halves of writing: encoding, which may run anywhere, and adding to a file."""

import contextlib
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from zlib_ng import zlib_ng

from feedline import _native
from feedline.core.arrow.batches import empty_batch
from feedline.core.arrow.casting import cast
from feedline.core.arrow.lists import fields_of
from feedline.core.arrow.showing import check_utf8
from feedline.core.arrow.texts import is_text
from feedline.core.arrow.types import rewritten, unencoded, with_children
from feedline.core.descriptions import one_of
from feedline.core.errors import SpecError
from feedline.sources.conform import conformed_strictly
from feedline.sources.csv import guarding
from feedline.sources.csv.encoder import CsvEncoder
from feedline.sources.records.array_record import opened_library
from feedline.sources.records.encoding import ExampleEncoder, warn_of_rounding
from feedline.sources.records.records import Records

# A row group is a block: small enough to shuffle and shard well, and large enough to compress.
_ROW_GROUP_BYTES = 32 << 20
_RECORDS_A_CHUNK = 256
_CHUNK_BYTES = 1 << 18
_ADLER_BASE = 65521


class Encoded(NamedTuple):
    content: Any
    size: int
    """Before compression."""
    changed: frozenset[str] = frozenset()
    """The columns in which a value is not stored as it is."""


Add = Callable[[Encoded], None]


@dataclass
class Writer:
    schema: pa.Schema
    compression: str | None
    record: str | None
    verbatim: bool = False

    compressions: ClassVar[tuple[str, ...]]
    """The first is the default."""
    suffix: ClassVar[str]
    takes_record: ClassVar[bool] = False
    takes_verbatim: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self.compression = one_of(
            "compression", self.compression or self.compressions[0], self.compressions
        )
        if not len(self.schema):
            raise SpecError("the data has no columns to write")
        if self.verbatim and not self.takes_verbatim:
            raise SpecError("verbatim= is for CSV files")
        if self.record is not None and not self.takes_record:
            raise SpecError("record= is for TFRecord and ArrayRecord files")
        self._prepare()

    def _prepare(self) -> None:
        """Checks that the format can hold the schema."""
        raise NotImplementedError

    def name(self, number: int) -> str:
        return f"part-{number:05}.{self.suffix}"

    def encode(self, batch: pa.RecordBatch) -> Encoded:
        return Encoded(batch, batch.nbytes)

    def open(self, path: Path, first: Encoded | None) -> contextlib.AbstractContextManager[Add]:
        """Creates a file, which is complete once the context has ended without an error."""
        raise NotImplementedError

    def warn(self, changed: set[str]) -> None:
        warn_of_rounding(changed)


class _RecordWriter(Writer):
    takes_record = True

    def _prepare(self) -> None:
        one_of("record", self.record, [None, "raw"])
        self._encoder = None if self.record else ExampleEncoder(self.schema)
        if self.record and self.schema.types not in ([pa.binary()], [pa.large_binary()]):
            raise SpecError(f'record="raw" needs a single binary column; got {self.schema.names}')

    def _records(self, batch: pa.RecordBatch) -> tuple[Records, frozenset[str]]:
        if self._encoder is None:
            return Records.of(batch.column(0)), frozenset()
        records, rounded = self._encoder(batch)
        return records, frozenset(rounded)


class _TFRecordWriter(_RecordWriter):
    """Pieces are deflated apart and joined into one stream, as TensorFlow reads only one."""

    compressions = ("none", "gzip", "zlib")
    suffix = "tfrecord"

    def name(self, number: int) -> str:
        return super().name(number) + {"gzip": ".gz", "zlib": ".zz"}.get(self.compression or "", "")

    def encode(self, batch: pa.RecordBatch) -> Encoded:
        records, rounded = self._records(batch)
        frames = _native.frame_records(records.native).data
        if self.compression == "none":
            return Encoded((frames.obj, 0), len(frames), rounded)
        deflater = zlib_ng.compressobj(wbits=-zlib_ng.MAX_WBITS)
        stored = deflater.compress(frames) + deflater.flush(zlib_ng.Z_SYNC_FLUSH)
        checksum = (zlib_ng.crc32 if self.compression == "gzip" else zlib_ng.adler32)(frames)
        return Encoded((stored, checksum), len(frames), rounded)

    @contextlib.contextmanager
    def open(self, path: Path, first: Encoded | None) -> Iterator[Add]:
        is_gzip = self.compression == "gzip"
        checksum, size = int(not is_gzip), 0

        def add(piece: Encoded) -> None:
            nonlocal checksum, size
            file.write(piece.content[0])
            combine = zlib_ng.crc32_combine if is_gzip else _adler32_combine
            checksum, size = combine(checksum, piece.content[1], piece.size), size + piece.size

        with path.open("wb") as file:
            if self.compression != "none":
                file.write(b"\x1f\x8b\x08\0\0\0\0\0\0\xff" if is_gzip else b"\x78\x9c")
            yield add
            if self.compression != "none":
                file.write(b"\x03\0")  # An empty last block.
                file.write(
                    struct.pack("<II", checksum, size % 2**32)
                    if is_gzip
                    else struct.pack(">I", checksum)
                )


def _adler32_combine(first: int, second: int, second_size: int) -> int:
    added = (first & 0xFFFF) - 1
    high = (first >> 16) + (second >> 16) + second_size * added
    return high % _ADLER_BASE << 16 | (added + (second & 0xFFFF)) % _ADLER_BASE


class _ArrayRecordWriter(_RecordWriter):
    compressions = ("zstd", "none", "snappy", "brotli")
    suffix = "array_record"

    def _prepare(self) -> None:
        opened_library()
        super()._prepare()

    def encode(self, batch: pa.RecordBatch) -> Encoded:
        records, rounded = self._records(batch)
        array = records.to_arrow()
        return Encoded(array, array.nbytes, rounded)

    @contextlib.contextmanager
    def open(self, path: Path, first: Encoded | None) -> Iterator[Add]:
        fitting = _CHUNK_BYTES * len(first.content) // first.size if first else 1
        codec = "uncompressed" if self.compression == "none" else self.compression
        options = f"group_size:{min(max(fitting, 1), _RECORDS_A_CHUNK)},{codec}"
        with opened_library() as library:
            _or_os_error(library.create, str(path), options)
            yield lambda piece: _or_os_error(library.write, piece.content.to_pylist())
            _or_os_error(library.finish)


def _or_os_error(call: Callable[..., None], *arguments: object) -> None:
    try:
        call(*arguments)
    except RuntimeError as error:
        raise OSError(str(error)) from None


class _ParquetWriter(Writer):
    compressions = ("snappy", "none", "zstd", "gzip", "lz4", "brotli")
    suffix = "parquet"

    def _prepare(self) -> None:
        self.schema = rewritten(self.schema, _without_views)
        try:
            pq.write_table(pa.table(empty_batch(self.schema)), pa.MockOutputStream())
        except (pa.ArrowNotImplementedError, OSError) as error:
            raise SpecError(f"Parquet can't hold these columns: {error}. Write IPC") from None

    def encode(self, batch: pa.RecordBatch) -> Encoded:
        for index, field in enumerate(batch.schema):
            if _has_null_category(column := batch.column(index)):
                batch = batch.set_column(index, field.name, cast(column, unencoded(field.type)))
        return super().encode(conformed_strictly(batch, self.schema))

    @contextlib.contextmanager
    def open(self, path: Path, first: Encoded | None) -> Iterator[Add]:
        held: list[Encoded] = []

        def flush() -> None:
            table = pa.Table.from_batches([piece.content for piece in held], self.schema)
            writer.write_table(table, row_group_size=table.num_rows)
            held.clear()

        def add(piece: Encoded) -> None:
            held.append(piece)
            if sum(piece.size for piece in held) >= _ROW_GROUP_BYTES:
                flush()

        with pq.ParquetWriter(
            path,
            self.schema,
            compression=self.compression,
            write_page_checksum=True,
            write_page_index=True,
        ) as writer:
            yield add
            if held:
                flush()


class _IpcWriter(Writer):
    """Dictionaries are decoded: a file has one for a column, whereas each piece has its own."""

    compressions = ("none", "lz4", "zstd")
    suffix = "arrow"

    def _prepare(self) -> None:
        self.schema = rewritten(self.schema, _without_dictionaries)

    def encode(self, batch: pa.RecordBatch) -> Encoded:
        batch = conformed_strictly(batch, self.schema)
        check_utf8(batch)
        return super().encode(batch)

    @contextlib.contextmanager
    def open(self, path: Path, first: Encoded | None) -> Iterator[Add]:
        codec = None if self.compression == "none" else self.compression
        options = pa.ipc.IpcWriteOptions(compression=codec)
        with (
            pa.OSFile(str(path), "wb") as file,
            pa.ipc.new_file(file, self.schema, options=options) as writer,
        ):
            yield lambda piece: writer.write_batch(piece.content)


class _CsvWriter(Writer):
    """Each piece is a compressed stream of its own."""

    compressions = ("none", "gzip", "zstd")
    suffix = "csv"
    takes_verbatim = True

    def _prepare(self) -> None:
        self._encoder = CsvEncoder(self.schema, guards=not self.verbatim)

    def name(self, number: int) -> str:
        ending = {"gzip": ".gz", "zstd": ".zst"}.get(self.compression or "", "")
        return f"part-{number:05}{'.csv' if self.verbatim else guarding.SUFFIX}{ending}"

    def encode(self, batch: pa.RecordBatch) -> Encoded:
        text, guarded = self._encoder.rows(conformed_strictly(batch, self.schema))
        return Encoded(self._stored(text), len(text), guarded)

    def _stored(self, text: bytes) -> bytes:
        is_plain = self.compression == "none"
        return text if is_plain else pa.compress(text, self.compression, asbytes=True)

    @contextlib.contextmanager
    def open(self, path: Path, first: Encoded | None) -> Iterator[Add]:
        def add(piece: Encoded) -> None:
            file.write(piece.content)

        with path.open("wb") as file:
            file.write(self._stored(self._encoder.header))
            yield add

    def warn(self, changed: set[str]) -> None:
        guarding.warn_of_guards(changed | self._encoder.guarded_names)


def _has_null_category(array: pa.Array) -> bool:
    """Arrow's Parquet writer takes a null only among the indices."""
    if "dictionary" not in str(array.type):
        return False
    if isinstance(array, pa.DictionaryArray):
        return bool(array.dictionary.null_count)
    inner = (
        fields_of(array) if isinstance(array, pa.StructArray) else [getattr(array, "values", [])]
    )
    return any(_has_null_category(one) for one in inner if len(one))


def _without_views(type: pa.DataType) -> pa.DataType:
    """Arrow's Parquet writer can't slice them."""
    if pa.types.is_dictionary(type):
        return pa.dictionary(type.index_type, _without_views(type.value_type), type.ordered)
    return unencoded(type) if is_text(type) else with_children(type, _without_views)


def _without_dictionaries(type: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(type):
        return _without_dictionaries(type.value_type)
    return with_children(type, _without_dictionaries)


WRITERS: dict[str, type[Writer]] = {
    "tfrecord": _TFRecordWriter,
    "array_record": _ArrayRecordWriter,
    "parquet": _ParquetWriter,
    "ipc": _IpcWriter,
    "csv": _CsvWriter,
}
