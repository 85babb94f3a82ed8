import textwrap

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from tests.cli import run
from tests.files import write_ids


@pytest.fixture
def pipeline(tmp_path):
    write_ids(tmp_path / "data", [40, 60], "gzip")
    pq.write_table(
        pa.table({"id": range(0, 100, 2), "name": [["NO", "x"]] * 50}), tmp_path / "names.parquet"
    )

    def write(text):
        (tmp_path / "p.yaml").write_text(textwrap.dedent(text))
        return tmp_path / "p.yaml"

    return write


WHOLE = """
    version: 1
    read: {paths: data, row_id: row}
    steps:
      - filter: id >= 10
      - join: {table: names.parquet, on: id}
      - explode: {columns: name, index_column: at}
      - sample: {rate: 9e-1, weight_column: weight}
      - split: {by: id, fractions: {train: 0.8, test: 0.2}, take: train}
      - select: [id, name, weight]
      - cache: 1MiB
    loader:
      batch_size: 8
      shuffle: true
      labels: weight
      tensors:
        id: {as: dense, dtype: int32}
        name: {as: padded, length: 2, pad: NO}
"""


def test_it_equals_the_program(pipeline, tmp_path):
    data = (
        fl.read(tmp_path / "data")
        .filter("id >= 10")
        .join(fl.read(tmp_path / "names.parquet"), "id")
    )
    data = data.explode("name").sample(0.9, weight_column="weight").split("id", [0.8, 0.2])[0]
    tensors = {"id": fl.Dense(dtype="int32"), "name": fl.Padded(length=2, pad="NO")}
    expected = fl.Loader(data, 8, shuffle=True, labels="weight", tensors=tensors)
    found = [(inputs.dump(), list(labels)) for inputs, labels in fl.load(pipeline(WHOLE))]
    assert found == [(inputs.dump(), list(labels)) for inputs, labels in expected]
    assert len(found) > 5


def test_overrides(pipeline, tmp_path):
    path = pipeline("{read: data, loader: {batch_size: 8}}")
    assert len(fl.load(path, global_batch_size=20, rank=0, world_size=2)) == 5
    assert len(fl.load(path, paths=tmp_path / "data/part-000")) == 5
    with pytest.raises(fl.SpecError, match="Did you mean 'shuffle'"):
        fl.load(path, shufle=True)
    with pytest.raises(fl.SpecError, match=r"Features.load"):
        fl.load(path, features="saved")


def test_a_mix(pipeline):
    text = """
        mix:
          datasets:
            - {read: data/part-000, steps: [filter: id < 5]}
            - read: data/part-001
          weights: [1, 2]
        loader: {batch_size: 100}
    """
    assert [len(batch.id) for batch in fl.load(pipeline(text))] == [65]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version: 1", "version: 2", "Upgrade feedline"),
        ("version: 1", "version: '1'", "must be a number such as 1"),
        ("steps:", "step:", "unknown key 'step'. Did you mean 'steps'"),
        ("paths: data", "paths: nowhere", "read: no data file matches"),
        ("row_id: row", "on_error: never", "read.on_error: on_error must be"),
        ("id >= 10", "idd >= 10", r"steps\[0\].filter: .*Did you mean 'id'"),
        ("id >= 10", "id >=", r"steps\[0\].filter: "),
        ("- cache", "- map", r"steps\[6\]: unknown key 'map'"),
        (", on: id", "", r"steps\[1\].join: missing .* 'on'"),
        ("9e-1", "half", r"steps\[3\].sample.rate: "),
        ("take: train", "take: dev", r"steps\[4\].split.take: .*'train', 'test'"),
        ("batch_size: 8", "batch_size: eight", "loader.batch_size: "),
        ("shuffle: true", "shuffle: maybe", "loader.shuffle: expected true or false"),
        ("shuffle: true", "batch_size: 9", "'batch_size' is given twice at line 14"),
        ("length: 2", "lenght: 2", "loader.tensors.name: .*lenght"),
        ("as: dense", "as: dense, column: nothing", "loader: .*'nothing'"),
        ("labels: weight", "labels: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("labels: weight", "labels: [", "not valid YAML.*line"),
    ],
)
def test_an_error_gives_the_keys_path(pipeline, old, new, cause):
    with pytest.raises(fl.SpecError, match=f"(?s)p.yaml.*{cause}"):
        fl.load(pipeline(WHOLE.replace(old, new)))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "- 1",
        "[" * 5000,
        "read: &a [*a]",
        "a0: &a0 [x, x]\n"
        + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30)),
    ],
    ids=["empty", "list", "deep", "circular", "aliases"],
)
def test_a_file_that_is_no_pipeline(pipeline, text):
    with pytest.raises(fl.SpecError, match=r"p\.yaml"):
        fl.load(pipeline(text))


def test_commands_take_a_pipeline(pipeline):
    path = pipeline(WHOLE)
    rows = fl.load(path).dataset.count()
    assert run("count", path).out == f"{rows}\n"
    assert f"{rows} rows in {-(-rows // 4)} batches" in run("bench", path, "--batch-size", 4).out
