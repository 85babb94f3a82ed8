"""Times the Ray datasource and executor on a cluster of one machine. Prints one JSON object."""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")

import contenders
import ray
from workloads import files, write_records

import feedline as fl
from feedline.integrations.ray import RayExecutor, to_ray

PEER_ROWS = 2000  # A file. Ray's own reader is too slow for more.


def rate(run):
    """The best of three passes, after one that starts the workers."""
    rates = []
    for _ in range(4):
        started = time.perf_counter()
        rates.append(run() / (time.perf_counter() - started))
    return max(rates[1:])


def consumed(dataset):
    return sum(map(len, dataset.iter_batches(batch_size=None, batch_format="pyarrow")))


def main(folder):
    small = [str(folder / Path(path).name) for path in files("clicks")]
    for path, part in zip(files("clicks"), small, strict=True):
        write_records(part, fl.read(path, record="raw").head(PEER_ROWS)["record"].to_pylist())
    ray.init(include_dashboard=False, log_to_driver=False)
    ray.data.DataContext.get_current().enable_progress_bars = False
    large, results = files("clicks_x4"), {}
    results["read_tfrecords"] = rate(lambda: consumed(ray.data.read_tfrecords(small)))
    results["datasource, same part"] = rate(lambda: consumed(to_ray(fl.read(small))))
    results["datasource"] = rate(lambda: consumed(to_ray(fl.read(large))))
    for place, executor in [("threads", None), ("executor", RayExecutor())]:
        [run] = contenders.feedline(large, "clicks", shuffle=True, executor=executor).values()
        results[f"Loader, {place}"] = rate(run)
        started = time.process_time()
        rows = run()
        results[f"Loader, {place}: rows a CPU second here"] = rows / (time.process_time() - started)
        results[f"statistics, {place}"] = rate(
            lambda executor=executor: (
                fl.statistics(fl.read(files("clicks")), executor=executor).num_rows
            )
        )
    print(json.dumps({name: round(value) for name, value in results.items()}), file=sys.__stdout__)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        # Without this file, Ray's head asks clouds' metadata addresses where it runs.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ["HOME"] = home
        main(Path(home))
