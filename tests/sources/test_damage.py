"""Flipped bits and cuts give feedline's own error or all the rows: no crash, and no short read.

`FEEDLINE_DAMAGED_FILES` says how many to try of each kind of file.
"""

import os
import random
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline.core.arrow.types import rewritten, with_children
from tests.files import example, write_array_record, write_ids, write_ipc, write_orc, write_zip

ROWS = 120
TABLE = pa.table(
    {
        "id": range(ROWS),
        "text": [None if i % 7 == 0 else f"wörd {i % 9}" for i in range(ROWS)],
        "list": [[i] * (i % 4) for i in range(ROWS)],
        "struct": [{"a": i / 2, "b": [str(i)]} for i in range(ROWS)],
        "category": pa.array([f"c{i % 3}" for i in range(ROWS)]).dictionary_encode(),
        "time": pa.array(range(ROWS), pa.timestamp("us", "Europe/Oslo")),
    }
)


def ipc(**options):
    return lambda path: write_ipc(path, TABLE.to_batches(40), TABLE.schema, **options)


def parquet(**options):
    return lambda path: pq.write_table(TABLE, path, row_group_size=40, **options)


def orc(**options):
    table = TABLE.drop_columns(["category"])
    return lambda path: write_orc(path, table, 40, **options)


def zipped(path):
    write_zip(path, {"a.csv": "id,text\n" + "".join(f"{id},word {id}\n" for id in range(ROWS))})


def array_record(options):
    records = [example(id=id, text=f"word {id}") for id in range(ROWS)]
    return lambda path: write_array_record(path, records, options)


WRITERS = {
    "parquet": parquet(),
    "parquet, plain": parquet(compression=None, use_dictionary=False, store_schema=False),
    "parquet, version 2 pages": parquet(compression="zstd", data_page_version="2.0"),
    "parquet, INT96": parquet(use_deprecated_int96_timestamps=True, write_page_checksum=True),
    "ipc": ipc(),
    "ipc, zstd": ipc(compression="zstd"),
    "ipc stream": ipc(stream=True),
    "ipc stream, lz4": ipc(stream=True, compression="lz4"),
    "orc": orc(),
    "orc, zstd": orc(compression="zstd", dictionary_key_size_threshold=1),
    "zip": zipped,
    "array_record": array_record("group_size:40"),
    "array_record, plain": array_record("group_size:40,uncompressed"),
}


def damaged(sound, random):
    content = bytearray(sound)
    # ArrayRecord pads with zeros, in which most places would lie.
    while not any(content[(at := random.randrange(len(content))) :][:64]):
        pass
    match random.randrange(4):
        case 0:
            del content[max(at, 1) :]
        case 1:
            content[at : at + 64] = bytes(len(content[at : at + 64]))
        case _:
            content[at] ^= 1 << random.randrange(8)
    return content


def rows_in(path):
    """By the metadata and by reading, unless there is an error or a warning."""
    counts = []
    for count in (lambda data: data.count(), lambda data: checked_rows(data.to_arrow())):
        with warnings.catch_warnings():
            warnings.simplefilter("error", fl.DataWarning)
            try:
                counts.append(count(fl.read(path)))
            except (fl.Error, fl.DataWarning):
                counts.append(None)
    return counts


def text_as_bytes(type):
    if pa.types.is_dictionary(type):
        return pa.dictionary(type.index_type, text_as_bytes(type.value_type))
    return pa.binary() if type == pa.string() else with_children(type, text_as_bytes)


def checked_rows(table):
    # Parquet's text is taken on trust, so only the structure must be sound.
    table.cast(rewritten(table.schema, text_as_bytes)).validate(full=True)
    return table.num_rows


@pytest.mark.parametrize("kind", [kind for kind in WRITERS if kind.startswith("orc")])
def test_flips_and_cuts_of_orc(tmp_path, kind):
    """In a process of its own, as Arrow's reader reads past its buffers at some damage."""
    program = "import sys, pathlib; from tests.sources.test_damage import test_flips_and_cuts as t"
    command = [sys.executable, "-c", f"{program}; t(pathlib.Path(sys.argv[1]), {kind!r})", tmp_path]
    plain = os.environ | {"LD_PRELOAD": ""}  # A sanitizer would turn the signal into an exit.
    root = Path(__file__).parents[2]
    done = subprocess.run(command, cwd=root, env=plain, capture_output=True, text=True)
    if done.returncode == -signal.SIGSEGV:
        pytest.xfail("Arrow's ORC reader has crashed, as docs/limits.md says that it can")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("kind", [kind for kind in WRITERS if not kind.startswith("orc")])
def test_flips_and_cuts(tmp_path, kind):
    WRITERS[kind](path := tmp_path / "file")
    sound = path.read_bytes()
    assert rows_in(path) == [ROWS, ROWS]
    for seed in range(int(os.environ.get("FEEDLINE_DAMAGED_FILES", 50))):
        path.write_bytes(damaged(sound, random.Random(seed)))
        assert set(rows_in(path)) <= {ROWS, None}, seed


@pytest.mark.parametrize("format", ["parquet", "ipc", "orc", "tfrecord", "gzip", "zip"])
def test_a_file_that_is_cut_short_has_a_remedy(tmp_path, format):
    path = write_ids(tmp_path, [500], format) / "part-000"
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(fl.DataError, match="Replace the file"):
        fl.read(path).to_arrow()


def test_no_batch_of_an_ipc_file_is_passed_over(tmp_path):
    table = TABLE.select(["id"])
    path = write_ipc(tmp_path / "file", table.to_batches(40), table.schema, compression="zstd")
    sound = path.read_bytes()
    for at in range(8, len(sound) - 64, 8):
        path.write_bytes(sound[:at] + bytes(64) + sound[at + 64 :])
        assert set(rows_in(path)) <= {ROWS, None}, at


@pytest.mark.parametrize(
    "nest", [lambda words: words, lambda words: pa.ListArray.from_arrays(range(41), words)]
)
def test_an_index_past_the_end_of_a_dictionary(tmp_path, nest):
    table = pa.table({"category": nest(TABLE["category"].chunk(0)[:40])})
    pq.write_table(table, path := tmp_path / "file", compression=None)
    sound, indices = path.read_bytes(), bytes([0b00100100, 0b01001001, 0b10010010])
    path.write_bytes(sound.replace(indices, b"\xff" + indices[1:], 1))
    with pytest.raises(fl.DataError, match="damaged"):
        fl.read(path).to_arrow()


def test_a_stream_that_ends_between_batches(tmp_path):
    ipc(stream=True)(path := tmp_path / "file")
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.warns(fl.DataWarning, match="may be cut short"):
        assert fl.read(path).count() == ROWS
