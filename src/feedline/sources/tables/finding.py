"""Recognising that some paths, or an object of a library, stand for a table."""

import posixpath
import re
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

from pyarrow import fs

from feedline.core.errors import DataWarning, MissingExtraError, SpecError
from feedline.core.extras import is_instance
from feedline.sources.protocol import spread
from feedline.sources.tables.access import OnlyFiles
from feedline.sources.tables.delta import Delta
from feedline.sources.tables.iceberg import Iceberg
from feedline.sources.tables.iceberg_files import METADATA, metadata_files
from feedline.sources.tables.lance import Lance
from feedline.sources.tables.parts import Part
from feedline.storage.listing import files_in
from feedline.storage.stores import HTTP, Store

Table = Delta | Iceberg | Lance

KINDS: dict[str, type[Table]] = {"delta": Delta, "iceberg": Iceberg, "lance": Lance}

_CLASSES = {
    "delta": ("deltalake", "DeltaTable"),
    "iceberg": ("pyiceberg.table", "Table"),
    "lance": ("lance", "LanceDataset"),
}
_MARKS = {"delta": "_delta_log", "iceberg": "metadata", "lance": "_versions"}
# Only the first paths of a longer list are looked at.
_MOST_PATHS = 16
_FORBIDDEN = re.compile("(?i)denied|forbidden|unauthori|not authori|status 40[13]")
_DATA_FILE = re.compile(r"[^*?\[]*\.(parquet|orc|csv|tsv|jsonl|gz|zst|tfrecords?|arrow)")


def table_of(given: Any, filesystem: Any, version: int | None) -> Table | None:
    """For an object of a table's library."""
    for kind, (module, name) in _CLASSES.items():
        if is_instance(given, module, name):
            return KINDS[kind].of(given, filesystem, version)
    return None


def table_at(
    store: Store, patterns: Sequence[str], format: str | None, version: int | None, needs_log: bool
) -> tuple[Table | None, str | None]:
    """The table that the paths lie in, or else the URL of one that has been warned of.

    Files that are named one by one are never a table. With `needs_log`, a table's files won't do.
    """
    is_metadata = len(patterns) == 1 and METADATA.fullmatch(posixpath.basename(patterns[0]))
    if is_metadata and format in (None, "iceberg"):
        return Iceberg.at(store, patterns[0], version), None
    found = None if patterns[0].startswith(HTTP) else _around(store, patterns)
    if format in KINDS and (found is None or found[0] != format):
        url = store.url_of(patterns[0])
        raise SpecError(f"{url} is not a table of the format {format!r}, nor in one")
    if found is None:
        return None, None
    kind, root = found
    remedy = "Leave format= out to read it as a table"
    if format is None or format in KINDS:
        try:
            if outside := [one for one in patterns if not f"{one}/".startswith(f"{root}/")]:
                raise OnlyFiles(
                    f"{store.url_of(outside[0])} lies outside {store.url_of(root)}. Read each by "
                    "itself, and join them with fl.mix"
                )
            if root not in patterns and kind != "lance" and _are_others(store, patterns):
                return None, None
            table = KINDS[kind].at(store, root, version)
        except (MissingExtraError, OnlyFiles) as error:
            if format or kind == "lance" or needs_log:
                raise
            remedy = f"It can't be read as a table, since {error}"
        else:
            if not (root in patterns or isinstance(table, Lance)):
                table.part = Part(patterns)
            return table, None
    warn_of_table(store.url_of(root), kind.title(), remedy)
    return None, store.url_of(root)


def warn_of_table(url: str, kind: str, remedy: str) -> None:
    article = "an" if kind == "Iceberg" else "a"
    message = (
        f"{url} is {article} {kind} table, and only its files are read: rows "
        f"that were deleted or rewritten may come too. {remedy}"
    )
    warnings.warn(message, DataWarning, stacklevel=3)


def _around(store: Store, patterns: Sequence[str]) -> tuple[str, str] | None:
    """The kind and root of the innermost table around the paths."""

    def types_of(paths: list[str]) -> dict[str, fs.FileType | None]:
        answers = (map if store.is_local else store.map)(partial(_type_of, store), paths)
        return dict(zip(paths, answers, strict=True))

    # What is named like a file most likely is one, and then the folders above it don't matter.
    types = types_of(list(filter(_DATA_FILE.fullmatch, patterns[:_MOST_PATHS])))
    looked_at = [one for one in patterns[:_MOST_PATHS] if types.get(one) != fs.FileType.File]
    folders = {folder for pattern in looked_at for folder in _folders_above(pattern)}
    marks = [f"{folder}/{mark}" for folder in folders for mark in _MARKS.values()]
    types = types_of([*looked_at, *marks])

    def table_above(pattern: str) -> tuple[str, str] | None:
        for folder in _folders_above(pattern) if types[pattern] != fs.FileType.File else ():
            for kind, mark in _MARKS.items():
                is_marked = types[f"{folder}/{mark}"] == fs.FileType.Directory
                if is_marked and _is_table(store, folder, kind):
                    is_hidden = re.search("/_[^/=]*(/|$)", pattern.removeprefix(folder))
                    return None if is_hidden else (kind, folder)
        return None

    return next(filter(None, map(table_above, looked_at)), None)


def _type_of(store: Store, path: str) -> fs.FileType | None:
    """None if it is forbidden, as the folders above one's own may be."""

    def attempt() -> fs.FileType | None:
        try:
            return store.filesystem.get_file_info(path).type
        except OSError as error:
            if (
                store.is_local
                or isinstance(error, PermissionError)
                or _FORBIDDEN.search(str(error))
            ):
                return None
            raise

    return store.requesting(path, attempt)


def _folders_above(pattern: str) -> list[str]:
    """From the inside out, with itself."""
    segments = pattern.split("/")
    return list(filter(None, ("/".join(segments[:n]) for n in range(len(segments), 0, -1))))


def _is_table(store: Store, folder: str, kind: str) -> bool:
    if kind == "iceberg":
        return any(METADATA.fullmatch(info.base_name) for info in metadata_files(store, folder))
    return kind == "delta" or store.info(f"{folder}/_transactions").type == fs.FileType.Directory


def _are_others(store: Store, patterns: Sequence[str]) -> bool:
    """Whether they name files of another format that are merely kept in a table's folder."""
    files = files_in(store, patterns, [store.url_of(one) for one in patterns]).files
    return not any(
        file.path.endswith(".parquet") or file.head[:4] == b"PAR1" for file in spread(files, 16)
    )
