"""Ctrl-C and the handlers of a preemption work at any moment, and so does a fork."""

import signal
import subprocess
import sys

import pytest

from tests.files import FORMATS, write_ids

STALLING = """
import signal, sys, time
import feedline as fl
from fsspec.implementations.local import LocalFileSystem

signal.signal(signal.SIGINT, signal.default_int_handler)

class Stalling(LocalFileSystem):
    stalled = False

    def _open(self, *arguments, **named):
        if Stalling.stalled:
            print("stalled", flush=True)
            time.sleep(1000)
        return super()._open(*arguments, **named)

data = fl.read(sys.argv[1], filesystem=Stalling())
"""


@pytest.mark.parametrize(
    "program",
    [
        "for _ in fl.Loader(data, 100, window=16000): Stalling.stalled = True",
        "data.schema; Stalling.stalled = True; data.to_arrow()",
    ],
)
def test_one_ctrl_c_ends_a_stalled_read(tmp_path, program):
    write_ids(tmp_path, [50_000], "parquet", row_group_size=500)
    command = [sys.executable, "-c", STALLING + program, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


PREEMPTED = """
import itertools, random, signal
import feedline as fl

data = fl.from_arrow({"id": range(3000)})
signal.signal(signal.SIGALRM, lambda *_: preempted())
for seed in range(60):
    loader, states = fl.Loader(data, 3, window=800, epochs=None), []

    def preempted():
        states.append(loader.state_dict())
        loader.report()
        loader.close()

    batches, steps = iter(loader), 0
    signal.setitimer(signal.ITIMER_REAL, random.Random(seed).uniform(0.0001, 0.01))
    try:
        for batch in batches:
            steps += 1
    except fl.Error as error:
        assert "stopped" in str(error), error
    [state] = states
    # The batch that was being handed over may or may not count.
    assert 1000 * state["epoch"] + state["step"] in (steps - 1, steps), (seed, steps, state)
"""


def test_a_handler_saves_the_state_and_closes():
    subprocess.run([sys.executable, "-c", PREEMPTED], check=True, timeout=120)


FORKING = """
import multiprocessing, sys
import feedline as fl

def read_and_write(folder, turn):
    data = fl.read(folder).select("id")
    assert sum(len(batch.id) for batch in fl.Loader(data, 64)) == 120
    data.write(f"{folder}-{turn}", format="array_record")
    assert fl.read(f"{folder}-{turn}").to_arrow()["id"].to_pylist() == list(range(120))

for folder in sys.argv[1:]:
    read_and_write(folder, "parent")
    for turn in range(2):
        child = multiprocessing.get_context("fork").Process(
            target=read_and_write, args=(folder, turn), daemon=True
        )
        child.start()
        child.join(30)
        assert child.exitcode == 0, (folder, child.exitcode)
"""


def test_reading_and_writing_before_and_after_a_fork(tmp_path):
    folders = [write_ids(tmp_path / format, [120], format) for format in FORMATS]
    subprocess.run([sys.executable, "-c", FORKING, *folders], check=True, timeout=300)
