"""Several ranks in one process, each on a thread."""

import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

import feedline as fl

IDS = pa.schema({"id": pa.int64()})


def ids_of(batch):
    return (batch["id"][batch["row_mask"]] if "row_mask" in batch else batch["id"]).tolist()


def on_ranks(world, work):
    """Calls `work(rank, agree)` for each rank, and gives the results or the errors."""
    barrier, slots = threading.Barrier(world, timeout=30), [None] * world

    def run(rank):
        def agree(numbers):
            slots[rank] = numbers
            barrier.wait()
            gathered = list(slots)
            barrier.wait()
            return gathered

        try:
            return work(rank, agree)
        except Exception as error:
            return error

    with ThreadPoolExecutor(world) as pool:
        return list(pool.map(run, range(world)))


def run(data, world, *, states=None, steps=None, agreeing=True, **settings):
    """Each rank's batches, its states before and after each step, and its Loader."""

    def work(rank, agree):
        loader = fl.Loader(
            data, rank=rank, world_size=world, agree=agree if agreeing else None, **settings
        )
        if states:
            loader.load_state_dict(states)
        batches, saved = [], [loader.state_dict()]
        for batch in itertools.islice(loader, steps):
            batches.append(ids_of(batch))
            saved.append(json.loads(json.dumps(loader.state_dict())))
        return batches, saved, loader

    results = on_ranks(world, work)
    for result in results:
        if isinstance(result, Exception):
            raise result
    return tuple(zip(*results, strict=True))


def flat(batches_by_rank):
    return [id for batches in batches_by_rank for batch in batches for id in batch]


def counts_of(loader):
    """Its report, without what depends on the way of reading."""
    return loader.report() | dict.fromkeys(["seconds", "requests", "bytes_read"])
