"""Sampled items, appended to the item columns of each batch."""

import dataclasses
import os
import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from feedline import columns
from feedline.core.arrow.joining import as_batch
from feedline.core.arrow.lists import Int64s, is_list, splits_of
from feedline.core.arrow.showing import shown
from feedline.core.arrow.taking import without_nulls
from feedline.core.descriptions import description, from_plain, suggest
from feedline.core.errors import DataError, DataWarning, SpecError
from feedline.core.needs import AS_IT_IS, Need, Wanted
from feedline.dataset import read
from feedline.dataset.dataset import arrow_table
from feedline.dataset.running.chain import Chain
from feedline.dataset.steps.map import Map
from feedline.dataset.steps.redact import Redact
from feedline.features.serve import requests
from feedline.features.step import Transform
from feedline.loader.negatives.item_draws import MOST_DRAWS, ItemDraws, KeyIndex, KeyLists, keys_of

Count = Annotated[int, Field(ge=0, lt=MOST_DRAWS)]


@description("negatives")
class Negatives:
    """Draws `count` items for each batch from a table, by `weight` and with replacement.

    `table` is Arrow data, a Dataset or a path, with a row for each `id` and the raw item columns,
    which go through the dataset's features. Outputs of those columns get the further rows.
    `docs/features.md` explains the other arguments.
    """

    table: Any
    count: Count
    _: KW_ONLY
    id: str
    weight: str | None = None
    avoid: Literal["batch", "positives"] | None = "batch"
    positives: str | None = None
    hard: str | None = None
    hard_count: Count | None = None
    eval_count: Count | None = None
    mask_rate: Annotated[float, Field(ge=0, le=1)] = 0.0
    pad: bool = False

    def __post_init__(self) -> None:
        if (self.avoid == "positives") != (self.positives is not None):
            raise ValueError("avoid='positives' and the column positives= go together")
        if self.hard_count is not None and self.hard is None:
            raise ValueError("hard_count needs the column hard=")

    @staticmethod
    def _of(given: Any) -> "Negatives":
        plain = {"as": "negatives", **given} if isinstance(given, Mapping) else given
        return from_plain(plain, Negatives)

    def _reading(self, wanted: Wanted) -> Wanted:
        """The wanted columns of the data, and those that drawing needs."""
        own = {self.id: AS_IT_IS} if self.avoid else {}
        own |= {name: Need(True, None) for name in (self.positives, self.hard) if name}
        return dataclasses.replace(wanted, needs=own | dict(wanted.needs))


class Items:
    """A table of items, made ready for the data that it is sampled into."""

    def __init__(self, negatives: Negatives, chain: Chain) -> None:
        self._negatives = negatives
        table = _batch(negatives.table)
        for name in (negatives.id, negatives.weight or negatives.id):
            if name not in table.schema.names:
                raise SpecError(f"the table has no column {suggest(name, table.schema.names)}")
        weights = (
            columns.weights(table, negatives.weight) if negatives.weight else np.ones(len(table))
        )
        if not weights.any():
            raise SpecError("the table has no item with a weight above 0")
        if negatives.weight and negatives.weight != negatives.id:
            table = table.drop_columns([negatives.weight])

        ids = self._listed_ids(table, chain)
        self._ids = KeyIndex(_one_key_each(ids, negatives.id))
        for row in self._ids.first[self._ids.counts > 1]:
            raise DataError(
                f"{shown(ids[row].as_py())} has several rows. Keep one", feature=negatives.id
            )
        self.rows = len(table)
        self.plain = _stepped(table, chain, False)
        self.masked = _stepped(table, chain, True) if negatives.mask_rate else None
        # The batch has ids as the features leave them, so items that then share one are one kind.
        final = self.plain[negatives.id] if negatives.avoid else ids
        self._kinds = KeyIndex(_one_key_each(final, negatives.id))
        self._draws = ItemDraws(weights, self._kinds)

    def _listed_ids(self, table: pa.RecordBatch, chain: Chain) -> pa.Array:
        """The table's ids as lists of items in the data have them."""
        negatives = self._negatives
        listed = {negatives.positives, negatives.hard} - {None}
        for step in chain.steps:
            made = step.graph.columns if isinstance(step, Transform) else ()
            for name in listed.intersection(made):
                raise SpecError(f"a feature replaces the raw ids in {name!r}. Give it another name")
            if isinstance(step, Redact) and listed.intersection(step.columns):
                table = step.of_items(table)
        return table[negatives.id]

    def noted(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """For each row, the kinds of item that it avoids and the rows of its hard negatives."""
        negatives = self._negatives
        own = positives = hard = KeyLists(np.zeros(len(batch) + 1, np.int64), np.zeros(0, np.int64))
        if negatives.avoid:
            own = _found(keys_of(batch[negatives.id]), self._kinds)
        if negatives.positives:
            positives = _found(keys_of(batch[negatives.positives]), self._ids)
            positives = positives._replace(keys=self._kinds.places[self._ids.first[positives.keys]])
        if negatives.hard:
            hard = keys_of(batch[negatives.hard])
            if negatives.hard_count is not None:
                hard = hard.first(negatives.hard_count)
            if (absent := (places := self._ids.find(hard.keys)) < 0).any():
                row = int(hard.owners[absent.argmax()])
                found = shown(batch[negatives.hard][row].as_py())
                reason = f"one of the hard negatives {found} is not in the table of items"
                raise DataError(reason, record=row, feature=negatives.hard)
            hard = hard._replace(keys=self._ids.first[places])
        order = np.argsort(np.append(own.owners, positives.owners), kind="stable")
        avoided = KeyLists(
            own.splits + positives.splits, np.append(own.keys, positives.keys)[order]
        )
        return pa.record_batch({"avoided": avoided.to_arrow(), "hard": hard.to_arrow()})

    def draw(self, count: int, salt: int, splits: Int64s, avoided: Int64s) -> Int64s:
        if not count:
            return np.zeros(0, np.int64)
        if self._negatives.avoid != "positives" or len(splits) == 1:
            splits = splits[[0, -1]]
        return self._draws.draw(count, salt, splits, avoided)


def _batch(source: Any) -> pa.RecordBatch:
    table = arrow_table(read(source) if isinstance(source, str | os.PathLike) else source)
    return as_batch(table)


def _found(lists: KeyLists, index: KeyIndex) -> KeyLists:
    places = index.find(lists.keys)
    return KeyLists(splits_of(places >= 0)[lists.splits], places[places >= 0])


def _one_key_each(ids: pa.Array, name: str) -> Int64s:
    keys = keys_of(ids)
    for row in np.flatnonzero(keys.lengths != 1):
        reason = f"expected 1 id for each item, found {keys.lengths[row]}"
        raise DataError(reason, record=int(row), feature=name)
    return keys.keys


def _stepped(table: pa.RecordBatch, chain: Chain, masked: bool) -> pa.RecordBatch:
    """The columns of the chain that the table gives, by the steps that apply to any columns."""
    schema, crossing = chain.reading.schema, set[str]()
    for step in chain.steps:
        if isinstance(step, Transform):
            held = set(table.schema.names)
            table = step.of_items(_typed(table, schema), masked)
            crossing = {
                name
                for name in step.schema(schema).names
                if name not in table.schema.names and step.graph.reads(name) & (held | crossing)
            }
        elif isinstance(step, Redact):
            table = step.of_items(table)
        elif isinstance(step, Map) and not masked:
            message = "the table of negatives doesn't go through map(); give it the mapped values"
            warnings.warn(message, DataWarning, stacklevel=2)
        schema = step.schema(schema)
    for name in sorted(crossing.intersection(schema.names)):
        raise SpecError(
            f"the feature {name!r} reads both item columns and others, and a negative belongs to "
            "no user. Leave it out of the tensors, or add the columns that it lacks to the table"
        )
    return _typed(table, schema)


def _typed(table: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """The table's columns that the data has too, in the data's types and order."""
    fields = [field for field in schema if field.name in table.schema.names]
    table = table.select([field.name for field in fields])
    for index, (field, column) in enumerate(zip(fields, table.columns, strict=True)):
        if is_list(field.type) and not is_list(column.type):
            splits, values = splits_of(np.asarray(column.is_valid())), without_nulls(column)
            lists = pa.LargeListArray.from_arrays(splits, values, mask=column.is_null())
            table = table.set_column(index, field.name, lists)
    differing = [(i, field) for i, field in enumerate(fields) if field != table.schema.field(i)]
    return requests.cast(table, differing)
