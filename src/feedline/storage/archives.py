"""A zip archive of one file, read as that file compressed."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from feedline.core.errors import DAMAGE_REMEDY, Error

ZIP_MAGIC = b"PK\x03\x04"

_ENCRYPTED = 1
# zipfile inflates its other methods without a bound on memory.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_FAILURES = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError)


class UnreadableArchive(Exception):
    """Why an archive gives no content, or no more."""


def unzipped(stored: io.RawIOBase | io.BufferedReader, step: int) -> Iterator[bytes]:
    try:
        with (
            zipfile.ZipFile(_Bounded(stored)) as archive,
            archive.open(_only_file(archive)) as file,
        ):
            while part := file.read(step):
                yield part
    except _FAILURES as error:
        # zipfile takes a failure to read the directory for damage.
        for cause in (error, error.__context__):
            if isinstance(cause, Error):
                raise cause from None
        reason = f"the archive is damaged or cut short ({error}). {DAMAGE_REMEDY}"
        raise UnreadableArchive(reason) from None


def _only_file(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    files = [member for member in archive.infolist() if _is_data(member.filename)]
    if len(files) != 1:
        names = ", ".join([repr(file.filename) for file in files[:3]] + ["..."] * (len(files) > 3))
        raise UnreadableArchive(
            f"it holds {len(files)} files{f' ({names})' if files else ''}, and must hold one. "
            "Unpack it, and read the files in it"
        )
    if files[0].flag_bits & _ENCRYPTED:
        raise UnreadableArchive("it is encrypted. Unpack it with its password")
    if files[0].compress_type not in _METHODS:
        raise UnreadableArchive(
            "it is compressed by another method than deflate. Unpack it, and read the file in it"
        )
    return files[0]


def _is_data(name: str) -> bool:
    parts = name.replace("\\", "/").split("/")
    is_hidden = any(part.startswith(".") and part.strip(".") for part in parts)
    return not (is_hidden or "__MACOSX" in parts or parts[-1] in ("", "Thumbs.db", "_SUCCESS"))


class _Bounded(io.RawIOBase):
    """Refuses a place outside the file, as zipfile expects, and leaves the file open."""

    def __init__(self, stored: io.RawIOBase | io.BufferedReader) -> None:
        self._stored, self._size = stored, stored.seek(0, io.SEEK_END)

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        place = offset + (0, self._stored.tell(), self._size)[whence]
        if not 0 <= place <= self._size:
            raise OSError("it points outside itself")
        return self._stored.seek(place)

    def readinto(self, buffer: Any) -> int:
        return self._stored.readinto(buffer) or 0
