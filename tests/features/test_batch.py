import numpy as np
import pyarrow as pa
import pytest

import feedline as fl
from feedline.features import Id, Number, WeightedId
from tests.features.common import maps

FEATURES = fl.Features(
    {
        "item": Id(buckets=20),
        "tags": WeightedId(buckets=20),
        "hist": Id(buckets=20, sequence=True, value_dim=0),
        "price": Number(),
        "vector": Number(value_dim=2),
        "dwell": Number(sequence=True, value_dim=2),
    }
)
ROWS = pa.record_batch(
    {
        "item": [11, 12],
        "tags": maps([{"3": 0.5, "4": 2}, {}]),
        "hist": [[[7, 8], [9]], [[5]]],
        "price": [1.5, 2.5],
        "vector": [[1, 2], [3, 4]],
        "dwell": [[[1, 2], [3, 4]], []],
        "clicked": [True, False],
        "rating": [4.5, 1.0],
        "bought": pa.array([[1, 2], []], pa.list_(pa.int32())),
        "weight": [0.5, 2.0],
    }
)
TARGETS = {"labels": ["clicked", "rating", "bought"], "sample_weights": "weight"}


def batch_of(rows=ROWS, backend="numpy", **options):
    return fl.to_tensors(FEATURES(rows), FEATURES.layout(**options), backend=backend)


def test_the_recommender_batch():
    batch = batch_of(**TARGETS)
    ids, steps = batch.sparse_features, batch.step_lengths
    assert (ids.keys, ids.stride, ids.length_per_key) == (["item", "tags", "hist"], 2, [2, 2, 4])
    assert ids.values.tolist() == [11, 12, 3, 4, 7, 8, 9, 5]
    assert ids.lengths.tolist() == [1, 1, 2, 0, 3, 1]
    assert ids.weights.tolist() == [1, 1, 0.5, 2, 1, 1, 1, 1]
    assert (steps.keys, steps.values.tolist(), steps.lengths.tolist()) == (
        ["hist"],
        [2, 1, 1],
        [2, 1],
    )
    assert batch.dense_features.length_per_key == [1, 2]
    assert batch.dense_features.values.tolist() == [[1.5, 1, 2], [2.5, 3, 4]]
    dwell = batch.sequence_features.dwell
    assert (dwell.values.tolist(), dwell.row_splits[0].tolist()) == ([[1, 2], [3, 4]], [0, 2, 2])
    labels = batch.labels
    dtypes = [one.dtype for one in (labels.clicked, labels.rating, labels.bought.values)]
    assert dtypes == [np.int64, np.float32, np.int64]
    assert batch.sample_weights.weight.dtype == np.float32
    with pytest.raises(fl.SpecError, match="holds integers"):
        batch_of(sample_weights="item")


def test_dump():
    assert "item:11 | tags:3:0.5,4:2.0 | hist:7,8;9 | " in batch_of().dump()[0]
    assert "hist.values:5 | " in batch_of(flat=True).dump()[1]


def test_the_flat_form():
    batch = batch_of(flat=True, **TARGETS)
    assert {name: array.tolist() for name, array in batch.items()} == {
        "item.values": [11, 12],
        "item.lengths": [1, 1],
        "tags.values": [3, 4],
        "tags.lengths": [2, 0],
        "tags.weights": [0.5, 2],
        "hist.values": [7, 8, 9, 5],
        "hist.lengths": [2, 1],
        "hist.key_lengths": [2, 1, 1],
        "price.values": [[1.5], [2.5]],
        "vector.values": [[1, 2], [3, 4]],
        "dwell.values": [[1, 2], [3, 4]],
        "dwell.lengths": [2, 0],
        "clicked": [1, 0],
        "rating": [4.5, 1],
        "bought.values": [1, 2],
        "bought.lengths": [2, 0],
        "weight": [0.5, 2],
    }
    assert batch["hist.key_lengths"].dtype == batch["item.lengths"].dtype == np.int32


def test_groups():
    batch = batch_of(groups={"item": ["item", "price"]})
    assert (batch.sparse_features_item.keys, batch.sparse_features.keys) == (
        ["item"],
        ["tags", "hist"],
    )
    assert batch.dense_features_item.keys == ["price"]
    assert batch.sparse_features_item.weights is None
    with pytest.raises(fl.SpecError, match="Did you mean 'price'"):
        FEATURES.layout(groups={"item": ["prize"]})


def test_torchrec_types_also_of_no_rows():
    torchrec = pytest.importorskip("torchrec")
    batch = batch_of(backend="torchrec", **TARGETS)
    assert isinstance(batch.dense_features, torchrec.KeyedTensor)
    assert isinstance(batch.step_lengths, torchrec.KeyedJaggedTensor)
    assert batch.sequence_features.dwell.values().shape == (2, 2)
    assert batch.dump() == batch_of(**TARGETS).dump()
    empty = batch_of(ROWS.slice(0, 0), backend="torchrec").sparse_features.to_dict()
    assert {key: len(ids.lengths()) for key, ids in empty.items()} == {
        "item": 0,
        "tags": 0,
        "hist": 0,
    }
