"""The promises, over random histories of appends, deletes, compactions and renames."""

import itertools
import random

import pytest

import feedline as fl
from tests.loader.ranks import flat, run

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")

SETTINGS = {"batch_size": 7, "tensors": ["id"], "tail": "keep", "window": 3000, "open_blocks": 3}


class Story:
    """Changes a table, and keeps what each version must have."""

    def __init__(self, new_table, seed):
        self.chance, self._ids = random.Random(seed), itertools.count()
        self.live = set(self._new_ids())
        self.table = new_table(sorted(self.live), partitioned=seed % 2 == 0)
        self.versions = {self.table.version: set(self.live)}

    def _new_ids(self):
        return list(itertools.islice(self._ids, self.chance.choice([4, 20, 70])))

    def go_on(self, steps):
        chance, table = self.chance, self.table
        for _ in range(steps):
            verb = chance.choice(["append", "append", "delete", "mask", "compact", "rename"])
            if verb == "append":
                table.append(ids := self._new_ids())
                self.live.update(ids)
            elif verb == "rename":
                table.rename(f"name_{chance.getrandbits(30)}")
            elif verb == "compact":
                table.compact()
            elif len(self.live) > 3:
                ids = chance.sample(sorted(self.live), chance.choice([1, len(self.live) // 3 + 1]))
                getattr(table, verb)(ids)
                self.live.difference_update(ids)
            self.versions[table.version] = set(self.live)


def ids(data):
    return sorted(data.to_arrow()["id"].to_pylist())


def by_id(table):
    return sorted(table.to_pylist(), key=lambda row: row["id"])


@pytest.mark.parametrize("seed", range(4))
def test_each_version_and_what_is_new_since(new_table, seed):
    story = Story(new_table, seed)
    story.go_on(9)
    place = story.table.place
    latest = by_id(story.table.to_arrow())
    assert by_id(fl.read(place).to_arrow()) == latest
    for version, live in story.versions.items():
        data = fl.read(place, version=version)
        assert (ids(data), data.count(), data.version) == (sorted(live), len(live), version)
        new = fl.read(place, since=version)
        assert by_id(new.to_arrow()) == [row for row in latest if row["id"] not in live]
        assert new.count() == len(story.live - live)


@pytest.mark.parametrize("seed", range(4))
def test_an_epoch_is_finished_on_its_version(new_table, seed):
    story = Story(new_table, seed)
    story.table.append(more := range(10_000, 10_090))
    story.live.update(more)
    story.go_on(4)
    options, old = SETTINGS | {"shuffle": seed > 1, "epochs": 2}, set(story.live)
    data = fl.read(story.table.place)
    batches, states, _ = run(data, 3, agreeing=False, steps=None, **options | {"epochs": 1})
    assert sorted(flat(batches)) == sorted(old)
    saved = [own[1] for own in run(data, 3, steps=1, **options)[1]]
    story.go_on(4)

    data = fl.read(story.table.open())
    rest = run(data, 3, states=saved, **options)[0]
    assert [own[: len(batches[0]) - 1] for own in rest] == [own[1:] for own in batches]
    assert sorted(flat(own[len(batches[0]) - 1 :] for own in rest)) == sorted(story.live)
    on_two = flat(run(data, 2, states=[own[1] for own in states], **options | {"epochs": 1})[0])
    assert sorted(flat(own[:1] for own in batches) + on_two) == sorted(old)


@pytest.mark.parametrize("seed", range(4))
def test_a_growing_table_gives_each_row_once(new_table, seed):
    story, seen, states, pending = Story(new_table, seed), [], None, set()
    for turn in range(7):
        steps = story.chance.choice([1, 3, None]) if turn < 5 else None
        data = fl.read(story.table.place, growing=True)
        world = story.chance.randint(1, 3)
        found, saved, _ = run(data, world, states=states, steps=steps, shuffle=True, **SETTINGS)
        # A row that is deleted in the midst of its epoch still comes.
        pending |= story.live
        assert set(flat(found)) <= pending
        pending = pending if steps else set()
        seen, states = seen + flat(found), [own[-1] for own in saved]
        story.go_on(2 * (turn < 5))
    assert len(seen) == len(set(seen)) and set(seen) >= story.live
