"""Several values reduced to one number."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow.texts import BYTES
from feedline.core.descriptions import description
from feedline.features.compile.cells import Cells, shown, tokens
from feedline.features.compile.combiners import Combiner, combined
from feedline.features.kinds.any_feature import AnyFeature


@description("combine")
class Combine(AnyFeature):
    """Reduces a row's numbers, or the numbers that `value_map` gives for its words.

    A word that the map lacks counts as `unmapped`, or without that is an error. With `buckets`,
    the result is an id and its fraction is dropped.
    """

    column: str | None = None
    _: KW_ONLY
    combiner: Combiner = "sum"
    value_map: Mapping[str | int, float] | None = None
    unmapped: float | None = None

    def __post_init__(self) -> None:
        if self.hash_buckets or self.vocabulary:
            raise ValueError("the result is a number. Give buckets or boundaries")
        if self.value_map is not None:  # As JSON would, so that a saved one is equal.
            self.__dict__["value_map"] = {str(key): n for key, n in self.value_map.items()}
        super().__post_init__()

    @cached_property
    def _mapping(self) -> tuple[pa.Array, pa.Array]:
        pairs = self.value_map or {}
        return pa.array(list(pairs), BYTES), pa.array(list(pairs.values()), pa.float64())

    def _values(self, columns: Sequence[pa.Array]) -> pa.Array:
        if self.value_map is None:
            cells = Cells.of(columns[0], self.separator)
        else:
            cells = self._mapped(tokens(columns[0], self.separator).texts())
        results = combined(cells, self.combiner)
        return pc.trunc(results) if self.buckets else results

    def _mapped(self, words: Cells) -> Cells:
        keys, numbers = self._mapping
        found = numbers.take(pc.index_in(words.values, value_set=keys))
        if found.null_count and self.unmapped is None:
            index = found.is_null().index(True).as_py()
            word = shown(words.values[index].as_py())
            raise words.error(index, f"value_map has no {word}. Add it, or give unmapped=")
        return words.holding(found.fill_null(self.unmapped or 0.0))
