"""The schema of Example files."""

import pyarrow as pa
import pytest

import feedline as fl
from feedline.sources.records import records as records_module
from tests.files import example, field, sequence_example, write_tfrecord

INTS = pa.large_list(pa.int64())


@pytest.fixture
def small_sample(monkeypatch):
    """Makes a file's first records stand for a sample of a large one."""
    monkeypatch.setattr(records_module, "_ALL_UP_TO", 100)
    monkeypatch.setattr(records_module, "_SAMPLE_BYTES", 100)


def with_late(tmp_path, late):
    return write_tfrecord(tmp_path / "f", [example(a=1)] * 50 + [late])


def test_plain_columns_and_lists(tmp_path):
    write_tfrecord(tmp_path / "0", [example(one=None, many=1, text="a", empty=1)])
    write_tfrecord(tmp_path / "1", [example(one=2**53 + 1, many=[1, 2], empty=int)])
    data = fl.read(tmp_path)
    types = {"empty": INTS, "many": INTS, "one": pa.int64(), "text": pa.large_binary()}
    assert data.schema == pa.schema(types)
    assert data.to_arrow()["one"].to_pylist() == [None, 2**53 + 1]
    assert fl.read(tmp_path, scalars=False).schema.field("one").type == INTS


@pytest.mark.usefixtures("small_sample")
@pytest.mark.parametrize(
    ("late", "feature", "remedy"),
    [
        (example(a=[1, 2]), "a", "scalars=False"),
        (example(a=1.5), "a", "schema="),
        (example(a=1, b=1), "b", "columns="),
        (sequence_example({"a": 1}, s=[[1]]), "s", "columns="),
    ],
)
def test_a_late_contradiction_names_the_remedy(tmp_path, late, feature, remedy):
    with pytest.raises(fl.DataError, match=remedy) as caught:
        fl.read(with_late(tmp_path, late)).to_arrow()
    assert (caught.value.record, caught.value.feature) == (50, feature)
    assert caught.value.offset


@pytest.mark.usefixtures("small_sample")
def test_an_unseen_feature_is_no_loss_if_it_is_not_asked_for(tmp_path):
    path = with_late(tmp_path, example(a=1, b=1))
    assert fl.read(path, columns=["a"]).to_arrow().num_rows == 51
    assert len(next(iter(fl.Loader(fl.read(path), 100, tensors=["a"]))).a) == 51


@pytest.mark.usefixtures("small_sample")
def test_a_column_that_is_read_as_a_list_is_decoded_as_one(tmp_path):
    data = fl.read(with_late(tmp_path, example(a=[1, 2])))
    [batch] = fl.Loader(data, 100, tensors={"a": fl.Ragged()})
    assert batch.a.to_list()[-2:] == [[1], [1, 2]]
    assert data.explode("a").count() == 52


@pytest.mark.usefixtures("small_sample")
def test_a_layout_with_a_dtype_can_read_an_unseen_feature(tmp_path):
    data = fl.read(with_late(tmp_path, example(a=1, rare=7)))
    with pytest.warns(fl.DataWarning, match="'rare'"):
        [batch] = fl.Loader(data, 100, tensors={"rare": fl.Dense(dtype="int64", default=-1)})
    assert batch.rare.tolist() == [-1] * 50 + [7]
    with pytest.raises(fl.SpecError, match="no column 'rare'"):
        fl.Loader(data, 100, tensors={"rare": fl.Dense()})


def test_a_filter_sees_the_schemas_type_whatever_the_layouts_read(tmp_path):
    write_tfrecord(tmp_path / "f", [example(a=n) for n in range(4)])
    [batch] = fl.Loader(fl.read(tmp_path).filter("a > 1"), 4, tensors={"k": fl.Keyed(["a"])})
    assert batch.k.values.tolist() == [2, 3]


def test_the_odd_record_is_the_one_at_fault(tmp_path):
    write_tfrecord(tmp_path / "f", [example(a="x"), example(a=1), example(a=2)])
    with pytest.raises(fl.DataError, match="record 0, byte offset 0, feature 'a'"):
        fl.read(tmp_path).to_arrow()


def test_sequence_examples_are_recognised(tmp_path):
    write_tfrecord(tmp_path / "f", [sequence_example({"c": 1}, s=[[5, 6], [7, 8, 9]])])
    data = fl.read(tmp_path)
    assert data.to_arrow().to_pylist() == [{"c": 1, "s": [[5, 6], [7, 8, 9]]}]
    [batch] = fl.Loader(
        data, 1, tensors={"s": fl.Padded(shape=[None], pad=-1), "v": fl.VarLen("s")}
    )
    assert batch.s.tolist() == [[[5, 6, -1], [7, 8, 9]]]
    assert batch.v.dense_shape.tolist() == [1, 2, 3]
    assert fl.read(tmp_path, record="example").schema.names == ["c"]
    nested = fl.read(tmp_path, sequence_column="lists")
    [batch] = fl.Loader(nested, 1, tensors={"s": fl.Ragged(["lists", "s"])})
    assert batch.s.to_list() == [[[5, 6], [7, 8, 9]]]


def test_too_many_features(tmp_path):
    write_tfrecord(tmp_path / "f", [example(**{f"k{n}": 1}) for n in range(11)])
    with pytest.raises(fl.DataError, match="max_features"):
        _ = fl.read(tmp_path, max_features=10).schema


def ranking_list(context, *examples):
    return b"".join(field(1, each) for each in examples) + field(2, context)


def test_ranking_lists(tmp_path):
    records = [
        ranking_list(example(query="q"), example(score=0.5, terms=[1, 2]), example(terms=3)),
        ranking_list(example(query="r")),
        ranking_list(b"", example(score=1.0), example(score="wrong")),
        b"\x0a\x05",
        ranking_list(b"", example(score=2.0)),
    ]
    write_tfrecord(tmp_path / "f", records)
    with pytest.raises(fl.DataError, match=r"record 2, .*'score'"):
        fl.read(tmp_path, record="example_list").to_arrow()
    data = fl.read(tmp_path, record="example_list", on_error="skip_record")
    with pytest.warns(fl.DataWarning, match="2 place"):
        assert data.to_arrow().to_pydict() == {
            "query": [b"q", b"r", None],
            "score": [[0.5, None], [], [2.0]],
            "terms": [[[1, 2], [3]], [], [None]],
        }
