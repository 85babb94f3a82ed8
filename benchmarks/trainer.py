"""How much a Loader disturbs the trainer that it feeds. Prints one JSON object.

trainer.py python|torch apart|together WORKLOAD
    the share of the clock for which steps of 5 ms run, given 40 tensors or Stacked and Keyed
trainer.py lock
    the share of a Loader's processor time that holds the interpreter's lock
"""

import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import contenders
from workloads import FLOATS, IDS, files

import feedline as fl
from feedline.features import Cross, Id, Number

STEP_SECONDS, STEPS, BATCH = 0.005, 400, 2048
SAMPLES_A_SECOND = 997


def python_work(repeats):
    total = 0
    for number in range(repeats):
        total += number * number


def torch_work(repeats):
    import torch

    torch.set_num_threads(1)
    weights = torch.ones(32, 32)
    for _ in range(repeats):
        torch.relu(weights @ weights)


def trainer_share(kind, outputs, data):
    """The processor time of the steps over the clock's, which a noisy host changes alike."""
    work = {"python": python_work, "torch": torch_work}[kind]

    def steps(batches, repeats):
        started, running = time.perf_counter(), 0
        for _ in itertools.islice(batches, STEPS):
            running -= time.thread_time()
            work(repeats)
            running += time.thread_time()
        return running, running / (time.perf_counter() - started)

    work(1)
    repeats = round(1000 * STEP_SECONDS * STEPS / steps(itertools.count(), 1000)[0])
    backend = "torch" if kind == "torch" else "numpy"
    settings = {"shuffle": True, "epochs": None, "backend": backend}
    settings["tensors"] = {"apart": None, "together": contenders.RECOMMENDER}[outputs]
    with contenders.loader(files(data), "clicks_raw", BATCH, **settings) as loader:
        batches = iter(loader)
        low, median, high = sorted([steps(batches, repeats)[1] for _ in range(4)][1:])
    return {"share": round(median, 3), "range": [round(low, 3), round(high, 3)]}


def load_with_crosses():
    crosses = {
        f"{one}x{other}": Cross([f"column:{one}", f"column:{other}"], hash_buckets=10**6)
        for one, other in itertools.pairwise(IDS[:11])
    }
    ids = {name: Id(hash_buckets=10**6) for name in IDS}
    features = fl.Features(ids | {name: Number(normalize="log1p") for name in FLOATS} | crosses)
    data = fl.read(files("clicks_raw_x8")).filter("I1 > 0.5").transform(features)
    loader = fl.Loader(data, 4096, tensors=features.layout(labels="label"), epochs=4, threads=1)
    started = time.process_time()
    for _ in loader:
        pass
    print(json.dumps(time.process_time() - started))


def lock_share():
    """py-spy samples whichever thread holds the lock. Starting up is left out."""
    with tempfile.NamedTemporaryFile("r") as samples:
        spy = [Path(sys.executable).with_name("py-spy"), "record", "--gil", "--nonblocking"]
        spy += ["--rate", str(SAMPLES_A_SECOND), "--format", "raw", "--output", samples.name]
        printed = subprocess.run(
            [*spy, "--", sys.executable, __file__, "load"], capture_output=True, text=True
        ).stdout
        stacks = [line.rpartition(" ") for line in samples]
    [seconds] = (float(line) for line in printed.splitlines() if line[:1].isdigit())
    loading = ("__next__ (feedline/loader", "_bootstrap (threading")
    held = sum(int(count) for stack, _, count in stacks if any(map(stack.__contains__, loading)))
    return {"share": round(held / SAMPLES_A_SECOND / seconds, 3)}


if __name__ == "__main__":
    match sys.argv[1]:
        case "load":
            load_with_crosses()
        case "lock":
            print(json.dumps(lock_share()))
        case kind:
            print(json.dumps(trainer_share(kind, *sys.argv[2:])))
