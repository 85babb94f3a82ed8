import sys

import pyarrow as pa
import pytest

import feedline as fl
from tests.files import example, flip, write_array_record
from tests.loader.ranks import flat, run


@pytest.mark.parametrize(
    "options",
    [
        "group_size:1",
        "uncompressed,group_size:7",
        "brotli,group_size:900",
        "snappy,group_size:65536",
        "transpose,group_size:50",
        "pad_to_block_boundary,group_size:99",
    ],
)
def test_every_writer_option(tmp_path, options):
    records = [example(id=id, text="x" * (id % 3000)) for id in range(3000)]
    path = write_array_record(tmp_path / "data", records, options)
    data = fl.read(path)
    assert data.count() == 3000
    assert fl.read(path, record="raw").to_arrow()["record"].to_pylist() == records
    settings = {"batch_size": 500, "shuffle": True, "window": "2MiB", "open_blocks": 2}
    batches, states, _ = run(data.select("id"), 2, **settings)
    assert sorted(flat(batches)) == list(range(3000)) != flat(batches)
    rest = run(data.select("id"), 2, states=[own[1] for own in states], **settings)[0]
    assert list(rest) == [own[1:] for own in batches]


def test_blocks_are_cut_by_their_inflated_size(tmp_path):
    path = write_array_record(tmp_path / "data", [bytes(100_000)] * 200, "group_size:1")
    assert path.stat().st_size < 200_000
    sizes = list(fl.dataset.scan(fl.read(path, record="raw"), lambda rows: rows.batch.nbytes))
    assert sum(sizes) > 20_000_000 and max(sizes) < 4.3e6


def test_a_damaged_chunk_costs_only_its_records(tmp_path):
    records = [example(id=id) for id in range(100)]
    path = write_array_record(tmp_path / "data", records, "uncompressed,group_size:10")
    flip(path, path.read_bytes().index(records[35]) + 3)
    schema = pa.schema({"id": pa.int64()})
    with pytest.raises(fl.DataError, match=r"data, record 30: .* 10 record.* damaged"):
        fl.read(path, schema=schema).to_arrow()
    with pytest.warns(fl.DataWarning, match="1 place"):
        ids = fl.read(path, on_error="skip_record").to_arrow()["id"].to_pylist()
    assert ids == [*range(30), *range(40, 100)]


def test_a_damaged_or_missing_footer_is_named(tmp_path):
    path = write_array_record(tmp_path / "data", [b"a"] * 3, "group_size:1,uncompressed")
    sound = path.read_bytes()
    for size in (64, 200, 65536, len(sound) - 1):
        path.write_bytes(sound[:size])
        with pytest.raises(fl.DataError, match=r"data: .*footer"):
            fl.read(path, record="raw").to_arrow()
    for offset in [*range(200, 380, 3), *range(65536 + 24, 65536 + 110, 3)]:
        path.write_bytes(sound), flip(path, offset)
        try:
            assert fl.read(path, record="raw").to_arrow()["record"].to_pylist() == [b"a"] * 3
        except fl.DataError as error:
            assert "damaged" in str(error)


def test_a_missing_library_gives_the_install_command(tmp_path, monkeypatch):
    path = write_array_record(tmp_path / "data", [b""])
    monkeypatch.setitem(sys.modules, "array_record.python.array_record_module", None)
    with pytest.raises(fl.Error, match=r"feedline\[array-record\]"):
        fl.read(path).count()
