"""Trains a next-item model in JAX on generated Parquet files. Its step compiles once."""

import tempfile

import jax
import jax.numpy as jnp
import numpy as np

import feedline as fl

ITEMS, WIDTH = 50, 32


def write_sessions(folder, rows=4000):
    random = np.random.default_rng(0)
    walks = [
        (random.integers(ITEMS) + random.integers(1, 3, size=length).cumsum()) % ITEMS
        for length in random.integers(2, 12, size=rows)
    ]
    table = {"history": [walk[:-1] for walk in walks], "next": [walk[-1] for walk in walks]}
    fl.from_arrow(table).write(folder, format="parquet")


def loss_of(weights, batch, target):
    attention = jax.nn.softmax(weights["position"]) * batch.seen
    session = jnp.einsum("bt,btw->bw", attention, weights["item"][batch.history])
    chances = jax.nn.log_softmax(session @ weights["output"])
    losses = -jnp.take_along_axis(chances, target[:, None], 1)[:, 0]
    return jnp.sum(losses * batch.row_mask) / jnp.sum(batch.row_mask)


@jax.jit
def step(weights, batch, target):
    print("compiling")
    loss, slopes = jax.value_and_grad(loss_of)(weights, batch, target)
    return jax.tree.map(lambda weight, slope: weight - 2 * slope, weights, slopes), loss


def train(folder, epochs=3):
    history = fl.Padded(length=5, keep="last", pad_side="left", mask="seen")
    loader = fl.Loader(
        fl.read(folder),
        128,
        tensors={"history": history},
        labels="next",
        shuffle=True,
        tail="pad",
        backend="jax",
    )
    item = jax.random.normal(jax.random.key(0), (ITEMS, WIDTH))
    weights = {"item": item, "position": jnp.zeros(5), "output": jnp.zeros((WIDTH, ITEMS))}
    for _ in range(epochs):
        losses = []
        for batch, target in loader:
            weights, loss = step(weights, batch, target)
            losses.append(loss)
        print(f"steps {len(losses)} loss {np.mean(losses):.4f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_sessions(f"{scratch}/sessions")
        train(f"{scratch}/sessions")
