"""Where an Iceberg table's metadata lies, and where the paths in it lead."""

import posixpath
import re
from dataclasses import dataclass
from typing import Any

from pyarrow import fs

from feedline.core.errors import SpecError
from feedline.core.extras import require
from feedline.storage.files import read_whole
from feedline.storage.stores import Store

METADATA = re.compile(r"v?(\d+)[^/]*\.metadata\.json(\.gz)?")


def metadata_files(store: Store, root: str) -> list[fs.FileInfo]:
    selector = fs.FileSelector(f"{root}/metadata", allow_not_found=True)
    return list(store.retrying(root, lambda: store.filesystem.get_file_info(selector)))


def newest_metadata(store: Store, root: str) -> str:
    """Only a catalog knows it for sure, so any doubt is an error."""
    named = (
        (METADATA.fullmatch(info.base_name), info.path) for info in metadata_files(store, root)
    )
    numbered = sorted((int(match[1]), path) for match, path in named if match)
    if not numbered:
        raise SpecError(f"{store.url_of(root)} is not an Iceberg table: it has no metadata file")
    numbers = [number for number, _ in numbered]
    # A failed commit leaves a file, and so does each attempt to create a table that exists.
    if numbers.count(numbers[-1]) > 1 or min(numbers.count(0), numbers.count(1)) > 1:
        raise SpecError(
            f"the metadata files of the Iceberg table {store.url_of(root)} don't show which is the "
            "current one. Give read() the table from its catalog, or the path of that file"
        )
    return str(numbered[-1][1])


@dataclass(frozen=True)
class Places:
    """A table holds the paths at which it was written. It may have been moved since."""

    store: Store
    stated: str = ""
    actual: str = ""

    @classmethod
    def between(cls, store: Store, stated: str, actual: str) -> "Places":
        """Given where the table says it is, and where it is."""
        one, other = _bare(stated).rstrip("/").split("/"), actual.split("/")
        while one and other and one[-1] == other[-1]:
            del one[-1], other[-1]
        return cls(store, "".join(f"{n}/" for n in one), "".join(f"{n}/" for n in other))

    def path_of(self, location: str) -> str:
        path = _bare(location)
        is_moved = path.startswith(self.stated) and (self.stated or not posixpath.isabs(path))
        return self.actual + path.removeprefix(self.stated) if is_moved else path

    def read(self, location: str) -> bytes:
        path = self.path_of(location)
        if not (info := self.store.info(path)).is_file:
            raise FileNotFoundError(self.store.url_of(path))
        return read_whole(self.store, path, info.size)

    def io(self) -> Any:
        """A `FileIO` for reading."""
        arrow = require("pyiceberg.io.pyarrow", "pyiceberg")

        class Reading(arrow.PyArrowFileIO):  # type: ignore[misc,name-defined]
            def new_input(_, location: str) -> Any:
                return arrow.PyArrowFile(location, self.path_of(location), self.store.filesystem)

        return Reading()


def _bare(location: str) -> str:
    """As Arrow's file systems take it."""
    scheme, _, rest = location.rpartition("://")
    if location.startswith("file:"):
        return "/" + location.removeprefix("file:").lstrip("/")
    host, slash, path = rest.partition("/")
    if scheme in ("hdfs", "viewfs"):
        return slash + path
    return host.partition("@")[0] + slash + path if scheme.startswith("abfs") else rest
