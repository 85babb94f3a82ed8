"""What lookups of one level and of two share: turning the values found into a feature's."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from feedline.core.errors import DataError
from feedline.features.compile.cells import Cells
from feedline.features.compile.combiners import Combiner, combined
from feedline.features.compile.entries import in_cells, joined
from feedline.features.kinds.any_feature import AnyFeature, takes_ids


@dataclass(frozen=True, kw_only=True)
class MapFeature(AnyFeature):
    """Ids keep every hit. Numbers are reduced by `combiner`, unless that is None."""

    combiner: Combiner | None = "sum"

    _maps = (0,)

    def _from_hits(self, hits: Cells, prefixes: list[pa.Array | bytes]) -> pa.Array:
        if takes_ids(self):
            texts = hits.holding(joined([*prefixes, _printed(hits)])) if prefixes else hits
            return texts.present().column()
        if (self.value_dim or 0) > 1:
            return self._from_vectors(hits.present())
        if self.combiner is None:
            return hits.numbers().present().column()
        return combined(hits, self.combiner)

    def _from_vectors(self, hits: Cells) -> pa.Array:
        try:
            vectors = Cells.of(hits.values, ",").numbers()
            if (wrong := vectors.lengths != self.value_dim).any():
                hit = int(wrong.argmax())
                reason = f"expected {self.value_dim} numbers, found {vectors.lengths[hit]}"
                raise DataError(reason, record=hit)
        except DataError as error:
            raise in_cells(error, hits.owners) from None
        matrix = np.asarray(vectors.values).reshape(len(vectors), self.value_dim or 1)
        results = [combined(hits.holding(part), self.combiner or "sum") for part in matrix.T]
        flat = pa.array(np.stack(results, axis=1).reshape(-1))
        return pa.FixedSizeListArray.from_arrays(flat, self.value_dim, mask=results[0].is_null())


def _printed(hits: Cells) -> pa.Array:
    numbers = pa.types.is_floating(hits.values.type)
    return (hits.holding(hits.values.cast(pa.string())) if numbers else hits).texts().values
