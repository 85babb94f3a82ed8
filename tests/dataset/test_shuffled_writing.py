"""`write(shuffle=True)`, within memory and beyond."""

import tempfile

import numpy as np
import pyarrow as pa
import pytest

import feedline as fl
from feedline.dataset import shuffling
from tests.cli import run
from tests.files import write_ids

ROWS = 6000


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def written(data, folder, **settings):
    data.write(folder, **{"format": "parquet", "shuffle": True} | settings)
    return fl.read(folder).to_arrow()


def test_rows_stay_whole_and_memory_changes_no_order(tmp_path, monkeypatch, scratch):
    words = pa.array([f"w{n % 50}" for n in range(ROWS)]).dictionary_encode()
    table = pa.table(
        {"id": range(ROWS), "word": words, "seen": [[n] * (n % 3) for n in range(ROWS)]}
    )
    fl.from_arrow(table).write(tmp_path / "in", format="parquet")
    data = fl.mix([fl.read(tmp_path / "in").filter(f"id // 1000 == {n}") for n in range(6)])
    whole = written(data, tmp_path / "whole")
    assert sorted(whole.to_pylist(), key=lambda row: row["id"]) == table.to_pylist()
    assert whole.schema.field("word").type == words.type
    monkeypatch.setattr(shuffling, "HELD_BYTES", 30_000)
    assert written(data, tmp_path / "spilled", threads=1).to_pylist() == whole.to_pylist()
    assert written(data, tmp_path / "other", seed=1)["id"] != whole["id"]
    assert not list(scratch.iterdir())


def test_a_bucket_that_is_too_large_is_divided_again(monkeypatch, scratch):
    batches = pa.table({"id": range(300)}).to_batches(100)
    expected = pa.Table.from_batches(shuffling.shuffled(batches, 0))
    monkeypatch.setattr(shuffling, "HELD_BYTES", 1)
    assert pa.Table.from_batches(shuffling.shuffled(batches, 0)) == expected


def test_a_row_s_place_says_nothing_of_where_it_was(tmp_path):
    data = fl.read(write_ids(tmp_path / "in", [ROWS // 3] * 3, "tfrecord"))
    ids = written(data, tmp_path / "out", format="tfrecord")["id"].to_numpy()
    assert sorted(ids) == list(range(ROWS))
    for other in (np.arange(ROWS), np.roll(ids, 1)):
        assert abs(np.corrcoef(ids, other)[0, 1]) < 0.05


def test_the_command(tmp_path):
    source = write_ids(tmp_path / "in", [100], "csv")
    assert (
        run("convert", source, "--to=ipc", "--shuffle", "--seed=3", "-o", tmp_path / "a").status
        == 0
    )
    assert (
        fl.read(tmp_path / "a").to_arrow()["id"]
        == written(fl.read(source), tmp_path / "b", seed=3)["id"]
    )


def test_no_rows(tmp_path):
    assert not written(fl.from_arrow({"id": [1]}).filter("id > 1"), tmp_path / "out").num_rows


def test_an_error_names_the_row_s_own_place_and_leaves_nothing(tmp_path, scratch):
    lists = [[None] if n == 77 else [n] for n in range(100)]
    [path] = fl.from_arrow({"x": lists}).write(tmp_path / "in", format="parquet")
    with pytest.raises(fl.DataError) as caught:
        written(fl.read(path), tmp_path / "out", format="tfrecord")
    assert (caught.value.path, caught.value.record) == (path, 77)
    assert sorted(one.name for one in tmp_path.iterdir()) == ["in", "scratch"]
