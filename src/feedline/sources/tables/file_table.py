"""What Delta and Iceberg have in common: a version is a list of Parquet files."""

import dataclasses
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from feedline.program.expressions.bounds import Bounds
from feedline.sources.history import Contents, History, Version
from feedline.sources.protocol import of_each, spread
from feedline.sources.tables import appends
from feedline.sources.tables.columns import ColumnKey, TableColumn
from feedline.sources.tables.format import TableFiles, vacuumed
from feedline.sources.tables.parts import Part
from feedline.storage.files import File
from feedline.storage.stores import Store

_CHECKED_FILES = 64

StatedBound = Callable[[Any, pa.DataType, bool], int | bytes | None]
"""A lower or upper bound, as a count of its type's unit or as UTF-8, if it can be trusted."""


class StatedBounds(NamedTuple):
    least: Mapping[Any, Any] | None
    most: Mapping[Any, Any] | None


class FileTable(History):
    store: Store
    root: str
    format: TableFiles
    version: int
    """The one that was opened."""
    part: Part | None = None
    _stated_bound: StatedBound

    @property
    def _url(self) -> str:
        return self.store.url_of(self.root)

    def files_at(self, version: int) -> Iterable[tuple[File, StatedBounds]]:
        raise NotImplementedError

    def commits(self, since: int, until: int) -> Iterable[appends.Commit]:
        """Oldest first."""
        raise NotImplementedError

    def bounds_key(self, column: TableColumn) -> ColumnKey:
        return column.key

    def contents(self, since: Version | None, until: Version) -> Contents:
        stated: dict[str, StatedBounds] = {}

        def files_at(version: int) -> dict[str, File]:
            found = list(self.files_at(version))
            stated.update((file.path, bounds) for file, bounds in found)
            return {file.path: file for file, _ in found}

        if since is None:
            files = list(files_at(int(until)).values())
        else:
            commits = self.commits(int(since), int(until))
            files = appends.appended(commits, int(until), files_at, self.format)
        files = sorted((f for f in files if not self.part or f.path in self.part), key=_path)
        # Some tools rewrite files, and leave their old sizes in the table.
        sample = spread(files, _CHECKED_FILES)
        if [file.size for file in sample] != [file.size for file in _checked(sample)]:
            files = _checked(files)
        columns = self.format.columns.values()
        keys = [c for c in columns if files and all(c.key in f.entry.constants for f in files)]
        return Contents(
            [self._placed(file, number, keys) for number, file in enumerate(files)],
            self.format,
            pa.schema((key.name, key.type) for key in keys),
            _FileBounds(
                {file.path: stated[file.path] for file in files},
                {column.name: (self.bounds_key(column), column.type) for column in columns},
                type(self)._stated_bound,
            ),
        )

    def _placed(self, file: File, number: int, keys: Sequence[TableColumn]) -> File:
        deleted = file.entry.deleted
        return dataclasses.replace(
            file,
            name=file.path.removeprefix(f"{self.root}/"),
            number=number,
            partition={key.name: file.entry.constants[key.key] for key in keys},
            revision=f"{len(deleted)}:{zlib.crc32(deleted.tobytes())}" if len(deleted) else "",
        )


def _path(file: File) -> str:
    return file.path


def _checked(files: Sequence[File]) -> list[File]:
    """With the sizes that they have."""

    def check(file: File) -> File:
        if not (info := file.store.info(file.path)).is_file:
            raise vacuumed(file.url)
        return dataclasses.replace(file, size=info.size)

    return list(of_each(check, files, threads=1))


@dataclass(frozen=True)
class _FileBounds:
    """Floats have none, since writers differ about NaN."""

    stated: Mapping[str, StatedBounds]
    columns: Mapping[str, tuple[ColumnKey, pa.DataType]]
    bound: StatedBound

    def __call__(self, files: Sequence[File], field: pa.Field) -> Bounds | None:
        key, type = self.columns.get(field.name, (None, None))
        counts = (pa.types.is_signed_integer, pa.types.is_date32, pa.types.is_timestamp)
        if type != field.type or not (type == pa.string() or any(test(type) for test in counts)):
            return None
        side = partial(self._side, [self.stated[file.path] for file in files], key, type)
        return Bounds(
            side(False), side(True), pa.nulls(len(files), pa.bool_()), pa.repeat(True, len(files))
        )

    def _side(
        self, stated: list[StatedBounds], key: Any, type: pa.DataType, upper: bool
    ) -> pa.Array:
        held = (each[upper].get(key) if each[upper] else None for each in stated)  # type: ignore[union-attr]
        values = [None if one is None else self.bound(one, type, upper) for one in held]
        if type == pa.string():  # A text that was cut short need not be UTF-8.
            return pa.array(values, pa.large_binary()).view(pa.large_string())
        return pa.array(values, f"int{type.bit_width}").view(type)
