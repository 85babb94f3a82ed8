"""Paths, folders as Spark leaves them, partitions, and Parquet files that differ."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import feedline as fl
from tests.files import flip, write_ids


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)
    return path


def column(data, name="x"):
    return data.to_arrow()[name].to_pylist()


def test_files_folders_globs_and_lists(tmp_path, monkeypatch):
    for x, name in enumerate(["a/1.parquet", "a/2.pq", "b/c/3.parquet", "odd[1].parquet"]):
        write(tmp_path / name, x=[x])
    monkeypatch.chdir(tmp_path)
    assert column(fl.read(".")) == [0, 1, 2, 3]
    assert column(fl.read("a/*.parquet")) == [0]
    assert column(fl.read("**/*.parquet")) == [0, 2, 3]
    assert column(fl.read("[ab]")) == [0, 1, 2]
    assert column(fl.read("odd[1].parquet")) == [3]
    assert column(fl.read(["b", tmp_path / "a/2.pq"])) == [1, 2]
    assert column(fl.read((tmp_path / "a").as_uri())) == [0, 1]


def test_no_match_and_two_matches_are_errors(tmp_path):
    path = write(tmp_path / "a", x=[1])
    (tmp_path / "empty").mkdir()
    for missing in ["nothing", "*.gz", "empty", "no/*/thing"]:
        with pytest.raises(fl.SpecError, match="no data file matches"):
            fl.read([path, tmp_path / missing])
    with pytest.raises(fl.SpecError, match="named twice"):
        fl.read([path, tmp_path])
    for bad in ([], "", None, 3):
        with pytest.raises(fl.SpecError):
            fl.read(bad)


@pytest.mark.parametrize("format", ["parquet", "gzip"])
def test_a_spark_folder(tmp_path, format):
    write_ids(tmp_path, [2, 0, 3], format)
    (tmp_path / "part-empty").touch()
    for name in [
        "_SUCCESS",
        ".part-000.crc",
        "_temporary/0/part-0",
        "_common_metadata",
        "notes.json",
    ]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"\0\1 no data")
    assert (
        column(fl.read(tmp_path), "id") == column(fl.read(tmp_path / "*"), "id") == [0, 1, 2, 3, 4]
    )


def test_an_unknown_format_and_a_stranger_among_the_files(tmp_path):
    (tmp_path / "b").write_bytes(bytes(range(200)))
    with pytest.raises(fl.DataError, match=r"/b.*format is unknown"):
        fl.read(tmp_path).count()
    write(tmp_path / "a", x=[1])
    with pytest.raises(fl.DataError, match="/b: "):
        fl.read(tmp_path).count()


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_a_column_that_one_file_lacks(tmp_path, names):
    write(tmp_path / names[0], x=[1], extra=[2**53 + 1])
    write(tmp_path / names[1], x=pa.array([2], pa.int32()))
    rows = fl.read(tmp_path).to_arrow().sort_by("x").to_pylist()
    assert rows == [{"x": 1, "extra": 2**53 + 1}, {"x": 2, "extra": None}]
    assert sorted(column(fl.read(tmp_path, columns=["extra"]), "extra"), key=bool) == [
        None,
        2**53 + 1,
    ]


@pytest.mark.parametrize(
    ("first", "second"), [([1], ["a"]), ([1], [1.5]), ([[1]], [[1.5]]), ([1], [[1]])]
)
def test_types_that_conflict(tmp_path, first, second):
    write(tmp_path / "a", x=first, y=[1])
    write(tmp_path / "b", x=second, y=[2])
    with pytest.raises(fl.DataError, match=r"/b, feature 'x': expected .* as in .*/a"):
        _ = fl.read(tmp_path).schema
    assert column(fl.read(tmp_path, columns=["y"]), "y") == [1, 2]


def test_a_column_beyond_the_sample_is_not_lost(tmp_path, monkeypatch):
    monkeypatch.setattr("feedline.sources.protocol.SAMPLED_FILES", 2)
    for name in "ac":
        write(tmp_path / name, x=[1])
    write(tmp_path / "b", x=[1], extra=[1])
    with pytest.raises(fl.DataError, match=r"/b, feature 'extra'.*schema="):
        fl.read(tmp_path).to_arrow()


def test_a_declared_schema_is_checked_row_by_row(tmp_path):
    write(tmp_path / "a", x=[1, 2, 300, 4], y=[0] * 4)
    schema = pa.schema({"x": pa.int8()})
    with pytest.raises(fl.DataError, match="record 2, feature 'x'"):
        fl.read(tmp_path, schema=schema).to_arrow()
    with pytest.warns(fl.DataWarning):
        assert column(fl.read(tmp_path, schema=schema, on_error="skip_record")) == [1, 2, 4]


def test_a_fixed_size_list_with_a_null_row(tmp_path):
    write(tmp_path / "a", x=pa.array([[1, 2], None, [5, 6]], pa.list_(pa.int64(), 2)))
    [batch] = fl.Loader(fl.read(tmp_path), 3, tensors={"x": fl.Dense(shape=[2], default=-1)})
    assert batch.x.tolist() == [[1, 2], [-1, -1], [5, 6]]


def test_damaged_parquet(tmp_path):
    path = tmp_path / "a"
    pq.write_table(pa.table({"x": range(1000)}), path, row_group_size=500, write_page_checksum=True)
    flip(path, pq.read_metadata(path).row_group(1).column(0).dictionary_page_offset + 100)
    with pytest.raises(fl.DataError, match=r"/a, record 500, feature 'x': .*damaged"):
        fl.read(path).to_arrow()
    (tmp_path / "b").write_bytes(path.read_bytes()[:-20])
    with pytest.raises(fl.DataError, match=r"/b: .*cut short"):
        fl.read(tmp_path).count()
    loader = fl.Loader(fl.read(tmp_path, on_error="skip_record"), 1000, shuffle=True)
    with pytest.warns(fl.DataWarning):
        assert [sorted(batch.x) for batch in loader] == [list(range(500))]
    assert len(loader.report()["skipped"]) == 2


@pytest.fixture
def days(tmp_path):
    write(tmp_path / "day=9/shop=007/part", x=[1, 2])
    write(tmp_path / "day=9/shop=a%2Fb/part", x=[3])
    write(tmp_path / "day=10/shop=__HIVE_DEFAULT_PARTITION__/part", x=[4])
    return tmp_path


def test_partition_columns(days):
    assert fl.read(days).to_arrow().to_pydict() == {
        "x": [4, 1, 2, 3],
        "day": [10, 9, 9, 9],
        "shop": [None, "007", "007", "a/b"],
    }
    assert fl.read(days, partitioning=None).schema.names == ["x"]
    assert fl.read(days / "day=9").schema.names == ["x", "shop"]
    assert column(fl.read(days, columns=["day"]), "day") == [10, 9, 9, 9]
    as_text = fl.read(days, schema=pa.schema({"x": pa.int64(), "day": pa.string()}))
    assert column(as_text.filter("day == '10'")) == [4]


@pytest.mark.parametrize("condition", ["day == 9", "x > 0 and day < 10", pc.field("day") == 9])
def test_a_pruned_folder_is_never_opened(days, condition):
    data = fl.read(days, row_id="row").select(["x", "day", "row"])
    before = column(data, "row")[1:]
    data = fl.read(days, row_id="row").select(["x", "day", "row"]).filter(condition)
    next(days.glob("day=10/*/part")).unlink()
    assert column(data) == [1, 2, 3]
    assert column(data, "row") == before
    assert [batch.x.tolist() for batch in fl.Loader(data, 3)] == [[1, 2, 3]]


def test_pruning_keeps_counts_known_and_may_leave_nothing(days):
    assert len(fl.Loader(fl.read(days).filter("day == 9"), 1, rank=0, world_size=3)) == 1
    nothing = fl.read(days).filter("day == 11")
    assert (nothing.count(), nothing.schema.names) == (0, ["x", "day", "shop"])


def test_a_step_that_changes_a_key_stops_pruning(days):
    later = fl.read(days).map(lambda batch: {"x": batch["x"], "day": pc.add(batch["day"], 1)})
    assert column(later.filter("day == 10")) == [1, 2, 3]


def test_a_delta_table_gets_a_warning(tmp_path):
    path = write(tmp_path / "part-0.parquet", x=[1])
    (tmp_path / "_delta_log").mkdir()
    with pytest.warns(fl.DataWarning, match="Delta table"):
        assert column(fl.read(tmp_path)) == column(fl.read([path]))


def test_a_column_given_by_its_number_is_not_taken_for_a_partition_key(tmp_path):
    write(tmp_path / "day=1/a", x=[1, 2])
    write(tmp_path / "day=2/a", x=[1, 3])
    assert column(fl.read(tmp_path).filter(pc.field(0) == 1)) == [1, 1]
