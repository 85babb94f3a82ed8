"""Short and usual ways to write an argument mean the same as the full one."""

import numpy as np
import pyarrow as pa
import pytest

import feedline as fl
from feedline.features import Id


def test_one_name_or_size_stands_for_a_list():
    assert fl.Stacked("age") == fl.Stacked(["age"])
    assert fl.Dense(shape=3) == fl.Dense(shape=[3])
    assert fl.Padded(shape=3) == fl.Padded(shape=[3])
    assert fl.Sparse(index_columns="at", shape=5) == fl.Sparse(index_columns=["at"], shape=[5])
    assert fl.Csv(null_values="NA") == fl.Csv(null_values=["NA"])


def test_weights_in_the_order_of_the_keys():
    assert fl.Keyed(["a", "b"], weights=[None, "w"]) == fl.Keyed(["a", "b"], weights={"b": "w"})
    assert fl.Keyed("a", weights="w") == fl.Keyed(["a"], weights={"a": "w"})
    with pytest.raises(fl.SpecError, match="for each key"):
        fl.Keyed(["a", "b"], weights="w")


def test_csv_types_of_python_numpy_and_arrow():
    named = fl.Csv(types={"a": "string", "b": "float", "c": "bool"})
    assert fl.Csv(types={"a": str, "b": np.float32, "c": bool}) == named
    assert fl.Csv(types=pa.schema({"a": pa.string(), "b": pa.float32(), "c": pa.bool_()})) == named


def test_transform_takes_plain_forms():
    data, plain = fl.from_arrow({"x": [1, 2]}), {"x": {"as": "id", "hash_buckets": 99}}
    expected = data.transform(fl.Features({"x": Id(hash_buckets=99)})).to_arrow()
    assert data.transform(plain).to_arrow() == expected
    assert data.transform({"as": "features", "features": plain}).to_arrow() == expected


def test_validate_takes_a_schema_file(tmp_path):
    statistics = fl.statistics(pa.table({"x": [1, 2]}))
    statistics.infer_schema().save(tmp_path / "schema.json")
    assert fl.validate(statistics, tmp_path / "schema.json").ok
    assert not fl.validate(fl.statistics(pa.table({"y": [1]})), tmp_path / "schema.json").ok
