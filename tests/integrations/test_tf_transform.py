import gzip
import pickle
import shutil
import subprocess
import sys

import farmhash
import pyarrow as pa
import pytest

import feedline as fl
from feedline.features import Id
from feedline.integrations.tf_transform import TransformOutput
from tests.features.common import computed
from tests.files import example, write_tfrecord

PAYMENTS = "vocab_compute_and_apply_vocabulary_vocabulary"


@pytest.fixture
def taxi(samples):
    return samples / "tfx-transform" / "transform_graph"


def test_schemas_and_vocabularies(taxi):
    output = TransformOutput(taxi)
    assert "payment_type" in output.raw_schema
    examples = fl.read(
        taxi.parent / "transformed_examples/Split-eval", schema=output.transformed_schema
    )
    assert examples.count() == 5091

    def ids(**options):
        feature = Id("x", vocabulary=output.vocabulary(PAYMENTS, **options), separator=None)
        return computed(feature, x=["Cash", "Credit Card", "Gold"]), feature.num_embeddings

    assert ids() == ([0, 1, -1], 6)
    size = output.transformed_schema.table_sizes()["payment_type_xf"]
    assert ids(unknown_buckets=10) == ([0, 1, 6 + farmhash.fingerprint64("Gold") % 10], size)
    with pytest.raises(fl.SpecError, match="no vocabulary 'vocab_payment'"):
        output.vocabulary("vocab_payment")


def test_those_need_no_tensorflow(taxi):
    program = (
        "import sys; from feedline.integrations.tf_transform import TransformOutput as T;"
        f"t = T(sys.argv[1]); t.raw_schema, t.vocabulary({PAYMENTS!r});"
        "assert 'tensorflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, taxi], check=True)


def test_what_a_folder_lacks_is_named(taxi, tmp_path):
    with pytest.raises(fl.SpecError, match="neither"):
        TransformOutput(tmp_path)
    shutil.copytree(taxi / "transformed_metadata", tmp_path / "transformed_metadata")
    with pytest.raises(fl.SpecError, match="does not write it"):
        _ = TransformOutput(tmp_path).raw_schema
    pytest.importorskip("tensorflow")
    with pytest.raises(fl.SpecError, match=r"no saved_model\.pb"):
        fl.from_arrow({"x": [1]}).transform(TransformOutput(taxi)).to_arrow()


def test_vocabularies_in_records_and_with_counts(tmp_path):
    records = [b"9 two\nlines", b"2 tea"]
    write_tfrecord(tmp_path / "transform_fn/assets/words.tfrecord.gz", records, gzip.compress)
    vocabulary = TransformOutput(tmp_path).vocabulary("words", with_counts=True)
    assert (vocabulary.decode([0, 1]).to_pylist(), vocabulary.counts) == (
        ["two\nlines", "tea"],
        [9, 2],
    )


def test_the_saved_graph_is_a_step(tmp_path):
    tf = pytest.importorskip("tensorflow")
    signature = {
        "price": tf.TensorSpec([None, 1], tf.float32),
        "tags": tf.SparseTensorSpec([None, None], tf.string),
        "seen": tf.RaggedTensorSpec([None, None], tf.int64, 1),
    }

    @tf.function(input_signature=[signature])
    def transform_fn(inputs):
        tags = inputs["tags"]
        return {
            "price": inputs["price"][:, 0] * 2,
            "pair": tf.strings.as_string(tf.tile(inputs["price"], [1, 2]), precision=0),
            "tag_ids": tags.with_values(tf.strings.length(tags.values)),
            "seen": 12 // inputs["seen"],
        }

    # TF Transform saves a module with this one attribute.
    module = tf.Module()
    module.transform_fn = transform_fn
    tf.saved_model.save(module, str(tmp_path / "output/transform_fn"))
    output = TransformOutput(tmp_path / "output")
    records = [example(price=1.0, tags=["a", "bb"], seen=[1, 2], y=1), example(price=3.0, y=0)]
    data = fl.read(write_tfrecord(tmp_path / "data", records)).transform(output)
    table = pickle.loads(pickle.dumps(data)).to_arrow()
    assert table.drop_columns("tags").to_pydict() == {
        "price": [2, 6],
        "pair": [[b"1", b"1"], [b"3", b"3"]],
        "tag_ids": [[1, 2], []],
        "seen": [[12, 6], []],
        "y": [1, 0],
    }
    assert table["pair"].type == pa.list_(pa.large_binary(), 2)
    [batch] = fl.Loader(data, 2, tensors={"price": fl.Dense()})
    assert batch.price.tolist() == [2, 6]
    with pytest.raises(fl.DataError, match="division by zero"):
        fl.from_arrow({"price": [1.0], "tags": ["a"], "seen": [[0]]}).transform(output).to_arrow()
