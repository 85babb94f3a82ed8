"""Keys with values, from maps or from text such as `tea:2`, and finding keys among them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline.columns.lists import Int64s, unnest
from feedline.errors import DataError, SpecError, relocated
from feedline.features.cells import BYTES, Cells, codes, is_text, plain, shown


@dataclass(frozen=True)
class Entries:
    """The entries of several maps. Keys are bytes; values are as they came."""

    keys: Cells
    values: pa.Array

    @classmethod
    def of(
        cls, column: pa.Array, separator: str | None, colon: str = ":", *, weights: bool = False
    ) -> "Entries":
        """With `weights` the last colon counts, a bare key weighs 1, and values are numbers."""
        cells = Cells.of(column, separator).present()
        type = cells.values.type
        if pa.types.is_struct(type) and type.num_fields == 2:
            keys, values = map(plain, cells.values.flatten())
        elif is_text(type) or pa.types.is_null(type) or (weights and pa.types.is_integer(type)):
            keys, values = _halves(cells.texts(), colon, weights)
        else:
            raise SpecError(f"expected a map, or text such as 'key{colon}value'; found {type}")
        found = cls(cells.holding(keys).texts(), values)
        found = found.where(np.asarray(pc.binary_length(found.keys.values)) > 0)
        return found.weighed() if weights else found

    def where(self, kept: np.ndarray) -> "Entries":
        return self if kept.all() else Entries(self.keys.where(kept), self.values.filter(kept))

    def weighed(self) -> "Entries":
        weights = self.keys.holding(self.values).numbers().values
        if weights.null_count:
            index = weights.is_null().index(True).as_py()
            key = shown(self.keys.values[index].as_py())
            raise self.keys.error(index, f"expected a weight for {key}, found none")
        return Entries(self.keys, weights)

    def find(self, keys: Cells, maps: Int64s | None = None) -> Int64s:
        """For each key its entry, or -1. Cell `i` looks in map `maps[i]`, else in map `i`.

        Of entries with the same key, the last counts.
        """
        wanted, held = codes(keys.values, self.keys.values)
        owners = keys.owners if maps is None else maps[keys.owners]
        last_first = (self.keys.owners << 32 | held)[::-1]
        found = pc.index_in(pa.array(owners << 32 | wanted), value_set=pa.array(last_first))
        return len(held) - 1 - np.asarray(found.fill_null(len(held)), np.int64)


def distinct_maps(
    column: pa.Array, separator: str | None, colon: str = ":"
) -> tuple[Entries, Int64s]:
    """The maps of a column, and which one each row has. One that is repeated is parsed once."""
    if not isinstance(column, pa.DictionaryArray) or column.null_count:
        return Entries.of(column, separator, colon), np.arange(len(column))
    try:
        return Entries.of(column.dictionary, separator, colon), np.asarray(column.indices, np.int64)
    except DataError:  # Perhaps in a map that no row has.
        return distinct_maps(plain(column), separator, colon)


def in_cells(error: DataError, owners: Int64s) -> DataError:
    """An error that counts inner things, told of the cells that they lie in."""
    return error if error.record is None else relocated(error, record=int(owners[error.record]))


def joined(parts: list[pa.Array | bytes], glue: str = "_") -> pa.Array:
    """Bytes, joined value by value."""
    pieces = [pa.scalar(p, BYTES) if isinstance(p, bytes) else p for p in [*parts, glue.encode()]]
    return pc.binary_join_element_wise(*pieces)


def _halves(cells: Cells, colon: str, weights: bool) -> tuple[pa.Array, pa.Array]:
    splits, parts = unnest(pc.split_pattern(cells.values, colon, max_splits=1, reverse=weights))
    bare = np.diff(splits) == 1
    if bare.any() and not weights:
        index = int(bare.argmax())
        found = shown(cells.values[index].as_py())
        raise cells.error(index, f"expected 'key{colon}value', found {found}")
    values = parts.take(pa.array(splits[:-1] + 1, mask=bare))
    return parts.take(splits[:-1]), values.fill_null(b"1")
