"""One measurement, in a process of its own: `measures.py NAME JSON` prints a JSON result."""

import itertools
import json
import os
import re
import sys
import threading
import time
from pathlib import Path

import contenders
import numpy as np
import table_loops
from workloads import BATCH

PASSES = 3


def timed(function):
    started = time.perf_counter()
    return function(), time.perf_counter() - started


def peak_bytes():
    """Linux only. `ru_maxrss` would start at the peak of the process that started this one."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def speed(contender, **arguments):
    return fastest(*timed(lambda: getattr(contenders, contender)(**arguments)))


def table_speed(contender, files, work, threads=None):
    """With `threads` the process keeps to as many cores, lest a contender use more."""
    if threads:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])
    work = table_loops.WORKS[work]
    ways, setup = timed(lambda: getattr(table_loops, contender)(files, work, threads))

    def count(batches):
        return lambda: sum(len(batch["label"]) for batch in batches())

    best = fastest({way: count(batches) for way, batches in ways.items()}, setup)
    return best | {"summary": table_loops.summary(ways[best["way"]](), work)}


def fastest(ways, setup):
    """The best of three passes, after a first one that is reported apart."""
    results = []
    for way, run in ways.items():
        (rows, first), *later = (timed(run) for _ in range(1 + PASSES))
        best = min(seconds for _, seconds in later)
        results.append({"rows": rows, "seconds": best, "way": way, "first": setup + first - best})
    return min(results, key=lambda result: result["seconds"]) | {"peak": peak_bytes()}


def rates(files, setting, values):
    """Rows a second for each value of a setting. Taking turns evens out the noise."""
    runs = [contenders.feedline(files, "clicks", **{setting: value})[""] for value in values]
    passes = [[rows / seconds for rows, seconds in map(timed, runs)] for _ in range(50)]
    return np.median(passes, axis=0).tolist()


def first_batch(files, **settings):
    """From `read` on, at the start and at 90% of an epoch."""

    def start(state=None):
        loader = contenders.loader(files, "clicks", **settings)
        if state:
            loader.load_state_dict(state)
        next(iter(loader))
        return loader

    loader, cold = timed(start)
    for _ in itertools.islice(loader, loader.dataset.count() // BATCH * 9 // 10):
        pass
    state = loader.state_dict()
    start_seconds, resume_seconds = (
        min(timed(lambda saved=saved: start(saved))[1] for _ in range(PASSES))
        for saved in (None, state)
    )
    return {
        "cold": cold,
        "start": start_seconds,
        "resume": resume_seconds,
        "state": len(json.dumps(state)),
    }


def cold_start(files, **settings):
    return timed(lambda: next(iter(contenders.loader(files, "clicks", **settings))))[1]


def shuffled_peak(files, work, steps=None, step_seconds=0, **settings):
    """The peak over three epochs or their first steps. It stops before the machine runs short."""
    loader = table_loops.loader(files, table_loops.WORKS[work], shuffle=True, **settings)
    ceiling = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 4

    def watch():
        while peak_bytes() < ceiling:
            time.sleep(0.05)
        print(json.dumps({"peak": peak_bytes(), "finished": False}), flush=True)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
    for _ in range(3):
        for _ in itertools.islice(loader, steps):
            time.sleep(step_seconds)
    return {"peak": peak_bytes(), "finished": True}


def mixing(files, **settings):
    """How the share of positive labels varies between batches, and would if rows were random."""
    loader = contenders.loader(files, "clicks", tail="drop", **settings)
    shares = np.array([batch.label.mean() for batch in loader])
    return {"spread": shares.std(), "ideal": np.sqrt(shares.mean() * (1 - shares.mean()) / BATCH)}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
