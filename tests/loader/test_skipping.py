import itertools

import pytest

import feedline as fl
from tests.files import example, flip, frame, write_ids, write_tfrecord
from tests.loader.ranks import flat, ids_of, on_ranks, run

pytestmark = pytest.mark.filterwarnings("ignore::feedline.DataWarning")

SIZE = len(frame(example(id=0)))


@pytest.fixture
def folder(tmp_path):
    """Record 3 of the first file is damaged, and so is the length of record 6 of the second."""
    write_ids(tmp_path, [10, 10, 10], "tfrecord")
    flip(tmp_path / "part-000", 3 * SIZE + 15)
    flip(tmp_path / "part-001", 6 * SIZE + 2)
    return tmp_path


SOUND = {"skip_record": [0, 1, 2, *range(4, 16), *range(20, 30)], "skip_file": list(range(20, 30))}


@pytest.mark.parametrize("on_error", SOUND)
def test_skips_are_reported_with_their_places(folder, on_error):
    loader = fl.Loader(fl.read(folder, on_error=on_error), 100)
    with pytest.warns(fl.DataWarning, match="2 place.*part-000, record 3"):
        assert [ids_of(batch) for batch in loader] == [SOUND[on_error]]
    assert [(s["path"], s["record"], s["offset"]) for s in loader.report()["skipped"]] == [
        (str(folder / "part-000"), 3, 3 * SIZE),
        (str(folder / "part-001"), 6, 6 * SIZE),
    ]
    assert loader.dataset.count() == len(SOUND[on_error])


@pytest.mark.parametrize(
    ("on_error", "shard", "shuffle"),
    list(itertools.product(SOUND, ["rows", "file"], [False, True])),
)
def test_steps_stay_equal_and_resuming_exact(folder, on_error, shard, shuffle):
    data = fl.read(folder, on_error=on_error)
    options = {"batch_size": 3, "shard": shard, "shuffle": shuffle, "tail": "keep", "window": 1500}
    batches, states, loaders = run(data, 3, **options)
    assert sorted(flat(batches)) == SOUND[on_error]
    assert len({len(own) for own in batches}) == 1
    assert sum(len(loader.report()["skipped"]) for loader in loaders) == 2
    for step, saved in enumerate(zip(*states, strict=True)):
        assert list(run(data, 3, states=list(saved), **options)[0]) == [
            own[step:] for own in batches
        ]
        rest = flat(run(data, 2, states=list(saved), **options)[0])
        assert sorted(rest) == sorted(flat(own[step:] for own in batches))


def test_the_budget_holds_for_each_epoch_and_across_a_resume(folder):
    assert (
        len(list(fl.Loader(fl.read(folder, on_error="skip_record", max_errors=2), 30, epochs=3)))
        == 3
    )
    data = fl.read(folder, on_error="skip_record", max_errors=1)
    with pytest.raises(fl.DataError, match=r"part-001, record 6.*max_errors=1"):
        data.count()
    next(iter(loader := fl.Loader(data, 12)))
    (later := fl.Loader(data, 12)).load_state_dict(loader.state_dict())
    with pytest.raises(fl.DataError, match="max_errors=1"):
        list(later)


def test_a_run_that_damage_has_stopped_goes_on_by_skipping(folder):
    loader, seen = fl.Loader(fl.read(folder), 1), []
    with pytest.raises(fl.DataError):
        seen.extend(batch.id[0] for batch in loader)
    (again := fl.Loader(fl.read(folder), 1)).load_state_dict(loader.state_dict())
    with pytest.raises(fl.DataError, match="record 3"):
        next(iter(again))
    later = fl.Loader(fl.read(folder, on_error="skip_record"), 1)
    later.load_state_dict(loader.state_dict())
    assert seen + [batch.id[0] for batch in later] == SOUND["skip_record"]


def test_one_ranks_error_reaches_all(folder):
    data = fl.read(folder).filter("id >= 0")
    errors = on_ranks(
        3, lambda rank, agree: list(fl.Loader(data, 1, rank=rank, world_size=3, agree=agree))
    )
    assert all(
        isinstance(error, fl.DataError) and "part-000, record 3" in str(error) for error in errors
    )
    assert "rank 0 failed" in str(errors[2])


def test_a_layouts_error_is_never_skipped(tmp_path):
    write_tfrecord(tmp_path / "f", [example(id=1), example()])
    with pytest.raises(fl.DataError, match=r"/f, record 1, byte offset 31, feature 'id'.*default"):
        list(fl.Loader(fl.read(tmp_path, on_error="skip_record"), 2))
