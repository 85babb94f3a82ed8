"""Shuffling, sharding, periods and mixes."""

import itertools

import numpy as np
import pytest

import feedline as fl
from feedline.runtime import Pool, randomness
from feedline.sources import index
from tests.files import FORMATS, write_ids
from tests.loader.ranks import flat, ids_of, on_ranks, run


def batches(data, size, **settings):
    return [ids_of(batch) for batch in fl.Loader(data, size, **settings)]


def numbers(count, first=0):
    return fl.from_arrow({"id": np.arange(first, first + count)})


def test_batches_span_blocks(tmp_path):
    data = fl.read(write_ids(tmp_path, [40], "parquet", row_group_size=30))
    assert [len(batch) for batch in batches(data, 8, shuffle=True, open_blocks=1)] == [8] * 5


@pytest.mark.parametrize("count", [7, 8, 9, 255, 256, 257, 65_535, 65_536, 65_537])
def test_a_shuffle_is_a_permutation_that_seed_and_epoch_both_change(count):
    first, second = batches(numbers(count), count, shuffle=True, seed=0, epochs=2)
    [other] = batches(numbers(count), count, shuffle=True, seed=1)
    assert sorted(first) == sorted(second) == sorted(other) == list(range(count))
    assert len({tuple(first), tuple(second), tuple(other), tuple(range(count))}) == 4


def test_every_permutation_is_equally_likely():
    drawn = [tuple(randomness.permutation(4, randomness.key(n))) for n in range(24_000)]
    _, counts = np.unique(drawn, axis=0, return_counts=True)
    assert len(counts) == 24
    assert ((counts - 1000) ** 2 / 1000).sum() < 60  # Chi-squared with 23 degrees of freedom.


@pytest.mark.parametrize("format", FORMATS)
def test_label_sorted_files_are_mixed_in_every_batch(tmp_path, format):
    data = fl.read(write_ids(tmp_path, [3000, 3000], format, first=17_000, row_group_size=3000))
    shares = [
        np.mean(np.array(b) < 20_000) for b in batches(data, 500, shuffle=True, window="32KiB")
    ]
    assert shares == pytest.approx([0.5] * 12, abs=0.12)


def test_one_file_that_fits_the_window_is_shuffled_whole(tmp_path):
    data = fl.read(write_ids(tmp_path, [6000], "gzip"))
    means = [np.mean(batch) for batch in batches(data, 1000, shuffle=True, window="256KiB")]
    assert means == pytest.approx([3000] * 6, rel=0.1)


def test_the_order_does_not_depend_on_columns_listing_or_the_executor(tmp_path):
    folder = write_ids(tmp_path, [50, 70, 30], "tfrecord")
    options = {"shuffle": True, "window": 900, "open_blocks": 2}
    expected = batches(fl.read(folder), 8, **options)
    assert batches(fl.read(sorted(folder.iterdir())[::-1], row_id="row"), 8, **options) == expected
    with Pool(2) as elsewhere:
        assert batches(fl.read(folder), 8, executor=elsewhere, **options) == expected


@pytest.mark.parametrize("format", FORMATS)
def test_one_file_and_eight_ranks(tmp_path, format):
    data = fl.read(write_ids(tmp_path, [83], format))
    ranks = [
        batches(data, None, global_batch_size=16, rank=r, world_size=8, tail="pad")
        for r in range(8)
    ]
    assert {len(own) for own in ranks} == {6}
    assert flat(ranks) == list(range(83))


def test_sharding_by_file_evens_out_bytes(tmp_path):
    data = fl.read(write_ids(tmp_path, [90, 30, 30, 30], "tfrecord"))
    found, _, _ = run(data, 2, batch_size=90, shard="file")
    assert found == ([list(range(90))], [list(range(90, 180))])


@pytest.mark.parametrize(
    ("order", "days"), [("newest_first", [10, 9, 2]), ("oldest_first", [2, 9, 10])]
)
def test_all_ranks_move_through_directories_together(tmp_path, order, days):
    for day in days:
        write_ids(tmp_path / f"Span-{day},a", [7, 5], "parquet", first=100 * day)
    for rank in range(2):
        found = batches(fl.read(tmp_path), 6, order=order, shuffle=True, rank=rank, world_size=2)
        assert [{id // 100 for id in batch} for batch in found] == [{day} for day in days]


def test_a_mix_uses_each_row_once():
    mixed = fl.mix([numbers(0), numbers(2), numbers(1, 2)], [1, 1, 1])
    assert sorted(flat([batches(mixed, 2)])) == [0, 1, 2]


def test_a_mix_keeps_its_weights_until_a_dataset_runs_out():
    sources = [numbers(10_000), numbers(1000, 10_000)]
    loader = fl.Loader(fl.mix(sources, [3, 1], stop="first"), 500)
    with pytest.warns(fl.DataWarning, match="stop='all'"):
        found = [ids_of(batch) for batch in loader]
    assert [np.mean(np.array(b) >= 10_000) for b in found[:7]] == pytest.approx(
        [0.25] * 7, abs=0.07
    )
    seen = flat([found])
    assert [id for id in seen if id >= 10_000] == list(range(10_000, 11_000))
    assert len(seen) + loader.report()["rows_dropped"] == 11_000


def test_dropping_much_is_warned_of():
    loader = fl.Loader(numbers(10), 4, tail="drop")
    with pytest.warns(fl.DataWarning, match="2 of its 10 rows"):
        assert len(list(loader)) == 2
    assert loader.report()["rows_dropped"] == 2


def test_epochs():
    loader = fl.Loader(numbers(5), 2, epochs=None)
    assert [ids_of(b) for b in itertools.islice(loader, 5)] == [[0, 1], [2, 3], [4], [0, 1], [2, 3]]
    with pytest.raises(TypeError, match="endless"):
        len(loader)
    assert len(fl.Loader(numbers(5), 2, epochs=3)) == 9


@pytest.mark.filterwarnings("ignore::feedline.DataWarning")
def test_an_endless_run_with_no_batch():
    for data, tail in [
        (numbers(0), "pad"),
        (numbers(9).filter("id < 0"), "keep"),
        (numbers(3), "drop"),
    ]:
        with pytest.raises(fl.SpecError, match="no batch"):
            next(iter(fl.Loader(data, 4, epochs=None, tail=tail)))


def test_ranks_that_would_have_to_agree_and_cannot(tmp_path):
    files = fl.read(write_ids(tmp_path, [4, 2], "tfrecord"))
    for data, shard in [(files.filter("id > 0"), "auto"), (files, "file")]:
        loader = fl.Loader(data, 1, rank=0, world_size=2, shard=shard)
        with pytest.raises(fl.SpecError, match="agree="):
            iter(loader)
        with pytest.raises(TypeError, match="not known"):
            len(loader)
    assert batches(files, 9, rank=1, world_size=2, shard="file", agree=False, tail="keep") == [
        [4, 5]
    ]
    with pytest.raises(fl.SpecError, match="initialised"):
        iter(fl.Loader(files, 1, rank=0, world_size=2, agree="torch"))


@pytest.mark.parametrize("aspect", ["files", "settings", "batch size", "epoch"])
def test_ranks_that_differ(tmp_path, aspect):
    folders = [write_ids(tmp_path / str(n), [4] * (n + 1), "parquet") for n in range(2)]

    def work(rank, agree):
        differs = {
            name: rank * (name == aspect) for name in ["files", "settings", "batch size", "epoch"]
        }
        data, size = fl.read(folders[differs["files"]]), 1 + differs["batch size"]
        loader = fl.Loader(
            data, size, seed=differs["settings"], rank=rank, world_size=2, agree=agree
        )
        loader.set_epoch(differs["epoch"])
        return list(loader)

    for error in on_ranks(2, work):
        assert isinstance(error, fl.SpecError)
        assert f"differ in their {aspect}" in str(error)


@pytest.mark.parametrize(
    ("format", "shard"), [("parquet", "auto"), ("parquet", "file"), ("gzip", "rows")]
)
def test_ranks_that_can_agree_measure_each_file_once(tmp_path, monkeypatch, format, shard):
    measured, measure = [], index._measure
    monkeypatch.setattr(
        index, "_measure", lambda *call: measured.append(call[1].name) or measure(*call)
    )
    write_ids(tmp_path, [10] * 9, format)

    def work(rank, agree):
        options = {"rank": rank, "world_size": 3, "agree": agree, "shard": shard, "shuffle": True}
        return [ids_of(batch) for batch in fl.Loader(fl.read(tmp_path), 5, **options)]

    assert sorted(flat(on_ranks(3, work))) == list(range(90))
    assert len(measured) == 9
