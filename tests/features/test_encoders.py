"""The native encoders have several ways through a column. All must agree with plain Python."""

import math

import farmhash
import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from feedline.features import Id, Number, Vocabulary, ZScore
from tests.features.common import SEP, computed


@st.composite
def columns(draw, values, types):
    """Plain or in lists, with or without gaps, and sliced."""
    type = draw(st.sampled_from(types))
    if draw(st.booleans()):
        values = st.none() | values
    if nest := draw(st.sampled_from([None, pa.list_, pa.large_list])):
        sizes = draw(st.sampled_from([(1, 1), (0, 3)]))
        values, type = st.lists(values, min_size=sizes[0], max_size=sizes[1]), nest(type)
        values = st.none() | values if draw(st.booleans()) else values
    rows = draw(st.lists(values, max_size=6)) * draw(st.sampled_from([1, 30]))
    return pa.array(rows, type).slice(min(draw(st.integers(0, 9)), len(rows)))


TEXTS = [pa.string(), pa.large_string()]


@settings(max_examples=600)
@given(
    columns(st.sampled_from(["a", "b", "long" * 9]), TEXTS)
    | columns(st.sampled_from(["", "a", f"a{SEP}{SEP}b"]), TEXTS)
    | columns(st.integers(-9, 10**9), [pa.int32(), pa.int64(), pa.float64()]),
    st.booleans(),
    st.sampled_from([None, "d"]),
    st.sampled_from([0, 1]),
)
def test_ids(column, listed, default, value_dim):
    def id_of(word):
        return (
            {"a": 7, "0": 8}.get(word, 2 + farmhash.fingerprint64(word) % 5)
            if listed
            else farmhash.fingerprint64(word) % 99
        )

    def ids(row):
        values = row if isinstance(row, list) else [row]
        texts = [v if isinstance(v, str) else "" if v is None else str(int(v)) for v in values]
        words = [word for text in texts for word in text.split(SEP)]
        found = [id_of(w) if w else 1 for w in words if w or (listed and not default)]
        found = found or ([id_of(default)] if default else [])
        return next(iter(found), None) if value_dim else found or ([] if row == [] else None)

    table = (
        {"vocabulary": Vocabulary(["a", "0"], unknown_buckets=5)}
        if listed
        else {"hash_buckets": 99}
    )
    feature = Id("x", default=default, value_dim=value_dim, **table)
    assert computed(feature, x=column) == list(map(ids, column.to_pylist()))


@settings(max_examples=400)
@given(
    columns(st.integers(-9, 9), [pa.int8(), pa.int32(), pa.int64()])
    | columns(st.floats(-9, 9, width=32) | st.just(math.nan), [pa.float32(), pa.float64()]),
    st.sampled_from([{"fill": 3}, {"default": 3}]),
    st.sampled_from([None, [0, 1], np.arange(-20, 20) / 8]),
)
def test_numbers(column, gaps, boundaries):
    def result(value):
        if "fill" in gaps and (value is None or math.isnan(value)):
            value = 3
        value = np.float32(3 if value is None else (np.clip(value, -4, 5) - 1) / 2)
        return value if boundaries is None else np.searchsorted(boundaries, value, "right")

    feature = Number(
        "x", clip=(-4, 5), normalize=ZScore(1, 2), boundaries=boundaries, value_dim=0, **gaps
    )
    rows = [row if isinstance(row, list) else [row] for row in column.to_pylist()]
    np.testing.assert_equal(computed(feature, x=column), [list(map(result, row)) for row in rows])
