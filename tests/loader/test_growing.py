"""Folders in which files keep arriving."""

import datetime as dt
import itertools
import json
import os
import random
import shutil
import threading
import time

import numpy as np
import pyarrow as pa
import pytest

import feedline as fl
from feedline.features import Id
from feedline.sources import file_sets, unfinished
from feedline.storage.files import IN_MEMORY, File
from tests.files import FORMATS, write_ids
from tests.loader.ranks import IDS, flat, ids_of, on_ranks, run

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(unfinished, "_QUIET", 0)


def arrive(folder, ids, format="parquet", name=None):
    draft = write_ids(folder.parent / "_draft", [len(ids)], format, ids.start) / "part-000"
    folder.mkdir(parents=True, exist_ok=True)
    return draft.rename(folder / (name or f"from-{ids.start}"))


def growing(folder, **settings):
    return fl.Loader(fl.read(folder, growing=True), 4, tensors=["id"], **settings)


def taken(batches):
    return sorted(flat([map(ids_of, batches)]))


@pytest.mark.parametrize("format", FORMATS)
def test_an_epoch_is_what_has_arrived(tmp_path, format):
    logs = tmp_path / "logs"
    old = arrive(logs / "day=5", range(10), format)
    loader = growing(logs, shuffle=True)
    assert (taken(loader), taken(loader), loader.state_dict()["epoch"]) == ([*range(10)], [], 1)
    arrive(logs / "day=6", range(10, 15), format)
    os.utime(arrive(logs / "day=1", range(15, 18), format), (0, 86_400))
    old.unlink()
    assert (taken(loader), taken(loader)) == ([*range(10, 18)], [])
    with pytest.raises(TypeError, match="growing"):
        len(loader)


@pytest.mark.parametrize("seed", range(12))
def test_each_row_once_however_runs_are_stopped(tmp_path, seed):
    chance, count, seen, states = random.Random(seed), 0, [], None
    format = chance.choice(["parquet", "tfrecord", "csv"])
    settings = {"shuffle": seed % 3 > 0, "window": 4000, "open_blocks": 2, "tensors": ["id"]}
    settings["order"] = chance.choice(["name", "newest_first"])
    for turn in range(10):
        for _ in range(chance.choice([0, 1, 4]) * (turn < 8) + (not turn)):
            ids = range(count, count := count + chance.choice([1, 5, 30]))
            arrive(tmp_path / "logs" / f"day={chance.randrange(4)}", ids, format)
        data = fl.read(tmp_path / "logs", growing=True).filter("day > 0 or id % 2 == 0")
        steps = chance.choice([0, 1, 4, None]) if turn < 8 else None
        world, size = chance.randint(1, 3), chance.randint(1, 6)
        found, saved, _ = run(data, world, states=states, steps=steps, batch_size=size, **settings)
        seen, states = seen + flat(found), [own[-1] for own in saved]
    assert sorted(seen) == sorted(data.to_arrow()["id"].to_pylist())


def test_a_break_or_set_epoch_neither_repeats_nor_skips(tmp_path):
    arrive(logs := tmp_path / "logs", range(20))
    loader, seen = growing(logs, shuffle=True), []
    for epoch in range(8):
        loader.set_epoch(epoch)
        seen += taken(itertools.islice(loader, 1))
        if epoch == 2:
            arrive(logs, range(20, 30))
    assert sorted(seen) == list(range(30))


def test_a_trainer_that_fetches_ahead_into_the_next_arrivals(tmp_path):
    arrive(logs := tmp_path / "logs", range(8))
    batches = iter(loader := growing(logs, epochs=3))
    next(batches)
    arrive(logs, range(8, 16))
    assert taken(batches) == list(range(4, 16))
    for steps in range(5):
        (resumed := growing(logs, epochs=3)).load_state_dict(loader.state_dict(steps))
        assert taken(resumed) == list(range(4 * steps, 16))


def test_an_endless_run_waits_until_it_is_closed(tmp_path):
    logs = tmp_path / "logs"
    data = fl.read(logs, growing=True, format="csv", schema=IDS.append(pa.field("day", pa.int8())))
    batches = iter(loader := fl.Loader(data.filter("day > 1"), 4, epochs=None))
    for day in (1, 2):
        threading.Timer(0.1 * day, arrive, [logs / f"day={day}", range(day, 4), "csv"]).start()
    assert next(batches).day.tolist() == [2, 2]
    threading.Timer(0.2, loader.close).start()
    with pytest.raises(fl.Error, match="stopped"):
        next(batches)
    with pytest.raises(fl.SpecError, match=r"no file has arrived.*format="):
        fl.read(tmp_path / "other", growing=True)


def test_all_ranks_see_the_first_one_s_arrivals(tmp_path):
    arrive(logs := tmp_path / "logs", range(12))
    counts = itertools.count(12, 3)

    def work(rank, agree):
        def agree_while_files_arrive(numbers):
            if rank and (first := next(counts)) < 60:
                arrive(logs, range(first, first + 3))
            return agree(numbers)

        options = {"rank": rank, "world_size": 2, "agree": agree_while_files_arrive, "epochs": 99}
        return taken(growing(logs, **options))

    assert sorted(itertools.chain(*on_ranks(2, work))) == list(range(60))
    with pytest.raises(fl.SpecError, match="agree on what has arrived"):
        iter(growing(logs, rank=0, world_size=2))


@pytest.mark.parametrize("format", ["parquet", "tfrecord", "gzip", "csv", "jsonl", "orc", "ipc"])
def test_a_file_that_is_still_being_written(tmp_path, format):
    arrive(logs := tmp_path / "logs", range(5), format)
    content = arrive(tmp_path / "elsewhere", range(5, 50), format).read_bytes()
    assert taken(loader := growing(logs)) == list(range(5))
    for size in (0, 3, len(content) - 4):
        (logs / "new").write_bytes(content[:size])
        assert taken(loader) == []
    with (logs / "new").open("wb", buffering=0) as file:
        file.write(content)
        assert taken(loader) == []
    assert taken(loader) == list(range(5, 50))


def test_a_file_that_stays_cut_short_is_an_error(tmp_path):
    path = arrive(logs := tmp_path / "logs", range(5))
    taken(loader := growing(logs))
    (logs / "new").write_bytes(path.read_bytes()[:-4])
    os.utime(logs / "new", (0, time.time() - 4000))
    with pytest.raises(fl.DataError, match=r"new: .*cut short"):
        taken(loader)


def test_files_that_change_or_go(tmp_path):
    path = arrive(logs := tmp_path / "logs", range(9), "csv")
    other = arrive(logs, range(9, 12), "csv")
    next(iter(stopped := growing(logs)))
    taken(finished := growing(logs))
    other.unlink()
    with pytest.raises(fl.SpecError, match="1 of the 2 files of this epoch are gone"):
        growing(logs).load_state_dict(stopped.state_dict())
    path.write_text(path.read_text() + "99,late\n")
    with pytest.raises(fl.DataError, match="from-0: its size has changed since it was read"):
        taken(finished)


def test_since_a_version_or_a_time(tmp_path):
    os.utime(arrive((logs := tmp_path / "logs") / "a", range(5)), (0, 1e9))
    first = fl.read(logs).version
    assert fl.read(logs, since=first).count() == 0
    arrive(logs / "b", range(5, 8))
    for since in (first, "2010-01-01T00:00Z", dt.datetime(2010, 1, 1), dt.date(2010, 1, 1)):
        new = fl.read(logs, since=since)
        assert new.to_arrow()["id"].to_pylist() == [5, 6, 7]
        assert new.version == fl.read(logs).version
    next(iter(stopped := fl.Loader(new, 2)))
    arrive(logs / "a", range(8, 9))
    (resumed := fl.Loader(fl.read(logs, since=first), 2)).load_state_dict(stopped.state_dict())
    assert taken(resumed) == [7]
    with pytest.raises(fl.SpecError, match="Changed: since"):
        fl.Loader(fl.read(logs, since=new.version), 2).load_state_dict(stopped.state_dict())
    with pytest.raises(fl.SpecError, match="damaged"):
        fl.read(logs, since=first[:-3])
    assert fl.from_arrow({"id": [1]}).version is None


def test_a_state_survives_an_extended_vocabulary_and_other_settings(tmp_path):
    arrive(logs := tmp_path / "logs", range(6))
    features = fl.Features({"word": Id("id", vocabulary=True)}).fit(fl.read(logs))

    def loader(**settings):
        data = fl.read(logs, growing=True, row_id="row").transform(features)
        return fl.Loader(data, 4, tensors=["id", "row"], **settings)

    next(iter(first := loader()))
    arrive(logs, range(6, 9), name="a")
    features = features.fit(fl.read(logs), extend=True)
    (second := loader()).load_state_dict(first.state_dict())
    assert taken(second) == [4, 5]
    (third := loader(shuffle=True, seed=5)).load_state_dict(second.state_dict())
    assert sorted(row >> 40 for batch in third for row in batch.row) == [1, 1, 1]


def test_a_mix_with_data_that_stays(tmp_path):
    arrive(logs := tmp_path / "logs", range(3))
    loader = fl.Loader(fl.mix([fl.read(logs, growing=True), fl.from_arrow({"id": [99]})]), 4)
    assert (taken(loader), taken(loader)) == ([0, 1, 2, 99], [])
    arrive(logs, range(3, 5))
    assert taken(loader) == [3, 4, 99]
    with pytest.raises(fl.SpecError, match="for good"):
        fl.Loader(fl.mix([fl.read(logs, growing=True), fl.read(logs)], stop="first"), 4)


def test_a_state_from_the_last_batch_needs_none_of_its_files(tmp_path):
    path = arrive(logs := tmp_path / "logs", range(8))
    loader = growing(logs)
    *_, state = (loader.state_dict() for _ in loader)
    arrive(logs, range(8, 11))
    path.unlink()
    (resumed := growing(logs)).load_state_dict(state)
    assert taken(resumed) == [8, 9, 10]


def test_writers_that_are_at_work_while_it_looks(tmp_path):
    arrive(logs := tmp_path / "logs", range(3))
    loader, done = growing(logs), threading.Event()
    (marker := arrive(logs / "new", range(3, 5)).with_name("_feedline_incomplete")).touch()
    threading.Timer(0.1, marker.unlink).start()
    assert taken(loader) == list(range(5))

    def come_and_go():
        while not done.is_set():
            (logs / "_temporary/0").mkdir(parents=True)
            shutil.rmtree(logs / "_temporary")

    (writer := threading.Thread(target=come_and_go)).start()
    try:
        assert not any(taken(loader) for _ in range(100))
    finally:
        done.set()
        writer.join()


def test_a_hundred_thousand_files_take_under_a_megabyte():
    names = [f"day={n // 1000}/{random.Random(n).getrandbits(128):x}" for n in range(100_000)]
    codes = file_sets.codes_of([File(IN_MEMORY.store, "", name, 0, len(name)) for name in names])
    halves = [file_sets.to_text(half) for half in np.split(codes, 2)]
    assert len(json.dumps(halves)) < 850_000
    assert file_sets.from_text(file_sets.to_text(codes)).tolist() == sorted(codes.tolist())
