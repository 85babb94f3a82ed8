import itertools

import numpy as np
import pyarrow as pa
import pytest

import feedline as fl

DATA = fl.from_arrow(
    {"x": [1, 2, 3], "tags": [[1], [], [2, 3]], "y": [0.0, 1.0, 1.0], "z": [7, 8, 9]}
)


def first(**settings):
    return next(iter(fl.Loader(DATA, 2, **settings)))


def test_labels():
    inputs, y = first(labels="y")
    assert (list(inputs), y.tolist()) == (["x", "tags", "z"], [0, 1])
    inputs, labels = first(
        labels=["y", "z"], tensors={"x": fl.Dense(), "z": fl.Dense(dtype="int8")}
    )
    assert (list(inputs), list(labels), labels.z.dtype) == (["x"], ["y", "z"], np.int8)
    inputs, labels = first(labels={"ctr": "y", "cvr": "y"})
    assert ("y" in inputs, list(labels)) == (False, ["ctr", "cvr"])
    with pytest.raises(fl.SpecError, match="'yy'"):
        fl.Loader(DATA, 2, labels="yy")


def test_postprocess_runs_in_order_before_labels_are_taken():
    functions = [lambda batch: {"t": batch.x + 1}, lambda batch: batch | {"u": batch.t * 2}]
    inputs, labels = first(postprocess=functions, labels="u", tensors=["x"])
    assert (inputs.t.tolist(), labels.tolist()) == ([2, 3], [4, 6])
    with pytest.raises(fl.SpecError, match="returned None"):
        first(postprocess=lambda batch: None)


def test_padding_has_a_mask_in_every_batch():
    full, last = fl.Loader(DATA, 2, tail="pad")
    assert (full.row_mask.tolist(), last.row_mask.tolist()) == ([True, True], [True, False])
    assert (last.x.tolist(), last.tags.to_list()) == ([3, 0], [[2, 3], []])


@pytest.mark.parametrize("backend", ["numpy", "torch", "torchrec", "jax", "tensorflow"])
def test_a_rank_with_no_rows_gets_whole_batches(backend):
    pytest.importorskip(backend)
    tensors = {"x": fl.Dense(), "ids": fl.Keyed(["x", "tags"])}
    options = {"tensors": tensors, "backend": backend, "rank": 3, "world_size": 4}
    [empty], [padded] = (fl.Loader(DATA, 2, tail=tail, **options) for tail in ("keep", "pad"))
    assert (tuple(empty.x.shape), tuple(padded.x.shape)) == ((0,), (2,))
    assert np.asarray(padded.row_mask).tolist() == [False, False]


@pytest.mark.parametrize("shuffle", [False, True])
def test_the_arrow_backend(shuffle):
    options = {"shuffle": shuffle, "window": 32}
    batches = list(fl.Loader(DATA, 2, backend="arrow", **options))
    assert [b["x"].to_pylist() for b in batches] == [
        b.x.tolist() for b in fl.Loader(DATA, 2, **options)
    ]
    assert pa.Table.from_batches(batches).sort_by("x") == DATA.to_arrow()
    _, (inputs, y) = fl.Loader(DATA, 2, backend="arrow", tail="pad", labels="y", tensors=["tags"])
    assert inputs.to_pydict() == {"tags": [[2, 3], None], "row_mask": [True, False]}
    assert y.to_pylist() == [1.0, None]


def test_batches_are_writable_and_apart():
    loader = fl.Loader(DATA.cache("1MiB"), 2, epochs=2)
    batches = list(loader)
    batches[0].x[:] = -1
    assert [batch.x.tolist() for batch in batches] == [[-1, -1], [3], [1, 2], [3]]
    assert DATA.head(1)["x"].to_pylist() == [1]


def test_repeat_first_batch():
    loader = fl.Loader(DATA, 2, repeat_first_batch=True)
    assert [batch.pop("x").tolist() for batch in itertools.islice(loader, 9)] == [[1, 2]] * 9


def test_the_report():
    loader = fl.Loader(DATA.filter("x > 1"), 1)
    list(loader)
    report = loader.report()
    seconds = report.pop("seconds")
    counts = {
        "steps": 2,
        "rows_read": 3,
        "rows_filtered": 1,
        "rows_delivered": 2,
        "rows_dropped": 0,
    }
    assert report == counts | {"skipped": []}
    assert all(seconds[stage] > 0 for stage in ("read", "decode", "steps", "check", "assemble"))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "either batch_size"),
        ({"batch_size": 0}, "batch_size"),
        ({"batch_size": 2.5}, "batch_size"),
        ({"batch_size": 2, "global_batch_size": 2}, "either batch_size"),
        ({"global_batch_size": 7, "rank": 0, "world_size": 2}, "doesn't divide"),
        ({"batch_size": 2, "rank": 2, "world_size": 2}, "below world_size"),
        ({"batch_size": 2, "world_size": 2}, "rank="),
        ({"batch_size": 2, "tail": "cut"}, "tail"),
        ({"batch_size": 2, "backend": "mxnet"}, "backend"),
        ({"batch_size": 2, "window": "large"}, "window"),
        ({"batch_size": 2, "epochs": 0}, "epochs"),
        ({"batch_size": 2, "tensors": ["tag"]}, "Did you mean 'tags'"),
        ({"batch_size": 2, "tensors": {"row_mask": "x"}, "tail": "pad"}, "row_mask"),
    ],
)
def test_bad_settings(settings, cause):
    with pytest.raises(fl.SpecError, match=cause):
        fl.Loader(DATA, **settings)
