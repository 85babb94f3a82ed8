"""Public files from other programs, against counts and checksums taken with their own libraries."""

import csv
import json
import math

import pyarrow as pa
import pytest

import feedline as fl
from feedline.columns import flatten
from feedline.core.arrow.lists import decoded, is_list, unnest

ASKED_FOR = {"tfrecord/elwc": {"record": "example_list"}, "tsv": {"csv": {"short_rows": "pad"}}}


@pytest.fixture(scope="module")
def manifest(samples):
    return json.loads((samples / "manifest.json").read_text())


def leaves(name, column):
    """Each leaf's values, nulls left out."""
    values, _ = flatten(column)
    if not pa.types.is_struct(values.type):
        yield name, values.drop_null()
        return
    for field, child in zip(values.type, values.flatten(), strict=True):
        yield from leaves(f"{name}.{field.name}", child)


def checksum(kind, values):
    if kind == "bytes":
        return sum(map(len, values.cast("large_binary").to_pylist()))
    if kind == "float":
        return math.fsum(filter(math.isfinite, values.to_pylist()))
    return sum(values.cast("int64").to_pylist()) % 2**64


def check(entry, table, separator="."):
    assert table.num_rows == entry["rows"]
    found = dict(leaf for name in table.schema.names for leaf in leaves(name, table[name]))
    expected = {column["name"].replace(separator, "."): column for column in entry["columns"]}
    assert found.keys() == expected.keys()
    for name, column in expected.items():
        values = found[name]
        assert (len(values), checksum(column["kind"], values)) == (
            column["values"],
            column["checksum"],
        ), name
        if name not in table.schema.names:
            continue
        whole = decoded(table[name])
        if column["scope"] == "example":
            steps = unnest(whole)[1]
            assert len(steps) - steps.null_count == column["steps"], name
        else:
            assert len(whole) - whole.null_count == column["rows_present"], name
        if column["scope"] == "sequence":
            assert is_list(whole.type.value_type) and len(unnest(whole)[1]) == column["steps"], name


def opened(samples, entry, **options):
    return fl.read(samples / entry["file"], **ASKED_FOR.get(entry["format"], {}), **options)


def test_every_file_of_records_or_columns(samples, manifest):
    entries = [entry for entry in manifest if "columns" in entry]
    assert len(entries) == 13
    for entry in entries:
        data = opened(samples, entry)
        check(entry, data.to_arrow())
        assert data.count() == entry["rows"]
        shuffled = fl.Loader(data, 64, shuffle=True, backend="arrow")
        check(entry, pa.Table.from_batches(shuffled))


def test_with_their_schemas(samples, manifest):
    entries = [entry for entry in manifest if "schema" in entry]
    assert len(entries) == 4
    for entry in entries:
        table = opened(samples, entry, schema=samples / entry["schema"]).to_arrow()
        described = [c for c in entry["columns"] if c["name"] in table.schema.names]
        check(entry | {"columns": described}, table.select([c["name"] for c in described]))


def test_criteo_as_text(samples, manifest):
    entries = [entry for entry in manifest if "delimiter" in entry]
    assert len(entries) == 2
    for entry in entries:
        with (samples / entry["file"]).open() as file:
            rows = list(csv.reader(file, delimiter=entry["delimiter"]))
        names = rows.pop(0) if entry["header"] else [f"f{place}" for place in range(40)]
        expected = [
            {
                name: None if not cell else float(cell) if place < 14 else cell
                for place, (name, cell) in enumerate(zip(names, row + [""] * 3, strict=False))
            }
            for row in rows
        ]
        assert opened(samples, entry).to_arrow().to_pylist() == expected
        assert len(expected) == entry["rows"]


def test_the_tfds_folder(samples, manifest):
    for split in ("train", "val"):
        [entry] = [entry for entry in manifest if f"bridge_dataset-{split}" in entry["file"]]
        table = fl.read_tfds(samples / "octo", split).to_arrow()
        check(entry, table, "/")
        assert table.schema.field("steps").type.field("action").type == pa.large_list(
            pa.list_(pa.float32(), 7)
        )


@pytest.mark.parametrize("format", ["tfrecord", "array_record", "parquet", "ipc"])
def test_each_written_format_keeps_their_values(samples, manifest, tmp_path, format):
    for number, entry in enumerate(entry for entry in manifest if "columns" in entry):
        if format in ("parquet", "ipc") or entry["format"] != "parquet":
            opened(samples, entry).write(tmp_path / str(number), format=format)
            check(entry, fl.read(tmp_path / str(number)).to_arrow())
