"""A state is refused if the rows have changed, and accepted if they haven't."""

import itertools
import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline.features import Id, Number

COLUMNS = {"id": np.arange(2000), "user": np.arange(2000) % 100}
DATA = fl.from_arrow(COLUMNS)


def resume(old, new):
    """The rest of the rows, as the old and the new dataset give them."""
    first, second = (fl.Loader(data, 300, shuffle=True, tensors=["id"]) for data in (old, new))
    batches = iter(first)
    next(batches)
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    return [[batch.id.tolist() for batch in rest] for rest in (batches, second)]


def users(blocked=30, label=0, order=slice(None)):
    user = np.arange(100)[order]
    return pa.table({"user": user, "ok": user != blocked, "label": user + label})


def all_but(user):
    return [other for other in range(100) if other != user]


def is_not(user):
    return lambda batch: pc.not_equal(batch["user"], user)


def features(**given):
    return fl.Features(given)


CHANGES = {
    "a joined table": lambda n: DATA.join(users(n), "user").filter("ok"),
    "the middle of a list": lambda n: DATA.filter(pc.field("user").isin(all_but(n))),
    "a list in an expression": lambda n: DATA.filter(f"user in {all_but(n)}"),
    "a far decimal place": lambda n: DATA.filter(pc.field("user") > 1 + n * 1e-12),
    "what a function has captured": lambda n: DATA.filter(is_not(n)),
    "a table in memory": lambda n: fl.from_arrow(COLUMNS | {"id": np.roll(COLUMNS["id"], n)}),
    "a feature that a filter reads": lambda n: DATA.transform(
        features(n=Id("user", hash_buckets=n))
    ).filter("n > 3"),
    "the key of a redacted split": lambda n: DATA.redact("user", key=str(n)).split(
        "user", [0.5, 0.5]
    )[0],
}


@pytest.mark.parametrize("change", CHANGES)
def test_other_rows_are_refused(change):
    make = CHANGES[change]
    old, new = resume(make(30), make(30))
    assert old == new
    with pytest.raises(fl.SpecError, match=r"[Cc]hanged"):
        resume(make(30), make(70))


FITTED = features(user=Id(vocabulary=True)).fit(DATA.filter("user < 50"))
HARMLESS = {
    "an extended vocabulary": (
        DATA.transform(FITTED),
        DATA.transform(FITTED.fit(DATA, extend=True)),
    ),
    "a feature that no filter reads": (
        DATA.transform(features(a=Number("user"))).filter("a > 3"),
        DATA.transform(features(a=Number("user"), b=Number("id"))).filter("a > 3"),
    ),
    "a joined column that no filter reads": tuple(
        DATA.join(users(label=label), "user").filter("ok") for label in (0, 1)
    ),
    "the order of a joined table": tuple(
        DATA.join(users(order=slice(None, None, step)), "user").filter("ok") for step in (1, -1)
    ),
    "the spelling of a filter": (
        DATA.filter("user>3 and id<1900"),
        DATA.filter("(user > 3)").filter("id < 1_900"),
    ),
    "the order of a list": tuple(
        DATA.filter(pc.field("user").isin(all_but(3)[::step])) for step in (1, -1)
    ),
    "the chunks of a table": (
        DATA,
        fl.from_arrow(pa.Table.from_batches(pa.table(COLUMNS).to_batches(77))),
    ),
    "a map that keeps the rows": (DATA, DATA.map(lambda batch: batch, keeps_rows=True)),
}


@pytest.mark.parametrize("change", HARMLESS)
def test_the_same_rows_are_accepted(change):
    old, new = resume(*HARMLESS[change])
    assert old == new != []


def write(folder, *parts):
    folder.mkdir(exist_ok=True)
    for number, ids in enumerate(parts):
        options = {"compression": None, "use_dictionary": False}
        pq.write_table(pa.table({"id": ids}), folder / f"{number}.parquet", **options)
    return fl.read(folder)


def test_a_later_file_with_its_rows_in_another_order(tmp_path):
    ids = np.arange(2000).reshape(2, -1)
    old, new = write(tmp_path / "old", *ids), write(tmp_path / "new", ids[0], ids[1][::-1])
    with pytest.raises(fl.SpecError, match="files' content"):
        resume(old, new)
    copy = fl.read(shutil.copytree(tmp_path / "old", tmp_path / "copy", copy_function=shutil.copy))
    first, second = resume(old, copy)
    assert first == second


def test_a_state_can_be_saved_after_a_file_is_gone(tmp_path):
    loader = fl.Loader(write(tmp_path, range(1000), range(1000)), 10)
    assert len(list(itertools.islice(loader, 2))) == 2
    loader.close()
    (tmp_path / "1.parquet").unlink()
    assert loader.state_dict()["step"] == 2
