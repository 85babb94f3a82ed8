import datetime
import gzip
import os
import pickle
import resource
import signal
import subprocess
import sys
import zlib

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import feedline as fl
from feedline.cli import app
from feedline.runtime import Pool
from feedline.sources.writers import WRITERS
from tests.files import example, frame, sequence_example, write_ids

every_format = pytest.mark.parametrize("format", WRITERS)

TABLE = pa.table(
    {
        "f": pa.array([0.5, None, float("inf")], pa.float32()),
        "id": [2**53 + 1, -(2**63), None],
        "tags": pa.array([[b"a", b"\0" * 200], [], None], pa.large_list(pa.large_binary())),
        "steps": pa.array([[[1], [], None], [], None], pa.large_list(pa.large_list(pa.int64()))),
    }
)


def numbered(rows):
    return fl.from_arrow({"id": pa.array(range(rows), pa.int64())})


def ids_in(folder):
    return fl.read(folder).to_arrow()["id"].to_pylist()


integers = st.none() | st.lists(st.integers(-(2**63), 2**63 - 1), max_size=20)
blobs = st.none() | st.lists(st.binary(max_size=200), max_size=3)
floats = st.none() | st.floats(width=32, allow_nan=False)


@given(
    st.lists(st.tuples(integers, blobs, floats, st.lists(integers, max_size=3))), st.integers(0, 2)
)
def test_the_encoder_agrees_with_a_plain_one(rows, start):
    types = [
        pa.list_(pa.int64()),
        pa.list_(pa.binary()),
        pa.float32(),
        pa.list_(pa.list_(pa.int64())),
    ]
    batch = pa.record_batch(
        [pa.array([r[n] for r in rows], t) for n, t in enumerate(types)], list("ibfs")
    )

    def typed(values, kind):
        return kind if values == [] else values

    expected = [
        sequence_example(
            {"i": typed(i, int), "b": typed(b, bytes), "f": f}, s=[typed(x, int) for x in s]
        )
        for i, b, f, s in rows
    ]
    assert fl.encode_examples(batch[start:]) == expected[start:]


def test_other_types_are_widened():
    batch = pa.table(
        {
            "bool": [True],
            "small": pa.array([200], pa.uint8()),
            "day": [datetime.date(1970, 1, 3)],
            "word": pa.array(["é"]).dictionary_encode(),
            "pair": pa.array([[0.5, 2]], pa.list_(pa.float64(), 2)),
            "nothing": [None],
        }
    )
    expected = example(bool=1, small=200, day=2, word="é", pair=[0.5, 2.0], nothing=None)
    assert fl.encode_examples(batch) == [expected]
    assert fl.encode_examples(batch.select([])) == [example()]


def test_a_struct_of_feature_lists_comes_back():
    records = [sequence_example({"a": 1}, a=[[1, 2], None]), sequence_example({"a": 2})]
    batch = fl.decode_sequence_examples(records, sequence_column="lists")
    assert fl.encode_examples(batch) == records


@pytest.mark.parametrize(
    ("column", "error", "message"),
    [
        (pa.array([[1], [2, None]]), fl.DataError, "record 1, feature 'x'.*null"),
        (
            pa.array([[[1], []], [[2**63]]], pa.list_(pa.list_(pa.uint64()))),
            fl.DataError,
            "record 1.*2\\*\\*63",
        ),
        (pa.array([1.0, 1e300]), fl.DataError, "record 1.*too large"),
        (pa.array([{"a": 1}]), fl.SpecError, "struct 'x'"),
        (pa.array([[[[1]]]]), fl.SpecError, "can't hold the column 'x'"),
    ],
)
def test_what_an_example_cannot_hold_is_refused(column, error, message):
    with pytest.raises(error, match=message):
        fl.encode_examples(pa.table({"x": column}))


def test_rounding_to_32_bits_is_reported(tmp_path, recwarn):
    fl.encode_examples(pa.table({"x": [0.5, float("nan"), None]}))
    assert not recwarn
    with pytest.warns(fl.DataWarning, match=r"\['y'\] have been rounded"):
        fl.from_arrow({"x": [0.5], "y": [0.1]}).write(tmp_path / "out", format="tfrecord")


@pytest.mark.parametrize(
    ("format", "compression"), [(f, c) for f in WRITERS for c in WRITERS[f].compressions]
)
def test_round_trip(tmp_path, format, compression):
    flat = pa.table({"id": [1, None, -3], "name": ["a", "", None]})
    table = flat if format == "csv" else TABLE  # CSV holds no lists.
    [path] = fl.from_arrow(table).write(tmp_path / "out", format=format, compression=compression)
    assert fl.read(path).to_arrow().to_pydict() == table.to_pydict()
    empty = fl.from_arrow(table[:0]).write(
        tmp_path / "empty", format=format, compression=compression
    )
    assert fl.read(empty).count() == 0


@pytest.mark.parametrize("format", ["parquet", "ipc"])
def test_arrow_types_and_tags_are_kept(tmp_path, format):
    def part(word):
        return pa.record_batch(
            {
                "word": pa.array([word, None]).dictionary_encode(),
                "pair": pa.array([[0.1, 2], None], pa.list_(pa.float64(), 2)),
                "user": [{"at": datetime.datetime(2020, 1, 2, 3)}, None],
            }
        )

    parts = [fl.from_arrow(part(word)) for word in "ab"]
    fl.mix(parts).write(tmp_path / "out", format=format)
    assert fl.read(tmp_path / "out").to_arrow().to_pylist() == fl.mix(parts).to_arrow().to_pylist()
    schema = fl.Schema([{"name": "id", "type": "INT", "annotation": {"tag": ["item"]}}])
    source = write_ids(tmp_path / "ids", [2], "parquet")
    fl.read(source, schema=schema).write(tmp_path / "tagged", format=format)
    assert fl.read(tmp_path / "tagged").select(tags="item").schema.names == ["id"]


@pytest.mark.parametrize(
    ("compression", "inflate"),
    [("none", bytes), ("gzip", gzip.decompress), ("zlib", zlib.decompress)],
)
def test_tensorflow_reads_a_file_of_many_pieces(tmp_path, compression, inflate):
    tf = pytest.importorskip("tensorflow")
    data = fl.read(write_ids(tmp_path / "in", [30, 1, 500], "parquet", row_group_size=100))
    [path] = data.write(tmp_path / "out", format="tfrecord", compression=compression)
    assert inflate((tmp_path / path).read_bytes()) == b"".join(
        frame(example(id=i)) for i in range(531)
    )
    [records] = tf.data.TFRecordDataset(path, compression.upper().replace("NONE", "")).batch(999)
    parsed = tf.io.parse_example(records, {"id": tf.io.FixedLenFeature([], tf.int64)})
    assert parsed["id"].numpy().tolist() == list(range(531))


def test_tensorflow_parses_sequence_examples():
    tf = pytest.importorskip("tensorflow")
    context, lists, _ = tf.io.parse_sequence_example(
        fl.encode_examples(TABLE),
        {"tags": tf.io.RaggedFeature(tf.string)},
        {"steps": tf.io.RaggedFeature(tf.int64)},
    )
    assert context["tags"].to_list() == [[b"a", b"\0" * 200], [], []]
    assert lists["steps"].to_list() == [[[1], [], []], [], []]


class Shipping(Pool):
    """Pickles each job and result, as a cluster does."""

    def open(self, job, order):
        job = pickle.loads(pickle.dumps(job))
        for task in job.tasks():  # A first attempt, whose results are lost.
            pickle.dumps(task())
        return super().open(job, order)


@every_format
def test_files_are_cut_by_size_and_do_not_depend_on_who_encodes(tmp_path, format):
    data = fl.read(write_ids(tmp_path / "in", [40, 25], "parquet"))
    size = 50 if format == "csv" else 200  # Small numbers are shorter as text.
    local = data.write(tmp_path / "a", format=format, file_size=size, threads=1)
    with Shipping(3) as executor:
        shipped = data.write(tmp_path / "b", format=format, file_size=size, executor=executor)
    assert len(local) > 2 and ids_in(tmp_path / "a") == list(range(65))
    assert [ids_in(path) for path in local] == [ids_in(path) for path in shipped]


def test_nothing_is_replaced_unasked(tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    numbered(3).write(out, format="parquet")
    with pytest.raises(fl.SpecError, match="overwrite=True"):
        numbered(5).write(out, format="ipc")
    fl.read(out).filter("id > 0").write(out, format="ipc", overwrite=True)
    assert os.listdir(out) == ["part-00000.arrow"] and ids_in(out) == [1, 2]
    (out / "notes.md").write_text("mine")
    with pytest.raises(fl.SpecError, match=r"notes\.md"):
        numbered(5).write(out, format="ipc", overwrite=True)
    with pytest.raises(fl.SpecError, match="is a file"):
        numbered(5).write(out / "notes.md", format="ipc", overwrite=True)
    assert os.listdir(tmp_path) == ["out"] and ids_in(out) == [1, 2]


def test_a_bad_row_is_placed_in_its_file_and_leaves_the_old_output(tmp_path):
    numbered(2).write(tmp_path / "out", format="tfrecord")
    [source] = fl.from_arrow({"x": [[1]] * 70_000 + [[None]]}).write(tmp_path / "in", format="ipc")
    with pytest.raises(fl.DataError, match=r"part-00000\.arrow, record 70000, feature 'x'"):
        fl.read(source).write(tmp_path / "out", format="tfrecord", overwrite=True, file_size=1)
    assert sorted(os.listdir(tmp_path)) == ["in", "out"] and ids_in(tmp_path / "out") == [0, 1]


@every_format
def test_a_full_disk_leaves_nothing(tmp_path, format):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    data = numbered(200_000)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(fl.StorageError, match="out was not written"):
            data.write(tmp_path / "out", format=format, compression="none")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not os.listdir(tmp_path)


def test_a_kill_leaves_no_output(tmp_path):
    script = """
import os, sys, feedline as fl
os.fsync = lambda _: os.kill(os.getpid(), 9)
fl.from_arrow({"id": range(99_999)}).write(sys.argv[1], format="parquet", file_size=1)
"""
    killed = subprocess.run([sys.executable, "-c", script, tmp_path / "out"], check=False)
    assert killed.returncode == -signal.SIGKILL and not (tmp_path / "out").exists()
    with pytest.raises(fl.SpecError, match="no data file"):
        fl.read(tmp_path)
    numbered(2).write(tmp_path / "out", format="parquet")
    assert ids_in(tmp_path) == [0, 1]


def test_the_command(tmp_path):
    def convert(*arguments):
        result = CliRunner().invoke(app, ["convert", *map(str, arguments)], catch_exceptions=False)
        assert "wrote 1 file(s)" in result.output

    (tmp_path / "in.tsv").write_text("1\t2\n3\n4\t5\n")
    convert(
        tmp_path / "in.tsv",
        "--csv",
        "short_rows: pad",
        "--filter",
        "f0 < 4",
        "-o",
        tmp_path / "a",
        "--to",
        "tfrecord",
    )
    convert(tmp_path / "a", "--record", "raw", "-o", tmp_path / "b", "--to", "array_record")
    assert fl.read(tmp_path / "b").to_arrow().to_pydict() == {"f0": [1, 3], "f1": [2, None]}
