"""Parquet and CSV files to batches of NumPy arrays, by feedline and by hand-written loops.

Each contender returns its ways of doing the work, by name. A way gives one pass's batches.
"""

import collections
import functools
import itertools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from contenders import BUCKETS, with_raw_features
from pyarrow import csv, fs
from workloads import (
    BATCH,
    CRITEO,
    FLOATS,
    HISTORIES,
    IDS,
    PRODUCTION_FLOATS,
    PRODUCTION_IDS,
    PRODUCTION_LISTS,
    TIMELINE_ROWS,
    VERY_WIDE,
)

import feedline as fl

# Each connection is limited, so many small ranges at once arrive soonest.
RANGE_BYTES, CONNECTIONS = 4 << 20, 64
POLARS_ON_S3 = {
    "POLARS_DOWNLOAD_CHUNK_SIZE": str(RANGE_BYTES),
    "POLARS_DOWNLOAD_CHUNK_SIZE_RANDOM_ACCESS": str(RANGE_BYTES),
    "POLARS_INFLIGHT_INIT_BYTE_BUDGET": str(CONNECTIONS * RANGE_BYTES),
    "POLARS_CONCURRENCY_BUDGET": str(CONNECTIONS),
    "POLARS_ROW_GROUP_PREFETCH_SIZE": str(CONNECTIONS),
    "POLARS_MAX_CONCURRENT_SCANS": "8",
}


@dataclass(frozen=True)
class Work:
    dense: Sequence[str] = ("label", *FLOATS, *IDS)
    stacked: Sequence[str] = ()
    keyed: Sequence[str] = ()
    batch_size: int = BATCH
    raw: bool = False
    """Whether ids are to be hashed, and numbers to have their logarithm taken."""
    tsv: bool = False
    since: int | None = None

    @property
    def columns(self):
        return [*self.dense, *self.stacked, *self.keyed]


WORKS = {
    "clicks": Work(),
    "clicks_raw": Work(raw=True),
    "production": Work(["label"], PRODUCTION_FLOATS, PRODUCTION_IDS + PRODUCTION_LISTS),
    "histories": Work(["label"], keyed=HISTORIES, batch_size=128),
    "very_wide": Work(["label"], VERY_WIDE),
    "criteo": Work(raw=True, tsv=True),
    "newest_tenth": Work(since=TIMELINE_ROWS * 9 // 10),
}


def loader(files, work, **settings):
    types = dict(zip(CRITEO.names, CRITEO.types, strict=True))
    dialect = fl.Csv(delimiter="\t", header=False, names=CRITEO.names, types=types)
    data = fl.read(files, csv=dialect if work.tsv else None)
    if work.since:
        data = data.filter(f"time >= {work.since}")
    tensors = {name: fl.Dense() for name in work.dense}
    if work.stacked:
        tensors["stacked"] = fl.Stacked(work.stacked, default=0)
    if work.keyed:
        tensors["keyed"] = fl.Keyed(work.keyed)
    data = with_raw_features(data) if work.raw else data
    return fl.Loader(data, work.batch_size, tensors=tensors, **settings)


def feedline(files, work, threads=None):
    batches = loader(files, work, threads=threads)
    return {"default settings": lambda: batches}


def pyarrow(files, work, threads=None):
    pa.set_cpu_count(threads or pa.cpu_count())
    filesystem = fs.LocalFileSystem(use_mmap=True)
    if remote := isinstance(files, str):
        filesystem, files = fs.FileSystem.from_uri(files)
        pa.set_io_thread_count(CONNECTIONS)
    dataset = ds.dataset(files, format=_arrow_format(work, remote), filesystem=filesystem)
    columns, zero = {name: ds.field(name) for name in work.columns}, pa.scalar(0, pa.float32())
    columns |= {name: pc.coalesce(columns[name], zero) for name in work.stacked}
    if work.raw:
        columns |= {n: pc.log1p(pc.coalesce(columns[n].cast(zero.type), zero)) for n in FLOATS}

    def chunks():
        return dataset.to_batches(
            columns=columns,
            filter=ds.field("time") >= work.since if work.since else None,
            batch_size=8 * work.batch_size,
            fragment_readahead=max(4, pa.cpu_count()),
        )

    return _ways(chunks, work, pa.cpu_count(), hash_ids=work.raw)


def _arrow_format(work, remote):
    if work.tsv:
        return ds.CsvFileFormat(
            csv.ParseOptions(delimiter="\t", quote_char=False),
            read_options=csv.ReadOptions(column_names=CRITEO.names, block_size=4 << 20),
            convert_options=csv.ConvertOptions(column_types=CRITEO, check_utf8=False),
        )
    eager = pa.CacheOptions(hole_size_limit=1 << 20, range_size_limit=RANGE_BYTES, lazy=False)
    options = ds.ParquetFragmentScanOptions(
        pre_buffer=remote, cache_options=eager, page_checksum_verification=True
    )
    return ds.ParquetFileFormat(default_fragment_scan_options=options)


def polars(files, work, threads=None):
    if threads:
        os.environ["POLARS_MAX_THREADS"] = str(threads)
    if isinstance(files, str):
        os.environ.update(POLARS_ON_S3)
    import polars as pl

    if work.tsv:
        schema = pl.from_arrow(CRITEO.empty_table()).schema
        scan = pl.scan_csv(files, has_header=False, separator="\t", quote_char=None, schema=schema)
    elif isinstance(files, str):
        scan = _scan_s3(pl, urlsplit(files))
    else:
        scan = pl.scan_parquet(files)
    if work.since:
        scan = scan.filter(pl.col("time") >= work.since)
    scan = scan.select(work.columns).with_columns(pl.col(work.stacked).fill_null(0))
    if work.raw:
        scan = scan.with_columns(_buckets(pl), pl.col(FLOATS).cast(pl.Float32).fill_null(0).log1p())

    def chunks():
        for frame in scan.collect_batches():  # A chunk size of our own would only add copies.
            yield from frame.to_arrow().to_batches()

    return _ways(chunks, work, pl.thread_pool_size())


def _scan_s3(pl, url):
    query = dict(parse_qsl(url.query))
    options = {
        "aws_access_key_id": url.username,
        "aws_secret_access_key": url.password,
        "aws_region": query["region"],
        "aws_endpoint_url": f"http://{query['endpoint_override']}",
        "aws_allow_http": "true",
    }
    glob = f"s3://{url.hostname}{url.path}/*"
    return pl.scan_parquet(glob, storage_options=options, credential_provider=None)


def _buckets(pl):
    return (pl.col(IDS).hash() % BUCKETS).reinterpret(signed=True)


def _ways(chunks, work, threads, hash_ids=False):
    """The arrays are made in the loop itself, or ahead of it by a pool."""

    def convert(chunk):
        return _batches(_with_hashed_ids(chunk) if hash_ids else chunk, work)

    def batches(apply):
        return itertools.chain.from_iterable(apply(convert, _aligned(chunks(), work.batch_size)))

    pooled = functools.partial(_map_ahead, ThreadPoolExecutor(threads), threads)
    return {"in the loop": lambda: batches(map), "in a pool": lambda: batches(pooled)}


def _map_ahead(pool, depth, function, items):
    pending = collections.deque()
    for item in items:
        pending.append(pool.submit(function, item))
        if len(pending) > depth:
            yield pending.popleft().result()
    yield from (future.result() for future in pending)


def _aligned(chunks, size):
    """Chunks of whole batches. Only a batch that spans two chunks is copied."""
    rest = None
    for chunk in chunks:
        if rest:
            missing = size - len(rest)
            rest, chunk = pa.concat_batches([rest, chunk[:missing]]), chunk[missing:]
            if len(rest) < size:
                continue
            yield rest
        if whole := len(chunk) // size * size:
            yield chunk[:whole]
        rest = chunk[whole:]
    if rest:
        yield rest


def _with_hashed_ids(chunk):
    """By Polars, since Arrow has no hash."""
    import polars as pl

    ids = pl.from_arrow(chunk.select(IDS)).select(_buckets(pl))
    others = chunk.drop_columns(IDS)
    hashed = [column.to_numpy() for column in ids]
    return pa.record_batch(others.columns + hashed, others.column_names + IDS)


def _batches(chunk, work):
    """Each column goes to NumPy once, and batches are views of it where they can be."""
    dense = {name: chunk[name].to_numpy() for name in work.dense}
    if work.stacked:
        dense["stacked"] = chunk.select(work.stacked).to_tensor(row_major=True).to_numpy()
    keyed = [_as_lists(chunk[name]) for name in work.keyed]
    batches = []
    for start in range(0, len(chunk), work.batch_size):
        stop = min(start + work.batch_size, len(chunk))
        batch = {name: array[start:stop] for name, array in dense.items()}
        if keyed:
            batch["keyed"] = fl.KeyedArray(
                work.keyed,
                np.concatenate([values[at[start] : at[stop]] for values, at, _ in keyed]),
                np.concatenate([lengths[start:stop] for *_, lengths in keyed]),
            )
        batches.append(batch)
    return batches


def _as_lists(column):
    """Its values, offsets and lengths."""
    if not column.type.num_fields:
        return column.to_numpy(), range(len(column) + 1), np.ones(len(column), np.int32)
    offsets = column.offsets.to_numpy()
    return column.values.to_numpy(), offsets, np.diff(offsets).astype(np.int32, copy=False)


def summary(batches, work):
    """The type, size and sum of each array of a pass, to show that the contenders agree."""
    found = collections.defaultdict(list)
    for batch in batches:
        arrays = {name: batch[name] for name in work.dense}
        if work.stacked:
            arrays["stacked"] = batch["stacked"]
        if work.keyed:
            arrays |= {"values": batch["keyed"].values, "lengths": batch["keyed"].lengths}
        for name, array in arrays.items():
            # Each library has its own hash.
            total = 0 if work.raw and name in IDS else array.sum(dtype=float)
            found[f"{name} {array.dtype} {array.shape}"].append(total)
    return {name: sum(totals) for name, totals in found.items()}
