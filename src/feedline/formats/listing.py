"""From the paths that a user gives to a sorted list of files."""

import fnmatch
import os
import posixpath
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyarrow import fs

from feedline.errors import DataWarning, SpecError
from feedline.formats.files import File, Store
from feedline.formats.partitions import partitions_of

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

INCOMPLETE = "_feedline_incomplete"
"""Marks a folder in object storage while its files are being moved in."""

_MAGIC = re.compile(r"[*?\[]")
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
# What Spark, Hadoop, Beam and feedline leave beside the data.
_HIDDEN = re.compile(r"[_.][^=]*$|\..*|beam-temp-.*|.*_\$folder\$$")
_DESCRIPTIVE = (".crc", ".json", ".pbtxt", ".pb", ".md", ".yaml", ".yml", ".labels.txt")


def list_files(paths: Paths, filesystem: Any = None, hive: bool = False) -> list[File]:
    """The files that the paths name. A path with no match, or a file named twice, is an error."""
    given = texts(paths)
    store, patterns = locate(given, filesystem)
    found: dict[str, fs.FileInfo] = {}
    roots = []
    for text, pattern in zip(given, patterns, strict=True):
        root, matches = _match(store, pattern)
        if not matches:
            raise SpecError(
                f"no data file matches {text!r}. Check the path; in a folder, names that start "
                f"with '_' or '.' or end in {', '.join(_DESCRIPTIVE)} are not data"
            )
        for info in matches:
            if found.setdefault(info.path, info) is not info:
                raise SpecError(f"{store.scheme}{info.path} is named twice, again by {text!r}")
        roots.append(root)
    ordered = [found[path] for path in sorted(found)]
    names = _below([posixpath.dirname(path) for path in found], ordered)
    partitions = partitions_of(_below(roots, ordered) if hive else [""] * len(names))
    return [
        File(store, info.path, name, number, info.size, info.mtime_ns or 0, partition)
        for number, (info, name, partition) in enumerate(
            zip(ordered, names, partitions, strict=True)
        )
    ]


def locate(paths: list[str], filesystem: Any = None) -> tuple[Store, list[str]]:
    """The one file system that holds all the paths, and the paths within it."""
    schemes = {match.group() if (match := _URL.match(path)) else "" for path in paths}
    if len(schemes) > 1:
        raise SpecError(f"the paths lie on several file systems: {sorted(schemes)}. Use fl.mix")
    scheme = schemes.pop()
    paths = [path.removeprefix(scheme) for path in paths]
    if filesystem is None and scheme not in ("", "file://"):
        return _from_urls(scheme, paths)
    if filesystem is None or isinstance(filesystem, fs.LocalFileSystem):
        return Store(fs.LocalFileSystem()), [os.path.abspath(os.path.expanduser(p)) for p in paths]
    if not isinstance(filesystem, fs.FileSystem):
        if not hasattr(filesystem, "_strip_protocol"):
            raise SpecError(f"filesystem must be one of pyarrow or fsspec; got {filesystem!r}")
        paths = [filesystem._strip_protocol(scheme + path) for path in paths]
        filesystem = fs.PyFileSystem(fs.FSSpecHandler(filesystem))
    return Store(filesystem, scheme), [path.rstrip("/") for path in paths]


def _from_urls(scheme: str, paths: list[str]) -> tuple[Store, list[str]]:
    """A URL's options follow a '?', which is also a wildcard; only options hold a '='."""
    split = [re.fullmatch(r"([^/]*)(.*?)(\?[^/?=]+=.*)?", path, re.DOTALL) for path in paths]
    parts = [match.groups("") for match in split if match]
    try:
        opened = {
            (host, options): fs.FileSystem.from_uri(f"{scheme}{host}/{options}")
            for host, options in dict.fromkeys((host, options) for host, _, options in parts)
        }
    except (pa.ArrowException, OSError, ValueError, ImportError) as error:
        raise SpecError(f"{scheme} can't be opened: {error}. Give filesystem=") from None
    paths = [
        (opened[host, options][1].rstrip("/") + path).rstrip("/") for host, path, options in parts
    ]
    return Store(next(iter(opened.values()))[0], scheme), paths


def texts(paths: Paths) -> list[str]:
    try:
        given = [
            os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
        ]
    except TypeError:
        given = []
    if not given or not all(text and isinstance(text, str) for text in given):
        raise SpecError(f"expected a file, folder, glob or URL, or a list of them; got {paths!r}")
    for text in given:
        if re.search("[\0\ud800-\udfff]", text):
            raise SpecError(f"a path must be UTF-8 text without NUL; got {text!r}")
    return given


def _match(store: Store, pattern: str) -> tuple[str, list[fs.FileInfo]]:
    """The folder that a pattern starts from, and its files. An existing path is no pattern."""
    info = store.retrying(pattern, lambda: store.filesystem.get_file_info(pattern))
    if info.is_file:
        return posixpath.dirname(pattern), [info]
    if info.type == fs.FileType.Directory:
        return pattern, list(_glob(store, pattern, ["**"]))
    if not (magic := _MAGIC.search(pattern)):
        return pattern, []
    root = posixpath.dirname(pattern[: magic.start()])
    matches = _glob(store, root, pattern[len(root) :].strip("/").split("/"))
    return root, list({info.path: info for info in matches}.values())


def _glob(store: Store, folder: str, segments: list[str]) -> Iterator[fs.FileInfo]:
    segment, rest = segments[0], segments[1:]
    selector = fs.FileSelector(folder, allow_not_found=True, recursive=segments == ["**"])
    entries = store.retrying(folder, lambda: store.filesystem.get_file_info(selector))
    if segment == "**" and rest:
        yield from _glob(store, folder, rest)
    for info in entries:
        if info.base_name == INCOMPLETE:
            raise SpecError(
                f"{store.scheme}{posixpath.dirname(info.path)} is being written, or its writing "
                "was cut off. Wait, or write it again with overwrite=True"
            )
        if info.base_name == "_delta_log":
            message = (
                f"{store.scheme}{posixpath.dirname(info.path)} is a Delta table, and its log is "
                "not read: rows that were deleted or rewritten may come too. To avoid that, give "
                "a list of the current version's files"
            )
            warnings.warn(message, DataWarning, stacklevel=2)
        below = info.path.removeprefix(folder).strip("/").split("/")
        if segment[0] not in "_." and any(map(_HIDDEN.match, below)):
            continue
        if not fnmatch.fnmatchcase(info.base_name, segment):
            continue
        if info.is_file:
            asked_for = segment.endswith(_DESCRIPTIVE)
            if not rest and (asked_for or not info.path.endswith(_DESCRIPTIVE)):
                yield info
        elif info.type == fs.FileType.NotFound:
            raise SpecError(f"{store.scheme}{info.path} is a link to nothing. Mend or remove it")
        elif not selector.recursive:
            yield from _glob(store, info.path, segments if segment == "**" else rest or ["**"])


def _below(folders: list[str], files: list[fs.FileInfo]) -> list[str]:
    """The files' paths from the deepest folder that holds all of `folders`."""
    folder = posixpath.commonpath(set(folders))
    return [info.path[len(folder) :].lstrip("/") for info in files]
