import collections
import datetime
import functools
import math
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl
from feedline.stats import Moments, Quantiles, TopValues
from feedline.stats.plain import to_plain

NAN, INF = math.nan, math.inf


def describe(**columns):
    return fl.statistics(pa.table(columns), weight="w" if "w" in columns else None)


def counts(one):
    return one.num_non_missing, one.num_missing, one.tot_num_values


def test_a_worked_example():
    statistics = describe(x=[[0, 1, NAN], [], None, [4, 7]], w=[[1], [2], [3], [4]])
    x = statistics["x"]
    assert (statistics.num_rows, statistics.weighted_num_examples) == (4, 10)
    assert (x.type, *counts(x), x.num_empty, x.num_nan, x.num_zeros) == ("FLOAT", 3, 1, 5, 1, 1, 1)
    assert (x.min_num_values, x.max_num_values, x.avg_num_values) == (0, 3, 5 / 3)
    assert (x.mean, x.median, x.min, x.max, round(x.std_dev, 4)) == (3, 4, 0, 7, 2.7386)
    assert counts(x.weighted) == (7, 3, 11)
    assert (x.weighted.mean, round(x.weighted.std_dev, 4), x.weighted.median) == (4.5, 2.4187, 4)


def test_what_has_no_value_is_none_and_oddities_are_counted_apart():
    statistics = describe(
        infinite=[[1, INF], [2]],
        nan=[NAN, NAN],
        holes=[[2**63 - 1, None], [2**63 - 2]],
        nothing=pa.nulls(2),
        zeros=[-0.0, 0.0],
        w=[0, 0],
    )
    infinite, nan, holes = (statistics[name] for name in ("infinite", "nan", "holes"))
    assert (infinite.mean, infinite.std_dev, infinite.max, infinite.num_infinite) == (
        1.5,
        0.5,
        INF,
        1,
    )
    assert nan.mean is nan.min is nan.max is nan.median is infinite.weighted.mean is None
    assert (holes.num_nan, holes.num_null_values, holes.tot_num_values) == (0, 1, 2)
    assert (holes.min, holes.max) == (2**63 - 2, 2**63 - 1)
    assert (statistics["nothing"].type, *counts(statistics["nothing"])) == ("STRING", 0, 2, 0)
    assert statistics["zeros"].histogram == ((0, 0, 2),)


def test_histograms_and_median():
    x = describe(x=[1, 2, 3, 10])["x"]
    assert x.median == 3
    assert [bucket.sample_count for bucket in x.histogram] == [1, 1, 1, 0, 0, 0, 0, 0, 0, 1]
    assert (x.quantile_histogram[0], x.quantile_histogram[-1]) == ((1, 1, 0.4), (10, 10, 0.4))


def test_strings():
    values = [[b"a", b"a", b"b"], [b"c", b"\xff", b"\xfe"], [b"x" * 2000]]
    s = describe(s=values, w=[1, 0.5, 4])["s"]
    assert (s.unique, s.invalid_utf8_count, s.avg_length) == (6, 2, 2006 / 7)
    unreadable = ["__LARGE_BYTES__", "__BYTES_VALUE__", "__BYTES_VALUE__"]
    assert [value for value, _ in s.top_values] == ["a", *unreadable, "c", "b"]
    assert s.weighted.top_values == [("__LARGE_BYTES__", 4), ("a", 2), ("b", 1)]


def test_a_frequent_value_among_many_rare_ones():
    s = describe(s=[str(i) for i in range(50_000)] + ["often"] * 500)["s"]
    assert s.top_values[0] == ("often", pytest.approx(500, abs=s.count_error))
    assert s.top_values[1].frequency == 1
    assert s.unique == pytest.approx(50_001, rel=0.02)


def test_a_schema_marks_categories_and_images():
    schema = fl.Schema(
        [
            {"name": "id", "type": "INT", "int_domain": {"is_categorical": True}},
            {"name": "image", "type": "BYTES", "image_domain": {}},
        ]
    )
    table = pa.table({"id": [10, 9, 9], "image": [b"\xff", b"\xff\x00", b"abc"]})
    statistics = fl.statistics(table, schema=schema)
    assert (statistics["id"].type, statistics["id"].top_values) == ("INT", [("9", 2), ("10", 1)])
    image = statistics["image"]
    assert (image.type, image.min_num_bytes, image.max_num_bytes, image.avg_num_bytes) == (
        "BYTES",
        1,
        3,
        2,
    )
    with pytest.raises(fl.SpecError, match="categorical in one part"):
        statistics.merge(fl.statistics(table))


def test_every_type_of_column():
    statistics = describe(
        flag=[True, False, None],
        word=pa.array(["a", "a", None]).dictionary_encode(),
        view=pa.array(["a", "b", None], pa.string_view()),
        half=pa.array(np.array([0.5, 1.5, NAN], np.float16)),
        cost=[Decimal("0.5"), Decimal("1.5"), None],
        day=[datetime.date(1970, 1, 2), datetime.date(1970, 1, 4), None],
        pair=pa.array([[1, 2], None, [3, 6]], pa.list_(pa.uint8(), 2)),
        map=pa.array([[("k", 4)], [], None], pa.map_(pa.string(), pa.int64())),
    )
    means = {
        name: statistics[name].mean for name in ("flag", "half", "cost", "day", "pair", "map.value")
    }
    assert means == {"flag": 0.5, "half": 1, "cost": 1, "day": 2, "pair": 3, "map.value": 4}
    assert (statistics["word"].unique, statistics["view"].unique) == (1, 2)


def optional(strategy):
    return st.none() | strategy | strategy


def lists(strategy):
    return optional(st.lists(strategy, max_size=3))


NUMBER = optional(st.integers(-5, 5).map(float) | st.sampled_from([NAN, INF, 0.1]))
STRUCT = optional(st.fixed_dictionaries({"x": NUMBER, "s": lists(st.sampled_from("abc"))}))
ROW = st.fixed_dictionaries(
    {"plain": NUMBER, "deep": lists(lists(NUMBER)), "items": lists(STRUCT), "w": st.integers(0, 3)}
)
ITEM = pa.struct({"x": pa.float64(), "s": pa.large_list(pa.string())})
SCHEMA = pa.schema(
    {
        "plain": pa.float64(),
        "deep": pa.list_(pa.list_(pa.float64())),
        "items": pa.list_(ITEM),
        "w": pa.int8(),
    }
)


def inside(rows):
    """One level down, with each row's weight."""
    return [(item, w) for row, w in rows if row is not None for item in row]


def leaves(value):
    if isinstance(value, list):
        return [leaf for item in value for leaf in leaves(item)]
    return [] if value is None else [value]


def check_counts(found, rows, size, weighted):
    weigh = (lambda w: w) if weighted else (lambda w: 1)
    present = [(size(row), weigh(w)) for row, w in rows if row is not None]
    missing = sum(weigh(w) for row, w in rows if row is None)
    assert counts(found) == (sum(w for _, w in present), missing, sum(n * w for n, w in present))
    if not weighted:
        sizes = [n for n, _ in present] or [0]
        assert (found.min_num_values, found.max_num_values) == (min(sizes), max(sizes))


def check_numbers(found, pairs):
    repeated = np.sort([x for x, w in pairs for _ in range(w) if x == x])
    finite = repeated[np.isfinite(repeated)]
    assert found.median == (repeated[len(repeated) // 2] if len(repeated) else None)
    expected = (finite.mean(), finite.std()) if len(finite) else (None, None)
    assert (found.mean, found.std_dev) == pytest.approx(expected)


@settings(max_examples=60)
@given(st.lists(ROW, min_size=1, max_size=12), st.integers(0, 12))
def test_merged_parts_of_nested_data_agree_with_numpy(records, cut):
    table = pa.Table.from_pylist(records, SCHEMA)
    parts = [fl.statistics(part, weight="w") for part in (table[:cut], table[cut:])]
    features = {name: [(row[name], row["w"]) for row in records] for name in SCHEMA.names}
    structs = [(item, w) for item, w in inside(features["items"]) if item is not None]
    features |= {f"items.{name}": [(item[name], w) for item, w in structs] for name in "xs"}
    for statistics in parts[0].merge(parts[1]), fl.statistics(table, weight="w"):
        for name, rows in features.items():
            found = statistics[name]
            values = [(leaf, w) for row, w in rows for leaf in leaves(row)]
            for weighted, measures in enumerate([found, found.weighted]):
                check_counts(measures, rows, lambda row: len(leaves(row)), weighted)
                pairs = values if weighted else [(value, 1) for value, _ in values]
                if name == "deep":
                    check_counts(measures.levels[0], rows, len, weighted)
                    check_counts(measures.levels[1], inside(rows), len, weighted)
                if found.type == "STRING":
                    tally = collections.Counter(s for s, w in pairs for _ in range(w))
                    assert dict(measures.top_values) == tally
                elif found.type != "STRUCT":
                    check_numbers(measures, pairs)


def test_a_column_that_one_part_lacks_is_missing_there():
    early, late = describe(a=[1, 2], w=[1, 1]), describe(b=[{"c": "x"}], w=[5])
    for both in early.merge(late), late.merge(early):
        assert (counts(both["a"]), counts(both["b"]), counts(both["b", "c"])) == (
            (2, 1, 2),
            (1, 2, 1),
            (1, 0, 1),
        )
        assert counts(both["a"].weighted) == (2, 5, 2)
    assert (early.num_rows, list(late)) == (2, ["b", "b.c", "w"])


def test_selected_columns_and_weights_of_their_own():
    table = pa.table({"a": [1, 3], "b": [1, 3], "w": [1, 0], "v": [0, 1], "k": ["x", "y"]})
    statistics = fl.statistics(
        table, columns=["b", "a"], weight="w", feature_weights={"b": "v"}, slices=["k"]
    )
    assert list(statistics) == ["b", "a"]
    assert (statistics["a"].weighted.mean, statistics["b"].weighted.mean) == (1, 3)
    assert {key: part["a"].mean for key, part in statistics.slices.items()} == {
        "All Examples": 2,
        "k_x": 1,
        "k_y": 3,
    }
    with pytest.raises(KeyError, match="no feature 'w'"):
        statistics["w"]
    with pytest.raises(fl.SpecError, match="different columns"):
        statistics.merge(fl.statistics(table))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1], "record 1.*found -1"),
        ([1, NAN], "found nan"),
        ([1, None], "record 1.*null"),
        ([[1, 2], []], "record 0.*exactly 1"),
        (["1", "2"], "must hold numbers"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(fl.Error, match=message):
        describe(x=[1, 2], w=weights)


@pytest.mark.parametrize("argument", ["columns", "weight", "slices"])
def test_a_mistyped_name_is_refused(argument):
    with pytest.raises(fl.SpecError, match="'prize'"):
        fl.statistics(pa.table({"price": [1]}), **{argument: "prize"})


class Longest:
    columns = ("word",)

    def create(self):
        return ""

    def add(self, state, batch):
        return max([state, *batch["word"].to_pylist()], key=len)

    def merge(self, state, other):
        return max(state, other, key=len)

    def result(self, state):
        return state.upper()


def day(seed):
    rng = np.random.default_rng(seed)
    words = ["w" * length for length in rng.integers(1, 9 + seed, 500)]
    return pa.table({"x": rng.normal(size=500), "word": words, "k": rng.integers(0, 3, 500)})


def test_seven_saved_days_make_a_week(tmp_path):
    extra = [Longest(), Moments("x", weight="k"), Quantiles("x"), TopValues("k")]
    describe = functools.partial(fl.statistics, slices=["k"], weight="k", accumulators=extra)
    for seed in range(7):
        describe(day(seed)).save(tmp_path / f"{seed}.json")
    days = [fl.Statistics.load(tmp_path / f"{seed}.json", accumulators=extra) for seed in range(7)]
    assert to_plain(days[0]["x"]) == to_plain(describe(day(0))["x"])
    week = functools.reduce(fl.Statistics.merge, days)
    whole = describe(pa.concat_tables(map(day, range(7))))
    assert week.slices.keys() == whole.slices.keys()
    for key, expected in whole.slices.items():
        found = week.slices[key]
        assert found["word"] == expected["word"]
        assert found["x"].std_dev == pytest.approx(expected["x"].std_dev, rel=1e-14)
        assert found["x"].median == pytest.approx(expected["x"].median, abs=0.01)
        assert found.custom["Longest"] == expected.custom["Longest"]
    assert week.custom["Longest"] == "W" * 14
    assert week.custom["Moments(x)"].mean == pytest.approx(whole["x"].weighted.mean)
    assert week.custom["Quantiles(x)"].quantiles(0.5) == week["x"].median
    assert week.custom["TopValues(k)"].unique == 3
    bare = fl.Statistics.load(tmp_path / "0.json")
    assert bare["word"] == days[0]["word"]
    with pytest.raises(fl.SpecError, match=r"Pass them to Statistics\.load"):
        bare.merge(bare)


def test_a_state_that_json_would_change_is_not_saved(tmp_path):
    class Words(Longest):
        def merge(self, state, other):
            return {other}

    with pytest.raises(fl.SpecError, match=r"holds a set.*encode"):
        fl.statistics(day(0), accumulators=[Words()]).save(tmp_path / "s.json")
    assert not list(tmp_path.iterdir())
