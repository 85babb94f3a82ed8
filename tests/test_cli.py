import json
import os
import subprocess
import sys

import pytest

import feedline as fl
from tests.cli import run
from tests.files import example, flip, frame, write_ids, write_tfrecord


@pytest.fixture
def folder(tmp_path):
    records = [example(n=2**63 - 1, f=0.1, s="[red]\x1b[2J", b=[b"\xff", b"a"]), example(n=2)]
    return write_tfrecord(tmp_path / "data/f", records).parent


def test_head(folder):
    assert [json.loads(line) for line in run("head", folder, "--json").out.splitlines()] == [
        {"b": [{"base64": "/w=="}, "a"], "f": 0.1, "n": 2**63 - 1, "s": "[red]\x1b[2J"},
        {"b": None, "f": None, "n": 2, "s": None},
    ]
    shown = run("head", folder, "-n", 1, "--columns", "s,n").out
    assert shown.split()[-2:] == ["[red]\\x1b[2J", str(2**63 - 1)]


def test_schema(folder, tmp_path):
    assert "b large_list<large_binary> f float n int64" in " ".join(
        run("schema", folder).out.split()
    )
    assert run("schema", folder, "--save", tmp_path / "s.json").status == 0
    assert fl.read(folder, schema=tmp_path / "s.json").to_arrow() == fl.read(folder).to_arrow()
    assert "exists" in run("schema", folder, "--save", tmp_path / "s.json").err


def test_count(folder):
    assert run("count", folder) == (0, "2\n", "")
    assert run("count", folder, "--filter", "n < 5").out == "1\n"


def test_bench_takes_nulls_and_bytes(folder):
    result = run("bench", folder, "--shuffle")
    assert (result.status, result.err) == (0, "")
    assert "rows a second: 2 rows in 1 batches" in result.out
    assert "decode" in result.out


def test_verify_lists_every_damaged_place(tmp_path):
    write_ids(tmp_path, [10, 10, 10], "tfrecord")
    assert run("verify", tmp_path) == (0, "30 sound rows in 3 file(s); no damaged place(s)\n", "")
    size = len(frame(example(id=0)))
    for file, offset in [(0, 15), (0, 4 * size + 15), (2, 7 * size)]:
        flip(tmp_path / f"part-00{file}", offset)
    status, out, _ = run("verify", tmp_path)
    assert status == 1
    assert [line.split(":")[0] for line in out.splitlines()[:-1]] == [
        f"{tmp_path}/part-000, record 0, byte offset 0",
        f"{tmp_path}/part-000, record 4, byte offset {4 * size}",
        f"{tmp_path}/part-002, record 7, byte offset {7 * size}",
    ]
    skipping = run("count", tmp_path, "--on-error", "skip_record")
    assert (skipping.out, skipping.err[:27]) == ("25\n", "warning: skipped data at 3 ")


@pytest.mark.parametrize(
    "command", ["head", "schema", "count", "verify", "index", "explain", "bench"]
)
def test_an_error_is_one_line(tmp_path, command):
    status, out, err = run(command, tmp_path / "nothing")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert err.startswith("error: no data file matches")


def test_text_that_the_terminal_lacks_is_escaped(tmp_path):
    (tmp_path / "f.csv").write_bytes("id,city\n1,Köln\n".encode())
    command = [sys.executable, "-m", "feedline", "head", tmp_path / "f.csv"]
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert rb"K\xf6ln" in subprocess.check_output(command, env=ascii_only)


def test_demo():
    command = [sys.executable, "-m", "feedline", "demo", "--rows", "5000"]
    out = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "5,000 rows in 2 batches" in out
    assert "(4096, 6)" in out
