"""Threads, files and memory are given back, however an iteration ends."""

import gc
import os
import subprocess
import sys
import textwrap
import threading
import weakref

import pyarrow as pa
import pytest

import feedline as fl
from feedline import _native
from tests.files import FORMATS, write_ids


def own_threads():
    return [thread for thread in threading.enumerate() if thread.name == "feedline"]


@pytest.fixture
def loader(tmp_path):
    gc.collect()
    assert not own_threads()
    return fl.Loader(
        fl.read(write_ids(tmp_path, [500] * 3, "tfrecord")), 4, window=2000, epochs=None
    )


def test_break(loader):
    for _ in loader:
        assert own_threads()
        break
    assert not own_threads()


def test_an_exception_in_the_loop(loader):
    with pytest.raises(KeyError):
        for batch in loader:
            batch["missing"]
    assert not own_threads()


def test_an_iterator_that_is_dropped_by_one_of_its_own_threads(loader):
    held, dropped = [], threading.Event()

    def drop(batch):
        if held:
            held.clear()
            dropped.set()
        return batch

    def first_piece_or_wait(batch):
        return [batch["id"][0].as_py() == 0 or go_on.wait()] * len(batch)

    go_on, data = threading.Event(), loader.dataset
    data = data.filter(first_piece_or_wait).map(drop, schema=data.schema)
    batches = iter(fl.Loader(data, 1, window=2000, threads=8, open_blocks=2))
    next(batches)
    held.append(batches)
    del batches
    go_on.set()
    assert dropped.wait(30)
    for thread in own_threads():
        thread.join(30)
    assert not own_threads()


def test_one_iterator_is_live_at_a_time(loader):
    with loader:
        next(older := iter(loader))
        newer = iter(loader)
        assert newer is not older
        with pytest.raises(fl.Error, match="newer one"):
            next(older)
        assert next(newer).id.tolist() == [0, 1, 2, 3]
    assert not own_threads()


def test_work_ahead_is_bounded(tmp_path):
    calls = []
    data = fl.read(write_ids(tmp_path, [20_000], "tfrecord"))
    data = data.map(lambda batch: calls.append(batch.num_rows) or batch, schema=data.schema)
    batches = iter(fl.Loader(data, 50, window=16 * 1600, threads=2))
    next(batches)
    threading.Event().wait(0.3)
    assert sum(calls) < 1000


def test_a_batch_is_not_kept_once_its_user_lets_go(loader):
    batches = iter(loader)
    gone = weakref.ref(next(batches).id)
    next(batches)
    assert gone() is None


@pytest.mark.parametrize("format", FORMATS)
def test_a_soak_with_early_breaks(tmp_path, format):
    data = fl.read(write_ids(tmp_path, [300] * 5, format, row_group_size=100))
    loader = fl.Loader(data, 16, shuffle=True, window=4000, open_blocks=3)

    def held():
        memory = pa.total_allocated_bytes(), _native.bytes_in_use()
        return len(os.listdir("/dev/fd")), threading.active_count(), memory

    list(loader)
    gc.collect()
    before = held()
    gc.disable()  # Nothing may wait for the collector.
    try:
        for epoch in range(100):
            loader.set_epoch(epoch)
            for step, batch in enumerate(loader):
                del batch
                if step == epoch % 20:
                    break
        assert held() == before
    finally:
        gc.enable()


def run_program(tmp_path, body):
    folder = write_ids(tmp_path, [20_000] * 2, "gzip")
    start = f"""
        import os, signal, threading, time
        import feedline as fl
        data = fl.read({str(folder)!r})
        loader = fl.Loader(data, 64, epochs=None, shuffle=True)
    """
    program = textwrap.dedent(start) + textwrap.dedent(body)
    return subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=60
    )


def test_exit_with_a_live_iterator(tmp_path):
    result = run_program(tmp_path, "batches = iter(loader); next(batches)")
    assert (result.returncode, result.stderr) == (0, "")


def test_ctrl_c_while_waiting_for_a_batch(tmp_path):
    body = """
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        slow = data.filter(lambda batch: time.sleep(0.01) or [False] * len(batch))
        try:
            next(iter(fl.Loader(slow, 1, window=160)))
        except KeyboardInterrupt:
            print([thread for thread in threading.enumerate() if thread.name == "feedline"])
    """
    assert run_program(tmp_path, body).stdout == "[]\n"


def test_a_fork(tmp_path):
    body = """
        batches = iter(loader)
        next(batches)
        if child := os.fork():
            os.waitpid(child, 0)
            print(len(next(batches).id))
        else:
            try:
                while True:
                    next(batches)
            except fl.Error as error:
                print("fork" in str(error), len(next(iter(loader)).id), flush=True)
    """
    assert run_program(tmp_path, body).stdout == "True 64\n64\n"


def test_no_framework_is_imported(tmp_path):
    body = """
        import sys
        next(iter(loader))
        print({"torch", "jax", "tensorflow", "ray", "pandas", "typer"} & sys.modules.keys())
    """
    assert run_program(tmp_path, body).stdout == "set()\n"


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_dataloader_worker_is_refused(loader):
    data = pytest.importorskip("torch.utils.data")

    class Wrapped(data.IterableDataset):
        def __iter__(self):
            return iter(loader)

    with pytest.raises(fl.SpecError, match="num_workers=0"):
        next(iter(data.DataLoader(Wrapped(), batch_size=None, num_workers=1)))
    assert len(next(iter(data.DataLoader(Wrapped(), batch_size=None)))["id"]) == 4
