"""A shuffle mixes files that are sorted, or says why it can't."""

import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from tests.files import write_ids
from tests.loader.ranks import flat, ids_of, run

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")

FIRST, ROWS = 1_000_000, 2000


def depths(loader, rows=ROWS):
    """How deep in their files each batch's rows lie on average, from 0 to 1."""
    return np.array([np.mean((batch.id - FIRST) % rows) / rows for batch in loader])


@pytest.mark.parametrize("files", [3, 24])
@pytest.mark.parametrize(
    ("format", "row_group_size"),
    [("parquet", ROWS), ("parquet", 250), ("tfrecord", 0), ("csv", 0), ("jsonl", 0), ("ipc", 100)],
)
def test_batches_come_from_all_depths(tmp_path, monkeypatch, files, format, row_group_size):
    monkeypatch.setattr("feedline.sources.framed.GRAIN_BYTES", 500)
    data = fl.read(write_ids(tmp_path, [ROWS] * files, format, FIRST, row_group_size))
    loader = fl.Loader(data, 500, tensors=["id"], shuffle=True, window="12KiB", tail="drop")
    assert depths(loader).std() < 0.1  # Rows in order would give 0.28.


@pytest.mark.parametrize("world", [1, 3])
def test_files_that_follow_each_other_in_time(tmp_path, world):
    data = fl.read(write_ids(tmp_path, [ROWS] * 12, "parquet", FIRST, ROWS))
    ranks, _, _ = run(data, world, batch_size=500, shuffle=True, window="12KiB")
    times = np.array(ranks).mean(axis=(0, 2)) - FIRST
    assert (times / (12 * ROWS)).std() < 0.1


def test_compressed_files_get_a_warning(tmp_path):
    data = fl.read(write_ids(tmp_path, [ROWS] * 2, "gzip"))
    assert len(list(fl.Loader(data, 500, shuffle=True))) == 8
    with pytest.warns(fl.DataWarning, match=r"only be read from its start.*write\(shuffle=True\)"):
        list(fl.Loader(data, 500, shuffle=True, window="12KiB"))


def test_files_too_wide_for_the_window_get_a_warning(tmp_path, monkeypatch):
    monkeypatch.setattr("feedline.sources.plan_2._HELD_BYTES", 0)
    numbers = np.random.default_rng(0).random((20, 4000))
    pq.write_table(pa.table(list(numbers), list("abcdefghijklmnopqrst")), tmp_path / "a")
    with pytest.warns(fl.DataWarning, match="so wide.*Raise window="):
        list(fl.Loader(fl.read(tmp_path), 500, shuffle=True, window="32KiB"))


@pytest.mark.parametrize("format", ["tfrecord", "csv", "jsonl"])
@pytest.mark.parametrize("seed", range(6))
def test_files_that_are_entered_without_an_index(tmp_path, format, seed):
    chance = random.Random(seed)
    sizes = [chance.choice([1, 5, 40, 150]) for _ in range(chance.choice([16, 50]))]
    data, seen, states = fl.read(write_ids(tmp_path, sizes, format)).select("id"), [], None
    options = {"batch_size": 37, "shuffle": True, "seed": seed, "tail": "keep"}
    options |= {"window": chance.choice([300, 2000]), "open_blocks": chance.choice([2, 5])}
    [whole], [saved], _ = run(data, 1, **options)
    assert sorted(flat([whole])) == list(range(sum(sizes)))
    for step in chance.sample(range(len(whole)), 3):
        assert run(data, 1, states=saved[step], **options)[0] == (whole[step:],)
    for world, steps in [(1, 3), (3, 2), (2, None)]:
        found, saved, _ = run(data, world, states=states, steps=steps, **options)
        seen, states = seen + flat(found), [own[-1] for own in saved]
    assert sorted(seen) == list(range(sum(sizes)))


def test_shares_of_files_stay_even_across_directories(tmp_path):
    for day in range(12):
        write_ids(tmp_path / f"day-{day}", [300, 20, 20], "tfrecord", FIRST + 1000 * day)
    options = {"order": "newest_first", "shard": "file", "agree": False, "tail": "keep"}
    loaders = [fl.Loader(fl.read(tmp_path), 50, rank=r, world_size=3, **options) for r in range(3)]
    rows = [len(flat([map(ids_of, loader)])) for loader in loaders]
    assert sum(rows) == 12 * 340 and max(rows) - min(rows) <= 300
