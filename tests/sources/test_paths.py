"""The names of folders: as partition values, as patterns and in URLs."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline.storage.listing import locate


def put(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path)
    return path


def column(data, name):
    return data.to_arrow()[name].to_pylist()


def test_files_that_all_lie_in_one_partition(tmp_path):
    files = [put(tmp_path / f"day=3/hour={hour}/a", x=[hour]) for hour in (1, 2)]
    schema = pa.schema({"x": pa.int64(), "day": pa.int64()})
    for some in (files, files[:1]):
        assert fl.read(some).to_arrow().to_pylist()[0] == {"x": 1, "day": 3, "hour": 1}
        assert fl.read(some, schema=schema).filter("day >= 3").count() == len(some)
        assert fl.read(some).filter("day == 4").count() == 0


def test_the_key_of_the_folder_that_was_given_can_be_asked_for(tmp_path):
    folder = put(tmp_path / "day=3/a", x=[1]).parent
    assert fl.read(folder).schema.names == ["x"]
    assert column(fl.read(folder).select("day"), "day") == [3]
    assert fl.read(folder).filter("day == 3").count() == 1
    assert column(fl.read(folder, schema=pa.schema({"day": pa.int8()})), "day") == [3]


def test_a_stored_column_goes_before_the_folder_above_all_files(tmp_path):
    path = put(tmp_path / "seed=7/a", seed=[1, 2])
    for data in (fl.read(path.parent), fl.read([path])):
        assert column(data, "seed") == [1, 2]
        assert column(data.filter("seed == 2"), "seed") == [2]


@pytest.mark.parametrize(
    "condition",
    [
        "month >= 10",
        "month == '10'",
        "month in [10, 11]",
        "month + v == 11",
        "month > 9 and hour == '07'",
        pc.field("month") > 9,
    ],
)
def test_keys_with_leading_zeros(tmp_path, condition):
    for month in ("09", "10"):
        put(tmp_path / f"month={month}/hour=07/a", v=[1])
    assert column(fl.read(tmp_path).filter(condition), "month") == ["10"]


@pytest.mark.parametrize("name", ["data[1]", "what?", "a*b", "[2024] runs"])
def test_a_folder_whose_name_looks_like_a_pattern(tmp_path, name):
    put(tmp_path / name / "a.parquet", x=[1])
    put(tmp_path / "data1/a.parquet", x=[2])
    put(tmp_path / "ab/a.parquet", x=[3])
    for path in ("", "a.parquet", "*.parquet", "**/*.parquet"):
        assert column(fl.read(tmp_path / name / path), "x") == [1]
    assert column(fl.read((tmp_path / name).as_uri()), "x") == [1]


def test_a_pattern_below_a_working_folder_that_looks_like_one(tmp_path, monkeypatch):
    monkeypatch.chdir(put(tmp_path / "run[1]/a.parquet", x=[1]).parent)
    assert column(fl.read("*.parquet"), "x") == [1]


@pytest.mark.parametrize(
    "url",
    [
        "abfs://box@account.dfs.core.windows.net/logs/*.parquet",
        "abfss://account.blob.core.windows.net/box/logs/*.parquet",
    ],
)
def test_azure_urls(url):
    if not hasattr(pa.fs, "AzureFileSystem"):
        pytest.skip("this pyarrow has no Azure support")
    assert locate([url])[1] == ["box/logs/*.parquet"]
    assert locate([url], pa.fs.AzureFileSystem("account"))[1] == ["box/logs/*.parquet"]


def test_a_sample_stays_when_a_sibling_folder_appears(tmp_path):
    def samples():
        sources = [tmp_path, tmp_path / "*/*"]
        return [column(fl.read(s).filter("id < 1000").sample(0.1), "id") for s in sources]

    put(tmp_path / "day0/p", id=range(1000))
    before = samples()
    put(tmp_path / "day1/p", id=range(1000, 2000))
    assert samples() == before
    assert 50 < len(before[0]) < 150
