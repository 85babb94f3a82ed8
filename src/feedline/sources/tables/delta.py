"""Delta tables, through `deltalake`."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from feedline.core.arrow.lists import Int64s
from feedline.core.errors import DataError, SpecError, StorageError
from feedline.core.extras import require
from feedline.sources.history import Version
from feedline.sources.tables import access, deletions
from feedline.sources.tables.access import OnlyFiles
from feedline.sources.tables.appends import Commit, not_appended
from feedline.sources.tables.columns import TableColumn, inner_fields
from feedline.sources.tables.file_table import FileTable, StatedBounds
from feedline.sources.tables.format import TableEntry, TableFiles, vacuumed
from feedline.storage.files import File, read_whole
from feedline.storage.stores import Store

_READER_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNanos", "timestampNtz", "typeWidening"),
    *("v2Checkpoint", "vacuumProtocolCheck", "variantType"),
}
_CHANGES_ROWS = {"UPDATE": "updated rows", "MERGE": "merged rows", "RESTORE": "restored the table"}
_DELETES = ("DELETE", "TRUNCATE")
_MAPPING = b"delta.columnMapping."
# Spark cuts longer texts in its statistics.
_WHOLE_TEXT = 32


class Delta(FileTable):
    kind = "delta"

    def __init__(
        self, store: Store, root: str, uri: str, options: Mapping[str, str], version: int | None
    ) -> None:
        self.store, self.root, self._uri, self._options = store, root, uri, dict(options)
        self._loaded: Any = None
        table = self._at(version)
        self.version, self._id = table.version(), table.metadata().id
        self.format = TableFiles(self.kind, _columns(table), table.metadata().partition_columns)

    @classmethod
    def at(cls, store: Store, root: str, version: int | None) -> "Delta":
        require("deltalake", "deltalake")
        return cls(store, root, *access.uri_and_options(store, root), version)

    @classmethod
    def of(cls, table: Any, filesystem: Any, version: int | None) -> "Delta":
        options = table._storage_options or {}  # It has no public way to them.
        store, root = access.store_for(table.table_uri, options, filesystem)
        uri = root if store.is_local else table.table_uri
        return cls(store, root, uri, options, table.version() if version is None else version)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loaded": None}

    def latest(self, since: Version | None) -> int:
        if self._loaded:
            known: int = self._loaded.version()
            has_log = [self.store.info(self._log(at)).is_file for at in (known, known + 1)]
            if has_log == [True, False]:  # That is far cheaper to find out than to load it again.
                return known
        return int(self._at(None).version())

    def seal(self, version: Version | None) -> str:
        return str(self._id)

    def bounds_key(self, column: TableColumn) -> str:
        return column.stored_names[0]

    def files_at(self, version: int) -> Iterator[tuple[File, StatedBounds]]:
        table = self._at(version)
        columns = {column.name: column.key for column in _columns(table)}
        is_mapped = _mapping_mode(table) != "none"
        if table.metadata().id != self._id or (
            not is_mapped
            and version < self.version
            and not {column.key for column in self.format.columns.values()} >= {*columns.values()}
        ):
            raise SpecError(
                f"the table {self._url} has been replaced, or has got other columns, since version "
                f"{version}. Give read() version={version}, or start without an earlier state"
            )
        with self._reporting():
            actions, deleted = pa.table(table.get_add_actions()), dict(self._deleted(table))

        def column(name: str) -> Any:
            return actions[name] if name in actions.column_names else pa.nulls(len(actions))

        plain = ("path", "size_bytes", "num_records", "partition", "deletion_vector")
        rows = zip(*(column(name).to_pylist() for name in plain), strict=True)
        for (name, size, count, partition, vector), least, most in zip(
            rows, column("min"), column("max"), strict=True
        ):
            path = self._path(name)
            own = deleted.pop(path, deletions.NONE)
            if vector and len(own) != vector["cardinality"]:
                reason = "its deletion vector doesn't have the rows that the table's log says"
                raise DataError(reason, path=self.store.url_of(path))
            constants = {columns[key]: value for key, value in (partition or {}).items()}
            file = File(self.store, path, "", 0, size, entry=TableEntry(count, own, constants))
            yield file, StatedBounds(*(side if side.is_valid else None for side in (least, most)))
        for path in deleted:
            raise DataError("a deletion vector belongs to it, but no version", path=path)

    def commits(self, since: int, until: int) -> Iterator[Commit]:
        if since > until:
            raise SpecError(f"since={since} lies after version {until} of the table {self._url}")
        return self.store.map(self._commit, range(since + 1, until + 1))

    @staticmethod
    def _stated_bound(value: pa.Scalar, type: pa.DataType, upper: bool) -> int | bytes | None:
        if not value.is_valid or value.type != type:
            return None
        if type == pa.string():
            text: bytes = value.as_buffer().to_pybytes()
            return text if len(text) < _WHOLE_TEXT else None
        if pa.types.is_timestamp(type):  # They are cut to milliseconds.
            millisecond = {"us": 10**3, "ns": 10**6}[type.unit]
            return int(value.value) + (millisecond if upper else -millisecond)
        return int(value.value if pa.types.is_date32(type) else value.as_py())

    def _at(self, version: int | None) -> Any:
        if (loaded := self._loaded) and loaded.version() == version:
            return loaded
        library = require("deltalake", "deltalake")
        try:
            with self._reporting():
                table = library.DeltaTable(self._uri, version, self._options or None)
        except (StorageError, OnlyFiles):
            if version is None:
                raise
            if version > (latest := self._at(None).version()):
                reason = f"the table {self._url} has no version {version}; its latest is {latest}"
                raise SpecError(reason) from None
            raise vacuumed(f"the log of version {version} of {self._url}") from None
        features = {
            name.removesuffix("-preview") for name in table.protocol().reader_features or ()
        }
        for name in sorted(features - _READER_FEATURES):
            raise _unsupported(self._url, repr(name))
        self._loaded = table
        return table

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        exceptions = require("deltalake.exceptions", "deltalake")
        try:
            yield
        except exceptions.TableNotFoundError as error:
            raise OnlyFiles(f"the log of {self._url} has no commit: {error}") from None
        except (exceptions.DeltaError, OSError, pa.ArrowException) as error:
            if isinstance(error, exceptions.DeltaProtocolError) or "nsupported" in str(error):
                raise _unsupported(self._url, f"({error})") from None
            raise StorageError(f"the Delta table {self._url} can't be read: {error}") from error

    def _path(self, stated: str) -> str:
        path = unquote(stated)
        if path.startswith("file:"):
            return "/" + path.removeprefix("file:").lstrip("/")
        return path.partition("://")[2] or (path if path[0] == "/" else f"{self.root}/{path}")

    def _deleted(self, table: Any) -> Iterator[tuple[str, Int64s]]:
        if "deletionVectors" not in (table.protocol().reader_features or ()):
            return
        for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors()):
            for uri, kept in zip(
                batch["filepath"].to_pylist(), batch["selection_vector"], strict=True
            ):
                path = self._path(uri.removeprefix(table.table_uri.rstrip("/") + "/"))
                yield path, np.flatnonzero(~np.asarray(kept.values))

    def _log(self, version: int) -> str:
        return f"{self.root}/_delta_log/{version:020}.json"

    def _commit(self, version: int) -> Commit:
        path = self._log(version)
        if not (info := self.store.info(path)).is_file:
            raise vacuumed(self.store.url_of(path))
        lines = read_whole(self.store, path, info.size).splitlines()
        try:
            actions = [json.loads(line) for line in lines if line.strip()]
            added, removed = (
                {self._path(each[verb]["path"]): each[verb] for each in actions if each.get(verb)}
                for verb in ("add", "remove")
            )
            changes = any(each["dataChange"] for each in (*added.values(), *removed.values()))
            told: Any = next((each["commitInfo"] for each in actions if each.get("commitInfo")), {})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            reason = f"the table's log is damaged ({error!r})"
            raise DataError(reason, path=self.store.url_of(path)) from None
        kept = added.keys() & removed.keys()  # These have got another deletion vector.
        new, gone = (
            {path: _partition_of(each) for path, each in side.items() if path not in kept}
            for side in (added, removed)
        )
        # One that is not named has its rows compared.
        operation: Any = None if told.get("operation") == "OPTIMIZE" else told.get("operation")
        if not changes:  # Files that are only added again, as with new statistics, are no news.
            return Commit(version, version - 1, "compaction", new if gone else {}, gone)
        if removed and operation not in _DELETES and (operation or (kept and new)):
            raise not_appended(
                version, _CHANGES_ROWS.get(operation, f"overwrote rows ({operation})")
            )
        if operation == "RESTORE":
            raise not_appended(version, _CHANGES_ROWS[operation])
        kind: Any = "delete" if operation in _DELETES else "unknown"
        return Commit(version, version - 1, kind, new, gone, bool(kept))


def _partition_of(action: dict[str, Any]) -> Any:
    return frozenset((action.get("partitionValues") or {}).items())


def _unsupported(url: str, feature: str) -> SpecError:
    return SpecError(
        f"the Delta table {url} needs a reader feature that is not supported: {feature}. Upgrade "
        "feedline and deltalake, drop the feature, or export the rows with the table's own engine"
    )


def _mapping_mode(table: Any) -> str:
    return str(table.metadata().configuration.get("delta.columnMapping.mode", "none")).lower()


def _columns(table: Any) -> list[TableColumn]:
    mode = _mapping_mode(table)

    def column(field: pa.Field) -> TableColumn:
        told = (field.metadata or {}) if mode != "none" else {}
        stored_name = told.get(_MAPPING + b"physicalName", b"").decode() or field.name
        id = int(told[_MAPPING + b"id"]) if mode == "id" and _MAPPING + b"id" in told else None
        parts = tuple(map(column, inner_fields(field.type)))
        return TableColumn(field.name, field.type, id, (stored_name,), None, parts)

    return list(map(column, pa.schema(table.schema().to_arrow())))
