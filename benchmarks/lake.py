"""The same Parquet files as a plain folder and as tables."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.dataset as ds
import pyarrow.parquet as pq

sys.path.insert(0, str(Path(__file__).parents[1]))

DELETED_SHARE = 0.01


def write_lake(paths, folder):
    """In place, since the tables hold their own paths."""
    import deltalake
    import lance
    from pyiceberg.catalog.sql import SqlCatalog

    def linked(name):
        (folder / name).mkdir(parents=True)
        links = [folder / name / f"{Path(path).name}.parquet" for path in paths]
        for link, path in zip(links, paths, strict=True):
            link.hardlink_to(path)
        return list(map(str, links))

    linked("files")
    for name in ("delta", "delta_with_deletes"):
        linked(name)
        deltalake.convert_to_deltalake(folder / name)
    _delete_some(folder / "delta_with_deletes")
    with tempfile.TemporaryDirectory() as scratch:
        catalog = SqlCatalog("lake", uri=f"sqlite:///{scratch}/catalog")
        catalog.create_namespace("db")
        table = catalog.create_table("db.t", pq.read_schema(paths[0]), str(folder / "iceberg"))
        table.add_files(linked("iceberg/data"))
    lance.write_dataset(ds.dataset(paths), folder / "lance")


def _delete_some(folder):
    from tests.tables.writers import vector_blob

    log, features = folder / "_delta_log", ["deletionVectors"]
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7}
    actions = [{"protocol": protocol | {"readerFeatures": features, "writerFeatures": features}}]
    lines = map(json.loads, (log / f"{0:020}.json").read_text().splitlines())
    for add in (line["add"] for line in lines if "add" in line):
        draws = np.random.default_rng(0).random(pq.read_metadata(folder / add["path"]).num_rows)
        blob = vector_blob(rows := np.flatnonzero(draws < DELETED_SHARE).tolist())
        (file := folder / f"{add['path']}.bin").write_bytes(b"\x01" + blob)
        vector = {"storageType": "p", "pathOrInlineDv": file.as_uri(), "offset": 1}
        vector |= {"sizeInBytes": len(blob) - 8, "cardinality": len(rows)}
        gone = {"path": add["path"], "dataChange": True}
        actions += [{"remove": gone}, {"add": add | {"deletionVector": vector}}]
    (log / f"{1:020}.json").write_text("\n".join(map(json.dumps, actions)))
