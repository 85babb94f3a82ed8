import numpy as np
import pyarrow as pa
import pytest

import feedline as fl
from feedline import columns

STRUCTS = pa.record_batch({"s": [[{"x": [1]}, {"x": None}], None, [{"x": [2, 3]}]]})


def plain(found):
    return found[0].to_pylist(), found[1].tolist()


@pytest.mark.parametrize(
    ("array", "values", "rows"),
    [
        (pa.array([[[1], [], [2, 3]], None, [[4]]]), [1, 2, 3, 4], [0, 0, 0, 2]),
        (pa.array([[1, None], None]), [1, None], [0, 0]),
        (pa.array([5, None]), [5, None], [0, 1]),
        (pa.array([[9], [1, 2], [3]]).slice(1), [1, 2, 3], [0, 0, 1]),
        (pa.array([[1, 2], None, [3, 4]], pa.list_(pa.int8(), 2)), [1, 2, 3, 4], [0, 0, 2, 2]),
        (pa.array([[1], None, [2]], pa.list_view(pa.int8())), [1, 2], [0, 2]),
        (pa.chunked_array([[[1]], [[2, 3]]]), [1, 2, 3], [0, 1, 1]),
        (pa.array(["a", "b", "a"]).dictionary_encode(), ["a", "b", "a"], [0, 1, 2]),
        (pa.array([], pa.list_(pa.int8())), [], []),
        (
            pa.array([[("z", 0)], None, [("k", 1)]], pa.map_(pa.string(), pa.int8())).slice(1),
            [{"key": "k", "value": 1}],
            [1],
        ),
        (
            pa.ListArray.from_arrays(
                [0, 1, 3, 4], [1, 2, 3, 4], mask=pa.array([0, 1, 0]).cast("bool")
            ),
            [1, 4],
            [0, 2],
        ),
    ],
)
def test_flatten(array, values, rows):
    assert plain(columns.flatten(array)) == (values, rows)


def test_lookup_flattens_lists_above_structs_only():
    assert plain(columns.lookup(STRUCTS, ["s", "x"])) == ([[1], None, [2, 3]], [0, 0, 2])
    assert plain(columns.lookup(STRUCTS, "s")) == (STRUCTS["s"].to_pylist(), [0, 1, 2])


def test_a_null_struct_hides_its_fields_and_is_wrapped_as_null():
    structs = pa.StructArray.from_arrays([pa.array([1, 2])], ["x"], mask=pa.array([True, False]))
    batch = pa.record_batch({"s": structs})
    assert columns.lookup(batch, ["s", "x"])[0].to_pylist() == [None, 2]
    assert columns.lookup(batch, ["s"])[0].to_pylist() == [None, [{"x": 2}]]
    assert columns.lookup(batch, ["s"], wrap_struct=False)[0] == structs


@pytest.mark.parametrize("path", [[], ["t"], ["s", "y"], ["s", "x", "z"]])
def test_a_path_to_nothing_is_a_key_error(path):
    with pytest.raises(KeyError):
        columns.lookup(STRUCTS, path)


def test_column_tells_absent_from_ambiguous():
    batch = pa.record_batch([[1], [2]], names=["a", "a"])
    assert columns.column(batch, "b", required=False) is None
    with pytest.raises(fl.DataError, match="2 columns"):
        columns.column(batch, "a", required=False)


def test_select_keeps_order_and_rows():
    batch = pa.record_batch({"a": [1, 2], "b": [3, 4]})
    assert columns.select(batch, ["b", "z", "a"]).schema.names == ["b", "a"]
    assert columns.select(batch, ["z"]).num_rows == 2


@pytest.mark.parametrize("given", [[0, 2], [[0.0], [2.0]]])
def test_weights_are_plain_or_lists_of_one(given):
    assert columns.weights(pa.record_batch({"w": given}), "w").tolist() == [0, 2]


@pytest.mark.parametrize("bad", [None, [], [1.0, 2.0], [None], [np.nan], [np.inf], [-1.0]])
def test_a_bad_weight_names_its_row(bad):
    with pytest.raises(fl.DataError, match="record 1, feature 'w'"):
        columns.weights(pa.record_batch({"w": [[1.0], bad]}), "w")


@pytest.mark.parametrize("given", [{"w": [None]}, {"w": ["1"]}, {"w": [True]}, {"v": [1]}])
def test_weights_must_be_a_column_of_numbers(given):
    with pytest.raises(fl.SpecError, match="'w'"):
        columns.weights(pa.record_batch(given), "w")


def test_records_follow_their_index():
    batch = pa.record_batch({"i": [[1], [1], [0]]})
    result = columns.with_records(batch, "raw", [b"x", b"y"], index_column="i")
    assert result["raw"].to_pylist() == [[b"y"], [b"y"], [b"x"]]
    with pytest.raises(fl.DataError, match="each of 3 rows"):
        columns.with_records(batch, "raw", [b"x", b"y"])


@pytest.mark.parametrize("index", [[[0], [-1]], [[0], [2]], [[0, 1], []]])
def test_a_record_index_is_checked_in_each_row(index):
    with pytest.raises(fl.DataError):
        columns.with_records(pa.record_batch({"i": index}), "raw", [b"x", b"y"], index_column="i")
