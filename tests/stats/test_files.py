"""Statistics of files, read in many pieces."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl


@pytest.fixture(scope="module")
def write_examples():
    tf = pytest.importorskip("tensorflow")
    kinds = {int: "int64_list", float: "float_list", bytes: "bytes_list"}

    def write(path, rows):
        with tf.io.TFRecordWriter(str(path)) as writer:
            for row in rows:
                features = {name: {kinds[type(row[name][0])]: {"value": row[name]}} for name in row}
                writer.write(tf.train.Example(features={"feature": features}).SerializeToString())

    return write


def test_any_number_of_threads_gives_the_same_bytes(tmp_path):
    rng = np.random.default_rng(0)
    size = 400_000
    table = pa.table(
        {
            "x": rng.lognormal(size=size),
            "id": pa.array(rng.zipf(1.1, size)).cast(pa.string()),
            "k": rng.integers(0, 2, size),
        }
    )
    pq.write_table(table, tmp_path / "data.parquet", row_group_size=50_000)
    for threads in 1, 4:
        data = fl.read(tmp_path / "data.parquet")
        statistics = fl.statistics(data, slices=["k"], weight="x", threads=threads)
        statistics.save(tmp_path / f"{threads}.json")
    assert (tmp_path / "1.json").read_bytes() == (tmp_path / "4.json").read_bytes()
    x = table["x"].to_numpy()
    assert (statistics["x"].mean, statistics["x"].std_dev) == pytest.approx(
        (x.mean(), x.std()), rel=1e-13
    )
    assert (x < statistics["x"].median).mean() == pytest.approx(0.5, abs=0.0025)


def test_features_that_appear_late_or_change(tmp_path, write_examples):
    write_examples(tmp_path / "0", [{"a": [1], "b": [1]}] * 5)
    write_examples(tmp_path / "1", [{"a": [1], "b": [b"x"]}, {"a": [2, 3], "late": [0.5]}])
    statistics = fl.statistics(fl.read(tmp_path))
    assert (statistics["a"].max_num_values, statistics["late"].num_missing) == (2, 6)
    assert fl.statistics(fl.read(tmp_path), columns=["late"])["late"].mean == 0.5
    schema = fl.statistics(fl.read(tmp_path / "0")).infer_schema()
    found = {
        (one.feature, one.kind): one.positions for one in fl.validate(statistics, schema).anomalies
    }
    second = str(tmp_path / "1")
    assert found == {
        ("a", "length"): ((second, 1),),
        ("b", "presence"): ((second, 1),),
        ("b", "type"): ((second, 0),),
        ("late", "new_feature"): ((second, 1),),
    }


@pytest.mark.parametrize("name", ["price", "rating"])  # One is in every row, the other in 30%.
def test_a_feature_gone_from_one_shard(tmp_path, orders, name):
    for shard in range(12):
        table = pa.table(orders(shard + 1, 500))
        pq.write_table(
            table.drop_columns([name] if shard == 7 else []), tmp_path / f"{shard}.parquet"
        )
    baseline = fl.statistics(pa.table(orders(0)))
    result = fl.validate(
        fl.statistics(fl.read(tmp_path)), baseline.infer_schema(), baseline=baseline
    )
    assert {one.feature for one in result.anomalies} == {name}
    assert {one.path for one in result.anomalies[0].positions} == {str(tmp_path / "7.parquet")}


def test_positions_and_errors_name_the_record_before_a_filter(tmp_path):
    file = tmp_path / "data.parquet"
    pq.write_table(pa.table({"x": range(10), "w": [1] * 8 + [-1, 1]}), file, row_group_size=3)
    data = fl.read(file).filter("x % 2 == 0")
    schema = fl.Schema([{"name": "x", "int_domain": {"max": 7}}])
    (anomaly,) = fl.validate(fl.statistics(data, columns="x"), schema).anomalies
    assert anomaly.positions == ((str(file), 8),)
    with pytest.raises(fl.DataError, match=r"data\.parquet, record 8, feature 'w'"):
        fl.statistics(data, weight="w")


def test_the_taxi_schema_and_statistics(samples):
    folder = samples / "tfx-taxi"
    schema, baseline = fl.Schema.load(folder), fl.Statistics.load(folder / "FeatureStats.pb")
    assert (baseline.num_rows, baseline["company"].unique) == (4966, 37)
    assert fl.validate(baseline, schema).ok
    shard = fl.statistics(fl.read(folder / "data_tfrecord-00000-of-00012.gz"))
    assert (shard["fare"].mean, shard["fare"].std_dev) == pytest.approx(
        (11.6655896, 9.8442905)
    )  # TFDV's.
    # The schema counts a feature with no kind as present, as TFDV once did.
    anomalies = fl.validate(shard, schema, baseline=baseline).anomalies
    incomplete = {name for name in shard if shard[name].num_missing}
    assert {one.feature for one in anomalies if one.kind != "drift"} == incomplete
    assert not [one for one in anomalies if one.kind == "drift"]


def test_counts_of_the_nested_sample(samples):
    name = "parquet-testing/nullable.impala.parquet"
    manifest = json.loads((samples / "manifest.json").read_text())
    statistics = fl.statistics(fl.read(samples / name))
    for column in next(entry for entry in manifest if entry["file"] == name)["columns"]:
        assert statistics[column["name"]].tot_num_values == column["values"]
