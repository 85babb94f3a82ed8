import bz2
import csv
import datetime
import gzip
import io
import lzma
import pickle
import warnings

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl
from feedline.core.descriptions import to_plain
from feedline.sources.csv.fields import Dialect, FieldKind
from tests.loader.ranks import flat, run

pytestmark = pytest.mark.filterwarnings("error::feedline.DataWarning")

CLEAN = 'id,city,price\n1,Oslo,9.5\n2,"Köln, Mitte",\n3,"a ""b""",-0.25\n'
ROWS = {"id": [1, 2, 3], "city": ["Oslo", "Köln, Mitte", 'a "b"'], "price": [9.5, None, -0.25]}


def parted(delimiter):
    return CLEAN.replace(",", delimiter).replace(f"Köln{delimiter}", "Köln,")


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.txt", on_error="raise", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return fl.read(tmp_path / name, csv=options or None, on_error=on_error)

    return read


def rows(data):
    return data.to_arrow().to_pydict()


SAVED = {
    "clean": CLEAN,
    **{f"parted by {d!r}": parted(d) for d in ("\t", ";", "|", "\x01", "::", ", ")},
    "decimal commas": parted(";").replace(".", ","),
    "Excel's hint": "sep=;\r\n" + parted(";"),
    "byte order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.strip(),
    "blank lines": "\n\n" + CLEAN.replace("\n", "\n\n \n"),
    "empty rows": ",,\n" + CLEAN.replace("\n", "\n,,\n"),
    "title": "Sales\n\n" + CLEAN,
    "title of two cells": "Exported,2024-01-01\n" + CLEAN,
    "title in a sheet": "Sales,,\nMarch,,\n,,\n" + CLEAN,
    "title with a comma": "Sales, March\n" + parted(";"),
    "delimiter at each end": CLEAN.replace("\n", ",\n"),
    "delimiter at the rows' ends": CLEAN.replace("\n", ",\n").replace("price,", "price"),
    "NA for null": CLEAN.replace('",\n', '",NA\n'),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("way", SAVED)
def test_files_as_people_save_them(read, way):
    data = read(SAVED[way])
    assert rows(data) == ROWS
    assert data.schema.types == [pa.int64(), pa.string(), pa.float64()]
    assert sorted(flat(run(data.select("id"), 2, batch_size=1, tail="keep")[0])) == [1, 2, 3]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_must_be_named(read, encoding):
    with pytest.raises(fl.DataError, match="encoding="):
        rows(read(CLEAN.encode(encoding)))
    assert rows(read(CLEAN.encode(encoding), encoding=encoding)) == ROWS
    assert rows(read(gzip.compress(CLEAN.encode(encoding)), encoding=encoding)) == ROWS


def test_names_with_and_without_a_header(read):
    body = CLEAN.partition("\n")[2]
    assert rows(read(body)) == dict(zip(["f0", "f1", "f2"], ROWS.values(), strict=True))
    renamed = dict(zip("abc", ROWS.values(), strict=True))
    assert rows(read(body, names=list("abc"))) == rows(read(CLEAN, names=list("abc"))) == renamed
    assert rows(read("u1,i7\nu2,i9\n")) == {"f0": ["u1", "u2"], "f1": ["i7", "i9"]}
    assert rows(read("user,item\nu2,i9\n")) == {"user": ["u2"], "item": ["i9"]}
    assert rows(read(",a\n0,x\n1,y\n")) == {"f0": [0, 1], "a": ["x", "y"]}
    assert rows(read("a\nb,c\n1,2\n", skip_lines=1, header=False))["f0"] == ["b", "1"]
    assert rows(read("a,b\n")) == {"a": [], "b": []}
    assert rows(read("id\n4\n5\n", "one.csv")) == {"id": [4, 5]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,2020\n1,5\n2,6\n", "could be a header or values"),
        ("0,1,2\n5,6,7\n", "could be a header or values"),
        ("1,a;b\n2,c;d\n", "could be the delimiter"),
        ("ann,,\nbob,x,y\ncy,z,w\n", "could be a title or values"),
        ("a b\n1 2\n", 'delimiter=" "'),
        ("a;b\n1,234;x\n2,500;y\n", "'1,234'.*decimal="),
        ("a;b\n1.234;0,5\n2.500;1,5\n", "'1.234'.*decimal="),
        ("a\tb\n1,5\tx\n", "'1,5'.*decimal="),
        ("a,a\n1,2\n", "2 columns are named 'a'"),
        ("a,b\n1,2\n\n3,4,5\n6,7\n", "line 4 has 3 field"),
        ('a,b\n1,"x\ny"\n2,"z\n3,w\n', "line 4 has a quoted field.*quotes=False"),
        ('a\tb\n1\t"Al" Y\n', "line 2 has a quoted field"),
        ("a,b\n1,2\na,b\n3,4\n", "line 3 repeats the header"),
        (",0,1\n0,5,x\n1,6,y\n", "could be a header or values"),
        ("0,400;100;7\n1,401;101;8\n", "'0,400;100;7', both ';' and ',' could be the delimiter"),
        ("u1,4;5,6;7\nu2,8;9,1;2\n", "could be the delimiter"),
        ('a,b\n1,"12\\" pan"\n', "line 2 has a quoted field.*escape="),
        ('a,b\n1,2\n1,"12\\", or so"\n3,4\n', "line 3 has 3 field.*escape="),
        ('"a \\"b\\"",c\n1,2\n3,4\n', "escape="),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cut short"),
        (bz2.compress(CLEAN.encode())[:-12], "cut short|damaged"),
    ],
)
def test_what_is_ambiguous_or_wrong_names_its_cause(read, content, message):
    with pytest.raises(fl.DataError, match=rf"data\.csv.*({message})"):
        rows(read(content, "data.csv"))


def test_options_answer_those_questions(read):
    assert rows(read("a;b\n1,234;1.5\n", decimal=",")) == {"a": [1.234], "b": ["1.5"]}
    assert rows(read("a\tb\n1,5\t1.5\n", decimal=".")) == {"a": ["1,5"], "b": [1.5]}
    assert rows(read('a\tb\n1\t"Al" Y\n', quotes=False))["b"] == ['"Al" Y']
    assert rows(read("a,b\n1,2\n,\n", empty_rows="keep")) == {"a": [1, None], "b": [2, None]}
    assert rows(read("a,b\n1,NA\n?,?\n2,\n", null_values=["?"])) == {
        "a": [1, None, 2],
        "b": ["NA", None, ""],
    }


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["007", "7"], ["007", "7"]),
        (["623049e6", "12345678"], ["623049e6", "12345678"]),
        (["0x1f", "0x20"], ["0x1f", "0x20"]),
        ([str(2**53 + 1), "", str(-(2**63))], [2**53 + 1, None, -(2**63)]),
        ([str(2**64 - 1), "1"], [2**64 - 1, 1]),
        ([str(2**64), "1"], [str(2**64), "1"]),
        ([str(2**53 + 1), "0.5"], [str(2**53 + 1), "0.5"]),
        (["1e-3", " 2 ", "-inf"], [0.001, 2.0, -np.inf]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["NA", "NO", ""], ["NA", "NO", None]),
        (["2024-02-29"], [datetime.date(2024, 2, 29)]),
        (["2024-02-29 10:00:00"], [datetime.datetime(2024, 2, 29, 10)]),
        (["1.2.3", "10.0.0.1"], ["1.2.3", "10.0.0.1"]),
    ],
)
def test_inferred_types_change_no_value(read, texts, values):
    found = rows(read("n,x\n" + "".join(f"1,{text}\n" for text in texts)))["x"]
    assert [(value, type(value)) for value in found] == [(value, type(value)) for value in values]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "a date") for text in ["01/02/2024", "1/31/24 9:05 PM", "31.01.2024"]),
        *((text, "a date") for text in ["2024/01/31", "31 Jan 2024", "January 31, 2024"]),
        *((text, "a number") for text in ["$1,200.50", "-£3", "12,5 €", "5%"]),
    ],
)
def test_dates_and_amounts_that_stay_text_are_pointed_out(read, text, cause):
    content = f'n,x\n1,\n2,"{text}"\n'
    with pytest.warns(fl.DataWarning, match=f"line 3 has .* in the column 'x', {cause}"):
        assert rows(read(content))["x"] == [None, text]
    with warnings.catch_warnings(action="error"):
        assert rows(read(content, types={"x": "string"}))["x"] == [None, text]


def test_declared_types(read, tmp_path):
    assert rows(read("id,n\n7,007\n8,2.0\n", types={"id": "string", "n": pa.int8()})) == {
        "id": ["7", "8"],
        "n": [7, 2],
    }
    schema = pa.schema({"n": pa.float32(), "absent": pa.int64()})
    assert rows(fl.read(tmp_path / "data.txt", schema=schema)) == {
        "n": [7, 2],
        "absent": [None] * 2,
    }
    loose = fl.Schema([{"name": "id", "type": "BYTES"}])
    assert rows(fl.read(tmp_path / "data.txt", schema=loose)) == {"id": ["7", "8"]}
    with pytest.raises(fl.DataError, match="line 3 has '300'; expected int8, as declared"):
        rows(read("a,b\n1,2\n300,2\n", types={"a": "int8"}))
    with pytest.raises(fl.SpecError, match="Did you mean 'price'"):
        rows(read(CLEAN, types={"prise": "string"}))


@pytest.mark.parametrize("beside", ["1", "1.5"], ids=["alone", "beside floats"])
@pytest.mark.parametrize("type", ["int8", "int16", "int32", "uint8", "uint16", "uint32"])
def test_integers_at_the_ends_of_their_type(read, type, beside):
    least, most = int(np.iinfo(type).min), int(np.iinfo(type).max)
    values = [least, least - 1, "", most + 1, most, 2**32 + 1, -(2**63), 7]
    text = "n,other\n" + "".join(f"{value},{beside}\n" for value in values)
    with pytest.warns(fl.DataWarning, match=f"4 place.*line 3 has '{least - 1}'; expected {type}"):
        found = read(text, on_error="skip_record", types={"n": type}).to_arrow()
    assert found["n"].equals(pa.chunked_array([[least, None, most, 7]], type))


@pytest.mark.parametrize("type", ["string", "large_string"])
def test_bytes_that_are_text_only_with_those_of_the_next_row(read, type):
    text = b"id,name\n1,\xc3\xa9\n2,a\xc3\n3,\xa9b\n4,\n5,\xed\xa0\x80\n"
    options = {"on_error": "skip_record", "encoding": "utf-8"}
    with pytest.warns(fl.DataWarning, match="3 place.*line 3 is not UTF-8"):
        found = read(text, **options, types={"name": type}).select(["name", "id"]).to_arrow()
    found.validate(full=True)
    assert found.to_pydict() == {"name": ["é", None], "id": [1, 4]}
    assert rows(read(text, **options, types={"name": "binary"}))["name"][1] == b"a\xc3"


@pytest.mark.parametrize("late", ["x9", "007", "0.5"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_late_contradiction_names_column_line_and_remedy(read, late, pack):
    filler = "".join(f'{id},"{"a" * 60}\n"\n' for id in range(70_000))
    content = pack(f"Title\nid,text\n{filler}{late},b\n70000,c\n".encode())
    message = rf"record 70000.*'id': line 140003 has '{late}'.*types=\{{'id': 'string'\}}"
    with pytest.raises(fl.DataError, match=message):
        read(content).to_arrow()
    with pytest.raises(fl.DataError, match=message):
        list(fl.Loader(read(content).select("id"), 4096, shuffle=True))
    with pytest.warns(fl.DataWarning, match=message):
        assert rows(read(content, on_error="skip_record").select("id"))["id"] == [*range(70_001)]


def test_short_rows_are_padded_on_request(read):
    content = "0\t5\n1\t\t623049e6\t68fd1e64\n0\t7\t12345678\n1\t2\t5840adea\t43f13e8b"
    with pytest.raises(fl.DataError, match=r'line 1 has 2 field.*short_rows="pad"'):
        rows(read(content))
    assert rows(read(content, short_rows="pad")) == {
        "f0": [0, 1, 0, 1],
        "f1": [5, None, 7, 2],
        "f2": [None, "623049e6", "12345678", "5840adea"],
        "f3": [None, "68fd1e64", None, "43f13e8b"],
    }


def test_a_bad_row_costs_only_itself(read):
    data = read('a,b\n1,x\n2\n3,"y\n4,z\n5,"v",w\n6,"u"\n', on_error="skip_record")
    with pytest.warns(fl.DataWarning, match="3 place"):
        assert rows(data) == {"a": [1, 4, 6], "b": ["x", "z", "u"]}


def test_each_file_has_its_own_header(read, tmp_path):
    read("a,b\n1,x\n", "1.csv"), read("c;a\n0,5;2\n", "2.csv"), read("\n", "3.csv")
    expected = {"a": [1, 2], "b": ["x", None], "c": [None, 0.5]}
    with pytest.raises(fl.DataError, match=r"4\.csv.*no header, unlike"):
        read("3,y\n4,z\n", "4.csv"), rows(fl.read(tmp_path))
    with pytest.warns(fl.DataWarning, match="shares 1 .* may be different tables"):
        assert rows(pickle.loads(pickle.dumps(fl.read(tmp_path / "[123].csv")))) == expected


def test_the_description_is_checked_and_has_a_plain_form(tmp_path):
    options = fl.Csv(";", types={"a": pa.int32()}, names=["a"])
    assert fl.Csv._of(to_plain(options)) == options
    for wrong in ({"delimiter": ""}, {"types": {"a": "word"}}, {"encoding": "x"}, {"sep": ","}):
        with pytest.raises(fl.SpecError, match=next(iter(wrong))):
            fl.read(tmp_path, csv=wrong)
    for wrong in ({"escape": "é"}, {"escape": "\\\\"}, {"escape": "\\", "quotes": False}):
        with pytest.raises(fl.SpecError, match=next(iter(wrong))):
            fl.read(tmp_path, csv=wrong)


@pytest.mark.parametrize("content", [b"just some words\n", b"\x89PNG\0,"])
def test_other_files_are_not_taken_for_csv(read, content):
    with pytest.raises(fl.DataError, match="format is unknown"):
        rows(read(content))


cell = st.text('ab ,;"\r\né', max_size=20)


@settings(max_examples=300)
@given(st.lists(st.tuples(st.just("k"), cell, cell), min_size=1, max_size=6), st.sampled_from(",;"))
def test_the_kernels_agree_with_pythons_csv_wherever_the_text_is_cut(table, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(table)
    data, dialect = np.frombuffer(text.getvalue().encode(), np.uint8), Dialect(delimiter)
    records = dialect.rows(data, True)
    counts, columns = dialect.split(records, [FieldKind.TEXT] * 3, ())
    assert counts.tolist() == [3] * len(table)
    assert list(zip(*(c.cast("string").to_pylist() for c in columns), strict=True)) == table
    for cut in range(len(data)):
        stops = dialect.rows(data[:cut], False).stops.tolist()
        assert stops == records.stops[: len(stops)].tolist()


def as_spark_writes(text):
    """A backslash is escaped only in a field that needs quotes."""
    if not set(text) & set(',"\r\n'):
        return text
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


@settings(max_examples=300)
@given(st.lists(st.tuples(st.just("k"), *[st.text('a\\,"\né', max_size=20)] * 2), min_size=1))
def test_backslash_escapes_are_undone(table):
    text = "".join(",".join(map(as_spark_writes, row)) + "\n" for row in table)
    dialect = Dialect(",", escape="\\")
    records = dialect.rows(np.frombuffer(text.encode(), np.uint8), True)
    counts, columns = dialect.split(records, [FieldKind.TEXT] * 3, ())
    assert counts.tolist() == [3] * len(table)
    assert list(zip(*(c.cast("string").to_pylist() for c in columns), strict=True)) == table


def test_sparks_files_need_one_option(read, tmp_path):
    content = 'id,"the \\"title\\""\n1,"12\\", steel"\n2,"a\\b ""c"", \\\\"\n3,C:\\\n4,"\\"\n"\n'
    data = read(content, escape="\\")
    titles = ['12", steel', 'a\\b "c", \\', "C:\\", '"\n']
    assert rows(data) == {"id": [1, 2, 3, 4], 'the "title"': titles}
    assert sorted(flat(run(data.select("id"), 2, batch_size=1, tail="keep")[0])) == [1, 2, 3, 4]


def test_an_index_is_not_shared_between_escapes(read, tmp_path):
    content = 'id,text\n1,"a\\"\n2,b\n3,c"\n4,d\n'
    assert len(fl.Loader(read(content), 1)) == 4
    assert len(fl.Loader(fl.read(tmp_path / "data.txt", csv={"escape": "\\"}), 1)) == 2


@settings(max_examples=400)
@given(
    st.text('1a ,:"\\\r\n', max_size=40),
    st.sampled_from([",", "::", " "]),
    st.booleans(),
    st.sampled_from('"\\'),
)
def test_any_text_has_the_same_rows_wherever_it_is_cut(text, delimiter, trims, escape):
    data = np.frombuffer(text.encode(), np.uint8)
    dialect = Dialect(delimiter, trims=trims, escape=escape)
    whole = dialect.rows(data, True)
    assert [0, *whole.stops][-1] == len(data) and len(dialect.cells(whole)) == len(whole)
    for cut in range(len(data)):
        stops = dialect.rows(data[:cut], False).stops.tolist()
        assert stops == whole.stops[: len(stops)].tolist()


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from([*'ab10.,,;"\\ \t\r\n\n', "é", "\0", "sep=;\n"]), max_size=25).map(
        "".join
    ),
    st.sampled_from([{}, {"header": True}, {"header": False}, {"skip_lines": 1}, {"names": ["x"]}]),
    st.sampled_from([{}, {"short_rows": "pad"}, {"empty_rows": "keep"}, {"escape": "\\"}]),
)
def test_any_text_gives_rows_or_a_data_error(tmp_path_factory, text, options, more):
    path = tmp_path_factory.mktemp("any") / "data.csv"
    path.write_bytes(text.encode())
    try:
        data = fl.read(path, csv=options | more)
        with warnings.catch_warnings(action="ignore", category=fl.DataWarning):
            assert data.to_arrow().num_rows == data.count()
    except fl.DataError as error:
        assert error.path == str(path)
