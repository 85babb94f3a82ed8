import itertools
import json
import shutil

import pytest

import feedline as fl
from feedline.storage.files import Stored
from tests.files import FORMATS, write_ids
from tests.loader.ranks import IDS, flat, ids_of, run


@pytest.fixture
def data(tmp_path):
    return fl.read(write_ids(tmp_path / "data", [12], "tfrecord"))


def shuffled(data, size=3, **settings):
    return fl.Loader(data, size, shuffle=True, **settings)


def listed(loader, steps=None):
    return [ids_of(batch) for batch in itertools.islice(loader, steps)]


def resumed(loader, state):
    loader.load_state_dict(json.loads(json.dumps(state)))
    return loader


def test_the_other_nine_rows(data):
    whole, loader = listed(shuffled(data, 1)), shuffled(data, 1)
    listed(loader, 3)
    later = resumed(shuffled(data, 1), loader.state_dict())
    assert len(later) == 9
    assert listed(later) == whole[3:]


@pytest.mark.parametrize("steps", [4, None])
def test_two_more_epochs_from_the_very_end_of_one(data, steps):
    whole, loader = listed(shuffled(data, epochs=3)), shuffled(data)
    listed(loader, steps)
    later = resumed(shuffled(data, epochs=2), loader.state_dict())
    assert len(later) == 8
    assert listed(later) == whole[4:]
    assert whole[:4] != whole[4:8] != whole[8:]


def test_only_finishing_an_epoch_advances_it(data):
    whole, loader = listed(shuffled(data, epochs=3)), shuffled(data)
    assert listed(loader, 2) == listed(loader, 2) == whole[:2]
    assert listed(loader) + listed(loader) == whole[:8]
    loader.set_epoch(0)
    assert listed(loader) == whole[:4]


def test_set_epoch_keeps_a_loaded_position_in_that_epoch(data):
    whole, loader = listed(shuffled(data, epochs=3)), shuffled(data)
    loader.set_epoch(1)
    listed(loader, 3)
    later = resumed(shuffled(data), state := loader.state_dict())
    assert later.state_dict() == state
    later.set_epoch(1)
    iter(later)  # Trainers make iterators that they never use.
    assert listed(later) == whole[7:8]
    resumed(later, state).set_epoch(2)
    assert listed(later) == whole[8:]


def test_a_trainer_that_fetches_ahead(data):
    loader = shuffled(data, epochs=2)
    whole = listed(loader)
    for steps in range(8):
        assert listed(resumed(shuffled(data, epochs=2), loader.state_dict(steps))) == whole[steps:]
    with pytest.raises(fl.SpecError, match="between 0 and 8"):
        loader.state_dict(9)


@pytest.mark.parametrize(
    ("change", "named"),
    [({"seed": 1}, "seed"), ({"window": 99}, "window"), ({"order": "newest_first"}, "order")],
)
def test_other_settings_are_refused(data, change, named):
    with pytest.raises(fl.SpecError, match=f"Changed: {named} .was"):
        resumed(shuffled(data, **change), shuffled(data).state_dict())


def test_other_files_are_refused_and_moved_ones_are_not(data, tmp_path):
    state = shuffled(data).state_dict()
    with pytest.raises(fl.SpecError, match="steps"):
        resumed(shuffled(data.filter("id > 0")), state)
    moved = shutil.copytree(tmp_path / "data", tmp_path / "moved")
    assert listed(resumed(shuffled(fl.read(moved)), state)) == listed(shuffled(data))
    (moved / "part-000").rename(moved / "other")
    others = {
        "file names": moved,
        "file sizes": write_ids(tmp_path / "longer", [13], "tfrecord"),
        "content": write_ids(tmp_path / "alike", [12], "tfrecord", first=20),
    }
    for named, folder in others.items():
        with pytest.raises(fl.SpecError, match=named):
            resumed(shuffled(fl.read(folder)), state)


def test_a_function_that_has_changed_is_noticed(data):
    def below(limit):
        return shuffled(data.filter(lambda batch: batch["id"].to_numpy() < limit))

    listed(loader := below(10), 1)
    with pytest.raises(fl.SpecError, match="10 rows, which now has 8"):
        listed(resumed(below(8), loader.state_dict()))


def test_a_state_that_is_none(data):
    loader = shuffled(data)
    state = loader.state_dict()
    for bad, cause in [
        ({}, "not in the format"),
        ([], "not in the format"),
        (state | {"version": 3}, "Upgrade"),
        (state | {"plan": 3}, "damaged: state.plan"),
        (state | {"epoch": -1}, "damaged: state.epoch"),
        (state | {"cursors": []}, "damaged"),
    ]:
        with pytest.raises(fl.SpecError, match=cause):
            loader.load_state_dict(bad)


def test_states_of_the_wrong_ranks(data):
    _, (first, second), _ = run(data, 2, batch_size=2)
    for state, world, cause in [
        (second[1], 2, "own state"),
        (first[1], 3, "all 2 ranks' states"),
        ([first[1], first[1]], 3, "all 2 ranks' states"),
        ([first[1], second[2]], 2, "one step"),
    ]:
        with pytest.raises(fl.SpecError, match=cause):
            fl.Loader(data, 2, rank=0, world_size=world).load_state_dict(state)
    from_start, _, _ = run(data, 3, states=second[0], batch_size=2)
    assert flat(from_start) == list(range(12))


def test_the_state_stays_small_through_many_changes_of_world_size(tmp_path):
    data = fl.read(write_ids(tmp_path, [300] * 4, "parquet"))
    seen, states, options = [], None, {"batch_size": 5, "shuffle": True, "tail": "keep"}
    for world in [3, 5, 2, 7, 4, 3, 6, 2, 5, 3]:
        found, saved, _ = run(data, world, states=states, steps=2, **options)
        seen, states = seen + flat(found), [own[-1] for own in saved]
    assert max(len(json.dumps(state)) for state in states) < 3000
    assert sorted(seen + flat(run(data, 2, states=states, **options)[0])) == list(range(1200))


@pytest.mark.parametrize("format", FORMATS[:2])
@pytest.mark.parametrize("settings", [{}, {"shuffle": True}, {"shuffle": True, "shard": "file"}])
def test_starting_and_resuming_read_little(tmp_path, monkeypatch, format, settings):
    monkeypatch.setattr("feedline.sources.framed.GRAIN_BYTES", 4000)
    monkeypatch.setattr("feedline.sources.framed._SLACK", 100)
    data = fl.read(write_ids(tmp_path, [20_000] * 2, format, row_group_size=500), schema=IDS)
    options = settings | {"window": 8000, "open_blocks": 2, "prefetch": 1}
    listed(loader := fl.Loader(data, 100, **options), 360)

    read, readinto = [], Stored.readinto
    monkeypatch.setattr(Stored, "readinto", lambda *call: read.append(readinto(*call)) or read[-1])
    for state in (loader.state_dict(0), loader.state_dict()):
        listed(later := resumed(fl.Loader(data, 100, **options), state), 1)
        assert later.report()["rows_read"] < 3000
    assert sum(read) < 100_000
