"""Trains on two Ray Train workers. Each shards the data itself, and saves its place with the model.

python examples/ray_train.py FOLDER [--fail-at STEP]

It needs a running cluster, and a folder that all its nodes share. `--fail-at` makes a worker fail
once, to show that the run goes on from the checkpoint with no row lost or repeated.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import ray
import torch
from ray import train
from ray.train.torch import TorchTrainer, prepare_model

import feedline as fl

ROWS = 20_000


def write_clicks(folder):
    random = np.random.default_rng(0)
    age, price = random.normal(size=(2, ROWS))
    clicks = pa.table(
        {"age": age, "price": price, "clicked": age - price + random.normal(size=ROWS) > 0}
    )
    folder.mkdir(parents=True, exist_ok=True)
    pq.write_table(clicks, folder / "clicks.parquet", row_group_size=1000)


def train_loop(config):
    # Ray Train has set up torch.distributed, from which the Loader takes its rank.
    loader = fl.Loader(
        fl.read(config["data"]),
        global_batch_size=200,
        tensors={
            "numbers": fl.Stacked(["age", "price"]),
            "clicked": fl.Dense(dtype="float32", cast=True),
        },
        labels="clicked",
        backend="torch",
        shuffle=True,
    )
    model, rows = torch.nn.Linear(2, 1), 0
    if checkpoint := train.get_checkpoint():
        with checkpoint.as_directory() as folder:
            saved = [torch.load(path) for path in Path(folder).glob("rank-*.pt")]
        model.load_state_dict(saved[0]["model"])
        loader.load_state_dict([each["data"] for each in saved])  # So the world size may change.
        rows = saved[0]["rows"]

    parallel = prepare_model(model)
    optimizer = torch.optim.SGD(parallel.parameters(), lr=0.1)
    context = train.get_context()
    for step, (inputs, clicked) in enumerate(loader, 1):
        loss = torch.nn.functional.binary_cross_entropy_with_logits(
            parallel(inputs.numbers)[:, 0], clicked
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        rows += len(clicked) * context.get_world_size()
        if step == config["fail_at"] and not checkpoint and context.get_world_rank() == 1:
            os._exit(1)
        if step % 25 == 0:
            with tempfile.TemporaryDirectory() as folder:
                state = {"model": model.state_dict(), "data": loader.state_dict(), "rows": rows}
                torch.save(state, Path(folder, f"rank-{context.get_world_rank()}.pt"))
                train.report(
                    {"loss": loss.item(), "rows": rows}, train.Checkpoint.from_directory(folder)
                )


def main(folder, fail_at=None):
    write_clicks(folder / "data")
    trainer = TorchTrainer(
        train_loop,
        train_loop_config={"data": str(folder / "data"), "fail_at": fail_at},
        scaling_config=train.ScalingConfig(num_workers=2),
        run_config=train.RunConfig(
            storage_path=str(folder / "runs"), failure_config=train.FailureConfig(1)
        ),
    )
    return trainer.fit().metrics


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=lambda path: Path(path).absolute())
    parser.add_argument("--fail-at", type=int)
    ray.init("auto")
    print(main(**vars(parser.parse_args())))
