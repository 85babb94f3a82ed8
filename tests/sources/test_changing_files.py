"""A file that changes, or a disk that fails, is never taken for damage and never costs a row."""

import os
import subprocess
import sys

import pytest

import feedline as fl
from tests.files import FORMATS, write_ids

ROWS = 6000


def two_versions(folder, format):
    """Files of one size with different rows."""
    first, second = (
        write_ids(folder / name, [ROWS], format, first, row_group_size=200) / "part-000"
        for name, first in [("data", 1_000_000), ("other", 1_010_000)]
    )
    return first, second


@pytest.mark.parametrize("on_error", ["raise", "skip_record", "skip_file"])
@pytest.mark.parametrize("how", ["renamed", "overwritten", "with its time kept"])
@pytest.mark.parametrize("format", FORMATS)
def test_a_file_that_is_replaced_during_an_epoch(tmp_path, format, how, on_error):
    old, new = two_versions(tmp_path, format)
    loader = fl.Loader(fl.read(old, on_error=on_error), 100, window=4000, prefetch=1, threads=1)
    seen = []
    with pytest.raises(fl.DataError, match="changed while in use"):
        for batch in loader:
            if not seen:
                listed = old.stat()
                old.write_bytes(new.read_bytes()) if how == "overwritten" else new.replace(old)
                if how == "with its time kept":
                    os.utime(old, ns=(listed.st_atime_ns, listed.st_mtime_ns))
            seen += batch.id.tolist()
    assert seen == list(range(1_000_000, 1_000_000 + len(seen)))


def test_a_new_owner_or_link_is_no_change(tmp_path):
    path, _ = two_versions(tmp_path, "parquet")
    data = fl.read(path)
    assert data.to_arrow().num_rows == ROWS
    path.chmod(0o400)
    os.link(path, tmp_path / "link")
    assert data.to_arrow().num_rows == ROWS


FAILING_DISK = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
long inode, countdown;
static int fails(int fd) {
  struct stat status;
  if (!inode || fstat(fd, &status) || status.st_ino != inode) return 0;
  return __sync_sub_and_fetch(&countdown, 1) == 0 && (errno = EIO);
}
ssize_t read(int fd, void* to, size_t n) {
  return fails(fd) ? -1 : ((typeof(&read))dlsym(RTLD_NEXT, "read"))(fd, to, n);
}
ssize_t pread64(int fd, void* to, size_t n, off64_t at) {
  return fails(fd) ? -1 : ((typeof(&pread64))dlsym(RTLD_NEXT, "pread64"))(fd, to, n, at);
}
ssize_t pread(int fd, void* to, size_t n, off_t at) { return pread64(fd, to, n, at); }
"""
FAIL_EACH_READ = """
import ctypes, itertools, os, sys
import feedline as fl
inode, countdown = (ctypes.c_long.in_dll(ctypes.CDLL(None), n) for n in ("inode", "countdown"))
for path in sys.argv[1:]:
    inode.value = os.stat(path).st_ino
    for failing in itertools.count(1):
        countdown.value = failing
        try:
            rows = fl.read(path, on_error="skip_record").to_arrow().num_rows
            assert rows == 600, (path, failing, rows)
        except fl.StorageError:
            pass
        if countdown.value > 0:
            break
    assert failing > 2, path
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it preloads a library")
def test_a_read_that_fails_once_is_never_skipped(tmp_path):
    library = tmp_path / "failing.so"
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", library, "-ldl"]
    subprocess.run(build, input=FAILING_DISK, text=True, check=True)
    paths = [write_ids(tmp_path / f, [600], f, row_group_size=200) / "part-000" for f in FORMATS]
    preloaded = os.environ | {"LD_PRELOAD": str(library)}
    subprocess.run([sys.executable, "-c", FAIL_EACH_READ, *paths], env=preloaded, check=True)


@pytest.mark.parametrize(
    "name", ["1.csv._COPYING_", "1.csv.crdownload", "1.csv.filepart", ".1.csv.Xa9b2"]
)
def test_a_file_that_is_being_copied(tmp_path, name):
    (tmp_path / "0.csv").write_text("x,y\n1,2\n")
    (tmp_path / name).write_text("x,y\n3,4\n")
    assert fl.read(tmp_path).count() == fl.read(tmp_path / "*").count() == 1
    assert fl.read(tmp_path / name).count() == 1


@pytest.mark.parametrize("name", ["1.csv.tmp", "1.csv.part"])
def test_a_file_that_may_be_being_copied(tmp_path, name):
    (tmp_path / "0.csv").write_text("x,y\n1,2\n")
    (tmp_path / name).write_text("x,y\n3,4\n")
    with pytest.warns(fl.DataWarning, match="still being written"):
        assert fl.read(tmp_path).count() == 1
    assert fl.read(tmp_path / f"*{name[5:]}").count() == 1
