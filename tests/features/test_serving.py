import copy
import datetime
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl
from feedline.features import Cross, Custom, Element, Expr, Id, Lookup, Number, Sequence, WeightedId
from tests.features.common import SEP

words = st.sampled_from(["", "a", "b", "é", f"a{SEP}b", "7"])
numbers = st.floats(0, 1e6)
COLUMNS = {  # A type in training, and values as a request brings them.
    "user": (pa.large_binary(), words),
    "age": (pa.float32(), numbers | st.integers(0, 99)),
    "seen": (pa.list_(pa.int32()), st.lists(st.integers(0, 5), max_size=4)),
    "likes": (pa.map_(pa.string(), pa.float32()), st.dictionaries(st.sampled_from("ab7"), numbers)),
    "item": (pa.int64(), st.integers(-9, 9)),
    "brand": (pa.string(), words),
    "price": (pa.float64(), numbers),
    "tags": (pa.list_(pa.string()), st.lists(words, max_size=3)),
}
SCHEMA = pa.schema({name: type for name, (type, _) in COLUMNS.items()})
USER, ITEM = list(COLUMNS)[:4], list(COLUMNS)[4:]
NATIVE = {
    "user": Id(hash_buckets=1000),
    "age": Number(normalize="log1p", fill=0),
    "band": Number("age", boundaries=[10, 50]),
    "seen": Id(hash_buckets=1000),
    "item": Id(vocabulary=[1, 2, 3]),
    "brand": Id(hash_buckets=1000, default="none"),
    "price": Number(normalize={"as": "zscore", "mean": 3, "std_dev": 7}),
    "tags": Id(vocabulary=["a", "é"]),
}
GENERAL = NATIVE | {
    "likes": WeightedId(hash_buckets=1000),
    "recent": Id("seen", buckets=6, sequence=Sequence(length=2, keep="last"), value_dim=0),
    "pair": Cross(["user", "item", "feature:band"], hash_buckets=1000),
    "own": Cross(["user", "seen"], hash_buckets=1000),
    "affinity": Lookup("likes", "tags", combiner="mean"),
    "liked": Expr("col('column:likes')['a'] * price"),
    "ratio": Expr("price / (age + 1)"),
    "ages": Expr("seen * age", sequence=Sequence(repeat=["age"])),
}


def saved(entries):
    with tempfile.TemporaryDirectory() as folder:
        fl.Features(entries).save(folder, schema=SCHEMA)
        return fl.Features.load(folder)


def rows_of(names):
    return st.fixed_dictionaries({name: st.none() | COLUMNS[name][1] for name in names})


@pytest.mark.parametrize("features", [saved(NATIVE), saved(GENERAL)], ids=["native", "general"])
@settings(max_examples=150)
@given(user=rows_of(USER), items=st.lists(rows_of(ITEM), max_size=4), as_arrow=st.booleans())
def test_a_request_gives_the_training_batch(features, user, items, as_arrow):
    rows = pa.RecordBatch.from_pylist([user | item for item in items], SCHEMA)
    data = fl.from_arrow(rows).transform(features)
    batches = list(fl.Loader(data, 8, tensors=features.layout(), threads=1))
    columns = {name: [item[name] for item in items] for name in ITEM}
    before = copy.deepcopy((user, columns))
    served = features.request(user, rows.select(ITEM) if as_arrow else columns)
    assert served.dump() == [row for batch in batches for row in batch.dump()]
    assert (user, columns) == before


FEATURES = fl.Features(
    {
        "age": Number(),
        "tags": WeightedId(buckets=9),
        "item": Id(buckets=20),
        "price": Number(),
        "share": Expr("price / age"),
    }
)
REQUEST = {"age": 2, "tags": {"3": 0.5, "4": 2}}, {"item": [11, 12], "price": [1, 3]}


def test_tiled_or_left_as_one_row():
    tiled = FEATURES.request(*REQUEST)
    assert tiled.sparse_features.values.tolist() == [3, 4, 3, 4, 11, 12]
    assert tiled.dense_features.values.tolist() == [[2, 1, 0.5], [2, 3, 1.5]]

    apart = FEATURES.request(*REQUEST, tile=False)
    user = apart.sparse_features_user
    assert (user.values.tolist(), user.lengths.tolist(), user.stride) == ([3, 4], [2], 1)
    assert apart.dense_features_user.values.tolist() == [[2]]
    assert apart.dense_features.values.tolist() == [[1, 0.5], [3, 1.5]]
    assert (apart.sparse_features.keys, apart.tile_size) == (["item"], 2)

    partly = FEATURES.request(*REQUEST, tile="sparse")
    assert partly.sparse_features.lengths.tolist() == [2, 2, 1, 1]
    assert partly.dense_features_user.values.tolist() == [[2]]


def test_plain_columns_come_along():
    tensors = {"age": fl.Dense(), "item": fl.Dense(), "who": fl.Dense(), "rank": fl.Dense()}
    batch = FEATURES.request(
        {"age": 2, "who": 7}, {"item": [1, 3], "rank": [5, 6]}, tensors=tensors
    )
    assert batch.dump() == [
        "age:2.0 | item:1 | who:7 | rank:5",
        "age:2.0 | item:3 | who:7 | rank:6",
    ]


def test_given_tensors_are_divided_by_side():
    tensors = {"age": fl.Dense(), "both": fl.Stacked(["age", "price"]), "ids": fl.Keyed(["item"])}
    batch = FEATURES.request(*REQUEST, tensors=tensors, tile=False)
    assert (batch.age.tolist(), batch.ids.stride) == ([2], 2)
    assert (batch.both_user.tolist(), batch.both.tolist()) == ([[2]], [[1], [3]])
    del tensors["ids"]
    assert "ids" not in FEATURES.request(*REQUEST, tensors=tensors, tile=False)


def test_the_user_is_computed_once():
    sizes = []
    own = Custom(["age"], lambda age: sizes.append(len(age)) or age)
    batch = fl.Features({"own": own, "sum": Expr("own + price")}).request(*REQUEST)
    assert (sizes, batch.dense_features.values.tolist()) == ([1], [[2, 3], [2, 5]])


@pytest.mark.parametrize("history", [Id(buckets=9), Id(buckets=9, sequence=True)])
def test_without_candidates_the_user_is_one_row(history):
    features = fl.Features({"history": history})
    assert features.request({"history": [3, 4]}, {}).dump() == ["history:3,4"]
    assert features.request({"history": [3, 4]}, {"item": []}).dump() == []


def test_labels_may_be_left_out_and_inputs_may_not(tmp_path):
    features = fl.Features({"item": Id(buckets=20), "next": Element("later")})
    features.save(tmp_path, tensors=features.layout(labels=["next"]) | {"y": fl.Dense("clicked")})
    features = fl.Features.load(tmp_path)
    assert features.request({}, {"item": [1]}).dump() == ["item:1"]
    full = features.request({"later": [5]}, {"item": [1], "clicked": [0], "unused": [object()]})
    assert full.dump() == ["item:1 | labels.next:5 | y:0"]
    with pytest.raises(fl.SpecError, match=r"no column 'item'. Did you mean 'items'"):
        features.request({}, {"items": [1]})


def test_values_take_the_types_of_training():
    day = datetime.datetime(2024, 1, 31)
    rows = pa.record_batch(
        {
            "n": [42],
            "s": pa.array(["7"], pa.binary()),
            "t": pa.array([day], pa.timestamp("s")),
            "v": pa.array([[0.1, 0.2]], pa.list_(pa.float32(), 2)),
        }
    )
    entries = {
        "pair": Cross(["n", "s"], hash_buckets=1000),
        "t": Id(hash_buckets=1000),
        "v": Number(normalize="x * 1e9 % 1000"),
        "bytes": Custom(["s"], lambda s: [len(str(one)) for one in s.to_pylist()]),
    }
    features = fl.Features(entries).fit(rows)
    expected = fl.to_tensors(features(rows), features.layout()).dump()
    for user in {"n": "42", "s": 7}, {"n": np.int8(42), "s": "7"}, {"n": 42.0, "s": b"7"}:
        assert features.request(user | {"t": day}, {"v": np.array([[0.1, 0.2]])}).dump() == expected


@pytest.mark.parametrize(
    "column",
    [
        [1, 2.0],
        (1, 2),
        range(1, 3),
        np.array([1, 9, 2])[::2],
        np.array([1, 2], np.int32),
        np.array([1, 2], np.uint8),
        np.array([1, 2], np.float32),
        np.array(["1", "2"]),
        np.array([b"1", b"2"], object),
        [np.int64(1), np.int64(2)],
        [[1], [2]],
        pa.chunked_array([[1], [2]]),
        pc.dictionary_encode(pa.array(["1", "2"])),
    ],
    ids=lambda column: type(column).__name__,
)
def test_every_form_of_a_column(column):
    features = fl.Features({"id": Id("x", buckets=9), "number": Number("x", value_dim=1)})
    assert features.request({}, {"x": column}).dump() == ["number:1.0 | id:1", "number:2.0 | id:2"]


def test_huge_and_masked_numbers():
    features = fl.Features({"x": Id(hash_buckets=2**62)})
    expected = features.request({}, {"x": [str(2**64 - 1), None]}).dump()
    assert features.request({}, {"x": [2**64 - 1, None]}).dump() == expected
    masked = np.ma.array([2**64 - 1, 5], np.uint64, mask=[False, True])
    assert features.request({}, {"x": masked}).dump() == expected


@pytest.mark.parametrize(
    ("user", "items", "error", "words"),
    [
        ({}, {"item": [1, 20]}, fl.DataError, "record 1, feature 'item'.*found 20"),
        ({}, {"price": [1]}, fl.DataError, "expected 2 values.*found 1"),
        ({}, {"price": [1, "x"]}, fl.DataError, "feature 'price'"),
        ({}, {"price": ["1", "\ud800"]}, fl.DataError, "feature 'price'"),
        ({}, {"price": 3}, fl.SpecError, "a value for each candidate"),
        ({"age": "old"}, {}, fl.DataError, "feature 'age'.*'old'"),
        ({"price": 1}, {}, fl.SpecError, "2 columns are named 'price'"),
    ],
)
def test_bad_requests(user, items, error, words):
    with pytest.raises(error, match=words):
        FEATURES.request(REQUEST[0] | user, REQUEST[1] | items)


def test_threads_do_not_disturb_each_other():
    features = saved(GENERAL)

    def answer(number):
        user = {"user": str(number), "age": number, "seen": [number % 6], "likes": {"a": number}}
        count = number % 5
        items = {"item": [number] * count, "price": [1.0] * count, "tags": [["a"]] * count}
        return features.request(
            user, items | {"brand": [None if number % 2 else "b"] * count}
        ).dump()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(answer, range(200))) == list(map(answer, range(200)))


def test_backends():
    torch = pytest.importorskip("torch")
    batch = FEATURES.request(*REQUEST, backend="torch", tile=False)
    assert isinstance(batch.dense_features.values, torch.Tensor)
    assert int(batch.to("cpu").tile_size) == 2
