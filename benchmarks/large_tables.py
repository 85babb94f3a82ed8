"""Ten million words as a vocabulary and as a joined table: `large_tables.py fit|serve|join`.

Prints the seconds and the process's peak memory, as JSON. `serve` loads what `fit` saved.
"""

import json
import sys

import pyarrow as pa
from measures import peak_bytes, timed
from workloads import FOLDER, WORDS, files

import feedline as fl
from feedline.features import Id, Vocabulary

SAVED = FOLDER / "large_vocabulary"


def fit():
    vocabulary = Vocabulary(max_size=WORDS)
    fitted = fl.Features({"word": Id(vocabulary=vocabulary)}).fit(fl.read(files("words")))
    assert fitted["word"].num_embeddings > WORDS
    fitted.save(SAVED)


def serve():
    words = fl.read(files("words")).head(500)["word"].to_pylist()
    assert fl.Features.load(SAVED).request({}, {"word": words}).sparse_features.values.min() > 2


def join():
    table = fl.read(files("words"))
    data = fl.from_arrow(pa.table({"word": table.head(100_000)["word"]})).join(table, "word")
    assert data.to_arrow()["number"].null_count == 0


if __name__ == "__main__":
    _, seconds = timed(globals()[sys.argv[1]])
    print(json.dumps({"seconds": round(seconds, 1), "MiB": peak_bytes() >> 20}))
