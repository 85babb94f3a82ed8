"""Keys with values, from maps or from text such as `tea:2`, and finding keys among them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline import _native
from feedline.core.arrow.lists import Int64s
from feedline.core.arrow.texts import BYTES, buffers_of, is_text, plain, texts_of
from feedline.core.errors import DataError, SpecError, relocated
from feedline.features.compile.cells import Cells, shown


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
        owners = keys.owners if maps is None else maps[keys.owners]
        held = buffers_of(self.keys.values)
        return _native.find_keys(buffers_of(keys.values), owners, held, self.keys.splits)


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
    halved, keys, values = _native.halve_texts(buffers_of(cells.values), colon.encode(), weights)
    if halved.all():
        return texts_of(keys), texts_of(values)
    if not weights:
        index = int(halved.argmin())
        found = shown(cells.values[index].as_py())
        raise cells.error(index, f"expected 'key{colon}value', found {found}")
    return texts_of(keys), pc.if_else(halved, texts_of(values), pa.scalar(b"1", BYTES))
