"""Many plain records at once, which the decoder takes a tile at a time."""

import random

import pyarrow as pa
import pytest

import feedline as fl
from tests.files import feature, field, write_tfrecord

TYPES = {int: pa.int64(), float: pa.float32(), bytes: pa.large_binary()}


def values_like(chance):
    """A column's kind, and a maker of its values. Their sizes may be even or differ."""
    bits = chance.choice([[7], [14, 28], [1, 28, 35], [56], [63], range(64)])
    sizes = chance.choice([[0], [8], [17], [48], [49], range(20), [3, 123, 124, 200]])
    return chance.choice(
        [
            (int, lambda: chance.getrandbits(chance.choice(bits))),
            (int, lambda: -chance.getrandbits(chance.choice(bits))),
            (float, lambda: chance.randrange(-99, 99) / 4),
            (bytes, lambda: chance.randbytes(chance.choice(sizes))),
        ]
    )


def column_of(chance, rows, absent):
    kind, value = values_like(chance)
    lengths = chance.choice([None, None, [1], [1] * 99 + [2], range(4), range(90)])

    def cell():
        if chance.random() < absent:
            return None
        return [value() for _ in range(chance.choice(lengths))] if lengths else value()

    return (
        kind,
        pa.large_list(TYPES[kind]) if lengths else TYPES[kind],
        [cell() for _ in range(rows)],
    )


def entry(key, values):
    return field(1, field(1, key.encode()) + field(2, feature(values)))


def table_and_records(chance):
    """Also with empty Features for nulls, and with entries that a later one replaces."""
    is_sparse = chance.random() < 0.1
    rows, longest = chance.choice([1, 63, 64, 65, 200]), chance.choice([3, 11, 15, 31, 47, 70])
    keys = [
        str(number).center(chance.randint(longest - 3, longest), "_")
        for number in range(400 if is_sparse else chance.randint(1, 30))
    ]
    columns = {
        key: column_of(chance, rows, 0.99 if is_sparse else chance.choice([0, 0, 0.3, 1]))
        for key in keys
    }
    shuffles, empties, repeats = (chance.choice([0, 0, 0.02, 1]) for _ in range(3))
    records = []
    for row in range(rows):
        entries = [
            entry(key, kind if cells[row] == [] else cells[row])
            for key, (kind, _, cells) in columns.items()
            if cells[row] is not None or (chance.random() < empties and not is_sparse)
        ]
        if chance.random() < shuffles:
            chance.shuffle(entries)
        held = [key for key in keys if columns[key][2][row] is not None]
        if held and chance.random() < repeats:
            entries.insert(0, entry(chance.choice(held), chance.choice([5, 0.5, [b"a", b"b"]])))
        records.append(field(1, b"".join(entries)))
    return pa.table(
        {key: pa.array(cells, type) for key, (_, type, cells) in columns.items()}
    ), records


@pytest.mark.usefixtures("kernels")
@pytest.mark.parametrize("seed", range(120))
def test_any_choice_of_columns_has_the_values_that_were_written(seed):
    chance = random.Random(seed)
    table, records = table_and_records(chance)
    for count in (table.num_columns, chance.randint(1, table.num_columns)):
        wanted = table.select(chance.sample(table.column_names, count))
        decoded = fl.decode_examples(records, wanted.schema)
        decoded.validate(full=True)
        assert decoded.to_pydict() == wanted.to_pydict()


@pytest.mark.parametrize("seed", range(40))
def test_a_bad_record_leaves_nothing_in_its_neighbours(tmp_path, seed):
    chance = random.Random(seed)
    table, records = table_and_records(chance)
    bad = chance.sample(range(len(records)), min(3, len(records)))
    cut_varint = field(1, field(1, b"last") + field(2, field(3, field(1, b"\x01\x80"))))
    for row in bad:
        records[row] += field(1, chance.choice([cut_varint, entry("last", 0.5), b"\x0a\x7f"]))
    write_tfrecord(tmp_path / "a", records)
    schema = table.schema.append(pa.field("last", pa.large_list(pa.int64())))
    with pytest.warns(fl.DataWarning, match=f"{len(bad)} "):
        found = fl.read(tmp_path / "a", schema=schema, on_error="skip_record").to_arrow()
    sound = [row for row in range(len(records)) if row not in bad]
    expected = table.take(pa.array(sound, pa.int64()))
    assert found.drop_columns("last").to_pydict() == expected.to_pydict()
