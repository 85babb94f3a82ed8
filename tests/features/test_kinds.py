import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given
from hypothesis import strategies as st

import feedline as fl
from feedline import _native
from feedline.features import (
    BoolMask,
    Combine,
    Cross,
    Custom,
    DotProduct,
    Element,
    Expr,
    Id,
    Log10,
    Lookup,
    Match,
    MinMax,
    Number,
    Overlap,
    Slice,
    Vocabulary,
    WeightedId,
    ZScore,
)
from tests.features.common import SEP, computed, maps


def plain(*words):
    return Vocabulary(list(words), numbering="plain")


class TestId:
    def test_text_and_lists_are_alike(self):
        feature = Id("x", vocabulary=plain("tea", "jam"))
        assert computed(feature, x=[f"tea{SEP}jam", "", None]) == [[0, 1], None, None]
        assert computed(feature, x=[["tea", "jam"], [], None]) == [[0, 1], [], None]
        assert computed(feature, x=[[f"tea{SEP}jam", "", None, "tea"]]) == [[0, 1, 0]]
        assert computed(feature, x=[[["tea"], ["jam"]]]) == [[0, 1]]

    def test_a_default_is_bucketized(self):
        feature = Id("x", vocabulary=plain("tea", "jam"), default=f"jam{SEP}tea")
        assert computed(feature, x=["", None, "tea"]) == [[1, 0], [1, 0], [0]]
        assert computed(Id("x", buckets=9, default=3), x=[[], None, [1]]) == [[3], [3], [1]]
        assert len(set(computed(Id("x", hash_buckets=999, default=3.0), x=[None, 3]))) == 1
        assert computed(Id("x", buckets=9, default=[3, 4]), x=[None, 1]) == [[3, 4], [1]]

    def test_one_value_a_row_is_a_plain_column(self):
        assert computed(Id("x", buckets=9), x=[7, None]) == [7, None]
        assert computed(Id("x", buckets=9, separator=None), x=["7", ""]) == [7, None]
        assert computed(Id("x", buckets=9, value_dim=1), x=[[7, 8], []]) == [7, None]
        assert computed(Id("x", buckets=9, value_dim=0), x=[7]) == [[7]]

    def test_a_longer_separator(self):
        assert computed(Id("x", buckets=9, separator=", "), x=["1, 2, ", "3"]) == [[1, 2], [3]]

    @pytest.mark.parametrize(
        "column",
        [
            pa.array([1, None], pa.int8()),
            pa.array([1, None], pa.uint32()),
            pa.array([1.0, math.nan], pa.float32()),
            pa.array([1.0, math.nan]),
            pa.array([True, None]),
            pa.array([1, None], pa.date32()),
            pa.array([1, None], pa.decimal128(5, 0)),
            pa.array([b"1", None], pa.binary(1)),
            pa.array(["1", None], pa.string_view()),
            pa.array(["1", None]).dictionary_encode(),
            pc.run_end_encode(pa.array(["1", None])),
            pa.array([[1], None], pa.list_(pa.int16(), 1)),
            pa.array([[1], None], pa.list_view(pa.int64())),
            pa.array([["0"], ["1"], None]).slice(1),
            pa.array([["1"], None], pa.list_(pa.dictionary(pa.int8(), pa.string()))),
        ],
        ids=lambda column: str(column.type),
    )
    def test_every_type_gives_the_same_ids(self, column):
        feature = Id("x", hash_buckets=1000, value_dim=0)
        assert computed(feature, x=column) == computed(feature, x=["1", None])

    def test_values_under_a_null_list_are_ignored(self):
        hidden = pa.ListArray.from_arrays([0, 1, 2], [99, 1], mask=pa.array([True, False]))
        assert computed(Id("x", buckets=9), x=hidden) == [None, [1]]
        assert computed(Number("x"), x=hidden) == [[0], [1]]
        assert computed(Id("x", buckets=9), x=pa.nulls(1)) == [None]

    def test_out_of_range(self):
        assert computed(Id("x", buckets=9, out_of_range=0), x=[9, -1, 8]) == [0, 0, 8]
        assert computed(Id("x", buckets=300), x=["260.0"]) == [[260]]

    @given(st.lists(st.none() | st.lists(st.none() | st.text(f"01{SEP}", max_size=4), max_size=3)))
    def test_against_a_reference(self, rows):
        def ids(row):
            parts = [part for text in row or [] for part in (text or "").split(SEP)]
            return [int(part) for part in parts if part] or [7]

        column = pa.array([[], *rows], pa.list_(pa.string())).slice(1)
        assert computed(Id("x", buckets=2000, default=7), x=column) == list(map(ids, rows))


class TestWeightedId:
    def run(self, feature, **columns):
        return fl.Features({"x": feature})(pa.record_batch(columns)).select(["x", "x.weights"])

    @pytest.mark.parametrize(
        "column",
        [[f"8:0.5{SEP}9:2", ""], [["8:0.5", "9:2"], []], maps([{"8": 0.5, "9": 2}, {}])],
    )
    def test_forms(self, column):
        found = self.run(WeightedId(buckets=10), x=column)
        assert found.to_pydict() == {"x": [[8, 9], None], "x.weights": [[0.5, 2], None]}
        assert found["x.weights"].type.value_type == pa.float32()

    def test_a_column_of_weights(self):
        found = self.run(WeightedId(weights="w", buckets=10), x=[[8, None, 9]], w=[[1, 5, 2]])
        assert found.to_pydict() == {"x": [[8, 9]], "x.weights": [[1, 2]]}

    def test_defaults_and_bare_keys(self):
        found = self.run(WeightedId(buckets=10, default="3:0.25"), x=[None, "4", "5:2"])
        assert found.to_pydict() == {"x": [[3], [4], [5]], "x.weights": [[0.25], [1], [2]]}
        found = self.run(WeightedId(vocabulary=["a:b"]), x=[None, "a:b:2"])
        assert found.to_pydict() == {"x": [[1], [3]], "x.weights": [[1], [2]]}


class TestNumber:
    def test_text_and_vectors(self):
        assert computed(Number("x"), x=["1.5", "", None, " 2 "]) == [1.5, 0, 0, 2]
        assert computed(Number("x", value_dim=2), x=[f"1{SEP}4", ""]) == [[1, 4], [0, 0]]
        feature = Number("x", value_dim=2, default=f"7{SEP}8")
        assert computed(feature, x=[[1, 4], [], None, [None, 2]]) == [
            [1, 4],
            [7, 8],
            [7, 8],
            [7, 2],
        ]
        assert computed(Number("x"), x=[[1, 2], [], None]) == [[1, 2], [], [0]]

    @pytest.mark.parametrize("normalize", [ZScore(1, 2), "(x - 1) / 2"])
    def test_a_default_skips_the_normalizer_and_a_fill_does_not(self, normalize):
        assert computed(Number("x", normalize=normalize, default=9), x=[5, None]) == [2, 9]
        filled = Number("x", normalize=normalize, fill=9, clip=(None, 11))
        assert computed(filled, x=[5, None, math.nan, 99]) == [2, 4, 4, 5]
        assert computed(filled, x=[[5, None], None, []]) == [[2, 4], [4], []]
        vector = Number("x", normalize=normalize, default=[8, 9], value_dim=2)
        assert computed(vector, x=["", f"5{SEP}3"]) == [[8, 9], [2, 1]]

    def test_boundaries(self):
        feature = Number("x", boundaries=[1, 2], default=5)
        assert computed(feature, x=[0.5, 1, 2, None, math.nan]) == [0, 1, 2, 2, 2]
        assert feature.num_embeddings == 3
        assert computed(Number("x", boundaries=[1, 2], value_dim=2), x=[f"1{SEP}4"]) == [[1, 2]]

    @pytest.mark.parametrize(
        ("normalize", "expected"),
        [
            (Log10(threshold=1, default=-3), [-3, 2]),
            ("method=log10,threshold=1,default=-3", [-3, 2]),
            ("method=zscore,mean=1,standard_deviation=2", [0, 49.5]),
            ({"as": "minmax", "min": 0, "max": 4}, [0.25, 25]),
            (MinMax(1, 1), [0, 99]),
            ("method=expression,expr=max(x, 3)", [3, 100]),
        ],
    )
    def test_normalizers(self, normalize, expected):
        assert computed(Number("x", normalize=normalize), x=[1, 100]) == expected

    @pytest.mark.parametrize("portable", [False, True])
    def test_log1p_is_rounded_correctly(self, portable):
        random = np.random.default_rng(0)
        edges = [0, -0.0, -1, -2, np.inf, -np.inf, np.nan, 5e-324, 1e308, -1 + 2**-53]
        sizes = np.exp(random.uniform(-80, 80, 20_000))
        values = np.concatenate([edges, sizes, -random.random(5000), np.arange(5000)])
        _native.use_portable_kernels(portable)
        try:
            found = computed(Number("x", normalize="log1p"), x=values)
        finally:
            _native.use_portable_kernels(False)
        with np.errstate(all="ignore"):
            np.testing.assert_array_equal(found, np.log1p(values).astype(np.float32))


def test_cross():
    vocabulary = plain("a_x", "a_y", "b_x", "b_y", "none")
    cross = Cross(["p", "q"], vocabulary=vocabulary, method="torcheasyrec", default="none")
    assert computed(cross, p=[f"a{SEP}b", "", "b"], q=[["x", "y"], ["x"], ["y"]]) == [
        [0, 1, 2, 3],
        [4],
        [3],
    ]


class TestLookup:
    KEYS = [["a", "b", "z"], ["z"], None]  # noqa: RUF012

    @pytest.mark.parametrize("table", [[f"a:2{SEP}b:6"] * 3, maps([{"a": 2, "b": 6}] * 3)])
    @pytest.mark.parametrize(
        ("combiner", "expected"),
        [("sum", 8), ("mean", 4), ("avg", 4), ("min", 2), ("max", 6), ("count", 2), ("gap_min", 4)],
    )
    def test_combiners(self, table, combiner, expected):
        feature = Lookup("m", "k", combiner=combiner, default=-1)
        assert computed(feature, m=table, k=self.KEYS) == [expected, -1, -1]

    def test_all_hits(self):
        columns = {"m": [f"a:2{SEP}b:6"] * 3, "k": self.KEYS}
        assert computed(Lookup("m", "k", combiner=None), **columns) == [[2, 6], [0], [0]]
        assert computed(Lookup("m", "k", buckets=9), **columns) == [[2, 6], None, None]
        shown = Lookup("m", "k", vocabulary=plain("b_6", "a_2"), show_key=True)
        assert computed(shown, **columns)[0] == [1, 0]

    def test_integer_keys_null_values_and_repeated_keys(self):
        table = pa.array([[(1, 5), (2, None), (1, 7)]], pa.map_(pa.int32(), pa.int64()))
        assert computed(Lookup("m", "k", combiner="mean"), m=table, k=[["1", "2"]]) == [7]

    @pytest.mark.parametrize(
        "table",
        [[f"a:1,2{SEP}b:3,6", None], maps([{"a": [1, 2], "b": [3, 6]}, {}], pa.list_(pa.int64()))],
    )
    def test_vectors(self, table):
        feature = Lookup("m", "k", value_dim=2, combiner="mean")
        assert computed(feature, m=table, k=[["a", "b"], ["a"]]) == [[2, 4], [0, 0]]


@given(
    st.lists(st.tuples(st.text("ab", min_size=1, max_size=5), st.integers(0, 9)), max_size=60),
    st.lists(st.text("ab", min_size=1, max_size=5), max_size=30),
    st.sampled_from([SEP, "<>", "é"]),
    st.sampled_from([1, 40]),
)
def test_lookup_against_a_reference(entries, keys, separator, times):
    entries, keys = entries * times, keys * times
    text = separator.join(f"{key}:{value}" for key, value in entries)
    feature = Lookup("m", "k", buckets=10, separator=separator)
    found = computed(feature, m=["", text], k=["a", separator.join(keys)])
    table = dict(entries)
    assert found == [None, [table[key] for key in keys if key in table] or None]


class TestMatch:
    TEXT = "m^a:2,b:6|n^a:9"

    @pytest.mark.parametrize(
        "table",
        [
            [TEXT] * 5,
            maps([{"m": "a:2,b:6", "n": "a:9"}] * 5, pa.string()),
            maps([{"m": {"a": 2, "b": 6}, "n": {"a": 9}}] * 5, pa.map_(pa.string(), pa.int64())),
        ],
    )
    def test_forms(self, table):
        keys = {"p": ["m", "ALL", "m", "n", None], "s": ["b", "a", "ALL", "b", "a"]}
        assert computed(Match("t", "p", "s"), t=table, **keys) == [6, 11, 8, 0, 0]

    def test_ids(self):
        vocabulary = plain("f_m_a_2", "f_m_b_6", "f_n_a_9")
        shown = {"show_pkey": True, "show_skey": True, "prefix": "f"}
        feature = Match("t", "ALL", "ALL", vocabulary=vocabulary, **shown)
        assert computed(feature, t=[None, self.TEXT]) == [None, [0, 1, 2]]


def test_expr():
    assert computed(Expr("p * q"), p=[3, 3], q=[2.5, None]) == [7.5, 0]
    assert computed(Expr("p + q", default=-1), p=["3", ""], q=["4", "4"]) == [7, -1]
    dot = Expr("dot(p, q)", vectors=["p"])
    assert computed(dot, p=[f"1{SEP}2", "1"], q=[[3, 4], []]) == [11, 0]
    longer = Expr("p + q", value_dim=2, fill_missing=0)
    assert computed(longer, p=[[1, 2]], q=[[3]]) == [[4, 2]]
    assert computed(Expr("c == 'NO'", text=["c"], buckets=2), c=["NO", "SE"]) == [1, 0]


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("query_common_ratio", [1, 0.75, 0, 1]),
        ("title_common_ratio", [0.5, 0.5, 0, 1]),
        ("is_contain", [1, 0, 0, 1]),
        ("is_equal", [0, 0, 0, 1]),
        ("index_of", [1, -1, 0, 0]),
        ("proximity_min_cover", [2, 0, 0, 1]),
        ("proximity_min_dist", [1, 1, 0, 2]),
        ("proximity_max_dist", [1, 5, 0, 2]),
        ("proximity_avg_dist", [1, 3, 0, 2]),
    ],
)
def test_overlap(method, expected):
    queries = [list("bc"), list("abcz"), [], ["a"]]
    titles = [SEP.join(title) for title in ("abcd", "cxxbxabx", "", "a")]
    found = computed(Overlap("q", "t", method=method), q=queries, t=titles)
    assert found == expected


@given(st.lists(st.integers(0, 3), min_size=1, max_size=4), st.lists(st.integers(0, 4), min_size=1))
def test_min_cover_against_a_reference(query, title):
    spans = [(a, b) for b in range(len(title) + 1) for a in range(b)]
    expected = min((b - a for a, b in spans if set(query) <= set(title[a:b])), default=0)
    feature = Overlap("q", "t", method="proximity_min_cover")
    assert computed(feature, q=[query], t=[title]) == [expected]


def test_dot_product():
    feature = DotProduct("q", "d", default=-1)
    queries = [f"a:2{SEP}b:3", "c", "a", "", "a:2"]
    documents = [["b:4", "c"], ["c"], ["b"], ["a"], ["a:1", "a:2"]]
    assert computed(feature, q=queries, d=documents) == [12, 1, 0, -1, 6]
    assert computed(feature, q=maps([{"b": 3}]), d=["b:4"]) == [12]


def test_bool_mask():
    feature = BoolMask("x", "f", buckets=9)
    values = [[5, 6, 7], [1], [2]]
    assert computed(feature, x=values, f=[[0, 1, 1], [0], None]) == [[6, 7], None, None]
    assert computed(feature, x=[f"5{SEP}{SEP}7"], f=[f"false{SEP}true{SEP}true"]) == [[7]]
    assert computed(feature, x=[[5, 6]], f=[[True, False]]) == [[5]]


def test_combine():
    options = {"value_map": {"view": 1, "buy": 4}, "combiner": "mean"}
    events = [f"view{SEP}buy", ""]
    assert computed(Combine("x", **options), x=events) == [2.5, 0]
    assert computed(Combine("x", buckets=5, **options), x=events) == [2, None]
    assert computed(Combine("x", unmapped=0, **options), x=[["buy", "?"]]) == [2]
    gaps = [[9, 1, 3], [5], [], [4, 2]]
    assert computed(Combine("x", combiner="gap_min"), x=gaps) == [2, 0, 0, 2]
    assert computed(Combine("x", combiner="gap_max"), x=gaps) == [6, 0, 0, 2]


def test_custom():
    assert computed(Custom(["a", "b"], pc.add, boundaries=[3]), a=[1, 2], b=[1, 2]) == [0, 1]
    pairs = Custom(
        ["a"], lambda a, times: np.outer(a, times), arguments={"times": [1, 2]}, value_dim=2
    )
    assert computed(pairs, a=[3]) == [[3, 6]]
    texts = {"a": ["cat", "café", None, "kitten", ""], "b": ["cart", "cafe", "x", "sitting", "ab"]}
    assert computed(Custom(["a", "b"], "edit_distance", default=-1), **texts) == [1, 1, -1, 3, 2]
    in_bytes = Custom(["a", "b"], "edit_distance", arguments={"unit": "byte"})
    assert computed(in_bytes, **texts)[1] == 2
    arguments = {"pattern": r"\D", "replacement": ""}
    digits = Custom(["a"], "regex_replace", arguments=arguments, buckets=99)
    assert computed(digits, a=["a4b2", "x", None]) == [[42], None, None]


@given(
    st.lists(st.lists(st.integers(0, 8), max_size=4), min_size=1),
    st.none() | st.integers(-5, 5),
    st.none() | st.integers(-5, 5),
)
def test_slices_and_elements_are_pythons(rows, start, stop):
    column = pa.array(rows, pa.list_(pa.int64()))
    assert computed(Slice("x", start, stop), x=column) == [row[start:stop] for row in rows]
    index = start or 0
    expected = [row[index] if -len(row) <= index < len(row) else None for row in rows]
    assert computed(Element("x", index), x=column) == expected


@pytest.mark.parametrize(
    ("feature", "columns", "words"),
    [
        (Id("x", buckets=9), {"x": [1, 9]}, "from 0 to 8, found 9"),
        (Id("x", buckets=9), {"x": [[1, 2], [3, -1]]}, "found -1"),
        (Id("x", buckets=9), {"x": ["1", f"2{SEP}tea"]}, "an integer, found 'tea'"),
        (Id("x", buckets=9, hex=True), {"x": ["1", "1g"]}, "hexadecimal"),
        (Id("x", hash_buckets=9), {"x": [1.0, 1.5]}, "an integer, found 1.5"),
        (Id("x", hash_buckets=9), {"x": pa.array([1.0, 1.5], pa.float32())}, "found 1.5"),
        (Number("x"), {"x": ["1", "1,5"]}, "a number, found '1,5'"),
        (Number("x"), {"x": [b"1", b"\xff"]}, "a number"),
        (Number("x"), {"x": [1.0, 1e300]}, "float32"),
        (Number("x"), {"x": [[1.0, 2.0], [1e300]]}, "float32"),
        (Number("x"), {"x": ["1", f"1{SEP}2"]}, "expected 1 value, found 2"),
        (Number("x", value_dim=2), {"x": [[1, 2], [3]]}, "expected 2 values, found 1"),
        (WeightedId("x", buckets=9), {"x": [f"1{SEP}2", "1:much"]}, "'much'"),
        (WeightedId("x", buckets=9), {"x": ["1", "1:"]}, "a weight for '1'"),
        (
            WeightedId("x", weights="w", buckets=9),
            {"x": [[1], [1, 2]], "w": [[1], [1]]},
            "2 weights",
        ),
        (Lookup("m", "k"), {"m": ["a:1", "a"], "k": ["a", "a"]}, "'key:value'"),
        (Lookup("m", "k"), {"m": ["a:1", "a:x"], "k": ["z", "a"]}, "a number"),
        (Lookup("m", "k", value_dim=2), {"m": ["a:1", "a:1"], "k": ["z", "a"]}, "2 numbers"),
        (Match("m", "k", "k"), {"m": ["a^a:1", "a^a"], "k": ["z", "a"]}, "'key:value'"),
        (BoolMask("x", "f", buckets=9), {"x": [[1], [1, 2]], "f": [[1], [1]]}, "2 flags"),
        (BoolMask("x", "f", buckets=9), {"x": [[1], [1]], "f": ["1", "yes"]}, "'yes'"),
        (Combine("x", value_map={"a": 1}), {"x": ["a", "b"]}, "unmapped="),
        (Expr("a // b"), {"a": [1, 1], "b": [1, 0]}, "zero"),
        (Cross(["x", "x"], hash_buckets=9), {"x": [[1], [1] * 2000]}, "4,000,000 combinations"),
    ],
)
def test_bad_data_names_the_feature_and_the_row(feature, columns, words):
    with pytest.raises(fl.DataError, match=words) as caught:
        computed(feature, **columns)
    assert (caught.value.feature, caught.value.record) == ("out", 1)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Id(), "got none"),
        (lambda: Id(hash_buckets=5, buckets=5), "hash_buckets and buckets"),
        (lambda: Id(hash_buckets=0), "hash_buckets"),
        (lambda: Id(hash_buckets=5, colour=1), "colour"),
        (lambda: Id(buckets=5, default="x"), "default"),
        (lambda: Id(buckets=5, out_of_range=5), "out_of_range"),
        (lambda: Lookup("m", "k", buckets=5, boundaries=[1]), "one bucketizer"),
        (lambda: Lookup("m", "k", buckets=5, normalize="log1p"), "normalize has no use"),
        (lambda: Number(boundaries=[2, 1]), "ascend"),
        (lambda: Number(normalize="log2p"), "log1p"),
        (lambda: Number(fill=0, default=0), "not both"),
        (lambda: Number(value_dim=3, default=[1, 2]), "value_dim numbers"),
        (lambda: Cross(["a"], hash_buckets=5), "two or more"),
        (lambda: Cross("ab", hash_buckets=5), "not allowed"),
        (lambda: WeightedId(buckets=5, sequence=True), "no sequence form"),
        (lambda: Custom(["a"], "os:system"), "unknown function"),
        (lambda: Custom(["a"], "regex_replace"), "pattern"),
        (lambda: Expr("__import__('os')"), "__import__"),
        (lambda: computed(Id("x", buckets=5), x=[{"a": 1}]), "feature 'out'.*struct"),
        (lambda: computed(Lookup("x", "x"), x=[1.5]), "expected a map"),
        (lambda: computed(Custom(["x"], lambda x: [1]), x=[1, 2]), "1 values for 2 rows"),
    ],
)
def test_bad_descriptions(make, words):
    with pytest.raises(fl.SpecError, match=words):
        make()
