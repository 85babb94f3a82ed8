"""Trains TorchRec's DLRM on generated TFRecord files, through TrainPipelineSparseDist."""

import contextlib
import tempfile

import numpy as np
import torch
import torchrec
from torchrec.distributed import DistributedModelParallel, TrainPipelineSparseDist
from torchrec.models.dlrm import DLRM

import feedline as fl

TABLES = {"user": 200, "tags": 30}


def write_clicks(folder, rows=8192):
    random = np.random.default_rng(0)
    user, price = random.integers(200, size=rows), random.random(rows, np.float32)
    tags = [random.integers(30, size=count) for count in random.integers(4, size=rows)]
    clicked = (user % 3 == 0) & (price < 0.8)
    table = {"user": user, "tags": tags, "price": price, "clicked": clicked}
    fl.from_arrow(table).write(folder, format="tfrecord", compression="gzip")


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        tables = [
            torchrec.EmbeddingBagConfig(size, 8, name, feature_names=[name])
            for name, size in TABLES.items()
        ]
        bags = torchrec.EmbeddingBagCollection(tables, device=torch.device("meta"))
        self.dlrm = DLRM(bags, 1, [8], [16, 1])

    def forward(self, batch):
        scores = self.dlrm(batch.dense_features, batch.sparse_features).squeeze(1)
        loss = torch.nn.functional.binary_cross_entropy_with_logits(scores, batch.labels)
        return loss, loss.detach()


def train(folder, epochs=3):
    tensors = {
        "dense_features": fl.Stacked(["price"]),
        "sparse_features": fl.Keyed(list(TABLES)),
        "labels": fl.Dense("clicked", dtype="float32", cast=True),
    }
    loader = fl.Loader(fl.read(folder), 256, tensors=tensors, shuffle=True, backend="torchrec")
    device = torch.device("cpu")
    model = DistributedModelParallel(Model(), device=device)
    pipeline = TrainPipelineSparseDist(model, torch.optim.Adam(model.parameters(), 0.02), device)
    for _ in range(epochs):
        batches, losses = iter(loader), []
        with contextlib.suppress(StopIteration):
            while True:
                losses.append(float(pipeline.progress(batches)))
        print(f"steps {len(losses)} loss {np.mean(losses):.4f}")


if __name__ == "__main__":
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        write_clicks(f"{scratch}/clicks")
        store = torch.distributed.FileStore(f"{scratch}/store", 1)
        torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
        train(f"{scratch}/clicks")
        torch.distributed.destroy_process_group()
