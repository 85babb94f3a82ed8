import pyarrow as pa
import pytest

import feedline as fl
from tests.files import flip, write_ipc
from tests.loader.ranks import flat, run

both = pytest.mark.parametrize("stream", [False, True])


def batch(ids, words=("a", "b")):
    kinds = pa.DictionaryArray.from_arrays([id % 2 for id in ids], list(words))
    return pa.record_batch({"kind": kinds, "id": list(ids), "tags": [["t"] * (i % 3) for i in ids]})


@both
@pytest.mark.parametrize("options", [{}, {"compression": "zstd"}, {"use_legacy_format": True}])
def test_batches_of_any_size_are_sought_and_projected(tmp_path, stream, options):
    parts = [batch(range(start, start + 30)) for start in range(0, 120, 30)]
    parts.insert(2, parts[0][:0])
    path = write_ipc(tmp_path / "data", parts, parts[0].schema, stream, **options)
    data = fl.read(path, format="ipc" if "use_legacy_format" in options else None)
    whole = pa.Table.from_batches(parts)
    assert data.count() == 120
    assert data.to_arrow().to_pydict() == whole.to_pydict()
    for rank in range(3):
        loader = fl.Loader(
            data.select(["id", "kind"]), 40, backend="arrow", rank=rank, world_size=3, window=1000
        )
        assert (
            next(iter(loader)).to_pydict()
            == whole.select(["id", "kind"])[40 * rank :][:40].to_pydict()
        )


def test_a_stream_whose_dictionaries_change(tmp_path):
    parts = [batch(range(n, n + 4), (f"a{n}", f"b{n}")) for n in (0, 4, 8)]
    data = fl.read(write_ipc(tmp_path / "data", parts, parts[0].schema, stream=True))
    [last] = fl.Loader(data, 4, backend="arrow", rank=2, world_size=3, window=200)
    assert last.to_pydict() == parts[2].to_pydict()
    batches = run(data.select("id"), 2, batch_size=2, shuffle=True, window=200)[0]
    assert sorted(flat(batches)) == list(range(12))


@both
def test_one_large_batch_takes_no_memory(tmp_path, stream):
    large = pa.record_batch({"id": pa.array(range(2_000_000))})
    path = write_ipc(tmp_path / "data", [large], large.schema, stream)
    before = pa.total_allocated_bytes()
    assert max(fl.dataset.scan(fl.read(path), lambda _: pa.total_allocated_bytes())) < before + 1e6


@both
def test_damage_is_a_data_error_that_names_the_file(tmp_path, stream):
    part = batch(range(5))
    path = write_ipc(tmp_path / "data", [part, part], part.schema, stream)
    sound = path.read_bytes()
    for size in (7, 100, len(sound) - 30):
        path.write_bytes(sound[:size])
        with pytest.raises(fl.DataError, match=r"data.*damaged or cut short"):
            fl.read(path).to_arrow()
    for offset in range(0, len(sound), 5):
        path.write_bytes(sound), flip(path, offset)
        try:
            fl.read(path, format="ipc").to_arrow().validate(full=True)
        except fl.DataError as error:
            assert error.path == str(path)


def test_joined_streams_are_refused(tmp_path):
    part = batch(range(5))
    path = write_ipc(tmp_path / "data", [part], part.schema, stream=True)
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(fl.DataError, match="more bytes follow"):
        fl.read(path).count()
