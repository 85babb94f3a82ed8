"""Lance datasets, which `pylance` reads itself."""

import contextlib
import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from feedline.core.errors import Error, SpecError, StorageError
from feedline.core.extras import require
from feedline.sources.history import Contents, History, Version
from feedline.sources.supplied.format import contents_of, row_size
from feedline.sources.supplied.source import SourceBlock
from feedline.sources.tables import access
from feedline.sources.tables.appends import not_appended
from feedline.sources.tables.format import vacuumed
from feedline.storage.stores import Store

Flags = NDArray[np.bool_]

# A part of plan 2.
_BLOCK_BYTES = 16 << 20
_REPLACING = {"Overwrite": "overwrote the table", "Restore": "restored the table"}


class Lance(History):
    kind = "lance"

    def __init__(self, dataset: Any, version: int | None) -> None:
        self._kept = copy.copy(dataset)
        self._kept = self._kept if version is None else self._at(version)
        self.version: int = self._kept.version

    @classmethod
    def at(cls, store: Store, root: str, version: int | None) -> "Lance":
        library, (uri, options) = require("lance", "pylance"), access.uri_and_options(store, root)
        with _reporting(uri):
            return cls(library.dataset(uri, storage_options=options or None), version)

    @classmethod
    def of(cls, dataset: Any, filesystem: Any, version: int | None) -> "Lance":
        return cls(dataset, version)

    def latest(self, since: Version | None) -> int:
        with _reporting(self._opened.uri):
            return int(self._opened.latest_version)

    def seal(self, version: Version | None) -> str:
        if not version:
            return ""
        with _reporting(self._opened.uri):
            transaction = self._at(int(version)).read_transaction(version)
        return str(transaction.uuid) if transaction else ""

    def contents(self, since: Version | None, until: Version) -> Contents:
        dataset = self._at(int(until))
        with _reporting(dataset.uri):
            new = self._new_rows(int(since), dataset) if since else None
            source = _Fragments(dataset, self._opened.schema, self._names_in(dataset), new)
        return contents_of(source, self.kind)

    @property
    def _opened(self) -> Any:
        """A copy, since some of its methods allow no other thread to use it meanwhile."""
        return copy.copy(self._kept)

    def _at(self, version: int) -> Any:
        opened = self._opened
        if version == opened.version:
            return opened
        if not 1 <= version <= (latest := self.latest(None)):
            raise SpecError(
                f"the table {opened.uri} has no version {version}; its latest is {latest}"
            )
        with _reporting(opened.uri):
            return opened.checkout_version(version)

    def _operations(self, since: int, until: int) -> Iterator[tuple[int, str, Any]]:
        for version in range(since + 1, until + 1):
            if (transaction := self._opened.read_transaction(version)) is None:
                raise vacuumed(f"the record of version {version} of {self._opened.uri}")
            yield version, type(transaction.operation).__name__, transaction.operation

    def _names_in(self, dataset: Any) -> dict[str, str]:
        """That version's name for each of the columns that it has."""
        own, theirs = _names_by_id(self._opened), _names_by_id(dataset)
        between = self._operations(*sorted([self.version, dataset.version]))
        for version, name, _ in between if own != theirs else ():
            if name == "Overwrite":  # Ids start anew.
                return {name: name for name in theirs.values()}
            if name == "Project":  # The id of a column that is dropped may be given to another.
                own = {id: own[id] for id in own.keys() & _names_by_id(self._at(version))}
        return {name: theirs[id] for id, name in own.items() if id in theirs}

    def _new_rows(self, since: int, dataset: Any) -> dict[int, Flags | bool]:
        """Which stored rows of the fragments are new. Those that are not listed are all new."""
        if since > dataset.version:
            raise SpecError(f"since={since} lies after version {dataset.version} of {dataset.uri}")
        new: dict[int, Flags | bool] = {
            one.fragment_id: False for one in self._at(since).get_fragments()
        }
        for version, name, operation in self._operations(since, dataset.version):
            if name == "Update" and (operation.updated_fragments or operation.removed_fragment_ids):
                raise not_appended(version, "updated rows")
            if name in _REPLACING:
                raise not_appended(version, _REPLACING[name])
            for group in operation.groups if name == "Rewrite" else ():
                new |= self._compacted(version, group, new)
        return new

    def _compacted(
        self, version: int, group: Any, new: Mapping[int, Flags | bool]
    ) -> dict[int, Flags | bool]:
        """A compaction keeps the live rows in their order."""
        ids, olds = [one.id for one in group.new_fragments], [one.id for one in group.old_fragments]
        for verdict in (True, False):
            if all(new.get(id, True) is verdict for id in olds):
                return dict.fromkeys(ids, verdict)
        before = self._at(version - 1)
        flags = np.concatenate(
            [_live_flags(before.get_fragment(id), new.get(id, True)) for id in olds]
        )
        sizes = [one.physical_rows for one in group.new_fragments]
        if sum(sizes) != len(flags):
            raise not_appended(version, "rewrote rows in an unknown way")
        return dict(zip(ids, np.split(flags, np.cumsum(sizes)[:-1]), strict=True))


def _names_by_id(dataset: Any) -> dict[int, str]:
    return {field.id(): field.name() for field in dataset.lance_schema.fields()}


def _live_flags(fragment: Any, stored: Flags | bool) -> Flags:
    if isinstance(stored, bool):
        return np.full(fragment.count_rows(), stored)
    addresses = fragment.to_table(columns=[], with_row_address=True)["_rowaddr"].to_numpy()
    flags: Flags = stored[addresses % 2**32]
    return flags


class _Fragments:
    """The `Source` of a version. A block is some consecutive live rows of a fragment."""

    def __init__(
        self,
        dataset: Any,
        schema: pa.Schema,
        names: Mapping[str, str],
        new: Mapping[int, Flags | bool] | None,
    ) -> None:
        self._dataset, self.schema, self._names = dataset, schema, names
        self.identity = str(dataset.version)
        self._row_size = row_size(iter(dataset.head(256).to_batches()))
        step = max(_BLOCK_BYTES // self._row_size, 1)
        self._ranges: dict[str, tuple[int, int, int]] = {}
        for fragment in dataset.get_fragments():
            id, stored = fragment.fragment_id, fragment.metadata
            # No name may stand for other rows in another version, since a cache goes by it.
            name = f"{stored.files[-1].path}-{fragment.num_deletions}"
            for start, stop in _runs(fragment, (new or {}).get(id, True)):
                for first in range(start, stop, step):
                    self._ranges[f"{name}:{first}"] = id, first, min(step, stop - first)

    def blocks(self) -> list[SourceBlock]:
        counts = ((name, rows) for name, (_, _, rows) in self._ranges.items())
        return [SourceBlock(name, rows * self._row_size, rows) for name, rows in counts]

    def read(self, block: SourceBlock, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        id, first, rows = self._ranges[block.name]
        dataset = self._dataset
        if absent := [name for name in columns if name not in self._names]:
            raise SpecError(
                f"version {dataset.version} of {dataset.uri}, which this epoch reads, has no "
                f"column {absent[0]!r}. Leave it out, or start the epoch afresh"
            )
        stored = [self._names[name] for name in columns]
        with _reporting(dataset.uri):
            for batch in dataset.get_fragment(id).to_batches(
                columns=[f"`{name}`" if "." in name else name for name in stored],
                offset=first,
                limit=rows,
                batch_size=rows,
            ):
                yield batch.rename_columns(list(columns))


def _runs(fragment: Any, new: Flags | bool) -> list[list[int]]:
    """The start and stop of each run of new rows, among the live ones."""
    if isinstance(new, bool):
        return [[0, fragment.physical_rows - fragment.num_deletions]] if new else []
    edges = np.flatnonzero(np.diff(_live_flags(fragment, new), prepend=False, append=False))
    runs: list[list[int]] = edges.reshape(-1, 2).tolist()
    return runs


@contextlib.contextmanager
def _reporting(uri: str) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except (OSError, ValueError, pa.ArrowException) as error:
        if "not found" in str(error).lower():
            raise vacuumed(f"a file of the table {uri}") from error
        raise StorageError(f"the Lance table {uri} can't be read: {error}") from error
