import pyarrow as pa
import pytest

import feedline as fl
from feedline.features import (
    BoolMask,
    Combine,
    Cross,
    Custom,
    DotProduct,
    Expr,
    Id,
    Lookup,
    Match,
    Number,
    Overlap,
    Sequence,
)
from tests.features.common import SEP, computed, maps


@pytest.mark.parametrize("column", [[f"4{SEP}5;6"], [[f"4{SEP}5", "6"]], [[[4, 5], [6]]]])
def test_a_step_keeps_its_first_id_or_all(column):
    assert computed(Id("x", buckets=9, sequence=True), x=column) == [[4, 6]]
    assert computed(Id("x", buckets=9, sequence=True, value_dim=0), x=column) == [[[4, 5], [6]]]


def test_empty_steps_and_missing_sequences():
    rows = ["7;;8;", "", None]
    assert computed(Id("x", buckets=9, sequence=True), x=rows) == [[7, 0, 8, 0], [], []]
    filled = Id("x", buckets=9, default=1, sequence={"missing": "default"})
    assert computed(filled, x=rows) == [[7, 1, 8, 1], [1], [1]]
    assert computed(Id("x", vocabulary=["7"], sequence=True), x=[["7", None, "8"]]) == [[3, 1, 2]]
    assert computed(filled, x=pa.nulls(1)) == [[1]]


def test_length():
    rows = [[1, 2, 3], [4], []]
    first, last = (Sequence(length=2, keep=keep) for keep in ("first", "last"))
    assert computed(Id("x", buckets=9, sequence=first), x=rows) == [[1, 2], [4], []]
    assert computed(Number("x", sequence=last), x=rows) == [[2, 3], [4], []]


@pytest.mark.parametrize(
    ("kind", "steps"),
    [
        (lambda **o: Number("a", value_dim=2, **o), {"a": [f"1{SEP}2", ""]}),
        (lambda **o: Number("a", boundaries=[2], **o), {"a": ["1", "3"]}),
        (
            lambda **o: Cross(["a", "b"], hash_buckets=99, value_dim=0, **o),
            {"a": [f"p{SEP}q", "r"], "b": ["x", "y"]},
        ),
        (lambda **o: Expr("a * b", **o), {"a": ["2", "3"], "b": ["4", ""]}),
        (lambda **o: Overlap("a", "b", method="is_equal", **o), {"a": "pq", "b": "pr"}),
        (lambda **o: DotProduct("a", "b", **o), {"a": ["k:2", "j"], "b": ["k:3", "k"]}),
        (
            lambda **o: BoolMask("a", "b", buckets=9, value_dim=1, default=0, **o),
            {"a": "78", "b": "10"},
        ),
        (lambda **o: Combine("a", **o), {"a": [f"1{SEP}2", "5"]}),
        (lambda **o: Custom(["a", "b"], "edit_distance", **o), {"a": "pq", "b": "pr"}),
    ],
)
def test_each_step_is_computed_as_a_row_would_be(kind, steps):
    expected = computed(kind(), **{name: list(values) for name, values in steps.items()})
    rows = {name: ["", ";".join(values)] for name, values in steps.items()}
    assert computed(kind(sequence=True), **rows) == [[], expected]


def test_maps_and_named_inputs_repeat_for_every_step():
    table = maps([{"a": 1, "b": 2}, {"a": 7}])
    assert computed(Lookup("m", "k", sequence=True), m=table, k=["b;z;a", "a"]) == [[2, 0, 1], [7]]
    feature = Match("m", "p", "const:s", sequence=True)
    assert computed(feature, m=["a^s:1|b^s:2"], p=["b;a"]) == [[2, 1]]
    by_step = Lookup("m", "k", sequence=Sequence(repeat=["k"]))
    assert computed(by_step, m=["a:1;a:2"], k=["a"]) == [[1, 2]]
    age = Expr("now - then", sequence=Sequence(repeat=["now"]))
    assert computed(age, now=[10, 20], then=[[1, 2], [3]]) == [[9, 8], [17]]


def test_a_group_names_and_caps_its_members():
    members = {
        "item": Id(buckets=9),
        "price": {"as": "number", "column": "prices"},
        "twice": Expr("hist__price + prices"),
    }
    features = fl.Features({"hist": Sequence(members, length=2, keep="last")})
    batch = features(pa.record_batch({"hist__item": ["1;2;3", ""], "prices": [[4, 5, 6], []]}))
    assert batch.drop_columns("prices").to_pydict() == {
        "hist__item": [[2, 3], []],
        "hist__price": [[5, 6], []],
        "hist__twice": [[10, 12], []],
    }
    assert features["hist__item"].num_embeddings == 9

    # The difference lies beyond the cap, and would shift one member against the other.
    with pytest.raises(fl.DataError, match=r"'prices' as in 'hist__item'.*3; found 4") as caught:
        features(pa.record_batch({"hist__item": ["1", "1;2;3"], "prices": [[1], [4, 5, 6, 7]]}))
    assert caught.value.record == 1


def test_an_error_in_a_step_names_the_row():
    for feature in Id("x", buckets=9, sequence=True), Number("x", sequence=True):
        with pytest.raises(fl.DataError) as caught:
            computed(feature, x=["1;2;3", "", "4;x"])
        assert (caught.value.feature, caught.value.record) == ("out", 2)
