"""An S3 server on loopback, whose connections can be made to break, and an fsspec file system."""

import io
import itertools
import pickle
import time
import uuid
from collections import Counter

import boto3
import pytest
from fsspec.implementations.memory import MemoryFile, MemoryFileSystem
from pyarrow import fs
from typer.testing import CliRunner

import feedline as fl
from feedline.cli import app
from feedline.sources import index
from feedline.sources.writers import WRITERS
from feedline.storage import stores
from tests.files import FORMATS, example, write_ids, write_tfrecord
from tests.loader.ranks import flat, run
from tests.object_storage import ObjectStorage

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")


class Server(ObjectStorage):
    """Cuts the ranged reads for which `breaks` gives true."""

    def fault_for(self, request):
        if request.range:
            self.ranges.append(request.range)
            if next(self.breaks, False):
                self.broken += 1
                return "cut"
        return super().fault_for(request)


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        yield server


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(stores, "_RETRY_DELAYS", (0, 0, 0))


class Bucket:
    def __init__(self, server):
        self.name, self.server = uuid.uuid4().hex, server
        keys = {"aws_access_key_id": "key", "aws_secret_access_key": "secret"}
        self.client = boto3.client(
            "s3", "us-east-1", endpoint_url=f"http://{server.endpoint}", **keys
        )
        self.client.create_bucket(Bucket=self.name)
        # Arrow's own retries would hide the breaks.
        self.filesystem = fs.S3FileSystem(
            access_key="key",
            secret_key="secret",
            region="us-east-1",
            scheme="http",
            endpoint_override=server.endpoint,
            retry_strategy=fs.AwsStandardS3RetryStrategy(max_attempts=1),
        )

    def place(self, path):
        return self.server.s3_url(f"{self.name}/{path}"), {}

    def put(self, path, content):
        self.client.put_object(Bucket=self.name, Key=path, Body=content)

    def names(self):
        found = self.client.list_objects_v2(Bucket=self.name).get("Contents", ())
        return [each["Key"] for each in found if not each["Key"].endswith("/")]


class Memory:
    def __init__(self):
        self.name, self.filesystem = uuid.uuid4().hex, MemoryFileSystem()

    def place(self, path):
        return f"memory://{self.name}/{path}", {"filesystem": self.filesystem}

    def put(self, path, content):
        self.filesystem.pipe(f"/{self.name}/{path}", content)

    def names(self):
        return [path.removeprefix(f"/{self.name}/") for path in self.filesystem.find(self.name)]


@pytest.fixture
def bucket(server):
    server.reset()
    server.breaks, server.broken, server.ranges = iter(()), 0, []
    return Bucket(server)


@pytest.fixture(params=["s3", "fsspec"])
def store(request):
    return request.getfixturevalue("bucket") if request.param == "s3" else Memory()


def upload(store, folder, prefix="data"):
    for path in folder.iterdir():
        store.put(f"{prefix}/{path.name}", path.read_bytes())


def read(store, path="data", **options):
    url, where = store.place(path)
    return fl.read(url, **where, **options).select("id")


def write(store, data, path="out", **options):
    url, where = store.place(path)
    return data.write(url, **where, **options)


def ids(data):
    return data.to_arrow()["id"].to_pylist()


def test_a_file_system_whose_open_files_share_a_position(tmp_path, monkeypatch):
    store = Memory()
    upload(store, write_ids(tmp_path / "data", [200], "parquet"))

    def seek_and_let_others_run(file, *place):
        position = io.BytesIO.seek(file, *place)
        time.sleep(0.0005)
        return position

    monkeypatch.setattr(MemoryFile, "seek", seek_and_let_others_run)
    loader = fl.Loader(read(store), 200, shuffle=True, threads=4)
    assert sorted(next(iter(loader)).id.tolist()) == list(range(200))


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_is_read_sharded_and_resumed(store, tmp_path, format):
    upload(store, write_ids(tmp_path / "data", [12, 0, 9], format), "data/day=9")
    store.put("data/_SUCCESS", b"")
    assert ids(pickle.loads(pickle.dumps(read(store, "data/*/part-00[01]")))) == list(range(12))
    data, settings = read(store), {"batch_size": 6, "shuffle": True, "tail": "keep"}
    batches, states, _ = run(data, 2, **settings)
    assert sorted(flat(batches)) == list(range(21))
    rest = run(data, 2, states=[own[1] for own in states], **settings)[0]
    assert list(rest) == [own[1:] for own in batches]


@pytest.mark.parametrize("on_error", ["raise", "skip_record"])
@pytest.mark.parametrize("format", FORMATS)
def test_a_broken_connection_is_retried_and_never_taken_for_damage(
    bucket, tmp_path, format, on_error
):
    upload(bucket, write_ids(tmp_path / "data", [12], format))
    server = bucket.server

    def attempt(breaks):
        server.breaks = breaks
        return ids(fl.read(f"{bucket.name}/data", filesystem=bucket.filesystem, on_error=on_error))

    assert attempt(iter(())) == list(range(12))
    # Fetching ahead looks into an archive by itself, and the reader can do without that.
    requests = len(server.ranges) - 5 * (format == "zip")
    # Ranges are fetched side by side, so only counting each by itself lets its retry through.
    every_other = (server.ranges.count(server.ranges[-1]) % 2 for _ in itertools.count())
    server.ranges = []
    assert attempt(every_other) == list(range(12)) and server.broken
    for sound in sorted({0, requests // 2, requests - 2, requests - 1}):
        with pytest.raises(fl.StorageError, match="part-000 can't be read"):
            attempt(itertools.chain([False] * sound, itertools.repeat(True)))


def test_a_retry_repeats_only_the_range_that_failed(bucket, tmp_path):
    records = [example(id=id, filler=bytes(100_000)) for id in range(100)]
    bucket.put("data", write_tfrecord(tmp_path / "data", records).read_bytes())
    data = fl.read(f"{bucket.name}/data", filesystem=bucket.filesystem, record="raw")
    assert data.schema.names == ["record"]
    bucket.server.ranges, bucket.server.breaks = [], iter([False, False, True])
    assert data.to_arrow()["record"].to_pylist() == records
    assert sorted(Counter(bucket.server.ranges).values()) == [1, 1, 2]


def test_a_stored_index_saves_the_scan(bucket, tmp_path, monkeypatch):
    upload(bucket, write_ids(tmp_path / "data", [12, 9], "tfrecord"))
    result = CliRunner().invoke(app, ["index", bucket.place("data")[0]], catch_exceptions=False)
    assert f"data/{index.INDEX_FILE}" in bucket.names() and "secret" not in result.output
    monkeypatch.setattr(index, "_measure", lambda *_: pytest.fail("a file was scanned"))
    assert len(fl.Loader(read(bucket), 7, shuffle=True)) == 3


def test_an_index_is_stored_through_fsspec(tmp_path, monkeypatch):
    upload(store := Memory(), write_ids(tmp_path / "data", [12, 9], "gzip"))
    source = read(store)._branches[0].source
    index.store(source.format, {file: source.format.measure(file) for file in source.files})
    monkeypatch.setattr(index, "_measure", lambda *_: pytest.fail("a file was scanned"))
    assert len(fl.Loader(read(store), 7, shuffle=True)) == 3


@pytest.mark.parametrize("format", WRITERS)
def test_writing(store, tmp_path, format):
    data = fl.read(write_ids(tmp_path / "data", [4, 3], "parquet"))
    options = {"format": format, "compression": "gzip" if format == "tfrecord" else None}
    assert len(write(store, data, file_size=1, **options)) == 2
    assert ids(read(store, "out")) == list(range(7))
    with pytest.raises(fl.SpecError, match="overwrite=True"):
        write(store, data, **options)
    write(store, data.filter("id > 4"), overwrite=True, **options)
    assert ids(read(store, "out")) == [5, 6] and len(store.names()) == 1


def test_a_failed_write_leaves_nothing(store):
    data = fl.from_arrow({"x": [[1]] * 70_000 + [[None]] * 70_000})
    with pytest.raises(fl.DataError):
        write(store, data, format="tfrecord", file_size=1)
    assert not store.names()


def test_a_write_cut_off_while_moving_is_not_read(monkeypatch):
    store, data = Memory(), fl.from_arrow({"id": range(70_000)})
    move, calls = MemoryFileSystem.mv, itertools.count()

    def failing(*arguments, **options):
        if next(calls):
            raise ConnectionResetError
        move(*arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(fl.StorageError):
        patch.setattr(MemoryFileSystem, "mv", failing)
        write(store, data, format="ipc", file_size=1)
    with pytest.raises(fl.SpecError, match="cut off"):
        read(store, "out")
    write(store, data, format="ipc", overwrite=True)
    assert read(store, "out").count() == 70_000


@pytest.mark.parametrize("on_error", ["raise", "skip_record"])
@pytest.mark.parametrize("format", ["parquet", "tfrecord", "ipc"])
def test_an_object_that_is_replaced_by_one_of_its_size(store, tmp_path, format, on_error):
    old, new = (
        write_ids(tmp_path / str(first), [9000], format, first, row_group_size=200)
        for first in (1_000_000, 1_010_000)
    )
    upload(store, old)
    data, seen = read(store, on_error=on_error), []
    with pytest.raises(fl.DataError, match="changed while in use"):
        for batch in fl.Loader(data, 100, window=4000, prefetch=1, threads=1):
            if not seen:
                upload(store, new)
            seen += batch.id.tolist()
    assert seen == list(range(1_000_000, 1_000_000 + len(seen)))
