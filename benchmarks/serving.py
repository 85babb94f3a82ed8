"""Times a request of 1 user and 500 candidates against the same features in a `tf.function`.

Each side has 20 features: 8 hashed ids, 2 ids from a vocabulary, 6 logarithms and 4 bucketized
numbers. Both libraries start from the same Python values and end with a matrix of numbers and an
array of ids, which are checked to be equal. Prints one JSON object; times are in microseconds.

TensorFlow is given its best form: like features are stacked, so that one operation serves them
all. `tensorflow_per_feature` has an input and an operation for each, as Keras layers would, and
`tensorflow_from_tensors` leaves out the making of the stacked input tensors.
"""

import argparse
import json
import time

import numpy as np
import pyarrow as pa
import tensorflow as tf

import feedline as fl
from feedline.features import Id, Number, Vocabulary

CANDIDATES, BUCKETS = 500, 1_000_000
COUNTS = {"hashed": 8, "known": 2, "logged": 6, "bucketed": 4}
WORDS = [f"word{number}" for number in range(10_000)]
BOUNDARIES = [float(2**power) for power in range(10)]
SIDES = ("user", "item")


def names(side, kind):
    return [f"{side}_{kind}{number}" for number in range(COUNTS[kind])]


def columns(side, rows, random):
    makers = {
        "hashed": lambda: [f"{number:08x}" for number in random.integers(2**32, size=rows)],
        "known": lambda: [f"word{number}" for number in random.integers(11_000, size=rows)],
        "logged": lambda: random.exponential(100, rows).astype(np.float32).tolist(),
        "bucketed": lambda: random.exponential(100, rows).astype(np.float32).tolist(),
    }
    return {name: make() for kind, make in makers.items() for name in names(side, kind)}


def feedline_server():
    kinds = {
        "hashed": Id(hash_buckets=BUCKETS),
        "known": Id(vocabulary=Vocabulary(WORDS, numbering="plain")),
        "logged": Number(normalize="log1p"),
        "bucketed": Number(boundaries=BOUNDARIES),
    }
    features = fl.Features(
        {name: kinds[kind] for side in SIDES for kind in COUNTS for name in names(side, kind)}
    )

    def serve(user, items):
        batch = features.request(user, items)
        return batch.dense_features.values, batch.sparse_features.values

    return serve


def tensorflow_functions():
    ids = tf.range(len(WORDS), dtype=tf.int64)
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(WORDS, ids), len(WORDS))
    operations = {
        "hashed": lambda x: tf.strings.to_hash_bucket_fast(x, BUCKETS),
        "known": table.lookup,
        "logged": tf.math.log1p,
        "bucketed": lambda x: tf.cast(
            tf.raw_ops.Bucketize(input=x, boundaries=BOUNDARIES), "int64"
        ),
    }

    def compute(inputs):
        """Takes (side, kind, a tensor with a row for each feature)."""
        rows, dense, sparse = tf.shape(inputs[-1][2])[1], [], []
        for side, kind, values in inputs:
            result = operations[kind](values)
            result = tf.tile(result, [1, rows]) if side == "user" else result
            (dense if kind == "logged" else sparse).append(result)
        return tf.transpose(tf.concat(dense, 0)), tf.reshape(tf.concat(sparse, 0), [-1])

    def compiled(groups):
        dtypes = [tf.string if kind in ("hashed", "known") else tf.float32 for _, kind, _ in groups]
        function = tf.function(
            lambda *tensors: compute([(*g[:2], t) for g, t in zip(groups, tensors, strict=True)])
        ).get_concrete_function(*(tf.TensorSpec([None, None], dtype) for dtype in dtypes))

        def convert(user, items):
            return [
                tf.constant([[user[n]] if side == "user" else items[n] for n in members], dtype)
                for (side, _, members), dtype in zip(groups, dtypes, strict=True)
            ]

        return convert, function

    stacked = [(side, kind, names(side, kind)) for side in SIDES for kind in COUNTS]
    single = [(side, kind, [name]) for side, kind, members in stacked for name in members]
    return compiled(stacked), compiled(single)


def measure(contenders, rounds):
    """Contenders take turns, a block of requests at a time, so that noise hits them alike."""
    times = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, (serve, requests) in contenders.items():
            for request in requests:
                start = time.perf_counter()
                serve(*request)
                times[name].append((time.perf_counter() - start) * 1e6)
    return {
        name: {f"p{rank}": round(np.percentile(found, rank), 1) for rank in (50, 99)}
        for name, found in times.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20, help="of 50 requests for each contender")
    rounds = parser.parse_args().rounds

    random = np.random.default_rng(0)
    requests = [
        (
            {name: values[0] for name, values in columns("user", 1, random).items()},
            columns("item", CANDIDATES, random),
        )
        for _ in range(50)
    ]
    serve = feedline_server()
    (convert, stacked), (convert_each, each) = tensorflow_functions()
    contenders = {
        "feedline": (serve, requests),
        "tensorflow": (lambda *request: stacked(*convert(*request)), requests),
        "tensorflow_per_feature": (lambda *request: each(*convert_each(*request)), requests),
        "feedline_from_arrow": (
            serve,
            [(user, pa.record_batch(items)) for user, items in requests],
        ),
        "tensorflow_from_tensors": (stacked, [convert(*request) for request in requests]),
    }
    for function, inputs in contenders.values():
        for request, given in zip(requests, inputs, strict=True):
            (dense, sparse), expected = function(*given), serve(*request)
            np.testing.assert_allclose(dense, expected[0], rtol=1e-6)
            np.testing.assert_array_equal(sparse, expected[1])

    results = measure(contenders, rounds)
    peer = min(results[name]["p50"] for name in ("tensorflow", "tensorflow_per_feature"))
    print(json.dumps(results | {"speedup": round(peer / results["feedline"]["p50"], 2)}))


if __name__ == "__main__":
    main()
