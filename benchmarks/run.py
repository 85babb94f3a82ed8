"""Runs feedline beside its peers, and prints the ratios as Markdown.

python benchmarks/run.py                 # everything
python benchmarks/run.py clicks wide     # the rows and sections whose names start so
"""

import argparse
import functools
import importlib.util
import itertools
import json
import math
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import s3
from chart import chart
from lake import write_lake
from table_loops import WORKS
from workloads import FOLDER, files

HERE = Path(__file__).parent
ROUNDS = 3
THREADS = [count for count in (1, 2, 4, 8, 16) if count <= len(os.sched_getaffinity(0))]


def script(name, *arguments, python=sys.executable):
    """Runs a script with an empty index cache, and parses the last line that it prints."""
    with tempfile.TemporaryDirectory() as cache:
        quiet = {"TF_CPP_MIN_LOG_LEVEL": "3", "NO_GCE_CHECK": "true", "XDG_CACHE_HOME": cache}
        quiet["AWS_EC2_METADATA_DISABLED"] = "true"
        done = subprocess.run(
            [python, HERE / name, *arguments],
            env=os.environ | quiet,
            capture_output=True,
            text=True,
        )
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def measure(name, data, **arguments):
    """`data` is a workload's name, or a URL."""
    paths = data if "://" in data else files(data)
    return script("measures.py", name, json.dumps(arguments | {"files": paths}))


def installed(module):
    if not (found := importlib.util.find_spec(module)):
        print(f"- Passing over what needs {module}, which is not installed", flush=True)
    return bool(found)


def speed(contender, data, **arguments):
    return functools.partial(measure, "speed", data, contender=contender, **arguments)


def rate(result):
    return result["rows"] / result["seconds"]


def in_turns(*runs):
    """Each run's median result. A shared host's speed changes from one second to the next."""
    rounds = [[run() for run in runs] for _ in range(ROUNDS)]
    return [sorted(results, key=rate)[ROUNDS // 2] for results in zip(*rounds, strict=True)]


def versus_tf(data, work, compression=None, **settings):
    peer = speed("tf_data", data, work=work, compression=compression)
    ours = speed("feedline", data, work=work, **settings)
    return ours, "tf.data", peer, speed("read_and_check", data)


def comparisons(tfx_python):
    """For each row: feedline, the peer's name, the peer, and the machine's limit."""
    to_kjt = functools.partial(
        speed, "feedline", "clicks_parquet", work="recommender", backend="torchrec"
    )
    by_hand = ("a pyarrow loop", speed("pyarrow_loop", "clicks_parquet"))
    padded = speed("feedline", "sessions_parquet", work="padded", backend="torch")
    rows = {
        "clicks": versus_tf("clicks", "clicks"),
        "clicks, shuffled": versus_tf("clicks", "clicks", shuffle=True),
        "clicks, keys in random order": versus_tf("clicks_keys_shuffled", "clicks"),
        "clicks_gz": versus_tf("clicks_gz", "clicks", "GZIP"),
        "clicks_raw": versus_tf("clicks_raw", "clicks_raw"),
        "sessions": versus_tf("sessions", "sessions"),
        "sequences": versus_tf("sequences", "sequences"),
        "wide": versus_tf("wide", "wide"),
        "production": versus_tf("production", "production"),
        "fitting 26 vocabularies, Parquet": (
            speed("feedline_fitting", "clicks_raw_parquet"),
            "Polars or DuckDB",
            speed("sorted_counts", "clicks_raw_parquet"),
            None,
        ),
        "Parquet clicks to TorchRec": (to_kjt(), *by_hand, None),
        "Parquet clicks to TorchRec, shuffled": (to_kjt(shuffle=True), *by_hand, None),
        "Parquet sessions, padded": (
            padded,
            "pandas, by row",
            speed("pandas_rows", "sessions_parquet"),
            None,
        ),
    }

    def tfx(work):
        return lambda: script("tfx_peers.py", work, files("clicks")[0], python=tfx_python)

    if tfx_python:
        rows["records to Arrow, 1 thread"] = (
            speed("feedline_to_arrow", "clicks"),
            "tfx_bsl",
            tfx("decode"),
            None,
        )
        rows["statistics, 1 thread"] = (
            speed("feedline_statistics", "clicks", threads=1),
            "TFDV",
            tfx("statistics"),
            None,
        )
    return rows


def compare(rows):
    print("| Work | feedline | Peer | Ratio | Read and CRC | First pass | Memory |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    to_tf_data = {}
    for name, (ours, peer_name, peer, limit) in rows.items():
        mine, *others = in_turns(*filter(None, (ours, peer, limit)))
        theirs = rate(others[0])
        if peer_name == "tf.data":
            to_tf_data[name] = rate(mine) / theirs
        cells = [
            name,
            f"{rate(mine) / 1000:,.0f}",
            f"{peer_name}: {theirs / 1000:,.0f}",
            f"**{rate(mine) / theirs:.1f}×**",
            f"{rate(others[1]) / 1000:,.0f}" if limit else "",
            f"+{max(mine['first'], 0):.2f} s",
            f"{mine['peak'] >> 20} MiB",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    return to_tf_data


def batches():
    small, large = measure("rates", "clicks", setting="batch_size", values=[256, 4096])
    yield f"Batch size 256 gives {small / large:.2f} of the rows a second of 4,096"


def threads():
    for data in ("clicks", "clicks_one_file"):
        one, *more = measure("rates", data, setting="threads", values=THREADS)
        gains = ", ".join(
            f"{n} threads {each / one:.2f}×" for n, each in zip(THREADS[1:], more, strict=True)
        )
        yield f"{data}: one thread gives {one / 1000:,.0f} thousand rows a second; {gains}"


def memory():
    for pair in (("clicks_x4", "clicks_x40"), ("row_group_x2", "row_group_x20")):
        for shuffle in (False, True):
            small, large = in_turns(
                *(speed("feedline", data, work="clicks", shuffle=shuffle) for data in pair)
            )
            yield (
                f"{pair[1]}{', shuffled' * shuffle}: {large['peak'] >> 20} MiB for "
                f"{large['rows']:,} rows and {small['peak'] >> 20} MiB for a tenth, in "
                f"{large['seconds'] / small['seconds']:.1f}× the time"
            )


def start():
    for shuffle in (False, True):
        found = measure("first_batch", "clicks_x4", shuffle=shuffle)
        yield (
            f"First batch{', shuffled' * shuffle}: {found['cold']:.2f} s uncached, then "
            f"{found['start']:.2f} s; {found['resume']:.2f} s from 90% of an epoch; a state has "
            f"{found['state']} bytes"
        )


def mixing():
    settings = [
        {},
        {"shuffle": True, "shard": "file"},
        *({"shuffle": True, "shard": "rows", "open_blocks": count} for count in (16, 64, 256)),
    ]
    for each in settings:
        found = measure("mixing", "clicks_sorted", **each)
        yield (
            f"Label-sorted files, {each}: a batch's share of positives varies by "
            f"{found['spread']:.3f}, and by {found['ideal']:.3f} for random rows"
        )


def beside(title, ours, peers):
    """A line with each contender's rate, and the ratio to the better peer."""
    mine, *others = in_turns(ours, *peers.values())
    line = f"{title}: feedline {rate(mine) / 1000:,.0f} thousand rows a second"
    for name, theirs in zip(peers, others, strict=True):
        if not agree(mine, theirs):
            sys.exit(f"{title}: feedline and {name} give different results")
        line += f", {name} {rate(theirs) / 1000:,.0f}"
    return f"{line}; **{rate(mine) / max(map(rate, others)):.2f}×**" if others else line


def agree(one, other):
    ours, theirs = one.get("summary", {}), other.get("summary", {})
    return (one["rows"], ours.keys()) == (other["rows"], theirs.keys()) and all(
        math.isclose(ours[name], theirs[name], rel_tol=1e-6) for name in ours
    )


def beside_loops(title, data, work, **settings):
    def loop(contender):
        return lambda: measure("table_speed", data, contender=contender, work=work, **settings)

    peers = {"pyarrow": loop("pyarrow"), "Polars": loop("polars")}
    if not installed("polars"):
        peers = {} if WORKS[work].raw else {"pyarrow": peers["pyarrow"]}
    return beside(title, loop("feedline"), peers)


def parquet_clicks():
    yield beside_loops("clicks, Parquet", "clicks_parquet", "clicks")


def parquet_raw_clicks():
    yield beside_loops("clicks_raw, Parquet", "clicks_raw_parquet", "clicks_raw")


def parquet_production():
    yield beside_loops("production, Parquet", "production_parquet", "production")


def parquet_histories():
    yield beside_loops("histories", "histories", "histories")


def parquet_timeline():
    yield beside_loops("timeline, the newest tenth", "timeline", "newest_tenth")


def parquet_statistics():
    peers = {"DuckDB": speed("duckdb_summarize", "clicks_parquet")} if installed("duckdb") else {}
    yield beside("Statistics, Parquet", speed("feedline_statistics", "clicks_parquet"), peers)


def parquet_threads():
    # Many threads need many row groups, and a few would take long over them.
    data = "clicks_parquet_x16" if max(THREADS) > 4 else "clicks_parquet_x4"
    for count in THREADS:
        yield beside_loops(f"clicks, Parquet, threads={count}", data, "clicks", threads=count)


def csv_criteo():
    yield beside_loops("criteo", "criteo", "criteo")


def s3_timeline():
    if installed("moto"):
        with s3.served("timeline") as url:
            yield beside_loops("timeline, from S3", url, "clicks")


def s3_first_batch():
    if installed("moto"):
        with s3.served("small_files") as url:
            rounds = [
                [measure("cold_start", url, shuffle=shuffle) for shuffle in (False, True)]
                for _ in range(ROUNDS)
            ]
        in_order, shuffled = map(statistics.median, zip(*rounds, strict=True))
        yield (
            f"First batch from {len(files('small_files')):,} Parquet files on S3: "
            f"{in_order:.2f} s; shuffled {shuffled:.2f} s"
        )


def tables():
    if not all(map(installed, ("deltalake", "pyiceberg", "lance", "moto"))):
        return
    if not (folder := FOLDER / "lake").exists():
        write_lake(files("clicks_parquet_x16"), folder)
    yield f"Tables, against their files' rows a second: {script('tables.py', folder)}"
    paths = [p for name in ("files", "delta", "iceberg") for p in (folder / name).rglob("*.*")]
    with s3.served("lake", paths) as url:
        yield f"The same on S3: {script('tables.py', url)}"


def peak_memory():
    slow_trainer = {"threads": 16, "steps": 50, "step_seconds": 0.25}
    cases = {
        "3,000 columns": ("very_wide", "very_wide", {}),
        "rows sorted by length": ("histories_by_length", "histories", {}),
        "16 threads and a slow trainer": ("production_parquet_x16", "production", slow_trainer),
    }
    for name, (data, work, settings) in cases.items():
        found = measure("shuffled_peak", data, work=work, **settings)
        stopped = "" if found["finished"] else ", and stopped there"
        yield f"Peak memory, shuffled, {name}: {found['peak'] >> 20:,} MiB{stopped}"


def default_mixing():
    cases = {
        "Parquet": "by_label_parquet",
        "Parquet with one row group": "by_label_one_row_group",
        "TFRecord": "by_label_tfrecord",
        "CSV": "by_label_csv",
    }
    for name, data in cases.items():
        found = measure("mixing", data, shuffle=True)
        yield (
            f"{len(files(data))} label-sorted files of {name}: a batch's share of positives varies "
            f"by {found['spread']:.3f}, and by {found['ideal']:.3f} for random rows"
        )


def serving():
    yield f"Serving: {script('serving.py')}"
    yield f"A request with crosses, lookups and expressions: {script('rich_request.py')}"


def events():
    files("events")
    ours, slices = (
        functools.partial(script, "sequences.py", name) for name in ("feedline", "numpy")
    )
    mine, theirs = in_turns(ours, slices)
    yield (
        f"events: feedline {rate(mine) / 1000:,.0f} thousand rows a second of "
        f"{mine['entries']:,.0f} ids, NumPy slices {rate(theirs) / 1000:,.0f} of "
        f"{theirs['entries']:,.0f}; **{rate(mine) / rate(theirs):.2f}×**"
    )
    yield f"Batches by cost: {script('sequences.py', 'budget')}"
    yield f"For each step: {script('sequences.py', 'negatives')}"


def requests():
    if installed("torchrec"):
        yield f"Requests beside exploded rows: {script('sequences.py', 'requests')}"


def large_log():
    files("events_x25")
    yield f"200 million events: {script('sequences.py', 'large')}"


def trainer():
    for data in ("clicks_raw_x8", "clicks_raw_parquet_x8"):
        files(data)
        for kind, outputs in itertools.product(("python", "torch"), ("together", "apart")):
            found = script("trainer.py", kind, outputs, data)
            yield f"{data}, a {kind} step, with the columns {outputs}: {found}"
    yield f"Processor time that holds the interpreter's lock: {script('trainer.py', 'lock')}"


def gpu():
    if not shutil.which("nvidia-smi"):
        print("- Passing over what needs a GPU", flush=True)
        return
    for size in ("8192", "65536"):
        yield f"A small DLRM, in batches of {size}: {script('gpu_trainer.py', size)}"


def large_tables():
    files("words")
    for work in ("fit", "serve", "join"):
        yield f"Ten million words, {work}: {script('large_tables.py', work)}"


def ray():
    yield f"Rows a second on Ray: {script('on_ray.py')}"


def planning():
    for format in ("tfrecord", "parquet"):
        script("planning.py", format)  # This makes the files.
        yield f"Planning, {format}: {script('planning.py', format)}"


SECTIONS = [
    *(parquet_clicks, parquet_raw_clicks, parquet_production, parquet_histories, parquet_timeline),
    *(parquet_statistics, parquet_threads, csv_criteo, s3_timeline, s3_first_batch, tables),
    *(batches, threads, memory, peak_memory, start, mixing, default_mixing),
    *(events, requests, large_log, serving, trainer, gpu, large_tables, ray, planning),
]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", default=[""])
    parser.add_argument(
        "--tfx-python", help="the interpreter of an environment made from tfx-requirements.txt"
    )
    parser.add_argument("--chart", type=Path, help="draws the ratios to tf.data in this SVG file")
    arguments = parser.parse_args()
    chosen = tuple(arguments.names)
    if rows := {
        name: row
        for name, row in comparisons(arguments.tfx_python).items()
        if name.startswith(chosen)
    }:
        print(f"Thousands of rows a second, on {os.cpu_count()} cores.\n")
        ratios = compare(rows)
        if arguments.chart:
            title = f"Rows a second against tf.data, on {os.cpu_count()} cores"
            arguments.chart.write_text(chart(title, ratios))
        print()
    for section in SECTIONS:
        for line in section() if section.__name__.startswith(chosen) else ():
            print(f"- {line}", flush=True)


if __name__ == "__main__":
    main()
