"""A file's footer, read on need and kept while there is room."""

import itertools
import struct
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from feedline import _native
from feedline.core.arrow.types import unencoded
from feedline.core.caching import BoundedCache, Recent
from feedline.sources.arrow_files import check_names, reporting
from feedline.sources.blocks import Grains
from feedline.sources.parquet.leaves import leaf_count
from feedline.storage.files import File, Stored

# A page of each column is held at a time, whatever the size of the row group.
_READ_BUFFER = 1 << 18
_USUAL_FOOTER = 1 << 16
_MAGIC = b"PAR1"


@dataclass(frozen=True)
class StoredColumns:
    """What files with one schema have in common."""

    schema: pa.Schema
    paths: list[str]
    """Of each leaf, with dots."""
    int96: dict[str, pa.Field]
    """The columns that hold such times, typed in microseconds."""
    choices: Recent[Any] = field(default_factory=Recent)

    @cached_property
    def with_dictionaries(self) -> set[str]:
        return {field.name for field in self.schema if unencoded(field.type) != field.type}

    @cached_property
    def leaves(self) -> dict[str, range]:
        """Of each column. Empty if names are repeated, or leaves don't match Arrow's types."""
        firsts = [0, *itertools.accumulate(map(leaf_count, self.schema.types))]
        found = dict(zip(self.schema.names, map(range, firsts, firsts[1:]), strict=True))
        return found if (firsts[-1], len(found)) == (len(self.paths), len(self.schema)) else {}


@dataclass(frozen=True)
class Footer:
    stored: bytes
    parsed: _native.ParquetFooter
    columns: StoredColumns
    grains: Grains

    @cached_property
    def metadata(self) -> pq.FileMetaData:
        """For Arrow's reader alone, as it takes ten times the memory and the time."""
        return pq.read_metadata(pa.BufferReader(self.stored))

    @cached_property
    def weights(self) -> list[tuple[int, int]]:
        """The size of each row group with its texts spelled out, and what its reader holds."""
        return list(zip(self.parsed.expanded_sizes, self.parsed.held_sizes, strict=True))

    @cached_property
    def encrypted(self) -> list[str]:
        """The paths of the leaves that need a key."""
        numbers = self.parsed.encrypted_leaves
        return [path for leaf, path in enumerate(self.columns.paths) if leaf in numbers]


_footers = BoundedCache[Footer](32 << 20, lambda footer: len(footer.stored) + 4096)
_schemas = BoundedCache[StoredColumns](50_000, lambda columns: len(columns.paths) + 100)


def footer_of(file: File) -> Footer:
    return _footers.get(file, partial(_read_footer, file))


def arrow_file(handle: pa.NativeFile, metadata: pq.FileMetaData, int96_unit: str) -> pq.ParquetFile:
    return pq.ParquetFile(
        handle,
        metadata=metadata,
        buffer_size=_READ_BUFFER,
        pre_buffer=False,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit=int96_unit,
    )


def _read_footer(file: File) -> Footer:
    with reporting("Parquet", file):
        stored = _stored_footer(file)
        parsed = _native.ParquetFooter(stored)
        # Some old writers leave the total at 0.
        if parsed.total_rows not in (0, sum(rows := parsed.rows)):
            raise ValueError("its footer's numbers of rows contradict each other")
        columns = _schemas.get(parsed.schema_key, partial(_columns_in, stored))
        return Footer(stored, parsed, columns, Grains(rows, parsed.decoded_sizes))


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


def _columns_in(stored: bytes) -> StoredColumns:
    metadata = pq.read_metadata(pa.BufferReader(stored))
    schema = metadata.schema.to_arrow_schema().remove_metadata()
    check_names(schema)
    leaves = list(map(metadata.schema.column, range(metadata.num_columns)))
    int96 = {}
    if any(leaf.physical_type == "INT96" for leaf in leaves):
        nanos, micros = (
            arrow_file(pa.BufferReader(b""), metadata, unit).schema_arrow for unit in ("ns", "us")
        )
        int96 = {one.name: other for one, other in zip(nanos, micros, strict=True) if one != other}
    return StoredColumns(schema, [leaf.path for leaf in leaves], int96)
