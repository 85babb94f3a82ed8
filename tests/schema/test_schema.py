import json
import pickle
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from google.protobuf import struct_pb2, text_format
from tensorflow_metadata.proto.v0 import schema_pb2

import feedline as fl
from feedline.schema import LOOSE_KEY, tagged, tags_of

RICH = r"""
feature { name: "i" type: INT int_domain { min: 0 max: 9 } }
feature { name: "j" type: INT }
feature { name: "v" type: FLOAT float_domain { min: -inf max: 0.1 } }
feature { name: "x" type: FLOAT presence { min_fraction: 1 } shape { dim { size: 2 } } }
feature { name: "one" type: INT presence { min_fraction: 1 } shape {} time_domain {} }
feature { name: "wörd" type: BYTES domain: "words" value_count { min: 1 max: 1 }
  annotation { tag: "item" tag: "id" comment: "c"
               extra_metadata { type_url: "example/Unknown" value: "\377\001" } } }
feature { name: "old" type: INT deprecated: true }
feature { name: "planned" type: INT lifecycle_stage: PLANNED }
feature { name: "given" type: BYTES }
feature { name: "values" type: INT }
feature { name: "lengths" type: INT }
feature { name: "s" type: STRUCT struct_domain {
  feature { name: "a" type: INT }
  feature { name: "gone" type: INT deprecated: true }
  feature { name: "t" type: STRUCT struct_domain { feature { name: "b" type: FLOAT } } } } }
sparse_feature { name: "sp" index_feature { name: "i" } index_feature { name: "j" }
  value_feature { name: "v" } is_sorted: true }
string_domain { name: "words" value: "tea" }
tensor_representation_group { key: "" value {
  tensor_representation { key: "filled" value { dense_tensor {
    column_name: "given" shape {} default_value { bytes_value: "?" } } } }
  tensor_representation { key: "cut" value { ragged_tensor {
    feature_path { step: "values" } row_partition_dtype: INT32
    partition { row_length: "lengths" } partition { uniform_row_length: 2 } } } } } }
"""


def load(tmp_path, text, name="schema.pbtxt"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return fl.Schema.load(tmp_path / name)


def proto(text):
    return text_format.Parse(text, schema_pb2.Schema(), allow_unknown_field=True)


def through_every_format(schema, folder):
    for name in "a.json", "b.pb", "c.pbtxt":
        schema.save(folder / name)
        assert fl.Schema.load(folder / name) == schema
        schema = pickle.loads(pickle.dumps(fl.Schema.load(folder / name)))
    return proto((folder / "c.pbtxt").read_text(encoding="utf-8"))


def test_nothing_is_lost_between_formats(tmp_path):
    assert through_every_format(load(tmp_path, RICH), tmp_path) == proto(RICH)


def test_every_sample_schema_round_trips(samples, tmp_path):
    manifest = json.loads((samples / "manifest.json").read_text())
    entries = [entry for entry in manifest if "schema" in entry["format"]]
    assert len(entries) == 5
    for entry in entries:
        file = samples / entry["file"]
        schema = fl.Schema.load(file.parent)
        assert len(schema.to_arrow()) == len(schema.layouts()) == entry["features"]
        written = through_every_format(schema, tmp_path)
        if file.suffix == ".json":
            assert json.loads((tmp_path / "a.json").read_text()) == json.loads(file.read_text())
        else:
            assert written == proto(file.read_text())


def test_tags_and_table_sizes_of_the_samples(samples):
    merlin = fl.Schema.load(samples / "merlin-models")
    assert merlin.select(tags="user_id").table_sizes() == {"user_id": 10_001}
    assert "user_age" not in merlin.table_sizes()
    assert merlin.select(tags="id").names == ["session_id", "item_id", "user_id"]
    sessions = fl.Schema.load(samples / "transformers4rec").to_arrow()
    assert tagged(sessions, ["item_id"]) == ["item_id/list"]
    assert sessions.field("session_start").type == pa.null()
    stored = pq.read_schema(samples / "transformers4rec/data.parquet")
    assert all(pa.types.is_list(stored.field(name).type) for name in tagged(sessions, "list"))


def test_layouts_are_inferred_unless_written(tmp_path):
    assert load(tmp_path, RICH).layouts() == {
        "filled": {"as": "dense", "column": "given", "shape": [], "default": b"?"},
        "cut": {
            "as": "ragged",
            "column": ["values"],
            "partitions": [{"row_lengths": "lengths"}, {"uniform": 2}],
            "splits_dtype": "int32",
        },
        "sp": {
            "as": "sparse",
            "column": "v",
            "index_columns": ["i", "j"],
            "shape": [10, -1],
            "already_sorted": True,
        },
        "x": {"as": "dense", "column": "x", "shape": [2]},
        "one": {"as": "dense", "column": "one", "shape": []},
        "wörd": {"as": "varlen", "column": "wörd"},
        "s.a": {"as": "ragged", "column": ["s", "a"]},
        "s.t.b": {"as": "ragged", "column": ["s", "t", "b"]},
    }
    ragged = load(tmp_path, RICH + "represent_variable_length_as_ragged: true")
    assert ragged.layouts()["wörd"]["as"] == "ragged"
    assert list(ragged.select(["v", "given", "values"]).layouts()) == ["filled", "v", "values"]


def test_layouts_that_cannot_be(tmp_path):
    schema = load(tmp_path, RICH)
    with pytest.raises(fl.SpecError, match="'x' has a shape but may be missing"):
        schema.update("x", presence=None).layouts()
    with pytest.raises(fl.SpecError, match="must start at 0"):
        schema.update("i", int_domain={"min": 1, "max": 5}).layouts()


def test_arrow_fields(tmp_path):
    fields = load(tmp_path, RICH).to_arrow()
    assert fields.field("one").type == pa.int64()
    assert fields.field("wörd").type == pa.large_binary()
    assert fields.field("x").type == fields.field("v").type == pa.large_list(pa.float32())
    assert [child.name for child in fields.field("s").type] == ["a", "gone", "t"]
    assert all(field.metadata[LOOSE_KEY] == b"1" for field in fields)
    assert tagged(fields, "item_id") == ["wörd"]
    assert tagged(fields, "user_id") == []


def test_arrow_types_and_tags_survive_a_file(tmp_path):
    types = [pa.int32(), pa.uint8(), pa.bool_(), pa.float64(), pa.string(), pa.null()]
    types += [pa.large_list(pa.large_list(pa.int16())), pa.struct({"a": pa.large_list(pa.int8())})]
    original = pa.schema({str(place): type for place, type in enumerate(types)})
    schema = fl.Schema.from_arrow(original).update("0", tags=["target"])
    through_every_format(schema, tmp_path)
    restored = fl.Schema.load(tmp_path / "c.pbtxt").to_arrow()
    assert restored == original
    assert LOOSE_KEY not in restored.field("0").metadata
    assert fl.Schema.from_arrow(restored)["0"].tags == ("target",)


@pytest.mark.parametrize("wrapped", [False, True])
def test_merlin_properties(tmp_path, wrapped):
    properties = {"is_list": True, "dtype_item_size": 32.0, "_dims": [[0.0, None], [1.0, 20.0]]}
    url = "type.googleapis.com/google.protobuf.Struct"
    entry = {"@type": url, "value": properties} if wrapped else properties
    annotation = {"tag": ["custom"], "extraMetadata": [entry]}
    feature = {"name": "a", "type": "INT", "is_list": True, "annotation": annotation}
    schema = load(tmp_path, json.dumps({"feature": [feature]}), "schema.json")
    assert schema["a"].properties == properties
    assert schema.to_arrow().field("a").type == pa.large_list(pa.int32())
    assert tags_of(schema.to_arrow().field("a")) == ["custom"]
    schema.save(tmp_path / "out.pbtxt")
    text = (tmp_path / "out.pbtxt").read_text()
    assert f'type_url: "{url}"' in text
    stored = proto(text).feature[0].annotation.extra_metadata[0].value
    assert struct_pb2.Struct.FromString(stored)["dtype_item_size"] == 32
    assert fl.Schema.load(tmp_path / "out.pbtxt")["a"].properties == properties


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("schema.json", "{", "Expecting"),
        ("schema.json", "[]", "no features"),
        ("schema.json", '{"feature": [{"name": "a", "type": "INTEGER"}]}', "feature.0.type"),
        ("schema.json", '{"feature": [{"name": "a"}, {"name": "a"}]}', "two features"),
        ("schema.pbtxt", "feature { name: ", "Expected"),
        ("schema.pb", "\x0a\x7f", "parsing"),
    ],
)
def test_bad_files_are_named(tmp_path, name, text, message):
    with pytest.raises(fl.SpecError, match=f"{name} can't be read.*{message}"):
        load(tmp_path, text, name)


def test_only_tf_metadata_needs_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow_metadata.proto.v0.schema_pb2", None)
    assert load(tmp_path, '{"feature": [{"name": "a"}]}', "schema.json").names == ["a"]
    with pytest.raises(ImportError, match=r"feedline\[schema\]"):
        load(tmp_path, RICH)
