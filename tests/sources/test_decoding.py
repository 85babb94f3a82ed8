"""The decoder against protobuf's own parser, on every valid way to write a record."""

import itertools
import random
import struct

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as fl
from tests.files import example, field, sequence_example, varint

KINDS = {"bytes_list": pa.large_binary(), "float_list": pa.float32(), "int64_list": pa.int64()}
KEYS = {"b": 1, "f": 2, "i": 3, "a_key_longer_than_sixteen_bytes": 3, "k" * 200: 2, "": 1}


@pytest.fixture(scope="module")
def protobuf():
    return pytest.importorskip("tensorflow").train


def padded_varint(number, extra):
    short = varint(number)
    if not extra or len(short) + extra > 5:
        return short
    return short[:-1] + bytes([short[-1] | 128, *[128] * (extra - 1), 0])


extras = st.sampled_from([0, 0, 0, 0, 1, 2])
unknown = st.sampled_from(
    [b""] * 12
    + [b"\x48\x01", b"\x49" + bytes(8), b"\x4a\x01x", b"\x4d" + bytes(4), b"\x4b\x08\x01\x4c"]
)


def delimited(number, payloads):
    def write(payload, long_tag, long_length):
        tag = padded_varint(number << 3 | 2, long_tag)
        return tag + padded_varint(len(payload), long_length) + payload

    return st.builds(write, payloads, extras, extras)


def message(fields, most=3):
    return st.lists(st.tuples(fields, unknown).map(b"".join), max_size=most).map(b"".join)


integers = st.integers(-(2**63), 2**63 - 1) | st.integers(0, 300) | st.integers(0, 2**40)
floats = st.floats(width=32, allow_nan=False).map(lambda value: struct.pack("<f", value))
RUNS = {
    1: delimited(1, st.binary(max_size=20) | st.just(b"x" * 130)),
    2: delimited(1, st.lists(floats, max_size=40).map(b"".join)) | floats.map(b"\x0d".__add__),
    3: delimited(1, st.lists(integers.map(varint), max_size=40).map(b"".join))
    | integers.map(varint).map(b"\x08".__add__),
}


def features_of(kind):
    return message(delimited(kind, message(RUNS[kind])), 2)


def entries(values_of):
    def entry(key):
        parts = [delimited(1, st.just(key.encode())), delimited(2, values_of(KEYS[key]))]
        return delimited(1, st.tuples(*parts).flatmap(st.permutations).map(b"".join))

    return message(st.one_of(*map(entry, KEYS)), 4)


contexts = delimited(1, entries(features_of))
lists = delimited(2, entries(lambda kind: message(delimited(1, features_of(kind)))))


def values_of(feature):
    kind = feature.WhichOneof("kind")
    return kind and list(getattr(feature, kind).value)


def present(row):
    return {key: value for key, value in row.items() if value is not None}


@pytest.mark.usefixtures("kernels")
@settings(max_examples=100)
@given(st.lists(message(contexts | lists), min_size=1, max_size=3))
def test_any_valid_encoding_gives_protobufs_values(protobuf, records):
    decoded = fl.decode_sequence_examples(records, sequence_column="lists")
    decoded.validate(full=True)
    assert decoded.num_rows == len(records)
    for record, row in zip(records, decoded.to_pylist() or [{}] * len(records), strict=True):
        parsed = protobuf.SequenceExample.FromString(record)
        steps = parsed.feature_lists.feature_list
        assert present(row.pop("lists", {})) == {
            key: list(map(values_of, steps[key].feature)) for key in steps
        }
        context = parsed.context.feature
        assert present(row) == present({key: values_of(context[key]) for key in context})


@pytest.mark.usefixtures("kernels")
def test_a_changed_or_cut_record_gives_protobufs_values_or_an_error(protobuf):
    from google.protobuf.message import DecodeError

    record = example(i=[1, -1, 300], f=[1.5, 2.0], b=[b"ab", b""])
    cut = [record[:size] for size in range(len(record))]
    changed = [
        record[:at] + bytes([record[at] ^ bit]) + record[at + 1 :]
        for at in range(len(record))
        for bit in (1, 2, 16, 128)
    ]
    compared = 0
    for mutant in cut + changed:
        try:
            features = protobuf.Example.FromString(mutant).features.feature
        except DecodeError:
            with pytest.raises(fl.DataError, match="record 1"):
                fl.decode_examples([b"", mutant])
            continue
        row = present((fl.decode_examples([mutant]).to_pylist() or [{}])[0])
        # Python's protobuf drops an entry that has an unknown field; its C++ parser keeps it.
        for key in features:
            assert str(row.get(key)) == str(values_of(features[key]))
            compared += 1
    assert compared > 200


@pytest.mark.usefixtures("kernels")
@given(
    st.lists(integers | st.none() | st.lists(integers, min_size=2, max_size=3), max_size=30),
    st.lists(st.floats(width=32, allow_nan=False) | st.none(), max_size=30),
)
def test_steps_of_one_number_between_others(ints, floats):
    lists = {"i": [1, *ints], "f": [0.5, *floats]}
    decoded = fl.decode_sequence_examples([sequence_example({}, **lists)] * 130)
    for key, steps in lists.items():
        expected = [step if isinstance(step, list | None) else [step] for step in steps]
        assert decoded[key].to_pylist() == [expected] * 130


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize("unread", [None, "f", "a_key_of_twenty_bytes"])
@pytest.mark.parametrize("others", [0, 20])
def test_the_first_records_keys_change_no_later_record(unread, others):
    values = {"i": 300, "f": 1.5, "a_key_of_twenty_bytes": 7, "big": -1, "b": b"x", "list": [1, 2]}
    record = example(**values)
    types = {key: pa.array([value]).type for key, value in values.items() if key != unread}
    schema = pa.schema(types | ({} if unread == "f" else {"f": pa.float32()}))

    def decoded(first, mutant):
        try:
            return str(fl.decode_examples([first, mutant], schema).to_pylist()[1])
        except fl.DataError as error:
            return str(error)

    # The first record says which order to expect, and whether most keys are unwanted.
    first = example(**{f"other{n}": n for n in range(others)}, **values)
    for at, bit in itertools.product(range(len(record)), (1, 2, 4, 8, 16, 128)):
        mutant = record[:at] + bytes([record[at] ^ bit]) + record[at + 1 :]
        assert decoded(first, mutant) == decoded(example(), mutant)


@pytest.mark.parametrize("wanted", [1, 64, 65, 200])
def test_few_features_among_many(wanted):
    numbers = random.Random(wanted)
    rows = [
        {f"k{n}": numbers.choice([[n], [-n], [n] * 150]) for n in numbers.sample(range(1000), 900)}
        for _ in range(5)
    ]
    rows[0] = {key: [0] for key in rows[0]}
    schema = pa.schema({f"k{n}": pa.list_(pa.int64()) for n in range(wanted)})
    decoded = fl.decode_examples([example(**row) for row in rows], schema)
    assert decoded.to_pylist() == [{key: row.get(key) for key in schema.names} for row in rows]


def test_missing_empty_and_no_kind():
    records = [
        example(a=None, f=float),
        example(a=[1], never=None),
        b"",
        example(s=["x", "y", "z"]),
    ]
    decoded = fl.decode_examples(records)
    assert decoded.to_pydict() == {
        "a": [None, [1], None, None],
        "f": [[], None, None, None],
        "never": [None] * 4,
        "s": [None, None, None, [b"x", b"y", b"z"]],
    }
    assert decoded.schema.types == [
        pa.large_list(pa.int64()),
        pa.large_list(pa.float32()),
        pa.null(),
        pa.large_list(pa.large_binary()),
    ]


VALUES = [None, int, float, bytes, 1, 1.5, b"x", [1, 2], [b"x", b"y"]]
ONE_KEY = [
    b"",
    *(example(a=value) for value in VALUES),
    *(sequence_example({}, a=steps) for steps in ([], [None], [int], [1], [1.5])),
]


@pytest.mark.parametrize("decode", [fl.decode_examples, fl.decode_sequence_examples])
def test_a_late_record_counts_as_much_as_the_first(decode):
    def outcome(records, odd):
        try:
            decoded = decode(records)
        except (fl.DataError, fl.SpecError) as error:
            return str(error).replace(f"record {odd}", "the odd record")
        return decoded.schema, decoded.slice(odd, 1).to_pylist(), decoded.slice(1, 199).to_pylist()

    for usual, odd in itertools.product(ONE_KEY, repeat=2):
        assert outcome([usual] * 200 + [odd], 200) == outcome([odd] + [usual] * 200, 0)


def test_the_last_entry_wins_even_over_another_kind():
    records = [example(a=[1.5]) + example(a=[2]), example(a=[3]) + example(a=None)]
    assert fl.decode_examples(records).to_pydict() == {"a": [[2], None]}


def test_only_0_and_1_are_booleans():
    schema = pa.schema({"a": pa.list_(pa.bool_())})
    assert fl.decode_examples([example(a=[0, 1]), b""], schema)["a"].to_pylist() == [
        [False, True],
        None,
    ]
    with pytest.raises(fl.DataError, match=r"record 1, .*other than 0 or 1"):
        fl.decode_examples([example(a=1), example(a=[1, 2])], schema)


def test_two_kinds_for_one_key():
    with pytest.raises(fl.DataError, match="expected integers, found floats") as caught:
        fl.decode_examples([example(a=1), example(a=float), example(a=2)])
    assert (caught.value.record, caught.value.feature) == (1, "a")


def test_a_schema_selects_orders_and_casts():
    schema = pa.schema(
        {"s": pa.string(), "n": pa.int8(), "v": pa.list_(pa.float64(), 2), "no": pa.int64()}
    )
    decoded = fl.decode_examples([example(n=3, s="é", v=[1.0, 2.0], other=1.0), b""], schema)
    assert decoded.schema == schema
    assert decoded.to_pylist() == [
        {"s": "é", "n": 3, "v": [1.0, 2.0], "no": None},
        dict.fromkeys(schema.names),
    ]
    for bad in [{"n": 300}, {"s": b"\xff"}, {"v": [1.0]}, {"n": [1, 2]}]:
        with pytest.raises(fl.DataError) as caught:
            fl.decode_examples([example(n=1), example(**bad), example(n=1)], schema)
        assert (caught.value.record, caught.value.feature) == (1, *bad)


@pytest.mark.parametrize("type", [pa.binary(), pa.large_binary(), pa.binary_view()])
def test_arrow_arrays_of_records(type):
    records = pa.array([example(a=n) for n in range(4)], type)
    assert fl.decode_examples(records[1:3])["a"].to_pylist() == [[1], [2]]
    assert fl.decode_examples(pa.chunked_array([records[:1], records[3:]])).num_rows == 2
    assert fl.decode_examples(records[:0]).num_rows == 0
    with pytest.raises(fl.DataError, match="record 1"):
        fl.decode_examples(pa.array([b"", None], type))


def test_feature_lists():
    records = [
        sequence_example({"c": 1}, s=[[1], int, None], n=[None]),
        sequence_example({}, s=[]),
        b"",
    ]
    decoded = fl.decode_sequence_examples(records)
    assert decoded.to_pydict() == {
        "c": [[1], None, None],
        "n": [[None], None, None],
        "s": [[[1], [], None], [], None],
    }
    assert decoded.schema.field("n").type == pa.large_list(pa.null())
    assert fl.decode_sequence_examples(records, decoded.schema) == decoded
    assert fl.decode_examples(records).schema.names == ["c"]


def test_a_name_in_both_context_and_lists():
    records = [sequence_example({"a": 1}, a=[[2]])]
    with pytest.raises(fl.SpecError, match="sequence_column"):
        fl.decode_sequence_examples(records)
    assert fl.decode_sequence_examples(records, sequence_column="s").to_pylist() == [
        {"a": [1], "s": {"a": [[2]]}}
    ]
    with pytest.raises(fl.SpecError, match="another name"):
        fl.decode_sequence_examples(records, sequence_column="a")


def test_deeply_nested_groups_are_refused():
    with pytest.raises(fl.DataError):
        fl.decode_examples([b"\x4b" * 1_000_000])


def test_a_key_that_is_not_text():
    record = field(1, field(1, field(1, b"\xff") + field(2, field(3, b"\x08\x01"))))
    with pytest.raises(fl.DataError, match="not UTF-8"):
        fl.decode_examples([record])
