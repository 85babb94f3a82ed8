"""Past a limit of docs/limits.md, the refusal needs little memory and little time."""

import functools
import gzip
import struct
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline.features import Cross
from tests.files import checksum, example, field, varint, write_ids, write_tfrecord

CAPPED = """
import resource, sys, feedline as fl
pages = int(open("/proc/self/statm").read().split()[0])
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
resource.setrlimit(resource.RLIMIT_DATA, (pages * resource.getpagesize() + (3 << 29),) * 2)
try:
    list(fl.Loader(fl.read(sys.argv[1], max_record_size="2MiB"), 4, threads=1))
except fl.Error as error:
    print(error)
"""


def endless(start, byte):
    """8 GiB once it is inflated."""
    return gzip.compress(start) + gzip.compress(byte * 2**22) * 2**11


def long_record():
    length = struct.pack("<Q", 2**33)
    return endless(length + checksum(length), b"\0")


def keys(count, value=b""):
    return b"".join(field(1, field(1, b"%07d" % key) + field(2, value)) for key in range(count))


def wide_row_group(path):
    pq.write_table(pa.table({"a": [bytes(2**23)]}), path, compression="zstd")


def lying_footer(path):
    footer = b"\x15\x02\x19\xfc" + varint(2**31 - 1)
    path.write_bytes(b"PAR1" + footer + struct.pack("<I", len(footer)) + b"PAR1")


def written(content):
    return lambda path: path.write_bytes(content())


BOMBS = {
    "record": (written(long_record), "max_record_size="),
    "first line": (written(lambda: endless(b"a,b,", b"x")), "max_record_size="),
    "second line": (written(lambda: endless(b"a,b\n", b"x")), "max_record_size="),
    "open quote": (written(lambda: endless(b'a,b\n1,2\n3,"', b"x")), "max_record_size="),
    "blank lines": (written(lambda: endless(b"a,b\n1,2\n", b"\n")), "max_record_size="),
    "columns": (written(lambda: b"a," * 500_000 + b"\n"), "100000 columns"),
    "keys": (lambda path: write_tfrecord(path, [field(1, keys(150_000))]), "max_features="),
    "row group": (wide_row_group, "max_record_size="),
    "footer": (lying_footer, "damaged"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused_under_a_cap_on_memory(tmp_path, name):
    write, message = BOMBS[name]
    write(tmp_path / "bomb")
    result = subprocess.run(
        [sys.executable, "-c", CAPPED, tmp_path / "bomb"], capture_output=True, text=True
    )
    assert message in result.stdout, result.stderr


@pytest.mark.parametrize("format", ["parquet", "ipc", "array_record"])
def test_the_size_of_records_is_judged_from_metadata(tmp_path, format):
    folder = write_ids(tmp_path, [5], format)
    with pytest.raises(fl.DataError, match="max_record_size="):
        list(fl.Loader(fl.read(folder, max_record_size=2), 5))
    assert len(list(fl.Loader(fl.read(folder, max_record_size=1000), 5))) == 1


def test_endless_empty_records_are_read_a_piece_at_a_time(tmp_path):
    path = write_tfrecord(tmp_path / "a", [b""] * 2**16, lambda c: gzip.compress(c) * 2**13)
    assert fl.read(path, record="raw").head(3).num_rows == 3


def test_absent_features_may_not_take_gigabytes():
    schema = pa.schema((str(key), pa.int64()) for key in range(5000))
    with pytest.raises(fl.SpecError, match="mostly absent"):
        fl.decode_examples([b""] * 60_000, schema=schema)


def test_many_faults_that_later_entries_override():
    count = 20_000
    record = field(1, keys(count, field(1, b"")) + keys(count)) + example(a=1)
    schema = pa.schema([("a", pa.int64()), *((f"{k:07}", pa.int64()) for k in range(count))])
    assert fl.decode_examples([record], schema=schema)["a"].to_pylist() == [1]


@pytest.mark.parametrize("wrap", [pa.list_, lambda type: pa.struct({"a": type})])
def test_nesting(wrap):
    type = functools.reduce(lambda inner, _: wrap(inner), range(65), pa.int64())
    with pytest.raises(fl.DataError, match="nested over 64"):
        fl.statistics(fl.from_arrow({"a": pa.nulls(1, type)}))


def test_deeper_nesting_on_request(tmp_path):
    deep = functools.reduce(lambda inner, _: {"a": inner}, range(70), 1)
    pq.write_table(pa.table({"deep": [deep], "flat": [2]}), tmp_path / "a", store_schema=False)
    with pytest.raises(fl.DataError, match="max_nesting="):
        fl.read(tmp_path).to_arrow()
    assert fl.read(tmp_path, columns="flat").to_arrow().to_pydict() == {"flat": [2]}
    assert fl.read(tmp_path, max_nesting=70).to_arrow()["deep"].to_pylist() == [deep]


@pytest.mark.parametrize("layout", [fl.Dense, fl.Padded])
def test_dimensions(layout):
    with pytest.raises(fl.SpecError, match="at most 30"):
        layout(shape=[1] * 31)


def test_the_padded_size_is_adjustable():
    batch = pa.record_batch({"a": [[1] * 10, []]})
    with pytest.raises(fl.DataError, match="max_bytes="):
        fl.to_tensors(batch, {"a": fl.Padded(max_bytes=159)})
    assert fl.to_tensors(batch, {"a": fl.Padded(max_bytes=160)})["a"].shape == (2, 10)


def test_the_size_of_a_cross_is_adjustable():
    def crossed(**options):
        features = fl.Features({"c": Cross(["a", "a"], hash_buckets=9, **options)})
        return features(pa.record_batch({"a": [list(range(1025))]}))["c"]

    with pytest.raises(fl.DataError, match="max_combinations="):
        crossed()
    assert len(crossed(max_combinations=1025**2)[0]) == 1025**2


def test_a_column_beyond_32_bit_offsets_is_refused():
    half = pa.ListArray.from_arrays([0, 2**30], pa.nulls(2**30))  # Nulls take no memory.
    with pytest.raises(fl.SpecError, match="large_list"):
        fl.to_tensors(pa.table({"a": pa.chunked_array([half] * 3)}))
