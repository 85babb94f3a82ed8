import itertools

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline as fl


def sliced(by, missing=False, **columns):
    rows = range(len(next(iter(columns.values()))))
    batch = pa.record_batch({"row": rows, **columns})
    return [(key, part["row"].to_pylist()) for key, part in fl.slices(batch, by, missing=missing)]


def test_a_cross_of_multi_valued_features():
    found = sliced(["z", "c"], z=[[2, 1, 2], [1], None], c=[["x"], ["y", "x"], ["x"]])
    assert found == [("c_x_z_2", [0]), ("c_x_z_1", [0, 1]), ("c_y_z_1", [1])]


def test_keys():
    floats = pa.array([1, float("nan"), 0.1, -float("nan")], pa.float32())
    assert sliced("f", f=floats) == [
        ("f_1.0", [0]),
        ("f_nan", [1, 3]),
        ("f_0.10000000149011612", [2]),
    ]
    assert sliced("a", a=[[[1, None]], None]) == [("a_1", [0])]
    assert sliced("u.on", u=[{"on": True}, None]) == [("u.on_True", [0])]


def test_allowed_values_match_across_types():
    assert sliced({"a": ["1", 999]}, a=pa.array([2, 1], pa.int8())) == [("a_1", [1])]
    assert sliced({"a": ["é"]}, a=[b"\xff", "é".encode()]) == [("a_é", [1])]
    assert sliced({"a": [b"x"]}, a=["x", "y"]) == [("a_x", [0])]


def test_rows_that_lack_a_feature():
    assert sliced(["a", "absent"], a=[1]) == []
    assert sliced({"a": [1]}, missing=True, a=[[1], [], None, [2]]) == [
        ("a_1", [0]),
        ("a_<missing>", [1, 2]),
    ]


def test_slices_with_the_same_text_stay_apart():
    columns = {"a": ["x_b_y", "x"], "b": ["z", "y_b_z"]}
    assert sliced(["a", "b"], **columns) == [("a='x_b_y', b='z'", [0]), ("a='x', b='y_b_z'", [1])]
    statistics = fl.statistics(pa.table(columns), slices=[("a", "b"), "a", {"a": ["x"]}])
    assert [part.num_rows for part in statistics.slices.values()] == [2, 1, 1, 1, 1]


CELL = st.none() | st.lists(st.none() | st.integers(0, 2), max_size=3)


@given(st.lists(st.tuples(CELL, CELL, CELL), min_size=1, max_size=8), st.booleans())
def test_crosses_agree_with_a_plain_loop(rows, missing):
    expected = {}
    for number, row in enumerate(rows):
        held = [set(cell or ()) - {None} or ({"<missing>"} if missing else ()) for cell in row]
        for a, b, c in itertools.product(*held):
            expected.setdefault(f"a_{a}_b_{b}_c_{c}", []).append(number)
    columns = dict(zip("abc", map(list, zip(*rows, strict=True)), strict=True))
    assert dict(sliced(("c", "a", "b"), missing, **columns)) == expected


@pytest.mark.parametrize(
    ("by", "column", "message"),
    [
        ({"a": [0.5]}, [0.5], "integers, text or bytes"),
        ({"a": ["one"]}, [1], "is no int64"),
        ("a", [b"ok", b"\xff"], "record 1.*UTF-8"),
        ("a", [{"b": 1}], "is a struct"),
        ("a", range(1001), "more than 1000 slices"),
        ([], [1], "expected a name"),
    ],
)
def test_refusals(by, column, message):
    with pytest.raises(fl.Error, match=message):
        sliced(by, a=column)


def test_the_limit_holds_before_a_cross_is_built_and_over_all_slicers():
    wide = [list(range(1000))] * 50
    with pytest.raises(fl.SpecError, match="more than 1000"):
        sliced(("a", "b", "c"), a=wide, b=wide, c=wide)
    with pytest.raises(fl.SpecError, match="'a', 'b' gives more than 3"):
        fl.statistics(pa.table({"a": [1, 2], "b": [1, 2]}), slices=["a", "b"], max_slices=3)
