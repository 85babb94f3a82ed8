import math

import numpy as np
import pyarrow as pa
import pytest

import feedline as fl


def describe(columns, /, **options):
    return fl.statistics(pa.table(columns), **options)


@pytest.fixture(scope="module")
def baseline(orders):
    return describe(orders(0), slices=["country"])


def check(columns, baseline, **options):
    statistics = describe(columns, slices=["country"])
    return fl.validate(statistics, baseline.infer_schema(), baseline=baseline, **options)


@pytest.mark.parametrize("seed", range(1, 11))
def test_clean_data_passes(orders, baseline, seed):
    result = check(orders(seed, rows=1000 * seed), baseline)
    assert result.ok, result
    assert any(one.slice == "country_IS" and "too small" in one.reason for one in result.unjudged)


@pytest.mark.parametrize("name", ["price", "refund"])
def test_a_feature_turned_all_zero(orders, baseline, name):
    result = check(orders(1) | {name: np.zeros(4000)}, baseline)
    assert {one.feature for one in result.anomalies} == {name}
    assert result.anomalies[0].slice is None


def test_a_new_category(orders, baseline):
    columns = orders(1)
    columns["device"][1234] = "watch"
    (anomaly,) = check(columns, baseline).anomalies
    assert (anomaly.kind, anomaly.feature, anomaly.positions) == (
        "domain",
        "device",
        ((None, 1234),),
    )
    assert "'watch'" in anomaly.message


def test_a_new_category_among_integers(orders, baseline):
    columns = orders(1)
    columns["rating"] = pa.array([9] * 60 + columns["rating"].to_pylist()[60:])
    assert "lacks: '9'" in check(columns, baseline).anomalies[0].message


def test_a_price_shifted_in_one_country(orders, baseline):
    columns = orders(1)
    columns["price"][columns["country"] == "FI"] *= 2
    (anomaly,) = check(columns, baseline).anomalies
    assert (anomaly.kind, anomaly.feature, anomaly.slice) == ("drift", "price", "country_FI")
    assert anomaly.measure == "Kolmogorov-Smirnov distance"
    old, new = (np.sort(one["price"][one["country"] == "FI"]) for one in (orders(0), columns))
    points = np.concatenate([old, new])
    gaps = old.searchsorted(points, "right") / len(old) - new.searchsorted(points, "right") / len(
        new
    )
    assert anomaly.value == pytest.approx(np.abs(gaps).max())
    assert anomaly.sample_sizes == {"baseline": len(old), "current": len(new)}
    assert sum(one.current for one in anomaly.bins) == pytest.approx(1)
    assert anomaly.bins[-1].baseline < 0.11 < 0.4 < anomaly.bins[-1].current
    assert anomaly.bins[-1].label in str(anomaly)


def test_lists_that_shrink_and_values_that_turn_nan(orders, baseline):
    columns = orders(1)
    columns["basket"] = [basket[:1] for basket in columns["basket"]]
    columns["price"][100:] = math.nan
    found = {(one.feature, one.kind) for one in check(columns, baseline).anomalies}
    assert found == {("basket", "drift"), ("price", "drift"), ("price", "domain")}


def test_comparators_of_the_schema_measure_numbers_as_numbers():
    old, new = (
        describe({"x": [1.0] * 50, "s": ["a"] * 50}),
        describe({"x": [1.0, 2.0] * 25, "s": ["a", "b"] * 25}),
    )
    both = {"infinity_norm": {"threshold": 0.4}, "jensen_shannon_divergence": {"threshold": 0.3}}
    lax = {"infinity_norm": {"threshold": 0.5}}
    features = [{"name": name, "drift_comparator": both, "skew_comparator": lax} for name in "xs"]
    result = fl.validate(new, fl.Schema(features), baseline=old, threshold=None)
    assert [one.value for one in result.anomalies] == pytest.approx([0.5, 0.31128] * 2, abs=1e-5)
    assert all(one.bins for one in result.anomalies)
    assert fl.validate(new, fl.Schema(features), baseline=old, environment="SERVING").ok


def test_environments():
    training, serving = describe({"x": [1], "label": [1]}), describe({"x": [1]})
    schema = training.infer_schema().update("label", not_in_environment=["SERVING"])
    assert fl.validate(serving, schema, environment="SERVING").ok
    assert fl.validate(training, schema, environment="TRAINING").ok
    assert fl.validate(serving, schema).anomalies[0].kind == "missing_feature"
    assert fl.validate(training, schema, environment="SERVING").anomalies[0].kind == "environment"
    listed = fl.Schema(schema, default_environment=["TRAINING", "SERVING"])
    with pytest.raises(fl.SpecError, match="Did you mean 'SERVING'"):
        fl.validate(serving, listed, environment="SERVNG")


INNER = {"feature": [{"name": "a", "presence": {"min_fraction": 1}}]}


@pytest.mark.parametrize(
    ("feature", "values", "kind", "rows"),
    [
        ({"name": "other", "presence": {}}, [None, 1], "new_feature", [1]),
        ({"presence": {"min_fraction": 0.6}}, [1, None], "presence", [1]),
        ({"presence": {"min_count": 1}}, [None, None], "missing_feature", [0, 1]),
        ({"type": "INT"}, ["1"], "type", [0]),
        ({"shape": {"dim": [{"size": 2}]}}, [[1, 2], [1]], "length", [1]),
        ({"value_count": {"max": 1}}, [[], [1, 2]], "length", [1]),
        ({"value_counts": {"value_count": [{}, {"min": 1}]}}, [[[1]], [[1], []]], "length", [1]),
        ({"value_counts": {"value_count": [{}, {}]}}, [[1]], "length", []),
        ({"int_domain": {"max": 2**53}}, [[0], [1, 2**53 + 1]], "domain", [1]),
        ({"float_domain": {"min": 0}}, [1, -0.5], "domain", [1]),
        ({"float_domain": {"disallow_inf": True}}, [1, math.inf], "domain", [1]),
        ({"bool_domain": {}}, [2, 1], "domain", [0]),
        ({"unique_constraints": {"min": 2}}, ["a", "a"], "domain", []),
        ({"struct_domain": INNER}, [{"a": 1}, None, {"a": None}], "presence", [2]),
    ],
)
def test_each_constraint_points_at_rows(feature, values, kind, rows):
    statistics = describe({"x": values})
    (anomaly,) = fl.validate(statistics, fl.Schema([{"name": "x"} | feature])).anomalies
    assert (anomaly.kind, [one.record for one in anomaly.positions]) == (kind, rows)
    assert fl.validate(statistics, statistics.infer_schema()).ok


def test_what_is_no_anomaly():
    features = [
        {"name": "x", "float_domain": {"max": 0.1}},
        {
            "name": "s",
            "string_domain": {"value": ["a"]},
            "distribution_constraints": {"min_domain_mass": 0.5},
        },
        {"name": "old", "type": "INT", "deprecated": True},
        {"name": "unasked", "presence": {"min_count": 1}},
    ]
    columns = {"x": pa.array([0.1, 0], pa.float32()), "s": ["a", "b"], "old": ["?", "?"]}
    assert fl.validate(describe(columns, columns=list(columns)), fl.Schema(features)).ok


def test_no_rows_is_an_anomaly(baseline):
    empty = describe({"price": pa.array([], pa.float32())})
    result = fl.validate(empty, baseline.infer_schema(), baseline=baseline)
    assert [one.kind for one in result.anomalies] == ["size"]


def test_an_inferred_schema(baseline):
    schema = baseline.infer_schema()
    assert schema["device"].string_domain.value == ("desktop", "phone", "tablet")
    assert schema["user"].string_domain is None
    assert (schema["price"].presence.min_fraction, schema["rating"].presence.min_fraction) == (1, 0)
    types = schema.to_arrow()
    assert (types.field("rating").type, types.field("basket").type) == (
        pa.int64(),
        pa.large_list(pa.int64()),
    )
