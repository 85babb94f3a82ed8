import base64

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl
from tests.tensors import cases


@pytest.mark.parametrize("case", cases.load("parse.jsonl"))
def test_case(case):
    records = [base64.b64decode(record) for record in case["records"]]
    specs = [case[key] for key in ("spec", "sequence_spec") if key in case]
    parse = fl.parse_examples if case["kind"] == "example" else fl.parse_sequence_examples
    if "error" in case:
        with pytest.raises(fl.Error, match=case["error"]["feature"]):
            parse(records, *map(cases.layouts, specs))
    else:
        batch = parse(records, *map(cases.layouts, specs))
        cases.check(batch, {n: rep for spec in specs for n, rep in spec.items()}, case["expect"])


@pytest.fixture(scope="module")
def tf():
    return pytest.importorskip("tensorflow")


VALUES = {
    "int64": st.integers(-(2**63), 2**63 - 1),
    "float32": st.floats(width=32),
    "string": st.binary(max_size=3),
}
KINDS = {"int64": "int64_list", "float32": "float_list", "string": "bytes_list"}
SHAPES = st.lists(st.integers(1, 2), max_size=2)


def feature(tf, dtype, values):
    return tf.train.Feature(**{} if values is None else {KINDS[dtype]: {"value": values}})


def serialized(tf, context, lists=None):
    """Features are given as (dtype, values), and feature lists as (dtype, steps)."""
    return tf.train.SequenceExample(
        context={"feature": {key: feature(tf, *given) for key, given in context.items()}},
        feature_lists={
            "feature_list": {
                key: {"feature": [feature(tf, dtype, step) for step in steps]}
                for key, (dtype, steps) in (lists or {}).items()
            }
        },
    ).SerializeToString()


def partition_entries(kind, lengths):
    splits = np.cumsum([0, *lengths]).tolist()
    return {
        "RowLengths": lengths,
        "RowSplits": splits,
        "RowStarts": splits[:-1],
        "RowLimits": splits[1:],
        "ValueRowIds": [row for row, length in enumerate(lengths) for _ in range(length)],
    }[kind]


def draw_spec(tf, draw, name, forms):
    """A feature spec, and a function that draws the features of one valid record or step."""
    dtype, form = draw(st.sampled_from(list(VALUES))), draw(st.sampled_from(forms))
    shape = draw(SHAPES)
    size, tf_dtype = int(np.prod(shape)), tf.as_dtype(dtype)

    def values(count):
        return {name: (dtype, draw(st.lists(VALUES[dtype], min_size=count, max_size=count)))}

    def some():
        return draw(st.integers(0, 3))

    if form == "dense":
        default = np.array(values(size)[name][1], object).reshape(shape).tolist()
        # TensorFlow caches Python's floats, and then takes -0.0 and 0.0 for each other.
        default = np.array(default, dtype) if dtype == "float32" else default
        return tf.io.FixedLenFeature(shape, tf_dtype, default), lambda: values(size)
    if form in ("padded", "steps"):
        spec = tf.io.FixedLenSequenceFeature(shape, tf_dtype, allow_missing=True)
        return spec, lambda: values(size * (some() if form == "padded" else 1))
    if form == "varlen":
        return tf.io.VarLenFeature(tf_dtype), lambda: values(some())
    if form == "sparse":

        def entries():
            cells = draw(st.lists(st.integers(0, 11), unique=True, max_size=4))
            axes = {"i": [cell // 4 for cell in cells], "j": [cell % 4 for cell in cells]}
            return values(len(cells)) | {name + a: ("int64", index) for a, index in axes.items()}

        return tf.io.SparseFeature([name + "i", name + "j"], name, tf_dtype, [3, 4]), entries

    kinds = ["RowLengths", "RowSplits", "RowStarts", "RowLimits", "ValueRowIds"]
    cuts = draw(st.lists(st.sampled_from(kinds), max_size=1))
    ragged = tf.io.RaggedFeature
    partitions = [getattr(ragged, kind)(name + kind) for kind in cuts]
    partitions += map(ragged.UniformRowLength, shape)

    def partitioned():
        lengths = [some() + 1 for _ in range(some())]
        entries = {name + kind: ("int64", partition_entries(kind, lengths)) for kind in cuts}
        return values(size * sum(lengths)) | entries

    splits_dtype = draw(st.sampled_from([tf.int32, tf.int64]))
    return ragged(tf_dtype, name, partitions, splits_dtype, validate=True), partitioned


def draw_specs(tf, draw, prefix, forms):
    drawn = {f"{prefix}{i}": draw_spec(tf, draw, f"{prefix}{i}", forms) for i in range(2)}
    return {name: spec for name, (spec, _) in drawn.items()}, [made for _, made in drawn.values()]


def draw_features(draw, makers):
    return {key: given for make in makers if draw(st.booleans()) for key, given in make().items()}


def draw_lists(draw, makers):
    lists = {}
    for make in makers:
        for _ in range(draw(st.integers(0, 3))):
            for key, (dtype, step) in make().items():
                lists.setdefault(key, (dtype, []))[1].append(step)
    return lists


def described(tf, tensor):
    if isinstance(tensor, tf.RaggedTensor):
        return tensor.dtype, tensor.row_splits.dtype, repr(tensor.to_list())
    if isinstance(tensor, tf.SparseTensor):
        return [described(tf, part) for part in (tensor.indices, tensor.values, tensor.dense_shape)]
    return tensor.dtype, tensor.shape.as_list(), repr(tensor.numpy().tolist())


def assert_same(tf, ours, theirs):
    assert ours.keys() == theirs.keys()
    for name in ours:
        assert described(tf, ours[name]) == described(tf, theirs[name]), name


@settings(max_examples=100)
@given(data=st.data())
def test_examples_parse_as_in_tensorflow(tf, data):
    draw = data.draw
    specs, makers = draw_specs(tf, draw, "f", ["dense", "padded", "varlen", "sparse", "ragged"])
    records = [serialized(tf, draw_features(draw, makers)) for _ in range(draw(st.integers(1, 4)))]
    ours = fl.parse_examples(records, specs, backend="tensorflow")
    assert_same(tf, ours, tf.io.parse_example(records, specs))


@settings(max_examples=100)
@given(data=st.data())
def test_sequence_examples_parse_as_in_tensorflow(tf, data):
    draw = data.draw
    context, of_context = draw_specs(tf, draw, "c", ["dense", "varlen", "ragged"])
    sequence, of_steps = draw_specs(tf, draw, "s", ["steps", "varlen", "ragged"])
    records = [
        serialized(tf, draw_features(draw, of_context), draw_lists(draw, of_steps))
        for _ in range(draw(st.integers(1, 4)))
    ]
    ours = fl.parse_sequence_examples(records, context, sequence, backend="tensorflow")
    their_context, their_lists, _ = tf.io.parse_sequence_example(records, context, sequence)
    assert_same(tf, ours, their_context | their_lists)


def test_kinds_come_from_the_records_where_layouts_give_none(tf):
    records = [serialized(tf, {"n": ("int64", [2]), "v": ("float32", [3, 4])})]
    tensors = {"n": fl.Dense(), "absent": fl.Dense(default=b"?"), "m": fl.Stacked(["n", "v"])}
    assert fl.parse_examples(records, tensors).dump() == ["n:2 | absent:? | m:2.0,3.0,4.0"]
    narrower = [serialized(tf, {"n": ("int64", [2]), "v": ("float32", [3])})]
    assert fl.parse_examples(narrower, tensors).m.tolist() == [[2, 3]]
    assert fl.parse_examples(records, None).v.to_list() == [[3, 4]]


def test_cached_layouts_are_told_apart():
    for default in (0.0, -0.0):
        batch = fl.parse_examples([b""], {"a": fl.Dense(dtype="float32", default=default)})
        assert repr(batch.a.item()) == repr(default)


def test_context_and_lists_have_their_own_keys(tf):
    lists = {"a": ("int64", [[5, 6], [7, 8, 9]]), "kindless": ("int64", [None, None])}
    records = [serialized(tf, {"a": ("string", [b"x"])}, lists)]
    sequence = {"steps": fl.Padded("a", shape=[None], pad=-1), "kindless": fl.Ragged()}
    batch = fl.parse_sequence_examples(records, {"a": fl.Padded()}, sequence)
    assert batch.a.tolist() == [[b"x"]]
    assert batch.steps.tolist() == [[[5, 6, -1], [7, 8, 9]]]
    assert batch.kindless.to_list() == [[[], []]]
    with pytest.raises(fl.SpecError, match="both have an output 'a'"):
        fl.parse_sequence_examples(records, {"a": fl.Dense()}, {"a": fl.Ragged()})


def test_a_list_that_tensorflow_requires_must_be_there(tf):
    sequence = {"a": tf.io.FixedLenSequenceFeature([], tf.int64)}
    no_steps = serialized(tf, {}, {"a": ("int64", [])})
    assert fl.parse_sequence_examples([no_steps], {}, sequence).a.shape == (1, 0)
    with pytest.raises(fl.DataError, match="record 1, feature 'a'"):
        fl.parse_sequence_examples([no_steps, b""], {}, sequence)


def test_an_iterator_of_records_loses_none():
    records = fl.encode_examples(pa.record_batch({"a": [[1, 2], [3]]}))
    assert fl.parse_examples(iter(records), ["a"]).a.to_list() == [[1, 2], [3]]
    assert fl.parse_sequence_examples(iter(records), ["a"], None).a.to_list() == [[1, 2], [3]]
