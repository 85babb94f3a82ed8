import pyarrow as pa

import feedline as fl

DATA = pa.record_batch(
    {
        "item": [11, 12],
        "price": [1.5, 2.5],
        "name": ["tea", "jam"],
        "tags": [[4, 3], []],
        "weights": [[2.0, 0.5], []],
        "hist": [[[7, 8], [9]], [[5]]],
    }
)
TENSORS = {
    "item": fl.Dense(),
    "name": fl.Dense(),
    "padded": fl.Padded("tags", mask="mask"),
    "tags": fl.Ragged(),
    "hist": fl.Ragged(),
    "varlen": fl.VarLen("tags"),
    "sparse": fl.Sparse("weights", index_columns=["tags"], shape=[-1]),
    "nested": {
        "dense": fl.Stacked(["price", "item"], keyed=True),
        "ids": fl.Keyed(["item", "tags", "hist"], weights={"tags": "weights"}),
    },
}
CAPPED = {
    "tags": fl.Ragged(capacity=6),
    "hist": fl.Ragged(capacity=6),
    "varlen": fl.VarLen("tags", capacity=6),
    "ids": fl.Keyed(["item", "tags"], weights={"tags": "weights"}, capacity=6),
}
