"""A full disk or a kill leaves a stored file as it was. tests/sources covers `Dataset.write`."""

import contextlib
import os
import resource
import signal

import pyarrow as pa
import pytest

import feedline as fl
from feedline.features import Id
from feedline.sources import index
from tests.files import write_ids

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def rows(version):
    return fl.from_arrow({f"column{version}": pa.array(range(50 * version))})


def features(folder, version):
    fitted = fl.Features({"id": Id(f"column{version}", vocabulary=True)}).fit(rows(version))
    return lambda: fitted.save(folder / "features")


def statistics(folder, version):
    computed = fl.statistics(rows(version))
    return lambda: computed.save(folder / "statistics.json")


def report(folder, version):
    computed = fl.statistics(rows(version))
    return lambda: computed.to_html(folder / "report.html")


def schema(folder, version):
    inferred = fl.statistics(rows(version)).infer_schema()
    return lambda: inferred.save(folder / "schema.json")


def row_counts(folder, version):
    source = fl.read(write_ids(folder, [version] * version, "tfrecord"))._branches[0].source
    grains = {file: source.format.measure(file) for file in source.files}
    return lambda: index.store(source.format, grains)


@pytest.fixture(params=["new", "replacing"])
def earlier(request):
    return request.param == "replacing"


@pytest.fixture(params=[features, statistics, report, schema, row_counts])
def write(request, tmp_path, earlier):
    if earlier:
        request.param(tmp_path, 1)()
    return request.param(tmp_path, 2)


def content(folder):
    return {path: path.is_dir() or path.read_bytes() for path in folder.rglob("*")}


@contextlib.contextmanager
def room_for(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_full_disk(tmp_path, write):
    before = content(tmp_path)
    with pytest.raises(fl.StorageError, match="was not written"), room_for(40):
        write()
    assert content(tmp_path) == before


def test_a_kill_in_the_middle(tmp_path, write):
    before = content(tmp_path)
    if not (child := os.fork()):
        try:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # The 41st byte then kills.
            with room_for(40):
                write()
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGXFSZ
    after = content(tmp_path)
    assert {path: after[path] for path in after if ".tmp" not in str(path)} == before
    write()
    assert content(tmp_path) != after
