"""Iceberg tables, through `pyiceberg`. A version is a snapshot's id, or 0 before the first."""

import contextlib
import functools
import itertools
import posixpath
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from feedline.core.arrow.lists import Int64s
from feedline.core.errors import DataWarning, Error, SpecError, StorageError
from feedline.core.extras import require
from feedline.sources.history import Version
from feedline.sources.tables import deletions
from feedline.sources.tables.appends import Commit, not_appended
from feedline.sources.tables.columns import TableColumn
from feedline.sources.tables.file_table import FileTable, StatedBounds
from feedline.sources.tables.format import TableEntry, TableFiles, vacuumed
from feedline.sources.tables.iceberg_files import Places, newest_metadata
from feedline.storage.files import File
from feedline.storage.listing import locate, many_connections
from feedline.storage.stores import Store

_SMALL = {pa.large_string(): pa.string(), pa.large_binary(): pa.binary()}
_KINDS: dict[str, Any] = {"replace": "compaction", "delete": "delete"}
_ADDED, _DELETED, _DATA = 1, 2, 0


def _library(module: str) -> Any:
    return require(f"pyiceberg.{module}", "pyiceberg")


class Iceberg(FileTable):
    kind = "iceberg"

    def __init__(self, places: Places, metadata: Any, version: int | None, table: Any = None):
        """With a `table`, its catalog is asked for later versions."""
        self._places, self._metadata, self._table = places, metadata, table
        self.store, self.root = places.store, places.path_of(f"{metadata.location}/").rstrip("/")
        schema, self.version = metadata.schema(), _current(metadata) if version is None else version
        if version and (schema_id := self._snapshot(version).schema_id) is not None:
            schema = metadata.schema_by_id(schema_id) or schema
        names = _stored_names(metadata.name_mapping() or ())
        self.format = TableFiles(self.kind, [_column(field, names) for field in schema.fields])

    @classmethod
    def at(cls, store: Store, path: str, version: int | None) -> "Iceberg":
        """`path` is that of the table, or of a metadata file."""
        _library("table")
        is_file = posixpath.basename(posixpath.dirname(path)) == "metadata" and ".json" in path
        root = posixpath.dirname(posixpath.dirname(path)) if is_file else path
        metadata = _metadata_in(store, path if is_file else newest_metadata(store, root))
        return cls(Places.between(store, metadata.location, root), metadata, version)

    @classmethod
    def of(cls, table: Any, filesystem: Any, version: int | None) -> "Iceberg":
        io = _library("io.pyarrow").PyArrowFileIO(table.io.properties)
        scheme, host, path = io.parse_location(location := table.location(), io.properties)
        if filesystem is None and scheme != "file":
            with many_connections():
                filesystem = io.fs_by_scheme(scheme, host)
        store, _ = locate([path if scheme == "file" else location], filesystem)
        places = Places.between(store, location, path) if scheme == "file" else Places(store)
        has_catalog = not isinstance(table, _library("table").StaticTable)
        return cls(places, table.metadata, version, table if has_catalog else None)

    def __getstate__(self) -> dict[str, Any]:
        """A catalog holds connections. A copy looks into the table's folder instead."""
        return vars(self) | {"_table": None}

    def latest(self, since: Version | None) -> int:
        if self._table is None:
            metadata = _metadata_in(self.store, newest_metadata(self.store, self.root))
        else:
            metadata = self._table.catalog.load_table(self._table.name()).metadata
        if metadata.table_uuid != self._metadata.table_uuid:
            raise SpecError(f"the table {self._url} has been replaced by another. Read it anew")
        self._metadata = metadata
        return _current(metadata)

    def seal(self, version: Version | None) -> str:
        return str(self._metadata.table_uuid)

    def files_at(self, version: int) -> Iterator[tuple[File, StatedBounds]]:
        if not version:
            return
        self._snapshot(version)
        with self._reporting():
            scan = _library("table").DataScan(
                self._metadata, self._places.io(), snapshot_id=version
            )
            tasks = list(scan.plan_files())
            marking = {one.file_path: one for task in tasks for one in task.delete_files}
            found = self.store.map(self._positions_in, list(marking.values()))
            positions = dict(zip(marking, found, strict=True))
        constants_of = functools.cache(self._constants)
        for task in tasks:
            data = task.file
            if data.file_format != "PARQUET":
                raise self._unsupported(f"data files of {data.file_format.name}", "as Parquet")
            marked = [positions[one.file_path].get(data.file_path, []) for one in task.delete_files]
            deleted = np.unique(np.concatenate([deletions.NONE, *itertools.chain(*marked)]))
            entry = TableEntry(data.record_count, deleted, constants_of(*_partition_of(data)))
            path, size = self._places.path_of(data.file_path), data.file_size_in_bytes
            file = File(self.store, path, "", 0, size, entry=entry)
            yield file, StatedBounds(data.lower_bounds, data.upper_bounds)

    def commits(self, since: int, until: int) -> list[Commit]:
        snapshots, version = [], until
        while version != since:
            if not version:
                raise SpecError(
                    f"snapshot {since} is not among the ancestors of snapshot {until} of the table "
                    f"{self._url}: it has expired, or the table was rolled back. Read the whole "
                    "table anew, without an earlier state"
                )
            snapshots.append(snapshot := self._snapshot(version, is_known=version != until))
            version = snapshot.parent_snapshot_id or 0
        if not since and snapshots and (snapshots[-1].sequence_number or 0) > 1:
            raise vacuumed(f"the first snapshot of {self._url}")
        commits = list(self.store.map(self._commit, snapshots := snapshots[::-1]))
        for at, commit in enumerate(commits[:-1]):
            removes = (commit.removed or commit.masks) and commit.kind != "compaction"
            if removes and commits[at + 1].added and self._are_one_change(*snapshots[at : at + 2]):
                raise not_appended(commits[at + 1].version, "overwrote rows")
        return commits

    def _are_one_change(self, first: Any, second: Any) -> bool:
        """pyiceberg overwrites by two snapshots, with no metadata file between them."""
        written = [entry.timestamp_ms for entry in self._metadata.metadata_log]
        if not written or min(written) > first.timestamp_ms:  # The log has been cut.
            if first.summary and first.summary["total-data-files"] == "0":
                return True
            message = (
                f"in the table {self._url}, snapshot {second.snapshot_id} appends just after a "
                "delete, and its rows are taken for new ones. If the two were an overwrite, they "
                "may have come before. A higher write.metadata.previous-versions-max would tell"
            )
            warnings.warn(message, DataWarning, stacklevel=2)
            return False
        return not any(first.timestamp_ms <= ms < second.timestamp_ms for ms in written)

    @staticmethod
    def _stated_bound(value: bytes, type: pa.DataType, upper: bool) -> int | bytes | None:
        if type == pa.string():
            return value
        was_a_date = pa.types.is_timestamp(type) and len(value) < 8
        return None if was_a_date else int.from_bytes(value, "little", signed=True)

    def _snapshot(self, version: int, is_known: bool = False) -> Any:
        if (found := self._metadata.snapshot_by_id(version)) is None and not is_known:
            self.latest(None)  # Another rank may have seen a later one.
            found = self._metadata.snapshot_by_id(version)
        if found is None:
            raise SpecError(
                f"the table {self._url} has no snapshot {version}: it has expired, or there never "
                f"was one. The current one is {_current(self._metadata)}. Read that, without an "
                "earlier state or since="
            )
        return found

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except Error:
            raise
        except FileNotFoundError as error:
            raise vacuumed(f"a file of the table {self._url} ({error})") from None
        except (OSError, ValueError, EOFError, pa.ArrowException) as error:
            if "equality deletes" in str(error):
                raise self._unsupported("equality deletes", "as rewrite_data_files does") from None
            raise StorageError(f"the Iceberg table {self._url} can't be read: {error}") from error

    def _unsupported(self, feature: str, how: str) -> SpecError:
        return SpecError(
            f"the Iceberg table {self._url} has {feature}, which are not supported. Have its "
            f"engine rewrite the data files, {how}"
        )

    def _positions_in(self, marking: Any) -> dict[str, list[Int64s]]:
        """The rows that a file of deletes names, by their data files."""
        content, found = self._places.read(marking.file_path), defaultdict(list)
        if marking.file_format == "PUFFIN":
            puffin = _library("table.puffin").PuffinFile(content)
            for one in _library("table.deletion_vector").deletion_vectors_from_puffin_file(puffin):
                found[one.referenced_data_file].append(np.asarray(one.to_vector(), np.int64))
        elif marking.file_format == "PARQUET":
            table = pq.ParquetFile(pa.BufferReader(content)).read(["file_path", "pos"])
            lists = table.group_by("file_path", use_threads=False).aggregate([("pos", "list")])
            for path, rows in zip(lists["file_path"].to_pylist(), lists["pos_list"], strict=True):
                found[path].append(np.asarray(rows.values))
        else:
            raise self._unsupported(f"delete files of {marking.file_format.name}", "as Parquet")
        return found

    def _constants(self, spec_id: int, values: Sequence[Any]) -> dict[Any, Any]:
        types = {column.id: column.type for column in self.format.columns.values()}
        return {
            field.source_id: pa.array([value], types[field.source_id])[0].as_py()
            for field, value in zip(self._metadata.specs()[spec_id].fields, values, strict=True)
            if str(field.transform) == "identity" and field.source_id in types
        }

    def _commit(self, snapshot: Any) -> Commit:
        version, io = snapshot.snapshot_id, self._places.io()
        added: dict[str, Any] = {}
        removed: dict[str, Any] = {}
        masks = False
        with self._reporting():
            for manifest in (m for m in snapshot.manifests(io) if m.added_snapshot_id == version):
                for entry in manifest.fetch_manifest_entry(io, discard_deleted=False):
                    data = entry.data_file
                    # Older versions of pyiceberg leave a deleted file the id of its first snapshot.
                    is_added = entry.status == _ADDED and entry.snapshot_id == version
                    if not (is_added or entry.status == _DELETED):
                        continue
                    if data.content != _DATA:
                        masks |= is_added
                        continue
                    side = added if is_added else removed
                    side[self._places.path_of(data.file_path)] = _partition_of(data)
        summary = snapshot.summary
        kind: Any = _KINDS.get(summary.operation.value, "unknown") if summary else "unknown"
        if masks and added and kind != "compaction":
            raise not_appended(version, "updated or merged rows")
        return Commit(version, snapshot.parent_snapshot_id or 0, kind, added, removed, masks)


def _current(metadata: Any) -> int:
    return int(snapshot.snapshot_id) if (snapshot := metadata.current_snapshot()) else 0


def _metadata_in(store: Store, path: str) -> Any:
    stored, pauses = Places(store).io().new_input(path), [0.1, 0.4]
    while True:
        try:
            return _library("serializers").FromInputFile.table_metadata(stored)
        except Error:
            raise
        except Exception as error:  # Its errors of validation have no base in common.
            if not pauses:
                url = store.url_of(path)
                raise StorageError(f"{url} can't be read as a table's metadata: {error}") from error
        time.sleep(pauses.pop(0))  # On a disk, it may be half written.


def _partition_of(data: Any) -> tuple[int, tuple[Any, ...]]:
    return data.spec_id, tuple(data.partition[at] for at in range(len(data.partition)))


def _stored_names(mapped: Any) -> dict[int, tuple[str, ...]]:
    found: dict[int, tuple[str, ...]] = {}
    for field in mapped:
        found |= {field.field_id: tuple(field.names)} | _stored_names(field.fields or ())
    return found


def _column(field: Any, names: dict[int, tuple[str, ...]]) -> TableColumn:
    type = field.field_type
    outline = _library("io.pyarrow").schema_to_pyarrow(type, include_field_ids=False)
    inner = getattr(type, "fields", None) or [
        getattr(type, name)
        for name in ("element_field", "key_field", "value_field")
        if hasattr(type, name)
    ]
    return TableColumn(
        field.name,
        _SMALL.get(outline, outline),
        field.field_id,
        names.get(field.field_id, ()),
        field.initial_default,
        tuple(_column(part, names) for part in inner),
    )
