"""From the paths that a user gives to a sorted list of files."""

import contextlib
import fnmatch
import glob
import os
import posixpath
import re
import string
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import pyarrow as pa
from pyarrow import fs

from feedline.core.errors import DataWarning, SpecError
from feedline.core.extras import require
from feedline.storage.connections import MOST_CONNECTIONS
from feedline.storage.files import File
from feedline.storage.partitions import OuterKeys, above_keys, partitions_of
from feedline.storage.stores import HTTP, Store, without_secrets

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

INCOMPLETE = "_feedline_incomplete"
"""Marks a folder in object storage while its files are being moved in."""

_MAGIC = re.compile(r"[*?\[]")
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
# What Spark, Hadoop, Beam and feedline leave beside the data.
_HIDDEN = re.compile(r"[_.][^=]*$|\..*|beam-temp-.*|.*_\$folder\$$")
_DESCRIPTIVE = (".crc", ".json", ".pbtxt", ".pb", ".md", ".yaml", ".yml", ".labels.txt")
# What Hadoop, browsers, rsync's kin and the clouds' tools call a file until it is complete.
_BEING_COPIED = re.compile(
    r"(\._COPYING_|\.(crdownload|download|filepart|partial|inprogress|incomplete|gstmp|aria2))$"
)
# Dask's finished files are called 0.part, so that ending counts only after a format's own.
_PERHAPS_BEING_COPIED = re.compile(
    r"(\.te?mp|(\.(csv|tsv|txt|parquet|arrow|feather|tfrecords?|array_record|gz|zst|bz2|xz))\.part)$"
)
_TABLE_MARK = re.compile(
    r"/((?P<Delta>_delta_log)|(?P<Hudi>\.hoodie)|(?P<Iceberg>metadata/[^/]*\.metadata\.json))$"
)
_AZURE = ("abfs://", "abfss://")
_ANY_PATH = "any"


class Listing(NamedTuple):
    files: list[File]
    outer_keys: OuterKeys
    tables: dict[str, str]
    """The kind of each table that the files lie in, by its URL."""


def list_files(paths: Paths, filesystem: Any = None, hive: bool = False) -> Listing:
    """The files that the paths name. A path with no match, or a file named twice, is an error."""
    given = texts(paths)
    return files_in(
        *locate(given, filesystem), given, hive, not isinstance(paths, str | os.PathLike)
    )


def files_in(
    store: Store,
    patterns: Sequence[str],
    given: Sequence[str],
    hive: bool = False,
    as_list: bool = False,
    may_lack: bool = False,
) -> Listing:
    """`given` is how the user spelled the patterns. With `may_lack`, they need have no match."""
    tables: dict[str, str] = {}
    found: dict[str, fs.FileInfo] = {}
    roots = set()
    infos = map(store.info, patterns) if store.is_local else store.map(store.info, patterns)
    for text, pattern, own in zip(given, patterns, infos, strict=True):
        root, matches = _match(store, pattern, own, tables)
        if not (matches or may_lack) and pattern.startswith(HTTP):
            raise SpecError(
                f"no data file matches {store.url_of(pattern)!r}: its server has no such file. "
                "Check the address, which must name one file"
            )
        if not (matches or may_lack):
            raise SpecError(
                f"no data file matches {shown(text)!r}. Check the path; in a folder, names that "
                f"start with '_' or '.' or end in {', '.join(_DESCRIPTIVE)} are not data, unless "
                "a pattern such as '*.json' asks for them"
            )
        for info in matches:
            # A web address's query is no part of the file's name.
            path = store.url_of(info.path) if info.path.startswith(HTTP) else info.path
            if found.setdefault(path, info) is not info:
                raise SpecError(f"{store.url_of(path)} is named twice, again by {shown(text)!r}")
        roots.add(root)

    # Which folder a list of files has in common is chance, whereas a single path was chosen.
    is_list = len(given) > 1 or (patterns[0] in found and as_list)
    if not found:
        return Listing([], OuterKeys(), tables)
    root, common = _common(roots), _common(set(map(posixpath.dirname, found)))
    table = above_keys(root)
    ordered = sorted(found)
    partitions = partitions_of([_below(table, path) if hive else "" for path in ordered])
    inner = partitions_of([_below(root, path) for path in ordered])[0] if root != table else {}
    outer = partitions[0].keys() - inner.keys() if root != table else set()
    root_folders = _below(table if is_list else root, f"{common}/")
    files = []
    for number, (path, keys) in enumerate(zip(ordered, partitions, strict=True)):
        info, name = found[path], _below(common, path)
        if info.size is None:
            raise SpecError(f"the server of {path} doesn't tell its size. Download the file first")
        modified = info.mtime_ns or 0
        files.append(File(store, info.path, name, number, info.size, modified, keys, root_folders))
    return Listing(files, OuterKeys(frozenset(outer), is_list), tables)


def shown(path: str) -> str:
    """Without what may be a secret in a URL: a password, or a query."""
    if not _URL.match(path):
        return path
    if path.startswith(HTTP):
        return without_secrets(path)
    # Elsewhere a '?' may be a wildcard, and Azure has a container before an '@'.
    return re.sub(r"(?<=://)[^/@]*:[^/@]*@|\?[^/?=]+=.*", "", path, flags=re.DOTALL)


def locate(paths: list[str], filesystem: Any = None) -> tuple[Store, list[str]]:
    """The one file system that holds all the paths, and the paths within it."""
    schemes = {match.group() if (match := _URL.match(path)) else "" for path in paths}
    if len(schemes) > 1:
        raise SpecError(f"the paths lie on several file systems: {sorted(schemes)}. Use fl.mix")
    scheme = schemes.pop()
    paths = [path.removeprefix(scheme) for path in paths]
    if filesystem is None and scheme in HTTP:
        require("aiohttp", "http")
        # A signature may cover the address's very spelling, which aiohttp would tidy.
        filesystem = require("fsspec", "http").filesystem("http", encoded=True)
        parts = (path.partition("/") for path in paths)
        paths = [host + quote(slash + rest, string.punctuation) for host, slash, rest in parts]
    if filesystem is None and scheme not in ("", "file://"):
        return _from_urls(scheme, paths)
    if filesystem is None or isinstance(filesystem, fs.LocalFileSystem):
        if scheme == "file://":
            paths = [path if os.path.lexists(path) else unquote(path) for path in paths]
        return Store(fs.LocalFileSystem()), [os.path.abspath(os.path.expanduser(p)) for p in paths]
    if not isinstance(filesystem, fs.FileSystem):
        if not hasattr(filesystem, "_strip_protocol"):
            raise SpecError(f"filesystem must be one of pyarrow or fsspec; got {filesystem!r}")
        paths = [filesystem._strip_protocol(scheme + path) for path in paths]
        filesystem = fs.PyFileSystem(fs.FSSpecHandler(filesystem))
    elif scheme in _AZURE:
        paths = [_without_account(path) for path in paths]
    return Store(filesystem, scheme), [path.rstrip("/") for path in paths]


def _without_account(path: str) -> str:
    """From `container@account.host/path` or `account.host/container/path`."""
    host, _, rest = path.partition("/")
    if "@" in host:
        return f"{host.partition('@')[0]}/{rest}"
    return rest if "." in host else path


def _from_urls(scheme: str, paths: list[str]) -> tuple[Store, list[str]]:
    """A URL's options follow a '?', which is also a wildcard; only options hold a '='."""
    split = [re.fullmatch(r"([^/]*)(.*?)(\?[^/?=]+=.*)?", path, re.DOTALL) for path in paths]
    parts = [match.groups("") for match in split if match]
    # Arrow would decode a real path, and wants one where a host names no bucket.
    opened = {
        (host, options): _opened(scheme, f"{scheme}{host}/{_ANY_PATH}{options}")
        for host, options in dict.fromkeys((host, options) for host, _, options in parts)
    }
    (filesystem, _), *others = opened.values()
    several_accounts = scheme != "s3://" and not all(filesystem.equals(each) for each, _ in others)
    if several_accounts or len({options for _, options in opened}) > 1:
        raise SpecError(f"the {scheme} URLs differ in their servers or options. Use fl.mix")
    paths = [
        opened[host, options][1].removesuffix(_ANY_PATH) + path.strip("/")
        for host, path, options in parts
    ]
    return Store(filesystem, scheme), [path.rstrip("/") for path in paths]


def _opened(scheme: str, url: str) -> tuple[fs.FileSystem, str]:
    try:
        with many_connections():
            filesystem, path = fs.FileSystem.from_uri(url)
    except (pa.ArrowException, OSError, ValueError, ImportError) as error:
        reason = str(error).replace(url, f"{scheme}...")  # It may hold a secret.
        raise SpecError(
            f"{scheme} can't be opened: {reason}. Check the URL, where a '/' in a password must be "
            "%2F, or give filesystem="
        ) from None
    return filesystem, path


@contextlib.contextmanager
def many_connections() -> Iterator[None]:
    """Arrow gives a new S3 client as many as it has I/O threads, or else 25."""
    threads = pa.io_thread_count()
    pa.set_io_thread_count(max(threads, MOST_CONNECTIONS))
    try:
        yield
    finally:
        pa.set_io_thread_count(threads)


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


def _match(
    store: Store, pattern: str, info: fs.FileInfo, tables: dict[str, str]
) -> tuple[str, list[fs.FileInfo]]:
    """The folder that a pattern starts from, and its files. An existing path is no pattern."""
    if pattern.startswith(HTTP):  # The web has no folders to list.
        return posixpath.dirname(store.url_of(pattern)), [info] if info.is_file else []
    if info.is_file:
        return posixpath.dirname(pattern), [info]
    if info.type == fs.FileType.Directory:
        found = list(_glob(store, pattern, ["**"], tables))
        # Spark's JSON Lines have an ending that otherwise marks a description.
        return pattern, found or list(_glob(store, pattern, ["**", "part-*.json"], tables))
    for magic in _MAGIC.finditer(pattern):
        folder = pattern[: magic.end()] + pattern[magic.end() :].partition("/")[0]
        if store.info(folder).type != fs.FileType.Directory:
            root = posixpath.dirname(pattern[: magic.start()])
            matches = _glob(store, root, pattern[len(root) :].strip("/").split("/"), tables)
            return root, list({info.path: info for info in matches}.values())
    return pattern, []


def _glob(
    store: Store, folder: str, segments: list[str], tables: dict[str, str]
) -> Iterator[fs.FileInfo]:
    """Adds to `tables` those that it comes across."""
    segment, rest = segments[0], segments[1:]
    selector = fs.FileSelector(folder, allow_not_found=True, recursive=segments == ["**"])
    entries = store.retrying(folder, lambda: store.filesystem.get_file_info(selector))
    if segment == "**" and rest:
        yield from _glob(store, folder, rest, tables)
    is_literal = "[" in segment and any(info.base_name == segment for info in entries)
    for info in entries:
        if info.base_name == INCOMPLETE:
            raise SpecError(
                f"{store.scheme}{posixpath.dirname(info.path)} is being written, or its writing "
                "was cut off. Wait, or write it again with overwrite=True"
            )
        if mark := _TABLE_MARK.search(info.path):
            tables[store.url_of(info.path[: mark.start()])] = str(mark.lastgroup)
        below = info.path.removeprefix(folder).strip("/").split("/")
        if segment[0] not in "_." and any(map(_HIDDEN.match, below)):
            continue
        if not fnmatch.fnmatchcase(info.base_name, glob.escape(segment) if is_literal else segment):
            continue
        if info.is_file:
            if not rest and _is_data(store, info.path, segment):
                yield info
        elif info.type == fs.FileType.NotFound:
            raise SpecError(f"{store.scheme}{info.path} is a link to nothing. Mend or remove it")
        elif not selector.recursive:
            yield from _glob(
                store, info.path, segments if segment == "**" else rest or ["**"], tables
            )


def _is_data(store: Store, path: str, segment: str) -> bool:
    """A pattern that spells a file's ending out gets it, whatever that ending usually means."""
    if path.endswith(_DESCRIPTIVE):
        return segment.endswith(_DESCRIPTIVE)
    if _BEING_COPIED.search(path):
        return bool(_BEING_COPIED.search(segment))
    if _PERHAPS_BEING_COPIED.search(path) and not segment.endswith(posixpath.splitext(path)[1]):
        message = (
            f"{store.scheme}{path} is passed over, since its name says that it is still being "
            f"written. If it is complete, rename it or ask for '*{posixpath.splitext(path)[1]}'"
        )
        warnings.warn(message, DataWarning, stacklevel=2)
        return False
    return True


def _common(folders: set[str]) -> str:
    """`commonpath` would also drop doubled slashes, which are part of an object's name."""
    segments = [folder.split("/") for folder in folders]
    return "/".join(os.path.commonprefix(segments))  # noqa: RUF071


def _below(folder: str, path: str) -> str:
    return path[len(folder) :].lstrip("/")
