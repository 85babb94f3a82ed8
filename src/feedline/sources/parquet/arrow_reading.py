"""Reading with Arrow's reader, which takes every encoding and type, and words the errors.

It can only start at a row group's first row.
"""

import functools
import itertools
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from feedline.core.arrow.batches import no_columns
from feedline.core.arrow.struct_fields import WHOLE, FieldPaths, has_fields, only_fields
from feedline.core.errors import DataError, relocated
from feedline.sources.arrow_files import pieces_of, reporting
from feedline.sources.blocks import Span
from feedline.sources.parquet import int96
from feedline.sources.parquet.footers import Footer, StoredColumns, arrow_file
from feedline.sources.parquet.leaves import needed_leaves
from feedline.sources.protocol import Projection
from feedline.sources.rows import Rows


def arrow_pieces(
    projection: Projection, span: Span, footer: Footer, columns: list[str]
) -> Iterator[Callable[[], Rows]]:
    block, file, stored = span.block, span.block.file, footer.columns
    record, cuts = block.first, block.cuts(span.piece_bytes)
    if not columns:
        yield from pieces_of(span, [no_columns(cuts[-1] - cuts[0])], block.first)
        return

    def checked(parquet: pq.ParquetFile, names: list[str]) -> Iterator[pa.RecordBatch]:
        fields = {name: paths for name, paths in projection.fields.items() if name in names}
        for batch in _batches(parquet, stored, block.place, cuts[1] - cuts[0], names, fields):
            batch.validate()
            for name in stored.with_dictionaries.intersection(names):
                _check_indices(batch[name])
            yield batch

    def batches(handle: Any, names: list[str], int96_unit: str) -> Iterator[pa.RecordBatch]:
        nonlocal record
        start = block.first
        for batch in checked(arrow_file(handle, footer.metadata, int96_unit), names):
            record = start = start + batch.num_rows
            yield batch

    def damaged_column(handle: Any) -> str | None:
        """Arrow doesn't say in which it has failed, so each is read alone up to there."""
        name, count = None, (record - block.first) // (cuts[1] - cuts[0]) + 1
        try:
            with reporting("Parquet", file):
                parquet = arrow_file(handle, footer.metadata, "ns")
                for name in columns:
                    deque(itertools.islice(checked(parquet, [name]), count), 0)
        except DataError:
            return name
        return None

    with file.random_access(span.fetch.source if span.fetch else None) as handle:
        pieces = pieces_of(span, batches(handle, columns, "ns"), block.first)
        if times := [name for name in columns if name in stored.int96]:
            again = pieces_of(span, batches(handle, times, "us"), block.first)
            pieces = map(functools.partial(functools.partial, _with_exact_times), pieces, again)
        try:
            with reporting("Parquet", file, lambda: record):
                yield from pieces
        except DataError as error:
            if error.record is None:  # The file has changed.
                raise
            raise relocated(error, feature=damaged_column(handle)) from None


def _batches(
    parquet: pq.ParquetFile,
    stored: StoredColumns,
    row_group: int,
    rows: int,
    names: list[str],
    fields: Mapping[str, FieldPaths],
) -> Iterator[pa.RecordBatch]:
    """Of the columns in `fields`, only those fields."""
    types = {name: stored.schema.field(name).type for name in fields}
    if fields and stored.leaves and all(has_fields(types[name], fields[name]) for name in fields):
        leaves = [
            leaf
            for name in names
            for leaf in itertools.compress(
                stored.leaves[name],
                needed_leaves(stored.schema.field(name).type, fields.get(name, WHOLE)),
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
