"""How a query's terms lie in a title."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Literal

import numpy as np
import pyarrow as pa

from feedline import _native
from feedline.core.descriptions import description
from feedline.features.compile.cells import tokens
from feedline.features.kinds.number_feature import NumberFeature


@description("overlap")
class Overlap(NumberFeature):
    """A measure of two lists of terms. A row in which either has none is missing."""

    query: str
    title: str
    _: KW_ONLY
    method: Literal[
        "query_common_ratio",
        "title_common_ratio",
        "is_contain",
        "is_equal",
        "index_of",
        "proximity_min_cover",
        "proximity_min_dist",
        "proximity_max_dist",
        "proximity_avg_dist",
    ]

    @property
    def _inputs(self) -> tuple[str, ...]:
        return self.query, self.title

    def _values(self, columns: Sequence[pa.Array]) -> pa.Array:
        query, title = (tokens(column, self.separator).texts() for column in columns)
        terms = pa.concat_arrays([query.values, title.values])
        queries, titles = np.split(
            np.asarray(terms.dictionary_encode().indices), [len(query.values)]
        )
        results = _native.measure_terms(self.method, query.splits, queries, title.splits, titles)
        return pa.array(results, mask=(query.lengths == 0) | (title.lengths == 0))
