import json
import os

import pytest

import feedline as fl
from feedline.sources.records.tfrecord import TFRecord
from tests.cli import run
from tests.files import example, write_ids, write_tfrecord


@pytest.fixture
def scans(monkeypatch, tmp_path):
    """The names of the files that have been counted, starting from an empty cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    counted, measure = [], TFRecord.measure
    monkeypatch.setattr(
        TFRecord, "measure", lambda *call: counted.append(call[1].name) or measure(*call)
    )
    return counted


def shuffled(folder, **settings):
    loader = fl.Loader(fl.read(folder), 1000, shuffle=True, **settings)
    return [id for batch in loader for id in batch.id.tolist()]


def test_it_is_built_only_on_need_and_once(tmp_path, scans):
    folder = write_ids(tmp_path / "data", [5, 7], "tfrecord")
    next(iter(fl.Loader(fl.read(folder), 1)))
    shuffled(folder, shard="file")
    assert scans == []
    assert shuffled(folder) == shuffled(folder)
    assert sorted(scans) == ["part-000", "part-001"]
    assert sorted(os.listdir(folder)) == ["part-000", "part-001"]


def test_a_stored_index_serves_other_machines(tmp_path, scans, monkeypatch):
    folder = write_ids(tmp_path / "data", [5, 7], "gzip")
    expected = shuffled(folder)
    assert "12 rows" in run("index", folder).out
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "elsewhere"))
    scans.clear()
    assert shuffled(folder) == expected
    assert scans == []


def test_a_stale_index_is_noticed(tmp_path, scans):
    path = write_tfrecord(tmp_path / "data/f", [example(id=1), example(id=2)])
    run("index", path)
    size = path.stat().st_size
    write_tfrecord(path, [example(id=3, padding=b"x" * 14)])
    assert path.stat().st_size == size
    assert shuffled(path) == [3]


def test_a_wrong_index_is_an_error_and_loses_nothing(tmp_path, scans):
    folder = write_ids(tmp_path / "data", [9], "tfrecord")
    run("index", folder)
    stored = folder / "_feedline_index.json"
    document = json.loads(stored.read_text())
    for rows in (8, 10):
        document["files"]["part-000"]["rows"] = [rows]
        stored.write_text(json.dumps(document))
        with pytest.raises(fl.DataError, match="index"):
            shuffled(folder)


@pytest.mark.parametrize("content", ["", "[]", '{"format": "feedline.index", "version": 99}'])
def test_an_unreadable_index_is_rebuilt(tmp_path, scans, content):
    folder = write_ids(tmp_path / "data", [3], "tfrecord")
    (folder / "_feedline_index.json").write_text(content)
    assert sorted(shuffled(folder)) == [0, 1, 2]


def test_it_works_with_no_place_to_write(tmp_path, scans):
    (tmp_path / "cache").write_text("a file, where the cache would be")
    assert sorted(shuffled(write_ids(tmp_path / "data", [3], "tfrecord"))) == [0, 1, 2]


@pytest.mark.parametrize("format", ["tfrecord", "gzip"])
def test_files_of_many_grains(tmp_path, scans, monkeypatch, format):
    monkeypatch.setattr("feedline.sources.framed.GRAIN_BYTES", 200)
    folder = write_ids(tmp_path / "data", [300, 101], format)
    for window in (500, 8000, 10**6):
        ranks = [
            shuffled(folder, rank=r, world_size=3, tail="keep", window=window) for r in range(3)
        ]
        assert sorted(id for own in ranks for id in own) == list(range(401))
