"""JSON Lines as a format whose records are its lines, apart from the blank ones."""

import codecs
import functools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

import pyarrow as pa

from feedline.core.arrow.texts import texts_of
from feedline.core.errors import DataError
from feedline.runtime import ordered_map
from feedline.sources.blocks import Span
from feedline.sources.csv.fields import Dialect
from feedline.sources.csv.lines import LineCounter, found_rows
from feedline.sources.doubts import Doubts, unrelated_by_name
from feedline.sources.framed import FoundRecords, FramedFormat
from feedline.sources.json_lines.decoder import JsonDecoder
from feedline.sources.json_lines.inference import common_type, type_of_lines, without_nulls
from feedline.sources.protocol import Projection, SpanReader, spread
from feedline.sources.rows import Rows
from feedline.sources.signatures import HEAD_BYTES, JSON_LINES, TEXT, UTF16_MARKS, kind_of_file
from feedline.storage.content import Bytes, Content
from feedline.storage.files import File

_SAMPLED_FILES = 64
_SAMPLE_BYTES = 16 << 20
# With no quotes, CSV's scanner finds lines, and takes those of only spaces and tabs for blank.
_LINES = Dialect("\t", quotes=False)
_OBJECT_LINE = re.compile(rb"(?m)^[ \t]*\{")


def is_named_json(head: bytes, name: str) -> bool:
    """Whether a file whose first line shows nothing is meant to be JSON Lines."""
    is_named = re.search(r"\.(jsonl?|ndjson)\b(?!.*\.[ct]sv\b)", name.rpartition("/")[2], re.I)
    return bool(is_named and (_OBJECT_LINE.search(head) or head.startswith(UTF16_MARKS)))


class JsonLines(FramedFormat):
    name = "jsonl"
    lookahead = 1 << 10

    def explain(self, error: DataError, file: File) -> DataError:
        """`open` has made sure of the file's kind."""
        return error

    def open(self, file: File) -> Content:
        start, content = _first_line(file), Content(file)
        content.advance(start)
        return content

    def scan(
        self, file: File, data: Bytes, most: int, byte_limit: int, final: bool
    ) -> FoundRecords:
        return found_rows(data, _LINES, most, byte_limit, final)

    def infer(
        self, files: Sequence[File], only: Collection[str] | None, lenient: bool, doubts: Doubts
    ) -> pa.Schema:
        files = spread(files, _SAMPLED_FILES)
        sample = partial(self._sampled_type, _SAMPLE_BYTES // max(len(files), 1), only, lenient)
        types = dict(zip((file.url for file in files), ordered_map(sample, files), strict=True))
        if only is None:
            doubts.note(unrelated_by_name({url: type.names for url, type in types.items()}))
        return pa.schema(without_nulls(common_type(types.values())))

    def _sampled_type(
        self, size: int, only: Collection[str] | None, lenient: bool, file: File
    ) -> pa.StructType:
        found = []
        try:
            [span] = self.whole(file, size // 4)
            for chunk in self.chunks(span):
                found.append(texts_of((chunk.bounds, chunk.data)))
                if chunk.offset + len(chunk.data) >= size:
                    break
        except DataError:
            if not (lenient or found):  # After some lines, reading reports it in its turn.
                raise
        return common_type(type_of_lines(lines, only) for lines in found)

    def reader(self, projection: Projection) -> SpanReader:
        return partial(self._read, projection)

    def _read(self, projection: Projection, span: Span) -> Iterator[Callable[[], Rows]]:
        file = span.block.file
        decoder = JsonDecoder(file, projection)
        for chunk in self.chunks(span):
            yield partial(decoder, chunk, partial(_lines_before, file, chunk.offset))


@functools.lru_cache(maxsize=256)
def _first_line(file: File) -> int:
    """Its offset, after a byte order mark and blank lines. Raises for a file of another kind."""
    kind = kind_of_file(file)
    with Content(file) as content:
        content.grow(HEAD_BYTES)
        head = content.data.tobytes()
        if head.startswith(UTF16_MARKS):
            raise DataError("it is UTF-16, and JSON must be UTF-8. Save it so", path=file.url)
        text = head.removeprefix(codecs.BOM_UTF8)
        may_be_lines = kind == TEXT and (_OBJECT_LINE.search(text) or not text.strip())
        if kind not in (None, JSON_LINES) and not may_be_lines:
            raise DataError(kind.refusal(JsonLines.name), path=file.url)
        content.advance(len(head) - len(text))
        while not content.at_end():
            content.grow(HEAD_BYTES)
            text = content.data.tobytes()
            if not (blank := len(text) - len(text.lstrip(b" \t\r\n"))):
                break
            content.advance(blank)
        return content.offset


def _lines_before(file: File, offset: int) -> int:
    return _line_counter(file).before(offset)


@functools.lru_cache(maxsize=64)
def _line_counter(file: File) -> LineCounter:
    return LineCounter(partial(Content, file))
