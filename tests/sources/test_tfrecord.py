import gzip
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline as fl
from feedline import _native
from tests.files import checksum, example, flip, frame, write_tfrecord

RECORDS = [example(id=id) for id in range(10)]
SIZE = len(frame(RECORDS[0]))
COMPRESSIONS = {"plain": None, "gzip": gzip.compress, "zlib": zlib.compress}


def ids(data):
    return data.to_arrow()["id"].to_pylist()


def until_error(path, **options):
    """The ids that a Loader gives before it raises, and the error."""
    seen = []
    with pytest.raises(fl.DataError) as caught:
        for batch in fl.Loader(fl.read(path, **options), 1):
            seen += batch.id.tolist()
    return seen, caught.value


def test_the_documented_frames(tmp_path):
    hi = bytes.fromhex("0200000000000000 78270b34 6869 13d60856")
    (tmp_path / "f").write_bytes(hi + bytes(8) + bytes.fromhex("29039807d8ea82a2"))
    assert fl.read(tmp_path, record="raw").to_arrow().to_pydict() == {"record": [b"hi", b""]}


@pytest.mark.usefixtures("kernels")
@given(st.lists(st.binary(max_size=300) | st.binary(min_size=5000, max_size=5010), max_size=8))
def test_checksums_equal_googles(records):
    offsets = np.cumsum([0, *map(len, records)])
    data = np.frombuffer(b"".join(records), np.uint8)
    framed = _native.frame_records((data, offsets[:-1], offsets[1:]))
    assert framed.tobytes() == b"".join(map(frame, records))
    bounds, damaged, _ = _native.scan_frames(framed, 100, 1 << 30)
    assert (len(bounds), damaged) == (len(records) + 1, False)
    assert _native.damaged_frames((framed, bounds[:-1], bounds[1:])) == []


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_reads_what_tensorflow_writes(tmp_path, compression):
    tf = pytest.importorskip("tensorflow")
    with tf.io.TFRecordWriter(str(tmp_path / "misleading.csv"), compression) as writer:
        for record in RECORDS:
            writer.write(record)
    assert ids(fl.read(tmp_path)) == list(range(10))


@pytest.mark.parametrize("compress", [gzip.compress, zlib.compress])
@pytest.mark.parametrize("level", [0, 1, 5, 9])
def test_several_streams_read_as_one(tmp_path, compress, level):
    content = b"".join(map(frame, RECORDS))
    parts = (content[:40], b"", content[40:])
    (tmp_path / "f").write_bytes(b"".join(compress(part, level) for part in parts))
    assert ids(fl.read(tmp_path)) == list(range(10))


@pytest.mark.parametrize("length", [0x088B1F, 0x9C78, 0x0178])
def test_a_length_that_looks_like_compression(tmp_path, length):
    write_tfrecord(tmp_path / "f", [bytes(length)])
    assert fl.read(tmp_path, record="raw").to_arrow()["record"].to_pylist() == [bytes(length)]


def test_a_payload_of_valid_frames_is_one_record(tmp_path):
    nested = b"".join(map(frame, RECORDS)) * 100
    write_tfrecord(tmp_path / "f", [nested] * 5)
    data = fl.read(tmp_path, record="raw")
    ranks = [fl.Loader(data, 1, rank=r, world_size=5, window=1000) for r in range(5)]
    assert [batch.record[0] for loader in ranks for batch in loader] == [nested] * 5


def test_every_changed_byte_is_found_with_its_place(tmp_path):
    for offset in range(4 * SIZE, 5 * SIZE):
        flip(path := write_tfrecord(tmp_path / "f", RECORDS), offset)
        seen, error = until_error(path)
        assert seen == [0, 1, 2, 3]
        assert (error.path, error.record, error.offset) == (str(path), 4, 4 * SIZE)


def test_every_cut_is_found(tmp_path):
    content = b"".join(map(frame, RECORDS))
    for size in range(4 * SIZE + 1, 5 * SIZE):
        (tmp_path / "f").write_bytes(content[:size])
        seen, error = until_error(tmp_path)
        assert (seen, error.record, error.offset) == ([0, 1, 2, 3], 4, 4 * SIZE)
        assert "cut short" in str(error)


@pytest.mark.parametrize("compress", [gzip.compress, zlib.compress])
def test_every_cut_or_change_of_a_compressed_stream_is_found(tmp_path, compress):
    stored = compress(b"".join(map(frame, RECORDS)))
    cut = [stored[:size] for size in range(1, len(stored))]
    changed = [
        stored[:at] + bytes([stored[at] ^ 1]) + stored[at + 1 :] for at in range(10, len(stored))
    ]
    for content in [*cut, *changed, stored + b"junk"]:
        (tmp_path / "f.tfrecord").write_bytes(content)
        with pytest.raises(fl.DataError, match=r"f\.tfrecord"):
            fl.read(tmp_path).count()


def test_a_long_gzip_stream_gives_each_record_once_up_to_a_cut(tmp_path):
    random = np.random.default_rng(0)
    records = [random.bytes(500) * 3 for _ in range(2000)]
    stored = gzip.compress(b"".join(map(frame, records)))
    for size in random.integers(100, len(stored) - 20, 8):
        (tmp_path / "f").write_bytes(stored[:size])
        whole = len(zlib.decompressobj(31).decompress(stored[:size])) // len(frame(records[0]))
        with pytest.warns(fl.DataWarning):
            found = fl.read(tmp_path, record="raw", on_error="skip_record").to_arrow()
        assert found["record"].to_pylist() == records[:whole]


def test_zeros_after_a_gzip_stream_are_padding(tmp_path):
    write_tfrecord(tmp_path / "f", RECORDS, lambda content: gzip.compress(content) + bytes(100))
    assert ids(fl.read(tmp_path)) == list(range(10))


def test_records_before_a_wrong_gzip_checksum_come_first(tmp_path):
    path = write_tfrecord(tmp_path / "f", RECORDS, gzip.compress)
    flip(path, -6)
    seen, error = until_error(path)
    assert seen == list(range(10))
    assert "compressed stream is damaged" in str(error)


@pytest.mark.parametrize("compress", COMPRESSIONS.values(), ids=COMPRESSIONS)
@pytest.mark.parametrize("length", [2**29, 2**40, 2**64 - 1])
def test_a_stated_length_is_not_trusted(tmp_path, compress, length):
    head = struct.pack("<Q", length)
    content = frame(RECORDS[0]) + head + checksum(head) + b"little"
    (tmp_path / "f").write_bytes(compress(content) if compress else content)
    seen, error = until_error(tmp_path)
    assert (seen, error.record) == ([0], 1)


@pytest.mark.parametrize("compress", COMPRESSIONS.values(), ids=COMPRESSIONS)
def test_records_larger_than_a_piece_and_the_limit_on_them(tmp_path, compress):
    records = [b"a", bytes(9 << 20), b"b"]
    write_tfrecord(tmp_path / "f", records, compress)
    assert fl.read(tmp_path, record="raw").to_arrow()["record"].to_pylist() == records
    with pytest.raises(fl.DataError, match=r"record 1.*max_record_size"):
        fl.read(tmp_path, record="raw", max_record_size="8MiB").count()


def test_empty_files_have_no_rows(tmp_path):
    write_tfrecord(tmp_path / "a", [])
    write_tfrecord(tmp_path / "b", [], gzip.compress)
    assert fl.read(tmp_path).count() == 0
    assert list(fl.Loader(fl.read(tmp_path), 4, shuffle=True)) == []
    write_tfrecord(tmp_path / "c", RECORDS)
    assert ids(fl.read(tmp_path)) == list(range(10))


def test_a_file_that_changes_while_it_is_read(tmp_path):
    path = write_tfrecord(tmp_path / "f", RECORDS * 2000)
    batches = iter(fl.Loader(fl.read(path), 10, window=1600, prefetch=1))
    next(batches)
    with path.open("r+b") as file:
        file.truncate(SIZE * 10_000)
    with pytest.raises(fl.DataError, match="changed while in use"):
        list(batches)


def test_a_file_that_vanishes_is_not_skipped(tmp_path):
    write_tfrecord(tmp_path / "a", RECORDS)
    gone = write_tfrecord(tmp_path / "b", RECORDS)
    data = fl.read(tmp_path, on_error="skip_file")
    gone.unlink()
    with pytest.raises(fl.StorageError, match="/b can't be read"):
        data.count()
