"""What kind of file some first bytes show, be it one that feedline reads or not."""

import codecs
import contextlib
import json
import re
from typing import NamedTuple

import numpy as np

from feedline import _native
from feedline.core.errors import DataError, Error, relocated
from feedline.sources.ipc.metadata import FILE_MAGIC, STREAM_MAGIC
from feedline.sources.records.riegeli import SIGNATURE
from feedline.storage.archives import ZIP_MAGIC
from feedline.storage.content import Content
from feedline.storage.files import File

HEAD_BYTES = 1 << 16
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

_FRAME_HEAD = 12
_BINARY = re.compile(rb"[\x00\x02-\x08\x0e-\x19]")
_CONVERT = "feedline doesn't read those: convert it to Parquet or CSV"
_EXPORT = "Export its table as CSV"
_UNPACK = "Unpack it, and read the files in it"
_INFLATE = "Decompress it first. gzip, zlib, zstd, bzip2, xz and zip need no such step"


class FileKind(NamedTuple):
    description: str
    remedy: str = ""
    format: str | None = None
    """Its name for `format=`, if feedline reads it."""

    def refusal(self, read_as: str | None = None) -> str:
        remedy = self.remedy or (
            f"It is being read as {read_as}, and all files must have one format. Read it apart, "
            f'with format="{self.format}" or none; fl.mix joins datasets'
        )
        return f"it is {self.description}. {remedy}"


TEXT = FileKind("text", format="csv")
JSON_LINES = FileKind("a JSON Lines file", format="jsonl")
JSON_ARRAY_LINES = FileKind(
    "a JSON Lines file of arrays", "Each line must hold an object, whose keys name the columns"
)
_JSON = FileKind(
    "a JSON file that holds one document",
    "feedline reads JSON Lines, with an object on each line: convert it, as `jq -c '.[]'` does "
    "an array and `jq -c .` indented objects",
)
_ZIP = FileKind("a zip archive", _UNPACK)
_TFRECORD = FileKind("a TFRecord file", format="tfrecord")

# Some of these are also the starts of words, such as PARENT, so they count only in binary files.
_BINARY_KINDS = {
    rb"PAR1": FileKind("a Parquet file", format="parquet"),
    FILE_MAGIC + b"|" + STREAM_MAGIC: FileKind("an Arrow IPC file", format="ipc"),
    re.escape(SIGNATURE): FileKind("an ArrayRecord file", format="array_record"),
    rb"PARE": FileKind("an encrypted Parquet file", "Decrypt it with its keys, and write it anew"),
    rb"ORC": FileKind("an ORC file", format="orc"),
    rb"Obj\x01": FileKind("an Avro file", _CONVERT),
    rb"FEA1": FileKind("a Feather 1 file", "Write it again as Feather 2, which is Arrow IPC"),
    rb"SEQ[\x04-\x06]": FileKind("a Hadoop SequenceFile", _CONVERT),
    rb"\x89HDF\r\n\x1a\n": FileKind("an HDF5 file", _CONVERT),
    rb"\x93NUMPY": FileKind("a NumPy array (npy)", "Load it, and give it to fl.from_arrow"),
    rb"\x80[\x02-\x05][\x95\x8a\x8c}\](c]": FileKind("a Python pickle", _CONVERT),
    rb"MATLAB \d\.\d MAT-file": FileKind("a MATLAB file", _CONVERT),
    rb"SQLite format 3\x00": FileKind("an SQLite database", _EXPORT),
    rb".{8}DUCK": FileKind("a DuckDB database", _EXPORT),
    rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1": FileKind("an Excel (xls) or other Office file", _EXPORT),
    rb"PK\x03\x04(.{26}|.*PK\x03\x04.{26})xl/": FileKind("an Excel workbook (xlsx)", _EXPORT),
    rb"PK\x03\x04.{26}[\w.-]+\.npy": FileKind("a zip archive of NumPy arrays (npz)", _CONVERT),
    rb"PK(\x03\x04|\x05\x06|\x07\x08)": _ZIP,
    rb".{257}ustar(\x00|  \x00)": FileKind("a tar archive", _UNPACK),
    rb"7z\xbc\xaf\x27\x1c": FileKind("a 7z archive", _UNPACK),
    rb"Rar!\x1a\x07": FileKind("a RAR archive", _UNPACK),
    rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18": FileKind("compressed with LZ4", _INFLATE),
    rb"\xff\x06\x00\x00sNaPpY|\x82SNAPPY\x00": FileKind("compressed with Snappy", _INFLATE),
    rb"\x89LZO\x00": FileKind("compressed with LZO", _INFLATE),
    rb"\x1f\x9d\x90": FileKind("compressed with Unix's compress", _INFLATE),
    rb"\x89PNG\r\n|\xff\xd8\xff[\xdb-\xef]|GIF8[79]a": FileKind("an image", "Leave it out"),
}
# These have no signature, as Hadoop writes them.
_BY_SUFFIX = {
    "snappy": FileKind("compressed with Snappy", _INFLATE),
    "lz4": FileKind("compressed with LZ4", _INFLATE),
    "br": FileKind("compressed with Brotli", _INFLATE),
}
_FETCH = "If a download left it in place of the data, download that again"
_TEXT_KINDS = {
    rb"version https://(git-lfs|hawser)\.github\.com/spec/": FileKind(
        "a Git LFS pointer, not the data", "Run `git lfs pull` in its repository"
    ),
    rb"(\.\./)*(\.git)?/annex/objects/": FileKind(
        "a git-annex pointer, not the data", "Run `git annex get` in its repository"
    ),
    rb"(?i)(<\?xml[^>]*>\s*|<!--[^>]*>\s*){0,8}<(!doctype html|html[\s>]|head>\s*<)": FileKind(
        "an HTML page", _FETCH
    ),
    rb"<\?xml\s|<Error>\s*<": FileKind("an XML document", f"{_FETCH}. Otherwise convert it to CSV"),
    rb"%PDF-\d": FileKind("a PDF document", "Leave it out"),
    rb"%%MatrixMarket\s": FileKind("a Matrix Market file", _CONVERT),
    rb"(?i)(%[^\n]*\n\s*)*+@relation\s": FileKind("an ARFF file", _CONVERT),
}


def is_tfrecord(head: bytes) -> bool:
    """Whether the bytes start with a length and its checksum."""
    data = np.frombuffer(head, np.uint8)
    return len(head) >= _FRAME_HEAD and not _native.scan_frames(data, 1, 1)[1]


def kind_of(head: bytes, name: str) -> FileKind | None:
    """By the first `HEAD_BYTES` of the inflated content. None if they show nothing."""
    if is_tfrecord(head):
        return _TFRECORD
    if is_binary := bool(_BINARY.search(head, 0, 1024)):
        for signature, kind in _BINARY_KINDS.items():
            if re.match(signature, head, re.DOTALL):
                return kind
    text = head.removeprefix(codecs.BOM_UTF8).lstrip()
    for signature, kind in _TEXT_KINDS.items():
        if re.match(signature, text):
            return kind
    if is_binary:
        return _BY_SUFFIX.get(name.rpartition(".")[2])
    # A few bytes may be what is left of any file.
    is_text = b"\n" in head[1:] or (len(head) >= _FRAME_HEAD and head.isascii())
    return _json_kind(text, len(head) >= HEAD_BYTES) or (TEXT if is_text else None)


def _json_kind(head: bytes, goes_on: bool) -> FileKind | None:
    """A row of delimited text may start with a value in JSON too, but a delimiter follows that."""
    if not head.startswith((b"{", b"[")):
        return None
    text = head.decode(errors="replace")
    try:
        rest = text[json.JSONDecoder(strict=False).raw_decode(text)[1] :]
    except (ValueError, RecursionError):
        starts_well = re.match(r'(\[\s*)*(\{\s*"[^"]*"\s*:|\[\s*["\[])|\[\s*\n', text)
        # A first line may be longer than the head, or damaged.
        is_line = re.match(r'\{ *"[^\r\n]*(\Z|[\r\n]+\{)', text)
        return (JSON_LINES if is_line else _JSON) if starts_well and goes_on else None
    if not rest.strip():
        return JSON_LINES if "\n" not in text.strip() and text[0] == "{" else _JSON
    if not re.match(r"[ \t]*[\r\n]\s*[\[{]", rest):
        return None
    if "\n" in text[: -len(rest)]:
        return _JSON
    return JSON_LINES if "{" in (text[0], rest.lstrip()[0]) else JSON_ARRAY_LINES


def kind_of_file(file: File) -> FileKind | None:
    if file.head.startswith(ZIP_MAGIC):
        kind = kind_of(file.read(0, HEAD_BYTES), file.name)
        if kind not in (_ZIP, None):  # Workbooks and the like are zip archives too.
            return kind
    with Content(file, is_plain=is_tfrecord) as content:
        content.grow(HEAD_BYTES)
        kind = kind_of(content.data.tobytes(), file.name)
    if file.head.startswith(ZIP_MAGIC) and content.damage and not len(content.data):
        cause = content.damage
        return FileKind("a zip archive that can't be read", cause[0].upper() + cause[1:])
    if content.compressed and kind and kind.format not in (None, "csv", "jsonl", "tfrecord"):
        remedy = "Decompress it first, since that format is not read from front to back"
        return FileKind(f"{kind.description} that has been compressed as a whole", remedy)
    return kind


def explained(error: DataError, file: File, read_as: str) -> DataError:
    """Where a file can't be read because it is of another kind, the error that says so."""
    if not error.record:
        with contextlib.suppress(Error):
            kind = kind_of_file(file)
            if kind and kind.format != read_as:
                return relocated(error, reason=kind.refusal(read_as), feature=None)
    return error
