import numpy as np
import pyarrow as pa
import pytest

import feedline as fl
from tests.tensors.backends.common import DATA, TENSORS

tf = pytest.importorskip("tensorflow")


def dataset_of(make, pieces, **options):
    from feedline.tensors.backends.tensorflow import as_dataset

    return as_dataset(lambda: map(make, pieces), make(pieces[0].slice(0, 0)), **options)


def test_outputs_are_tensorflow_s_own_types():
    batch = fl.to_tensors(DATA, TENSORS, backend="tensorflow")
    assert batch.name.dtype == tf.string
    assert isinstance(batch.hist, tf.RaggedTensor)
    assert batch.hist.to_list() == [[[7, 8], [9]], [[5]]]
    assert tf.sparse.to_dense(batch.varlen).numpy().tolist() == [[4, 3], [0, 0]]


@pytest.mark.parametrize("backend", ["numpy", "tensorflow"])
def test_a_dataset_leaves_varying_dimensions_unknown(backend):
    tensors = TENSORS | {"fixed": fl.Padded("hist", length=3, shape=[None])}
    pieces = [DATA, DATA.slice(1)]
    dataset = dataset_of(lambda data: fl.to_tensors(data, tensors, backend=backend), pieces)
    spec = dataset.element_spec
    assert spec["padded"].shape.as_list() == [None, None]
    assert spec["fixed"].shape.as_list() == [None, 3, None]
    assert spec["nested"]["dense"].shape.as_list() == [None, 2]
    for _ in range(2):
        first, second = dataset
        assert first["nested"]["ids"]["lengths"].numpy().tolist() == [1, 1, 2, 0, 3, 1]
        assert first["sparse"].values.numpy().tolist() == [0.5, 2]
        assert second["hist"].to_list() == [[[5]]]


def test_keras_fits_on_a_dataset():
    def make(data):
        batch = fl.to_tensors(data, {"x": fl.Stacked(["a", "b"]), "y": fl.Dense()})
        return batch, batch.pop("y")

    a, b = np.random.default_rng(0).normal(size=(2, 100))
    data = pa.record_batch({"a": a, "b": b, "y": a - b})
    dataset = dataset_of(make, [data.slice(start, 32) for start in range(0, 100, 32)], steps=4)
    tf.keras.utils.set_random_seed(0)
    x = tf.keras.Input([2], name="x")
    model = tf.keras.Model({"x": x}, tf.keras.layers.Dense(1)(x))
    model.compile(tf.keras.optimizers.SGD(0.1), "mse")
    losses = model.fit(dataset, epochs=4, shuffle=False, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 10
