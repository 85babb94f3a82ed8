from collections import Counter

import numpy as np
import pyarrow as pa
import pytest

import feedline as fl
from feedline.features import Cross, Id, Number, WeightedId
from tests.files import example, write_tfrecord

ITEMS = pa.table({"item": range(20), "price": np.arange(20.0) + 100, "share": np.ones(20)})
ENTRIES = {
    "user": Id(buckets=99),
    "item": Id(buckets=21, default=20, mask=True),
    "price": Number(normalize="x - 100"),
    "age": Number("user"),
}
FEATURES = fl.Features(ENTRIES)
TENSORS = FEATURES.layout(labels="clicked")


def rows(count=10, **more):
    items = np.arange(count) % 7
    columns = {"user": range(count), "item": items, "price": items + 100.0, "clicked": [1] * count}
    return fl.from_arrow(columns | more)


def loader(data=None, size=4, *, table=ITEMS, count=5, features=FEATURES, drawing=(), **options):
    negatives = fl.Negatives(table, count, id="item", **dict(drawing))
    data = (data or rows()).transform(features)
    return fl.Loader(data, size, negatives=negatives, **{"tensors": TENSORS} | options)


def items(batch):
    return batch.sparse_features_item.values.tolist()


def test_items_are_appended_with_their_features():
    batches = list(loader())
    for batch, size in zip(batches, [4, 4, 2], strict=True):
        own, drawn = items(batch)[:size], items(batch)[size:]
        assert own == (batch.sparse_features.values % 7).tolist()
        assert len(drawn) == 5
        assert not set(own) & set(drawn)
        assert batch.dense_features_item["price"].ravel().tolist() == items(batch)
        assert len(batch.labels.clicked) == len(batch.dense_features.values) == size


def test_draws_follow_the_weights_around_what_is_avoided():
    weights = [1e9, 5.0, 0, 1, 1e9, 3, 6, 0]
    table = pa.table({"item": range(8), "price": [0.0] * 8, "share": weights})
    data = fl.from_arrow(
        {"user": [0] * 3, "item": [0, 4, 1], "price": [0.0] * 3, "clicked": [1] * 3}
    )
    [batch] = loader(data, table=table, count=20_000, drawing={"weight": "share"})
    counts = Counter(items(batch)[3:])
    assert counts.keys() == {3, 5, 6}
    np.testing.assert_allclose([counts[3], counts[5], counts[6]], [2000, 6000, 12_000], rtol=0.07)
    [batch] = loader(data, table=table, count=99, drawing={"weight": "share", "avoid": None})
    assert set(items(batch)[3:]) == {0, 4}
    with pytest.raises(fl.DataError, match="no negative is left"):
        list(loader(data, table=table.slice(0, 2)))


def test_each_row_avoids_its_own_positives():
    liked = [list(range(1, 19)), [0, *range(3, 99)], None]
    drawing = {"avoid": "positives", "positives": "liked"}
    [batch] = loader(rows(3, liked=liked), count=600, drawing=drawing)
    drawn = items(batch)[3:]
    assert [set(drawn[row::3]) for row in range(3)] == [{19}, {2}, set(range(20)) - {2}]


def test_hard_negatives_come_last():
    data = rows(3, close=[["9", "8", "7"], [], ["12"]])
    [batch] = loader(data, count=2, drawing={"hard": "close", "hard_count": 2})
    assert items(batch)[5:] == [9, 8, 12]
    assert batch.hard_negatives.tolist() == [[0, 0], [0, 1], [2, 0]]
    with pytest.raises(fl.DataError, match="record 1, feature 'close'"):
        list(loader(rows(2, close=[[1], [77]]), drawing={"hard": "close"}))


def test_padded_to_one_size():
    features = fl.Features(ENTRIES | {"tags": WeightedId(buckets=9)})
    tensors = features.layout(labels="clicked") | {"plain": fl.Stacked(["price", "age"])}
    data = rows(2, tags=[["3:0.5", "4:2"], []])
    [batch] = loader(data, count=1, features=features, tensors=tensors, drawing={"pad": True})
    ids = batch.sparse_features
    drawn = ids["item"].values[2]
    assert ids.keys == ["user", "item", "tags"]
    assert ids.values.tolist() == [0, 1, 0, 1, drawn, 3, 4]
    assert ids.lengths.tolist() == [1, 1, 0, 1, 1, 1, 2, 0, 0]
    assert ids.weights.tolist() == [1, 1, 1, 1, 1, 0.5, 2]
    assert (
        batch.plain.tolist() == batch.dense_features.values.tolist() == [[0, 0], [1, 1], [drawn, 0]]
    )
    assert len(batch.labels.clicked) == 2


def test_a_padded_tail_keeps_negatives_in_their_place():
    *_, last = loader(tail="pad")
    assert last.row_mask.tolist() == [True, True, False, False]
    assert len(items(last)) == 9


def test_masking_and_evaluation():
    features = fl.Features(ENTRIES)
    drawing = {"mask_rate": 0.5, "eval_count": 7}
    [batch] = loader(rows(2), count=400, features=features, drawing=drawing, training=True)
    assert items(batch)[:2] == [0, 1]
    assert 160 < items(batch).count(20) < 240
    [batch] = loader(rows(2), count=400, features=features, drawing=drawing)
    assert len(items(batch)) == 9
    assert 20 not in items(batch)


def test_draws_depend_on_the_place_alone():
    def made(**options):
        return loader(rows(90), **{"shuffle": True, "epochs": 2, "window": 400} | options)

    expected = list(map(items, made()))
    assert expected == list(map(items, made(threads=1, prefetch=1)))
    assert len({tuple(drawn[-5:]) for drawn in expected}) == len(expected)
    for steps in 1, 22, 23, 30:
        first, resumed = made(), made()
        batches = iter(first)
        for _ in range(steps):
            next(batches)
        resumed.load_state_dict(first.state_dict())
        assert list(map(items, resumed)) == expected[steps:]
    ranks = [next(iter(made(rank=r, world_size=2, drawing={"avoid": None}))) for r in (0, 1)]
    assert items(ranks[0])[4:] != items(ranks[1])[4:]


def test_examples_with_hashed_and_redacted_ids(tmp_path):
    records = [example(item=f"i{n}", price=float(n), user=n) for n in range(3)]
    data = fl.read(write_tfrecord(tmp_path / "a", records)).redact("item")
    table = {"item": [f"i{n}" for n in range(4)], "price": [0, 1, 2, 3]}
    features = fl.Features({"item": Id(hash_buckets=10**9), "price": Number()})
    tensors = {"ids": fl.Keyed(["item"]), "price": fl.Dense(), "user": fl.Dense()}
    [batch] = loader(data, table=table, count=2, features=features, tensors=tensors)
    [expected] = fl.from_arrow(table).redact("item").transform(features).to_arrow().to_batches()
    assert batch.ids["item"].to_list() == expected["item"].take([0, 1, 2, 3, 3]).to_pylist()
    assert (batch.price.tolist(), batch.user.tolist()) == ([0, 1, 2, 3, 3], [0, 1, 2])


def test_mistakes():
    crossed = fl.Features({"pair": Cross(["user", "item"], hash_buckets=9)})
    with pytest.raises(fl.SpecError, match="'pair' reads both"):
        loader(features=crossed, tensors=["pair", "item"])
    with pytest.raises(fl.SpecError, match="no column 'item'"):
        loader(table=ITEMS.drop_columns("item"))
    with pytest.raises(fl.DataError, match="several rows"):
        loader(table=pa.concat_tables([ITEMS, ITEMS]))
    with pytest.raises(fl.DataError, match=r"table of negatives, record 1.*found 50"):
        loader(table={"item": [1, 50]})
    with pytest.raises(fl.SpecError, match="no output reads"):
        loader(tensors=["user"])


def test_a_map_that_the_table_skips_is_warned_of():
    with pytest.warns(fl.DataWarning, match="go through map"):
        loader(rows().map(lambda batch: batch))
