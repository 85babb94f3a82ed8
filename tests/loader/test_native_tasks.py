"""Pieces that go from file to columns in one native task are those that Python would give."""

import itertools
import random
import threading
import warnings
import weakref

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline.core.arrow import joining
from feedline.dataset.running.chain import SpanJob
from feedline.dataset.running.reading import Reading
from feedline.features import Id
from feedline.loader.assembly import Assembler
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


@pytest.mark.parametrize("seed", range(40))
def test_parquet_pieces_that_share_a_task_or_are_pruned_are_the_same(tmp_path, monkeypatch, seed):
    chance, first = random.Random(seed), 0
    for number in range(chance.choice([1, 4])):
        ids = list(range(first, first := first + chance.choice([1, 150, 700])))
        table = {"id": ids, "tags": [[n] * (n % 3) for n in ids]}
        if chance.random() < 0.15:
            table["id"][chance.randrange(len(ids))] = None
        size = chance.choice([40, 333])
        pq.write_table(pa.table(table, SCHEMA), tmp_path / f"{number}.parquet", row_group_size=size)
    condition = chance.choice(
        ["id >= 0", "id % 3 > 0", "id > 400", "id < 90 or id > 600", "id < 0"]
    )
    settings = {
        "shuffle": chance.random() < 0.2,
        "window": chance.choice([3_000, 12_000, 64 << 20]),
        "open_blocks": chance.choice([1, 16, 16]),
        "threads": chance.choice([1, 2, 5]),
        "world_size": (world := chance.choice([1, 1, 3])),
        "rank": chance.randrange(world),
    }

    def stories():
        data = fl.read(tmp_path).filter(condition) if seed % 4 else fl.read(tmp_path)
        loaders = [fl.Loader(data, 16, tensors=TENSORS, agree=False, **settings) for _ in range(2)]
        steps, end = story(loaders[0])
        return steps, end, steps and story(loaders[1], steps[len(steps) // 2][2])

    natively = stories()
    monkeypatch.setattr(SpanJob, "natively", lambda self: None)
    monkeypatch.setattr(Reading, "passes_over", lambda self, block: False)
    assert natively == stories()


@pytest.mark.parametrize("threads", [2, 8])
def test_threads_that_share_one_task_give_the_same_rows_counts_and_errors(tmp_path, threads):
    values = np.random.default_rng(0).integers(0, 5000, (40, 20_000))
    table = pa.table(list(values), [f"x{number}" for number in range(len(values))])
    pq.write_table(table, path := tmp_path / "one.parquet", write_page_checksum=True)

    def read(threads):
        tensors = {"all": fl.Stacked(table.column_names)}
        loader = fl.Loader(fl.read(path), 20_000, tensors=tensors, threads=threads)
        [batch] = loader
        assert np.array_equal(batch["all"], values.T)
        return loader.report()["requests"], loader.report()["bytes_read"]

    assert {read(threads) for _ in range(20)} == {read(1)}
    flip(path, pq.read_metadata(path).row_group(0).column(39).data_page_offset + 1000)
    for _ in range(5):
        with pytest.raises(fl.DataError, match=r"one\.parquet"):
            read(threads)


@pytest.mark.parametrize("seed", range(12))
def test_wide_parquet_with_nulls_gives_its_defaults_and_resumes(tmp_path, seed):
    chance, numbers = random.Random(seed), np.random.default_rng(seed)
    values = numbers.integers(1, 100, (130, 5000)).astype(chance.choice(["f4", "f8", "i4", "i8"]))
    nulls = numbers.random(values.shape) < numbers.choice([0, 0.2, 0.9, 1], (len(values), 1))
    columns = [pa.array(own, mask=mask) for own, mask in zip(values, nulls, strict=True)]
    table = pa.table(columns, [f"x{number}" for number in range(len(columns))])
    pq.write_table(table, tmp_path / "wide.parquet", row_group_size=3000, use_dictionary=seed < 6)
    data, default = fl.read(tmp_path), chance.choice([0, 0, 7])
    if seed % 2:  # What is computed under a null is no longer 0.
        data, values[0] = data.with_columns({"x0": "x0 + 1"}), values[0] + 1
    tensors = {"all": fl.Stacked(table.column_names, default=default)}
    settings = {"window": chance.choice(["256KiB", "64MiB"]), "threads": chance.choice([1, 2, 5])}
    first, second = (fl.Loader(data, 100, tensors=tensors, **settings) for _ in range(2))

    batches = list(itertools.islice(first, chance.randrange(1, 50)))
    second.load_state_dict(first.state_dict())
    found = np.concatenate([batch["all"] for batch in (*batches, *second)])
    assert np.array_equal(found, np.where(nulls, default, values).T)


@pytest.mark.parametrize("source", ["parquet", "tfrecord", "ipc", "memory", "cache"])
@pytest.mark.parametrize("twice", [None, "number", "pair", "id"])
def test_writing_to_an_output_changes_nothing_else(tmp_path, source, twice):
    numbers = np.arange(1000)
    pairs = np.stack([numbers, -numbers], 1).astype(np.float32)
    table = pa.table({"number": numbers.copy(), "pair": pairs.tolist(), "word": ["a", "b"] * 500})
    data = fl.from_arrow(table)
    if source != "memory":
        data.write(tmp_path, format="parquet" if source == "cache" else source)
        data = fl.read(tmp_path).cache("1MiB") if source == "cache" else fl.read(tmp_path)
    data = data.transform(fl.Features({"id": Id("word", hash_buckets=100)}))
    data = data.with_columns({"one": "1"})
    tensors = {name: fl.Dense(name) for name in ("number", "id", "one")}
    tensors["pair"] = fl.Dense("pair", shape=2, dtype="float32", cast=True)
    tensors |= {"again": tensors[twice]} if twice else {}
    expected = fl.to_tensors(data.to_arrow(), tensors)
    loader = fl.Loader(data, 96, tensors=tensors, window=100_000)
    for _ in range(2):
        for first, batch in zip(range(0, 1000, 96), loader, strict=True):
            for name, output in batch.items():
                assert output.tolist() == expected[name][first : first + 96].tolist()
                output[...] = 77


def test_consecutive_rows_are_handed_over_without_a_copy(tmp_path):
    pq.write_table(pa.table({"a": np.arange(64), "b": np.arange(64)}), tmp_path / "a.parquet")
    first, second = fl.Loader(fl.read(tmp_path), 32)
    assert second.a.ctypes.data == first.a.ctypes.data + first.a.nbytes
    assert second.b.tolist() == list(range(32, 64))


@pytest.mark.parametrize("size", [2, fl.Budget(4, cost="len(tags)")])
def test_a_window_is_measured_once_however_many_runs_it_has(monkeypatch, size):
    measured, row_bytes = [], Assembler.row_bytes
    monkeypatch.setattr(Assembler, "row_bytes", lambda *on: measured.append(1) or row_bytes(*on))
    data = fl.from_arrow({"id": range(3000), "tags": [[1, 2]] * 3000})
    assert sum(1 for _ in fl.Loader(data, size, tensors=TENSORS, shuffle=True)) == 1500
    assert len(measured) == 1


def test_arrow_batches_join_a_window_once_and_free_it(tmp_path, monkeypatch):
    pq.write_table(pa.table({"id": range(3000)}), tmp_path / "a.parquet", row_group_size=500)
    joins, join = [], joining.one_batch

    def watched(batches):
        joins.append(weakref.ref(joined := join(batches)))
        return joined

    monkeypatch.setattr(joining, "one_batch", watched)
    loader = fl.Loader(fl.read(tmp_path), 10, backend="arrow", shuffle=True, threads=1, prefetch=2)
    assert sorted(id for batch in loader for id in batch["id"].to_pylist()) == list(range(3000))
    assert [joined() for joined in joins] == [None]


FRAMES = frame(example(id=-1, tags=[1])) * 9
PADS = {
    "frames within records": lambda n: FRAMES,
    "more rows than the first suggest": lambda n: b"x" * (300 * (n < 100)),
    "tiny and long records": lambda n: b"x" * (300_000 * (n % 9000 < 3)),
}


@pytest.fixture(scope="module", params=PADS)
def padded_records(request, tmp_path_factory):
    pad, path = PADS[request.param], tmp_path_factory.mktemp("padded") / "a"
    write_tfrecord(path, [example(id=n, tags=[n], pad=pad(n)) for n in range(70_000)])
    return path


@pytest.mark.parametrize("window", [80_000, 3 << 20, 64 << 20])
def test_a_piece_ends_where_the_plan_says(padded_records, monkeypatch, window):
    data = fl.read(padded_records, schema=SCHEMA)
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
