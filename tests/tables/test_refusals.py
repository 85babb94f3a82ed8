"""What can't be read rightly is an error that names the cause and the remedy."""

import shutil
from pathlib import Path

import pytest

import feedline as fl
from tests.files import write_ids
from tests.tables.writers import DeltaWriter, IcebergWriter, LanceWriter, rows_of


def loader(place, **options):
    return fl.Loader(fl.read(place, **options), 4, tensors=["id"])


def test_since_across_an_overwrite(new_table):
    table = new_table(range(30))
    first = table.version
    list(growing := loader(table.place, growing=True))
    table.overwrite(range(100, 110))
    for attempt in (lambda: fl.read(table.place, since=first), lambda: list(growing)):
        with pytest.raises(fl.SpecError, match=r"overwrote.*Read the whole table anew.*since=\d"):
            attempt()


def test_icebergs_partial_overwrite_is_told_from_a_delete_and_an_append(tmp_path):
    table = IcebergWriter(tmp_path / "t", range(30))
    first = table.version
    table.delete(range(30))
    table.append(range(30, 36))
    assert fl.read(table.place, since=first).count() == 6
    table.table.overwrite(rows_of([30, 33]), "day == 0")
    with pytest.raises(fl.SpecError, match=f"overwrote rows.*since={table.version}"):
        fl.read(table.place, since=first)
    with table.table.transaction() as change:
        change.set_properties({"write.metadata.previous-versions-max": "1"})
    second = table.table.snapshots()[2].snapshot_id
    table.append([40]), table.append([41])
    with pytest.warns(fl.DataWarning, match="If the two were an overwrite"):
        fl.read(table.place, since=second)


@pytest.mark.parametrize("writer", [DeltaWriter, IcebergWriter, LanceWriter])
def test_since_across_an_update(tmp_path, writer):
    table = writer(tmp_path / "t", range(30))
    first = table.version
    if writer is IcebergWriter:
        table.compact(rows_of([*range(28), 500]))
    else:
        table.open().update(
            {"id": "500"}, **{"where" if writer is LanceWriter else "predicate": "id = 3"}
        )
    with pytest.raises(fl.SpecError, match="updated rows"):
        fl.read(table.place, since=first)


def test_a_version_that_has_been_vacuumed(new_table):
    table = new_table(range(30))
    first, early = table.version, fl.read(table.place)
    next(iter(stopped := loader(table.place)))
    table.overwrite(range(100, 110))
    table.vacuum()
    for attempt in (
        lambda: fl.read(table.place, version=first),
        lambda: loader(table.place).load_state_dict(stopped.state_dict()),
        early.to_arrow,
    ):
        with pytest.raises(fl.StorageError, match=r"vacuumed.*Read a later version"):
            attempt()


def test_versions_that_never_were(new_table):
    table = new_table(range(30))
    with pytest.raises(fl.SpecError, match=r"has no (version|snapshot) 99"):
        fl.read(table.place, version=99)
    with pytest.raises(fl.SpecError, match=r"99 (lies after|is not among)"):
        fl.read(table.place, since=99)
    for bad in ({"since": "yesterday"}, {"version": -1}, {"version": 1, "growing": True}):
        with pytest.raises(fl.SpecError, match=next(iter(bad))):
            fl.read(table.place, **bad)


def test_a_log_that_has_been_cleaned(tmp_path):
    table = DeltaWriter(tmp_path / "t", range(30))
    for first in (30, 40):
        table.append(range(first, first + 10))
    table.open().create_checkpoint()
    for version in (0, 1):
        Path(table.place, "_delta_log", f"{version:020}.json").unlink()
    assert fl.read(table.place).count() == 50
    for asked in ({"since": 0}, {"version": 0}):
        with pytest.raises(fl.StorageError, match="vacuumed or has expired"):
            fl.read(table.place, **asked)


def test_an_unknown_feature_of_delta(tmp_path):
    table = DeltaWriter(tmp_path / "t", range(30))
    protocol = table.actions("protocol")[-1]
    more = {name: [*protocol[name], "teleport"] for name in ("readerFeatures", "writerFeatures")}
    table.commit("UPGRADE PROTOCOL", {"protocol": protocol | more})
    with pytest.raises(fl.SpecError, match=r"not supported.*teleport.*Upgrade"):
        fl.read(table.place)


def test_an_iceberg_folder_that_holds_two_tables(tmp_path):
    IcebergWriter(tmp_path / "t", range(30))
    other = IcebergWriter(tmp_path / "t", [7], catalog=tmp_path / "other.db")
    with pytest.raises(fl.SpecError, match="from its catalog"):
        fl.read(other.place)
    assert fl.read(other.table).count() == fl.read(other.table.metadata_location).count() == 1


def test_a_state_of_other_rows(new_table, tmp_path):
    table, other = new_table(range(30)), new_table(range(30), "other")
    first = table.version
    table.append(range(30, 40))
    next(iter(stopped := loader(table.place)))
    other.append(range(30, 40))
    for given, cause in [
        (loader(other.place), "another table"),
        (loader(table.place, version=first), "Changed: version"),
        (loader(table.place, since=first), "Changed: since"),
        (loader(table.place, growing=True), "Changed: source"),
        (fl.Loader(fl.read(table.place).filter("day == 1"), 4), "steps that choose rows"),
    ]:
        with pytest.raises(fl.SpecError, match=cause):
            given.load_state_dict(stopped.state_dict())
    list(growing := loader(table.place, growing=True))
    shutil.rmtree(table.place)
    with pytest.raises(fl.SpecError, match="another table"):
        loader(shutil.move(other.place, table.place), growing=True).load_state_dict(
            growing.state_dict()
        )


def test_a_folder_is_no_table(tmp_path):
    write_ids(tmp_path, [3], "parquet")
    for asked, cause in [
        ({"format": "delta"}, "is not a table"),
        ({"version": 3}, "these are files"),
        ({"since": 3}, "Only a table has numbered versions"),
    ]:
        with pytest.raises(fl.SpecError, match=cause):
            fl.read(tmp_path, **asked)
