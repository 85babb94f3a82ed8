"""What each layout does with rows, good and bad."""

import pickle

import numpy as np
import pyarrow as pa
import pytest

import feedline as fl


def tensor(layout, x, **columns):
    return fl.to_tensors(pa.record_batch({"x": x, **columns}), {"x": layout}).x


def refused(record):
    return pytest.raises(fl.DataError, match=f"^record {record}, feature")


@pytest.mark.parametrize(("rows", "shape"), [([[1], [2, 3, 4]], [2]), ([None, [2, 3]], [])])
def test_dense_checks_each_row(rows, shape):
    with refused(0):
        tensor(fl.Dense(shape=shape), rows)


def test_dense_fills_a_null_fixed_size_list():
    rows = pa.array([[1, 2], None], pa.list_(pa.int64(), 2))
    assert tensor(fl.Dense(shape=[2], default=7), rows).tolist() == [[1, 2], [7, 7]]


def test_dense_of_no_values():
    rows = pa.array([[], None], pa.list_(pa.int64()))
    assert tensor(fl.Dense(shape=[0], default=[]), rows).shape == (2, 0)


def test_an_error_names_the_output_too():
    with pytest.raises(fl.DataError, match="feature 'a': for the output 'label'"):
        fl.to_tensors(pa.record_batch({"a": [[1, 2]]}), {"label": fl.Dense("a")})


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"length": 4, "keep": "last", "pad_side": "left"}, [[0, 0, 7, 8], [2, 3, 4, 5]]),
        ({"length": 3}, [[7, 8, 0], [1, 2, 3]]),
        ({"length": 3, "keep": "last"}, [[7, 8, 0], [3, 4, 5]]),
        ({"pad_side": "left", "pad": -1}, [[-1, -1, -1, 7, 8], [1, 2, 3, 4, 5]]),
        ({"length": 0}, [[], []]),
    ],
)
def test_padded_keeps_and_pads_either_end(options, expected):
    data = pa.record_batch({"x": [[7, 8], [1, 2, 3, 4, 5]]})
    batch = fl.to_tensors(data, {"x": fl.Padded(lengths="n", mask="m", **options)})
    assert batch.x.tolist() == expected
    assert batch.m.tolist() == (batch.x > 0).tolist()
    assert batch.n.tolist() == batch.m.sum(axis=1).tolist()


def test_padded_steps():
    steps = [[[5, 6], [7, 8, 9]]]
    assert tensor(fl.Padded(shape=[None], pad=-1), steps).tolist() == [[[5, 6, -1], [7, 8, 9]]]
    assert tensor(fl.Padded(shape=[None], length=1), steps).tolist() == [[[5, 6]]]
    assert tensor(fl.Padded(pad=9), [[[1], [2]], []]).tolist() == [[1, 2], [9, 9]]
    assert tensor(fl.Padded(shape=[None, 2]), [[[1, 2], []]]).tolist() == [[[[1, 2]], [[0, 0]]]]
    assert tensor(fl.Padded(shape=[2, None]), [[[[1], []]]]).tolist() == [[[[1], [0]]]]
    with refused(1):
        tensor(fl.Padded(shape=[2]), [[[1, 2], [3, 4]], [[1], [2, 3, 4]]])
    with refused(1):
        tensor(fl.Padded(allow_missing=False), [[], None, [1]])


def test_absurd_padding_is_refused():
    offsets = np.append(0, np.full(100_000, 100_000)).astype(np.int32)
    one_long_row = pa.ListArray.from_arrays(offsets, np.arange(100_000))
    with pytest.raises(fl.DataError, match=r"output 'x'.*100000 x 100000.*length="):
        tensor(fl.Padded(), one_long_row)
    with pytest.raises(fl.DataError, match="gigabytes"):
        tensor(fl.Dense(shape=[100_000], default=0), one_long_row.take([0] + [None] * 99_999))


def test_sparse_sorts_stably_unless_told():
    rows = {"x": [[1, 2, 3], [4]], "i": [[5, 0, 5], [1]]}
    ordered = tensor(fl.Sparse(index_columns=["i"], shape=[6]), **rows)
    assert ordered.indices.tolist() == [[0, 0], [0, 5], [0, 5], [1, 1]]
    assert ordered.values.tolist() == [2, 1, 3, 4]
    kept = tensor(fl.Sparse(index_columns=["i"], shape=[6], already_sorted=True), **rows)
    assert kept.values.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("index", "record"), [([[0], [1, 2]], 0), ([[0, 1], [-1]], 1), ([[0, 3], [1]], 0)]
)
def test_sparse_checks_each_row(index, record):
    with refused(record):
        tensor(fl.Sparse(index_columns=["i"], shape=[3]), [[1, 2], [3]], i=index)


@pytest.mark.parametrize(
    ("kind", "entries"),
    [
        ("row_lengths", [2, 0, 1]),
        ("row_splits", [0, 2, 2, 3]),
        ("row_starts", [0, 2, 2]),
        ("row_limits", [2, 2, 3]),
        ("value_rowids", [0, 0, 2]),
    ],
)
def test_partitions_cut_rows_and_steps(kind, entries):
    layout, cut = fl.Ragged(partitions=[{kind: "p"}]), [[1, 2], [], [3]]
    rows, partition = [[1, 2, 3], None, [1, 2, 3]], [entries, [], entries]
    assert tensor(layout, rows, p=partition).to_list() == [cut, [], cut]
    assert tensor(layout, [[], rows], p=[[], partition]).to_list() == [[], [cut, [], cut]]


@pytest.mark.parametrize(
    ("kind", "entries"),
    [
        ("row_lengths", [2]),
        ("row_lengths", [4, -1]),
        ("row_lengths", [2**63 - 1, 2**63 - 1, 5]),
        ("row_splits", [1, 3]),
        ("row_splits", [0, 2]),
        ("row_splits", [0, 4, 3]),
        ("row_starts", [1]),
        ("row_starts", [0, 4]),
        ("row_starts", [0, 2, 1]),
        ("row_starts", []),
        ("row_limits", [2]),
        ("row_limits", [2, 1, 3]),
        ("value_rowids", [0, 0]),
        ("value_rowids", [1, 0, 1]),
        ("value_rowids", [0, 0, 2**63 - 1]),
    ],
)
def test_a_partition_must_fit_its_own_row(kind, entries):
    partition = pa.array([[], entries], pa.list_(pa.int64()))
    with refused(1):
        tensor(fl.Ragged(partitions=[{kind: "p"}]), [[], [1, 2, 3]], p=partition)


def test_errors_that_cancel_out_move_no_value():
    with refused(0):
        tensor(fl.Ragged(partitions=[{"row_lengths": "p"}]), [[1, 2], [3]], p=[[1], [2]])
    with refused(0):
        tensor(fl.Ragged(partitions=[{"uniform": 2}]), [[1, 2, 3], [1, 2, 3]])
    sliced = pa.array([[1], [1, 2], [1]]).slice(1, 1)
    assert tensor(fl.Ragged(partitions=[{"uniform": 2}]), sliced).to_list() == [[[1, 2]]]


def test_stacked_takes_widths_from_types_arguments_or_the_first_row():
    lists = {"x": [1, None], "v": [None, [2, 3]], "w": pa.array([None, None], pa.list_(pa.int8()))}
    layout = fl.Stacked(
        ["x", "v", "w"], default={"x": 7, "v": 8, "w": 9}, widths={"w": 3}, keyed=True
    )
    stacked = tensor(layout, **lists)
    assert stacked.length_per_key == [1, 2, 3]
    assert np.asarray(stacked).tolist() == [[1, 8, 8, 9, 9, 9], [7, 2, 3, 9, 9, 9]]
    assert stacked["v"].tolist() == [[8, 8], [2, 3]]
    with refused(1):
        tensor(fl.Stacked(["x"]), [[1, 2], [3]])
    with refused(1):
        tensor(fl.Stacked(["x"]), [1, None])


def test_keyed_takes_maps_as_weighted_ids():
    tags = pa.array([[(3, 0.5), (4, 2)], None], pa.map_(pa.int32(), pa.float64()))
    layout = fl.Keyed({"item": "x", "tags": ["m", "key"]}, weights={"tags": ["m", "value"]})
    keyed = pickle.loads(pickle.dumps(tensor(layout, [11, 12], m=tags)))
    assert keyed.weights.tolist() == [1, 1, 0.5, 2]
    assert keyed["tags"].to_list() == [[3, 4], []]
    assert tensor(fl.Keyed(["x"]), [1]).weights is None
    with refused(0):
        tensor(fl.Keyed(["x"], weights={"x": "w"}), [[1, 2], [3]], w=[[1.0], [2.0, 3.0]])


@pytest.mark.parametrize(
    "layout", [fl.Ragged(capacity=2), fl.VarLen(capacity=2), fl.Keyed(["x"], capacity=2)]
)
def test_overflow_raises_by_default(layout):
    assert tensor(layout, [[1], []]).values.tolist() == [1, 0]
    with pytest.raises(fl.DataError, match="3 entries, over the capacity of 2"):
        tensor(layout, [[1], [2, 3]])


def test_truncation_keeps_the_first_values_in_their_rows():
    options, rows = {"capacity": 3, "overflow": "truncate"}, [[1, 2], [3, 4], [5]]
    assert tensor(fl.Ragged(**options), rows).to_list() == [[1, 2], [3], []]
    assert tensor(fl.VarLen(**options), rows).indices.tolist() == [[0, 0], [0, 1], [1, 0]]
    keyed = tensor(fl.Keyed(["x", "y"], **options), rows, y=[6, 7, 8])
    assert (keyed.lengths.tolist(), keyed.length_per_key) == ([2, 1, 0, 0, 0, 0], [3, 0])
    nested = tensor(fl.Ragged(**options), [[[b"a"], []], [[], [b"b"]]])
    assert nested.to_list() == [[[b"a"], []], [[]]]
    assert nested.values.tolist() == [b"a", b"", b""]
    assert [len(splits) for splits in nested.row_splits] == [3, 4]


def test_a_batch_is_a_dict_with_attributes():
    batch = fl.to_tensors(pa.record_batch({"age": [1], "keys": [2]}))
    batch.extra = 3
    assert list(batch.keys()) == ["age", "keys", "extra"]
    assert batch.to("cpu").age is batch["age"]
    with pytest.raises(AttributeError, match="Did you mean 'age'"):
        _ = batch.aeg
    with pytest.raises(fl.SpecError, match="backend="):
        batch.to("cuda")
