"""A small DLRM on a GPU, fed shuffled rows of Parquet: `gpu_trainer.py BATCH_SIZE`.

It takes turns with the same steps on one batch that is already on the device.
"""

import itertools
import json
import statistics
import sys
import time

import torch
from contenders import BUCKETS, with_raw_features
from workloads import FLOATS, IDS, files

import feedline as fl

WIDTH, ROUNDS, ROWS_A_ROUND = 16, 5, 1 << 22


def layers(*sizes):
    pairs = ((torch.nn.Linear(*pair), torch.nn.ReLU()) for pair in itertools.pairwise(sizes))
    return torch.nn.Sequential(*list(itertools.chain.from_iterable(pairs))[:-1])


class Dlrm(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.tables = torch.nn.ModuleList(
            torch.nn.Embedding(BUCKETS, WIDTH, sparse=True) for _ in IDS
        )
        self.bottom = layers(len(FLOATS), 512, 256, WIDTH)
        self.top = layers(WIDTH + (len(IDS) + 1) ** 2, 512, 256, 1)

    def forward(self, batch):
        dense = self.bottom(batch.numbers)
        ids = batch.ids.unbind(1)
        vectors = torch.stack(
            [dense, *(table(own) for table, own in zip(self.tables, ids, strict=True))], 1
        )
        products = vectors @ vectors.transpose(1, 2)
        return self.top(torch.cat([dense, products.flatten(1)], 1)).squeeze(1)


def main(batch_size):
    model = Dlrm().cuda()
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    loader = fl.Loader(
        with_raw_features(fl.read(files("clicks_raw_parquet_x16"))),
        batch_size,
        tensors={
            "numbers": fl.Stacked(FLOATS),
            "ids": fl.Stacked(IDS, dtype="int64"),
            "label": fl.Dense(dtype="float32"),
        },
        backend="torch",
        device="cuda",
        shuffle=True,
        epochs=None,
        tail="drop",
    )

    def run(batches):
        """Rows a second, and the share of the time that went into asking for a batch."""
        started, waited = time.perf_counter(), 0
        for _ in range(ROWS_A_ROUND // batch_size):
            asked = time.perf_counter()
            batch = next(batches)
            waited += time.perf_counter() - asked
            torch.nn.functional.binary_cross_entropy_with_logits(
                model(batch), batch.label
            ).backward()
            optimizer.step()
            optimizer.zero_grad()
        torch.cuda.synchronize()
        seconds = time.perf_counter() - started
        return ROWS_A_ROUND / seconds, waited / seconds

    fed = iter(loader)
    alone = itertools.repeat(next(fed))
    _, *rounds = [(run(alone)[0], *run(fed)) for _ in range(1 + ROUNDS)]
    alone_rate, fed_rate, waiting = map(statistics.median, zip(*rounds, strict=True))
    return {
        "device": torch.cuda.get_device_name(),
        "rows a second alone": round(alone_rate),
        "fed": round(fed_rate),
        "share of waiting": round(waiting, 3),
    }


if __name__ == "__main__":
    print(json.dumps(main(int(sys.argv[1]))))
