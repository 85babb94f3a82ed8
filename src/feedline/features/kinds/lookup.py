"""The values that a map holds for some keys."""

from collections.abc import Sequence
from dataclasses import KW_ONLY

import pyarrow as pa

from feedline.core.descriptions import description
from feedline.features.compile.cells import tokens
from feedline.features.compile.entries import distinct_maps
from feedline.features.kinds.any_feature import takes_ids
from feedline.features.kinds.map_feature import MapFeature


@description("lookup")
class Lookup(MapFeature):
    """Looks up each key in a map, or in `key:value` text. Absent keys are skipped.

    With `show_key`, an id is that of `key_value`. With a `value_dim` above 1, each value of the
    map is a vector: a list, or numbers parted by commas.
    """

    map: str
    key: str
    _: KW_ONLY
    show_key: bool = False

    def __post_init__(self) -> None:
        if self.show_key and not takes_ids(self):
            raise ValueError("show_key needs hash_buckets or a vocabulary")
        super().__post_init__()

    @property
    def _inputs(self) -> tuple[str, ...]:
        return self.map, self.key

    def _values(self, columns: Sequence[pa.Array]) -> pa.Array:
        entries, maps = distinct_maps(columns[0], self.separator)
        keys = tokens(columns[1], self.separator).texts()
        places = entries.find(keys, maps)
        keys = keys.where(places >= 0)
        hits = keys.holding(entries.values.take(places[places >= 0]))
        return self._from_hits(hits, [keys.values] if self.show_key else [])
