"""Tables written by their own libraries, and by the specifications where those can't."""

import json
import struct
import time
import uuid
import zlib
from pathlib import Path

import deltalake
import lance
import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg import manifest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.io.pyarrow import _dataframe_to_data_files
from pyiceberg.table import update
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyroaring import BitMap


def rows_of(ids, name="value"):
    ids = list(ids)
    return pa.table(
        {
            "id": pa.array(ids, pa.int64()),
            "day": pa.array([id % 3 for id in ids], pa.int64()),
            name: pa.array([f"row {id % 50}" for id in ids], pa.string()),
            "items": pa.array([[id] * (id % 3) for id in ids], pa.list_(pa.int64())),
        }
    )


def among(ids):
    return f"id in ({', '.join(map(str, ids))})"


def roaring(positions):
    """The portable form of 64 bits, with one bucket."""
    return struct.pack("<QI", 1, 0) + BitMap(positions).serialize()


def vector_blob(positions):
    data = struct.pack("<I", 1681511377) + roaring(positions)
    return struct.pack(">I", len(data)) + data + struct.pack(">I", zlib.crc32(data))


class DeltaWriter:
    kind, name = "delta", "value"

    def __init__(self, place, ids, partitioned=True, options=None, mapped=False):
        self.place, self.options = str(place), options
        self.masked, self.mapped = {}, mapped
        settings = {"delta.enableDeletionVectors": "true"}
        settings |= {"delta.columnMapping.mode": "name"} if mapped else {}
        keys = ["day"] if partitioned else None
        self._write(ids, partition_by=keys, configuration=settings)

    def open(self):
        return deltalake.DeltaTable(self.place, storage_options=self.options)

    @property
    def version(self):
        return self.open().version()

    def to_arrow(self):
        return pa.table(self.open().scan())

    def _write(self, ids, **settings):
        table = rows_of(ids, self.name)
        deltalake.write_deltalake(self.place, table, storage_options=self.options, **settings)

    def append(self, ids):
        self._write(ids, mode="append")

    def overwrite(self, ids):
        self._write(ids, mode="overwrite")

    def delete(self, ids):
        self.open().delete(among(ids))

    def compact(self):
        if not self.mapped:
            self.open().optimize.compact()
            return
        # The library can't compact a table that can be renamed, so a rewrite is marked as such.
        deltalake.write_deltalake(self.place, self.to_arrow(), mode="overwrite")
        log = Path(self.place, "_delta_log", f"{self.version:020}.json")
        log.write_text(log.read_text().replace('"dataChange":true', '"dataChange":false'))

    def vacuum(self):
        self.open().vacuum(0, dry_run=False, enforce_retention_duration=False)

    def actions(self, verb):
        logs = sorted(Path(self.place, "_delta_log").glob("0*.json"))
        lines = (json.loads(line) for log in logs for line in log.read_text().splitlines())
        return [line[verb] for line in lines if verb in line]

    def commit(self, operation, *actions):
        told = {"commitInfo": {"timestamp": int(time.time() * 1000), "operation": operation}}
        path = Path(self.place, "_delta_log", f"{self.version + 1:020}.json")
        path.write_text("".join(json.dumps(action) + "\n" for action in [told, *actions]))

    def change_schema(self, change):
        metadata = self.actions("metaData")[-1]
        schema = json.loads(metadata["schemaString"])
        change({field["name"]: field for field in schema["fields"]})
        self.commit("CHANGE COLUMN", {"metaData": metadata | {"schemaString": json.dumps(schema)}})

    def rename(self, name):
        if not self.mapped:
            return
        self.change_schema(lambda fields: fields[self.name].update(name=name))
        self.name = name

    def mask(self, ids):
        adds, actions = {add["path"]: add for add in self.actions("add")}, []
        for path in pa.table(self.open().get_add_actions())["path"].to_pylist():
            stored = pq.ParquetFile(Path(self.place, path)).read().column(0).to_pylist()
            old = self.masked.get(path, set())
            new = self.masked[path] = old | {at for at, id in enumerate(stored) if id in ids}
            if new != old:
                blob, file = vector_blob(new), Path(self.place, f"{uuid.uuid4()}.bin")
                file.write_bytes(b"\x01" + blob)
                vector = {"storageType": "p", "pathOrInlineDv": file.as_uri(), "offset": 1}
                vector |= {"sizeInBytes": len(blob) - 8, "cardinality": len(new)}
                add = adds[path] | {"dataChange": True}
                gone = {key: add.get(key) for key in ("path", "dataChange", "deletionVector")}
                actions += [{"remove": gone}, {"add": add | {"deletionVector": vector}}]
        self.commit("DELETE", *actions)


class _DeleteManifestWriter(manifest.ManifestWriterV2):
    def content(self):
        return manifest.ManifestContent.DELETES

    @property
    def _meta(self):
        return super()._meta | {"content": "deletes"}


class IcebergWriter:
    kind, name = "iceberg", "value"

    def __init__(self, place, ids, partitioned=True, options=None, catalog=None):
        self.place = str(place)
        database = catalog or f"{place}.db"
        self.catalog = SqlCatalog("lake", uri=f"sqlite:///{database}", **options or {})
        self.catalog.create_namespace("db")
        self.table = self.catalog.create_table("db.t", rows_of([]).schema, location=self.place)
        if partitioned:
            self.table.update_spec().add_identity("day").commit()
        self.append(ids)

    def open(self):
        return self.catalog.load_table("db.t")

    @property
    def version(self):
        return self.table.current_snapshot().snapshot_id

    def to_arrow(self):
        return self.table.scan().to_arrow()

    def append(self, ids):
        self.table.append(rows_of(ids, self.name))

    def overwrite(self, ids):
        self.table.overwrite(rows_of(ids, self.name))

    def delete(self, ids):
        self.table.delete(among(ids))

    def compact(self, rows=None):
        """pyiceberg has no call for it, and so no snapshot of the kind `replace`."""
        table, old = self.table, [task.file for task in self.table.scan().plan_files()]
        rows = self.to_arrow() if rows is None else rows
        with table.transaction() as change, change.update_snapshot().overwrite() as snapshot:
            for file in old:
                snapshot.delete_data_file(file)
            for file in _dataframe_to_data_files(table.metadata, rows, table.io):
                snapshot.append_data_file(file)

    def vacuum(self):
        live = {task.file.file_path for task in self.table.scan().plan_files()}
        for path in Path(self.place, "data").rglob("*.parquet"):
            if str(path) not in live:
                path.unlink()

    def rename(self, name):
        self.table.update_schema().rename_column(self.name, name).commit()
        self.name = name

    def mask(self, ids, puffin=False):
        files = []
        for data in (task.file for task in self.table.scan().plan_files()):
            stored = pq.ParquetFile(data.file_path).read()["id"].to_pylist()
            if positions := [at for at, id in enumerate(stored) if id in ids]:
                files.append(self._marking(data, positions, puffin))
        if files:
            self._commit_deletes(files)

    def _marking(self, data, positions, puffin):
        path = Path(self.place, "metadata", f"deletes-{uuid.uuid4()}")
        if puffin:
            blob = {"type": "deletion-vector-v1", "fields": [], "snapshot-id": -1}
            blob |= {"sequence-number": -1, "offset": 4, "length": len(vector_blob(positions))}
            blob |= {"properties": {"referenced-data-file": data.file_path}}
            footer = json.dumps({"blobs": [blob]}).encode()
            tail = b"PFA1" + footer + struct.pack("<II", len(footer), 0) + b"PFA1"
            path.write_bytes(b"PFA1" + vector_blob(positions) + tail)
        else:
            pq.write_table(
                pa.table({"file_path": [data.file_path] * len(positions), "pos": positions}), path
            )
        file = manifest.DataFile.from_args(
            content=manifest.DataFileContent.POSITION_DELETES,
            file_path=str(path),
            file_format=manifest.FileFormat.PUFFIN if puffin else manifest.FileFormat.PARQUET,
            partition=data.partition,
            record_count=len(positions),
            file_size_in_bytes=path.stat().st_size,
        )
        file.spec_id = data.spec_id
        return file

    def _commit_deletes(self, files):
        table, id = self.table, uuid.uuid4().int >> 66
        parent, number = table.current_snapshot(), table.metadata.next_sequence_number()
        one, all = (table.io.new_output(f"{self.place}/metadata/{n}-{id}.avro") for n in "ms")
        with _DeleteManifestWriter(table.spec(), table.schema(), one, id, "null") as writer:
            for file in files:
                added = manifest.ManifestEntryStatus.ADDED
                writer.add_entry(
                    manifest.ManifestEntry.from_args(status=added, snapshot_id=id, data_file=file)
                )
        with manifest.write_manifest_list(2, all, id, parent.snapshot_id, number, "null") as both:
            both.add_manifests([writer.to_manifest_file(), *parent.manifests(table.io)])
        totals = {n: v for n, v in parent.summary.additional_properties.items() if "total" in n}
        snapshot = Snapshot(
            snapshot_id=id,
            parent_snapshot_id=parent.snapshot_id,
            sequence_number=number,
            manifest_list=all.location,
            summary=Summary(Operation.DELETE, **totals),
            schema_id=table.schema().schema_id,
        )
        moved = update.SetSnapshotRefUpdate(ref_name="main", type="branch", snapshot_id=id)
        table._do_commit((update.AddSnapshotUpdate(snapshot=snapshot), moved), ())


class LanceWriter:
    kind, name = "lance", "value"

    def __init__(self, place, ids, partitioned=True, options=None):
        self.place, self.options = str(place), options
        self._write(ids, "create")

    def open(self):
        return lance.dataset(self.place, storage_options=self.options)

    @property
    def version(self):
        return self.open().version

    def to_arrow(self):
        return self.open().to_table()

    def _write(self, ids, mode):
        settings = {"storage_options": self.options, "max_rows_per_file": 25}
        lance.write_dataset(rows_of(ids, self.name), self.place, mode=mode, **settings)

    def append(self, ids):
        self._write(ids, "append")

    def overwrite(self, ids):
        self._write(ids, "overwrite")

    def delete(self, ids):
        self.open().delete(among(ids))

    mask = delete

    def compact(self):
        self.open().optimize.compact_files(target_rows_per_fragment=60)

    def vacuum(self):
        self.open().cleanup_old_versions(retain_versions=1, delete_unverified=True)

    def rename(self, name):
        self.open().alter_columns({"path": self.name, "name": name})
        self.name = name


class MappedDeltaWriter(DeltaWriter):
    def __init__(self, place, ids, partitioned=True):
        super().__init__(place, ids, partitioned, mapped=True)


WRITERS = [DeltaWriter, IcebergWriter, LanceWriter]
