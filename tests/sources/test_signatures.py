"""A sound file of another kind is named as what it is, and no damage gives a foreign error."""

import gzip
import io
import json
import pickle
import random
import sqlite3
import tarfile
import zipfile
from contextlib import closing

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

import feedline as fl
from tests.files import example, frame, write_ids

TABLE = pa.table({"id": [1, 2]})


def written(write):
    out = io.BytesIO()
    write(out)
    return out.getvalue()


def zipped(out, *names):
    with zipfile.ZipFile(out, "w") as archive:
        for name in names:
            archive.writestr(name, "id,x\n1,2\n")


def tarred(out):
    with tarfile.open(fileobj=out, mode="w") as archive:
        entry = tarfile.TarInfo("a folder with a long name/a.csv")
        entry.size = 9
        archive.addfile(entry, io.BytesIO(b"id,x\n1,2\n"))


def database():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("create table t (id)")
        return connection.serialize()


PARQUET = written(lambda out: pq.write_table(TABLE, out))
KINDS = {
    "Git LFS pointer.*git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\n",
    "JSON Lines": b'{"id": 1, "x": 2}\n{"id": 3, "x": 4}\n',
    "JSON Lines file": b"\xef\xbb\xbf[1, 2]\r\n[3, 4]\r\n",
    "a JSON file": json.dumps([{"id": 1, "x": 2}], indent=1).encode(),
    "a JSON file.*convert": json.dumps([{"id": id, "x": 2} for id in range(9999)]).encode(),
    "HTML": b"\n<!DOCTYPE html>\n<html><body>Sorry, not found</body></html>\n",
    "XML": b'<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>',
    "ORC": written(lambda out: orc.write_table(TABLE, out)),
    "Avro": b"Obj\x01\x04\x14avro.codec\x08null\x16avro.schema",
    "encrypted Parquet": b"PARE" + PARQUET[4:-4] + b"PARE",
    "zip archive.*Unpack": written(lambda out: zipped(out, "a.csv", "b.csv")),
    "xlsx": written(lambda out: zipped(out, "[Content_Types].xml", "xl/workbook.xml")),
    "tar archive": written(tarred),
    "HDF5": b"\x89HDF\r\n\x1a\n" + bytes(8),
    "npy": written(lambda out: np.save(out, np.arange(3))),
    "npz": written(lambda out: np.savez(out, x=np.arange(3))),
    "pickle": pickle.dumps({"id": [1, 2]}),
    "Python pickle": pickle.dumps([1, 2], protocol=2),
    "SQLite": database(),
    "LZ4": pa.compress(b"id,x\n1,2\n", "lz4", asbytes=True),
    "Snappy": b"\xff\x06\x00\x00sNaPpY\x01\x0d\x00\x00",
}


READ_AS = {"JSON Lines": "jsonl", "ORC": "orc"}


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_of_another_kind_is_named(tmp_path, kind):
    for name in ("x", "x.csv", "x.parquet", "x.tfrecord"):
        for content in (KINDS[kind], gzip.compress(KINDS[kind])):
            (tmp_path / name).write_bytes(content)
            for format in (
                None,
                "csv",
                "tfrecord",
                "parquet",
                "ipc",
                "array_record",
                "jsonl",
                "orc",
            ):
                is_whole = kind != "ORC" or content == KINDS[kind]
                if kind in READ_AS and format in (None, READ_AS[kind]) and is_whole:
                    assert fl.read(tmp_path / name, format=format).count() == 2
                    continue
                for use in (fl.Dataset.count, fl.Dataset.to_arrow):
                    with pytest.raises(fl.DataError, match=f": it is [^.]*{kind}") as error:
                        use(fl.read(tmp_path / name, format=format))
                    assert error.value.path == str(tmp_path / name)
                    assert "damaged" not in error.value.reason


FORMATS = {"csv": "text", "tfrecord": "a TFRecord", "parquet": "a Parquet", "ipc": "an Arrow IPC"}
FORMATS["array_record"] = "an ArrayRecord"


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("kind", ["Git LFS pointer.*git lfs pull", "JSON Lines", "ORC"])
@pytest.mark.parametrize("name", ["a.csv", "z.csv"])
def test_it_is_named_among_other_files(tmp_path, format, kind, name):
    write_ids(tmp_path, [3, 2], format)
    (tmp_path / name).write_bytes(KINDS[kind])
    message = f"{name}.*it is [^.]*{kind}"
    with pytest.raises(fl.DataError, match=message):
        list(fl.Loader(fl.read(tmp_path, columns="id"), 2, shuffle=True))
    for on_error in ("skip_record", "skip_file"):
        with pytest.warns(fl.DataWarning, match=message):
            assert fl.read(tmp_path, on_error=on_error).to_arrow()["id"].to_pylist() == [*range(5)]


@pytest.mark.parametrize("format", FORMATS)
def test_files_of_two_formats(tmp_path, format):
    for other in FORMATS.keys() - {format}:
        (
            write_ids(tmp_path / other / "a", [3], format),
            write_ids(tmp_path / other / "b", [3], other),
        )
        with pytest.raises(fl.DataError, match=f"/b/.*it is {FORMATS[other]}.*as {format}.*fl.mix"):
            fl.read(tmp_path / other).to_arrow()


def test_what_only_needs_an_option_or_one_step(tmp_path):
    path = tmp_path / "f"
    path.write_text("7 215 3\n7 250 2.5\n")
    with pytest.raises(fl.DataError, match='delimiter=" "') as error:
        fl.read(path).count()
    assert "damaged" not in error.value.reason
    assert fl.read(path, csv={"delimiter": " "}).to_arrow().shape == (2, 3)
    path.write_bytes(KINDS["JSON Lines"])
    lines = fl.read(path, csv={"delimiter": "\t", "header": False}).to_arrow()["f0"]
    assert lines.to_pylist() == KINDS["JSON Lines"].decode().splitlines()
    path.write_bytes(gzip.compress(PARQUET))
    with pytest.raises(fl.DataError, match=r"Parquet file that has been compressed.*Decompress"):
        fl.read(path).count()


SOUND = [
    'Sales\nid,name,price,day,ok\n1,"Köln, ""a""",9.5,2024-01-02,true\n2,b,,2024-01-03,false\n',
    "sep=;\n1;2,5;2024-01-02 10:00:00Z\n18446744073709551615;3,25;2024-01-02 11:00:00Z\n",
    ',0,1\n0,"a\\"b",1.500\n1,"c\n2,d",980\n',
]
OPTIONS = [{}, {"header": True}, {"names": ["a", "b", "c"]}, {"short_rows": "pad"}]
OPTIONS += [{"escape": "\\"}, {"encoding": "utf-16"}, {"encoding": "cp1252"}, {"skip_lines": 1}]


def damaged(rng, content):
    content = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        at, size = rng.randrange(len(content) + 1), rng.choice([0, 1, 1, 5, 1000])
        inserted = rng.choice([b"", rng.randbytes(1), rng.randbytes(9), *b'" , ; 0 \n'.split(b" ")])
        content[at : at + size] = inserted
    return bytes(content)


@pytest.mark.filterwarnings("ignore::feedline.DataWarning")
@pytest.mark.parametrize("format", ["csv", "tfrecord"])
def test_damage_gives_rows_or_an_error_of_feedline(tmp_path, format, seeds=range(400)):
    path, outcomes = tmp_path / f"f.{format}", set()
    for rng in map(random.Random, seeds):
        options = {"on_error": rng.choice(["raise", "skip_record"])}
        if format == "csv":
            content = damaged(rng, rng.choice(SOUND).encode())
            options["csv"] = rng.choice(OPTIONS)
        else:
            record = example(id=1, x=[0.5, 1.5], s="é")
            content = frame(record) + frame(damaged(rng, record))
            content = damaged(rng, content) if rng.random() < 0.3 else content
            options["record"] = rng.choice([None, "example", "example_list"])
        if rng.random() < 0.2:
            content = damaged(rng, gzip.compress(content, mtime=0))
        path.write_bytes(content)
        try:
            fl.read(path, **options).to_arrow().validate(full=True)
            outcomes.add("rows")
        except fl.Error:
            outcomes.add("error")
    assert outcomes == {"rows", "error"}
