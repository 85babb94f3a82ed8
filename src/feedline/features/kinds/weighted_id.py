"""Ids that each have a weight."""

import dataclasses
from collections.abc import Sequence
from dataclasses import KW_ONLY
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow.lists import unnest
from feedline.core.descriptions import description
from feedline.core.errors import DataError
from feedline.features.compile.cells import Cells, ranges
from feedline.features.compile.entries import Entries
from feedline.features.kinds.base import Form
from feedline.features.kinds.id_feature import IdFeature


@description("weighted_id")
class WeightedId(IdFeature):
    """Ids and float32 weights from a map, from `key:weight` text, or from a `weights` column.

    The weights become the column `<name>.weights`. A bare key and a default id weigh 1.
    """

    column: str | None = None
    _: KW_ONLY
    weights: str | None = None

    _splits = False

    def __post_init__(self) -> None:
        if self.sequence or self.value_dim:
            raise ValueError("weighted ids have no sequence form and no value_dim")
        super().__post_init__()

    @property
    def _inputs(self) -> tuple[str, ...]:
        return super()._inputs + (() if self.weights is None else (self.weights,))

    @property
    def _form(self) -> Form:
        return dataclasses.replace(super()._form, weighted=True)

    @cached_property
    def _default_entries(self) -> Entries:
        default = self._default_cells(() if self.default is None else self.default)
        return Entries.of(default.column(), None, weights=True)

    @property
    def _default_texts(self) -> pa.Array:
        return self._default_entries.keys.values

    def _entries(self, columns: Sequence[pa.Array]) -> Entries:
        if self.weights is None:
            return Entries.of(columns[0], self.separator, weights=True)
        keys, weights = (Cells.of(column, self.separator) for column in columns)
        if (differs := (keys.lengths != weights.lengths) & (keys.lengths > 0)).any():
            row = int(differs.argmax())
            reason = f"expected {keys.lengths[row]} weights, found {weights.lengths[row]}"
            raise DataError(reason, record=row)
        found = Entries(keys.texts(), weights.spans(weights.splits[:-1], keys.lengths).values)
        return found.where(np.asarray(pc.binary_length(found.keys.values)) > 0).weighed()

    def _values(self, columns: Sequence[pa.Array]) -> pa.Array:
        return self._entries(columns).keys.column()

    def _compute(self, columns: Sequence[pa.Array]) -> list[pa.Array]:
        entries = self._entries(columns)
        ids = self._encoder(entries.keys.column())
        splits, lengths = unnest(ids)[0], entries.keys.lengths
        weights = np.ones(splits[-1], np.float32)
        weights[ranges(splits[:-1], lengths)] = np.asarray(entries.values)
        if len(default := np.asarray(self._default_entries.values)):
            weights[splits[:-1][lengths == 0, None] + np.arange(len(default))] = default
        return [ids, Cells(splits, pa.array(weights)).column()]
