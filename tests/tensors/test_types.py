"""Arrow's encodings, dtypes, and the forms that descriptions take."""

import datetime
import decimal
import json
import pickle

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline as fl
from feedline.core.descriptions import to_plain
from feedline.tensors.layouts import resolve


def tensor(array, layout):
    return fl.to_tensors(pa.record_batch({"x": array}), {"x": layout}).x


def hiding(offsets, values, nulls):
    return pa.ListArray.from_arrays(offsets, values, mask=pa.array(nulls))


@pytest.mark.parametrize(
    ("array", "dtype", "expected"),
    [
        (pa.array([1, None, 2], pa.uint8()), "uint8", [[1], [], [2]]),
        (pa.array([2**53 + 1, None]), "int64", [[2**53 + 1], []]),
        (pa.array([2**64 - 1], pa.uint64()), "uint64", [[2**64 - 1]]),
        (pa.array(np.array([1.5], np.float16)), "float16", [[1.5]]),
        (pa.array([[True, False], None]), "bool", [[True, False], []]),
        (pa.array([["é", ""], ["a\0"]]), "object", [["é".encode(), b""], [b"a\0"]]),
        (pa.array(["a", None], pa.string_view()), "object", [[b"a"], []]),
        (pa.array([b"ab", None], pa.binary(2)), "object", [[b"ab"], []]),
        (pa.array(["b", None, "b"]).dictionary_encode(), "object", [[b"b"], [], [b"b"]]),
        (pa.DictionaryArray.from_arrays([1, 0], [None, 5]), "int64", [[5], []]),
        (pa.array([["b"]], pa.list_(pa.dictionary(pa.int8(), pa.string()))), "object", [[b"b"]]),
        (pa.RunEndEncodedArray.from_arrays([2, 3], [7, None]), "int64", [[7], [7], []]),
        (pa.array([[1, 2], None], pa.list_(pa.int8(), 2)), "int8", [[1, 2], []]),
        (pa.array([[1], None, [2]], pa.list_view(pa.int8())), "int8", [[1], [], [2]]),
        (pa.array([5, None], pa.timestamp("ms", "UTC")), "int64", [[5], []]),
        (pa.array([datetime.date(1970, 1, 3)]), "int32", [[2]]),
        (pa.array([decimal.Decimal("1.25")]), "float64", [[1.25]]),
        (pa.nulls(2), "float32", [[], []]),
        (pa.array([[None], None]), "float32", [[[]], []]),
        (hiding([0, 1, 3, 4], [1, None, 3, 4], [False, True, False]), "int64", [[1], [], [4]]),
    ],
)
def test_every_encoding_is_read_whole_and_sliced(array, dtype, expected):
    for start in (0, 1):
        ragged = tensor(array.slice(start), fl.Ragged())
        assert ragged.values.dtype == dtype
        assert ragged.to_list() == expected[start:]


def test_a_slice_with_a_value_under_a_null():
    array = hiding([0, 1, 4, 5], [9, 1, 2, 3, 4], [False, False, True]).slice(1)
    ragged = tensor(array, fl.Ragged())
    assert (ragged.values.tolist(), ragged.row_splits[0].tolist()) == ([1, 2, 3], [0, 3, 3])
    assert tensor(array, fl.VarLen()).values.tolist() == [1, 2, 3]


def test_a_null_struct_hides_its_fields():
    structs = pa.StructArray.from_arrays([[[1], [2]]], ["f"], mask=pa.array([True, False]))
    assert tensor(structs, fl.Ragged(["x", "f"])).to_list() == [[], [2]]
    assert tensor(structs, fl.Dense(["x", "f"], default=0)).tolist() == [0, 2]


def test_a_column_of_no_type_is_missing_in_every_row():
    assert tensor(pa.nulls(2), fl.Dense(default=b"?")).tolist() == [b"?", b"?"]
    assert tensor(pa.nulls(2), fl.Padded(dtype="int8", shape=[None])).shape == (2, 0, 0)
    assert tensor(pa.nulls(2), fl.VarLen(dtype="bytes")).dense_shape.tolist() == [2, 0]
    assert tensor(pa.nulls(2), fl.Keyed(["x"])).lengths.tolist() == [0, 0]
    assert tensor(pa.nulls(1), fl.Stacked(["x"], default=3)).tolist() == [[3]]


@pytest.mark.parametrize("values", [[1, None], [b"a", None]])
@pytest.mark.parametrize("layout", [fl.Ragged(), fl.Padded(), fl.Dense(shape=[2])])
def test_a_null_value_is_an_error(values, layout):
    with pytest.raises(fl.DataError, match="record 1, feature 'x': found a null"):
        tensor([values[:1] * 2, values], layout)


INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
EDGES = [
    sign * 2**bits + step
    for sign in (1, -1)
    for bits in (0, 7, 8, 15, 16, 31, 32, 63, 64)
    for step in (-1, 0)
]


@pytest.mark.parametrize("stored", INTEGERS)
@pytest.mark.parametrize("wanted", INTEGERS)
def test_integers_change_width_only_if_they_fit(stored, wanted):
    for value in (edge for edge in EDGES if np.iinfo(stored).min <= edge <= np.iinfo(stored).max):
        array, layout = np.array([0, value], stored), fl.Dense(dtype=wanted)
        if np.iinfo(wanted).min <= value <= np.iinfo(wanted).max:
            assert tensor(array, layout).tolist() == [0, value]
        else:
            with pytest.raises(fl.DataError, match=f"record 1.*{value} does not fit {wanted}"):
                tensor(array, layout)


@given(st.floats())
def test_floats_narrow_unless_they_overflow(value):
    with np.errstate(over="ignore"):
        narrow = np.float32(value)
    if np.isinf(narrow) and np.isfinite(value):
        with pytest.raises(fl.DataError, match="does not fit float32"):
            tensor([value], fl.Dense(dtype="float32"))
    else:
        assert repr(tensor([value], fl.Dense(dtype="float32"))[0]) == repr(narrow)


@pytest.mark.parametrize(
    ("value", "dtype", "expected"),
    [
        (1, "float32", 1.0),
        (2.0, "int8", 2),
        (True, "int64", 1),
        (1, "bool", True),
        ("7", "int64", 7),
        (7, "bytes", b"7"),
    ],
)
def test_a_change_of_kind_needs_cast(value, dtype, expected):
    with pytest.raises(fl.SpecError, match=r"output 'x'.*cast=True"):
        tensor([value], fl.Dense(dtype=dtype))
    assert repr(tensor([value], fl.Dense(dtype=dtype, cast=True)).item()) == repr(expected)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(1.5, "int64"), (np.nan, "int64"), (2.0**63, "int64"), (2, "bool"), ("x", "int64")],
)
def test_a_cast_loses_nothing(value, dtype):
    with pytest.raises(fl.DataError, match="feature 'x'"):
        tensor([value], fl.Dense(dtype=dtype, cast=True))


@pytest.mark.parametrize(
    ("type", "default"),
    [("int8", 128), ("uint8", -1), ("int64", 0.5), ("float32", 1e39), ("string", 0), ("bool", 2)],
)
def test_a_default_must_suit_its_column(type, default):
    with pytest.raises(fl.SpecError, match="default"):
        tensor(pa.array([None], type), fl.Dense(default=default))


def test_inference_goes_by_type_alone():
    data = pa.record_batch(
        {
            "plain": [1, 2],
            "grid": pa.array([[[1, 2]], [[3, 4]]], pa.list_(pa.list_(pa.int8(), 2), 1)),
            "even": [[1], [2]],
            "absent": pa.array([None, None], pa.list_(pa.int8())),
            "s": [{"a": 1, "b": {"c": [2]}}] * 2,
            "m": pa.array([[("k", 0.5)], None], pa.map_(pa.string(), pa.float32())),
        }
    )
    batch = fl.to_tensors(data)
    assert list(batch) == ["plain", "grid", "even", "absent", "s.a", "s.b.c", "m.key", "m.value"]
    assert batch.grid.shape == (2, 1, 2)
    assert batch.even.to_list() == [[1], [2]]
    assert batch.absent.to_list() == [[], []]
    assert batch["s.a"].tolist() == [1, 1]
    assert batch["m.key"].to_list() == [[b"k"], []]
    assert list(fl.to_tensors(pa.table(data), ["even", "plain"])) == ["even", "plain"]
    with pytest.raises(fl.DataError, match=r"record 1.*default="):
        fl.to_tensors(pa.record_batch({"a": [1, None]}))


def test_an_object_with_layouts_stands_for_them():
    class Described:
        def layouts(self):
            return {"a": {"as": "padded", "length": 2}}

    assert fl.to_tensors(pa.record_batch({"a": [1]}), Described()).a.tolist() == [[1, 0]]


@pytest.mark.parametrize(
    "layout",
    [
        fl.Dense(["s", "a"], dtype=np.float32, shape=[2], default=np.ones(2)),
        fl.Padded("a", dtype=pa.float32(), shape=[None], pad=-1, length=3, mask="m"),
        fl.VarLen("a", dtype=bytes, capacity=4, overflow="truncate"),
        fl.Sparse("a", index_columns=["i"], shape=[-1]),
        fl.Ragged("a", partitions=[{"uniform": 2}, {"row_splits": "s"}], splits_dtype=np.int32),
        fl.Stacked(["a", "b"], default={"a": 1}, keyed=True),
        fl.Keyed({"k": ["m", "key"]}, weights={"k": ["m", "value"]}),
    ],
)
def test_a_layout_equals_its_plain_form(layout):
    assert resolve({"x": json.loads(json.dumps(to_plain(layout)))}) == {"x": layout}
    assert pickle.loads(pickle.dumps(layout)) == layout


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        ({"agee": fl.Dense()}, "Did you mean 'age'"),
        ({"age": {"as": "dence"}}, "Did you mean 'dense'"),
        ({"age": {"as": "dense", "dtype": "complex64"}}, "dtype"),
        ({"age": {"as": "dense", "shape": [-1]}}, "shape"),
        ({"age": {"as": "dense", "shape": [2**20, 2**20]}}, "holds over"),
        ({"age": {"as": "ragged", "partitions": [{"uniform": 0}]}}, "positive size"),
        ({"age": {"as": "ragged", "capacity": 10**12}}, "capacity"),
        ({"age": {"as": "keyed", "columns": 3}}, "columns"),
        ({"age": {"as": "keyed", "columns": ["age"], "weights": {"w": "w"}}}, "no key 'w'"),
        ({"age": 3}, "expected a layout"),
        ({"age": fl.Padded(mask="age")}, "two outputs"),
        ({"age": fl.Padded(shape=[None])}, "does not suit"),
        ({"k": fl.Keyed(["name"])}, "Turn it into ids"),
        ({"m": fl.Stacked(["name"])}, "not numbers"),
        ("age", "a list of column names"),
    ],
)
def test_a_wrong_description_says_why(tensors, message):
    with pytest.raises(fl.SpecError, match=message):
        fl.to_tensors(pa.record_batch({"age": [1], "name": ["a"]}), tensors)
