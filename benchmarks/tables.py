"""Tables beside their own Parquet files, in turns: `tables.py PLACE` prints the ratios.

PLACE is the folder or the URL that `lake.py` has written. A pass starts with `read`.
"""

import json
import statistics
import sys
import time

from workloads import BATCH, FLOATS, IDS

import feedline as fl

ROUNDS = 15


def rate(place):
    started = time.perf_counter()
    loader = fl.Loader(fl.read(place), BATCH, tensors=["label", *FLOATS, *IDS])
    rows = sum(len(batch.label) for batch in loader)
    return rows / (time.perf_counter() - started)


def main(place):
    folder, mark, options = place.partition("?")
    names = ["files", "delta", "iceberg", *([] if mark else ["delta_with_deletes", "lance"])]
    places = [f"{folder}/{name}{mark}{options}" for name in names]
    _, *rounds = [list(map(rate, places)) for _ in range(1 + (3 if mark else ROUNDS))]
    ratios = {
        name: round(statistics.median(rates[at] / rates[0] for rates in rounds), 2)
        for at, name in enumerate(names)
    }
    return ratios | {"files": round(statistics.median(rates[0] for rates in rounds))}


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1])))
