"""Harnesses for the parsers in Python: `parsers.py TARGET [libFuzzer's arguments]`.

Only `fl.Error` may come out, and from a parser of headers the errors that its caller turns into
one. Each target sets up its files and returns the function to fuzz.
"""

import contextlib
import json
import os
import random
import struct
import sys
import tempfile
import warnings
from pathlib import Path

import atheris
import pyarrow as pa
import pyarrow.parquet as pq
from documents import edited

with atheris.instrument_imports(include=["feedline"]):
    import feedline as fl
    from feedline import features as ft
    from feedline.sources import index as index_file
    from feedline.sources.ipc import metadata as ipc_metadata
    from feedline.sources.records import riegeli
    from feedline.stats import storage
    from feedline.storage.files import IN_MEMORY, File

import seeds

ROWS = pa.table(
    {
        "id": range(60),
        "x": [0.5, None, float("nan")] * 20,
        "s": ["a", "b:1", None] * 20,
        "l": [[1, -(2**63)], [], None] * 20,
    }
)


def stored(content):
    path = Path("input").absolute()
    path.write_bytes(content)
    return File(IN_MEMORY.store, str(path), path.name, 0, len(content), path.stat().st_mtime_ns)


def ipc():
    schema = seeds.table(random.Random(0)).schema

    def parse(data):
        try:
            batches = ipc_metadata.batches_of(stored(data), schema)
        except (ValueError, struct.error):
            return
        end = 0
        for message in sorted(batches.messages):
            assert end <= message.offset < message.end <= len(data)
            assert message.rows >= 0 and message.size >= 0
            end = message.end

    return parse


def array_record():
    def parse(data):
        footer, _, postscript = data.partition(seeds.PARTING)
        start = (bytes(1024) + footer).ljust(riegeli.BLOCK + 24, b"\0")
        file = stored((start + postscript).ljust(2 * riegeli.BLOCK, b"\0"))
        try:
            found = riegeli.parse(riegeli.read_tail(file), file.size)
        except (ValueError, IndexError, OSError):  # Arrow's codecs raise the last.
            return
        for each in found.offsets, found.firsts, found.inflated:
            assert len(each) == len(found.offsets) and each[0] >= 0
            assert (each[:-1] <= each[1:]).all()

    return parse


def state():
    def loader(rank=0, world_size=1):
        data = fl.read("rows.tfrecord", columns="id")
        return fl.Loader(data, 4, shuffle=True, window=1000, rank=rank, world_size=world_size)

    running = loader()
    batches = iter(running)
    next(batches)
    sound = json.dumps(running.state_dict())
    list(batches)

    def resume(data):
        resumed = loader(world_size=1 + len(data) % 2)
        resumed.load_state_dict(edited(sound, data))
        list(resumed)

    return resume


def index():
    from feedline.cli import main

    with contextlib.suppress(SystemExit):
        sys.argv = ["feedline", "index", "rows.tfrecord"]
        main()
    path = Path("rows.tfrecord", index_file.INDEX_FILE)
    sound = path.read_text()

    def read(data):
        path.write_text(json.dumps(edited(sound, data)))
        list(fl.Loader(fl.read("rows.tfrecord", columns="id"), 16, rank=0, world_size=2))

    return read


def features():
    described = {
        "s": ft.Id(vocabulary=True),
        "l": ft.Id(hash_buckets=10),
        "x": ft.Number(fill=0, normalize="zscore"),
        "edges": ft.Number("id", boundaries=[1, 2]),
        "cross": ft.Cross(["s", "l"], hash_buckets=10),
        "sum": ft.Expr("id + 1"),
    }
    fitted = fl.Features(described).fit(ROWS)
    fitted.save("features", tensors=fitted.layout())
    path = Path("features/features.json")
    sound = path.read_text()

    def serve(data):
        path.write_text(json.dumps(edited(sound, data)))
        fl.Features.load("features").request({}, ROWS[:3].to_pydict())

    return serve


def statistics():
    fl.statistics(fl.from_arrow(ROWS), weight="id").save("sound.json")
    sound = json.dumps(json.loads(Path("sound.json").read_text()) | {"results": {}})

    def summarize(data):
        document = edited(sound, data)
        # With the old checksum, nothing behind it would be reached.
        content = {key: document.get(key) for key in ("results", "state")}
        Path("edited.json").write_text(json.dumps(document | {"sha256": storage._digest(content)}))
        fl.Statistics.load("edited.json").infer_schema()

    return summarize


def schema():
    fl.statistics(fl.from_arrow(ROWS)).infer_schema().save("sound.json")
    sound = Path("sound.json").read_text()

    def describe(data):
        Path("edited.json").write_text(json.dumps(edited(sound, data)))
        loaded = fl.Schema.load("edited.json")
        loaded.to_arrow(), loaded.layouts(), loaded.table_sizes(), loaded.select(loaded.names)

    return describe


def pipeline():
    pq.write_table(ROWS.select(["id"]), "table.parquet")
    steps = [
        {"filter": "id > 2"},
        {"sample": {"fraction": 0.9, "seed": 1}},
        {"split": {"fractions": [0.9, 0.1], "take": 0}},
        {"join": {"table": "table.parquet", "on": "id"}},
        {"select": ["id", "x", "l"]},
        {"cache": "1MiB"},
    ]
    sound = {
        "read": {"paths": ["rows.tfrecord"], "on_error": "skip", "columns": ["id", "x", "l"]},
        "steps": steps,
        "features": {"l": {"as": "id", "vocabulary": True}, "x": {"as": "number", "fill": 0}},
        "fit": True,
        "layout": {"labels": "id"},
        "loader": {"batch_size": 4, "shuffle": True, "seed": 1, "epochs": 1, "window": "1MiB"},
    }

    def load(data):
        Path("pipeline.yaml").write_text(json.dumps(edited(json.dumps(sound), data)))
        next(iter(fl.load("pipeline.yaml")), None)

    return load


def main():
    warnings.simplefilter("ignore", fl.DataWarning)
    arguments = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        with contextlib.chdir(folder):
            fl.from_arrow(ROWS).write("rows.tfrecord", format="tfrecord", compression="none")
            target = globals()[arguments[0]]()

        def attempt(data):
            with contextlib.chdir(folder), contextlib.suppress(fl.Error):
                target(data)

        atheris.Setup(arguments, attempt)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
