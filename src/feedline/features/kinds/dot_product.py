"""The dot product of two sparse vectors."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from feedline.core.descriptions import description
from feedline.features.compile.entries import Entries
from feedline.features.kinds.number_feature import NumberFeature


@description("dot_product")
class DotProduct(NumberFeature):
    """The sum of products of weights over shared keys. Inputs are maps or `key:weight` text.

    A bare key weighs 1, and the weights of a repeated key add up.
    """

    query: str
    document: str

    @property
    def _inputs(self) -> tuple[str, ...]:
        return self.query, self.document

    def _values(self, columns: Sequence[pa.Array]) -> pa.Array:
        query, document = (Entries.of(one, self.separator, weights=True) for one in columns)
        totals = np.bincount(document.find(document.keys), document.values)
        places = document.find(query.keys)
        shared = places >= 0
        products = np.asarray(query.values)[shared] * totals[places[shared]]
        sums = np.bincount(query.keys.owners[shared], products, minlength=len(query.keys))
        missing = (query.keys.lengths == 0) | (document.keys.lengths == 0)
        return pa.array(sums.astype(np.float64), mask=missing)
