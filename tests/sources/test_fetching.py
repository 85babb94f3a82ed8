"""Remote files are fetched in few requests, side by side, and with little waste."""

import random
import traceback
import uuid

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline.storage import stores
from feedline.storage.fetch import ByteRange, segments_for
from tests.files import FORMATS, write_ids
from tests.loader.ranks import flat, ids_of
from tests.object_storage import FAULTS, ObjectStorage

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")


@pytest.fixture(scope="module")
def server():
    with ObjectStorage(remember=True) as server:
        yield server


@pytest.fixture(params=["s3", "http"])
def served(request, server, monkeypatch):
    """Uploads a folder's files, and gives what `read` takes for them."""
    monkeypatch.setattr(stores, "_RETRY_DELAYS", (0, 0, 0))
    monkeypatch.setattr(stores, "_STALL_SECONDS", 0.5)
    server.create_bucket(bucket := uuid.uuid4().hex)

    def upload(folder):
        keys = {f"{bucket}/data/{path.name}": path for path in sorted(folder.iterdir())}
        for key, path in keys.items():
            server.put(key, path.read_bytes())
        is_s3 = request.param == "s3"
        return server.s3_url(f"{bucket}/data") if is_s3 else list(map(server.http_url, keys))

    yield upload
    server.latency = 0
    server.reset()


def write_columns(folder, rows, row_group_size, **options):
    """Eight columns that don't compress. Returns the size of one."""
    numbers = np.random.default_rng(0).integers(2**62, size=(7, rows))
    table = pa.table([np.arange(rows), *numbers], ["id", *"abcdefg"])
    options |= {"use_dictionary": False, "compression": None}
    pq.write_table(table, folder / "a", row_group_size, **options)
    return 8 * rows


@pytest.mark.parametrize("format", FORMATS)
def test_every_format(served, tmp_path, format):
    folder = write_ids(tmp_path, [12, 9], format)
    remote, local = (fl.read(paths).select("id") for paths in (served(folder), folder))
    assert remote.to_arrow() == local.to_arrow()
    found, expected = (list(map(ids_of, fl.Loader(d, 4, shuffle=True))) for d in (remote, local))
    assert found == expected


@pytest.mark.parametrize("format", ["parquet", "tfrecord"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_request_loses_and_repeats_no_row(server, served, tmp_path, format, fault):
    data = fl.read(served(write_ids(tmp_path, [900] * 3, format, row_group_size=300)))
    loader = fl.Loader(data, 100, shuffle=True, window="16KiB")
    expected = list(map(ids_of, loader))
    server.fail(fault, times=2)
    loader.set_epoch(0)
    assert list(map(ids_of, loader)) == expected and not server._orders
    assert sorted(flat([expected])) == list(range(2700))


def test_an_address_that_is_signed_or_missing(server, tmp_path):
    server.create_bucket("web")
    server.put("web/a", (write_ids(tmp_path, [5], "csv") / "part-000").read_bytes())
    data = fl.read(server.http_url("web/a?token=hush"))
    assert data.count() == 5
    server.put("web/a", b"id,text\n")
    with pytest.raises(fl.DataError, match="changed while in use") as raised:
        data.to_arrow()
    assert "hush" not in str(raised.value)
    with pytest.raises(fl.SpecError, match="no data file matches") as raised:
        fl.read(server.http_url("web/b?token=hush"))
    assert "hush" not in str(raised.value)


def test_an_address_is_sent_as_it_is_spelled(server):
    server.create_bucket("web")
    server.put("web/day%3D9/%C3%B8%20a.csv", b"id\n1\n")
    server.reset()
    assert fl.read(server.http_url("web/day%3D9/ø a.csv?key=a%2Fb")).count() == 1
    assert {request.target for request in server.log} == {"/web/day%3D9/%C3%B8%20a.csv?key=a%2Fb"}


@pytest.mark.parametrize("filesystem", [None, fsspec.filesystem("http")])
def test_a_failure_shows_no_secret_of_an_address(server, monkeypatch, filesystem):
    monkeypatch.setattr(stores, "_RETRY_DELAYS", (0,))
    secret = "hush"
    server.create_bucket("web")
    server.put("web/a.csv", b"id\n1\n")
    url = server.http_url(f"web/a.csv?key=a%2F{secret}").replace("://", f"://me:{secret}@")
    server.fail("503", times=100)
    with pytest.raises(fl.StorageError, match=r"web/a\.csv can't be read.*503") as raised:
        fl.read(url, filesystem=filesystem).to_arrow()
    server.reset()
    assert secret not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(("user", "query"), [("me:hush@", "?key=hush"), ("hush@", "?hush")])
def test_an_address_that_is_named_twice_shows_no_secret(server, user, query):
    server.create_bucket("web")
    server.put("web/a.csv", b"id\n1\n")
    url = server.http_url(f"web/a.csv{query}").replace("://", f"://{user}")
    with pytest.raises(fl.SpecError, match="named twice") as raised:
        fl.read([url, url])
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize("url", ["s3://me:hush/hush@bucket/a", "nope://me:hush@bucket/a?key=hush"])
def test_a_url_that_can_t_be_opened_shows_no_secret(url):
    with pytest.raises(fl.SpecError, match="can't be opened") as raised:
        fl.read(url)
    assert "hush" not in str(raised.value)


def test_the_report_has_the_requests_for_a_length_and_a_state(server, served, tmp_path):
    data = fl.read(served(write_ids(tmp_path, [5000] * 2, "csv")))
    loader = fl.Loader(data, 100, shuffle=True)
    before = loader.report()["bytes_read"]
    server.reset()
    assert len(loader) == 100
    loader.load_state_dict(loader.state_dict())
    assert loader.report()["bytes_read"] - before == server.bytes_sent("GET", "*/part-*") > 0


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("columns", [["id"], ["id", "d"], ["id", *"abcdefg"]])
def test_a_pass_fetches_what_it_uses_and_reports_it(server, served, tmp_path, shuffle, columns):
    used = len(columns) * write_columns(tmp_path, 200_000, 50_000)
    loader = fl.Loader(fl.read(served(tmp_path)), 4096, tensors=columns, shuffle=shuffle)
    server.reset()
    assert sorted(flat([map(ids_of, loader)])) == list(range(200_000))
    assert used <= server.bytes_sent() < 1.1 * used
    report = loader.report()
    assert report["bytes_read"] == server.bytes_sent("GET", "*/a")
    assert server.requests("GET", "*/a").total() <= report["requests"] < 40


@pytest.mark.parametrize("format", ["tfrecord", "gzip", "csv", "zip", "jsonl", "ipc", "orc"])
def test_a_pass_fetches_other_formats_once(server, served, tmp_path, format):
    folder = write_ids(tmp_path, [60_000] * 2, format, row_group_size=20_000)
    size = sum(path.stat().st_size for path in folder.iterdir())
    list(loader := fl.Loader(fl.read(served(folder)), 4096, tensors=["id"]))
    server.reset()
    assert sum(map(len, map(ids_of, loader))) == 120_000
    # A compressed table is inflated up to its first row before the rest is fetched.
    assert server.bytes_sent() < 1.1 * size + (2**19 if format == "zip" else 2**15)


def test_row_groups_that_are_ruled_out_are_not_fetched(server, served, tmp_path):
    size = 8 * write_columns(tmp_path, 100_000, 10_000)
    data = fl.read(served(tmp_path)).filter("id >= 90000")
    server.reset()
    assert len(data.to_arrow()) == 10_000
    assert server.bytes_sent() < 0.15 * size


def test_requests_are_made_side_by_side_by_one_thread(server, served, tmp_path):
    data = fl.read(served(write_ids(tmp_path, [50] * 24, "parquet", row_group_size=50)))
    loader = fl.Loader(data, 100, threads=1)
    server.latency = 0.2
    server.reset()
    assert len(list(loader)) == 12
    assert server.most_open >= 12


def test_the_first_batch_needs_few_footers(server, served, tmp_path, monkeypatch):
    monkeypatch.setattr("feedline.sources.protocol.SAMPLED_FILES", 2)
    data = fl.read(served(write_ids(tmp_path, [50] * 200, "parquet", row_group_size=50)))
    server.reset()
    with fl.Loader(data, 10, shuffle=True, open_blocks=1, window=1000, prefetch=1) as loader:
        next(iter(loader))
    assert len(server.requests("GET")) < 100


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_resume_and_a_share_read_little_of_a_large_row_group(served, tmp_path, is_remote):
    write_columns(tmp_path, 2_000_000, 2_000_000, write_page_index=True, data_page_size=1 << 16)
    data = fl.read(served(tmp_path) if is_remote else tmp_path)

    def loader(**options):
        return fl.Loader(data, 100_000, tensors=["id"], window="4MiB", **options)

    list(first := loader())
    (resumed := loader()).load_state_dict(first.state_dict(18))
    for part in (resumed, loader(rank=7, world_size=10)):
        found = flat([map(ids_of, part)])
        assert found == list(range(found[0], found[0] + 200_000))
        assert part.report()["bytes_read"] < 0.25 * first.report()["bytes_read"]


@pytest.mark.parametrize("seed", range(30))
def test_segments_cover_the_ranges_with_little_waste(seed):
    chance, ranges, place = random.Random(seed), [], 0
    for _ in range(chance.choice([1, 5, 200])):
        place += chance.choice([0, 10, 100_000, 5_000_000])
        size = chance.choice([1, 3000, 400_000, 30_000_000])
        ranges.append(ByteRange(place, place := place + size, chance.choice([0, 8])))
    segments = segments_for(ranges, 4 << 20)
    for start, stop, _ in ranges:
        covered = (min(stop, one.stop) - max(start, one.start) for one in segments)
        assert sum(max(size, 0) for size in covered) == stop - start
    for one in segments:
        assert one.stop - one.start <= min(max(1.25 * one.used, one.used + 2**14), 4 << 20)
