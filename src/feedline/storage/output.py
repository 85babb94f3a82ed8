"""A folder of new files, which appears whole or not at all."""

import contextlib
import io
import os
import posixpath
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pyarrow import fs

from feedline.core.descriptions import is_unicode
from feedline.core.documents import staged
from feedline.core.errors import SpecError
from feedline.storage.listing import INCOMPLETE, locate

T = TypeVar("T")

INDEX_FILE = "_feedline_index.json"
_DRAFT = "_feedline_draft_"
_OURS = re.compile(
    r"part-\d+\.(tfrecord(\.gz|\.zz)?|array_record|parquet|arrow|(feedline\.)?csv(\.gz|\.zst)?)"
    rf"|{INDEX_FILE}|{INCOMPLETE}|{_DRAFT}\w+"
)

NewFile = Callable[[str], contextlib.AbstractContextManager[Path]]
"""Gives a local path at which to write the file of that name."""


class Output:
    def __init__(self, folder: str | os.PathLike[str], filesystem: Any, overwrite: bool) -> None:
        if not (isinstance(folder, str | os.PathLike) and os.fspath(folder)):
            raise SpecError(f"expected the path or URL of a folder; got {folder!r}")
        if "\0" in str(folder) or not is_unicode(str(folder)):
            raise SpecError(f"a folder's name must be Unicode without NUL; got {folder!r}")
        self._store, [self._path] = locate([os.fspath(folder)], filesystem)
        self._overwrite = overwrite
        self.url = self._store.scheme + self._path
        self._replaceable()

    def staged(self) -> contextlib.AbstractContextManager[NewFile]:
        return self._renamed() if self._store.is_local else self._uploaded()

    def _replaceable(self) -> list[str]:
        """The files that are in the way. Only those that `write` has made are ever removed."""
        if self._try(lambda files: files.get_file_info(self._path)).is_file:
            raise SpecError(f"{self.url} is a file. Give a new or empty folder")
        selector = fs.FileSelector(self._path, allow_not_found=True)
        names = [info.base_name for info in self._try(lambda files: files.get_file_info(selector))]
        if others := [name for name in names if not _OURS.fullmatch(name)]:
            raise SpecError(
                f"{self.url} already exists and holds {others[0]!r}, which feedline didn't write "
                "and won't remove. Give a new or empty folder"
            )
        names = [name for name in names if not name.startswith(_DRAFT)]
        if names and not self._overwrite:
            raise SpecError(f"{self.url} already exists. Give overwrite=True to replace its files")
        return names

    @contextlib.contextmanager
    def _renamed(self) -> Iterator[NewFile]:
        @contextlib.contextmanager
        def new_file(name: str) -> Iterator[Path]:
            yield draft / name
            with (draft / name).open("rb+") as file:
                os.fsync(file.fileno())

        target = Path(self._path).resolve()
        if os.path.ismount(target) or target == Path.cwd():
            raise SpecError(f"{self.url} can't be replaced by a rename. Give a folder within it")
        old = target.with_name(f".{target.name}.{uuid.uuid4().hex}.old")
        try:
            with staged(target) as draft:
                draft.mkdir()
                yield new_file
                if self._replaceable():
                    target.rename(old)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
            shutil.rmtree(old, ignore_errors=True)

    @contextlib.contextmanager
    def _uploaded(self) -> Iterator[NewFile]:
        """Objects can't be renamed together, so a marker warns readers while they are moved."""
        draft = posixpath.join(self._path, _DRAFT + uuid.uuid4().hex)
        names: list[str] = []

        @contextlib.contextmanager
        def new_file(name: str) -> Iterator[Path]:
            with tempfile.TemporaryDirectory(prefix="feedline-") as local:
                yield Path(local, name)
                self._store.upload(f"{draft}/{name}", partial(io.FileIO, Path(local, name)))
            names.append(name)

        self._try(lambda files: files.create_dir(draft))
        try:
            yield new_file
            self._commit(draft, names)
        finally:
            with contextlib.suppress(OSError):
                self._store.filesystem.delete_dir(draft)

    def _commit(self, draft: str, names: list[str]) -> None:
        old, marker = self._replaceable(), f"{self._path}/{INCOMPLETE}"
        self._store.upload(marker, tempfile.TemporaryFile)
        for name in set(old) - {INCOMPLETE}:
            self._remove(f"{self._path}/{name}")
        for name in names:
            self._move(f"{draft}/{name}", f"{self._path}/{name}")
        self._remove(marker)

    def _remove(self, path: str) -> None:
        self._try(lambda files: files.get_file_info(path).is_file and files.delete_file(path))

    def _move(self, source: str, target: str) -> None:
        def attempt(files: fs.FileSystem) -> None:
            # An earlier attempt may have lost only its answer.
            if files.get_file_info(source).is_file or not files.get_file_info(target).is_file:
                files.move(source, target)

        self._try(attempt)

    def _try(self, attempt: Callable[[fs.FileSystem], T]) -> T:
        return self._store.retrying(self._path, lambda: attempt(self._store.filesystem), "written")
