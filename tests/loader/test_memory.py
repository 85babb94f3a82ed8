"""Memory follows the window, whatever the shape of the data and the number of threads."""

import json
import os
import platform
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")

PRELUDE = """
import itertools, json, re, sys, time, feedline as fl

def memory(kind):
    return int(re.search(kind + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10
"""
SLOW_TRAINER = """
data, options = fl.read(sys.argv[1]), json.loads(sys.argv[2])
layout = {"wide": fl.Stacked(data.schema.names), "h": fl.Padded(length=256), "text": None}
name, before = options.pop("output"), memory("VmHWM")
options |= {"tensors": {name: layout[name]}} if layout[name] else {"backend": "arrow"}
batches = iter(fl.Loader(data, 256, window="8MiB", **options))
next(batches)
spent = -1
while time.process_time() - spent > 0.02:  # Until all that may be made ahead has been.
    spent = time.process_time()
    time.sleep(0.3)
for _ in itertools.islice(batches, 1500):
    pass
print(memory("VmHWM") - before)
"""
ONE_LARGE_BATCH = """
data, before = fl.read(sys.argv[1]), memory("VmHWM")
tensors = {"x": fl.Stacked(data.schema.names)}
[batch] = fl.Loader(data, data.count(), tensors=tensors, shuffle=True, window="512MiB")
print(memory("VmHWM") - before)
"""
AFTER_A_LARGE_WINDOW = """
data, before = fl.read(sys.argv[1]), memory("VmRSS")
tensors = {"x": fl.Stacked(data.schema.names)}
for _ in fl.Loader(data, 256, tensors=tensors, shuffle=True, window="1GiB", open_blocks=1024):
    pass
print(memory("VmRSS") - before)
"""


def measured(script, folder, table, *arguments, files=16):
    """In MiB, over files that are all that table."""
    pq.write_table(table, folder / "0")
    for number in range(1, files):
        os.link(folder / "0", folder / str(number))
    command = [sys.executable, "-W", "ignore", "-c", PRELUDE + script, folder, *arguments]
    return int(subprocess.check_output(command))


def growth(folder, table, output, threads=2, shuffle=True):
    options = json.dumps({"output": output, "threads": threads, "shuffle": shuffle})
    return measured(SLOW_TRAINER, folder, table, options)


def floats(columns, rows):
    numbers = np.random.default_rng(0).random((columns, rows), np.float32)
    return pa.table(list(numbers), list(map(str, range(columns))))


def lists(lengths):
    splits = np.cumsum([0, *lengths], dtype=np.int32)
    return pa.table({"h": pa.ListArray.from_arrays(splits, np.ones(splits[-1], np.int64))})


@pytest.mark.parametrize("shuffle", [False, True])
def test_many_columns(tmp_path, shuffle):
    assert growth(tmp_path, floats(200, 32_768), "wide", shuffle=shuffle) < 200


def test_a_shuffled_matrix_is_not_copied_whole(tmp_path):
    rows_and_matrix = 2 * 256
    assert measured(ONE_LARGE_BATCH, tmp_path, floats(1024, 4096)) < rows_and_matrix + 200


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="others have their own rules")
def test_buffers_beyond_those_kept_go_back_to_the_system(tmp_path):
    assert measured(AFTER_A_LARGE_WINDOW, tmp_path, floats(200, 32_768), files=36) < 384 + 150


def test_rows_sorted_by_length(tmp_path):
    assert growth(tmp_path, lists([5000] * 500 + [1] * 49_500), "h") < 200


def test_many_threads_and_batches_that_outweigh_their_rows(tmp_path):
    assert growth(tmp_path, lists([20] * 65_536), "h", threads=16) < 200


def test_long_texts_in_a_dictionary(tmp_path):
    assert growth(tmp_path, pa.table({"text": ["a" * 20_000, "b" * 20_000] * 5000}), "text") < 200
