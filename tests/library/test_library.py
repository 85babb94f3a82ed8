import ctypes as c
import random
import re
import runpy
import struct
import subprocess
import sys
from pathlib import Path

import google_crc32c
import numpy as np
import pyarrow as pa
import pytest

import feedline as fl
from feedline import _native
from feedline import features as f
from feedline.features.kinds.base import Feature
from tests.cli import run
from tests.dataset import events
from tests.library import calls, every_kind
from tests.library.calls import BAD_FILE, BAD_REQUEST, BAD_VALUE, Model, Refused, as_tensors
from tests.library.every_kind import FEATURES, LAYOUTS, SCHEMA


class Schema(c.Structure):
    _fields_ = [("format", c.c_char_p)]


class Array(c.Structure):
    pass


Array._fields_ = [
    *((name, c.c_int64) for name in ("length", "null_count", "offset", "n_buffers", "n_children")),
    ("buffers", c.POINTER(c.c_void_p)),
    ("children", c.POINTER(c.POINTER(Array))),
]


def model_of(features, folder, **options):
    features.export(folder / "model.feedline", **options)
    return Model(folder / "model.feedline")


def training(rows, tensors, features=FEATURES):
    [batch] = fl.Loader(fl.from_arrow(rows).transform(features), 1000, tensors=tensors)
    return as_tensors(batch)


def sized(content):
    return struct.pack("<q", -1) if content is None else struct.pack("<q", len(content)) + content


def packed(array, name=""):
    """As compare.c reads it."""
    capsule = array.type.__arrow_c_schema__()
    format = Schema.from_address(calls.address(capsule, b"arrow_schema").value).format
    buffers = [
        None if one is None else one.to_pybytes()
        for one in array.buffers()[: array.type.num_buffers]
    ]
    children = (
        array.flatten()
        if pa.types.is_struct(array.type)
        else [array.values]
        if array.type.num_fields
        else []
    )
    names = [array.type.field(at).name for at in range(len(children))]
    return b"".join(
        [
            *(sized(text + b"\0") for text in (format, name.encode())),
            struct.pack("<3q", len(array), array.null_count, len(buffers)),
            *map(sized, buffers),
            struct.pack("<q", len(children)),
            *map(packed, children, names),
        ]
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_c_program_gives_the_loaders_bytes_from_eight_threads(tmp_path, layout):
    FEATURES.export(tmp_path / "model", tensors=LAYOUTS[layout], schema=SCHEMA)
    chance, cases = random.Random(0), [struct.pack("<q", 20)]
    for _ in range(20):
        *sides, rows = every_kind.request(chance)
        expected = training(rows, LAYOUTS[layout])
        cases += [
            *(packed(side.to_struct_array()) for side in sides),
            struct.pack("<q", len(expected)),
        ]
        for name, (dtype, shape, data) in expected.items():
            parts = (
                f"{name}\0".encode(),
                f"{dtype}\0".encode(),
                np.array(shape, np.int64).tobytes(),
                data,
            )
            cases += map(sized, parts)
    (tmp_path / "cases").write_bytes(b"".join(cases))
    source = Path(__file__).with_name("compare.c")
    assert calls.run_in_c(source, tmp_path, tmp_path / "model", tmp_path / "cases") == "480\n"


def test_those_features_are_of_every_kind_but_one():
    kinds = {
        kind for kind in vars(f).values() if isinstance(kind, type) and issubclass(kind, Feature)
    }
    assert kinds - {Feature, *map(type, FEATURES.values())} == {f.Tokenize}


def python_symbols(binary):
    """By its symbol table, since machine code can spell a short name by chance."""
    table = "--extern-only" if sys.platform == "darwin" else "--dynamic"
    return re.findall(r"\b_*Py\w+", subprocess.check_output(["nm", table, binary], text=True))


def test_the_library_needs_no_python():
    assert python_symbols(_native.__file__)
    assert python_symbols(calls.LIBRARY) == []


def test_the_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(calls.ROOT / "examples/serve_in_c/export.py", run_name="__main__")
    printed = calls.run_in_c(
        calls.ROOT / "examples/serve_in_c/serve.c", tmp_path, "ranker.feedline"
    )
    expected = example["features"].request(
        {"user": "ada"}, {"item": [3, 7, 99], "price": [9.5, 20, 4]}
    )
    assert f"ids: {' '.join(map(str, expected.sparse_features.values))}\n" in printed


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return model_of(FEATURES, tmp_path_factory.mktemp("model"), schema=SCHEMA)


def test_other_forms_of_the_same_values(model):
    user, items, rows = every_kind.request(random.Random(5))
    expected = training(rows, LAYOUTS["usual"])
    assert list(model.request(user, items)) == list(model.description["tensors"])
    assert model.request(None, rows) == expected
    assert model.request(user, pa.concat_batches([items[:1], items])[1:]) == expected
    other = {
        "brand": items["brand"].dictionary_encode(),
        "tags": items["tags"].cast(pa.large_list(pa.large_string())),
    }
    assert (
        model.request(
            user, pa.record_batch(dict(zip(items.schema.names, items, strict=True)) | other)
        )
        == expected
    )
    assert model.request(rows[:1], None) == training(rows[:1], LAYOUTS["usual"])
    assert model.request(user, items[:0]) == as_tensors(FEATURES.request(user, items[:0]))


def refusal(code, words):
    return pytest.raises(Refused, match=words, check=lambda error: error.args[0] == code)


def test_wrong_requests_are_errors(model):
    user, items, _ = every_kind.request(random.Random(5))

    def with_column(name, values):
        return items.drop_columns([name]).append_column(name, values)

    for given, words in [
        ((user, items.drop_columns(["price"])), "column 'price': it is absent"),
        ((user, with_column("price", items["item"])), "column 'price': expected double"),
        ((user, with_column("tags", items["flags"])), "column 'tags': expected list"),
        ((user, with_column("item", items["tags"])), "column 'item': expected int64"),
        ((user, items.append_column("age", items["price"])), "'age': it is given twice"),
        ((pa.concat_batches([user, user]), items), "user must have one row"),
        ((user, items["price"]), "items: .* no record batch"),
        ((user.set_column(6, "now", user["now"].cast("timestamp[s]")), items), "'now': expected"),
    ]:
        with refusal(BAD_REQUEST, words):
            model.request(*given)
    with refusal(BAD_VALUE, "candidate 1, feature 'product'"):
        model.request(user, with_column("terms", ["a:1", "a:x"] + ["b:1"] * (len(items) - 2)))


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("length", -1),
        ("length", 0),
        ("offset", -1),
        ("n_buffers", 1),
        ("n_children", 3),
        ("buffers", None),
    ],
)
@pytest.mark.parametrize("column", ["brand", "tags", "item"])
def test_malformed_arrays_are_errors(model, column, field, value):
    user, items, _ = every_kind.request(random.Random(5))

    def tamper(*addresses):
        child = Array.from_address(addresses[3].value).children[items.schema.names.index(column)][0]
        before = bytes(child)
        setattr(child, field, value)
        return lambda: c.memmove(c.addressof(child), before, len(before))

    with refusal(BAD_REQUEST, f"column '{column}'"):
        model.request(user, items, tamper)


@pytest.mark.parametrize("offsets", [[0, 2, 1], [-1, 0, 1], [0, 1, 99]])
def test_wrong_offsets_are_errors(tmp_path, offsets):
    items = pa.record_batch({"x": [[1], [2]]})
    model = model_of(fl.Features({"x": f.Id(buckets=9)}), tmp_path, schema=items.schema)
    c.memmove(items["x"].buffers()[1].address, struct.pack("<3i", *offsets), 12)
    with refusal(BAD_REQUEST, "column 'x'"):
        model.request(None, items)


def sealed(content):
    crc = google_crc32c.value(content)
    return content + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def test_damaged_and_newer_files_are_errors(tmp_path):
    FEATURES.export(tmp_path / "model", schema=SCHEMA)
    content, chance = (tmp_path / "model").read_bytes(), random.Random(0)
    assert sealed(content[:-4]) == content
    with refusal(BAD_FILE, "absent: No such file"):
        Model(tmp_path / "absent")
    with refusal(BAD_FILE, "did not write it"):
        Model(b"PAR1")
    with refusal(BAD_FILE, "version 2.*Upgrade"):
        Model(content[:16] + b"\2" + content[17:])
    for at in chance.sample(range(24, len(content) - 4), 100):
        for damaged in (
            content[:at],
            sealed(content[:at]),
            content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :],
        ):
            with refusal(BAD_FILE, "damaged"):
                Model(damaged)


def test_a_width_that_overflows_is_refused_behind_a_right_checksum(tmp_path):
    features, schema = fl.Features({"x": f.Number()}), pa.schema({"x": pa.float32()})
    features.export(tmp_path / "model", tensors=["x"], schema=schema)
    content = (tmp_path / "model").read_bytes()[:-4]
    # The last such numbers are the slots: one, of no depth and 4 bytes.
    before, slots, after = content.rpartition(struct.pack("<3q", 1, 0, 4))
    assert slots
    with refusal(BAD_FILE, "damaged"):
        Model(sealed(before + struct.pack("<3q", 1, 0, 2**62 + 4) + after))


@pytest.mark.parametrize(
    ("features", "tensors", "words"),
    [
        ({"x": f.Custom(["brand"], len)}, None, r"need Python.*feature 'x' \(len\)"),
        ({"x": f.Number("seen")}, None, "value_dim="),
        ({"x": f.Number("price")}, ["brand"], "'brand' can't be exported.*text"),
        ({"x": f.Number("price")}, {"seen": fl.Ragged(capacity=9)}, "'seen'.*capacity="),
        ({"x": f.Number("cost")}, None, r"types of the raw columns \['cost'\]"),
    ],
)
def test_what_cannot_be_exported_is_named(tmp_path, features, tensors, words):
    with pytest.raises(fl.SpecError, match=words):
        fl.Features(features).export(tmp_path / "model", tensors=tensors, schema=SCHEMA)
    assert not list(tmp_path.iterdir())


def test_the_users_features_can_come_once(tmp_path):
    tensors = FEATURES.layout(candidates=list(every_kind.ITEM), labels="click")
    model = model_of(FEATURES, tmp_path, tensors=tensors, schema=SCHEMA)
    user, items, rows = every_kind.request(random.Random(5))
    found = model.request(user, items)
    assert found == as_tensors(FEATURES.request(user, items, tensors=tensors))
    assert found["dense_features_user.values"][1][0] == 1
    with refusal(BAD_REQUEST, "Give that in user"):
        model.request(None, rows)


def test_a_history_with_a_join_and_a_delay(tmp_path):
    log, artists = events.log(60, users=1), {"item": range(900), "artist": range(900)}
    rows = (
        fl.from_arrow(log)
        .join(artists, "item")
        .transform({"artist": f.Id(hash_buckets=99, default="0")})
    )
    users = rows.group("user", order_by="time")
    data = rows.history(users, on="user", time="time", length=5, delay=2)
    model = model_of(data.features, tmp_path, schema=log.schema)
    assert list(model.description["inputs"]) == ["history_item", "history_time", "item", "time"]
    everything = (
        users.head().select(["item", "time"]).rename_columns(["history_item", "history_time"])
    )
    for at, batch in enumerate(fl.Loader(data, 1, tensors=data.features.layout())):
        user = everything.append_column("time", log["time"][at : at + 1]).to_batches()[0]
        assert model.request(user, log.select(["item"])[at : at + 1].to_batches()[0]) == as_tensors(
            batch
        )


def test_the_commands(tmp_path):
    FEATURES.save(tmp_path / "saved", schema=SCHEMA)
    assert run("export", tmp_path / "saved", "-o", tmp_path / "model").status == 0
    assert Model(tmp_path / "model").description["keys"]["dense_features.values"][:2] == [
        "years",
        "cost",
    ]
    assert run("c-flags").out.endswith("-lfeedline\n")


def test_a_file_of_version_1():
    model = Model(calls.ROOT / "tests/stored/export.feedline")
    user = pa.record_batch({"country": ["SE"], "history": [[3, 1, 99]]})
    items = pa.record_batch({"id": [5, 6], "price": [2.5, None]})
    features = fl.Features.load(calls.ROOT / "tests/stored/features")
    assert model.request(user, items) == as_tensors(features.request(user, items))


@pytest.mark.parametrize(
    ("file", "saved", "user", "items"),
    [
        ("by_key", "features_by_key_version_2", {"user": [7], "time": [2**53 + 1]}, [5, 6, 9]),
        (
            "history",
            "features_version_2",
            {"time": [9], "history_item": [["jam", "tea", "rye"]], "history_time": [[1, 2, 8]]},
            ["tea"],
        ),
    ],
)
def test_a_file_of_version_1_with_a_join_or_a_history(file, saved, user, items):
    model = Model(calls.ROOT / f"tests/stored/export_{file}.feedline")
    user, items = pa.record_batch(user), pa.record_batch({"item": items})
    features = fl.Features.load(calls.ROOT / "tests/stored" / saved)
    assert model.request(user, items) == as_tensors(features.request(user, items))
