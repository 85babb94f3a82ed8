"""A value of any type, however nested, arrives exactly or is refused with a feedline error."""

import contextlib
import datetime
import itertools
import json
import math
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline.core.arrow.casting import CAST_ERRORS, cast
from feedline.core.arrow.taking import taken
from feedline.features import Cross, Expr, Id, Number
from tests.every_type import (
    DECIMALS,
    EDGES,
    FLOATS,
    INTEGERS,
    NESTINGS,
    OTHERS,
    SINGLES,
    as_json,
    name,
    numbers,
)

NUMBERS = [*INTEGERS, *FLOATS, *DECIMALS]
every_column = pytest.mark.parametrize("values", SINGLES + OTHERS, ids=name)


def nested(values):
    return [nest(values) for nest in NESTINGS.values()]


def tensor(array, layout):
    return fl.to_tensors(pa.record_batch({"x": array}), {"x": layout}).x


def joined(batches):
    return [value for batch in batches for value in batch["x"].to_pylist()]


@every_column
def test_rows_pass_through_steps_and_batches_unchanged(values):
    for column in nested(values):
        both = pa.chunked_array([column, column.slice(1)])
        expected = both.to_pylist()
        data = fl.from_arrow({"x": both, "n": range(len(both))})
        kept = data.filter("n != 0 and 1 // n >= 0").to_arrow()
        assert kept["x"].to_pylist() == expected[1:]
        batches = list(fl.Loader(data, len(both) + 1, backend="arrow", shuffle=True, tail="pad"))
        batches[0].validate(full=True)
        order = batches[0]["n"].to_pylist()[:-1]
        assert joined(batches) == [*(expected[n] for n in order), None]
        found = fl.from_arrow({"n": [1, -1]}).join(data, "n").to_arrow()
        assert found["x"].to_pylist() == [expected[1], None]
        with contextlib.suppress(fl.SpecError):
            assert fl.statistics(data, slices="n").num_rows == len(both)


@every_column
@pytest.mark.parametrize("format", ["parquet", "ipc"])
def test_a_written_column_is_read_as_it_was_or_is_refused(values, format, tmp_path):
    for number, column in enumerate(nested(values)):
        try:
            fl.from_arrow({"x": column}).write(tmp_path / str(number), format=format)
        except fl.SpecError:
            assert format == "parquet"
            continue
        assert fl.read(tmp_path / str(number)).to_arrow()["x"].to_pylist() == column.to_pylist()


@every_column
def test_a_column_of_any_type_gives_no_raw_error(values):
    uses = [
        lambda data: list(fl.Loader(data, 2)),
        lambda data: data.split("x", [0.5, 0.5])[0].count(),
        lambda data: data.redact("x").to_arrow(),
        lambda data: data.explode("x").to_arrow(),
        lambda data: data.filter("x == x").count(),
        lambda data: fl.encode_examples(data.to_arrow()),
        lambda data: fl.statistics(data, slices="x"),
        lambda data: fl.Features({"x": Id(vocabulary=True)}).fit(data)(data.to_arrow()),
        lambda data: fl.Features({"x": Number()})(data.to_arrow()),
    ]
    for column, use in itertools.product(nested(values), uses):
        data = fl.from_arrow({"x": column})
        with contextlib.suppress(fl.Error):
            use(data)
        assert data.count() == len(column)


@pytest.mark.parametrize("stored", NUMBERS, ids=str)
def test_a_number_becomes_a_tensor_exactly_or_the_nearest_float(stored):
    column = numbers(EDGES, stored).drop_null()
    for row, value in enumerate(column.to_pylist()):
        for dtype in ("bool", "int8", "int64", "uint64", "float64"):
            limits = (0, 1) if dtype == "bool" else None
            if "int" in dtype:
                limits = np.iinfo(dtype).min, np.iinfo(dtype).max
            layout = fl.Dense(dtype=dtype, cast=True)
            if not limits:
                assert tensor(column[row : row + 1], layout).item() == float(value)
            elif value == int(value) and limits[0] <= value <= limits[1]:
                assert tensor(column[row : row + 1], layout).item() == int(value)
            else:
                with pytest.raises(fl.DataError, match=r"record 0, feature 'x'.*does not fit"):
                    tensor(column[row : row + 1], layout)


def test_decimals_become_the_nearest_floats():
    random = np.random.default_rng(0)
    for digits, scale in itertools.product((3, 15, 17, 30), (0, 5, 18, 25)):
        texts = ("".join(map(str, row)) for row in random.integers(0, 10, (50, digits)))
        values = [Decimal(f"{'-' * (n % 2)}{text}e-{scale}") for n, text in enumerate(texts)]
        column = pa.array(values, pa.decimal128(38, scale))[1:]
        assert tensor(column, fl.Dense(dtype="float64")).tolist() == list(map(float, values[1:]))


def test_decimal_ids_stay_whole():
    ids = [2**53, 2**53 + 1]
    column = pa.array(map(Decimal, ids), pa.decimal128(38, 0))
    assert tensor(column, fl.Dense(dtype="int64")).tolist() == ids
    assert tensor(column, fl.Keyed("x")).values.tolist() == ids
    with pytest.raises(fl.DataError, match=r"record 1.*Give an integer dtype="):
        tensor(column, "x")
    features = fl.Features(
        {"x": Id(hash_buckets=2**62), "c": Cross(["column:x"] * 2, hash_buckets=99)}
    )
    assert features(pa.record_batch({"x": column})) == features(pa.record_batch({"x": ids}))


def test_a_whole_decimal_is_on_its_boundary():
    rows = pa.record_batch({"x": pa.array([Decimal(3)], pa.decimal128(8, 5))})
    assert fl.Features({"x": Number(boundaries=[3])})(rows)["x"].to_pylist() == [1]
    assert fl.statistics(fl.from_arrow(rows))["x"].max == 3


@pytest.mark.parametrize(("text", "dtype"), [("1e39", "float32"), ("0xFF", "int8")])
def test_text_that_is_too_large_is_refused(text, dtype):
    with pytest.raises(fl.DataError, match=f"record 1.*'{text}' does not fit {dtype}"):
        tensor(["1", text], fl.Dense(dtype=dtype, cast=True))


def test_a_time_as_a_label_keeps_its_digits():
    assert tensor(pa.array([2**53 + 1], pa.timestamp("ns")), fl.Label()).item() == 2**53 + 1


@pytest.mark.parametrize("permutation", list(itertools.permutations(range(3))))
def test_a_tensor_comes_in_the_order_of_its_permutation(permutation):
    stored = np.arange(3 * 24).reshape(3, 2, 3, 4)
    type = pa.fixed_shape_tensor(pa.int64(), [2, 3, 4], permutation=permutation)
    lists = pa.FixedSizeListArray.from_arrays(stored.reshape(-1), 24)
    column = pa.ExtensionArray.from_storage(type, lists)[1:]
    meant = stored.transpose(0, *(1 + axis for axis in permutation))[1:]
    assert tensor(column, fl.Dense(shape=meant.shape[1:])).tolist() == meant.tolist()
    inside = tensor(pa.ListArray.from_arrays([0, 2], column), fl.Ragged())
    assert inside.values.tolist() == meant.reshape(-1).tolist()


def test_flags_of_eight_bits_are_bools():
    flags = pa.ExtensionArray.from_storage(pa.bool8(), pa.array([0, 2, -1], pa.int8()))
    assert tensor(flags, fl.Dense()).tolist() == [False, True, True]
    assert fl.from_arrow({"x": flags}).filter("x == True").count() == 2


def test_a_uuid_is_not_cut_at_the_separator():
    ids = [b"\x1d" * 16, b"a\x1d" + bytes(14), b"a\x1d" + b"b" * 14]
    hashed = fl.Features({"x": Id(hash_buckets=2**62)})(
        pa.record_batch({"x": pa.array(ids, pa.binary(16))})
    )
    whole = fl.Features({"x": Id(hash_buckets=2**62, separator=None)})(pa.record_batch({"x": ids}))
    assert hashed == whole


def test_the_largest_uint64_does_not_join_minus_one():
    table = pa.table({"k": [-1, 1], "v": ["a", "b"]})
    data = fl.from_arrow({"k": pa.array([2**64 - 1, 1], pa.uint64())})
    assert data.join(table, "k").to_arrow()["v"].to_pylist() == [None, "b"]


def declared(column, type):
    schema = pa.schema({"x": type})
    return fl.from_arrow({"x": column}).map(lambda rows: rows, schema=schema).to_arrow()["x"]


@pytest.mark.parametrize("stored", NUMBERS, ids=str)
def test_a_declared_number_type_holds_the_value_or_refuses_it(stored):
    column = numbers(EDGES, stored).drop_null()
    for wanted, (row, value) in itertools.product(NUMBERS, enumerate(column.to_pylist())):
        one = pa.ListArray.from_arrays([0, 1], column[row : row + 1])
        expected = numbers([value], wanted).drop_null().to_pylist()
        try:
            [found] = cast(one, pa.large_list(wanted)).to_pylist()
        except CAST_ERRORS:
            assert not expected or abs(value) > 2**53, (value, wanted)
        else:
            assert (
                found == expected
                or Decimal(str(found[0])) == Decimal(str(value))
                or (wanted in FLOATS and value == Decimal("0.1"))
            ), (value, wanted)


NOON = datetime.datetime(2024, 1, 1, 12, 0, 0, 500)


@pytest.mark.parametrize(
    ("value", "type"),
    [
        (1e39, pa.float32()),
        (2**24 + 1, pa.float32()),
        (0.125, pa.decimal128(5, 2)),
        (Decimal("1.5"), pa.int64()),
        ("1" * 80, pa.decimal128(38, 0)),
        (2, pa.bool_()),
        (NOON, pa.date32()),
        (NOON, pa.time64("us")),
        (NOON, pa.timestamp("ms")),
        (datetime.datetime(9999, 12, 31), pa.timestamp("ns")),
        ([1, 2], pa.list_(pa.int64(), 3)),
    ],
)
def test_a_declared_type_that_would_change_a_value_is_refused_at_any_depth(value, type):
    column = pa.array([None, value, None])
    for nest in NESTINGS.values():
        deep = nest(pa.concat_arrays([column[1:], column[:1]]))
        with pytest.raises(fl.DataError, match="feature 'x'"):
            declared(deep, nest(pa.nulls(3, type)).type)


def test_a_declared_type_may_round_floats_and_choose_fields():
    rows = pa.array([{"a": 0.1, "b": 1}, None])
    found = declared(rows, pa.struct({"c": pa.int8(), "a": pa.float32()}))
    assert found.to_pylist() == [{"c": None, "a": float(np.float32(0.1))}, None]


@pytest.mark.parametrize(
    ("first", "later"),
    [
        (pa.array([0.5], pa.float32()), pa.array([0.1])),
        (pa.array([7]), pa.array(["007"])),
        (pa.array([{"a": 1}]), pa.array([{"a": 1, "b": 2}])),
        (pa.array([0], pa.timestamp("s")), pa.array([0], pa.timestamp("s", "Asia/Tokyo"))),
        (pa.array([0], pa.timestamp("s")), pa.array([5])),
    ],
)
def test_a_type_that_nobody_declared_changes_nothing(first, later):
    results = iter([first, later])
    data = fl.from_arrow({"n": [0]}).map(lambda _: {"x": next(results)})
    with pytest.raises(fl.DataError, match="feature 'x'"):
        data.to_arrow()


def test_files_with_other_parameters_of_an_unknown_extension_are_refused(tmp_path):
    for unit in "DM":
        marks = {"ARROW:extension:name": "shop.period", "ARROW:extension:metadata": unit}
        schema = pa.schema([pa.field("x", pa.int64(), metadata=marks)])
        pq.write_table(pa.table({"x": [1]}, schema), tmp_path / f"{unit}.parquet")
    with pytest.raises(fl.DataError, match=r"shop\.period D.*shop\.period M"):
        fl.read(tmp_path).to_arrow()


@pytest.mark.parametrize("nesting", ["plain", "list", "struct"])
@pytest.mark.parametrize("shuffle", [False, True])
def test_categories_of_several_parts_outgrow_their_indices(nesting, shuffle, tmp_path):
    narrow = pa.dictionary(pa.int8(), pa.string())
    words = ([f"{part}-{n}" for n in range(100)] for part in range(3))
    parts = [NESTINGS[nesting](pa.array(some, narrow)) for some in words]
    for number, part in enumerate(parts):
        pq.write_table(pa.table({"x": part}), tmp_path / f"{number}.parquet")
    table = pa.table({"x": pa.chunked_array(parts)})
    expected = sorted(map(str, table["x"].to_pylist()))
    for data in fl.read(tmp_path), fl.from_arrow(table), fl.read(tmp_path, schema=table.schema):
        batches = fl.Loader(data, 200, backend="arrow", shuffle=shuffle)
        assert sorted(map(str, joined(batches))) == expected
    assert len(fl.Features({"k": Expr("x is None", text=["x"])})(table)) == len(table)


UNRELATED = fl.Features({"k": Id("other", buckets=2)})


def served(column, features, tensors, tmp_path, sent):
    """The batches of training, of a request with the values as items, and of one for each user."""
    rows = pa.record_batch({"x": column})
    features.save(tmp_path, tensors=tensors, schema=rows.schema)
    loaded = fl.Features.load(tmp_path)
    users = [loaded.request({"x": value}, {}).dump() for value in sent]
    trained = fl.to_tensors(rows if features is UNRELATED else features(rows), tensors).dump()
    return trained, loaded.request({}, {"x": sent}).dump(), [row for one in users for row in one]


@pytest.mark.parametrize("values", SINGLES[:-1], ids=name)
def test_a_request_takes_what_json_makes_of_a_value(values, tmp_path):
    values = taken(values, np.flatnonzero([value is not None for value in values.to_pylist()]))
    paths = {"struct": ["x", "f"], "list of structs": ["x", "f"], "map": ["x", "value"]}
    for nesting, nest in NESTINGS.items():
        column = nest(values)
        if nesting == "list of structs":
            column = NESTINGS["list"](pa.StructArray.from_arrays([values], ["f"]))
        dtype = "bytes" if pa.types.is_decimal(values.type) else None
        tensors = {"v": fl.Ragged(paths.get(nesting, "x"), dtype=dtype, cast=True)}
        python = column.to_pylist()
        forms = [python]
        if nesting == "map":
            forms.append([row if row is None else dict(row) for row in python])
        forms += [json.loads(json.dumps(form, default=as_json)) for form in forms]
        for sent in forms:
            trained, items, users = served(column, UNRELATED, tensors, tmp_path, sent)
            assert trained == items == users, (nesting, sent)


WHEN = datetime.datetime(2026, 1, 1, 17, tzinfo=datetime.UTC)
NEW_YORK = pa.timestamp("ns", "America/New_York")


@pytest.mark.parametrize(
    ("column", "sent", "expression"),
    [
        (pa.array([[{"t": WHEN}]], pa.list_(pa.struct({"t": NEW_YORK}))), None, "hour(x.t)"),
        (pa.array([WHEN], NEW_YORK), ["2026-01-01T12:00:00"], "hour(x)"),
        (pa.array([WHEN], pa.timestamp("s", "UTC")), ["2026-01-01T17:00:00.000Z"], "hour(x)"),
        (pa.array([WHEN.date()]), ["2026-01-01T00:00:00.000"], "day(x)"),
        (pa.array([1500], pa.duration("ms")), ["PT1.5S"], "seconds(x)"),
        (pa.array([3, None]), [3.0, math.nan], "len(str(x))"),
        (pa.array([3, 2**53 + 1]), [3.0, 2**53 + 1], "x % 2"),
        (pa.array([3, 2**53 + 1]), [3, str(2**53 + 1)], "x % 2"),
        (pa.array(["a", None]), ["a", math.nan], "len(x)"),
        (pa.array(["é"], pa.binary()), ["é"], "len(x)"),
        (pa.array([[0.1]], pa.list_(pa.float32(), 1)), [[0.1]], "x == 0.1"),
        (pa.array([2.0**60, 0.5]), [2**60, 0.5], "x > 1"),
        (pa.array([Decimal("0.10"), Decimal(2)]), [0.1, "2"], "x * 3 == 0.3"),
        (pa.array([Decimal(10**30 + 1)]), [10**30 + 1], "x % 2"),
        (pa.array([[(7, 0.1)]], pa.map_(pa.int8(), pa.float32())), [{"7": 0.1}], "x[7] == 0.1"),
        (
            pa.array([[(7, 0.1)]], pa.map_(pa.int8(), pa.float32())),
            [[{"key": 7, "value": 0.1}]],
            "x[7] == 0.1",
        ),
        (pa.array([uuid.UUID(int=5).bytes], pa.binary(16)), [uuid.UUID(int=5)], "len(x)"),
    ],
)
def test_an_expression_sees_in_a_request_what_it_saw_in_training(
    column, sent, expression, tmp_path
):
    features = fl.Features({"y": Expr(expression, text=["x"] if expression == "len(x)" else None)})
    sent = sent or [[{"t": WHEN}]]
    trained, items, users = served(column, features, features.layout(), tmp_path, sent)
    assert trained == items == users


def test_a_request_takes_a_tensor_flat_or_nested(tmp_path):
    column = OTHERS[-1][:1]
    for sent in [list(range(6))], [[[0, 3], [1, 4], [2, 5]]]:
        found = served(column, UNRELATED, ["x"], tmp_path, sent)
        assert found == (["x:0,3,1,4,2,5"],) * 3


@pytest.mark.parametrize(
    ("type", "sent"),
    [
        (pa.int8(), 300),
        (pa.int64(), 3.5),
        (pa.timestamp("s"), "yesterday"),
        (pa.date32(), "2026-01-01T12:00"),
        (pa.duration("s"), "long"),
        (pa.decimal128(5, 2), 0.125),
        (pa.list_(pa.int8(), 2), [1]),
        (pa.list_(pa.struct({"a": pa.int8()})), [{"b": 1}]),
        (pa.list_(pa.struct({"a": pa.int8()})), [{"a": 1}, 5]),
        (pa.map_(pa.int8(), pa.int8()), {"seven": 1}),
        (pa.map_(pa.int8(), pa.int8()), [[None, 1]]),
    ],
)
def test_a_request_that_training_could_not_have_had_is_refused(type, sent, tmp_path):
    fl.Features({"y": Expr("x is None")}).save(tmp_path, schema=pa.schema({"x": type}))
    with pytest.raises(fl.DataError, match="feature 'x'"):
        fl.Features.load(tmp_path).request({"x": sent}, {})
