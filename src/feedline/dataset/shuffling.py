"""Shuffling all rows, of any number: they are sorted by random keys, on disk if need be."""

import itertools
import math
import tempfile
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from feedline.core.arrow.batches import take
from feedline.core.arrow.joining import one_batch
from feedline.runtime import randomness
from feedline.sources.blocks import PIECE_BYTES

HELD_BYTES = 128 << 20
"""Of rows at a time. Sorting them takes three times as much."""

_BUCKETS = 256


def shuffled(batches: Iterable[pa.RecordBatch], seed: int) -> Generator[pa.RecordBatch, None, None]:
    """The order depends on the seed and the number of rows alone."""
    for batch in _by_key(_with_keys(batches, randomness.key("shuffle all", seed)), 56):
        rows = math.ceil(batch.num_rows / math.ceil(batch.nbytes / PIECE_BYTES))
        batch = batch.remove_column(0)
        yield from (batch.slice(start, rows) for start in range(0, batch.num_rows, rows))


def _with_keys(batches: Iterable[pa.RecordBatch], salt: int) -> Iterator[pa.RecordBatch]:
    """The keys come first. No two are equal."""
    rows = 0
    for batch in batches:
        keys = randomness.mixed(np.arange(rows, rows + batch.num_rows), salt)
        rows += batch.num_rows
        yield batch.add_column(0, "", pa.array(keys))


def _by_key(batches: Iterator[pa.RecordBatch], shift: int) -> Iterator[pa.RecordBatch]:
    """The keys differ only from the byte at `shift` down, by which they go into buckets."""
    run, is_all = _sorted_run(batches)
    if is_all:
        yield from [run] if run is not None else []
        return
    with tempfile.TemporaryDirectory(prefix="feedline-") as folder:
        paths: list[Path] = []
        while run is not None:
            paths.append(Path(folder, str(len(paths))))
            _spill(run, shift, paths[-1])
            del run
            run, _ = _sorted_run(batches)
        for bucket in range(_BUCKETS):
            yield from _by_key((_part(path, bucket) for path in paths), shift - 8)


def _sorted_run(batches: Iterator[pa.RecordBatch]) -> tuple[pa.RecordBatch | None, bool]:
    """The next rows that fit in memory, and whether they are known to be the last."""
    held, size, is_full = [], 0, False
    for batch in filter(len, batches):
        held.append(batch)
        size += batch.nbytes
        if is_full := size > HELD_BYTES and len(held) > 1:
            break
    if not held:
        return None, True
    joined = one_batch(held)
    held.clear()
    return take(joined, np.argsort(joined.column(0).to_numpy())), not is_full


def _spill(run: pa.RecordBatch, shift: int, path: Path) -> None:
    buckets = run.column(0).to_numpy() >> np.uint64(shift) & np.uint64(_BUCKETS - 1)
    starts = np.searchsorted(buckets, np.arange(_BUCKETS + 1, dtype=np.uint64)).tolist()
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_file(file, run.schema) as writer:
        for start, stop in itertools.pairwise(starts):
            writer.write_batch(run.slice(start, stop - start))


def _part(path: Path, bucket: int) -> pa.RecordBatch:
    with pa.OSFile(str(path)) as file:
        return pa.ipc.open_file(file).get_batch(bucket)
