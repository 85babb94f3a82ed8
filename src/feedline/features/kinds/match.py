"""The values that a map of maps holds for two levels of keys."""

from collections.abc import Sequence
from dataclasses import KW_ONLY

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow.lists import Int64s, splits_of
from feedline.core.descriptions import description
from feedline.core.errors import DataError
from feedline.features.compile.cells import Cells, ranges, tokens
from feedline.features.compile.entries import Entries, distinct_maps, in_cells
from feedline.features.kinds.any_feature import takes_ids
from feedline.features.kinds.map_feature import MapFeature


@description("match")
class Match(MapFeature):
    """Looks up `pkey`, then `skey`, in a map of maps or in `p^s:v,s:v|p^s:v` text.

    The key `ALL` takes every entry of its level. An id is that of the value, after `prefix` and
    the keys that are shown, all joined by `_`.
    """

    map: str
    pkey: str
    skey: str
    _: KW_ONLY
    show_pkey: bool = False
    show_skey: bool = False
    prefix: str | None = None

    def __post_init__(self) -> None:
        if (self.show_pkey or self.show_skey or self.prefix) and not takes_ids(self):
            raise ValueError("show_pkey, show_skey and prefix need hash_buckets or a vocabulary")
        super().__post_init__()

    @property
    def _inputs(self) -> tuple[str, ...]:
        return self.map, *("const:ALL" if key == "ALL" else key for key in (self.pkey, self.skey))

    def _values(self, columns: Sequence[pa.Array]) -> pa.Array:
        pkeys, skeys = (tokens(column, self.separator).texts() for column in columns[1:])
        outer, maps = distinct_maps(columns[0], "|", "^")
        first = _selected(outer, pkeys, maps)
        used, which = np.unique(first.values, return_inverse=True)
        try:
            inner = Entries.of(outer.values.take(used), ",")
        except DataError as error:
            first_uses = np.unique(which, return_index=True)[1]
            raise in_cells(error, first.owners[first_uses]) from None
        second = _selected(inner, skeys.take(first.owners), which)

        prefixes: list[pa.Array | bytes] = [self.prefix.encode()] if self.prefix else []
        if self.show_pkey:
            prefixes.append(outer.keys.values.take(first.values.take(second.owners)))
        if self.show_skey:
            prefixes.append(inner.keys.values.take(second.values))
        hits = Cells(second.splits[first.splits], inner.values.take(second.values))
        return self._from_hits(hits, prefixes)


def _selected(entries: Entries, keys: Cells, maps: Int64s) -> Cells:
    """For each cell of keys, the positions of the entries that they select in its map."""
    places, own = entries.find(keys, maps), maps[keys.owners]
    every = np.asarray(pc.equal(keys.values, b"ALL"))
    counts = np.where(every, entries.keys.lengths[own], places >= 0)
    starts = np.where(every, entries.keys.splits[own], places)
    return Cells(splits_of(counts)[keys.splits], pa.array(ranges(starts, counts)))
