"""What earlier releases stored still opens and means the same.

The files in stored/ stand for those on users' disks, so they are never written anew. A new version
of a format adds a sample beside the old one.
"""

import json
import os
import shutil
from pathlib import Path

import pytest

import feedline as fl

STORED = Path(__file__).with_name("stored")


def stored(name):
    return json.loads((STORED / name).read_text())


def ids(loader):
    return [batch.id.tolist() for batch in loader]


def loader(kind, rank=0, world_size=1):
    """Ids 0 to 119 are in Parquet, 200 to 319 in TFRecords and 400 to 459 in CSV."""
    parquet, tfrecord, csv = (fl.read(STORED / name) for name in ["parquet", "tfrecord", "csv"])
    data, settings = {
        "counted": (parquet, {"shuffle": True}),
        "indexed": (tfrecord, {"shuffle": True, "shard": "rows"}),
        "uncounted": (tfrecord.filter("id % 5 != 0"), {"shuffle": True, "shard": "file"}),
        "in_order": (csv, {}),
        "mixed": (
            fl.mix([parquet.select("id"), tfrecord.select("id").sample(0.5, seed=1)], [2, 1]),
            {"shuffle": True},
        ),
    }[kind]
    settings |= {"seed": 7, "epochs": 2, "window": 400, "open_blocks": 2, "tail": "keep"}
    return fl.Loader(data, 8, tensors=["id"], rank=rank, world_size=world_size, **settings)


@pytest.mark.parametrize("kind", ["counted", "indexed", "uncounted", "in_order", "mixed"])
def test_a_state_resumes_with_the_same_rows(kind):
    sample, resumed = stored(f"states/{kind}.json"), loader(kind)
    resumed.load_state_dict(sample["state"])
    assert ids(resumed) == sample["following"]


@pytest.mark.parametrize("kind", ["uncounted", "mixed"])
def test_a_state_that_names_its_content_resumes_with_the_same_rows(kind):
    sample, resumed = stored(f"states/{kind}_with_content.json"), loader(kind)
    resumed.load_state_dict(sample["state"])
    assert ids(resumed) == sample["following"]


def test_the_states_of_two_ranks_resume_on_three():
    sample = stored("states/two_ranks.json")
    for rank, following in enumerate(sample["following"]):
        resumed = loader("counted", rank, 3)
        resumed.load_state_dict(sample["states"])
        assert ids(resumed) == following


def test_an_index_saves_the_counting(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    folder = shutil.copytree(STORED / "tfrecord", tmp_path / "data")
    shutil.copy(STORED / "index.json", folder / "_feedline_index.json")
    for name, entry in stored("index.json")["files"].items():
        os.utime(folder / name, ns=(entry["modified"],) * 2)
    assert len(fl.Loader(fl.read(folder), 1)) == 120
    assert not (tmp_path / "cache").exists()  # Counting would have filled it.


def test_features():
    features = fl.Features.load(STORED / "features")
    user = {"country": "SE", "history": [3, 1, 99]}
    batch = features.request(user, {"id": [5, 6], "price": [2.5, None]})
    assert batch.dump() == stored("features_request.json")
    assert features["country"].vocabulary.to_arrow().to_pydict() == {
        "word": ["NO", "SE"],
        "id": [3, 4],
        "count": [80, 40],
    }


def test_statistics():
    old = fl.Statistics.load(STORED / "statistics.json")
    assert (old.num_rows, old["id"].mean, old["price"].max) == (120, 59.5, 4.5)
    assert old.slices["country_SE"].num_rows == 40
    new = fl.statistics(fl.read(STORED / "parquet"), slices=["country"])
    merged = old.merge(new)
    assert (merged.num_rows, merged["country"].unique, merged["id"].median) == (240, 2, 60)
    assert fl.validate(new, STORED / "schema.json", baseline=old).ok


def test_a_pipeline_file():
    batches = [batch.dump() for batch in fl.load(STORED / "pipeline.yaml")]
    assert batches == stored("pipeline_batches.json")
