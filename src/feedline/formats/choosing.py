"""Which format some files have, judged by their first bytes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from feedline._descriptions import one_of
from feedline.errors import DataError, SpecError
from feedline.formats.array_record import ArrayRecord
from feedline.formats.base import Format, spread
from feedline.formats.content import Content
from feedline.formats.csv import Csv, Delimited, is_delimited
from feedline.formats.example_lists import ExampleLists
from feedline.formats.examples import MAX_FEATURES, Examples
from feedline.formats.files import File
from feedline.formats.framed import MAX_RECORD_SIZE
from feedline.formats.ipc import Ipc
from feedline.formats.ipc_metadata import FILE_MAGIC, STREAM_MAGIC
from feedline.formats.parquet import Parquet
from feedline.formats.records import Kind, Raw
from feedline.formats.riegeli import SIGNATURE
from feedline.formats.tfrecord import TFRecord, is_tfrecord

RECORDS = ("example", "sequence_example", "example_list", "raw")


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
        examples = Examples(with_lists, self.scalars, self.sequence_column, self.max_features)
        return {"raw": Raw(), "example_list": ExampleLists(examples)}.get(
            self.record or "", examples
        )


_FORMATS: dict[str, Callable[[FormatOptions], Format]] = {
    "tfrecord": lambda options: TFRecord(options.kind, options.max_record_size),
    "array_record": lambda options: ArrayRecord(options.kind),
    "parquet": lambda options: Parquet(),
    "ipc": lambda options: Ipc(),
    "csv": lambda options: Delimited(options.csv or Csv(), options.max_record_size),
}

_MAGIC = {b"PAR1": "parquet", FILE_MAGIC: "ipc", STREAM_MAGIC: "ipc", SIGNATURE: "array_record"}


def _recognise(files: Sequence[File]) -> str:
    """The format of the first file that shows one. Files without content suit any."""
    unknown = []
    for file in spread(files, 16):
        with Content(file, is_plain=is_tfrecord) as content:
            content.grow(1024)
            head = content.data.tobytes()
        if is_tfrecord(head):
            return "tfrecord"
        for magic, name in _MAGIC.items():
            if head.startswith(magic):
                return name
        if is_delimited(head, file.name):
            return "csv"
        unknown += [file] if head or content.damage else []
    # A file whose name says so is one with damage at its start, which reading will report.
    if not unknown or "tfrecord" in unknown[0].name.lower():
        return "tfrecord"
    raise DataError(
        f"the format is unknown, or the file's start is damaged. Expected one of "
        f"{', '.join(_FORMATS)}, which format= can name",
        path=unknown[0].url,
        record=0,
        offset=0,
    )
