"""Each way of doing a workload. Given the files, it returns passes to time, by name.

A pass goes from files to finished tensors and returns the number of rows.
"""

import functools
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.parquet as pq
from workloads import (
    BATCH,
    FLOATS,
    IDS,
    PRODUCTION_FLOATS,
    PRODUCTION_IDS,
    PRODUCTION_LISTS,
    SESSION_LISTS,
    SESSION_SCALARS,
    WIDE_READ,
)

import feedline as fl
from feedline.features import Id, Number

BUCKETS = 10**6

DENSE_CLICKS = {name: fl.Dense() for name in ["label", *FLOATS, *IDS]}
RECOMMENDER = {"dense": fl.Stacked(FLOATS), "sparse": fl.Keyed(IDS), "label": fl.Dense()}
SCALARS = {name: fl.Dense() for name in SESSION_SCALARS}
TENSORS = {
    "clicks": DENSE_CLICKS,
    "clicks_raw": DENSE_CLICKS,
    "sessions": SCALARS | {name: fl.Ragged() for name in SESSION_LISTS},
    "sequences": SCALARS | {name: fl.Ragged() for name in SESSION_LISTS},
    "wide": {name: fl.Dense(default=0) for name in WIDE_READ},
    "production": {
        "dense": fl.Stacked(PRODUCTION_FLOATS, default=0),
        "sparse": fl.Keyed(PRODUCTION_IDS + PRODUCTION_LISTS),
        "label": fl.Dense(),
    },
    "recommender": RECOMMENDER,
    "padded": SCALARS | {name: fl.Padded(length=50) for name in SESSION_LISTS},
}


def with_raw_features(data):
    ids = {name: Id(hash_buckets=BUCKETS) for name in IDS}
    return data.transform(fl.Features(ids | {name: Number(normalize="log1p") for name in FLOATS}))


def loader(files, work, batch_size=BATCH, tensors=None, **settings):
    data = fl.read(files)
    if work == "clicks_raw":
        data = with_raw_features(data)
    return fl.Loader(data, batch_size, tensors=tensors or TENSORS[work], **settings)


def feedline(files, work, **settings):
    batches = loader(files, work, **settings)
    name = WIDE_READ[0] if work == "wide" else "label"
    return {"": lambda: sum(len(batch[name]) for batch in batches)}


def feedline_to_arrow(files):
    """Records that are in memory already, as tfx_bsl is given them."""
    records = fl.read(files, record="raw").to_arrow()["record"].to_pylist()
    batches = [records[start : start + BATCH] for start in range(0, len(records), BATCH)]
    return {"": lambda: sum(fl.decode_examples(batch).num_rows for batch in batches)}


def feedline_statistics(files, threads=None):
    return {"": lambda: fl.statistics(fl.read(files), threads=threads).num_rows}


def duckdb_summarize(files):
    import duckdb

    query = f"summarize from read_parquet({files})"
    return {"": lambda: duckdb.sql(query).to_arrow_table()["count"][0].as_py()}


def feedline_fitting(files):
    data = fl.read(files)
    features = fl.Features({name: Id(vocabulary=True) for name in IDS})
    return {"": lambda: features.fit(data) and data.count()}


def sorted_counts(files):
    """What a vocabulary is made of, from Polars and from DuckDB."""
    import duckdb
    import polars as pl

    rows = sum(pq.read_metadata(file).num_rows for file in files)

    def by_polars():
        scan = pl.scan_parquet(files)
        counts = (scan.group_by(name).len().sort("len", name, descending=True) for name in IDS)
        return pl.collect_all(counts) and rows

    def by_duckdb():
        table = duckdb.read_parquet(files)
        for name in IDS:
            counts = table.aggregate(f"{name}, count(*) as n", name)
            counts.order(f"n desc, {name} desc").to_arrow_table()
        return rows

    return {"Polars": by_polars, "DuckDB": by_duckdb}


def read_and_check(files):
    """The machine's limit: reading, inflating and checksums, a thread to a file, and no more."""
    source = fl.read(files)._branches[0].source

    def count(file):
        spans = source.format.whole(file)
        return sum(len(check()[0]) for span in spans for check in source.format.payloads(span))

    threads = ThreadPoolExecutor(os.cpu_count())
    return {"": lambda: sum(threads.map(count, source.files))}


def _tf_parser(tf, work):
    def scalar(dtype, **default):
        return tf.io.FixedLenFeature([], dtype, **default)

    numbers = {"label": scalar(tf.int64)} | dict.fromkeys(FLOATS, scalar(tf.float32))
    context = dict.fromkeys(SESSION_SCALARS, scalar(tf.int64))
    lists = {
        n: tf.io.RaggedFeature(tf.float32 if n == "dwell" else tf.int64) for n in SESSION_LISTS
    }

    def sequences(records):
        scalars, steps, _ = tf.io.parse_sequence_example(records, context, lists)
        return scalars | steps

    def raw(records):
        found = tf.io.parse_example(records, numbers | dict.fromkeys(IDS, scalar(tf.string)))
        hashed = {name: tf.strings.to_hash_bucket_fast(found[name], BUCKETS) for name in IDS}
        return found | hashed | {name: tf.math.log1p(found[name]) for name in FLOATS}

    wide_specs = (
        dict.fromkeys(["label", *PRODUCTION_IDS], scalar(tf.int64))
        | dict.fromkeys(PRODUCTION_FLOATS, scalar(tf.float32, default_value=0.0))
        | dict.fromkeys(PRODUCTION_LISTS, tf.io.RaggedFeature(tf.int64))
    )

    def production(records):
        found = tf.io.parse_example(records, wide_specs)
        lists = [found[name] for name in PRODUCTION_LISTS]
        ones = tf.ones(len(PRODUCTION_IDS) * tf.size(records), tf.int32)
        return {
            "dense": tf.stack([found[name] for name in PRODUCTION_FLOATS], axis=1),
            "ids": tf.concat([*map(found.get, PRODUCTION_IDS), *(one.values for one in lists)], 0),
            "lengths": tf.concat([ones, *(one.row_lengths() for one in lists)], 0),
            "label": found["label"],
        }

    specs = {
        "clicks": numbers | dict.fromkeys(IDS, scalar(tf.int64)),
        "sessions": context | lists,
        "wide": dict.fromkeys(WIDE_READ, scalar(tf.int64, default_value=0)),
    }
    special = {"sequences": sequences, "clicks_raw": raw, "production": production}
    return special.get(work) or (lambda records: tf.io.parse_example(records, specs[work]))


def tf_data(files, work, compression=None):
    """Batched before parsing, and read in three ways, of which the best counts."""
    import tensorflow as tf

    auto, parse = tf.data.AUTOTUNE, _tf_parser(tf, work)
    records = functools.partial(
        tf.data.TFRecordDataset, compression_type=compression, buffer_size=8 << 20
    )
    ways = {
        "sequential": records(files).batch(BATCH).map(parse, auto),
        "parallel reads": records(files, num_parallel_reads=auto).batch(BATCH).map(parse, auto),
        "interleave": tf.data.Dataset.from_tensor_slices(files).interleave(
            lambda file: records(file).batch(BATCH).map(parse), len(files), num_parallel_calls=auto
        ),
    }
    name = WIDE_READ[0] if work == "wide" else "label"

    def count(dataset):
        return sum(batch[name].shape[0] for batch in dataset)

    return {way: functools.partial(count, dataset.prefetch(auto)) for way, dataset in ways.items()}


def pyarrow_loop(files):
    """What one would write by hand, with and without Arrow's threads."""
    import torch
    from torchrec import KeyedJaggedTensor

    def count(use_threads):
        rows = 0
        for file in files:
            for batch in pq.ParquetFile(file).iter_batches(BATCH, use_threads=use_threads):
                values = torch.from_numpy(np.concatenate([batch[name].to_numpy() for name in IDS]))
                KeyedJaggedTensor(IDS, values, lengths=torch.ones(len(values), dtype=torch.int32))
                torch.from_numpy(np.stack([batch[name].to_numpy() for name in FLOATS], axis=1))
                rows += len(torch.from_numpy(batch["label"].to_numpy().copy()))
        return rows

    return {"threads": lambda: count(True), "no threads": lambda: count(False)}


def pandas_rows(files):
    """A map-style dataset over a DataFrame that pads row by row, as Transformers4Rec's does."""
    import pandas as pd
    import torch

    def padded(values):
        values = torch.tensor(values[:50])
        return torch.nn.functional.pad(values, (0, 50 - len(values)))

    class Rows(torch.utils.data.Dataset):
        def __init__(self):
            self.frame = pd.read_parquet(files[0])  # One file is enough to time it.

        def __len__(self):
            return len(self.frame)

        def __getitem__(self, index):
            row = self.frame.loc[index]
            return {n: row[n] for n in SESSION_SCALARS} | {n: padded(row[n]) for n in SESSION_LISTS}

    return {"": lambda: sum(len(b["label"]) for b in torch.utils.data.DataLoader(Rows(), BATCH))}
