"""Tables in every place that takes a Dataset."""

import datetime as dt
import pickle
import shutil
import sys
import uuid
from pathlib import Path

import deltalake
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg import types
from pyiceberg.manifest import ManifestEntryStatus, ManifestWriter
from pyiceberg.table import StaticTable
from typer.testing import CliRunner

import feedline as fl
from feedline.cli import app
from feedline.dataset.running.chain import SpanJob
from feedline.features import Id
from feedline.sources.parquet import footers, page_reading
from tests.files import write_ids
from tests.loader.ranks import flat, ids_of, on_ranks
from tests.object_storage import ObjectStorage
from tests.tables.writers import (
    WRITERS,
    DeltaWriter,
    IcebergWriter,
    LanceWriter,
    MappedDeltaWriter,
    rows_of,
)

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")
OF_FILES = pytest.mark.parametrize("writer", [DeltaWriter, IcebergWriter])


def ids(data):
    return sorted(data.to_arrow()["id"].to_pylist())


def rows(table):
    return sorted(table.to_pylist(), key=repr)


def test_the_delta_samples(samples):
    folders = sorted((samples / "delta").iterdir())
    for folder in folders:
        table, data = deltalake.DeltaTable(folder), fl.read(folder)
        expected = pa.table(table.scan())
        assert rows(data.to_arrow()) == rows(expected) == rows(fl.read(table).to_arrow())
        assert (data.count(), data.version) == (len(expected), table.version())
    assert len(folders) == 5
    assert ids(fl.read(samples / "delta/simple_table", version=0)) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("name", ["hive_partitioned", "add_columns_with", "column_mapping"])
def test_the_iceberg_samples(samples, monkeypatch, name):
    metadata = max(samples.glob(f"iceberg/data/persistent/{name}*/**/*.metadata.json"))
    from_elsewhere = [fl.read(path).to_arrow() for path in (metadata, metadata.parents[1])]
    monkeypatch.chdir(samples / "iceberg")
    table = StaticTable.from_metadata(str(metadata))
    for found in (*from_elsewhere, fl.read(table).to_arrow()):
        assert rows(found) == rows(table.scan().to_arrow())


def test_a_column_that_is_a_partition_in_some_files_only(samples):
    data = fl.read(samples / "iceberg/data/persistent/hive_partitioned_table")
    kinds = data.to_arrow()["event_type"].to_pylist()
    assert data.filter("event_type == 'click'").count() == kinds.count("click") > 1
    assert len(fl.Loader(data.filter("event_date >= '2024-01-03'"), 1)) == 4


def test_equality_deletes_are_refused(samples):
    with pytest.raises(fl.SpecError, match=r"equality deletes.*rewrite"):
        fl.read(samples / "iceberg/data/persistent/equality_deletes/warehouse/mydb/mytable")


def test_statistics_fitting_pipelines_and_commands(new_table, tmp_path):
    table = new_table(range(30))
    first = table.version
    table.append(range(30, 40))
    table.mask([3, 33])
    data, live = fl.read(table.place), sorted(set(range(40)) - {3, 33})
    assert fl.statistics(data)["id"].mean == pytest.approx(np.mean(live))
    words = fl.Features({"value": Id(vocabulary=True)}).fit(data)["value"].vocabulary
    assert sorted(words.to_arrow()["word"].to_pylist()) == sorted(f"row {id}" for id in live)
    assert ids(pickle.loads(pickle.dumps(fl.read(table.open())))) == live
    (tmp_path / "p.yaml").write_text(
        f"read: {{paths: a table, since: {first}}}\nloader: {{batch_size: 4, tensors: [id]}}"
    )
    assert sorted(flat([map(ids_of, fl.load(tmp_path / "p.yaml"))])) == live[29:]
    for command, said in [
        (["count"], "38"),
        (["count", "--version", str(first)], "30"),
        (["count", "--since", str(first), "--format", table.kind], "9"),
        (["verify"], "38 sound rows"),
        (["index"], "needs no index"),
        (["explain"], f"version: {table.version}"),
        (["head"], "row "),
    ]:
        assert (
            said in CliRunner().invoke(app, [*command, table.place], catch_exceptions=False).output
        )


@OF_FILES
def test_counts_and_pruning_need_no_file(tmp_path, monkeypatch, writer):
    table = writer(tmp_path / "t", range(30))
    table.append(range(100, 130))
    table.mask([4])
    monkeypatch.setattr(footers, "_read_footer", lambda _: pytest.fail("a file was opened"))
    data = fl.read(table.place)
    assert (data.count(), data.filter("day == 1").count()) == (59, 19)
    for condition, files in [("id >= 100", 3), ("id < 30 and day > 0", 2), ("value > 'z'", 0)]:
        assert f"{files} file(s)" in repr(data.filter(condition))


@pytest.mark.parametrize("seed", range(3))
def test_pruning_by_a_table_s_bounds_changes_no_result(tmp_path, seed):
    numbers, start = np.random.default_rng(seed), dt.datetime(2024, 1, 1, tzinfo=dt.UTC)
    iceberg = IcebergWriter(tmp_path / "other", [1]).catalog
    for part in range(5):
        some = (numbers.integers(-3, 3, 4) + 2 * part - 4).tolist()
        columns = {"n": some, "text": ["é" * 15 + "a" * 30 + str(n) for n in some]}
        table = pa.table(columns | {"at": [start + dt.timedelta(microseconds=n) for n in some]})
        deltalake.write_deltalake(tmp_path / "delta", table, mode="append")
        place = str(tmp_path / "iceberg")
        iceberg.create_table_if_not_exists("db.u", table.schema, place).append(table)
    for data in map(fl.read, [tmp_path / "delta", tmp_path / "iceberg"]):
        whole = fl.from_arrow(data.to_arrow())
        for sign in ("<", "==", ">="):
            at, text = "2024-01-01T00:00:00.000002Z", "é" * 15 + "a" * 30 + "2"
            for condition in (f"n {sign} 2", f"at {sign} '{at}'", f"text {sign} '{text}'"):
                assert rows(data.filter(condition).to_arrow()) == rows(
                    whole.filter(condition).to_arrow()
                )


@pytest.mark.parametrize("writer", [MappedDeltaWriter, IcebergWriter])
@pytest.mark.parametrize("condition", [None, "id % 7 > 0"])
def test_deleted_rows_stay_out_of_native_tasks(tmp_path, monkeypatch, writer, condition):
    table = writer(tmp_path / "t", range(5000), partitioned=False)
    gone = {0, 1, 17, *range(900, 2500), 4999}
    table.mask(gone)
    table.rename("other")
    data = fl.read(table.place)
    data = data.filter(condition) if condition else data
    tensors = {"id": fl.Dense(), "items": fl.Ragged(), "other": fl.Dense()}

    def steps():
        loader = fl.Loader(data, 100, tensors=tensors, shuffle=True, window=40_000)
        return [(batch.id.tolist(), batch.dump(), loader.state_dict()) for batch in loader]

    with monkeypatch.context() as patch:
        patch.setattr(page_reading, "read", lambda *_: pytest.fail("it is no native task"))
        native = steps()
    monkeypatch.setattr(SpanJob, "natively", lambda _: None)
    assert native == steps()
    expected = [id for id in range(5000) if id not in gone and (not condition or id % 7)]
    assert sorted(id for batch, *_ in native for id in batch) == expected
    assert fl.read(table.place, row_id="row").to_arrow()["row"].to_pylist()[:2] == [2, 3]


def test_null_lists_of_renamed_structs(tmp_path):
    lists = pa.table({"l": [[{"x": 1}, None], None, []]})
    deltalake.write_deltalake(
        tmp_path / "u", lists, configuration={"delta.columnMapping.mode": "name"}
    )
    assert fl.read(tmp_path / "u").to_arrow().to_pylist() == lists.to_pylist()


def test_damage_is_named_with_the_tables_own_column(tmp_path):
    table = pa.table({"a": [1], "b": [2]})
    deltalake.write_deltalake(tmp_path, table, configuration={"delta.columnMapping.mode": "name"})
    [path] = tmp_path.rglob("*.parquet")
    start = pq.read_metadata(path).row_group(0).column(1).data_page_offset
    with path.open("r+b") as file:
        file.seek(start)
        file.write(bytes(8))
    with pytest.raises(fl.DataError, match="feature 'b'"):
        fl.read(tmp_path).to_arrow()


def test_icebergs_deletion_vectors(tmp_path):
    table = IcebergWriter(tmp_path / "t", range(30))
    table.mask([2, 3, 29], puffin=True)
    assert ids(fl.read(table.place)) == ids(table) == sorted(set(range(29)) - {2, 3})


def test_icebergs_columns_renamed_added_widened_and_made_anew(tmp_path):
    point = pa.struct({"x": pa.int32(), "y": pa.float32(), "z": pa.string()})
    schema = pa.schema(
        {"n": pa.int32(), "a": point, "b": pa.list_(point), "m": pa.map_(pa.string(), point)}
    )
    one = {"x": 1, "y": 0.5, "z": "old"}
    old = pa.table([[1, None], [one, None], [[one, None], []], [[("k", one)], []]], schema)
    table = IcebergWriter(tmp_path / "other", [1]).catalog.create_table(
        "db.u", schema, str(tmp_path / "u")
    )
    table.append(old)
    with table.update_schema() as change:
        change.update_column("n", types.LongType()).add_column("new", types.StringType())
        for prefix in ("a", "b.element", "m.value"):
            change.rename_column(f"{prefix}.x", "left").delete_column(f"{prefix}.z")
            change.update_column(f"{prefix}.y", types.DoubleType())
    with table.update_schema() as change:
        change.add_column(("a", "z"), types.StringType()).move_first("new")
    data, now = fl.read(table), {"left": 1, "y": 0.5}
    assert data.to_arrow().to_pylist() == [
        {"new": None, "n": 1, "a": now | {"z": None}, "b": [now, None], "m": [("k", now)]},
        {"new": None, "n": None, "a": None, "b": [], "m": []},
    ]
    loader = fl.Loader(data, 2, tensors={"left": fl.Dense(("a", "left"), default=-1)})
    assert next(iter(loader)).left.tolist() == [1, -1] and "only: left" in loader.explain()
    first = fl.read(table, version=table.current_snapshot().snapshot_id)
    assert first.to_arrow().to_pylist() == old.to_pylist()


def test_deltas_columns_swapped_added_and_widened(tmp_path):
    table = DeltaWriter(tmp_path / "t", [1])
    table.place = str(tmp_path / "u")
    old = pa.table({"a": pa.array([1], pa.int32()), "s": [{"x": 1, "y": 2}], "b": [5]})
    deltalake.write_deltalake(table.place, old, configuration={"delta.columnMapping.mode": "name"})

    def change(fields):
        fields["a"].update(name="b", type="long"), fields["b"].update(name="a")
        x, y = fields["s"]["type"]["fields"]
        x["name"], y["name"] = "y", "x"

    table.change_schema(change)
    found = fl.read(table.place).to_arrow()
    assert found.to_pylist() == [{"b": 1, "s": {"y": 1, "x": 2}, "a": 5}]
    assert found.schema.field("b").type == pa.int64()
    deltalake.write_deltalake(tmp_path / "v", old)
    more = old.append_column("new", [[7]])
    deltalake.write_deltalake(tmp_path / "v", more, mode="append", schema_mode="merge")
    assert set(fl.read(tmp_path / "v").to_arrow()["new"].to_pylist()) == {None, 7}


def test_sparks_timestamps_and_partition_values_of_any_type(tmp_path):
    times = [dt.datetime(2024, 1, 1, 12, tzinfo=dt.UTC), dt.datetime(9999, 12, 31, tzinfo=dt.UTC)]
    keys = {"day": [dt.date(2024, 1, 1)] * 2, "flag": [True] * 2, "none": pa.nulls(2, pa.string())}
    expected = pa.table({"at": times} | keys)
    deltalake.write_deltalake(tmp_path, expected, partition_by=list(keys))
    [path], log = tmp_path.rglob("*.parquet"), next(tmp_path.rglob("0*.json"))
    size = path.stat().st_size
    pq.write_table(
        expected.select(["at"]), path, use_deprecated_int96_timestamps=True, store_schema=False
    )
    log.write_text(log.read_text().replace(f'"size":{size}', f'"size":{path.stat().st_size}'))
    assert fl.read(tmp_path).filter("day == '2024-01-01' and flag").to_arrow() == expected


def test_lances_added_columns(tmp_path):
    table = LanceWriter(tmp_path / "t", range(30))
    table.append(range(30, 35))
    table.compact()
    table.open().add_columns({"twice": "id * 2"})
    assert fl.read(table.place, since=1).to_arrow()["twice"].to_pylist() == [60, 62, 64, 66, 68]


@OF_FILES
def test_a_folder_within_a_table(tmp_path, writer):
    table = writer(tmp_path / "t", range(30))
    table.delete([1, 2])
    data = Path(table.place, "data" if writer is IcebergWriter else "")
    assert ids(fl.read(data)) == [0, *range(3, 30)]
    assert ids(fl.read(data / "day=1")) == list(range(4, 30, 3))
    both = [id for id in range(3, 30) if id % 3]
    assert (
        ids(fl.read([data / "day=1", data / "day=2"]))
        == ids(fl.read(data / "*=[12]/*.parquet"))
        == both
    )
    with pytest.raises(fl.SpecError, match="no data file matches"):
        fl.read(data / "day=7")
    with pytest.warns(fl.DataWarning, match=r"lies outside.*fl\.mix"):
        assert fl.read([data / "day=1", write_ids(tmp_path / "more", [2], "parquet")]).count() == 21
    with pytest.warns(fl.DataWarning, match="Leave format= out"):
        assert len(ids(fl.read(data / "day=1", format="parquet"))) == 19
    (data / "notes").mkdir()
    (data / "notes/a.csv").write_text("id,x\n77,1\n")
    assert ids(fl.read(data / "notes")) == [77]
    with pytest.warns(fl.DataWarning, match="Read that folder by itself"):
        fl.read(tmp_path)


@OF_FILES
def test_without_the_extra(tmp_path, monkeypatch, writer):
    table = writer(tmp_path / "t", range(30), partitioned=False)
    table.delete([1])
    folder = Path(table.place, "data" if writer is IcebergWriter else "")
    extra = "deltalake" if writer is DeltaWriter else "pyiceberg"
    for name in [name for name in sys.modules if name.partition(".")[0] == extra]:
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.warns(fl.DataWarning, match=rf"pip install 'feedline\[{extra}\]'") as warned:
        assert fl.read(folder).count() == 59
    assert len(warned) == 1
    for asked in ({"since": 0}, {"growing": True}, {"version": 0}):
        with pytest.raises(ImportError, match=extra):
            fl.read(folder, **asked)


def test_a_state_from_reading_a_table_s_files_finishes_its_epoch(tmp_path):
    table = DeltaWriter(tmp_path / "t", range(30))
    table.delete([1])
    settings = {"tensors": ["id", "day"], "shuffle": True, "epochs": 2}
    with pytest.warns(fl.DataWarning):
        first = fl.Loader(fl.read(table.place, format="parquet"), 4, **settings)
    whole = list(map(ids_of, first))
    later = fl.Loader(fl.read(table.place), 4, **settings)
    later.load_state_dict(first.state_dict(3))
    later.load_state_dict(later.state_dict())
    rest = list(map(ids_of, later))
    assert rest[:7] == whole[3:10] and sorted(flat([rest[7:]])) == [0, *range(2, 30)]


def test_ranks_that_open_a_table_at_different_times(new_table):
    table = new_table(range(30))
    early = fl.read(table.place)
    table.append(range(30, 40))

    def work(rank, agree, datasets):
        options = {"rank": rank, "world_size": 2, "agree": agree, "tail": "keep", "epochs": 2}
        return list(map(ids_of, fl.Loader(datasets[rank], 4, tensors=["id"], **options)))

    for datasets, count in [
        ([early, fl.read(table.place)], 30),
        ([fl.read(table.place), early], 40),
    ]:
        found = on_ranks(2, lambda *call, datasets=datasets: work(*call, datasets))
        assert sorted(flat(found)) == sorted([*range(count)] * 2)
    chosen = [fl.read(table.place, version=data.version) for data in datasets]
    assert all(
        "differ in their versions" in str(e) for e in on_ranks(2, lambda *c: work(*c, chosen))
    )


def test_ranks_that_have_been_told_different_lengths(new_table):
    table = new_table(range(8))
    early = fl.read(table.place)
    table.append(range(8, 16))

    def work(rank, agree):
        data = early if rank else fl.read(table.place)
        loader = fl.Loader(data, 2, tensors=["id"], rank=rank, world_size=2, agree=agree)
        return len(loader), next(iter(loader))

    assert all("the same version=" in str(error) for error in on_ranks(2, work))


def test_lance_gives_a_dropped_column_s_id_to_another(tmp_path):
    table = LanceWriter(tmp_path / "t", range(30))
    table.open().add_columns({"old": "id * 10"})
    next(iter(stopped := fl.Loader(fl.read(table.place), 4, tensors=["id"])))
    table.open().drop_columns(["old"])
    table.open().add_columns({"new": "id * 1000"})
    resumed = fl.Loader(fl.read(table.place), 4, tensors=["id", "new"])
    resumed.load_state_dict(stopped.state_dict())
    with pytest.raises(fl.SpecError, match="has no column 'new'"):
        list(resumed)


def test_deleted_entries_that_name_the_snapshot_which_added_them(tmp_path, monkeypatch):
    """As pyiceberg wrote them up to version 0.11."""
    table = IcebergWriter(tmp_path / "t", range(6))
    first, add_entry = table.version, ManifestWriter.add_entry

    def with_the_old_id(writer, entry):
        if entry.status == ManifestEntryStatus.DELETED:
            entry.snapshot_id = first
        return add_entry(writer, entry)

    monkeypatch.setattr(ManifestWriter, "add_entry", with_the_old_id)
    table.delete([2])
    assert fl.read(table.place, since=first).count() == 0


def test_a_cache_keeps_versions_apart(new_table):
    table = new_table(range(30))
    next(iter(first := fl.Loader(fl.read(table.place), 4, tensors=["id"], window=1 << 20)))
    table.mask([28, 29])
    later = fl.Loader(fl.read(table.place).cache("1MiB"), 4, tensors=["id"], window=1 << 20)
    assert len(flat([map(ids_of, later)])) == 28
    later.load_state_dict(first.state_dict())
    assert len(flat([map(ids_of, later)])) == 26


def test_a_table_that_has_been_moved(new_table, tmp_path):
    table = new_table(range(30))
    table.delete([5])
    assert len(ids(fl.read(shutil.move(table.place, tmp_path / "moved.parquet")))) == 29


def test_a_table_without_rows(new_table):
    table = new_table(range(3))
    table.delete(range(3))
    data = fl.read(table.place)
    assert data.to_arrow().to_pylist() == list(fl.Loader(data, 4, tensors=["id"])) == []
    assert data.schema.names == rows_of([]).column_names


@pytest.mark.parametrize("writer", WRITERS)
def test_on_s3(tmp_path, writer):
    with ObjectStorage() as server:
        server.create_bucket(bucket := uuid.uuid4().hex)
        values = ["key", "secret", "us-east-1", f"http://{server.endpoint}"]
        names = ["access_key_id", "secret_access_key", "region", "endpoint"]
        options = {f"aws_{n}": v for n, v in zip(names, values, strict=True)} | {
            "allow_http": "true"
        }
        further = {}
        if writer is IcebergWriter:
            options = {f"s3.{n.replace('_', '-')}": v for n, v in zip(names, values, strict=True)}
            further = {"catalog": tmp_path / "catalog.db"}
        table = writer(f"s3://{bucket}/lake/t", range(30), options=options, **further)
        first = table.version
        growing = fl.Loader(
            fl.read(server.s3_url(f"{bucket}/lake/t"), growing=True), 8, tensors=["id"]
        )
        assert sorted(flat([map(ids_of, growing)])) == list(range(30))
        table.append(range(30, 40))
        table.compact()
        table.delete([3, 33])
        new = [30, 31, 32, *range(34, 40)]
        assert sorted(flat([map(ids_of, growing)])) == new
        for given in (server.s3_url(f"{bucket}/lake/t"), table.open()):
            assert rows(fl.read(given).to_arrow()) == rows(table.to_arrow())
            assert ids(fl.read(given, since=first)) == new
