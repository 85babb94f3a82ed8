"""Delimited text as a format whose records are its rows."""

import codecs
import functools
import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline import _native
from feedline._descriptions import suggest, to_plain
from feedline.errors import DataError, SpecError, relocated
from feedline.formats.base import Projection, Reader, spread
from feedline.formats.blocks import Span
from feedline.formats.content import Bytes, Content
from feedline.formats.csv.decoder import Decoder, marks_of
from feedline.formats.csv.fields import FieldKind
from feedline.formats.csv.lines import Lines, breaks_in
from feedline.formats.csv.options import Csv
from feedline.formats.csv.sniffing import Table, sniff
from feedline.formats.csv.values import decimal_mark, is_bytes, type_of
from feedline.formats.doubts import Doubts
from feedline.formats.files import File
from feedline.formats.framed import FramedFormat, Scan
from feedline.formats.rows import Rows
from feedline.formats.tables import columns_to_read
from feedline.runtime import ordered_map
from feedline.schema import LOOSE_KEY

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
        idle = ("as", "types", "null_values", "decimal", "short_rows")
        kept = {
            key: bool(plain[key]) if key == "names" else plain[key]
            for key in plain
            if key not in idle
        }
        return f"csv {json.dumps(kept)}" if kept else "csv"

    def content(self, file: File) -> Content:
        content = Content(file)
        if codecs.lookup(self.options.encoding).name not in ("utf-8", "utf-8-sig"):
            content.recode(self.options.encoding)
        return content

    def open(self, file: File) -> Content:
        start, content = _table(self, file).start, self.content(file)
        content.advance(start)
        return content

    def scan(self, file: File, data: Bytes, most: int, byte_limit: int, final: bool) -> Scan:
        bounds = _native.scan_rows(data, _table(self, file).dialect, most, byte_limit, final)
        complete = len(bounds) > most or bounds[-1] >= byte_limit
        return Scan(bounds, None, 0 if complete else len(data) - int(bounds[-1]))

    def infer(
        self, files: Sequence[File], only: Collection[str] | None, lenient: bool, doubts: Doubts
    ) -> pa.Schema:
        files = spread(files, _SAMPLED_FILES)
        size = min(_SAMPLE_BYTES_A_FILE, _SAMPLE_BYTES // max(len(files), 1))
        samples = ordered_map(partial(self._sample, size, lenient), files)
        parts: dict[str, list[pa.Array]] = defaultdict(list)
        origins: dict[str, File] = {}
        headed: dict[bool, File] = {}
        for file, columns in zip(files, samples, strict=True):
            for name, values in columns.items():
                parts[name].append(values)
                origins.setdefault(name, file)
                headed.setdefault(_table(self, file).has_header, file)
        if len(headed) > 1 and not self.options.names:
            raise DataError(
                f"it seems to have no header, unlike {headed[True].url}. Give the columns' "
                "names with csv=fl.Csv(names=), or say with header= whether every file has one",
                path=headed[False].url,
            )
        declared = self.options.types or {}
        for name in declared.keys() - parts.keys() if parts else ():
            raise SpecError(f"types= has the unknown column {suggest(name, parts)}")
        sample = {name: pa.concat_arrays(parts[name]).drop_null() for name in parts}
        has_commas = functools.cache(lambda: "," in map(decimal_mark, sample.values()))
        fields = [
            (name, declared.get(name) or self._type(origins[name], name, values, has_commas))
            for name, values in sample.items()
            if only is None or name in only
        ]
        return pa.schema(fields)

    def _type(
        self, file: File, name: str, values: pa.Array, has_commas: Callable[[], bool]
    ) -> pa.DataType:
        marks = marks_of(_table(self, file), self.options)
        doubtful = "" if self.options.decimal else ".," if "," in marks and has_commas() else ","
        try:
            return type_of(values, marks, doubtful)
        except DataError as error:
            raise relocated(error, path=file.url, feature=name) from None

    def _sample(self, size: int, lenient: bool, file: File) -> dict[str, pa.Array]:
        """The values in the well-formed rows at the start of a file."""
        try:
            table = _table(self, file)
        except DataError:
            if lenient and _is_damaged(self, file):
                return {}
            raise
        with self.open(file) as content:
            while True:
                content.grow(size)
                final = len(content.data) < size
                rows = table.dialect.rows(content.data, final and not content.damage)
                if len(rows) or final or (size := size * 4) > self.max_record_size:
                    break
        kinds = [FieldKind.TRIMMED_TEXT] * len(table.names)
        counts, columns = table.dialect.split(rows, kinds, self.options.null_values)
        least = 0 if self.options.short_rows == "pad" else len(kinds)
        sound = (counts >= least) & (counts <= len(kinds))
        named = {n: c.values for n, c in zip(table.names, columns, strict=True) if n is not None}
        if table.has_header and len(named) > 1:
            repeats = [
                pc.equal(named[name], name.encode()).fill_null(False) for name in list(named)[:8]
            ]
            sound &= ~np.all(repeats, axis=0)
        return {name: values.filter(sound) for name, values in named.items()}

    def settle(self, declared: pa.Field, inferred: Callable[[], pa.Schema]) -> pa.Field:
        """A schema file's bytes are text, even if they are all digits."""
        type = getattr(declared.type, "value_type", declared.type)
        if LOOSE_KEY in (declared.metadata or ()) and is_bytes(type):
            return declared.with_type(pa.string())
        return super().settle(declared, inferred)

    def reader(self, projection: Projection) -> Reader:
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
        decoder = Decoder(file, table, self.options, projection)
        start, lines = None, 0
        for chunk in self.chunks(span):
            start = chunk.offset if start is None else start
            yield partial(decoder, chunk, partial(self._lines_before, file, start, lines))
            lines += breaks_in(chunk.data)

    def _lines_before(self, file: File, offset: int, more: int) -> int:
        return _lines(self, file).before(offset) + more


@functools.lru_cache(maxsize=256)
def _table(format: Delimited, file: File) -> Table:
    try:
        with format.content(file) as content:
            return sniff(content, format.options, format.max_record_size)
    except DataError as error:
        raise relocated(error, path=file.url) from None


def _is_damaged(format: Delimited, file: File) -> bool:
    """Damage may be skipped, whereas a question about a sound file has to be answered."""
    with format.content(file) as content:
        content.grow(_SAMPLE_BYTES_A_FILE)
        return bool(content.damage) or 0 in content.data


@functools.lru_cache(maxsize=64)
def _lines(format: Delimited, file: File) -> Lines:
    return Lines(partial(format.content, file))
