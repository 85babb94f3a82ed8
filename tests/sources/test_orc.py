import datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import orc

import feedline as fl
from feedline.storage.files import Stored
from tests.files import write_orc

ROWS = 100
TABLE = pa.table(
    {
        "id": range(ROWS),
        "text": [None if row % 7 == 0 else f"wörd {row}" for row in range(ROWS)],
        "list": [[row] * (row % 3) for row in range(ROWS)],
        "a": [{"b": row / 2} for row in range(ROWS)],
        "a.b": pa.array(range(ROWS), pa.int8()),
        "price": [Decimal(row) / 4 for row in range(ROWS)],
        "day": [datetime.date(2024, 1, 1 + row % 28) for row in range(ROWS)],
        "time": pa.array(range(ROWS), pa.timestamp("ns")),
        "map": pa.array([{"k": row} for row in range(ROWS)], pa.map_(pa.string(), pa.int64())),
    }
)


@pytest.mark.parametrize("compression", ["uncompressed", "zlib", "snappy", "zstd", "lz4"])
def test_values_and_projection(tmp_path, compression):
    path = write_orc(tmp_path / "file", TABLE, 30, compression=compression)
    assert fl.read(path).to_arrow().to_pylist() == TABLE.to_pylist()
    for columns in (["a.b"], ["map", "id"], ["a"]):
        found = fl.read(path, columns=columns).to_arrow()
        assert found.to_pylist() == TABLE.select(columns).to_pylist()


def test_stripes_are_blocks_and_are_counted_by_the_footer(tmp_path, monkeypatch):
    path = write_orc(tmp_path / "file", TABLE, 30)
    monkeypatch.setattr(orc.ORCFile, "iter_batches", None)
    data = fl.read(path)
    source = data._branches[0].source
    [blocks] = source.blocks(source.files, 1 << 20)
    assert [(b.first, b.rows) for b in blocks] == [(0, 30), (30, 30), (60, 30), (90, 10)]
    assert data.count() == ROWS


def test_a_block_s_size_is_its_inflated_one(tmp_path):
    orc.write_table(pa.table({"x": ["a" * 1000] * 1000}), tmp_path / "f", compression="zstd")
    source = fl.read(tmp_path)._branches[0].source
    [[block]] = source.blocks(source.files, 1 << 20)
    assert 1_000_000 <= block.size < 1_100_000


def test_partitions_and_files_that_differ(tmp_path):
    for day, table in enumerate([{"x": pa.array([1], pa.int32())}, {"x": [2**40], "y": ["a"]}]):
        (tmp_path / f"day={day}").mkdir()
        orc.write_table(pa.table(table), tmp_path / f"day={day}" / "000000_0")
    assert fl.read(tmp_path).to_arrow().to_pylist() == [
        {"x": 1, "y": None, "day": 0},
        {"x": 2**40, "y": "a", "day": 1},
    ]


def test_a_damaged_stripe_costs_its_own_rows(tmp_path):
    path = write_orc(tmp_path / "file", TABLE.select(["id", "text"]), 30)
    sound = path.read_bytes()
    path.write_bytes(sound.replace("wörd 45".encode(), b"w\xff\xffrd 45"))
    with pytest.raises(fl.DataError, match="file, record 30: the ORC file is damaged"):
        fl.read(path).to_arrow()
    with pytest.warns(fl.DataWarning):
        ids = fl.read(path, on_error="skip_record").to_arrow()["id"].to_pylist()
    assert ids == [*range(30), *range(60, ROWS)]
    path.write_bytes(sound[:-9])
    with pytest.raises(fl.DataError, match="damaged or cut short"):
        fl.read(path).count()


def test_a_time_that_nanoseconds_can_t_hold(tmp_path):
    orc.write_table(pa.table({"id": [1], "end": [datetime.datetime(9999, 12, 31)]}), tmp_path / "f")
    with pytest.raises(fl.DataError, match=r"after 2262.*columns="):
        fl.read(tmp_path).to_arrow()
    assert fl.read(tmp_path, columns="id").to_arrow().to_pylist() == [{"id": 1}]


def test_a_failure_of_the_storage_is_not_damage(tmp_path, monkeypatch):
    data = fl.read(write_orc(tmp_path / "file", TABLE, 30), on_error="skip_record")
    assert data.schema.names == TABLE.schema.names

    def fail(*_):
        raise fl.StorageError("the disk is gone")

    monkeypatch.setattr(Stored, "readinto", fail)
    with pytest.raises(fl.StorageError, match="the disk is gone"):
        data.to_arrow()
