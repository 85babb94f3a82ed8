"""Parquet files. A row group is a block, and is read a page at a time."""

import functools
import itertools
import struct
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from feedline import _native
from feedline.core.arrow.batches import no_columns
from feedline.core.arrow.struct_fields import WHOLE, FieldPaths, has_fields, only_fields
from feedline.core.arrow.types import unencoded
from feedline.core.errors import DataError
from feedline.program.expressions.bounds import Bounds
from feedline.runtime import ordered_map
from feedline.sources.blocks import Grains, Span
from feedline.sources.doubts import Doubts
from feedline.sources.parquet import int96
from feedline.sources.parquet.leaves import leaf_count, needed_leaves
from feedline.sources.parquet.statistics import bounds_in
from feedline.sources.protocol import Format, Projection, SpanReader, spread
from feedline.sources.rows import Rows
from feedline.sources.tables import check_names, columns_to_read, pieces_of, reporting
from feedline.storage.files import File, Stored

# A page of each column is held at a time, whatever the size of the row group.
_READ_BUFFER = 1 << 18
_USUAL_FOOTER = 1 << 16
_MAGIC = b"PAR1"
_INT96_SAMPLE_FILES = 64
_INT96_SAMPLE_ROWS = 1 << 22


class Parquet(Format):
    name = "parquet"
    reads_fields = has_bounds = True

    def __init__(self, far_columns: Collection[str] = ()) -> None:
        """The INT96 times of `far_columns` are typed in microseconds, to reach past 2262."""
        self._far_columns = far_columns

    def infer(
        self, files: Sequence[File], only: Collection[str] | None, lenient: bool, doubts: Doubts
    ) -> pa.Schema:
        schema = super().infer(files, only, lenient, doubts)
        if not any("timestamp[ns" in str(type) for type in schema.types):
            return schema
        sample = spread(files, _INT96_SAMPLE_FILES)
        search = functools.partial(_far_columns, _INT96_SAMPLE_ROWS // len(sample))
        far = set[str]().union(*ordered_map(search, sample))
        return Format.infer(Parquet(far), files, only, lenient, doubts) if far else schema

    def schema_of(self, file: File) -> pa.Schema:
        footer = _footer(file)
        far = {name: footer.int96[name] for name in self._far_columns if name in footer.int96}
        return pa.schema(far.get(field.name, field) for field in footer.schema)

    def measure(self, file: File) -> Grains:
        return _footer(file).grains

    def bounds(self, file: File, columns: pa.Schema) -> dict[str, Bounds]:
        footer = _footer(file)
        fields = {
            footer.leaves[stored.name].start: stored
            for stored in footer.schema
            if stored.name in columns.names
            and stored.name in footer.leaves
            and _compares_alike(stored.type, columns.field(stored.name).type)
        }
        with reporting("Parquet", file):
            return bounds_in(footer.stored, footer.grains.rows, fields)

    def reader(self, projection: Projection) -> SpanReader:
        return functools.partial(_read, projection)


def _compares_alike(stored: pa.DataType, read: pa.DataType) -> bool:
    is_flat = not (stored.num_fields or isinstance(stored, pa.BaseExtensionType))
    return is_flat and (stored == read or all(map(pa.types.is_integer, (stored, read))))


@dataclass(frozen=True)
class _Footer:
    stored: bytes
    metadata: pq.FileMetaData
    schema: pa.Schema
    grains: Grains
    int96: dict[str, pa.Field]
    """The columns that hold such times, typed in microseconds."""
    encrypted: list[str]
    """The dotted paths of the leaves that need a key."""

    @functools.cached_property
    def with_dictionaries(self) -> set[str]:
        return {field.name for field in self.schema if unencoded(field.type) != field.type}

    @functools.cached_property
    def leaves(self) -> dict[str, range]:
        """Of each column. Empty if names are repeated, or leaves don't match Arrow's types."""
        firsts = [0, *itertools.accumulate(map(leaf_count, self.schema.types))]
        found = dict(zip(self.schema.names, map(range, firsts, firsts[1:]), strict=True))
        is_sound = firsts[-1] == self.metadata.num_columns and len(found) == len(self.schema)
        return found if is_sound else {}


@functools.lru_cache(maxsize=64)
def _footer(file: File) -> _Footer:
    with reporting("Parquet", file):
        stored = _stored_footer(file)
        sizes, encrypted = _native.parse_parquet_footer(stored)
        metadata = pq.read_metadata(pa.BufferReader(stored))
        rows = [metadata.row_group(number).num_rows for number in range(metadata.num_row_groups)]
        # Some old writers leave the total at 0.
        if metadata.num_rows not in (0, sum(rows)) or min(rows, default=0) < 0:
            raise ValueError("its footer's numbers of rows contradict each other")
        if len(rows) != len(sizes):
            raise ValueError("its footer is malformed")
        schema = metadata.schema.to_arrow_schema().remove_metadata()
        check_names(schema)
        paths = [metadata.schema.column(leaf).path for leaf in encrypted]
        return _Footer(
            stored, metadata, schema, Grains(rows, sizes), _int96_fields(metadata), paths
        )


def _stored_footer(file: File) -> bytes:
    """With the length and the magic that follow it."""
    with Stored(file) as stored:
        stored.seek(max(file.size - _USUAL_FOOTER, 0))
        tail = stored.read(_USUAL_FOOTER)
        length, magic = struct.unpack("<I4s", tail[-8:])
        if magic != _MAGIC or length + 12 > file.size:
            raise ValueError("it doesn't end with a footer")
        stored.seek(file.size - length - 8)
        return (stored.read(max(length + 8 - len(tail), 0)) + tail)[-length - 8 :]


def _int96_fields(metadata: pq.FileMetaData) -> dict[str, pa.Field]:
    leaves = map(metadata.schema.column, range(metadata.num_columns))
    if not any(leaf.physical_type == "INT96" for leaf in leaves):
        return {}
    nanos, micros = (_opened(pa.BufferReader(b""), metadata, u).schema_arrow for u in ("ns", "us"))
    return {one.name: other for one, other in zip(nanos, micros, strict=True) if one != other}


def _opened(handle: pa.NativeFile, metadata: pq.FileMetaData, int96_unit: str) -> pq.ParquetFile:
    return pq.ParquetFile(
        handle,
        metadata=metadata,
        buffer_size=_READ_BUFFER,
        pre_buffer=False,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit=int96_unit,
    )


def _far_columns(rows: int, file: File) -> set[str]:
    """The INT96 columns with a time that nanoseconds can't reach, among the first rows."""
    try:
        footer = _footer(file)
        if not (names := list(footer.int96)):
            return set()
        with file.random_access() as handle, reporting("Parquet", file):
            nanos, micros = (
                next(
                    _opened(handle, footer.metadata, unit).iter_batches(
                        rows, None, names, use_threads=False
                    ),
                    None,
                )
                for unit in ("ns", "us")
            )
    except DataError:  # Reading reports it in its turn.
        return set()
    if nanos is None or micros is None:
        return set()
    return {name for name in names if len(int96.misread_rows(nanos[name], micros[name])[0])}


def _read(projection: Projection, span: Span) -> Iterator[Callable[[], Rows]]:
    block, file = span.block, span.block.file
    footer, record = _footer(file), block.first
    if footer.grains.rows[block.place : block.place + 1] != [block.rows]:
        raise file.changed(f"row group {block.place} is not as its index says")
    columns = columns_to_read(file, footer.schema.names, projection)
    _refuse_encrypted(file, columns)
    cuts = block.cuts(span.piece_bytes)

    def batches(handle: Any, names: list[str], int96_unit: str) -> Iterator[pa.RecordBatch]:
        nonlocal record
        if not names:
            yield no_columns(cuts[-1] - cuts[0])
            return
        parquet, start = _opened(handle, footer.metadata, int96_unit), block.first
        fields = {name: paths for name, paths in projection.fields.items() if name in names}
        for batch in _batches(parquet, footer, block.place, cuts[1] - cuts[0], names, fields):
            batch.validate()
            for name in footer.with_dictionaries.intersection(names):
                _check_indices(batch[name])
            record = start = start + batch.num_rows
            yield batch

    with file.random_access() as handle, reporting("Parquet", file, lambda: record):
        pieces = pieces_of(span, batches(handle, columns, "ns"), block.first)
        if times := [name for name in columns if name in footer.int96]:
            again = pieces_of(span, batches(handle, times, "us"), block.first)
            pieces = map(functools.partial(functools.partial, _with_exact_times), pieces, again)
        yield from pieces


def _batches(
    parquet: pq.ParquetFile,
    footer: _Footer,
    row_group: int,
    rows: int,
    names: list[str],
    fields: Mapping[str, FieldPaths],
) -> Iterator[pa.RecordBatch]:
    """Of the columns in `fields`, only those fields."""
    types = {name: footer.schema.field(name).type for name in fields}
    if fields and footer.leaves and all(has_fields(types[name], fields[name]) for name in fields):
        leaves = [
            leaf
            for name in names
            for leaf in itertools.compress(
                footer.leaves[name],
                needed_leaves(footer.schema.field(name).type, fields.get(name, WHOLE)),
            )
        ]
        yield from parquet.reader.iter_batches(rows, [row_group], leaves, use_threads=False)
        return
    for batch in parquet.iter_batches(rows, [row_group], names, use_threads=False):
        # The file lacks a field. Only its other ones tell which structs and lists there are.
        for name, paths in fields.items():
            batch.validate()
            _check_indices(column := batch[name])
            narrow = only_fields(column, paths)
            batch = batch.set_column(batch.schema.get_field_index(name), name, narrow)
        yield batch


def _check_indices(array: pa.Array) -> None:
    """Arrow's reader leaves them unchecked, and its other functions then read past the words."""
    if isinstance(array, pa.DictionaryArray):
        pa.DictionaryArray.from_arrays(array.indices, array.dictionary, safe=True)
    elif isinstance(array, pa.ExtensionArray):
        _check_indices(array.storage)
    elif isinstance(array, pa.StructArray):
        for index in range(array.type.num_fields):
            _check_indices(array.field(index))
    elif array.type.num_fields:
        _check_indices(array.values)


def _with_exact_times(piece: Callable[[], Rows], in_microseconds: Callable[[], Rows]) -> Rows:
    return int96.exact(piece(), in_microseconds().batch)


def _refuse_encrypted(file: File, columns: Collection[str]) -> None:
    for path in _footer(file).encrypted:
        for name in (name for name in columns if f"{path}.".startswith(f"{name}.")):
            reason = "it is encrypted, and feedline has no key. Name the others with columns="
            raise DataError(reason, path=file.url, feature=name)
