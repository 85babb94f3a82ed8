"""Every stream of a compressed file is read, or its damage is reported."""

import bz2
import gzip
import lzma
import zlib

import pyarrow as pa
import pytest

import feedline as fl

CODECS = {
    "gzip": gzip.compress,
    "zlib": zlib.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda content: pa.compress(content, "zstd", asbytes=True),
}
PARTS = [
    (b"" if start else b"id,x\n") + b"".join(b"%d,7\n" % id for id in range(start, start + 1000))
    for start in (0, 1000, 2000)
]


def ids(tmp_path, content, **options):
    (tmp_path / "rows").write_bytes(content)
    return fl.read(tmp_path / "rows", **options).to_arrow()["id"].to_pylist()


@pytest.mark.parametrize("codec", CODECS)
def test_streams_in_a_row(tmp_path, codec):
    streams = map(CODECS[codec], [PARTS[0], b"", *PARTS[1:]])
    assert ids(tmp_path, b"".join(streams)) == list(range(3000))


@pytest.mark.parametrize("codec", ["gzip", "zlib", "bzip2", "xz"])
@pytest.mark.parametrize("zeros", [4, 300_000])
def test_zeros_after_each_stream(tmp_path, codec, zeros):
    content = b"".join(CODECS[codec](part) + bytes(zeros) for part in PARTS)
    assert ids(tmp_path, content) == list(range(3000))


def test_the_frames_of_pzstd(tmp_path):
    frames = map(CODECS["zstd"], PARTS)
    content = b"".join(b"P*M\x18\4\0\0\0" + len(f).to_bytes(4, "little") + f for f in frames)
    assert ids(tmp_path, content) == list(range(3000))


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("damage", ["start", "cut", "rubbish"])
def test_a_damaged_later_stream(tmp_path, codec, damage):
    first, second, third = map(CODECS[codec], PARTS)
    rest = {
        "start": bytes([second[0] ^ 1]) + second[1:] + third,
        "cut": second[:3],
        "rubbish": b"rubbish" + second + third,
    }[damage]
    with pytest.raises(fl.DataError, match=r"damaged|cut short"):
        ids(tmp_path, first + rest)


@pytest.mark.parametrize("codec", ["gzip", "zlib", "bzip2", "xz"])
def test_the_streams_before_the_damage_are_kept(tmp_path, codec):
    first, second, third = map(CODECS[codec], PARTS)
    content = first + second[:40] + bytes([second[40] ^ 16]) + second[41:] + third
    with pytest.raises(fl.DataError):
        ids(tmp_path, content)
    with pytest.warns(fl.DataWarning):
        assert ids(tmp_path, content, on_error="skip_record", max_errors=None)[:999] == [
            *range(999)
        ]
