"""A wrong argument, or a wrong value in a stored description, works or is a feedline error."""

import copy
import inspect
import json
import shutil
import traceback
from pathlib import Path

import pyarrow as pa
import pytest
import yaml

import feedline as fl
from feedline import features as ft
from feedline import stats
from tests.cli import run
from tests.files import example, sequence_example

pytestmark = pytest.mark.filterwarnings("ignore::feedline.DataWarning")

STORED = Path(__file__).parent / "stored"
PLAIN = [None, True, -1, 2**70, 1.5, "", "odd", "a\0", [], [7], [["x"]], {"odd": 7}, {"x": None}]
WRONG = [*PLAIN, "\udc80", b"\xff", object(), {7: "x"}]

ROWS = pa.record_batch({"x": [1, 2], "s": ["a", "b"], "l": [[1], [2, 3]]})
DATA = fl.from_arrow(ROWS)
FEATURES = fl.Features({"x": ft.Id(buckets=9)})
SCHEMA = fl.Schema.from_arrow(ROWS.schema)
STATISTICS = fl.statistics(DATA)
RECORDS = [example(x=[1])]


def raw_errors(attempts):
    """The attempts that end in an error of another library, or of Python itself."""
    found = []
    for name, attempt in attempts:
        try:
            attempt()
        except fl.Error:
            pass
        except Exception as error:
            place = [f for f in traceback.extract_tb(error.__traceback__) if "/feedline/" in f[0]]
            found.append(f"{name}: {error!r:.90} at {place and place[-1][:2]}")
    return found


def use(result):
    """Much is lazy, so that a mistake shows only when rows are read."""
    if isinstance(result, fl.Dataset):
        result.to_arrow()
    elif isinstance(result, fl.Loader) or inspect.isgenerator(result):
        next(iter(result), None)
    elif isinstance(result, fl.Features):
        result.fit(DATA)(ROWS)
    elif isinstance(result, tuple):
        list(map(use, result))


def laid_out(layout):
    fl.to_tensors(ROWS, {"l": layout})


def computed(feature):
    use(fl.Features({"x": feature}))


def accumulated(accumulator):
    assert fl.statistics(DATA, accumulators=[accumulator]).custom


CALLS = [
    (fl.read, [STORED / "parquet"], {}, use),
    (fl.read, [STORED / "tfrecord"], {}, use),
    (fl.read_tfds, ["absent", "train"], {}, use),
    (fl.Csv, [], {}, lambda csv: use(fl.read(STORED / "csv", csv=csv))),
    (fl.from_arrow, [ROWS], {}, use),
    (fl.mix, [[DATA]], {}, use),
    (fl.load, [STORED / "pipeline.yaml"], {}, use),
    (fl.Loader, [DATA, 2], {}, use),
    (fl.Loader(DATA, 2).load_state_dict, [{}], {}, use),
    (fl.Negatives, [{"x": [5, 6]}, 1], {"id": "x"}, lambda n: use(fl.Loader(DATA, 1, negatives=n))),
    (fl.to_tensors, [ROWS], {}, use),
    (fl.parse_examples, [RECORDS, ["x"]], {}, use),
    (fl.parse_sequence_examples, [[sequence_example({}, x=[[1]])], {}, ["x"]], {}, use),
    (fl.decode_examples, [RECORDS], {}, use),
    (fl.decode_sequence_examples, [[sequence_example({}, x=[[1]])]], {}, use),
    (fl.encode_examples, [ROWS], {}, use),
    (DATA.select, ["x"], {}, use),
    (DATA.filter, ["x > 1"], {}, use),
    (DATA.map, [lambda rows: rows], {}, use),
    (DATA.transform, [FEATURES], {}, use),
    (DATA.split, ["x", [0.5, 0.5]], {}, use),
    (DATA.sample, [0.5], {}, use),
    (DATA.explode, ["l"], {}, use),
    (DATA.join, [{"x": [1], "y": [2]}, "x"], {}, use),
    (DATA.redact, ["s"], {}, use),
    (DATA.cache, [99], {}, use),
    (DATA.head, [], {}, use),
    (DATA.write, ["out"], {"format": "parquet", "overwrite": True}, use),
    *((kind, [], {}, laid_out) for kind in (fl.Padded, fl.Ragged, fl.VarLen, fl.Flat, fl.Label)),
    (fl.Dense, ["x"], {}, laid_out),
    (fl.Sparse, [], {"index_columns": ["l"], "shape": [9]}, laid_out),
    (fl.Stacked, [["x"]], {}, laid_out),
    (fl.Keyed, [["x"]], {}, laid_out),
    (fl.Features, [{"x": ft.Number()}], {}, use),
    (FEATURES, [ROWS], {}, use),
    (FEATURES.fit, [DATA], {}, use),
    (FEATURES.layout, [], {}, lambda tensors: fl.to_tensors(ROWS, tensors)),
    (FEATURES.replace, [], {}, use),
    (FEATURES.request, [{"x": 1}, {}], {}, use),
    (FEATURES.save, ["saved"], {}, use),
    (fl.Features.load, [STORED / "features"], {}, len),
    (ft.Id, [], {"hash_buckets": 9}, computed),
    (ft.WeightedId, [], {"buckets": 9}, computed),
    (ft.Number, [], {}, computed),
    (ft.Cross, [["s", "l"]], {"hash_buckets": 9}, computed),
    (ft.Expr, ["l + 1"], {}, computed),
    (ft.Lookup, ["s", "s"], {}, computed),
    (ft.Match, ["s", "s", "s"], {}, computed),
    (ft.Combine, ["l"], {}, computed),
    (ft.Custom, [["s", "s"], "edit_distance"], {}, computed),
    (ft.Slice, ["l"], {}, computed),
    (ft.Element, ["l"], {}, computed),
    (ft.Vocabulary, [], {}, lambda words: computed(ft.Id(vocabulary=words))),
    (ft.Sequence, [], {}, lambda steps: computed(ft.Id("l", buckets=9, sequence=steps))),
    (fl.Schema, [], {}, use),
    (fl.Schema.load, [STORED / "schema.json"], {}, use),
    (fl.Schema.from_arrow, [ROWS.schema], {}, use),
    (SCHEMA.save, ["schema.json"], {}, use),
    (SCHEMA.select, ["x"], {}, use),
    (SCHEMA.update, ["x"], {}, use),
    (fl.statistics, [DATA], {}, use),
    (fl.slices, [ROWS, "s"], {}, use),
    (fl.validate, [STATISTICS, SCHEMA], {"baseline": STATISTICS}, use),
    (fl.Statistics.load, [STORED / "statistics.json"], {}, use),
    (STATISTICS.merge, [STATISTICS], {}, use),
    (STATISTICS.save, ["statistics.json"], {}, use),
    (STATISTICS.to_html, ["report.html"], {}, use),
    *((kind, ["x"], {}, accumulated) for kind in (stats.Moments, stats.Quantiles, stats.TopValues)),
]


@pytest.mark.parametrize(
    ("function", "positional", "named", "then"),
    CALLS,
    ids=[getattr(call[0], "__qualname__", "call") for call in CALLS],
)
def test_any_argument(function, positional, named, then, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    signature = inspect.signature(function)

    def attempt(name, value):
        bound = signature.bind(*positional, **named)
        bound.apply_defaults()
        bound.arguments[name] = value
        return f"{name}={value!r}", lambda: then(function(*bound.args, **bound.kwargs))

    names = [name for name, one in signature.parameters.items() if one.kind != one.VAR_KEYWORD]
    assert not "\n".join(raw_errors(attempt(name, value) for name in names for value in WRONG))


def mutations(document, values, path=()):
    """The document with each of its values, however deep, replaced by each of some others."""
    if isinstance(document, dict | list):
        for key in document if isinstance(document, dict) else range(len(document)):
            inner = list(mutations(document[key], values, (*path, key)))
            for name, value in inner:
                changed = copy.copy(document)
                changed[key] = value
                yield name, changed
    yield from ((f"{path}={value!r}", value) for value in values)


def rewritten(file, document, values, then):
    def attempt(changed):
        file.write_text(json.dumps(changed))  # Which is YAML too.
        then()

    return raw_errors((name, lambda c=c: attempt(c)) for name, c in mutations(document, values))


PIPELINE = """
version: 1
mix:
  datasets: [{read: {paths: rows.csv, csv: {header: true}, columns: [x, y]}}]
  weights: [1]
steps:
  - filter: x > 0
  - join: {table: more.csv, on: x}
  - split: {by: x, fractions: {a: 0.9, b: 0.1}, take: a}
  - sample: {rate: 0.9, where: y == 0, weight_column: w}
features:
  x: {as: id, vocabulary: {as: vocabulary, min_count: 1}}
  z: {as: number, normalize: log1p}
fit: true
layout: {labels: y, sample_weights: [w], groups: {item: [x, z]}}
negatives: {table: more.csv, id: x, count: 1}
loader: {batch_size: 2, labels: labels, tensors: {v: {as: dense, column: y}}}
"""


@pytest.fixture
def pipeline(tmp_path):
    (tmp_path / "rows.csv").write_text("x,y\n1,0\n2,1\n")
    (tmp_path / "more.csv").write_text("x,z\n1,5\n2,6\n3,7\n")
    (tmp_path / "p.yaml").write_text(PIPELINE)
    return tmp_path / "p.yaml"


def test_any_value_in_a_pipeline_file(pipeline):
    assert list(fl.load(pipeline))
    document = yaml.safe_load(PIPELINE.replace(" on:", " 'on':"))
    assert rewritten(pipeline, document, [*PLAIN, "\udc80"], lambda: use(fl.load(pipeline))) == []


def test_an_empty_key_is_an_absent_one(pipeline):
    pipeline.write_text(
        "read: rows.csv\nfeatures: {x: {as: id, buckets: 9}}\n"
        "layout:\n  labels:\nloader: {batch_size: 2}"
    )
    assert [batch.dump() for batch in fl.load(pipeline)] == [["x:1", "x:2"]]


def test_any_value_in_saved_features(tmp_path):
    shutil.copytree(STORED / "features", tmp_path, dirs_exist_ok=True)
    file, rows = tmp_path / "features.json", fl.read(STORED / "parquet").head(2)

    def serve_and_save():
        features = fl.Features.load(tmp_path)
        features.request({}, rows)
        features.save(tmp_path / "again")

    document = json.loads(file.read_text())
    assert rewritten(file, document, [None, -1, "odd", [7], {"odd": 7}], serve_and_save) == []


def test_saved_features_replace_ones_whose_list_of_files_is_damaged(tmp_path):
    FEATURES.save(tmp_path)
    file = tmp_path / "features.json"
    document = json.loads(file.read_text())
    for files in None, [7], [""]:
        file.write_text(json.dumps(document | {"files": files}))
        FEATURES.save(tmp_path)
        assert json.loads(file.read_text()) == document


def test_any_value_in_a_schema_file(tmp_path):
    file = tmp_path / "schema.json"

    def read_and_save():
        schema = fl.Schema.load(file)
        schema.table_sizes()
        schema.save(tmp_path / "again.pb")
        use(fl.Loader(fl.read(STORED / "parquet", schema=schema), 2, tensors=schema))

    document = json.loads((STORED / "schema.json").read_text())
    assert rewritten(file, document, PLAIN, read_and_save) == []


@pytest.mark.parametrize("content", [b"", b"\xff\xfe\xfa", b"caf\xe9: 1", b"[1]", b"\0" * 9])
def test_a_description_that_is_no_text_is_named(content, tmp_path):
    loads = [(fl.load, "p.yaml"), (lambda file: fl.Features.load(file.parent), "features.json")]
    for kind in fl.Schema, fl.Statistics:
        loads += [(kind.load, f"file.{suffix}") for suffix in ("json", "pb", "pbtxt")]
    for load, name in loads:
        (tmp_path / name).write_bytes(content)
        with pytest.raises(fl.Error, match=name):
            load(tmp_path / name)


@pytest.mark.parametrize(
    ("command", "flags"),
    [
        (["head"], "--format --record --schema --columns --filter --csv --max-errors -n"),
        (["count"], "--sequence-column --on-error --threads"),
        (["schema"], "--save"),
        (["stats"], "--slice --weight --html --out"),
        (["validate", "--schema", STORED / "schema.json"], "--baseline --environment --threshold"),
        (
            ["convert", "--to", "ipc", "--out", "o", "--overwrite"],
            "--out --compression --file-size",
        ),
        (["fit", "--features", STORED / "features", "--out", "f"], "--features --out"),
    ],
)
def test_any_value_of_a_flag(command, flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values = ["", "-1", "9" * 30, "\udc80", "7: 7", "names: 2024-13-45"]
    attempts = (
        (f"{flag}={value!r}", lambda f=flag, v=value: run(*command, STORED / "csv", f, v))
        for flag in flags.split()
        for value in values
    )
    assert raw_errors(attempts) == []
