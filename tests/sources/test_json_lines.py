import bz2
import datetime
import gzip
import json
import math
import random
from decimal import Decimal

import pyarrow as pa
import pytest

import feedline as fl
from feedline.sources.json_lines import format as json_format
from tests.cli import run
from tests.files import write_zip

ROWS = [
    {"id": 1, "name": "Å\n\u2028", "tags": [1, None], "user": {"age": 1.5, "seen": [{"a": True}]}},
    {"id": 2, "name": "", "tags": [], "user": None},
    {"id": None, "name": None, "tags": None, "user": {"age": 2.0, "seen": []}},
]


def lines(rows):
    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows).encode()


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.jsonl", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return fl.read(tmp_path / name, **options)

    return read


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(json_format, "_SAMPLE_BYTES", 64)


def rows_of(data):
    return data.to_arrow().to_pylist()


def values_of(data):
    return data.to_arrow()["x"].to_pylist()


FORMS = {
    "plain": lambda text: text,
    "CRLF": lambda text: text.replace(b"\n", b"\r\n"),
    "CR": lambda text: text.replace(b"\n", b"\r"),
    "BOM": lambda text: b"\xef\xbb\xbf" + text,
    "blank lines": lambda text: b"\n \n" + text.replace(b"\n", b"\n\t \n\n"),
    "padded": lambda text: b" " + text.replace(b"\n", b" \t\n "),
    "no last break": bytes.rstrip,
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(read, form):
    data = read(FORMS[form](lines(ROWS)), "no-ending", row_id="row")
    assert rows_of(data) == [row | {"row": number} for number, row in enumerate(ROWS)]
    assert data.count() == len(fl.Loader(data, 1, backend="arrow", shuffle=True)) == 3


def test_a_zipped_file_and_a_long_first_line(read, tmp_path):
    assert rows_of(fl.read(write_zip(tmp_path / "a.zip", {"a.jsonl": lines(ROWS)}))) == ROWS
    rows = [{"x": "a, b" * 50_000}, {"x": "c"}]
    assert rows_of(read(lines(rows), "long")) == rows


@pytest.mark.parametrize(
    ("values", "type"),
    [
        (["2024-01-02", "2024-01-02 10:00:00"], pa.string()),
        ([2**63 - 1, -(2**63)], pa.int64()),
        ([1, 2**64 - 1], pa.uint64()),
        ([1, 0.1, 2**60, 1e300, math.inf], pa.float64()),
        ([None, None], pa.string()),
        ([[], [None]], pa.list_(pa.string())),
        ([[[1]], [[0.5], []]], pa.list_(pa.list_(pa.float64()))),
        ([None] * 300 + [1] * 300 + [0.5], pa.float64()),
        ([{}, None], pa.struct([])),
    ],
)
def test_inferred_types_keep_the_values(read, values, type):
    data = read(lines({"x": value} for value in values))
    assert (data.schema.types, values_of(data)) == ([type], values)


def test_files_are_unified(read, tmp_path):
    read('{"x": 1, "y": 1, "s": {"a": 1}}', "a.jsonl")
    read('{"s": {"b": "t"}, "y": null, "x": 0.5, "z": true}', "b.jsonl")
    assert rows_of(fl.read(tmp_path)) == [
        {"x": 1.0, "y": 1, "s": {"a": 1, "b": None}, "z": None},
        {"x": 0.5, "y": None, "s": {"a": None, "b": "t"}, "z": True},
    ]


BAD_LINES = [
    (b'{"x": "7"}', "x", "has the text '7'; expected double, as in the first rows.*schema="),
    (b'{"x": [7]}', "x", "has an array; expected double"),
    (b'{"x": 9007199254740993}', "x", "has the number 9007199254740993, which would be rounded"),
    (b'{"x": 1, "x": 2}', "x", "has the key 'x' twice"),
    (b'{"x": 1', None, "is not valid JSON .* at character 8"),
    (b'{"x": 1}{"x": 2}', None, "is not valid JSON .Extra data"),
    (b'{"x": 1},', None, "is not valid JSON"),
    (b'{"x": 1e999}', "x", "has the number 1e999, which would be rounded"),
    (b"null", None, "has null. Each line must hold one object"),
    (b"[1]", None, "has an array"),
    (b'{"x": "\xff"}', None, "is not UTF-8"),
    (b"\0\0\0", None, "is not valid JSON"),
    (b'{"x": ' + b"[" * 9999 + b"]" * 9999 + b"}", None, "is nested too deeply"),
]


@pytest.mark.parametrize("place", [0, 1, 600])
@pytest.mark.parametrize(("bad", "feature", "reason"), BAD_LINES, ids=range(len(BAD_LINES)))
def test_a_bad_line_costs_only_itself(read, bad, feature, reason, place):
    values = [number + 0.5 for number in range(600)]
    before, after = (lines({"x": x} for x in part) for part in (values[:place], values[place:]))
    content = b"\n" + before + bad + b"\n" + after
    with pytest.raises(fl.DataError, match=f"line {place + 2} {reason}") as error:
        read(content).to_arrow()
    found = error.value
    assert (found.record, found.offset, found.feature) == (place, len(before) + 1, feature)
    assert found.path.endswith("data.jsonl")
    with pytest.warns(fl.DataWarning, match=reason):
        assert values_of(read(content, on_error="skip_record")) == values


def test_an_object_on_two_lines_does_not_hide_two_on_one(read):
    content = '{"x": 0}\n{"x":\n1}\n{"x": 2}{"x": 3}\n{"x": 4}\n'
    with pytest.warns(fl.DataWarning):
        data = read(content, on_error="skip_record", row_id="row")
        assert rows_of(data) == [{"x": 0, "row": 0}, {"x": 4, "row": 4}]


def test_what_the_sample_lacked_is_never_lost(read, small_sample):
    usual = lines([{"x": 1, "s": [{"a": 1}]}] * 20)
    with pytest.raises(fl.DataError, match=r"record 20.*'new': line 21 .*would be lost"):
        read(usual + b'{"x": 2, "new": 1}').to_arrow()
    assert values_of(read(usual + b'{"x": 2, "new": 1}', columns=["x", "s"]))[-1] == 2
    for columns in (None, ["s"]):
        with pytest.raises(fl.DataError, match=r"feature 's': line 21 has the key 's\.b'"):
            read(usual + b'{"s": [{"b": 1}]}', columns=columns).to_arrow()
    assert values_of(read(usual + b'{"x": 260.0}'))[-1] == 260
    for number in (b"0.5", b"9223372036854775808"):
        with pytest.raises(fl.DataError, match="expected int64"):
            read(usual + b'{"x": %s}' % number).to_arrow()


@pytest.mark.filterwarnings("ignore::feedline.DataWarning")
def test_a_line_s_fate_does_not_depend_on_its_neighbours(read):
    options = {"schema": pa.schema({"x": pa.int64()}), "on_error": "skip_record"}
    for flaw in ("tru", "01", "[1,,]", '"\\q"'):
        line = f'{{"x": 2, "y": {flaw}}}\n'
        alone = values_of(read(f'{{"x": 1}}\n{line}{{"x": 3}}\n', **options))
        assert values_of(read(f'{{"x": 1.0}}\n{line}oops\n{{"x": 3}}\n', **options)) == alone


def test_a_column_that_is_not_read_may_hold_anything(read):
    assert values_of(read('{"x": 1, "y": 1}\n{"x": 2, "y": "a"}\n', columns="x")) == [1, 2]
    wide = lines({"x": row, "y": {f"{row}-{k}": 1 for k in range(50)}} for row in range(300))
    assert values_of(read(wide, columns="x")) == list(range(300))
    with pytest.raises(fl.DataError, match=r"'y'.*different keys.*map"):
        read(wide).to_arrow()


@pytest.mark.parametrize(
    ("written", "type", "expected"),
    [
        (["1", "2.0", '"3"'], pa.int8(), [1, 2, 3]),
        (["0.5", "NaN", "1"], pa.float32(), [0.5, math.nan, 1.0]),
        (['"a"', "1.50", '{"k": [1, "é"]}'], pa.string(), ["a", "1.50", '{"k":[1,"é"]}']),
        (["0.10", '"7"'], pa.decimal128(5, 2), [Decimal("0.10"), Decimal("7.00")]),
        (['"2024-01-02"'], pa.date32(), [datetime.date(2024, 1, 2)]),
        (['"2024-01-02T03:04:05"'], pa.timestamp("ms"), [datetime.datetime(2024, 1, 2, 3, 4, 5)]),
        (['{"a": 1}', "{}"], pa.map_(pa.string(), pa.int32()), [[("a", 1)], []]),
        (["[1, 2]", "null"], pa.list_(pa.int16(), 2), [[1, 2], None]),
        (['{"a": 1, "b": 2}'], pa.struct({"a": pa.uint8()}), [{"a": 1}]),
        (['"a"'], pa.dictionary(pa.int32(), pa.string()), ["a"]),
    ],
)
def test_declared_types(read, written, type, expected):
    content = "".join(f'{{"x": {value}, "other": 1}}\n' for value in written)
    data = read(content, schema=pa.schema({"x": type}))
    assert (data.to_arrow().schema.types, repr(values_of(data))) == ([type], repr(expected))


@pytest.mark.parametrize(
    ("written", "type"),
    [
        ("300", pa.int8()),
        ("-1", pa.uint64()),
        ('"007"', pa.int64()),
        ("1e300", pa.float32()),
        ("0.111", pa.decimal128(5, 2)),
        ('"2024-01-02T03:04:05+01:00"', pa.timestamp("s")),
        ("1700000000", pa.timestamp("s")),
    ],
)
def test_a_value_that_a_declared_type_would_change(read, written, type):
    with pytest.raises(fl.DataError, match=r"record 1.*feature 'x'"):
        read(f'{{}}\n{{"x": {written}}}\n', schema=pa.schema({"x": type})).to_arrow()


@pytest.mark.parametrize("format", [None, "jsonl"])
def test_a_document_is_told_from_lines(read, format):
    indented = json.dumps(ROWS[0], indent=1)
    for content in (json.dumps(ROWS), json.dumps(ROWS, indent=1), indented, f"{indented}\n" * 2):
        with pytest.raises(fl.DataError, match=r"one document.*jq -c"):
            read(content, "a.json", format=format).count()
    with pytest.raises(fl.DataError, match="UTF-16"):
        read(lines(ROWS).decode().encode("utf-16"), format=format).count()


def test_json_files_in_a_folder(read, tmp_path):
    read(lines(ROWS), "events.json")
    with pytest.raises(fl.SpecError, match=r"'\*\.json'"):
        fl.read(tmp_path)
    assert rows_of(fl.read(tmp_path / "*.json")) == ROWS
    (tmp_path / "day=9").mkdir()
    read('{"x": 1}\n{"x": 2, "day": 9}\n', "day=9/part-00000-c000.json")
    assert rows_of(fl.read(tmp_path)) == [{"x": 1, "day": 9}, {"x": 2, "day": 9}]
    read("x,y\n5,6\n", "day=9/a.csv")
    assert values_of(fl.read(tmp_path)) == [5]


def test_the_commands(read, tmp_path):
    read(lines(ROWS), "a.json")
    assert run("count", tmp_path / "a.json").out.strip() == "3"
    for path in (tmp_path / "a.json", tmp_path / "*.json"):
        assert "tags" in run("stats", path).out
    assert run("convert", tmp_path / "a.json", "--to", "parquet", "-o", tmp_path / "o").status == 0
    assert rows_of(fl.read(tmp_path / "o")) == ROWS


@pytest.mark.filterwarnings("ignore::feedline.DataWarning")
def test_after_any_damage_a_row_is_what_its_line_says(read):
    schema, sound = read(lines(ROWS)).schema, lines(ROWS * 3)
    for rng in map(random.Random, range(200)):
        content = bytearray(sound)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(lines(ROWS)), len(content))
            content[at : at + rng.choice([0, 1, 9])] = rng.choice([rng.randbytes(1), b"\n", b"}"])
        options = {"on_error": "skip_record", "row_id": "row", "columns": ["id", "name"]}
        held = [line for line in bytes(content).splitlines() if line.strip(b" \t")]
        for row in rows_of(read(bytes(content), schema=schema, **options)):
            assert row["id"] == json.loads(held[row["row"]]).get("id")
