"""Pieces that go from file to columns in one native task are those that Python would give."""

import random
import threading
import warnings

import pyarrow as pa
import pytest

import feedline as fl
from feedline.dataset.running.chain import SpanJob
from tests.files import example, field, flip, frame, write_tfrecord
from tests.loader.ranks import counts_of

SCHEMA = pa.schema({"id": pa.int64(), "tags": pa.large_list(pa.int64())})
TENSORS = {"id": fl.Dense(), "tags": fl.Ragged()}


def write_files(folder, chance):
    """Some records are longer than a step of reading. One may be bad in one of several ways."""
    first = 0
    for number in range(chance.choice([1, 3, 17])):
        ids = range(first, first := first + chance.choice([1, 40, 300]))
        pads = [b"x" * chance.choice([0] * 60 + [900] * 39 + [250_000]) for _ in ids]
        records = [
            example(id=n, tags=[n] * (1 + n % 3), pad=pad) for n, pad in zip(ids, pads, strict=True)
        ]
        fault = chance.choice([None] * 6 + ["flip", "cut", "kind", "null"])
        if fault in ("kind", "null"):
            records[chance.randrange(len(records))] = example(id=0.5 if fault == "kind" else None)
        write_tfrecord(path := folder / f"{number:02}", records)
        if fault == "flip":
            flip(path, chance.randrange(12, path.stat().st_size))
        if fault == "cut":
            path.write_bytes(path.read_bytes()[: -chance.randint(1, 20)])


def story(loader, state=None):
    """Each batch with the state after it, then the counts or the error."""
    if state:
        loader.load_state_dict(state)
    steps = []
    try:
        with warnings.catch_warnings(action="ignore"):
            for batch in loader:
                steps.append((batch.id.tolist(), batch.tags.values.tolist(), loader.state_dict()))
    except fl.DataError as error:
        return steps, str(error)
    return steps, counts_of(loader)


@pytest.mark.parametrize("seed", range(60))
def test_batches_states_and_errors_are_the_same(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    write_files(tmp_path, chance)
    on_error, condition = (
        chance.choice(["raise", "skip_record"]),
        chance.choice(["id >= 0", "id % 3 > 0"]),
    )
    settings = {
        "shuffle": chance.random() < 0.5,
        "shard": chance.choice(["auto", "file", "rows"]),
        "window": chance.choice([20_000, 400_000, 64 << 20]),
        "threads": chance.choice([1, 2, 5]),
        "world_size": (world := chance.choice([1, 1, 3])),
        "rank": chance.randrange(world),
    }

    def stories():
        data = fl.read(tmp_path, format="tfrecord", schema=SCHEMA, on_error=on_error)
        data = data.filter(condition) if seed % 2 else data
        loaders = [fl.Loader(data, 16, tensors=TENSORS, agree=False, **settings) for _ in range(2)]
        steps, end = story(loaders[0])
        return steps, end, steps and story(loaders[1], steps[len(steps) // 2][2])

    natively = stories()
    monkeypatch.setattr(SpanJob, "natively", lambda self: None)
    assert natively == stories()


@pytest.mark.parametrize("window", [80_000, 3 << 20, 64 << 20])
@pytest.mark.parametrize(
    "pad",
    [
        pytest.param(lambda n: frame(example(id=-1, tags=[1])) * 9, id="frames within records"),
        pytest.param(lambda n: b"x" * 300 * (n < 100), id="more rows than the first suggest"),
        pytest.param(lambda n: b"x" * 300_000 * (n % 9000 < 3), id="tiny and long records"),
    ],
)
def test_a_piece_ends_where_the_plan_says(tmp_path, monkeypatch, pad, window):
    write_tfrecord(tmp_path / "a", [example(id=n, tags=[n], pad=pad(n)) for n in range(70_000)])
    data = fl.read(tmp_path, schema=SCHEMA)
    natively = story(fl.Loader(data, 5000, tensors=TENSORS, window=window))
    assert [id for ids, *_ in natively[0] for id in ids] == list(range(70_000))
    monkeypatch.setattr(SpanJob, "natively", lambda self: None)
    assert natively == story(fl.Loader(data, 5000, tensors=TENSORS, window=window))


@pytest.mark.parametrize("shuffle", [False, True])
def test_the_threads_that_compute_run_no_python(tmp_path, shuffle):
    write_tfrecord(tmp_path / "a", [example(id=n, tags=[n, n]) for n in range(5000)])
    data = fl.read(tmp_path).filter("id % 2 == 0")
    loader = fl.Loader(data, 100, tensors=TENSORS, shuffle=shuffle, window=50_000, threads=2)
    assert sum(len(batch.id) for batch in loader) == 2500
    callers = []
    threading.setprofile(
        lambda frame, *_: callers.append(frame.f_back and frame.f_back.f_code.co_name)
    )
    try:
        assert sum(len(batch.id) for batch in loader) == 2500
    finally:
        threading.setprofile(None)
    assert "produce" in callers
    assert "_work" not in callers


def test_ranking_lists_are_not_taken_for_examples_without_values(tmp_path):
    write_tfrecord(tmp_path / "a", [field(1, example(id=1)) + field(2, example(user=2))])
    data = fl.read(tmp_path, schema=SCHEMA)
    with pytest.raises(fl.DataError, match='record="example_list"'):
        list(fl.Loader(data, 4, tensors={"id": fl.Dense(default=0)}))
