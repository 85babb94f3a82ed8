import datetime
import decimal
import pickle
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import feedline as fl
from feedline.sources.records.tfrecord import TFRecord
from tests.files import FORMATS, example, write_ids, write_tfrecord


def values(data, name="id"):
    return data.to_arrow()[name].to_pylist()


@pytest.fixture(params=FORMATS)
def data(request, tmp_path):
    return fl.read(write_ids(tmp_path, [30, 0, 20], request.param))


def test_results_come_in_file_order(data):
    assert data.count() == 50
    assert values(data) == pa.table(data)["id"].to_pylist() == list(range(50))
    assert [data.head(n)["id"].to_pylist() for n in (0, 3, 99)] == [[], [0, 1, 2], list(range(50))]
    assert data.select([]).count() == 50


def doubled(batch):
    return pa.record_batch({"id": pc.multiply(batch["id"], 2)})


def test_it_can_be_pickled(data):
    stepped = (
        data.filter("id < 40").map(doubled).cache("1MiB").join({"id": [2], "n": ["two"]}, "id")
    )
    assert pickle.loads(pickle.dumps(stepped)).to_arrow() == stepped.to_arrow()
    assert pickle.loads(pickle.dumps(stepped)).count() == 40


def test_from_arrow():
    table = pa.table({"id": range(100_000), "s": ["a", None] * 50_000})
    chunked = pa.Table.from_batches(table.to_batches(777))[5:]
    for given in (chunked, chunked.to_reader(), chunked.to_batches(), chunked.to_pydict()):
        assert fl.from_arrow(given).to_arrow() == table[5:]
    assert fl.from_arrow(table[:0]).to_arrow() == table[:0]
    with pytest.raises(fl.SpecError, match="Arrow data"):
        fl.from_arrow("file.parquet")


def test_select():
    data = fl.from_arrow({"a": [1], "b": [2], "cost": [3]})
    assert data.select(["cost", "a"]).schema.names == ["cost", "a"]
    with pytest.raises(fl.SpecError, match="Did you mean 'cost'"):
        data.select("costs").to_arrow()
    with pytest.raises(fl.SpecError, match="'b'"):
        data.select("a").filter("b > 0").count()


def test_select_by_tag(tmp_path):
    write_tfrecord(tmp_path / "f", [example(a=1, b=2)])
    features = [
        {"name": "a", "type": "INT", "annotation": {"tag": ["item_id"]}},
        {"name": "b", "type": "INT"},
    ]
    data = fl.read(tmp_path, schema=fl.Schema(features))
    assert data.select(tags="id").schema.names == ["a"]
    assert data.select("b", tags=["item"]).schema.names == ["b", "a"]
    with pytest.raises(fl.SpecError, match="item_id"):
        data.select(tags="user")


CONDITIONS = [
    "id % 7 == 0",
    pc.field("id").isin(range(0, 50, 7)),
    lambda batch: batch["id"].to_numpy() % 7 == 0,
    lambda batch: pc.is_in(batch["id"], pa.array(range(0, 50, 7))),
]


@pytest.mark.parametrize("condition", CONDITIONS)
def test_filter(data, condition):
    assert values(data.filter(condition)) == list(range(0, 50, 7))
    assert data.filter(condition, columns=["id"]).count() == 8


def test_survivors_are_repacked_into_full_batches():
    data = fl.from_arrow({"x": [*range(8), 10, 11]}).filter("x >= 2")
    assert [b.x.tolist() for b in fl.Loader(data, 4, tail="drop")] == [[2, 3, 4, 5], [6, 7, 10, 11]]


def test_filter_takes_every_column_type_along():
    lists = [[1], None, [2, 3]]
    table = pa.table(
        {
            "keep": [True, None, True],
            "list": lists,
            "list view": pa.array(lists, pa.list_view(pa.int64())),
            "fixed": pa.array([[1], None, [2]], pa.list_(pa.int8(), 1)),
            "struct": [{"a": "x"}, None, {"a": None}],
            "map": pa.array([[("k", 1)], None, []], pa.map_(pa.string(), pa.int64())),
            "dictionary": pa.array(["a", "b", "a"]).dictionary_encode(),
            "view": pa.array(["a", None, "c"], pa.string_view()),
            "views": pa.array([["a"], None, ["c"]], pa.list_(pa.string_view())),
            "runs": pc.run_end_encode(pa.array([1, 1, 2])),
            "null": pa.nulls(3),
            "decimal": [decimal.Decimal("1.5")] * 3,
            "day": [datetime.date(2020, 1, 1)] * 3,
        }
    )
    kept = fl.from_arrow(table).filter("keep").to_arrow()
    assert kept.schema == table.schema
    assert kept.to_pylist() == table.to_pylist()[::2]


@pytest.mark.parametrize(
    "bad", ["id +", "id + 1", "idd > 0", pc.field("no") > 0, lambda batch: [True], 3]
)
def test_a_bad_condition(data, bad):
    with pytest.raises(fl.SpecError):
        data.filter(bad).count()


def test_only_needed_columns_are_decoded(tmp_path):
    write_tfrecord(tmp_path / "f", [example(a=1, b=1, mixed=1), example(a=2, b=2, mixed="x")])
    for data in (
        fl.read(tmp_path).filter("b > 1"),
        fl.read(tmp_path).filter(lambda batch: pc.greater(batch["b"], 1), columns="b"),
        fl.read(tmp_path).map(lambda batch: batch.slice(1), columns=["a"]),
    ):
        assert [batch.a.tolist() for batch in fl.Loader(data, 2, tensors=["a"])] == [[2]]


def test_a_steps_error_names_the_record_in_the_file(tmp_path):
    data = (
        fl.read(write_ids(tmp_path, [5, 9], "tfrecord"))
        .filter("id > 6")
        .filter("9 // (id - 8) > 0")
    )
    with pytest.raises(fl.DataError, match="part-001, record 3, byte offset 93"):
        data.count()


def test_map(data):
    assert values(data.map(doubled)) == list(range(0, 100, 2))
    texts = data.map(lambda batch: {"s": [str(id) for id in batch["id"].to_pylist()]})
    assert texts.schema == pa.schema({"s": pa.string()})
    assert data.map(doubled, schema=pa.schema({"id": pa.int8()})).to_arrow()["id"].type == pa.int8()
    assert data.map(lambda batch: pa.concat_batches([batch, batch])).count() == 100


def test_a_map_that_breaks_its_word(data):
    with pytest.raises(fl.SpecError, match="keeps_rows=False"):
        data.map(lambda batch: batch[:1], keeps_rows=True).to_arrow()
    with pytest.raises(fl.SpecError, match="keeps_rows=False"):
        list(fl.Loader(data.map(lambda batch: batch[:1]), 2, rank=0, world_size=2))
    with pytest.raises(fl.DataError, match="same columns"):
        data.map(lambda batch: {f"c{batch['id'][0]}": batch["id"]}).to_arrow()
    with pytest.raises(fl.SpecError, match="no column"):
        data.map(lambda batch: {"matrix": np.zeros((len(batch), 2))}).to_arrow()
    with pytest.raises(fl.SpecError, match="must return"):
        data.map(lambda batch: None).to_arrow()
    with pytest.raises(ZeroDivisionError, match="While on"):
        data.map(lambda batch: 1 // 0, schema=data.schema).to_arrow()


def test_split_is_disjoint_whole_and_by_key():
    users = np.arange(20_000) % 4000
    data = fl.from_arrow({"id": range(20_000), "user": users})
    parts = data.split("user", [0.7, 0.2, 0.1])
    assert sorted(id for part in parts for id in values(part)) == list(range(20_000))
    assert sum(len(set(values(part, "user"))) for part in parts) == 4000
    assert [part.count() / 20_000 for part in parts] == pytest.approx([0.7, 0.2, 0.1], abs=0.03)
    assert values(data.split("user", {"a": 0.7, "b": 0.3})["a"]) == values(parts[0])
    assert values(data.split("user", [0.7, 0.3], seed=1)[0]) != values(parts[0])
    assert parts[0].split("user", [0.5, 0.5])[1].count() == pytest.approx(7000, rel=0.1)
    with pytest.raises(fl.SpecError, match="add up to 1"):
        data.split("user", [0.5, 0.4])


def test_a_key_falls_into_the_same_part_however_it_is_stored():
    def first_part(keys):
        return values(fl.from_arrow({"id": range(len(keys)), "k": keys}).split("k", [0.5, 0.5])[0])

    numbers = [None, *range(-5, 6)]
    # These are pinned: another hash would move rows between users' training and test sets.
    assert first_part(numbers) == [4, 5, 10, 11]
    assert first_part(pa.array(numbers, pa.int8())) == first_part(numbers)
    assert first_part([[] if n is None else [n] for n in numbers]) == first_part(numbers)
    texts = pa.array([None, "", *"abcdefghij"])
    assert first_part(texts) == [1, 2, 3, 7, 8, 9, 10]
    assert (
        first_part(texts.cast(pa.binary()))
        == first_part(texts.dictionary_encode())
        == first_part(texts)
    )


def test_sample_corrects_weights_and_keeps_its_rows(tmp_path):
    data = fl.read(write_ids(tmp_path, [4000, 4000], "parquet", row_group_size=900))
    sampled = data.sample(0.25, where="id % 2 == 0", weight_column="w")
    table = sampled.to_arrow()
    weights = Counter(zip(table["id"].to_numpy() % 2, table["w"].to_pylist(), strict=True))
    assert weights == {(1, 1.0): 4000, (0, 4.0): pytest.approx(1000, rel=0.1)}
    loader = fl.Loader(sampled, 8000, shuffle=True, epochs=2, window=5000)
    assert [sorted(batch.id) for batch in loader] == [values(sampled)] * 2
    twice = data.sample(0.5, weight_column="w").sample(0.5, weight_column="w")
    assert set(values(twice.select("w"), "w")) == {4.0}
    assert twice.count() == pytest.approx(2000, rel=0.1)
    assert values(data.sample(0.5, seed=1)) != values(data.sample(0.5))
    with pytest.raises(fl.SpecError, match="between 0 and 1"):
        data.sample(2)


def test_explode_with_row_ids_and_raw_records(tmp_path):
    records = [example(q=1, a=[1, 2], b=["x", "y"]), example(q=2), example(q=3, a=3, b="z")]
    write_tfrecord(tmp_path / "0", records[:1])
    write_tfrecord(tmp_path / "1", records[1:])
    data = fl.read(tmp_path, row_id="row", raw_column="raw").explode(["a", "b"], index_column="at")
    assert data.to_arrow().to_pydict() == {
        "a": [1, 2, 3],
        "b": [b"x", b"y", b"z"],
        "q": [1, 1, 3],
        "row": [0, 0, 2**40 + 1],
        "raw": [[records[0]], [records[0]], [records[2]]],
        "at": [0, 1, 0],
    }
    assert values(data.select("raw"), "raw") == values(data, "raw")
    with pytest.raises(fl.SpecError, match="new name"):
        _ = fl.read(tmp_path, raw_column="q").schema


def test_explode_refuses_unequal_lists_and_samples_each_element():
    with pytest.raises(fl.DataError, match=r"record 1, feature 'b'.*equally long"):
        fl.from_arrow({"a": [[1], [2, 3], []], "b": [[1], [2], [3]]}).explode(["a", "b"]).count()
    assert 400 < fl.from_arrow({"a": [list(range(1000))]}).explode("a").sample(0.5).count() < 600


def test_join():
    data = fl.from_arrow({"k": [b"a", b"b", None, b"a", b"z"], "n": [1, 1, 1, 2, 1]})
    table = pa.table(
        {
            "k": ["a", "b", None, "a"],
            "n": pa.array([1, 1, 1, 2], pa.int8()),
            "v": [[1], [], [3], [4]],
        }
    )
    assert values(data.join(table, ["k", "n"]), "v") == [[1], [], None, [4], None]
    assert values(data.join(table[:0], ["k", "n"]), "v") == [None] * 5
    with pytest.raises(fl.SpecError, match=r"several rows for .'k': 'a'"):
        data.join(table.drop_columns("n"), "k")
    with pytest.raises(fl.SpecError, match="both have 'n'"):
        data.join(table[:2], "k").select("n").to_arrow()
    with pytest.raises(fl.SpecError, match="Cast one"):
        data.join({"k": [1], "v": [1]}, "k").to_arrow()


def test_cache_spares_reading_up_to_its_limit(tmp_path, monkeypatch):
    opened, open_file = [], TFRecord.open
    monkeypatch.setattr(TFRecord, "open", lambda *call: opened.append(1) or open_file(*call))
    files = fl.read(write_ids(tmp_path, [100] * 4, "tfrecord"))
    for limit, reads in [("1MiB", 0), (5000, 2), (1, 4)]:
        data = files.cache(limit)
        assert values(data.filter("id < 5")) == list(range(5))
        opened.clear()
        assert values(data.filter("id > 5")) == list(range(6, 400))
        assert len(opened) == reads


def test_blocks_that_are_read_side_by_side_share_a_cache_s_limit(tmp_path):
    limit = 400_000  # One file of the eight fits.
    data = fl.read(write_ids(tmp_path, [16_000] * 8, "parquet", row_group_size=16_000))

    data = data.map(lambda batch: {"id": pc.add(batch["id"], 1)})  # Into memory that Arrow counts.

    def peak(data):
        before = pa.total_allocated_bytes()
        loader = fl.Loader(data, 1000, shuffle=True, window=32_000, open_blocks=8, threads=1)
        return max(pa.total_allocated_bytes() for _ in loader) - before

    plain, cached, before = peak(data), data.cache(limit), pa.total_allocated_bytes()
    assert peak(cached) - plain < limit
    assert pa.total_allocated_bytes() - before > 100_000


def test_a_cached_mix_keeps_its_datasets_apart():
    data = fl.from_arrow({"id": [1, 2, 3]})
    mixed = fl.mix([data.filter("id < 2"), data.filter("id > 2")]).cache("1MiB")
    assert values(mixed) == values(mixed) == [1, 3]


def test_mix_needs_like_datasets_and_sound_weights():
    one, two = (
        fl.from_arrow({"a": [1], "b": [2]}),
        fl.from_arrow({"b": pa.array([4], pa.int8()), "a": [3]}),
    )
    assert fl.mix([one, two], [1, 2]).to_arrow().to_pydict() == {"a": [1, 3], "b": [2, 4]}
    with pytest.raises(fl.SpecError, match="no column 'b'"):
        fl.mix([one, two.select("a")]).to_arrow()
    with pytest.raises(fl.SpecError, match="same types"):
        fl.mix([one, fl.from_arrow({"a": ["x"], "b": [1]})]).to_arrow()
    for weights in ([1], [1, 0], [1, float("nan")], [1, "2"]):
        with pytest.raises(fl.SpecError, match="weight"):
            fl.mix([one, two], weights)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (pa.timestamp("us"), pa.timestamp("ns")),
        (pa.date32(), pa.timestamp("s")),
        (pa.decimal128(30, 1), pa.decimal128(30, 2)),
    ],
)
def test_a_join_refuses_keys_whose_units_would_keep_them_from_matching(ours, theirs):
    key = pa.array([86_400_000_000]).cast(ours) if ours != pa.date32() else pa.array([1], ours)
    data = fl.from_arrow({"k": key})
    assert data.join({"k": key, "v": [7]}, "k").to_arrow()["v"].to_pylist() == [7]
    with pytest.raises(fl.SpecError, match="Cast one of them"):
        data.join({"k": key.cast(theirs), "v": [7]}, "k").to_arrow()


def test_a_join_adds_text_as_polars_holds_it():
    table = {"k": [2], "v": pa.array(["b"], pa.string_view())}
    joined = fl.from_arrow({"k": [1, 2]}).join(table, "k").to_arrow()
    assert joined["v"].to_pylist() == [None, "b"]


def test_a_dictionary_of_views_is_a_key_like_any_text():
    indices, words = pa.array([1, None, 0], pa.uint32()), pa.array(["a", "b"], pa.string_view())
    data = fl.from_arrow({"k": pa.DictionaryArray.from_arrays(indices, words)})
    joined = data.join({"k": ["a", "b"], "v": [1, 2]}, "k").to_arrow()
    assert joined["v"].to_pylist() == [2, None, 1]
