"""Parquet files. A row group is a block, and is read a page at a time."""

import functools
from collections.abc import Collection, Sequence

import pyarrow as pa

from feedline.core.errors import DataError
from feedline.program.expressions.bounds import Bounds
from feedline.sources.arrow_files import reporting
from feedline.sources.blocks import Block, Grains, Span
from feedline.sources.doubts import Doubts
from feedline.sources.parquet import int96, page_reading
from feedline.sources.parquet.choice import choice_for
from feedline.sources.parquet.footers import arrow_file, footer_of
from feedline.sources.parquet.ranges import ranges_of
from feedline.sources.parquet.statistics import bounds_in
from feedline.sources.protocol import Format, NativeReader, Projection, SpanReader, of_each, spread
from feedline.storage.fetch import ByteRange
from feedline.storage.files import File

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
        far = set[str]().union(*of_each(search, sample))
        return Format.infer(Parquet(far), files, only, lenient, doubts) if far else schema

    def schema_of(self, file: File) -> pa.Schema:
        stored = footer_of(file).columns
        far = {name: stored.int96[name] for name in self._far_columns if name in stored.int96}
        return pa.schema(far.get(one.name, one) for one in stored.schema) if far else stored.schema

    def measure(self, file: File) -> Grains:
        return footer_of(file).grains

    def weighed(self, block: Block) -> Block:
        size, held = page_reading.footer_for(block).weights[block.place]
        return Block(block.file, block.first, block.rows, size, block.place, block.grains, held)

    def bounds(self, file: File, columns: pa.Schema) -> dict[str, Bounds]:
        footer = footer_of(file)
        leaves, schema = footer.columns.leaves, footer.columns.schema
        fields = {
            leaves[read.name].start: schema.field(read.name)
            for read in columns
            if read.name in leaves and _compares_alike(schema.field(read.name).type, read.type)
        }
        with reporting("Parquet", file):
            return bounds_in(footer.stored, footer.grains.rows, fields)

    def ranges(self, projection: Projection, span: Span) -> list[ByteRange]:
        footer = page_reading.footer_for(span.block)
        choice = choice_for(projection, span.block.file, footer)
        with reporting("Parquet", span.block.file):
            return list(ranges_of(span, footer, choice, not projection.skips_damage))

    def reader(self, projection: Projection) -> SpanReader:
        return functools.partial(page_reading.read, projection)

    def native_reader(self, projection: Projection) -> NativeReader | None:
        return functools.partial(page_reading.native_pieces, projection)


def _compares_alike(stored: pa.DataType, read: pa.DataType) -> bool:
    is_flat = not (stored.num_fields or isinstance(stored, pa.BaseExtensionType))
    return is_flat and (stored == read or all(map(pa.types.is_integer, (stored, read))))


def _far_columns(rows: int, file: File) -> set[str]:
    """The INT96 columns with a time that nanoseconds can't reach, among the first rows."""
    try:
        footer = footer_of(file)
        if not (names := list(footer.columns.int96)):
            return set()
        with file.random_access() as handle, reporting("Parquet", file):
            nanos, micros = (
                next(
                    arrow_file(handle, footer.metadata, unit).iter_batches(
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
