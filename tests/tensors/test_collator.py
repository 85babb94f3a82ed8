"""`assemble` against plain Python."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl
from feedline.core.needs import Need
from feedline.tensors.collator import Collator
from feedline.tensors.layouts import needs, resolve

INTS = st.integers(-(2**31), 2**31 - 1)
FLOATS = st.floats(width=16, allow_nan=False)
WORDS = st.binary(max_size=3)
COLUMNS = {
    "int": (pa.int64(), INTS),
    "small": (pa.int32(), INTS),
    "float": (pa.float64(), FLOATS),
    "flag": (pa.bool_(), st.booleans()),
    "word": (pa.binary(), WORDS),
    "pair": (pa.list_(pa.float32(), 2), st.lists(FLOATS, min_size=2, max_size=2)),
    "triple": (pa.large_list(pa.int64()), st.lists(INTS, min_size=3, max_size=3)),
    "ids": (pa.list_(pa.int32()), st.lists(INTS, max_size=5)),
    "words": (pa.large_list(pa.binary()), st.lists(WORDS, max_size=3)),
    "steps": (
        pa.large_list(pa.list_(pa.int64())),
        st.lists(st.lists(INTS, max_size=3), max_size=3),
    ),
}
SCHEMA = pa.schema({name: type for name, (type, _) in COLUMNS.items()})
ROWS = st.fixed_dictionaries({name: st.none() | some for name, (_, some) in COLUMNS.items()})
TENSORS = {
    "int": fl.Dense(default=-1),
    "word": fl.Dense(default="?"),
    "small": fl.Dense(dtype="int64", default=-2),
    "triple": fl.Dense(shape=[3], default=[1, 2, 3]),
    "stacked": fl.Stacked(["float", "pair", "int", "flag"], default=0.5),
    "nested": {
        "last": fl.Padded("ids", length=3, keep="last", pad_side="left", pad=9, lengths="n"),
        "grid": fl.Padded("steps", shape=[None], pad=-1, mask="mask"),
        "words": fl.Padded(pad=b"-"),
    },
    "steps": fl.Ragged(),
    "words": fl.Ragged(),
    "ids": fl.VarLen(),
    "cells": fl.VarLen("steps", steps=True),
    "keyed": fl.Keyed(["int", "ids", "steps", "small"], weights={"ids": "ids"}),
}


def listed(value):
    if isinstance(value, list):
        return [item for part in value for item in listed(part)]
    return [] if value is None else [value]


def padded(items, size, pad):
    return items + [pad] * (size - len(items))


def as_float32(values):
    return np.array(values, np.float32).tolist()


def check(batch, real, size):
    def fixed(name, default, zero):
        return padded([default if row[name] is None else row[name] for row in real], size, zero)

    def lists(name):
        return padded([row[name] or [] for row in real], size, [])

    assert list(batch) == list(TENSORS)
    assert batch["int"].tolist() == fixed("int", -1, 0)
    assert batch["small"].tolist() == fixed("small", -2, 0)
    assert batch["word"].tolist() == fixed("word", b"?", b"")
    assert batch["triple"].tolist() == fixed("triple", [1, 2, 3], [0, 0, 0])
    columns = [fixed(name, 0.5, 0) for name in ("float", "int", "flag")]
    columns.insert(1, fixed("pair", [0.5, 0.5], [0, 0]))
    assert batch["stacked"].shape == (size, 5)
    assert batch["stacked"].tolist() == [
        as_float32(listed([*row])) for row in zip(*columns, strict=True)
    ]

    ids, words, steps, nested = lists("ids"), lists("words"), lists("steps"), batch["nested"]
    assert nested["last"].tolist() == [([9] * 3 + row)[-3:] for row in ids]
    assert nested["n"].tolist() == [min(len(row), 3) for row in ids]
    longest = max(map(len, words), default=0)
    assert nested["words"].tolist() == [padded(row, longest, b"-") for row in words]
    tall = max(map(len, steps), default=0)
    wide = max((len(step) for row in steps for step in row), default=0)
    grid = [padded(row, tall, []) for row in steps]
    assert nested["grid"].tolist() == [[padded(step, wide, -1) for step in row] for row in grid]
    assert nested["mask"].tolist() == [
        [padded([True] * len(step), wide, False) for step in row] for row in grid
    ]

    assert batch["steps"].to_list() == steps
    assert batch["words"].to_list() == words
    assert batch["ids"].values.tolist() == listed(ids)
    assert batch["ids"].indices.tolist() == [
        [r, i] for r, row in enumerate(ids) for i in range(len(row))
    ]
    assert batch["cells"].dense_shape.tolist() == [size, tall, wide]
    assert batch["cells"].indices.tolist() == [
        [r, s, i]
        for r, row in enumerate(steps)
        for s, step in enumerate(row)
        for i in range(len(step))
    ]

    keyed = batch["keyed"]
    by_key = [padded([listed(row[key]) for row in real], size, []) for key in keyed.keys]
    assert keyed.stride == size
    assert keyed.values.tolist() == listed(by_key)
    assert keyed.lengths.tolist() == [len(row) for rows in by_key for row in rows]
    assert keyed.length_per_key == [len(listed(rows)) for rows in by_key]
    assert keyed.weights.tolist() == as_float32(
        [
            id if key == "ids" else 1
            for key, rows in zip(keyed.keys, by_key, strict=True)
            for id in listed(rows)
        ]
    )


@settings(max_examples=120)
@given(
    st.lists(st.lists(ROWS, max_size=6), min_size=1, max_size=4),
    st.integers(1, 7),
    st.booleans(),
    st.data(),
)
def test_assemble_equals_plain_python(pieces, batch_size, pad, data):
    collator = Collator(SCHEMA, TENSORS)
    everything = [row for piece in pieces for row in piece]
    whole = pa.RecordBatch.from_pylist(everything, SCHEMA)
    starts = np.cumsum([0, *map(len, pieces)])
    prepared = [collator.prepare(whole.slice(starts[i], len(p))) for i, p in enumerate(pieces)]
    assert list(map(len, prepared)) == list(map(len, pieces))
    if everything and data.draw(st.booleans()):
        indices = st.lists(st.integers(0, len(everything) - 1), max_size=20)
        rows = np.array(data.draw(indices), np.int64)
    else:
        start = data.draw(st.integers(0, len(everything)))
        rows = range(start, data.draw(st.integers(start, len(everything))))

    ends = [*range(batch_size, len(rows), batch_size), len(rows)]
    batches = collator.assemble(prepared, rows, ends, batch_size * pad)

    assert len(batches) == max(1, -(-len(rows) // batch_size))
    for number, batch in enumerate(batches):
        real = [everything[row] for row in rows[number * batch_size :][:batch_size]]
        check(batch, real, batch_size if pad else len(real))


def test_threads_share_a_collator_and_its_pieces():
    numbers = np.arange(20_000)
    data = pa.record_batch({"a": numbers, "b": numbers * 2})
    collator = Collator(data.schema, {"a": fl.Dense(), "both": fl.Stacked(["a", "b"])})
    ends = [*range(257, len(data), 257), len(data)]
    pieces = [collator.prepare(data.slice(start, 700)) for start in range(0, len(data), 700)]
    orders = [np.random.default_rng(seed).permutation(numbers) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda order: collator.assemble(pieces, order, ends), orders)
    for order, batches in zip(orders, results, strict=True):
        assert (np.concatenate([batch["a"] for batch in batches]) == order).all()
        assert (np.concatenate([b["both"] for b in batches]) == np.outer(order, [1, 2])).all()


def test_outputs_are_writable_and_let_the_pieces_go():
    before = pa.total_allocated_bytes()
    data = pa.record_batch({"n": range(999), "s": ["text"] * 999, "l": [[1, 2]] * 999})
    collator = Collator(data.schema, None)
    piece = collator.prepare(data)
    del data
    [first], [second] = (collator.assemble([piece], range(999)) for _ in range(2))
    first["n"][:] = first["l"].values[:] = first["l"].row_splits[0][:] = -1
    del piece
    gc.collect()
    assert pa.total_allocated_bytes() <= before
    assert (second["n"][5], second["s"][5], second["l"].to_list()[5]) == (5, b"text", [1, 2])


@pytest.mark.parametrize("rows", [range(3), np.array([2]), np.array([-1])])
def test_rows_outside_the_pieces_are_refused(rows):
    data = pa.record_batch({"a": [1, 2]})
    collator = Collator(data.schema, None)
    with pytest.raises(IndexError):
        collator.assemble([collator.prepare(data)], rows)


def test_a_piece_must_have_the_types_of_the_schema():
    collator = Collator(pa.schema({"a": pa.int64()}), None)
    piece = collator.prepare(pa.record_batch({"other": ["x"], "a": [7]}))
    assert collator.assemble([piece], range(1))[0]["a"].tolist() == [7]
    with pytest.raises(fl.DataError, match="expected int64, found int8"):
        collator.prepare(pa.record_batch({"a": pa.array([1], pa.int8())}))


def test_needs_merges_what_the_layouts_read():
    tensors = {
        "a": fl.Dense(),
        "b": fl.Dense(dtype="float32", cast=True),
        "inner": {"x": fl.Ragged("a", dtype="bytes", partitions=[{"row_lengths": "n"}])},
        "field": fl.Ragged(["s", "x"], dtype="int64"),
        "matrix": fl.Stacked(["f"]),
    }
    assert needs(resolve(tensors)) == {
        "a": Need(True, pa.large_binary()),
        "b": Need(False, None),
        "n": Need(True, pa.int64()),
        "s": Need(False, None),
        "f": Need(False, pa.float32()),
    }


@pytest.mark.parametrize("rows", [range(9001), range(3, 8998)])
def test_large_batches_which_are_written_past_the_caches(rows):
    numbers = np.random.default_rng(0)
    matrix = numbers.random((9001, 67), np.float32)
    splits = np.append(0, numbers.integers(40, size=9001).cumsum())
    ids, weights = numbers.integers(2**40, size=splits[-1]), numbers.random(splits[-1], np.float32)
    floats = {f"f{at}": column.copy() for at, column in enumerate(matrix.T)}
    lists = {n: pa.ListArray.from_arrays(splits, v) for n, v in {"ids": ids, "w": weights}.items()}
    batch = pa.record_batch(floats | lists | {"id": ids[:9001]})
    tensors = {"x": fl.Stacked(list(floats)), "k": fl.Keyed(["id", "ids"], weights={"ids": "w"})}
    collator = Collator(batch.schema, tensors)
    pieces = [collator.prepare(part) for part in (batch[:4500], batch[4500:4503], batch[4503:])]
    [found] = collator.assemble(pieces, rows)
    own = slice(splits[rows.start], splits[rows.stop])
    assert np.array_equal(found["x"], matrix[rows])
    assert np.array_equal(found["k"].values, np.append(ids[rows], ids[own]))
    assert np.array_equal(found["k"].weights, np.append(np.ones(len(rows)), weights[own]))


@pytest.mark.parametrize("seed", range(12))
def test_scattered_rows_of_a_wide_matrix(seed):
    numbers = np.random.default_rng(seed)
    widths = numbers.choice([1, 1, 1, 1, 1, 1, 2, 7, 150], numbers.integers(2, 200))
    parts = [numbers.random((1500, width), np.float32) for width in widths]
    columns = [pa.FixedSizeListArray.from_arrays(part.ravel(), part.shape[1]) for part in parts]
    batch = pa.record_batch(columns, [f"f{at}" for at in range(len(parts))])
    collator = Collator(batch.schema, {"x": fl.Stacked(batch.schema.names)})
    pieces = [collator.prepare(part) for part in (batch[:700], batch[700:])]
    rows, size = numbers.permutation(1500), int(numbers.choice([70, 333, 1001]))
    batches = collator.assemble(pieces, rows, [*range(size, 1500, size), 1500], size)
    found = np.concatenate([outputs["x"] for outputs in batches])
    assert np.array_equal(found, np.pad(np.hstack(parts)[rows], [(0, -1500 % size), (0, 0)]))
