import numpy as np
import pyarrow as pa
import pytest


def orders(seed, rows=4000):
    rng = np.random.default_rng(seed)
    country = rng.choice(["NO", "SE", "DK", "FI", "IS"], rows, p=[0.4, 0.3, 0.247, 0.05, 0.003])
    return {
        "country": country,
        "device": rng.choice(["phone", "tablet", "desktop"], rows, p=[0.6, 0.1, 0.3]),
        "price": rng.lognormal(3, 0.5, rows).astype(np.float32),
        "age": rng.binomial(90, 0.4, rows),
        "refund": np.where(rng.random(rows) < 0.04, rng.random(rows), 0),
        "rating": pa.array(rng.integers(1, 6, rows), mask=rng.random(rows) < 0.7),
        "user": np.char.mod("u%d", rng.zipf(1.1, rows)),
        "basket": [rng.integers(0, 5000, size) for size in rng.poisson(3, rows)],
        "clicked": rng.random(rows) < 0.2,
    }


@pytest.fixture(scope="session", name="orders")
def orders_fixture():
    """Makes the columns of a day's orders from a seed."""
    return orders
