"""The page reader gives what Arrow's reader does, and doesn't hide behind it."""

import decimal
import gc
import itertools
import os
import random
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import feedline as fl
from feedline import _native
from feedline.core.arrow.native_batches import NativeBatch
from feedline.features import Id
from feedline.sources.blocks import Span, one_block_a_grain
from feedline.sources.parquet import page_reading
from feedline.sources.parquet.choice import choice_for
from feedline.sources.parquet.footers import footer_of
from feedline.sources.protocol import Projection
from tests.files import flip, varint

INTEGERS = [pa.type_for_alias(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
TEXTS = [pa.string(), pa.binary(), pa.large_string(), pa.large_binary()]
COMMON = [*INTEGERS, *TEXTS, pa.bool_(), pa.bool_(), pa.float32(), pa.float64(), pa.date32()]
TIMES = [pa.time32("ms"), pa.time64("us"), pa.duration("s")]
STAMPS = [pa.timestamp("ms"), pa.timestamp("us", "Europe/Oslo"), pa.timestamp("ns")]
FOR_ARROW = [pa.decimal128(9, 2), pa.dictionary(pa.int32(), pa.string()), pa.binary(3)]
ENCODINGS = {
    "BOOLEAN": ["RLE"],
    "INT32": ["DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
    "INT64": ["DELTA_BINARY_PACKED", "BYTE_STREAM_SPLIT"],
    "FLOAT": ["BYTE_STREAM_SPLIT"],
    "DOUBLE": ["BYTE_STREAM_SPLIT"],
    "BYTE_ARRAY": ["DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY"],
}
BARE = {"compression": None, "use_dictionary": False, "write_statistics": False}
PAGES_OF_100 = {"data_page_size": 1, "write_batch_size": 100}


@pytest.fixture
def left_to_arrow(monkeypatch):
    """The columns that Arrow's reader has been asked for."""
    names, arrow_pieces = set(), page_reading.arrow_pieces

    def noting(projection, span, footer, columns):
        names.update(columns)
        return arrow_pieces(projection, span, footer, columns)

    monkeypatch.setattr(page_reading, "arrow_pieces", noting)
    return names


def drawn_field(chance, name, leaves, depth, may_be_fixed=True):
    def inner(name, may_be_fixed=True):
        return drawn_field(chance, name, leaves, depth - 1, may_be_fixed)

    kind = chance.choice(["leaf", "list", "large", "fixed", "map", "struct"]) if depth else "leaf"
    is_nullable = chance.random() < 0.7
    if kind == "struct":
        names = "abc"[: chance.randint(1, 3)]
        type = pa.struct([inner(name, may_be_fixed and not is_nullable) for name in names])
    elif kind == "map":
        type = pa.map_(chance.choice([pa.string(), pa.int32()]), inner("value"))
    elif kind == "fixed" and may_be_fixed:
        # Not every version of Arrow's reader takes such a list when it is null.
        type, is_nullable = pa.list_(inner("element"), chance.randint(1, 3)), False
    elif kind == "leaf":
        type = chance.choice(leaves)
    else:
        type = (pa.large_list if kind == "large" else pa.list_)(inner("element"))
    return pa.field(name, type, is_nullable)


def leaf_drawer(chance, type):
    bits = chance.choice([0, 1, 4, 11, 27, 64])
    if type in INTEGERS:
        least = int(np.iinfo(str(type)).min) if bits >= type.bit_width else 0
        return lambda: least + chance.getrandbits(min(bits, type.bit_width))
    if type in TEXTS or pa.types.is_dictionary(type):
        start = chance.choice(["", "é", "a long start that all have "])
        return lambda: (start + str(number := chance.getrandbits(bits))) * (number % 3)
    if pa.types.is_decimal(type):
        return lambda: decimal.Decimal(chance.getrandbits(20)) / 100
    if pa.types.is_fixed_size_binary(type):
        return lambda: chance.randbytes(type.byte_width)
    if pa.types.is_floating(type):
        return lambda: chance.getrandbits(bits) / -8
    if pa.types.is_boolean(type):
        return lambda: chance.getrandbits(bits) > 0
    return lambda: chance.getrandbits(min(bits, 20))


def drawer(chance, field):
    """A function that draws the field's values, with its own shares of nulls and empty lists."""
    type = field.type
    nulls = chance.choice([0, 0, 0.01, 0.3, 0.3, 0.9, 1]) * field.nullable
    lengths = chance.choice([[1], [0, 1], [0, 1, 2, 5], [3], [0] * 30 + [70]])
    children = [drawer(chance, type.field(at)) for at in range(type.num_fields)]
    leaf = None if children else leaf_drawer(chance, type)

    def draw():
        if chance.random() < nulls:
            return None
        if pa.types.is_struct(type):
            return tuple(child() for child in children)
        if children:
            length = getattr(type, "list_size", chance.choice(lengths))
            return [children[0]() for _ in range(length)]
        return leaf()

    return draw


def drawn_table(chance, leaves, others=()):
    fields = [drawn_field(chance, f"c{n}", leaves, chance.randrange(4)) for n in range(5)]
    fields += [pa.field(f"other{n}", type) for n, type in enumerate(others)]
    chance.shuffle(fields)
    rows, draws = chance.choice([1, 9, 300, 300, 1500]), [drawer(chance, one) for one in fields]
    return pa.table([[draw() for _ in range(rows)] for draw in draws], pa.schema(fields))


def write_somehow(chance, table, path, **options):
    pq.write_table(table[:0], path, **options)
    encodings = {
        leaf.path: chance.choice(["PLAIN", *ENCODINGS.get(leaf.physical_type, [])])
        for leaf in pq.read_metadata(path).schema
        if chance.random() < 0.5 and not leaf.path.startswith("other")
    }
    words = [leaf.path for leaf in pq.read_metadata(path).schema if leaf.path not in encodings]
    pq.write_table(
        table,
        path,
        row_group_size=chance.choice([200, 10_000, 10_000]),
        use_dictionary=words,
        column_encoding=encodings,
        dictionary_pagesize_limit=chance.choice([200, 1 << 20]),
        compression=chance.choice([None, "snappy", "zstd"]),
        data_page_version=chance.choice(["1.0", "2.0"]),
        data_page_size=chance.choice([1, 300, 1 << 20]),
        write_batch_size=chance.choice([3, 50, 1024]),
        write_page_index=chance.random() < 0.5,
        write_page_checksum=chance.random() < 0.5,
        **options,
    )


def file_at(path):
    [file] = fl.read(path, format="parquet")._branches[0].source.files
    return file


def drawn_cuts(chance, rows):
    return sorted(chance.sample(range(rows + 1), min(chance.choice([2, 3, 12]), rows + 1)))


def chosen(path):
    footer = footer_of(file := file_at(path))
    return file, footer, choice_for(Projection(footer.columns.schema), file, footer)


def opened(path, cuts, group=0, meets_damage=False):
    file, footer, choice = chosen(path)
    origin = os.fsencode(path)
    return choice.native.open(footer.parsed, group, file.size, origin, cuts, meets_damage)


def decoded(path, cuts, group=0, meets_damage=False, threads=1):
    """The columns that the page reader takes, from it alone. Raises `Unsound` if it gives up."""
    *_, choice = chosen(path)
    coming = opened(path, cuts, group, meets_damage)
    with ThreadPoolExecutor(threads) as pool:
        pieces = list(pool.map(_native.ParquetPiece.decode, iter(coming.next, None)))
    sizes = np.diff(cuts).tolist()
    batches = map(NativeBatch, itertools.repeat(choice.schema), pieces, sizes)
    return pa.Table.from_batches(batch.imported for batch in batches)


def assert_same(found, expected):
    found.validate(full=True)
    for name in found.column_names:
        assert found[name].equals(expected[name].cast(found[name].type)), name


def compare(chance, path, written=None):
    """With Arrow's reader, or with what was written. Returns the page reader's columns."""
    whole = pq.ParquetFile(path).read() if written is None else written
    first = 0
    for group, rows in enumerate(footer_of(file_at(path)).grains.rows):
        for cuts in ([0, rows], *(drawn_cuts(chance, rows) for _ in range(3))):
            found = decoded(path, cuts, group, chance.random() < 0.3, chance.choice([1, 4]))
            assert_same(found, whole[first + cuts[0] : first + cuts[-1]])
        first += rows
    return found.column_names


@pytest.mark.parametrize("seed", range(60))
def test_any_types_encodings_and_cuts(tmp_path, kernels, seed):
    chance = random.Random(seed)
    table = drawn_table(chance, COMMON + TIMES + STAMPS)
    write_somehow(chance, table, tmp_path / "a", store_schema=seed % 5 > 0)
    assert compare(chance, tmp_path / "a", table) == table.column_names


@pytest.mark.parametrize("seed", range(20))
def test_beside_the_columns_of_arrows_reader(tmp_path, left_to_arrow, seed):
    chance = random.Random(seed)
    others = chance.sample([*FOR_ARROW, pa.timestamp("ns")], seed % 4)
    table = drawn_table(chance, COMMON + TIMES, others)
    write_somehow(chance, table, path := tmp_path / "a", use_deprecated_int96_timestamps=True)
    expected, whole = table, fl.read(path).to_arrow()
    assert whole.to_pylist() == expected.to_pylist()

    footer = footer_of(file := file_at(path))
    block = chance.choice(one_block_a_grain(file, footer.grains))
    cuts = [block.first + cut for cut in drawn_cuts(chance, block.rows)]
    pieces = page_reading.read(Projection(footer.columns.schema), Span(block, cuts))
    for piece, (start, stop) in zip(pieces, itertools.pairwise(cuts), strict=True):
        rows = piece()
        assert rows.records.tolist() == list(range(start, stop))
        assert rows.batch.to_pylist() == expected[start:stop].to_pylist()
    assert left_to_arrow == {f"other{n}" for n in range(len(others))}


@pytest.mark.parametrize("seed", range(20))
def test_keeping_some_rows_of_a_piece(tmp_path, seed):
    chance = random.Random(seed)
    pq.write_table(table := drawn_table(chance, COMMON), path := tmp_path / "a")
    footer = footer_of(file := file_at(path))
    choice = choice_for(Projection(footer.columns.schema), file, footer)
    cuts, share = [0, len(table)], chance.choice([0, 0.5, 0.99])
    pieces = choice.native.open(footer.parsed, 0, file.size, os.fsencode(path), cuts, False)
    kept = np.flatnonzero(np.random.default_rng(seed).random(len(table)) < share)
    with pytest.raises(ValueError, match="outside"):
        pieces.next(np.append(kept, len(table)))
    found = NativeBatch(choice.schema, pieces.next(kept).decode(), len(kept)).imported
    assert_same(pa.table(found), table.take(kept))


def write_with_polars(chance, table, path):
    pytest.importorskip("polars").from_arrow(table).write_parquet(
        path,
        compression=chance.choice(["uncompressed", "snappy", "zstd"]),
        data_page_size=chance.choice([64, 1000, None]),
    )


def write_with_duckdb(chance, table, path):
    codec = chance.choice(["uncompressed", "snappy", "zstd"])
    with pytest.importorskip("duckdb").connect() as connection:
        connection.register("given", table)
        options = f"COMPRESSION {codec}, PARQUET_VERSION {chance.choice(['V1', 'V2'])}"
        connection.execute(f"COPY given TO '{path}' (FORMAT parquet, {options})")


def has_maps(type):
    return "map<" in str(type)


@pytest.mark.parametrize("write", [write_with_polars, write_with_duckdb])
@pytest.mark.parametrize("seed", range(20))
def test_other_writers(tmp_path, write, seed):
    chance = random.Random(seed)
    table = drawn_table(chance, COMMON)
    # The drawn keys repeat, which these don't allow.
    table = table.drop_columns([one.name for one in table.schema if has_maps(one.type)])
    table = table.append_column(
        "map",
        pa.array(
            [[("k", n)] * (n % 2) for n in range(len(table))], pa.map_(pa.string(), pa.int64())
        ),
    )
    write(chance, table, tmp_path / "a")
    assert compare(chance, tmp_path / "a", table) == table.column_names


def test_public_samples(samples):
    paths = [path for path in sorted(samples.rglob("*.parquet")) if path.is_file()]
    columns = 0
    for path in paths:
        footer = footer_of(file := file_at(path))
        choice = choice_for(Projection(footer.columns.schema), file, footer)
        if choice.native and all(footer.grains.rows or [0]):
            columns += len(compare(random.Random(0), path))
    assert columns >= len(paths) > 0


def test_null_lists_of_a_fixed_size(tmp_path):
    lists = pa.array([[n, None] if n % 3 else None for n in range(500)], pa.list_(pa.int16(), 2))
    pq.write_table(table := pa.table({"l": lists}), tmp_path / "a", **PAGES_OF_100)
    assert_same(decoded(tmp_path / "a", [150, 151, 500]), table[150:])


@pytest.mark.parametrize("bits", range(1, 19))
def test_dictionaries_of_each_size(tmp_path, kernels, bits):
    numbers = np.random.default_rng(bits).permutation(np.arange(2**bits + 99) % 2**bits)
    table = pa.table({"n": numbers.astype(np.int32 if bits % 2 else np.float64)})
    pq.write_table(table, tmp_path / "a", dictionary_pagesize_limit=1 << 24)
    assert_same(decoded(tmp_path / "a", [3, 50, len(table)]), table[3:])


@pytest.mark.parametrize("rows", [300, 4096, 20_003, 140_000])
@pytest.mark.parametrize("repeats", [0, 0.001, 0.05])
def test_dictionaries_in_which_few_values_repeat(tmp_path, kernels, rows, repeats):
    numbers = np.random.default_rng(rows)
    ranks = np.arange(rows)
    ranks[numbers.random(rows) < repeats] //= 3
    ranks[101:112] = 5  # A run, after which the eights lie differently in memory.
    values = numbers.permutation(rows)[ranks]
    table = pa.table({"wide": values, "narrow": values.astype("f4"), "text": values.astype(str)})
    pq.write_table(table, tmp_path / "a", dictionary_pagesize_limit=1 << 24)
    for cuts in ([0, rows], [1, 130, 133, rows]):
        assert_same(decoded(tmp_path / "a", cuts), table[cuts[0] :])


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("nulls", [0, 0.002, 0.2, 0.97])
def test_long_pieces_which_are_written_past_the_caches(tmp_path, kernels, version, nulls):
    numbers, rows = np.random.default_rng(1), 20_003

    def column(values):
        return pa.array(values, mask=numbers.random(len(values)) < nulls)

    ids = numbers.integers(2**40, size=900)[numbers.integers(900, size=3 * rows)]
    splits = np.append(0, np.sort(numbers.integers(3 * rows, size=rows)))
    table = pa.table(
        {
            "wide": column(ids[:rows]),
            "narrow": column(ids[:rows].astype(np.float32)),
            "text": column(ids[:rows].astype(str)),
            "lists": pa.ListArray.from_arrays(splits, column(ids)),
        }
    )
    options = {"data_page_version": version, "write_batch_size": 4999, "data_page_size": 1}
    pq.write_table(table, tmp_path / "a", compression="snappy", **options)
    for cuts in ([0, rows], [1, 7002, 7005, rows]):
        assert_same(decoded(tmp_path / "a", cuts), table[cuts[0] :])


@pytest.mark.parametrize("cuts", [[0, 5003], [0, 5, 5003]])
@pytest.mark.parametrize("row", [0, 6, 1023, 2500, 5002])
def test_an_index_past_the_dictionary(tmp_path, kernels, row, cuts):
    """With 200 entries an index is a byte, and the file has them in runs of 504."""
    indices = np.arange(5003) % 200
    pq.write_table(pa.table({"n": indices}), tmp_path / "a", compression=None)
    content = bytearray((tmp_path / "a").read_bytes())
    at = content.index(bytes(range(200))) + row + row // 504
    assert content[at] == indices[row]
    content[at] = 200
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(_native.Unsound):
        decoded(tmp_path / "a", cuts)


@pytest.mark.parametrize("seed", range(12))
def test_a_shuffled_loader_with_features(tmp_path, left_to_arrow, monkeypatch, seed):
    chance = random.Random(seed)
    words = [f"word {n}" for n in range(chance.choice([3, 400]))] + [None] * (seed % 2)
    table = pa.table(
        {
            "id": range(3000),
            "word": chance.choices(words, k=3000),
            "words": [chance.choices(words[:-1], k=n % 4) for n in range(3000)],
        }
    )
    write_somehow(chance, table, tmp_path / "a")
    features = fl.Features({"word": Id(hash_buckets=1000), "words": Id(vocabulary=True)})
    features = features.fit(table)

    tensors = {"id": fl.Dense(), "word": fl.Padded(length=1), "words": fl.Padded(length=3)}

    def rows_of(data, **options):
        loader = fl.Loader(data.transform(features), 64, tensors=tensors, tail="keep", **options)
        return [row for b in loader for row in zip(*(b[n].tolist() for n in tensors), strict=True)]

    expected = rows_of(fl.from_arrow(table))
    monkeypatch.setattr(page_reading, "read", lambda *_: pytest.fail("it is no native task"))
    world = chance.choice([1, 3])
    options = {"shuffle": True, "window": 20_000, "threads": 4, "world_size": world, "agree": False}
    data = fl.read(tmp_path)
    found = [row for rank in range(world) for row in rows_of(data, rank=rank, **options)]
    assert sorted(found) == expected != found
    assert not left_to_arrow


def pages_of_4_kb(path, rows):
    table = pa.table({"n": np.arange(rows)})
    options = {"use_dictionary": False, "data_page_size": 1, "write_batch_size": 500}
    pq.write_table(table, path, compression=None, **options)
    return pq.read_metadata(path).row_group(0).column(0).total_compressed_size


@pytest.mark.parametrize(("rows", "reads"), [(30_000, 1), (40_000, 81)])
def test_a_small_chunk_that_is_wanted_whole_takes_one_read(tmp_path, rows, reads):
    stored = pages_of_4_kb(tmp_path / "a", rows)
    piece = opened(tmp_path / "a", [0, rows]).next()
    piece.decode()
    assert piece.outcome()[:2] == (reads, stored)


def test_a_chunk_that_is_left_open_holds_one_page(tmp_path):
    pages_of_4_kb(tmp_path / "a", 30_000)
    pieces = opened(tmp_path / "a", [0, 1200, 30_000])
    gc.collect()
    before = _native.bytes_in_use()
    pieces.next().decode()
    assert 4000 < _native.bytes_in_use() - before < 8000


def test_texts_outlive_their_dictionary(tmp_path):
    texts = [b"word %d" % (n % 7) for n in range(3000)]
    pq.write_table(pa.table({"text": texts}), tmp_path / "a", row_group_size=100)
    for data in (fl.read(tmp_path), fl.from_arrow({"text": pa.array(texts).dictionary_encode()})):
        assert [text for batch in fl.Loader(data, 1000) for text in batch.text] == texts


def test_indices_that_count_up_past_the_dictionary(tmp_path, kernels):
    pq.write_table(pa.table({"n": np.arange(400) % 200}), tmp_path / "a", compression=None)
    edit(tmp_path / "a", bytes([*range(200), *range(8)]), bytes(range(208)))
    with pytest.raises(_native.Unsound):
        decoded(tmp_path / "a", [0, 400])


def snappy_elements(chance, size):
    """Some in each form, which no compressor would choose, and the bytes that they stand for."""
    stored, content = bytearray(), bytearray()
    while left := size - len(content):
        kind = chance.randrange(4) if content else 0
        if not kind:
            length = min(chance.choice([1, 3, 8, 16, 17, 60, 61, 256, 257] * 40 + [70_000]), left)
            width = chance.randint(max(((length - 1).bit_length() + 7) // 8, 1), 4)
            head = bytes([(59 + width) * 4]) + (length - 1).to_bytes(width, "little")
            stored += bytes([(length - 1) * 4]) if length <= 60 and width > 1 else head
            stored += (literal := chance.randbytes(length))
            content += literal
            continue
        length = min(chance.randint(4, 11) if kind == 1 else chance.randint(1, 64), left)
        kind = 2 if kind == 1 and length < 4 else kind
        farthest = min(chance.choice([3, 20, [2**11, 2**16, 2**32][kind - 1] - 1]), len(content))
        offset = chance.randint(1, farthest)
        if kind == 1:
            stored += bytes([offset >> 8 << 5 | (length - 4) << 2 | 1, offset & 255])
        else:
            stored += bytes([(length - 1) << 2 | kind]) + offset.to_bytes(2 * kind - 2, "little")
        content += (content[-offset:][:length] * length)[:length]
    return varint(size) + stored, bytes(content)


def thrift(fields):
    """A struct in the compact protocol. Its lists are of structs."""
    out = b""
    for id, value in fields.items():
        if isinstance(value, int):
            type, stored = 6 if isinstance(value, Long) else 5, varint(2 * value)
        elif isinstance(value, bytes):
            type, stored = 8, varint(len(value)) + value
        elif isinstance(value, dict):
            type, stored = 12, thrift(value)
        else:
            type, stored = 9, bytes([len(value) << 4 | 12]) + b"".join(map(thrift, value))
        out += bytes([type]) + varint(2 * id) + stored
    return out + b"\0"


class Long(int):
    pass


def write_page(path, stored, size, rows, codec=1, encoding=0):
    """A file with one page of 32-bit integers."""
    page = thrift({1: 0, 2: size, 3: len(stored), 5: {1: rows, 2: encoding, 3: 3, 4: 3}}) + stored
    inflated = Long(len(page) - len(stored) + size)
    chunk = {1: 1, 2: [], 3: [], 4: codec, 5: Long(rows), 6: inflated, 7: Long(len(page))}
    group = {1: [{2: Long(4), 3: chunk | {9: Long(4)}}], 2: inflated, 3: Long(rows)}
    schema = [{4: b"schema", 5: 1}, {1: 1, 3: 0, 4: b"n"}]
    footer = thrift({1: 1, 2: schema, 3: Long(rows), 4: [group]})
    path.write_bytes(b"PAR1" + page + footer + struct.pack("<I", len(footer)) + b"PAR1")


@pytest.mark.parametrize("seed", range(20))
def test_each_element_of_snappy(tmp_path, kernels, seed):
    chance = random.Random(seed)
    rows = chance.choice([1, 5, 300, 60_000])
    stored, content = snappy_elements(chance, 4 * rows)
    assert pa.decompress(stored, len(content), "snappy", asbytes=True) == content
    write_page(tmp_path / "a", stored, len(content), rows)
    assert decoded(tmp_path / "a", [0, rows])["n"].to_numpy().tobytes() == content


@pytest.mark.parametrize("excess", [-4, -1, 0, 1, 4])
@pytest.mark.parametrize("length_bytes", [1, 2, 3, 4])
def test_a_page_that_is_one_literal_of_snappy(tmp_path, length_bytes, excess):
    content = np.arange(50, dtype=np.int32)
    head = bytes([59 + length_bytes << 2]) + (199 + excess).to_bytes(length_bytes, "little")
    write_page(tmp_path / "a", varint(200) + head + content.tobytes(), 200, 50)
    if excess:
        with pytest.raises(_native.Unsound):
            decoded(tmp_path / "a", [0, 50])
    else:
        assert decoded(tmp_path / "a", [0, 7, 50])["n"].to_pylist() == content.tolist()


@pytest.mark.parametrize("dictionary", [False, True])
def test_pages_that_are_several_literals_of_snappy(tmp_path, dictionary):
    table = pa.table({"n": np.random.default_rng(1).integers(2**63, size=50_001)})
    required = table.cast(pa.schema([pa.field("n", pa.int64(), nullable=False)]))
    pq.write_table(required, tmp_path / "a", use_dictionary=dictionary, compression="snappy")
    assert_same(decoded(tmp_path / "a", [0, 9000, len(table)]), table)


@pytest.mark.parametrize("bits", [0, 3, 8, 12, 16, 20, 24, 32, 40, 56, 63])
def test_snappy_on_integers(tmp_path, bits):
    numbers = np.random.default_rng(bits).integers(2**bits, size=30_000)
    table = pa.table({"wide": numbers, "sorted": np.sort(numbers), "narrow": numbers.astype("i4")})
    pq.write_table(table, tmp_path / "a", use_dictionary=False, compression="snappy")
    assert_same(decoded(tmp_path / "a", [0, len(table)]), table)


@pytest.mark.parametrize(
    "stored",
    [
        pytest.param(b"\x0cabcd", id="too short"),
        pytest.param(b"\x20abcdefghi", id="too long"),
        pytest.param(b"\x1cabcd", id="a literal past the end"),
        pytest.param(b"\x0cabcd\x01\x00", id="an offset of 0"),
        pytest.param(b"\x0cabcd\x01\x05", id="an offset before the start"),
        pytest.param(b"\x0cabcd\x0e\x04", id="half an offset"),
    ],
)
def test_damaged_snappy(tmp_path, stored):
    write_page(tmp_path / "a", varint(8) + stored, 8, 2)
    with pytest.raises(fl.DataError, match="damaged"):
        fl.read(tmp_path).to_arrow()


def test_a_tiny_page_of_vast_deltas_is_left_to_arrow(tmp_path):
    rows = 2**30
    stored = b"".join(map(varint, [rows, 1, rows, 0, 2, 0]))
    write_page(tmp_path / "a", stored, len(stored), rows, codec=0, encoding=5)
    with pytest.raises(_native.Unsound):
        decoded(tmp_path / "a", [0, 10])


def edit(path, old, new):
    content = path.read_bytes()
    assert content.count(old) == 1
    path.write_bytes(content.replace(old, new))


@pytest.mark.parametrize("nest", [lambda n: n, lambda n: [n, n]], ids=["flat", "lists"])
def test_a_wrong_row_in_the_index_of_pages(tmp_path, nest):
    table = pa.table({"n": [nest(n) for n in range(1000)]})
    pq.write_table(table, path := tmp_path / "a", write_page_index=True, **BARE, **PAGES_OF_100)
    assert_same(decoded(path, [520, 530]), table[520:530])
    edit(path, b"\x16" + varint(2 * 500) + b"\0", b"\x16" + varint(2 * 501) + b"\0")
    with pytest.raises(_native.Unsound):
        decoded(path.rename(tmp_path / "b"), [520, 530])


def test_values_that_pass_for_a_dictionary(tmp_path):
    schema = pa.schema([pa.field("n", pa.int64(), nullable=False)])
    options = BARE | PAGES_OF_100 | {"data_page_version": "1.0"}
    pq.write_table(pa.table([range(1000)], schema), path := tmp_path / "a", **options)
    edit(path, b"PAR1\x15\x00", b"PAR1\x15\x04")
    with pytest.raises(_native.Unsound):
        decoded(path, [0, 10])


def test_damaged_levels_are_met_from_any_later_row(tmp_path):
    table = pa.table({"l": [[n, n] for n in range(1000)]})
    pq.write_table(table, path := tmp_path / "a", **BARE, **PAGES_OF_100)
    # The first list now goes on from one before it.
    path.write_bytes(path.read_bytes().replace(b"\xaa\xaa\xaa", b"\xab\xaa\xaa", 1))
    for first in (0, 1, 500):
        with pytest.raises(_native.Unsound):
            decoded(path, [first, first + 10], meets_damage=True)


def write_damaged(chance, path, has_checksums):
    """With a flip in a page of the first of two row groups."""
    table = pa.table(
        {
            "id": range(4000),
            "word": [f"word {n % 700}" for n in range(4000)],
            "pairs": [[{"a": n, "b": n % 5 or None}] * (n % 3) for n in range(4000)],
        }
    )
    pq.write_table(
        table,
        path,
        row_group_size=3000,
        compression=chance.choice([None, "snappy", "zstd"]),
        use_dictionary=["word"],
        data_page_version=chance.choice(["1.0", "2.0"]),
        write_page_index=chance.random() < 0.5,
        write_page_checksum=has_checksums,
        **PAGES_OF_100,
    )
    chunk = pq.read_metadata(path).row_group(0).column(chance.randint(1, 3))
    start = chunk.dictionary_page_offset or chunk.data_page_offset
    flip(path, start + chance.randrange(chunk.total_compressed_size))


@pytest.mark.parametrize("codec", [None, "snappy", "zstd"])
@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("dictionary", [False, True])
def test_a_wrong_checksum(tmp_path, codec, version, dictionary):
    noise = random.Random(0).randbytes(300)
    pq.write_table(
        pa.table({"noise": [noise]}),
        path := tmp_path / "a",
        compression=codec,
        use_dictionary=dictionary,
        write_statistics=False,
        data_page_version=version,
        write_page_checksum=True,
    )
    edit(path, noise[100:108], bytes(8))
    with pytest.raises(fl.DataError, match="checksum"):
        fl.read(path).to_arrow()


@pytest.mark.parametrize("codec", ["snappy", "gzip"])
@pytest.mark.parametrize("column", range(3))
def test_damage_is_named_with_its_column_and_a_remedy(tmp_path, codec, column):
    ids = range(200_000)
    table = pa.table({"id": ids, "list": [[id] for id in ids], "word": list(map(str, ids))})
    options = {"compression": codec, "write_page_checksum": True, "use_dictionary": False}
    pq.write_table(table, path := tmp_path / "a", 100_000, **options, **PAGES_OF_100)
    chunk = pq.read_metadata(path).row_group(1).column(column)
    flip(path, chunk.data_page_offset + chunk.total_compressed_size - 150)
    for read in (fl.Dataset.to_arrow, lambda data: list(fl.Loader(data, 4096))):
        with pytest.raises(fl.DataError, match=r"Replace the file.*on_error=") as raised:
            read(fl.read(path))
        assert raised.value.feature == table.column_names[column]


@pytest.mark.filterwarnings("ignore::feedline.DataWarning")
@pytest.mark.parametrize("seed", range(30))
def test_damage_costs_the_rest_of_its_row_group_wherever_reading_starts(tmp_path, seed):
    chance = random.Random(seed)
    write_damaged(chance, tmp_path / "a", has_checksums=seed % 3 == 0)
    data = fl.read(tmp_path, on_error="skip_record")

    def loader(**options):
        return fl.Loader(
            data, 100, backend="arrow", window=20_000, agree=False, tail="keep", **options
        )

    def ids(batches):
        return [id for batch in batches for id in batch["id"].to_pylist()]

    kept = ids(loader())
    assert kept == [*range(len(kept) - 1000), *range(3000, 4000)]
    for world in (2, 5):
        ranks = (loader(rank=rank, world_size=world, shard="rows") for rank in range(world))
        # A share that ends just before the damage keeps the start of that piece.
        shared = sorted(ids(itertools.chain(*ranks)))
        assert shared == [*range(len(shared) - 1000), *range(3000, 4000)]
        assert len(kept) <= len(shared) < len(kept) + 100
    stopped, resumed = loader(), loader()
    first = ids(itertools.islice(batches := iter(stopped), chance.randrange(1, len(kept) // 100)))
    resumed.load_state_dict(stopped.state_dict())
    batches.close()
    assert first + ids(resumed) == kept
