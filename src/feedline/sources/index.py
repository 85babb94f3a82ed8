"""Row counts that need not be taken twice: stored beside the data, or cached on this machine."""

import contextlib
import hashlib
import io
import json
import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import filelock
import platformdirs
import pydantic

from feedline.core.documents import check_header, header, staged
from feedline.core.errors import DataError, SpecError
from feedline.runtime import Executor, checkpoint, ordered_map, progress
from feedline.sources.blocks import Grains
from feedline.sources.protocol import Format
from feedline.storage.files import File, read_whole
from feedline.storage.output import INDEX_FILE
from feedline.storage.stores import HTTP, Store

VERSION = 1

_Count = Annotated[int, pydantic.Field(ge=0, lt=2**48)]


class _Entry(pydantic.BaseModel):
    """The index of one file. It is stale unless the first three fields still hold."""

    reader: str
    size: int
    modified: int
    rows: list[_Count]
    sizes: list[_Count]
    seekable: bool

    @classmethod
    def of(cls, format: Format, file: File, grains: Grains) -> "_Entry":
        return cls(
            reader=format.index_key, size=file.size, modified=file.modified, **grains._asdict()
        )

    def grains_for(self, format: Format, file: File) -> Grains | None:
        is_current = (
            self.reader == format.index_key
            and self.size == file.size
            and self.modified == file.modified
            and len(self.rows) == len(self.sizes)
        )
        return Grains(self.rows, self.sizes, self.seekable) if is_current else None


_Entries = pydantic.TypeAdapter(dict[str, _Entry])


class Index:
    """The grains of one dataset's files, as far as they have been found out."""

    def __init__(self, format: Format) -> None:
        self._format = format
        self._stored: dict[str, dict[str, _Entry]] = {}
        self.known: dict[File, Grains] = {}
        self._rows: dict[File, int] = {}

    def rows_of(self, file: File) -> int:
        """0 unless it is known."""
        if file not in self._rows and file in self.known:
            self._rows[file] = sum(self.known[file].rows)
        return self._rows.get(file, 0)

    def lacking(self, files: Sequence[File]) -> list[File]:
        """The files that would have to be opened."""
        unknown = [f for f in files if f.path and f not in self.known and self._format.is_indexed]
        # A web address may be signed, and then allows nothing else in its folder.
        folders = _by_folder([file for file in unknown if not file.path.startswith(HTTP)])
        if unread := [folder for folder in folders if folder not in self._stored]:
            where = unknown[0].store
            found = where.map(partial(_load_stored, where), unread, threads=1)
            self._stored.update(zip(unread, found, strict=True))
        for folder, held in folders.items():
            for file in held:
                entry = self._stored[folder].pop(posixpath.basename(file.path), None)
                if grains := entry and entry.grains_for(self._format, file):
                    self.known[file] = grains
        return [file for file in files if file not in self.known]

    def measure(
        self, files: Sequence[File], threads: int | None = None, executor: Executor | None = None
    ) -> dict[File, DataError]:
        """Makes the files known. Returns those that can't be measured, in order, with the cause."""
        if not (missing := self.lacking(files)):
            return {}
        # Ranks that share a machine start at different files, and so share the work.
        start = os.getpid() * 7919 % len(missing)
        missing = missing[start:] + missing[:start]
        measure = partial(_measure, self._format)
        if self._format.counted:  # Reading metadata here is quicker than sending for it.
            found = missing[0].store.map(measure, missing, threads)
        else:
            found = ordered_map(measure, missing, threads=threads, executor=executor)
        advance, failed = progress.start(sum(file.size for file in missing)), {}
        for file, grains in zip(missing, found, strict=True):
            advance(file.size)
            if isinstance(grains, DataError):
                failed[file] = grains
            else:
                self.known[file] = grains
        return {file: failed[file] for file in files if file in failed}


def store(format: Format, grains: dict[File, Grains]) -> list[str]:
    """Adds files to the index in each one's folder. Returns where those indexes are."""
    written = []
    for folder, files in _by_folder(list(grains)).items():
        where, path = files[0].store, posixpath.join(folder, INDEX_FILE)
        entries = _load_stored(where, folder)
        for file in files:
            entries[posixpath.basename(file.path)] = _Entry.of(format, file, grains[file])
        if where.is_local:
            _save(Path(path), entries)
        else:
            where.upload(path, partial(io.BytesIO, _serialized(entries)))
        written.append(where.url_of(path))
    return written


def _measure(format: Format, file: File) -> Grains | DataError:
    try:
        is_cached = format.is_indexed and not format.counted
        return _measure_once(format, file) if is_cached else format.measure(file)
    except DataError as error:
        return error


def _measure_once(format: Format, file: File) -> Grains:
    name = hashlib.sha256(f"{file.store.filesystem.type_name}:{file.url}".encode()).hexdigest()
    path = platformdirs.user_cache_path("feedline") / "index" / f"{name}.json"
    with contextlib.ExitStack() as stack:
        # Without a cache that can be written, every run counts again.
        with contextlib.suppress(OSError, NotImplementedError):
            stack.enter_context(_locked(path))
            entry = _parsed(path.read_bytes(), str(path)).get("")
            if grains := entry and entry.grains_for(format, file):
                return grains
        grains = format.measure(file)
        with contextlib.suppress(OSError):
            if file.modified:
                _save(path, {"": _Entry.of(format, file, grains)})
        return grains


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path.with_suffix(".lock"), timeout=0.2)
    while True:
        with contextlib.suppress(filelock.Timeout):
            lock.acquire()
            break
        checkpoint()
    try:
        yield
    finally:
        lock.release()


def _by_folder(files: Sequence[File]) -> dict[str, list[File]]:
    folders = defaultdict(list)
    for file in files:
        folders[posixpath.dirname(file.path)].append(file)
    return folders


def _load_stored(where: Store, folder: str) -> dict[str, _Entry]:
    path = posixpath.join(folder, INDEX_FILE)
    info = where.info(path)
    if not info.is_file:
        return {}
    return _parsed(read_whole(where, path, info.size), path)


def _parsed(content: bytes, origin: str) -> dict[str, _Entry]:
    """An index only saves time, so one that is damaged or too new is as good as none."""
    try:
        document: Any = json.loads(content)
        check_header(document, "index", VERSION, origin)
        return _Entries.validate_python(document["files"])
    except (ValueError, KeyError, SpecError, RecursionError):
        return {}


def _serialized(entries: dict[str, _Entry]) -> bytes:
    files = _Entries.dump_python(dict(sorted(entries.items())))
    return json.dumps(header("index", VERSION) | {"files": files}, separators=(",", ":")).encode()


def _save(path: Path, entries: dict[str, _Entry]) -> None:
    with staged(path) as draft:
        draft.write_bytes(_serialized(entries))
