import datetime as dt
import math
import operator
import pickle
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from feedline import DataError, SpecError
from feedline.program.expressions import Expression

T, F, N = True, False, None
BATCH = pa.record_batch(
    {
        "age": pa.array([17, 40, N], pa.int8()),
        "big": [2**53 + 1, 2**53, -7],
        "wide": [2.0**53, 2.0**53, N],
        "unsigned": pa.array([2**64 - 1, 0, N], pa.uint64()),
        "price": pa.array([0.1, 2.5, N], pa.float32()),
        "country": pa.array([b"NO", b"\xff", N], pa.large_binary()),
        "city": pa.array(["Tromsø", "Oslo", N]).dictionary_encode(),
        "flag": [T, F, N],
        "nothing": pa.nulls(3),
        "cost": [Decimal("0.10"), Decimal("19.99"), N],
        "date": [dt.date(2024, 1, 31), dt.date(2024, 2, 1), N],
        "at": pa.array([0, 86_400, N], pa.timestamp("s", "UTC")),
        "tags": pa.array([[b"a", b"b"], [], N], pa.large_list(pa.large_binary())),
        "scores": pa.array([[0.1, 0.75], [0.25, N], []], pa.list_(pa.float32())),
        "v": pa.array([[3, 4], [0, 0], N], pa.list_(pa.int32(), 2)),
        "steps": [[[1], [2, 3]], [[]], N],
        "user": [{"age": 3}, {"age": N}, N],
        "items": [[{"id": 1}, {"id": 2}], [], N],
        "m": pa.array([[("k", 1), ("NO", 2)], [], N], pa.map_(pa.string(), pa.int64())),
        "odd/name": [1, 0, 2],
        "µ": [1, 2, 3],
    }
)

RESULTS = {
    "age >= 18 and country in ('NO', 'SE')": [F, F, N],
    "age > 18 or True": [T, T, T],
    "not age > 18": [T, F, N],
    "10 < age <= 17": [T, F, N],
    "age * 100": [1700, 4000, N],
    "age < 1000": [T, T, N],
    "age is None": [F, F, T],
    "age not in (17, 1000)": [F, T, N],
    "age in (17, None)": [T, F, T],
    "age in (17.0, big)": [T, F, N],
    "age in ()": [F, F, N],
    "age / 2": [8.5, 20, N],
    "age ** -1": [1 / 17, 1 / 40, N],
    "-age & 3": [3, 0, N],
    "big == 9007199254740993": [T, F, F],
    "big > wide": [T, F, N],
    "big == 9007199254740992.0": [F, T, F],
    "big < 100000000000000000000000": [T, T, T],
    "unsigned > big": [T, F, N],
    "unsigned > -1": [T, T, N],
    "unsigned % 10": [5, 0, N],
    "price == 0.1": [T, F, N],
    "price > 1 / 10": [F, T, N],
    "price in (0.1, 3)": [T, F, N],
    "price < 1e300": [T, T, N],
    "max(0.1, price) == 0.1": [T, F, N],
    "country == 'NO'": [T, F, N],
    "country != city": [T, T, N],
    "country.startswith(('N', 'S'))": [T, F, N],
    "city.upper().endswith('Ø')": [T, F, N],
    "city.matches('^O.l')": [F, T, N],
    "'sl' in city": [F, T, N],
    "len(city)": [6, 4, N],
    "(city + '!').replace('o', '').split('s')[-1]": ["ø!", "l!", N],
    "flag == 1": [T, F, N],
    "flag & (age > 0)": [T, F, N],
    "nothing == 'a'": [N, N, N],
    "nothing + 1 > 0 or nothing.startswith('a') or len(nothing) > nothing[0]": [N, N, N],
    "'a' in nothing or nothing in (1, 2) or any(nothing)": [N, N, N],
    "coalesce(nothing, age, 0)": [17, 40, 0],
    "cost == 0.1": [T, F, N],
    "cost * 3 + age": [Decimal("17.3"), Decimal("99.97"), N],
    "int(cost / 2)": [0, 9, N],
    "date >= '2024-02-01'": [F, T, N],
    "date in ('2024-01-31',)": [T, F, N],
    "'1970-01-02T01:00+01:00' == at": [F, T, N],
    "at < '1970-01-01 00:00:00.5'": [T, F, N],
    "seconds(at - '1970-01-01') + month(date)": [1, 86_402, N],
    "len(tags) > 0": [T, F, N],
    "'a' in tags": [T, F, N],
    "any(tags in ('b', 'c'))": [T, F, N],
    "tags[0]": [b"a", N, N],
    "tags[-1] == 'b'": [T, N, N],
    "v[col('odd/name')]": [4, 0, N],
    "any(scores > 0.5)": [T, N, F],
    "all(scores > 0.2)": [F, N, T],
    "any(0 < scores < 0.2 and scores == 0.1)": [T, N, F],
    "0.1 in scores": [T, N, F],
    "v * age + [1, 2]": [[52, 70], [1, 2], N],
    "v if v > 3 else -1": [[-1, 4], [-1, -1], N],
    "tags if flag else None": [[b"a", b"b"], N, N],
    "3 in steps": [T, F, N],
    "steps[1][0]": [2, N, N],
    "user.age": [3, N, N],
    "user['age'] is not None": [T, F, F],
    "items.id": [[1, 2], [], N],
    "m['k']": [1, N, N],
    "m[country]": [2, N, N],
    "'k' in m": [T, F, N],
    "len(m) + sum(m.values())": [5, 0, N],
    "'adult' if age >= 18 else city": ["Tromsø", "adult", N],
    "1 if flag else 0.5": [1, 0.5, N],
    "col('odd/name') != 0 and 4 // col('odd/name') > 2": [T, F, F],
    "4 % col('odd/name') if col('odd/name') else -1": [0, -1, 0],
    "µ + 2 ** 3": [9, 10, 11],
    "  age > 18  # adults\n  and flag": [F, F, N],
    "round(price)": [0, 3, N],
    "rint(price)": [0, 2, N],
    "floor(big)": [2**53 + 1, 2**53, -7],
    "roundp(_pi, 2)": [3.14] * 3,
    "min(age, 20, 30)": [17, 20, N],
    "avg(age, 1, 0)": [6, 41 / 3, N],
    "max(v)": [4, 0, N],
    "reduce_min(items.id)": [1, N, N],
    "reduce_prod(items.id)": [2, 1, N],
    "l2_norm(v)": [[0.6, 0.8], [0, 0], N],
    "dot(v, [1, 2])": [11, 0, N],
    "round(haversine(0, 0, 0, 90))": [10_008] * 3,
}


@pytest.mark.parametrize("text", RESULTS)
def test_results_and_types_hold_for_any_slice(text):
    expression = pickle.loads(pickle.dumps(Expression(text)))
    result = expression(BATCH.select(sorted(expression.columns)))
    assert result.to_pylist() == RESULTS[text]
    assert expression(BATCH.slice(1)).to_pylist() == RESULTS[text][1:]
    assert expression(pa.RecordBatch.from_pylist([], BATCH.schema)).type == result.type


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is text such as"),
        ("age >", "not a valid"),
        ("age) or (age", "brackets paired"),
        ("age = 3", "not a valid"),
        ("age\0", "not a valid"),
        ("age ^ 2", r"write \*\*"),
        ("1 + (lambda: 1)", r"not allowed.*\n.*\n {9}\^{9}$"),
        ("any(s > 1 for s in scores)", "each value"),
        ("open('x')", "unknown function"),
        ("city.lowr()", "Did you mean 'lower'"),
        ("log(1, 2)", "too many"),
        ("col(city)", "in quotes"),
        ("age == None", "is None"),
        ("1" + "+1" * 200, "100 deep"),
        ("-" * 60_000 + "1", "100 deep"),
        ("1" * 70_000, "65536 characters"),
        ("agee > 1", "Did you mean 'age'"),
        ("user.name", "unknown field"),
        ("age == '17'", "different kinds"),
        ("city * 2", "expected a number"),
        ("city and flag", "expected a condition"),
        ("not tags", "len"),
        ("tags == ['a']", "can't be compared"),
        ("date > 'yesterday'", "isoformat"),
        ("city.matches('(')", "regular expression"),
        ("9 ** 9 ** 9", "overflow"),
    ],
    ids=lambda text: text[:20],
)
def test_mistakes_show_without_any_rows(text, message):
    with pytest.raises(SpecError, match=message):
        Expression(text)(BATCH.slice(0, 0))


@pytest.mark.parametrize(
    ("text", "row", "message"),
    [
        ("big * 1024", 0, "overflow"),
        ("reduce_prod(v * 2**31)", 0, "overflow"),
        ("1 // col('odd/name')", 1, "zero"),
        ("country.lower()", 1, "UTF-8"),
        ("v + items.id", 1, "0 and 2 values"),
    ],
)
def test_a_bad_row_is_named(text, row, message):
    with pytest.raises(DataError, match=message) as caught:
        Expression(text)(BATCH)
    assert caught.value.record == row


def test_short_lists_are_filled_on_request():
    assert Expression("v + items.id", fill_missing=9)(BATCH).to_pylist() == [[4, 6], [9, 9], N]
    assert Expression("dot(v + 1, items.id)", fill_missing=9)(BATCH).to_pylist() == [14, 18, N]


def test_columns_and_conjuncts():
    expression = Expression("(day == 9 and user.age > _pi) and (len(col('a/b')) or\n x)")
    assert expression.columns == {"day", "user", "a/b", "x"}
    assert [term.columns for term in expression.conjuncts()] == [{"day"}, {"user"}, {"a/b", "x"}]


INT64 = st.integers(-(2**63), 2**63 - 1) | st.sampled_from([-(2**63), -1, 0, 1, 2**53 + 1])
ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "//": "floordiv", "%": "mod"}


@pytest.mark.parametrize("symbol", ARITHMETIC)
@given(a=INT64, b=INT64)
def test_integer_arithmetic_is_pythons_or_an_error(symbol, a, b):
    expression, batch = Expression(f"a {symbol} b"), pa.record_batch({"a": [a], "b": [b]})
    by_zero = b == 0 and symbol in ("//", "%")
    expected = None if by_zero else getattr(operator, ARITHMETIC[symbol])(a, b)
    if expected is not None and -(2**63) <= expected < 2**63:
        assert expression(batch).to_pylist() == [expected]
    else:
        with pytest.raises(DataError):
            expression(batch)


@given(INT64, st.floats(), st.booleans())
def test_integers_and_floats_compare_as_in_python(a, b, close):
    b = float(a) if close else b
    batch = pa.record_batch({"a": [a], "b": [b]})
    results = [Expression(text)(batch)[0].as_py() for text in ("a < b", "a == b", "b <= a")]
    assert results == [a < b, a == b, b <= a]


def test_real_and_vector_functions_agree_with_numpy():
    a, b = np.random.default_rng(0).uniform(0.1, 0.9, (2, 5, 7))
    batch = pa.record_batch({"a": list(a), "b": list(b)})
    expected = {
        "atanh(a) + sigmoid(b)": np.arctanh(a) + 1 / (1 + np.exp(-b)),
        "-a // b + a % -b": -a // b + a % -b,
        "variance(a)": a.var(1),
        "pop_std_dev(a)": a.std(1, ddof=1),
        "reduce_mean(a)": a.mean(1),
        "euclid_dist(a, b)": np.linalg.norm(a - b, axis=1),
        "corr(a, b)": [np.corrcoef(x, y)[0, 1] for x, y in zip(a, b, strict=True)],
    }
    for text, numbers in expected.items():
        np.testing.assert_allclose(Expression(text)(batch).to_pylist(), numbers)
    assert math.isnan(Expression("max(log(-a[0]), 1)")(batch)[0].as_py())
