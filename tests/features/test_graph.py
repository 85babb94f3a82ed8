import pickle

import pyarrow as pa
import pytest

import feedline as fl
from feedline.features import (
    Cross,
    Element,
    Expr,
    Id,
    Lookup,
    Number,
    Sequence,
    Slice,
    Vocabulary,
    WeightedId,
)
from tests.features.common import SEP, computed
from tests.files import example, write_tfrecord


def test_columns_are_replaced_or_added_and_the_others_kept():
    schema = fl.Schema([{"name": "a", "type": "INT", "annotation": {"tag": ["item"]}}]).to_arrow()
    features = fl.Features({"new": Number("a"), "a": Id(buckets=9)})
    schema = pa.schema([schema.field("a").with_type(pa.int64()), ("kept", pa.string())])
    data = fl.from_arrow(pa.table({"a": [3], "kept": ["k"]}, schema)).transform(features)
    assert data.to_arrow().to_pydict() == {"a": [3], "kept": ["k"], "new": [3.0]}
    assert data.select(tags="item").schema.names == ["a"]


def test_a_bucket_keys_a_lookup_and_helpers_are_not_emitted():
    features = fl.Features(
        {
            "rate": Lookup("rates", "band"),
            "band": Number("age", boundaries=[18, 65], emit=False),
            "age": Number(normalize="x / 10"),
            "raw": Expr("age + 1"),
            "scaled": Expr("col('feature:age') + 1"),
        }
    )
    batch = features(pa.record_batch({"age": [30], "rates": [f"0:5{SEP}1:7"]}))
    assert batch.drop_columns("rates").to_pylist() == [
        {"age": 3, "rate": 7, "raw": 31, "scaled": 4}
    ]


def test_a_cross_sees_all_steps_of_a_sequence_and_constants():
    vocabulary = Vocabulary(["c_1", "c_2"], numbering="plain")
    cross = Cross(["const:c", "feature:seen"], vocabulary=vocabulary, method="torcheasyrec")
    features = fl.Features({"x": cross, "seen": Id(buckets=9, sequence=True)})
    assert features(pa.record_batch({"seen": ["2;1", "1"]}))["x"].to_pylist() == [[1, 0], [0]]


def test_next_item_targets_share_their_table():
    features = fl.Features(
        {
            "items": Id(vocabulary=["a", "b"], emit=False),
            "history": Slice("feature:items", stop=-1),
            "next": Element("feature:items", -1),
        }
    )
    assert features["history"].num_embeddings == features["next"].num_embeddings == 5
    rows = features(pa.record_batch({"items": [["a", "?", "b"]]}))
    assert fl.to_tensors(rows, features.layout(labels="next")).dump() == [
        "history:3,2 | labels.next:4"
    ]


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"a": Id("b", buckets=2), "b": Id("a", buckets=2)}, "cycle: . -> . -> ."),
        ({"a": Id("feature:a", buckets=2)}, "cycle"),
        ({"age": Number("feature:agee")}, "Did you mean 'age'"),
        ({"a": {"as": "idd"}}, "feature 'a'.*Did you mean 'id'"),
        ({"a": {"as": "id", "buckets": 2, "hash_buckets": 2}}, "feature 'a'.*hash_buckets and"),
        ({"a": Sequence(length=2)}, "a group needs features"),
        ({"a": Sequence({"b": Number()}), "a__b": Number()}, "two features"),
        ({"a": Number(sequence={"repeat": ["a"]})}, "no steps"),
        ({"a": Number(sequence={"repeat": ["b"]})}, "repeat names no input"),
        ({}, "one or more"),
    ],
)
def test_bad_graphs(entries, words):
    with pytest.raises(fl.SpecError, match=words):
        fl.Features(entries)


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"a": Number("agee")}, "'agee'. Did you mean 'age'"),
        ({"a": Id("age", vocabulary=True)}, "'a' is not fitted"),
        ({"a": Number("age", normalize="zscore")}, "'a' is not fitted"),
        ({"a": Number("age", boundaries=4)}, "'a' is not fitted"),
        ({"age": Number("id"), "a": Number("age")}, "both a column and a feature"),
    ],
)
def test_mistakes_show_before_any_row_is_read(entries, words):
    data = fl.from_arrow({"age": ["no number"], "id": [1]})
    for tensors in None, ["a"]:
        with pytest.raises(fl.SpecError, match=words):
            fl.Loader(data.transform(fl.Features(entries)), 1, tensors=tensors)


def test_only_the_wanted_features_run_and_errors_name_the_file(tmp_path):
    records = [example(n=n, text="1" if n != 5 else "five") for n in range(8)]
    path = write_tfrecord(tmp_path / "a.tfrecord", records)
    features = fl.Features({"n": Id(buckets=8), "price": Number("text")})
    data = pickle.loads(pickle.dumps(fl.read(path).transform(features)))
    [batch] = fl.Loader(data, 8, tensors={"ids": fl.Keyed(["n"])})
    assert batch.ids.values.tolist() == list(range(8))
    with pytest.raises(fl.DataError, match="found 'five'") as caught:
        list(fl.Loader(data, 8, tensors=["price"]))
    assert (caught.value.path, caught.value.record, caught.value.feature) == (str(path), 5, "price")
    assert data.filter("n > 2").count() == 5


class TestModes:
    def encoded(self, feature, column):
        features = fl.Features({"x": feature}, mode="encoded")
        rows = features(pa.record_batch({"x": column}))
        batch = fl.to_tensors(rows, features.layout(flat=True))
        return {name[2:]: array.tolist() for name, array in batch.items()}

    def test_encoded_ids(self):
        column = ["8\x039", "", None, "5"]
        found = self.encoded(Id("raw", hash_buckets=10, default="a"), column)
        assert found == {"values": [8, 9, 5], "lengths": [2, 0, 0, 1]}
        found = self.encoded(Id(hash_buckets=10, encoded_default=0), column)
        assert found == {"values": [8, 9, 0, 0, 5], "lengths": [2, 1, 1, 1]}
        found = self.encoded(WeightedId(hash_buckets=10, encoded_default=0), ["8:2\x039:3", ""])
        assert found == {"values": [8, 9, 0], "lengths": [2, 1], "weights": [2, 3, 1]}
        with pytest.raises(fl.DataError, match="found 10"):
            self.encoded(Id(hash_buckets=10), [10])

    def test_encoded_numbers(self):
        feature = Number(normalize="log1p", value_dim=2)
        assert self.encoded(feature, ["1\x032"]) == {"values": [[1, 2]]}
        with pytest.raises(fl.DataError, match="encoded_default"):
            self.encoded(feature, [None])
        assert self.encoded(Number(encoded_default=7), [None, 1]) == {"values": [[7], [1]]}

    def test_encoded_sequences(self):
        feature = Id(hash_buckets=10, sequence=True, value_dim=0)
        found = self.encoded(feature, ["7\x038;9", "", "4"])
        assert found == {"values": [7, 8, 9, 4], "key_lengths": [2, 1, 1], "lengths": [2, 0, 1]}
        with pytest.raises(fl.DataError, match=r"record 1.*a step is empty"):
            self.encoded(feature, ["1;2", "7;;9"])
        feature = Id(hash_buckets=10, sequence=True, encoded_default=3)
        assert self.encoded(feature, [""]) == {"values": [3], "lengths": [1]}

    FEATURES = fl.Features(
        {
            "id": Id("a", hash_buckets=99),
            "word": Id("a", vocabulary=["p"]),
            "number": Number("n", normalize="x * 2"),
            "band": Number("n", normalize="x * 2", boundaries=[3]),
            "cross": Cross(["a", "n"], hash_buckets=99, method="torcheasyrec"),
            "found": Lookup("m", "helper"),
            "helper": Id("n", buckets=9, emit=False),
            "seen": Id("s", hash_buckets=99, sequence=Sequence(length=2)),
            "last": Element("feature:seen"),
        }
    )
    RAW = pa.record_batch({"a": ["p", None], "n": [1, 2], "m": ["2:7"] * 2, "s": ["u;v;w", ""]})

    def dump(self, features, rows):
        return fl.to_tensors(features(rows), features.layout()).dump()

    def test_all_modes_give_the_same_batch(self):
        expected, done = self.dump(self.FEATURES, self.RAW), self.FEATURES(self.RAW)
        assert self.dump(self.FEATURES.replace(mode="encoded"), done) == expected
        values = {
            **dict.fromkeys(["id", "word"], self.RAW["a"]),
            **dict.fromkeys(["number", "band"], (2.0, 4.0)),
            "cross": ["p_1", None],
            "found": [None, 7],
            "seen": self.RAW["s"],
            "last": done["last"],
        }
        bucketizing = self.FEATURES.replace(mode="bucketize")
        assert self.dump(bucketizing, pa.record_batch(values)) == expected


class TestMasking:
    FEATURES = fl.Features(
        {
            "a": Id("n", buckets=9999, default=0, mask=True),
            "b": Lookup("m", "const:k", default=-1, mask=True),
            "s": Id("steps", buckets=9, sequence=True, mask=True),
            "c": Id("n", buckets=9999),
        },
        mask_rate=0.25,
    )
    DATA = fl.from_arrow({"n": range(1, 2001), "m": ["k:5"] * 2000, "steps": ["1;2"] * 2000})

    def loader(self, **options):
        data = self.DATA.transform(self.FEATURES)
        return fl.Loader(data, 100, tensors=list("absc"), backend="arrow", **options)

    def masked(self, **options):
        rows = pa.Table.from_batches(self.loader(**options)).to_pylist()
        for row in rows:
            assert (row["a"], row["b"], row["s"]) in [(0, -1, [0, 0]), (row["c"], 5, [1, 2])]
        return {row["c"] for row in rows if not row["a"]}

    def test_one_draw_a_row_in_training_only(self):
        assert not self.masked()
        masked = self.masked(training=True)
        assert 430 < len(masked) < 570
        assert masked == self.masked(training=True, shuffle=True, threads=1, window="4KiB")
        assert masked != self.masked(training=True, seed=1)
        assert len(self.masked(training=True, epochs=2)) > 800
        assert computed(Id("n", buckets=9, mask=True), n=[1]) == [1]

    def test_a_resumed_run_masks_the_same_rows(self):
        loader, resumed = (self.loader(training=True, shuffle=True, epochs=2) for _ in range(2))
        batches = iter(loader)
        for _ in range(7):
            next(batches)
        resumed.load_state_dict(loader.state_dict())
        assert list(resumed) == list(batches)
