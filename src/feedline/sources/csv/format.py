"""Delimited text as a format whose records are its rows."""

import codecs
import dataclasses
import functools
import json
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

import pyarrow as pa

from feedline.core.descriptions import to_plain
from feedline.core.errors import DataError, relocated
from feedline.runtime import ordered_map
from feedline.schema import LOOSE_KEY
from feedline.sources.arrow_files import columns_to_read
from feedline.sources.blocks import Span
from feedline.sources.csv import guarding
from feedline.sources.csv.decoder import CsvDecoder
from feedline.sources.csv.inference import SampledRows, infer_schema
from feedline.sources.csv.lines import LineCounter, breaks_in, found_rows
from feedline.sources.csv.options import Csv
from feedline.sources.csv.sniffing import Table, checked_names, sniff
from feedline.sources.csv.values import is_bytes
from feedline.sources.doubts import Doubts
from feedline.sources.framed import FoundRecords, FramedFormat
from feedline.sources.protocol import Projection, SpanReader, spread
from feedline.sources.rows import Rows
from feedline.sources.signatures import (
    HEAD_BYTES,
    JSON_ARRAY_LINES,
    JSON_LINES,
    TEXT,
    FileKind,
    kind_of,
    kind_of_file,
)
from feedline.storage.content import Bytes, Content
from feedline.storage.files import File

_SAMPLED_FILES = 64
_SAMPLE_BYTES = 16 << 20
_SAMPLE_BYTES_A_FILE = 1 << 20


class Delimited(FramedFormat):
    name = "csv"
    lookahead = 1 << 10

    def __init__(self, options: Csv, max_record_size: int) -> None:
        self.options, self.max_record_size = options, max_record_size

    @property
    def index_key(self) -> str:
        plain = to_plain(self.options)
        if self.options.escape == '"':
            del plain["escape"]
        # These don't change where rows start.
        ignored = ("as", "types", "null_values", "decimal", "short_rows")
        kept = {
            key: bool(plain[key]) if key == "names" else plain[key]
            for key in plain
            if key not in ignored
        }
        return f"csv {json.dumps(kept)}" if kept else "csv"

    def explain(self, error: DataError, file: File) -> DataError:
        """An error within a file has passed `_table`, which has made sure of the file's kind."""
        return error if error.record is not None else super().explain(error, file)

    def content(self, file: File) -> Content:
        content = Content(file)
        if codecs.lookup(self.options.encoding).name not in ("utf-8", "utf-8-sig"):
            content.recode(self.options.encoding)
        return content

    def open(self, file: File) -> Content:
        start, content = _table(self, file).start, self.content(file)
        content.advance(start)
        return content

    def scan(
        self, file: File, data: Bytes, most: int, byte_limit: int, final: bool
    ) -> FoundRecords:
        return found_rows(data, _table(self, file).dialect, most, byte_limit, final)

    def infer(
        self, files: Sequence[File], only: Collection[str] | None, lenient: bool, doubts: Doubts
    ) -> pa.Schema:
        files = spread(files, _SAMPLED_FILES)
        size = min(_SAMPLE_BYTES_A_FILE, _SAMPLE_BYTES // max(len(files), 1))
        found = ordered_map(partial(self._sample, size, lenient), files)
        samples = [sample for sample in found if sample and sample.columns]
        return infer_schema(samples, self.options, only, lenient, doubts)

    def _sample(self, size: int, lenient: bool, file: File) -> SampledRows | None:
        try:
            table = _table(self, file)
        except DataError:
            if lenient and _is_unreadable(self, file):
                return None
            raise
        with self.open(file) as content:
            while True:
                content.grow(size)
                final = len(content.data) < size
                rows = table.dialect.rows(content.data, final and not content.damage)
                if len(rows) or final or (size := size * 4) > self.max_record_size:
                    break
        return SampledRows.of(file, table, rows, self.options, partial(self._lines_before, file))

    def settle(self, declared: pa.Field, inferred: Callable[[], pa.Schema]) -> pa.Field:
        """A schema file's bytes are text, even if they are all digits."""
        type = getattr(declared.type, "value_type", declared.type)
        if LOOSE_KEY in (declared.metadata or ()) and is_bytes(type):
            return declared.with_type(pa.string())
        return super().settle(declared, inferred)

    def reader(self, projection: Projection) -> SpanReader:
        return partial(self._read, projection)

    def _read(self, projection: Projection, span: Span) -> Iterator[Callable[[], Rows]]:
        file = span.block.file
        table = _table(self, file)
        held = columns_to_read(file, filter(None, table.names), projection)
        if table.names and projection.schema and not held and not table.has_header:
            raise DataError(
                f"it seems to have no header, so no column {projection.schema.names[0]!r}. "
                "Give the columns' names with csv=fl.Csv(names=), or header=True",
                path=file.url,
            )
        decoder = CsvDecoder(file, table, self.options, projection)
        start, lines = None, 0
        for chunk in self.chunks(span):
            start = chunk.offset if start is None else start
            breaks = breaks_in(chunk.data)
            yield partial(decoder, chunk, breaks, partial(self._lines_before, file, start, lines))
            lines += breaks

    def _lines_before(self, file: File, offset: int, more: int = 0) -> int:
        return _lines(self, file).before(offset) + more


@functools.lru_cache(maxsize=256)
def _table(format: Delimited, file: File) -> Table:
    try:
        with format.content(file) as content:
            content.grow(HEAD_BYTES)
            if kind := _other_kind(kind_of(content.data.tobytes(), file.name), format.options):
                raise DataError(kind.refusal(format.name))
            if not guarding.is_guarded(file.name, format.options):
                return sniff(content, format.options, format.max_record_size, file.url)
            options = guarding.as_written(format.options, content.data)
            table = sniff(content, options, format.max_record_size, file.url)
            names = options.names or checked_names([*map(guarding.unguarded_name, table.names)])
            return dataclasses.replace(table, names=names, guarded=True)
    except DataError as error:
        raise format.explain(relocated(error, path=file.url), file) from None


def _other_kind(kind: FileKind | None, options: Csv) -> FileKind | None:
    """Lines of JSON can be read as one column of text, by naming a delimiter that they lack."""
    as_lines = options.delimiter not in (None, ",") and (options.names or options.header is False)
    return None if kind == TEXT or (kind in (JSON_LINES, JSON_ARRAY_LINES) and as_lines) else kind


def _is_unreadable(format: Delimited, file: File) -> bool:
    """Such a file may be skipped, whereas a question about a sound table has to be answered."""
    if _other_kind(kind_of_file(file), format.options):
        return True
    with format.content(file) as content:
        content.grow(_SAMPLE_BYTES_A_FILE)
        return bool(content.damage) or 0 in content.data


@functools.lru_cache(maxsize=64)
def _lines(format: Delimited, file: File) -> LineCounter:
    return LineCounter(partial(format.content, file))
