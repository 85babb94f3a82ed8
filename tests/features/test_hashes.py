import farmhash
import numpy as np
import pyarrow as pa
import pytest

from feedline.features import Cross, Id, Number, Vocabulary
from tests.features.common import computed

N = 1_000_003
TABLE = [  # Value, TensorFlow's id, TorchEasyRec's id.
    ("", 377723, 139290),
    ("q", 417494, 834013),
    ("shoe", 42348, 346851),
    ("café☕", 256520, 227875),
    ("red-sneaker", 682371, 750475),
    ("k" * 24, 830944, 537065),
    ("m" * 50, 676618, 574586),
    ("z" * 200, 958584, 627391),
    (42, 59059, 895296),
    (-7, 985360, 24999),
]


@pytest.fixture(scope="module")
def tf():
    return pytest.importorskip("tensorflow")


def hashed(values, buckets=N, **options):
    feature = Id("x", hash_buckets=buckets, separator=None, keep_empty=True, **options)
    return computed(feature, x=values)


def murmur(data):
    mask, factor = 2**64 - 1, 0xC6A4A7935BD1E995

    def mix(value):
        return value ^ value >> 47

    state = 0xC70F6907 ^ (len(data) * factor & mask)
    for start in range(0, len(data), 8):
        word = int.from_bytes(data[start : start + 8], "little")
        if start + 8 <= len(data):
            word = mix(word * factor & mask) * factor & mask
        state = (state ^ word) * factor & mask
    return mix(mix(state) * factor & mask)


@pytest.mark.parametrize(("value", "tensorflow", "torcheasyrec"), TABLE)
def test_known_ids(value, tensorflow, torcheasyrec):
    assert hashed([value]) == [tensorflow]
    assert hashed([value], hash="torcheasyrec") == [torcheasyrec]


@pytest.mark.parametrize(
    ("second", "tensorflow", "torcheasyrec"),
    [("café☕", 652219, 446375), (42, 467778, 588614), ("42", 139321, 588614)],
)
def test_known_crosses(second, tensorflow, torcheasyrec):
    for method, expected in ("tensorflow", tensorflow), ("torcheasyrec", torcheasyrec):
        cross = Cross(["a", "b"], hash_buckets=N, method=method)
        assert computed(cross, a=["shoe"], b=[second]) == [[expected]]


@pytest.mark.parametrize("buckets", [1, 2, 3, 2**20, N, 2**32 + 1, 2**63 - 1])
def test_every_length_matches_the_references(buckets):
    random = np.random.default_rng(buckets)
    values = [random.bytes(length) for length in [*range(330), 1023, 1024, 1025, 70_000]]
    assert hashed(values, buckets) == [farmhash.fingerprint64(v) % buckets for v in values]
    assert hashed(values, buckets, hash="torcheasyrec") == [murmur(v) % buckets for v in values]


def test_integers_hash_as_their_text():
    edges = [sign * (10**n - d) for n in range(19) for d in (0, 1) for sign in (1, -1)]
    wide = np.random.default_rng(0).integers(2**63, size=630) >> np.arange(630) % 63
    for values in [-(2**63), 2**63 - 1, *edges], wide, pa.array([2**64 - 1], pa.uint64()):
        texts = pa.array(values).cast(pa.string())
        assert hashed(values) == hashed(texts)


def test_modulo_and_hex():
    values = [0, 5, -1, -(2**63), 2**63 - 1]
    assert hashed(values, hash="modulo") == [value % N for value in values]
    texts = ["68fd1e64", "623049E6", "0xff", "f" * 16]
    assert hashed(texts, hash="modulo", hex=True) == [int(text, 16) % N for text in texts]
    assert hashed(texts[:3], hex=True) == hashed([int(text, 16) for text in texts[:3]])


def test_ids_are_those_of_tensorflow_and_keras(tf):
    texts = ["", "tea", "jam", "ü" * 40, "7"]
    assert hashed(texts) == tf.strings.to_hash_bucket_fast(texts, N).numpy().tolist()
    for values, mask in (texts, ""), (texts, "jam"), ([3, 0, -9], 0), ([3, 0, -9], None):
        layer = tf.keras.layers.Hashing(N, mask_value=mask)
        assert hashed(values, mask_value=mask) == layer(values).numpy().tolist()
    masked = Id("x", hash_buckets=N, mask_value="", value_dim=1)
    assert computed(masked, x=["", None]) == [0, 0]


@pytest.mark.parametrize("hash_key", [None, 0, 12345])
def test_crosses_are_those_of_tensorflow(tf, hash_key):
    random = np.random.default_rng(1)
    words = ["", "a", "tea", "x" * 70]
    columns = {
        "a": [random.choice(words, random.integers(4)).tolist() for _ in range(60)],
        "b": [random.integers(-(2**62), 2**62, random.integers(4)).tolist() for _ in range(60)],
        "c": [random.choice(words, random.integers(1, 3)).tolist() for _ in range(60)],
    }
    dtypes = tf.string, tf.int64, tf.string
    inputs = [tf.ragged.constant(*pair) for pair in zip(columns.values(), dtypes, strict=True)]
    crossed = tf.sparse.cross_hashed([one.to_sparse() for one in inputs], N, hash_key)
    expected = tf.RaggedTensor.from_sparse(crossed).to_list()
    found = computed(Cross(list(columns), hash_buckets=N, hash_key=hash_key), **columns)
    assert [row or [] for row in found] == expected

    joined = tf.ragged.cross(inputs)
    vocabulary = Vocabulary(sorted(set(joined.flat_values.numpy())), numbering="plain")
    found = computed(Cross(list(columns), vocabulary=vocabulary), **columns)
    assert [vocabulary.decode(row or []).to_pylist() for row in found] == joined.to_list()


@pytest.mark.parametrize("count", [0, 1, 2, 3, 7, 8, 9, 100])
def test_buckets_are_those_of_tensorflow(tf, count):
    random = np.random.default_rng(count)
    boundaries = np.sort(random.integers(-20, 20, count) / 10).tolist()
    values = np.append(np.arange(-22, 22) / 10, [np.nan, np.inf, -np.inf])
    expected = tf.raw_ops.Bucketize(input=values.astype(np.float32), boundaries=boundaries)
    assert computed(Number("x", boundaries=boundaries), x=values) == expected.numpy().tolist()
