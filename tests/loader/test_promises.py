"""The Loader's promises, on random files and settings."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl
from tests.files import FORMATS, write_ids
from tests.loader.ranks import IDS, flat, run

pytestmark = pytest.mark.filterwarnings("ignore::feedline.DataWarning")

FILTERS = {None: lambda id: True, "id % 3 > 0": lambda id: id % 3, "id < 9": lambda id: id < 9}


@dataclass
class Case:
    format: str
    folders: list
    filter: str | None
    mixed: bool
    settings: dict

    def make(self):
        """The dataset and the ids of its rows."""
        self.root = tempfile.TemporaryDirectory()
        folders, count = [], 0
        for number, sizes in enumerate(self.folders):
            folder = Path(self.root.name, f"day-{number + 9}")
            folders.append(write_ids(folder, sizes, self.format, count))
            count += sum(sizes)
        data = fl.read(folders, schema=IDS)
        if self.mixed:
            parts = [fl.read(folder, schema=IDS) for folder in folders]
            data = fl.mix(parts, range(1, len(parts) + 1))
        data = data.filter(self.filter) if self.filter else data
        return data, list(filter(FILTERS[self.filter], range(count)))


sizes = st.lists(st.sampled_from([0, 1, 2, 5, 16, 33, 60]), min_size=1, max_size=4)
cases = st.builds(
    Case,
    st.sampled_from(FORMATS),
    st.lists(sizes, min_size=1, max_size=3),
    st.sampled_from([None, None, *FILTERS]),
    st.sampled_from([False, False, True]),
    st.fixed_dictionaries(
        {
            "batch_size": st.sampled_from([1, 3, 8, 20]),
            "shuffle": st.booleans(),
            "seed": st.integers(0, 3),
            "shard": st.sampled_from(["auto", "rows", "file"]),
            "order": st.sampled_from(["name", "newest_first", "oldest_first"]),
            "window": st.sampled_from([100, 700, "64MiB"]),
            "open_blocks": st.sampled_from([1, 3, 16]),
            "tail": st.sampled_from(["keep", "drop", "pad"]),
        }
    ),
)
worlds = st.sampled_from([1, 2, 3, 5])


def check_every_row_once(case, seen, ids, loaders):
    dropped = sum(loader.report()["rows_dropped"] for loader in loaders)
    assert len(set(seen)) == len(seen) == len(ids) - dropped
    assert set(seen) <= set(ids)
    assert not dropped or case.settings["tail"] == "drop"
    return dropped


def has_counts(case):
    return not case.filter and (
        case.format in ("parquet", "orc") or case.settings["shard"] != "file"
    )


@settings(max_examples=150)
@given(cases, worlds)
def test_every_row_once_in_equal_steps(case, world):
    data, ids = case.make()
    batches, _, loaders = run(data, world, agreeing=not has_counts(case), **case.settings)
    dropped = check_every_row_once(case, flat(batches), ids, loaders)
    size = case.settings["batch_size"]
    assert len({len(own) for own in batches}) == 1
    for own in batches:
        lengths = [len(batch) for batch in own]
        assert lengths == sorted(lengths, reverse=True)
        assert sum(0 < length < size for length in lengths) <= (case.settings["tail"] != "drop")
    if has_counts(case):
        fresh = fl.Loader(data, rank=0, world_size=world, **case.settings)
        assert len(fresh) == len(batches[0])
        if case.settings["shard"] != "file" and not case.mixed:
            assert dropped < size * world


@settings(max_examples=40)
@given(cases, worlds)
def test_batches_do_not_depend_on_threads_prefetch_or_a_cache(case, world):
    data, _ = case.make()
    plain = run(data, world, epochs=2, threads=1, prefetch=1, **case.settings)[0]
    assert run(data.cache("1MiB"), world, epochs=2, threads=3, **case.settings)[0] == plain


@settings(max_examples=40)
@given(cases, st.sampled_from([1, 2]))
def test_resuming_at_any_step_gives_the_rest(case, world):
    data, _ = case.make()
    options = case.settings | {"epochs": 2, "batch_size": max(case.settings["batch_size"], 8)}
    batches, states, _ = run(data, world, **options)
    for step, saved in enumerate(zip(*states, strict=True)):
        rest, later, _ = run(data, world, states=list(saved), **options)
        assert list(rest) == [own[step:] for own in batches]
        assert [own[-1] for own in later] == [own[-1] for own in states]
        assert len(json.dumps(saved[0])) < 3000


@settings(max_examples=200)
@given(
    cases, st.tuples(worlds, worlds, worlds), st.integers(0, 4), st.integers(0, 4), st.booleans()
)
def test_two_changes_of_world_and_batch_size(case, sizes, first_steps, second_steps, resize):
    data, ids = case.make()
    seen, states, options = [], None, dict(case.settings)
    for world, steps in zip(sizes, (first_steps, second_steps, None), strict=True):
        batches, saved, loaders = run(
            data, world, states=states, steps=steps, agreeing=not has_counts(case), **options
        )
        assert len({len(own) for own in batches}) == 1
        seen += flat(batches)
        states = [own[-1] for own in saved]
        options["batch_size"] += resize
    dropped = check_every_row_once(case, seen, ids, loaders)
    if has_counts(case) and case.settings["shard"] != "file" and not case.mixed:
        assert dropped < (options["batch_size"] - resize) * sizes[-1]
