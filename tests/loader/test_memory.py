"""Memory follows the window, whatever the shape of the data and the number of threads."""

import json
import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak from /proc")

SLOW_TRAINER = """
import itertools, json, re, sys, time, feedline as fl

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) >> 10

data, options = fl.read(sys.argv[1]), json.loads(sys.argv[2])
layout = {"wide": fl.Stacked(data.schema.names), "h": fl.Padded(length=256), "text": None}
name, before = options.pop("output"), peak()
options |= {"tensors": {name: layout[name]}} if layout[name] else {"backend": "arrow"}
batches = iter(fl.Loader(data, 256, window="8MiB", **options))
next(batches)
spent = -1
while time.process_time() - spent > 0.02:  # Until all that may be made ahead has been.
    spent = time.process_time()
    time.sleep(0.3)
for _ in itertools.islice(batches, 1500):
    pass
print(peak() - before)
"""


def growth(folder, table, output, threads=2, shuffle=True):
    """In MiB, over 16 files that are all that table."""
    pq.write_table(table, folder / "0")
    for number in range(1, 16):
        os.link(folder / "0", folder / str(number))
    options = json.dumps({"output": output, "threads": threads, "shuffle": shuffle})
    command = [sys.executable, "-W", "ignore", "-c", SLOW_TRAINER, folder, options]
    return int(subprocess.check_output(command))


def lists(lengths):
    splits = np.cumsum([0, *lengths], dtype=np.int32)
    return pa.table({"h": pa.ListArray.from_arrays(splits, np.ones(splits[-1], np.int64))})


@pytest.mark.parametrize("shuffle", [False, True])
def test_many_columns(tmp_path, shuffle):
    numbers = np.random.default_rng(0).random((200, 32_768), np.float32)
    table = pa.table(list(numbers), list(map(str, range(200))))
    assert growth(tmp_path, table, "wide", shuffle=shuffle) < 200


def test_rows_sorted_by_length(tmp_path):
    assert growth(tmp_path, lists([5000] * 500 + [1] * 49_500), "h") < 200


def test_many_threads_and_batches_that_outweigh_their_rows(tmp_path):
    assert growth(tmp_path, lists([20] * 65_536), "h", threads=16) < 200


def test_long_texts_in_a_dictionary(tmp_path):
    assert growth(tmp_path, pa.table({"text": ["a" * 20_000, "b" * 20_000] * 5000}), "text") < 200
