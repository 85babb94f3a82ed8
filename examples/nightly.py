"""A nightly job on a Delta table: take the new rows, extend the vocabulary, and train.

The model, the features' folder, the table's versions and the Loader's state are one checkpoint, so
a job that is killed at any point goes on with no row lost or repeated.
"""

import tempfile
from pathlib import Path

import deltalake
import numpy as np
import pyarrow as pa
import torch

import feedline as fl
from feedline.features import Id

SAVE_EVERY = 10
FIRST = {"features": None, "weights": torch.zeros(0), "since": None, "until": None, "state": None}


def append_a_day(table, day, rows=4096):
    """Each day brings new items. People click on the even ones."""
    random = np.random.default_rng(day)
    items = random.integers(0, 20 * (day + 1), rows)
    clicked = random.random(rows) < np.where(items % 2, 0.1, 0.9)
    events = pa.table({"item": items, "clicked": clicked.astype(np.float32)})
    deltalake.write_deltalake(table, events, mode="append")
    deltalake.DeltaTable(table).optimize.compact()


def save(folder, checkpoint):
    torch.save(checkpoint, draft := folder / "checkpoint.tmp")
    draft.replace(folder / "checkpoint.pt")


def train_on_new_rows(table, folder):
    path = folder / "checkpoint.pt"
    saved = torch.load(path) if path.exists() else FIRST
    # `until` is set while a night's work is unfinished.
    new = fl.read(table, since=saved["since"], version=saved["until"])
    if not new.count():
        return

    features = fl.Features({"item": Id(vocabulary=True)})
    if saved["features"]:
        features = fl.Features.load(folder / saved["features"])
    if saved["until"] is None:
        features = features.fit(new, extend=True)  # Items keep their ids, and new ones follow.
        features.save(folder / f"features-{new.version}")
    added = torch.zeros(features["item"].num_embeddings - len(saved["weights"]))
    weights = torch.cat([saved["weights"], added]).requires_grad_()
    optimizer = torch.optim.SGD([weights], 10)

    tensors = {"item": fl.Dense(), "clicked": fl.Dense()}
    loader = fl.Loader(new.transform(features), 128, tensors=tensors, shuffle=True, backend="torch")
    if saved["state"]:
        loader.load_state_dict(saved["state"])

    def checkpoint(**place):
        return FIRST | {"features": f"features-{new.version}", "weights": weights.detach()} | place

    losses = []
    for batch in loader:
        loss = torch.binary_cross_entropy_with_logits(weights[batch.item], batch.clicked).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        if len(losses) % SAVE_EVERY == 0:
            state = loader.state_dict()
            save(folder, checkpoint(since=saved["since"], until=new.version, state=state))
    save(folder, checkpoint(since=new.version))
    print(
        f"version {new.version}: steps {len(losses)} ids {len(weights)} loss {np.mean(losses):.4f}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for day in range(3):
            append_a_day(f"{scratch}/clicks", day)
            train_on_new_rows(f"{scratch}/clicks", Path(scratch))
