"""Which format some files have, judged by their first bytes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import get_args

from feedline.core.choices import RecordKind
from feedline.core.descriptions import one_of
from feedline.core.errors import DataError, SpecError
from feedline.sources.csv import Csv, Delimited, is_delimited
from feedline.sources.framed import MAX_RECORD_SIZE
from feedline.sources.ipc.format import Ipc
from feedline.sources.json_lines.format import JsonLines, is_named_json
from feedline.sources.orc.format import Orc
from feedline.sources.parquet.format import Parquet
from feedline.sources.protocol import Format, spread
from feedline.sources.records.array_record import ArrayRecord
from feedline.sources.records.example_lists import ExampleLists, SingleExamples
from feedline.sources.records.examples import MAX_FEATURES, Examples
from feedline.sources.records.records import Kind, Raw
from feedline.sources.records.tfrecord import TFRecord
from feedline.sources.signatures import JSON_LINES, TEXT, FileKind, kind_of_file
from feedline.storage.content import Content
from feedline.storage.files import File

RECORDS = get_args(RecordKind)


@dataclass(frozen=True)
class FormatOptions:
    """What `read` was told about the files' content."""

    format: str | None = None
    record: str | None = None
    scalars: bool = True
    sequence_column: str | None = None
    csv: Csv | None = None
    max_record_size: int = MAX_RECORD_SIZE
    max_features: int = MAX_FEATURES

    def __post_init__(self) -> None:
        one_of("format", self.format, [*_FORMATS, None])
        one_of("record", self.record, [*RECORDS, None])
        if self.csv is not None and self.format not in (None, "csv"):
            raise SpecError(f"csv= is for CSV files, and format= says {self.format!r}")

    def format_for(self, files: Sequence[File]) -> Format:
        format = _FORMATS["csv" if self.csv else self.format or _recognise(files)](self)
        if self.record is not None and not format.has_records:
            raise SpecError(f"record= is for files of records, and these are {format.name} files")
        format.max_record_size = self.max_record_size
        return format

    @property
    def kind(self) -> Kind:
        with_lists = self.record in (None, "sequence_example")
        settings = (with_lists, self.scalars, self.sequence_column, self.max_features)
        if self.record == "example_list":
            return ExampleLists(Examples(*settings))
        return Raw() if self.record == "raw" else SingleExamples(*settings)


_FORMATS: dict[str, Callable[[FormatOptions], Format]] = {
    "tfrecord": lambda options: TFRecord(options.kind, options.max_record_size),
    "array_record": lambda options: ArrayRecord(options.kind),
    "parquet": lambda options: Parquet(),
    "ipc": lambda options: Ipc(),
    "csv": lambda options: Delimited(options.csv or Csv(), options.max_record_size),
    "jsonl": lambda options: JsonLines(),
    "orc": lambda options: Orc(),
}
# Chosen only if no file has another format. Otherwise such files are strays for `on_error`.
_LAST_CHOICES = ("jsonl", "orc")


def _recognise(files: Sequence[File]) -> str:
    """The format of the first file that shows one. Files without content suit any."""
    unknown: list[tuple[File, FileKind | None]] = []
    for file in spread(files, 16):
        kind = kind_of_file(file)
        if kind and kind.format and kind != TEXT and kind.format not in _LAST_CHOICES:
            return kind.format
        with Content(file) as content:
            content.grow(1024)
        head = content.data.tobytes()
        if kind in (None, TEXT) and is_named_json(head, file.name):
            kind = JSON_LINES
        if kind in (None, TEXT) and is_delimited(head, file.name):
            return "csv"
        unknown += [(file, kind)] if head or content.damage else []
    for _, kind in unknown:
        if kind and kind.format and kind != TEXT:
            return kind.format
    if not unknown:
        return "tfrecord"
    file, kind = unknown[0]
    if kind == TEXT:
        reason = (
            "the format is unknown: it is text with none of the usual delimiters. If it is a "
            'table, give its own, as in csv=fl.Csv(delimiter=" "), or format="csv" for one column'
        )
    elif kind:
        reason = kind.refusal()
    elif "tfrecord" in file.name.lower():
        return "tfrecord"  # Its start is damaged, which reading will report.
    else:
        reason = (
            "the format is unknown, or the file's start is damaged. Expected one of "
            f"{', '.join(_FORMATS)}, which format= can name"
        )
    raise DataError(reason, path=file.url, record=0, offset=0)
