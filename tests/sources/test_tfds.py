"""Folders whose records and features.json come from TFDS itself."""

import json
import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from tests.files import example, write_array_record, write_tfrecord
from tests.loader.ranks import flat, run

tfds = pytest.importorskip("tensorflow_datasets")
F = tfds.features

IDS = F.FeaturesDict({"id": np.int64})


def prepare(folder, features, splits, format="tfrecord", template=None):
    """`splits` maps a name to shards, which are lists of rows or of serialized records."""
    folder.mkdir(parents=True)
    features.save_config(str(folder))
    info = {"name": "shop", "fileFormat": format, "splits": []}
    for name, shards in splits.items():
        split = {"name": name, "shardLengths": [str(len(shard)) for shard in shards]}
        info["splits"].append(split | ({"filepathTemplate": template} if template else {}))
        paths = tfds.core.ShardedFileTemplate(folder, template, "shop", name, format)
        for path, shard in zip(paths.sharded_filepaths(len(shards)), shards, strict=True):
            records = [r if isinstance(r, bytes) else features.serialize_example(r) for r in shard]
            if format == "parquet":
                pq.write_table(
                    pa.table({"data": pa.array(records, "binary")}), path, row_group_size=4
                )
            elif format == "array_record":
                write_array_record(path, records, "group_size:3")
            else:
                write_tfrecord(folder / path.name, records)
    (folder / "dataset_info.json").write_text(json.dumps(info))
    return folder


def numbered(folder, first=0, **options):
    rows = [{"id": id} for id in range(first, first + 30)]
    return prepare(
        folder,
        IDS,
        {"train": [rows[:10], rows[10:13], rows[13:25]], "test": [rows[25:]]},
        **options,
    )


def ids(data):
    return data.to_arrow()["id"].to_pylist()


def test_nesting_shapes_and_types_come_back(tmp_path):
    def tensor(shape, dtype=np.int32, **options):
        return F.Tensor(shape=shape, dtype=dtype, **options)

    declared = {
        "user": ({"city": F.Text(), "vip": np.bool_}, {"city": "Köln", "vip": True}),
        "huge": (np.uint64, 2**64 - 1),
        "label": (F.ClassLabel(names=["a", "b"]), 1),
        "score": (np.float64, 0.5),
        "square": (tensor((2, 2), np.uint8), [[1, 2], [3, 4]]),
        "wide": (tensor((2, None)), [[1, 2, 3], [4, 5, 6]]),
        "three": (F.Sequence(np.int16, length=3), [1, 2, 3]),
        "history": (
            F.Sequence({"item": np.int64, "vector": tensor((2,), np.float32)}),
            {"item": [5, 6], "vector": [[1, 2], [3, 4]]},
        ),
        "none": (F.Sequence(F.Text()), []),
        "baskets": (F.Sequence(F.Sequence(np.int64)), [[7, 8], [], [9]]),
        "deep": (
            F.Sequence(F.Sequence(F.Sequence(tensor((2,))))),
            [[[[1, 2]], []], [[[3, 4], [5, 6]]]],
        ),
        "packed": (tensor((None, 2), np.float64, encoding="bytes"), [[0.1, 0.2]]),
        "zipped": (tensor((None, None), np.bool_, encoding="zlib"), [[True], [False]]),
        "frames": (F.Sequence(tensor((None, None), encoding="zlib")), [[[1, 2]], [[3], [4]]]),
        "absent": (tensor((2,), optional=True), None),
        "words": (F.Translation(["de", "en"]), {"de": "ja", "en": "yes"}),
    }
    features = F.FeaturesDict({name: feature for name, (feature, _) in declared.items()})
    row = {name: value for name, (_, value) in declared.items()}
    other = row | {"absent": [1, 2], "baskets": [], "wide": [[7], [8]], "frames": [[[9]]]}
    data = fl.read_tfds(
        prepare(tmp_path / "shop", features, {"train": [[row, other, row]]}), "train"
    )
    assert pickle.loads(pickle.dumps(data)).to_arrow().to_pylist() == [row, other, row]
    assert data.schema.field("square").type == pa.list_(pa.list_(pa.uint8(), 2), 2)
    tensors = {"square": fl.Dense(shape=(2, 2)), "items": fl.Padded(("history", "item"))}
    [batch] = fl.Loader(data, 3, tensors=tensors)
    assert batch["square"].shape == (3, 2, 2) and batch["items"].tolist() == [[5, 6]] * 3


def test_the_old_features_json(tmp_path):
    def old(name, content):
        return {"type": f"tensorflow_datasets.core.features.{name}", "content": content}

    document = old(
        "features_dict.FeaturesDict",
        {
            "box": old("bounding_boxes.BBoxFeature", {}),
            "image": old(
                "image_feature.Image",
                {"shape": [None, None, 3], "dtype": "uint8", "encoding_format": "png"},
            ),
            "label": old("class_label_feature.ClassLabel", {"num_classes": 2}),
            "pairs": old(
                "sequence_feature.Sequence",
                {
                    "feature": old("tensor_feature.Tensor", {"shape": [2], "dtype": "int32"}),
                    "length": None,
                },
            ),
        },
    )
    record = example(box=[0.0, 0.0, 0.5, 1.0], image=b"PNG", label=1, pairs=[1, 2, 3, 4])
    folder = prepare(tmp_path / "shop", IDS, {"train": [[record]]})
    row = {"box": [0, 0, 0.5, 1], "image": b"PNG", "label": 1, "pairs": [[1, 2], [3, 4]]}
    for form in (
        document,
        F.FeatureConnector.from_json(json.loads(json.dumps(document))).to_json(),
    ):
        (folder / "features.json").write_text(json.dumps(form))
        assert fl.read_tfds(folder, "train").to_arrow().to_pylist() == [row]
    document["content"]["own"] = old("mine.Custom", {})
    (folder / "features.json").write_text(json.dumps(document))
    with pytest.raises(fl.SpecError, match="'own' can't be restored.*columns="):  # noqa: RUF043
        fl.read_tfds(folder, "train").head()
    assert fl.read_tfds(folder, "train", columns="label").to_arrow().to_pylist() == [{"label": 1}]


SLICES = [
    "train",
    "train[:80%]",
    "train[10%:-10%]",
    "train[33.3%:]",
    "train[11:12]",
    "train[-7:]",
    "train[1shard]",
    "train[1shard:]",
    "train[:-1shard]",
    "train[:3] + train[5:8]",
    "test+train[:2]",
    "all",
]


@pytest.mark.parametrize("format", ["tfrecord", "array_record", "parquet"])
def test_slices_are_those_of_tfds(tmp_path, format):
    folder = numbered(tmp_path / "shop", format=format)
    template = tfds.core.ShardedFileTemplate(folder, None, "shop", None, format)
    lengths = {"train": [10, 3, 12], "test": [5]}
    splits = tfds.core.SplitDict(
        [
            tfds.core.SplitInfo(name, lengths[name], 0, template.replace(split=name))
            for name in lengths
        ]
    )
    for split in SLICES:
        expected = []
        for part in splits[split].file_instructions:
            held = fl.read(part.filename, record=None if format == "parquet" else "raw").to_arrow()
            held_ids = fl.decode_examples(held[0]).column("id").flatten().to_pylist()
            expected += held_ids[part.skip :][: part.take]
        data = fl.read_tfds(folder, split)
        assert ids(data) == expected and data.count() == len(expected), split
        settings = {
            "batch_size": 2,
            "shuffle": True,
            "tail": "keep",
            "window": 200,
            "open_blocks": 2,
        }
        batches, states, _ = run(data, 2, **settings)
        assert sorted(flat(batches)) == sorted(expected)
        assert list(run(data, 2, states=[s[1] for s in states], **settings)[0]) == [
            b[1:] for b in batches
        ]
    assert fl.read_tfds(folder, "train[:0]").to_arrow().to_pydict() == {"id": []}


def test_counts_need_no_scan_and_a_state_knows_its_slice(tmp_path):
    folder = numbered(tmp_path / "shop", template="{DATASET}.{SPLIT}.{FILEFORMAT}-{SHARD_INDEX}")
    assert ids(fl.read_tfds(tmp_path, "test")) == [25, 26, 27, 28, 29]
    state = fl.Loader(fl.read_tfds(folder, "train[:4]"), 2).state_dict()
    with pytest.raises(fl.SpecError, match="slice"):
        fl.Loader(fl.read_tfds(folder, "train[4:8]"), 2).load_state_dict(state)
    for shard in folder.glob("shop.*"):
        shard.write_bytes(b"unreadable")
    assert len(fl.Loader(fl.read_tfds(folder, "train"), 5, shuffle=True)) == 5


def test_a_pipeline_file(tmp_path):
    numbered(tmp_path / "shop")
    pipeline = tmp_path / "pipeline.yaml"
    pipeline.write_text("read_tfds: {folder: shop, split: 'test[:2]'}\nloader: {batch_size: 9}")
    assert [batch.id.tolist() for batch in fl.load(pipeline)] == [[25, 26]]


def test_several_sources(tmp_path):
    one, two = numbered(tmp_path / "one"), numbered(tmp_path / "two", 100)
    assert ids(fl.read_tfds([one, two], ["train[:2]", "test[-1:]"])) == [0, 1, 129]
    with pytest.raises(fl.SpecError, match=r"Give one of \['one', 'two'\]"):
        fl.read_tfds(tmp_path, "train")
    with pytest.raises(fl.SpecError, match="differs"):
        fl.read_tfds([one, numbered(tmp_path / "other", format="parquet")], "train")
    with pytest.raises(fl.SpecError, match="named twice"):
        fl.read_tfds([one, one], "train")


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ("trian", "Did you mean 'train'"),
        ("train[5]", "expected a split"),
        ("train[:101%]", "beyond"),
        ("train[:26]", "beyond"),
        ("train+train[3:]", "overlap"),
        (None, "must be text"),
    ],
)
def test_wrong_splits(tmp_path, split, message):
    with pytest.raises(fl.SpecError, match=message):
        fl.read_tfds(numbered(tmp_path / "shop"), split)


@pytest.mark.parametrize("rows", [4, 6])
def test_shards_that_are_not_as_stated(tmp_path, rows):
    folder = numbered(tmp_path / "shop")
    shard = write_tfrecord(folder / "shop-test.tfrecord-00000-of-00001", [example(id=1)] * rows)
    with pytest.raises(fl.DataError, match="doesn't hold the 5 records"):
        ids(fl.read_tfds(folder, "test"))
    shard.unlink()
    with pytest.raises(fl.DataError, match=r"shop-test.*missing"):
        fl.read_tfds(folder, "test")


def test_a_record_of_the_wrong_shape_is_placed_and_can_be_skipped(tmp_path):
    features = F.FeaturesDict(
        {"pair": F.Tensor(shape=(2,), dtype=np.int8), "b": F.Sequence(F.Sequence(np.int64))}
    )

    def record(pair, lengths):
        return example(
            pair=pair, **{"b/ragged_flat_values": [7, 8], "b/ragged_row_lengths_0": lengths}
        )

    records = [
        record([1, 2], [2]),
        record([1], [2]),
        record([1, 2], [3, -1]),
        record([1, 300], [2]),
        record(0.5, [2]),
        record([3, 4], [1, 1]),
    ]
    folder = prepare(tmp_path / "shop", features, {"train": [records]})
    with pytest.raises(fl.DataError, match=r"record 1.*'pair'.*shape \(2,\)"):
        fl.read_tfds(folder, "train").to_arrow()
    with pytest.warns(fl.DataWarning, match="4 place"):
        kept = fl.read_tfds(folder, "train", on_error="skip_record").to_arrow()
    assert kept.to_pydict() == {"b": [[[7, 8]], [[7], [8]]], "pair": [[1, 2], [3, 4]]}
