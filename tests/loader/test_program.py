"""The Loader runs one program, and says what is in it."""

import sys
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline import features as ft
from feedline.program.listing import HOLDS_THE_LOCK
from tests.cli import run
from tests.features.common import maps

TABLE = pa.table(
    {
        "user": ["u1", "u2", None, "u1"],
        "item": pa.array(["a", "b", "a", None]).dictionary_encode(),
        "price": [1.5, None, 3.0, 0.0],
        "tags": [["a", "b"], [], None, ["b"]],
        "flags": [[True, False], [], None, [True]],
        "history": ["a;b", "", "b", None],
        "clicks": maps([[("a", 1.0)], [], None, [("b", 2.0)]]),
        "nested": ["a^a:1,b:2", "", None, "b^a:3"],
        "unused": [0, 1, 2, 3],
    }
)
IDS = {"hash_buckets": 99}
NATIVE = {
    "id": ft.Id("user", vocabulary=["u1"]),
    "number": ft.Number("price", normalize="sqrt(x) + 1", boundaries=[2]),
    "cross": ft.Cross(["user", "tags"], **IDS),
    "joined": ft.Cross(["user", "item"], method="torcheasyrec", **IDS),
    "lookup": ft.Lookup("clicks", "item"),
    "match": ft.Match("nested", "item", "ALL", show_pkey=True, **IDS),
    "combine": ft.Combine("tags", value_map={"a": 1}, unmapped=2, combiner="gap_max"),
    "dot": ft.DotProduct("clicks", "tags"),
    "overlap": ft.Overlap("tags", "item", method="is_contain"),
    "weighted": ft.WeightedId("clicks", **IDS),
    "masked": ft.BoolMask("tags", "flags", **IDS),
    "expr": ft.Expr("log1p(price) if price > 1 else max(price, 0.5) // 2"),
    "steps": ft.Lookup("clicks", "history", sequence=ft.Sequence(length=3)),
    "seen": ft.Id("history", sequence=True, **IDS),
    "first": ft.Slice("seen", 0, 1),
    "last": ft.Element("seen"),
}


def test_filters_features_and_layouts_are_one_native_program():
    features = fl.Features(NATIVE)
    data = fl.from_arrow(TABLE).filter("price != 0 and user in ('u1', 'u2')").transform(features)
    loader = fl.Loader(data, 2, tensors=features.layout())
    text = loader.explain()
    assert text.count("program of") == 1 and HOLDS_THE_LOCK not in text
    assert all(f"feature {name!r}:" in text for name in NATIVE)
    assert "not read: unused" in text and 'filter "price != 0' in text
    assert len(next(iter(loader)).dump()) == 1


def test_python_is_marked():
    features = {"twice": ft.Custom(["price"], lambda price: price), "rare": ft.Expr("sign(price)")}
    data = fl.from_arrow(TABLE).map(lambda batch: batch).transform(features)
    lines = fl.Loader(data, 2, tensors=list(features), postprocess=dict).explain().splitlines()
    marked = [line for line in lines if line.endswith(HOLDS_THE_LOCK)]
    assert len(marked) == 4
    assert all(map(str.__contains__, marked, ["map", "<lambda>", "sign", "postprocess"]))


def test_the_command_shows_what_is_pruned(tmp_path):
    for day in range(3):
        (tmp_path / f"day={day}").mkdir()
        pq.write_table(TABLE.select(["price", "unused"]), tmp_path / f"day={day}" / "part")
    pipeline = tmp_path / "_pipeline.yaml"
    pipeline.write_text(
        f"read: {{paths: '{tmp_path}'}}\nsteps: [filter: 'day > 0']\n"
        "loader: {batch_size: 2, tensors: [unused]}"
    )
    printed = run("explain", pipeline).out
    assert "read 2 parquet file(s), 1 pruned" in printed and "not read: price" in printed


def test_an_error_behind_two_filters_names_its_record(tmp_path):
    numbers = {"a": range(100), "b": [[1, n - 77] for n in range(100)]}
    fl.from_arrow(numbers).write(tmp_path / "data", format="tfrecord")
    data = fl.read(tmp_path / "data").filter("a % 7 == 0").filter("a > 10")
    with pytest.raises(fl.DataError, match=r"record 77, byte offset \d+, feature 'x': divide"):
        list(fl.Loader(data.transform({"x": ft.Expr("sum(a // b)", fill_missing=None)}), 8))


def test_the_python_for_a_piece_does_not_grow_with_the_features(tmp_path):
    fl.from_arrow({"a": range(4000), "b": range(4000)}).write(tmp_path / "data", format="tfrecord")

    def calls(crosses):
        features = fl.Features(
            {f"x{n}": ft.Cross(["a", "b"], hash_buckets=n + 1) for n in range(crosses)}
        )
        data = fl.read(tmp_path / "data").filter("a > 5").transform(features)
        loader = fl.Loader(data, 4000, tensors=features.layout(), threads=1, window=100_000)
        list(loader)
        made = []
        threading.setprofile(lambda frame, event, _: event == "call" and made.append(frame.f_code))
        try:
            list(loader)
        finally:
            threading.setprofile(sys.getprofile())
        return len(made)

    assert calls(40) < 1.2 * calls(1)
