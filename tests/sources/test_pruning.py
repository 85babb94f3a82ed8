"""Row groups and fields of Parquet files that are not read change no result."""

import datetime
import math
import random

import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline.sources.parquet.format import Parquet
from tests.files import flip
from tests.loader.ranks import counts_of

DAYS = [datetime.date(1969, 12, 31), datetime.date(2024, 1, 31), datetime.date(2024, 2, 1)]
TEXTS = ["", "a", "a" * 70, "a" * 69 + "é", "b", "é", "\U0010ffff" * 20]
FLOATS = [-math.inf, -1.5, -0.0, 0.0, 0.1, 2.0**53, math.inf, math.nan]
COLUMNS = {
    "tiny": (pa.int8(), [-128, -1, 0, 127]),
    "byte": (pa.uint8(), [0, 1, 128, 255]),
    "long": (pa.int64(), [-(2**63), -1, 2**53, 2**53 + 1, 2**63 - 1]),
    "u32": (pa.uint32(), [0, 5, 2**31, 2**32 - 1]),
    "u64": (pa.uint64(), [0, 5, 2**63, 2**64 - 1]),
    "single": (pa.float32(), FLOATS),
    "double": (pa.float64(), FLOATS),
    "text": (pa.string(), TEXTS),
    "word": (pa.dictionary(pa.int32(), pa.string()), TEXTS),
    "blob": (pa.binary(), [b"", b"\x00", b"\x7f", b"\x80", b"\xff" * 70]),
    "day": (pa.date32(), DAYS),
    "time": (pa.timestamp("ms", "UTC"), [datetime.datetime(*d.timetuple()[:3]) for d in DAYS]),
}


def table_of(chance):
    """Each row group of 4 has few values of each column, so that its bounds are narrow."""
    columns = {"id": range(48), "pair": [{"a": n, "b": [n]} for n in range(48)]}
    for name, (type, values) in COLUMNS.items():
        groups = (chance.sample([*values, None], chance.choice([1, 1, 2])) for _ in range(12))
        columns[name] = pa.array([v for few in groups for v in chance.choices(few, k=4)], type)
    return pa.table(columns)


def condition(chance, depth=2):
    if depth and chance.random() < 0.5:
        form = chance.choice(["({}) and ({})", "({}) or ({})", "not ({})"])
        return form.format(condition(chance, depth - 1), condition(chance, depth - 1))
    name = chance.choice(list(COLUMNS))

    def constant():
        value = chance.choice(COLUMNS[name][1])
        if isinstance(value, float) and not math.isfinite(value):
            return "0.5"
        return repr(str(value) if isinstance(value, datetime.date) else value)

    sign = chance.choice(["<", "<=", ">", ">=", "==", "!="])
    forms = [f"{name} {sign} {constant()}", f"{constant()} {sign} col({name!r})"] * 2
    forms += [f"{constant()} <= {name} < {constant()}", f"{name} is None", f"{name} is not None"]
    forms += [f"{name} {sign} ({constant()}, {constant()})" for sign in ("in", "not in")]
    return chance.choice(forms)


def by_polars(table, path):
    """It shortens the bounds of long texts."""
    polars.from_arrow(table).write_parquet(path, row_group_size=4)


def by_pyarrow(table, path):
    pq.write_table(table, path, row_group_size=4)


@pytest.mark.parametrize("write", [by_pyarrow, by_polars])
@pytest.mark.parametrize("seed", range(10))
def test_pruned_and_unpruned_reads_are_equal(tmp_path, write, seed):
    chance = random.Random(seed)
    write(table := table_of(chance), tmp_path / "a")
    for text in (condition(chance) for _ in range(40)):
        found, expected = (
            data.filter(text).select("id").to_arrow()
            for data in (fl.read(tmp_path), fl.from_arrow(table))
        )
        assert found == expected, text


@pytest.mark.parametrize("name", COLUMNS)
def test_a_row_group_that_is_ruled_out_is_not_read(tmp_path, name):
    type, (low, high, *_) = COLUMNS[name]
    table = pa.table({"id": range(3), name: pa.array([low, None, high], type)})
    pq.write_table(table, path := tmp_path / "a", row_group_size=1, write_page_checksum=True)
    for group in (0, 1):
        flip(path, end_of_chunk(path, group, 0) - 1)
    with pytest.raises(fl.DataError, match="damaged"):
        fl.read(path).to_arrow()
    least = repr(str(high) if isinstance(high, datetime.date) else high)
    assert fl.read(path).filter(f"{name} >= {least}").to_arrow()["id"].to_pylist() == [2]


def end_of_chunk(path, group, leaf):
    chunk = pq.read_metadata(path).row_group(group).column(leaf)
    return (chunk.dictionary_page_offset or chunk.data_page_offset) + chunk.total_compressed_size


def test_batches_states_and_counts_stay_the_same(tmp_path, monkeypatch):
    pq.write_table(pa.table({"id": range(3000)}), tmp_path / "a", row_group_size=100)

    def story():
        data = fl.read(tmp_path).filter("id < 250 or id > 1920")
        loader = fl.Loader(data, 64, shuffle=True, window=1500, open_blocks=4)
        steps = [(batch.id.tolist(), loader.state_dict()) for batch in loader]
        return steps, counts_of(loader), "pruned by" in loader.explain()

    *pruned, is_told = story()
    monkeypatch.setattr(Parquet, "has_bounds", False)
    assert (*pruned, not is_told) == story()
    assert is_told


def test_bounds_are_not_used_across_a_change_or_a_cache(tmp_path):
    pq.write_table(pa.table({"id": range(8)}), tmp_path / "a", row_group_size=2)
    data = fl.read(tmp_path)
    moved = data.transform(fl.Features({"id": fl.features.Expr("id + 10")}))
    assert moved.filter("id > 15").count() == 2
    cached = data.cache("1MiB")
    assert [cached.filter(text).count() for text in ("id > 5", "id < 3")] == [2, 3]


@pytest.mark.parametrize("type", [pa.float32(), pa.int8()])
def test_files_with_narrower_types(tmp_path, type):
    wide = pa.float64() if type == pa.float32() else pa.int64()
    for name, kind in (("a", type), ("b", wide)):
        pq.write_table(pa.table({"x": pa.array([0.1, 100]).cast(kind, False)}), tmp_path / name)
    data = fl.read(tmp_path)
    for text in ("x < 300", "x > 300", "x <= 0.1", "x > 0.1", "x < 0.10000001"):
        assert data.filter(text).count() == fl.from_arrow(data).filter(text).count()


STRUCTS = pa.table(
    {
        "first": [[1], [2], []],
        "user": [{"id": 1, "bio": "x", "home": {"zip": 5, "town": "t"}}, None, {"id": 3}],
        "seen": [[{"title": "a", "item": 7}, {"title": "b", "item": 8}], [], None],
    }
)
TITLES = pa.list_(pa.struct({"title": pa.string()}))
FIELDS = {
    "id": fl.Dense(["user", "id"], default=0),
    "zip": fl.Dense(["user", "home", "zip"], default=0),
    "item": fl.Ragged(["seen", "item"]),
}


def dumped(data, **settings):
    return [row for batch in fl.Loader(data, 8, tensors=FIELDS, **settings) for row in batch.dump()]


def test_fields_that_no_layout_names_are_not_read(tmp_path):
    pq.write_table(STRUCTS, path := tmp_path / "a", write_page_checksum=True)
    schema = pq.read_metadata(path).schema
    for leaf in range(len(schema)):
        if schema.column(leaf).name in ("bio", "town", "title"):
            flip(path, end_of_chunk(path, 0, leaf) - 1)
    assert dumped(fl.read(path)) == dumped(fl.from_arrow(STRUCTS))
    assert "of user only: home.zip, id" in fl.Loader(fl.read(path), 8, tensors=FIELDS).explain()
    with pytest.raises(fl.DataError, match="damaged"):
        dumped(fl.read(path).filter("user.bio == 'x'"))


def test_a_file_may_lack_a_field(tmp_path):
    pq.write_table(STRUCTS, tmp_path / "a")
    pq.write_table(pa.table({"user": [{"bio": "y", "home": {"town": "u"}}]}), tmp_path / "b")
    pq.write_table(pa.table({"seen": [[], None]}, pa.schema({"seen": TITLES})), tmp_path / "c")
    assert dumped(fl.read(tmp_path)) == dumped(fl.from_arrow(fl.read(tmp_path)))


def test_whoever_else_reads_a_struct_gets_all_of_it(tmp_path):
    pq.write_table(STRUCTS, tmp_path / "a")
    data = fl.read(tmp_path).cache("1MiB")
    assert len(dumped(data)) == 3
    assert dumped(data.filter("user.bio == 'x'")) == dumped(data)[:1]
    [batch] = fl.Loader(data, 8, tensors=FIELDS, backend="arrow")
    assert batch["user"].to_pylist() == STRUCTS["user"].to_pylist()
    with pytest.raises(fl.SpecError, match="'bio'"):
        fl.Loader(data, 8, tensors={"x": fl.Dense(["user", "bioo"])})
