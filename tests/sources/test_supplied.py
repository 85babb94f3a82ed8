"""A user's own `Source`, and Arrow's datasets."""

import dataclasses
import itertools
import random
import threading

import pyarrow as pa
import pyarrow.dataset as ds
import pytest

import feedline as fl
from tests.loader.ranks import flat, run

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")


@dataclasses.dataclass
class Counting:
    sizes: tuple = (50, 0, 7, 300)
    counted: bool = True
    identity: str = "first"
    schema = pa.schema({"id": pa.int64(), "part": pa.int32(), "text": pa.string()})

    def __post_init__(self):
        self.reads = []

    def blocks(self):
        return [
            fl.SourceBlock(f"part {n}", 24 * size, size if self.counted else None, {"part": n})
            for n, size in enumerate(self.sizes)
        ]

    def ids(self, part):
        return range(sum(self.sizes[:part]), sum(self.sizes[: part + 1]))

    def read(self, block, columns):
        self.reads.append((part := block.partition["part"], *columns))
        ids = list(self.ids(part))
        table = pa.table([ids, [part] * len(ids), list(map(str, ids))], self.schema)
        return table.select(columns).to_batches(random.randint(1, 60))


@pytest.mark.parametrize("counted", [True, False])
@pytest.mark.parametrize("seed", range(12))
def test_the_promises(counted, seed):
    chance = random.Random(seed)
    sizes = chance.choices([0, 1, 16, 90], k=chance.choice([3, 40]))
    data, seen, states = fl.read(Counting(sizes, counted)), [], None
    options = {"batch_size": 11, "shuffle": seed % 3 > 0, "tail": "keep", "tensors": ["id"]}
    options |= {"window": chance.choice([500, 1 << 20]), "open_blocks": 3}
    options |= {"shard": chance.choice(["auto", "auto", "rows", "file"])}
    assert data.to_arrow()["id"].to_pylist() == list(range(data.count()))
    [whole], [saved], _ = run(data, 1, **options)
    for step in range(0, len(whole), 5):
        assert run(data.select(["text", "id"]), 1, states=saved[step], **options)[0] == (
            whole[step:],
        )
    for world, steps in [(1, 2), (3, 1), (2, None)]:
        found, saved, _ = run(data, world, states=states, steps=steps, **options)
        seen, states = seen + flat(found), [own[-1] for own in saved]
    assert sorted(seen) == list(range(sum(sizes)))


def test_only_what_is_needed_is_read():
    data = fl.read(source := Counting())
    assert (data.count(), len(fl.Loader(data, 100, tensors=["id"])), source.reads) == (357, 4, [])
    assert data.filter("part == 2").select("id").to_arrow()["id"].to_pylist() == [*range(50, 57)]
    assert source.reads == [(2, "id")]


def test_a_state_knows_the_identity():
    next(iter(loader := fl.Loader(fl.read(Counting()), 5)))
    with pytest.raises(fl.SpecError, match="'first', is 'second'"):
        fl.Loader(fl.read(Counting(identity="second")), 5).load_state_dict(loader.state_dict())


def changed(**members):
    return type("Faulty", (Counting,), members)


TICKS = itertools.count()
FAULTY = {
    "has 49 rows, not 50": changed(ids=lambda self, part: Counting.ids(self, part)[1:]),
    "other rows": changed(ids=lambda s, part: random.sample(Counting.ids(s, part), s.sizes[part])),
    "identity is not": changed(
        __post_init__=lambda s: vars(s).update(reads=[], identity=str(next(TICKS)))
    ),
    "their order": changed(blocks=lambda self: Counting.blocks(self)[:: (-1) ** next(TICKS)]),
    "2 blocks of the name": changed(blocks=lambda self: Counting.blocks(self)[:1] * 2),
    "must give SourceBlocks": changed(blocks=lambda self: ["a"]),
    "'id' as None": changed(read=lambda self, block, _: Counting.read(self, block, ["text"])),
    "can't be pickled": changed(
        __post_init__=lambda s: vars(s).update(reads=[], lock=threading.Lock())
    ),
}


@pytest.mark.parametrize("counted", [True, False])
def test_the_check_passes_a_sound_source(counted):
    assert fl.check_source(lambda: Counting(counted=counted)) is None


@pytest.mark.parametrize("said", FAULTY)
def test_the_check_finds_a_fault(said):
    with pytest.raises(fl.SpecError, match=said):
        fl.check_source(FAULTY[said])


@pytest.mark.parametrize("found", [49, 51])
def test_a_wrong_count_is_never_passed_over(found):
    source = changed(ids=lambda self, part: range(found))(sizes=[50])
    with pytest.raises(fl.SpecError, match=f"'part 0' is said to have 50 rows, and has {found}"):
        list(fl.Loader(fl.read(source, on_error="skip_record"), 10))


@pytest.mark.parametrize("format", ["parquet", "csv", "ipc", "memory"])
def test_a_dataset_of_arrows(tmp_path, format):
    table = pa.table(
        {"id": range(300), "day": pa.array([n // 100 for n in range(300)], pa.int32())}
    )
    if format == "memory":
        dataset = ds.dataset(table.to_batches(70))
    else:
        layout = {"partitioning": ["day"], "partitioning_flavor": "hive", "max_rows_per_group": 30}
        ds.write_dataset(table, tmp_path, format=format, preserve_order=True, **layout)
        dataset = ds.dataset(tmp_path, format=format, partitioning="hive")
    data = fl.read(dataset)
    assert data.to_arrow() == table and data.filter("day == 1").count() == 100
    settings = {"batch_size": 16, "shuffle": True, "tail": "keep", "window": 900}
    batches, states, _ = run(data, 2, **settings)
    assert sorted(flat(batches)) == list(range(300))
    rest = run(fl.read(dataset), 2, states=[own[3] for own in states], **settings)[0]
    assert list(rest) == [own[3:] for own in batches]
    some = dataset.filter((ds.field("id") < 120) & (ds.field("day") == 1))
    assert fl.read(some).to_arrow() == table[100:120] and some.count_rows() == 20


def test_a_dataset_of_arrows_is_read_on_need(tmp_path):
    for name, text in [("a", "id\n1\n"), ("b", "id\n2\nword\n")]:
        (tmp_path / name).write_text(text)
    data = fl.read(ds.dataset(tmp_path, format="csv"))
    assert data.head(1)["id"].to_pylist() == [1]
    with pytest.raises(pa.ArrowInvalid, match="word"):
        data.to_arrow()
