import collections
import pickle

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedline import _native
from feedline.core.arrow.texts import buffers_of
from feedline.stats.sketches import MomentSketch, QuantileSketch, ValueCounts

SIZE = 200_000
SHAPES = {
    "normal": lambda rng: rng.normal(size=SIZE),
    "ascending": lambda rng: np.arange(SIZE, dtype=float),
    "descending": lambda rng: -np.exp(np.arange(SIZE) / 1000),
    "ties": lambda rng: rng.zipf(1.3, SIZE).astype(float),
    "two scales": lambda rng: np.where(rng.random(SIZE) < 0.5, 1e15, 0) + rng.random(SIZE) * 1e3,
}


def merged_as_a_tree(sketches):
    if len(sketches) == 1:
        return sketches[0]
    left, right = sketches[: len(sketches) // 2], sketches[len(sketches) // 2 :]
    return merged_in_a_row([merged_as_a_tree(left), merged_as_a_tree(right)])


def merged_in_a_row(sketches):
    for sketch in sketches[1:]:
        sketches[0].merge(pickle.loads(pickle.dumps(sketch)))
    return sketches[0]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("merged", [merged_in_a_row, merged_as_a_tree])
@pytest.mark.parametrize("weighted", [False, True])
def test_quantiles_keep_their_error_and_stay_small(shape, merged, weighted):
    rng = np.random.default_rng(0)
    values = SHAPES[shape](rng)
    weights = rng.lognormal(size=SIZE) if weighted else np.ones(SIZE)
    sketches = [QuantileSketch() for _ in range(100)]
    for sketch, part in zip(sketches, np.split(np.arange(SIZE), 100), strict=True):
        sketch.add(values[part], weights[part] if weighted else None)
    sketch = merged(sketches)
    assert sketch.error <= sketch.rank_error
    assert len(sketch.values) < (4000 if merged is merged_in_a_row else 8000)

    order = values.argsort()
    ordered, ranks = values[order], np.append(0, weights[order].cumsum()) / weights.sum()
    fractions = np.linspace(0, 1, 1001)
    found, slack = sketch.quantiles(fractions), sketch.error + 1e-9
    assert (ranks[ordered.searchsorted(found, "left")] <= fractions + slack).all()
    assert (ranks[ordered.searchsorted(found, "right")] >= fractions - slack).all()
    assert (found[0], found[-1]) == (ordered[0], ordered[-1])
    below = sketch.weight_below(values[:1000]) / weights.sum()
    assert np.abs(below - ranks[ordered.searchsorted(values[:1000])]).max() <= 2 * slack


@given(st.lists(st.floats(width=32), max_size=40), st.integers(0, 40))
def test_small_data_is_exact(values, cut):
    quantiles, moments = QuantileSketch(), MomentSketch()
    for part in values[:cut], values[cut:]:
        quantiles.add(part)
        moments.add(part)
    ordered = sorted(value for value in values if value == value)
    finite = np.array([value for value in ordered if np.isfinite(value)])
    assert quantiles.error == 0
    assert sum(bucket.sample_count for bucket in quantiles.histogram()) == len(ordered)
    if ordered:
        assert quantiles.quantiles(0.5) == ordered[len(ordered) // 2]
    if len(finite):
        scale = 1e-12 * np.abs(finite).max()
        assert moments.mean == pytest.approx(finite.mean(), abs=scale)
        assert moments.std_dev == pytest.approx(finite.std(), abs=scale)
    else:
        assert moments.mean is moments.std_dev is None


def test_moments_far_from_zero_and_of_a_constant():
    noise = np.random.default_rng(0).normal(size=10_000)
    shifted, constant = MomentSketch(), MomentSketch()
    for part in np.split(noise, 10):
        shifted.add(part + 1e9)
        constant.add(np.full(777, 0.1), np.abs(part[:777]))
    assert shifted.std_dev == pytest.approx(noise.std(), rel=1e-7)
    assert (constant.mean, constant.std_dev) == (0.1, 0)


def test_the_mean_of_huge_values_does_not_overflow():
    sketch = MomentSketch()
    sketch.add([1.5e308, -1.5e308, 1.5e308, 1.5e308])
    sketch.add([-1.5e308] * 4)
    assert (sketch.mean, sketch.std_dev) == (pytest.approx(-0.375e308), np.inf)


def test_infinities_get_buckets_of_their_own():
    sketch = QuantileSketch()
    sketch.add(np.concatenate([np.linspace(0, 10, 50_000), [np.inf] * 30_000, [-np.inf]]))
    first, second, *_, before_last, last = sketch.histogram()
    assert (first, last) == ((-np.inf, -np.inf, 1), (np.inf, np.inf, 30_000))
    assert (second.low_value, before_last.high_value) == (0, 10)


@pytest.mark.parametrize("merged", [merged_in_a_row, merged_as_a_tree])
@pytest.mark.parametrize("capacity", [64, 1024, 50_000])
def test_counts_keep_their_error(merged, capacity):
    values = np.random.default_rng(0).zipf(1.2, 100_000)
    truth = collections.Counter(str(value).encode() for value in values.tolist())
    sketches = [ValueCounts(capacity) for _ in range(20)]
    for sketch, part in zip(sketches, np.split(values, 20), strict=True):
        sketch.add(pa.array(part))
    sketch = merged(sketches)
    ranked = sketch.ranked()
    held = dict(zip(ranked["value"].to_pylist(), ranked["count"].to_pylist(), strict=True))
    assert len(held) <= 2 * capacity
    assert sketch.error <= len(values) / capacity
    assert all(0 <= count - held.get(value, 0) <= sketch.error for value, count in truth.items())
    assert sketch.unique == pytest.approx(len(truth), rel=0.025)
    if capacity > len(truth):
        assert (held, sketch.unique, sketch.error) == (truth, len(truth), 0)


@pytest.mark.parametrize("size", [9_000, 40_000, 500_000])
def test_distinct_values_are_estimated_at_any_size(size):
    sketch = ValueCounts()
    sketch.add(pa.array(np.arange(size)))
    assert sketch.unique == pytest.approx(size, rel=0.025)


def test_counts_skip_nulls_and_honour_a_slice():
    sketch = ValueCounts()
    sketch.add(pa.array(["x", "a", None, "", "a", "z"]).slice(1), [1, 9, 2, 0.5, 0])
    assert sketch.ranked().select([0, 1]).to_pydict() == {"value": [b"", b"a"], "count": [2, 1.5]}


EDGES = st.sampled_from(bytes.fromhex("41 80 8f 90 9f a0 bf c0 c2 df e0 ed ef f0 f4 f5"))


@given(st.lists(st.lists(EDGES, max_size=4).map(bytes) | st.text().map(str.encode), max_size=50))
def test_utf8_is_checked_as_python_does(values):
    invalid = sum(value.decode(errors="ignore").encode() != value for value in values)
    assert _native.count_invalid_utf8(*buffers_of(pa.array(values, pa.large_binary()))) == invalid
