import csv
import datetime
import math
import tempfile
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl
from tests.cli import run

pytestmark = pytest.mark.filterwarnings(
    "error::feedline.DataWarning", "ignore:text that a spreadsheet"
)

FORMULAS = ["=1+1", "+47 123", "-2", "@user", "\t=A1", "\r=A1", " =A1", "＝A1", "'=A1"]


def cells(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_formulas_stay_text_and_numbers_numbers(tmp_path):
    table = pa.table({"=name": [*FORMULAS, "'tis", "a=b"], "n": [-1] * 11, "x": [-2.0] * 11})
    with pytest.warns(fl.DataWarning, match="apostrophe, in '=name'.*verbatim=True"):
        [path] = fl.from_arrow(table).write(tmp_path / "out", format="csv")
    texts = [*(f"'{text}" for text in FORMULAS), "'tis", "a=b"]
    assert cells(path) == [["'=name", "n", "x"], *([text, "-1", "-2.0"] for text in texts)]
    assert fl.read(path).to_arrow() == table

    renamed = Path(path).rename(tmp_path / "other.csv")
    assert fl.read(renamed, csv={"guarded": True}).to_arrow() == table
    assert fl.read(renamed, csv={"escape": '"'}).to_arrow()["'=name"].to_pylist() == texts


def test_quoted_text_is_never_null(tmp_path):
    table = pa.table({"country": ["NA", ""], "n": [1, 2]})
    fl.from_arrow(table).write(tmp_path / "out", format="csv")
    assert fl.read(tmp_path / "out", csv={"null_values": ["NA"]}).to_arrow() == table


def test_names_that_differ_only_by_a_guard(tmp_path):
    (tmp_path / "edited.feedline.csv").write_text("'=a,=a,n\nx,y,1\n")
    with pytest.raises(fl.DataError, match="2 columns are named '=a'"):
        fl.read(tmp_path).to_arrow()


def test_verbatim(tmp_path):
    data = fl.from_arrow({"text": ["=A1", 'a"b'], "n": [1, None]})
    [path] = data.write(tmp_path / "out", format="csv", verbatim=True)
    assert path.endswith("part-00000.csv")
    assert Path(path).read_bytes() == b'"text","n"\n"=A1",1\n"a""b",\n'
    with pytest.raises(fl.SpecError, match="verbatim= is for CSV"):
        data.write(tmp_path / "other", format="parquet", verbatim=True)


MOMENT = datetime.datetime(2024, 1, 2, 3, 4, 5, 6)
INFERRED = {
    "digits": pa.array(["1", "2", None]),
    "nulls": pa.array(["", "\\N", None]),
    "words": pa.array(["NA", " a ", 'b,\r\n"1",2']),
    "int": pa.array([-(2**63), 2**63 - 1, None]),
    "uint": pa.array([0, 2**64 - 1, None], pa.uint64()),
    "whole": pa.array([1.0, -0.0, 2.0**53]),
    "float": pa.array([0.1, 5e-324, 1e300]),
    "odd": pa.array([math.nan, -math.inf, None]),
    "flag": pa.array([True, False, None]),
    "day": pa.array([MOMENT.date(), None, None]),
    "time": pa.array([MOMENT, None, MOMENT]),
    "utc": pa.array([MOMENT, None, None], pa.timestamp("us", "UTC")),
    "fine": pa.array([1, 2, None], pa.timestamp("ns")),
}
DECLARED = {
    "small": pa.array([0.1, 3e38, None], pa.float32()),
    "price": pa.array([Decimal("12345678901234567890.12"), Decimal("-0.10"), None]),
    "oslo": pa.array([MOMENT, None, None], pa.timestamp("us", "Europe/Oslo")),
    "category": pa.array(["a", "", None]).dictionary_encode(),
}


@pytest.mark.parametrize("compression", ["none", "gzip", "zstd"])
def test_values_and_types_come_back(tmp_path, compression):
    for name, columns in (("inferred", INFERRED), ("declared", INFERRED | DECLARED)):
        table = pa.table(columns)
        fl.from_arrow(table).write(tmp_path / name, format="csv", compression=compression)
        found = fl.read(tmp_path / name, schema=table.schema if name == "declared" else None)
        assert found.schema.types == table.schema.types
        for column, values in zip(found.to_arrow().columns, table.columns, strict=True):
            assert column.cast(pa.string()) == values.cast(pa.string())


texts = st.text(st.sampled_from("=+-@'\" ,;\t\r\n\\N1aé＝"), max_size=4)
names = st.lists(
    texts.filter(lambda n: n and n == n.strip(" ")), min_size=1, max_size=3, unique=True
)


@settings(max_examples=150)
@given(names, st.lists(st.tuples(*[st.none() | texts] * 3), max_size=5))
def test_any_text_comes_back_and_none_is_a_formula(names, rows):
    table = pa.table(
        {n: pa.array([r[at] for r in rows], pa.string()) for at, n in enumerate(names)}
    )
    with tempfile.TemporaryDirectory() as folder:
        [path] = fl.from_arrow(table).write(f"{folder}/out", format="csv")
        assert fl.read(path).to_arrow() == table
        assert not any(cell.startswith(tuple("=+-@\t\r")) for row in cells(path) for cell in row)


@pytest.mark.parametrize("values", [[[1]], [{"a": 1}], [b"a"]])
def test_what_csv_can_t_hold(tmp_path, values):
    with pytest.raises(fl.SpecError, match=r"CSV can't hold the column 'x'.*Parquet"):
        fl.from_arrow({"x": values}).write(tmp_path / "out", format="csv")
    assert not list(tmp_path.iterdir())


def test_an_error_leaves_nothing(tmp_path):
    text = pa.array([b"a"] * 70_000 + [b"\xff"]).view(pa.string())
    with pytest.raises(fl.DataError, match="not UTF-8"):
        fl.from_arrow({"x": text}).write(tmp_path / "out", format="csv")
    assert not list(tmp_path.iterdir())


def test_the_command_writes_several_files_and_replaces_them(tmp_path):
    fl.from_arrow({"id": range(150_000)}).write(tmp_path / "in", format="parquet")
    command = ["convert", tmp_path / "in", "--to", "csv", "-o", tmp_path / "out", "--overwrite"]
    for options in (["--verbatim"], ["--shuffle"], ["--file-size", "1KiB"]):
        assert run(*command, *options).status == 0
    assert len(list((tmp_path / "out").iterdir())) > 1
    assert fl.read(tmp_path / "out").to_arrow()["id"].to_pylist() == list(range(150_000))


@pytest.mark.filterwarnings("error::feedline.DataWarning")
def test_text_that_looks_like_rows_is_no_cause_for_a_warning(tmp_path):
    table = pa.table({"a": ["1,2\n3,4\n5,6", "7"], "b": [1, 2]})
    fl.from_arrow(table).write(tmp_path / "out", format="csv")
    assert fl.read(tmp_path / "out").to_arrow() == table
