"""The Parquet files of a table, read with the table's columns and without its deleted rows."""

import contextlib
import dataclasses
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from feedline.core.arrow.batches import batch_of
from feedline.core.arrow.lists import Int64s, splits_of
from feedline.core.arrow.native_batches import NativeBatch
from feedline.core.arrow.struct_fields import WHOLE
from feedline.core.errors import DataError, SpecError, StorageError, relocated
from feedline.program.expressions.bounds import Bounds
from feedline.sources.blocks import Block, Grains, Span
from feedline.sources.doubts import Doubts
from feedline.sources.parquet import page_reading
from feedline.sources.parquet.footers import StoredColumns, footer_of
from feedline.sources.parquet.format import Parquet
from feedline.sources.protocol import Format, NativePieces, NativeReader, Projection, SpanReader
from feedline.sources.rows import Rows
from feedline.sources.tables import deletions
from feedline.sources.tables.columns import (
    ColumnKey,
    StoredColumn,
    TableColumn,
    has_ids,
    stored_columns,
)
from feedline.storage.fetch import ByteRange
from feedline.storage.files import File
from feedline.storage.stores import is_missing

_PARQUET = Parquet()


@dataclass(frozen=True)
class TableEntry:
    """What a version of a table says about one of its files."""

    rows: int | None
    """With the deleted ones."""
    deleted: Int64s
    """Sorted."""
    constants: Mapping[ColumnKey, Any]
    """The value of each partition column."""


@dataclass(frozen=True)
class _Mapping:
    """A projection of the table, for files with one schema."""

    columns: list[tuple[TableColumn, StoredColumn | None]]
    stored: Projection
    is_direct: bool
    """Whether the rows of `stored` differ from the wanted ones in their names at most."""


class TableFiles(Format):
    reads_fields = has_bounds = has_partitions = True
    is_indexed = False

    def __init__(self, name: str, columns: Sequence[TableColumn], unstored: Collection[str] = ()):
        """The `unstored` columns are constants, whatever a file has under their names."""
        self.name, self._unstored = name, unstored
        self.columns = {column.name: column for column in columns}
        self.schema = pa.schema((column.name, column.type) for column in columns)

    def infer(
        self, files: Sequence[File], only: Collection[str] | None, lenient: bool, doubts: Doubts
    ) -> pa.Schema:
        return self.schema

    def explain(self, error: DataError, file: File) -> DataError:
        return _PARQUET.explain(error, file)

    def stated_rows(self, file: File) -> int | None:
        rows: int | None = file.entry.rows
        return rows and rows - len(file.entry.deleted)

    def measure(self, file: File) -> Grains:
        with expecting(file):
            stored, entry = footer_of(file).grains, file.entry
        firsts = splits_of(np.array(stored.rows, np.int64))
        if entry.rows not in (None, firsts[-1]) or (entry.deleted[-1:] >= firsts[-1]).any():
            reason = f"it has {firsts[-1]} rows, unlike what the table says. Restore the file"
            raise DataError(reason, path=file.url)
        live = np.diff(firsts - np.searchsorted(entry.deleted, firsts))
        return Grains(live.tolist(), stored.sizes)

    def weighed(self, block: Block) -> Block:
        stored = _PARQUET.weighed(_stored_block(block))
        return dataclasses.replace(block, size=stored.size, held=stored.held)

    def bounds(self, file: File, columns: pa.Schema) -> dict[str, Bounds]:
        own = [one for one in columns if one.name in self.columns]
        found = self._found([self.columns[one.name] for one in own], file)
        fields = {
            one.name: at.field.with_type(one.type) for one, at in zip(own, found, strict=True) if at
        }
        bounds = _PARQUET.bounds(file, pa.schema(fields.values()))
        return {name: bounds[one.name] for name, one in fields.items() if one.name in bounds}

    def ranges(self, projection: Projection, span: Span) -> list[ByteRange]:
        return _PARQUET.ranges(self._mapping(projection, span).stored, _stored_span(span))

    def reader(self, projection: Projection) -> SpanReader:
        return partial(self._read, projection)

    def native_reader(self, projection: Projection) -> NativeReader:
        return partial(self._native_pieces, projection)

    def _read(self, projection: Projection, span: Span) -> Iterator[Callable[[], Rows]]:
        with expecting(span.block.file):
            mapping = self._mapping(projection, span)
            try:
                for piece in page_reading.read(mapping.stored, _stored_span(span)):
                    yield partial(_as_in_the_table, projection, mapping, piece)
            except DataError as error:
                names = {stored.field.name: own.name for own, stored in mapping.columns if stored}
                raise relocated(error, feature=names.get(error.feature or "")) from None

    def _native_pieces(self, projection: Projection, span: Span) -> NativePieces | None:
        mapping, stored = self._mapping(projection, span), _stored_span(span)
        pieces = page_reading.native_pieces(mapping.stored, stored) if mapping.is_direct else None
        assert stored.cuts
        return pieces and deletions.LivePieces(
            pieces, stored.cuts, span, span.block.file.entry.deleted
        )

    def _mapping(self, projection: Projection, span: Span) -> _Mapping:
        with expecting(file := span.block.file):
            known: StoredColumns = footer_of(file).columns
        key = (id(self), id(projection), self, projection)
        mapping: _Mapping = known.choices.get(key, partial(self._map, projection, file))
        return mapping

    def _map(self, projection: Projection, file: File) -> _Mapping:
        own = [one.name for one in projection.schema if one.name in self.columns]
        columns = [self.columns[n].narrowed(projection.fields.get(n, WHOLE)) for n in own]
        found = self._found(columns, file)
        stored = [(one, one.expected_type) for one in found if one]
        schema = pa.schema(
            (one.field.name, one.field.type if type is None else type) for one, type in stored
        )
        fields = {one.field.name: one.paths for one, _ in stored if one.paths != WHOLE}
        types = [one.column.type for one, type in stored if type is not None]
        return _Mapping(
            list(zip(columns, found, strict=True)),
            Projection(schema, fields=fields, skips_damage=projection.skips_damage),
            types == projection.schema.types,
        )

    def _found(self, columns: Sequence[TableColumn], file: File) -> list[StoredColumn | None]:
        with expecting(file):
            fields = list(footer_of(file).columns.schema)
        if not (has_ids(fields) or any(one.stored_names for one in self.columns.values())):
            raise SpecError(
                f"{file.url} has no field ids, and the table no mapping of names for such files. "
                "Set the table's property schema.name-mapping.default"
            )
        found = zip(columns, stored_columns(columns, fields), strict=True)
        return [None if column.name in self._unstored else one for column, one in found]


@contextlib.contextmanager
def expecting(file: File) -> Iterator[None]:
    try:
        yield
    except StorageError as error:
        raise (vacuumed(file.url) if is_missing(error) else error) from error.__cause__


def vacuumed(what: str) -> StorageError:
    return StorageError(
        f"{what} is gone: the version that needs it has been vacuumed or has expired. Read a later "
        "version, without any state or since= from before it, and keep the table's history longer"
    )


def _stored_block(block: Block) -> Block:
    if not len(block.file.entry.deleted):
        return block
    with expecting(block.file):
        rows = footer_of(block.file).grains.rows
    return dataclasses.replace(block, first=sum(rows[: block.place]), rows=rows[block.place])


def _stored_span(span: Span) -> Span:
    if not (len(deleted := span.block.file.entry.deleted) and span.cuts):
        return span
    cuts = deletions.stored_cuts(span.cuts, deleted)
    return dataclasses.replace(span, block=_stored_block(span.block), cuts=cuts)


def _as_in_the_table(projection: Projection, mapping: _Mapping, piece: Callable[[], Rows]) -> Rows:
    entry = (rows := piece()).file.entry
    rows = deletions.live_rows(rows, entry.deleted)
    held = rows.held
    if mapping.is_direct and isinstance(held, NativeBatch) and held.schema is mapping.stored.schema:
        return rows.holding(NativeBatch(projection.schema, held.native, len(rows)))
    arrays = [
        stored.evolved(rows.batch[stored.field.name])
        if stored
        else column.filled(entry.constants.get(column.key, column.default), len(rows))
        for column, stored in mapping.columns
    ]
    names = (column.name for column, _ in mapping.columns)
    schema = pa.schema((name, array.type) for name, array in zip(names, arrays, strict=True))
    return rows.holding(batch_of(arrays, schema, len(rows)))
