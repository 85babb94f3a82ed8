import runpy
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from typer.testing import CliRunner

import feedline as fl
from feedline.cli import app

FEATURES = """
features:
  item: {as: id, vocabulary: true}
  price: {as: number, normalize: minmax}
"""
LOADER = "loader: {batch_size: 4}\n"


@pytest.fixture
def folder(tmp_path):
    tables = {
        "train": {"item": list("aab"), "price": [0, 2, 4], "y": [1, 0, 1]},
        "later": {"item": ["c"], "price": [8], "y": [0]},
        "items": {"item": list("abc"), "price": [0, 4, 8]},
    }
    for name, columns in tables.items():
        pq.write_table(pa.table(columns), tmp_path / f"{name}.parquet")
    return tmp_path


def written(folder, text, name="pipeline.yaml"):
    (folder / name).write_text(text)
    return folder / name


def dump(folder, text, **overrides):
    return [
        row
        for batch in fl.load(written(folder, text + LOADER), **overrides)
        for row in batch.dump()
    ]


def fit(*arguments):
    result = CliRunner().invoke(app, ["fit", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_fitted_on_its_own_data_or_on_other(folder):
    found = dump(folder, f"read: train.parquet{FEATURES}fit: true\nlayout: {{labels: y}}\n")
    assert found[1] == "price:0.5 | item:3 | labels.y:0"
    found = dump(folder, f"read: later.parquet{FEATURES}fit: {{read: train.parquet}}\n")
    assert found == ["price:2.0 | item:2"]


def test_negatives_redact_files_and_settings(folder):
    (folder / "words.txt").write_text("c\nb\na\n")
    text = """
read: train.parquet
steps: [redact: y]
features:
  as: features
  mask_rate: 1
  features:
    item: {as: id, vocabulary: words.txt}
    price: {as: number, mask: true}
negatives: {table: items.parquet, id: item, count: 1}
"""
    assert dump(folder, text)[2:] == ["price:4.0 | item:4", "price:8.0 | item:3"]
    assert dump(folder, text, training=True)[2] == "price:0.0 | item:4"


def test_the_command_fits_saves_and_extends(folder):
    path = written(folder, f"read: train.parquet{FEATURES}layout: {{labels: y}}\n", "fit.yaml")
    assert "2 words; 0 rare and 0 missing values" in fit(path, "--out", folder / "saved")
    assert dump(folder, "read: later.parquet\nfeatures: saved\n") == [
        "price:2.0 | item:2 | labels.y:0"
    ]
    fit(
        folder / "later.parquet", "--features", folder / "saved", "--extend", "-o", folder / "saved"
    )
    request = fl.Features.load(folder / "saved").request({}, {"item": ["b", "c"], "price": [4, 4]})
    assert request.dump() == ["price:1.0 | item:4", "price:1.0 | item:5"]
    fit(folder / "later.parquet", "--features", path, "-o", folder / "other")
    assert fl.Features.load(folder / "other")["item"].num_embeddings == 4


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (FEATURES, "features: they are not fitted"),
        ("\nfeatures: {item: {as: id}}\n", r"features\.item.*give one of"),
        ("\nfeatures: {item: {as: number, column: prize}}\n", "features: .*Did you mean 'price'"),
        ("\nfeatures: nowhere\n", "holds no saved features"),
        ("\nfit: true\n", "no key 'features'"),
        ("\nnegatives: {table: items.parquet, id: item, cuont: 1}\n", "Did you mean 'count'"),
    ],
)
def test_mistakes_name_their_key(folder, text, words):
    with pytest.raises(fl.SpecError, match=words):
        dump(folder, "read: train.parquet" + text)


def test_raw_criteo_trains_a_dlrm_from_one_file(samples):
    pytest.importorskip("torchrec")
    pytest.importorskip("torch").manual_seed(0)
    train = runpy.run_path(Path(__file__).parents[2] / "examples" / "criteo.py")["train"]
    first, *_, last = train(samples / "pytorch-fm" / "train.txt", epochs=3)
    assert last < first / 2
