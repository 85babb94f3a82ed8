"""One user and many candidates to a batch, with all that can be planned done once."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa

from feedline.core.arrow.joining import as_batch
from feedline.core.arrow.native_batches import AnyBatch, to_arrow
from feedline.core.caching import Recent
from feedline.core.descriptions import names as checked_names
from feedline.core.errors import SpecError
from feedline.features.batch_layout import divided, is_target, merged, recommender_layout
from feedline.features.serve import requests
from feedline.features.stages.recipe import Recipe
from feedline.program.compiling import BatchProgram, Program
from feedline.program.frame import Frame
from feedline.program.native_types import computed_type
from feedline.tensors import backends
from feedline.tensors.collator import Collator
from feedline.tensors.containers.batch import Batch
from feedline.tensors.layouts import Layout, Resolved, Stacked, needs
from feedline.tensors.layouts.outputs import layouts_in
from feedline.tensors.layouts.per_candidate import CANDIDATE_ROWS, PerCandidate

Tile = bool | Literal["sparse"]
GivenColumns: TypeAlias = Mapping[str, Any] | pa.RecordBatch


def as_columns(given: Any, what: str) -> GivenColumns:
    if isinstance(given, Mapping | pa.RecordBatch):
        return given
    if isinstance(given, pa.Table):
        return as_batch(given)
    raise SpecError(f"{what} must be a dict or a RecordBatch; got {type(given).__name__}")


def names_of(columns: GivenColumns) -> tuple[str, ...]:
    return tuple(columns.schema.names if isinstance(columns, pa.RecordBatch) else columns)


def snapshot(tensors: Any) -> Any:
    """A copy of `tensors` to compare later ones with, which the caller can't change."""
    if isinstance(tensors, Layout | str | None):
        return tensors
    if isinstance(tensors, Mapping):
        return [(name, snapshot(entry)) for name, entry in tensors.items()]
    if type(tensors) in (list, tuple):
        return tuple(map(snapshot, tensors))
    return snapshot(tensors.layouts()) if hasattr(tensors, "layouts") else repr(tensors)


class Service:
    """Answers the requests that have the same columns and want the same batch."""

    def __init__(
        self,
        recipe: Recipe,
        names: tuple[tuple[str, ...], tuple[str, ...]],
        tensors: Resolved | None,
        backend: str,
        tile: Tile,
    ) -> None:
        self._recipe = recipe = recipe.for_request({*names[0], *names[1]}, names[0])
        self._backend, self._tile = backends.load(backend), tile
        checked_names("the keys of user and items", (*names[0], *names[1]))
        self._user = set(names[0])
        given = self._user | set(names[1])
        tensors = self._default() if tensors is None else recipe.spelled_out(tensors)
        tensors = self._without_labels(tensors, given)
        self._has_index = any(isinstance(one, PerCandidate) for one in layouts_in(tensors))
        if self._has_index:
            self._parts = apart(tensors)
        elif tile is True:
            self._parts = tensors, {}
        else:
            self._parts = divided(tensors, self._stays_single, "user")
        read = recipe.reads_of(column for part in self._parts for column in needs(part))
        # With a column absent, the others are there to be suggested.
        self._sides = [
            requests.Side([name for name in side if name in read or read - given], recipe.types)
            for side in names
        ]
        self._routes = Recent[_Route]()

    def _default(self) -> Resolved:
        whole = recommender_layout(self._recipe)
        if self._tile is True:
            return whole
        apart = recommender_layout(self._recipe, groups={"user": self._user})
        if self._tile is False:
            return apart
        dense = {name: one for name, one in apart.items() if isinstance(one, Stacked)}
        return dense | {name: one for name, one in whole.items() if not isinstance(one, Stacked)}

    def _without_labels(self, tensors: Resolved, given: set[str], inside: bool = False) -> Resolved:
        """Leaves out the labels, and the plain columns, that the request does not bring."""
        kept: Resolved = {}
        for name, entry in tensors.items():
            labels = inside or is_target(name, entry)
            if isinstance(entry, dict):
                if inner := self._without_labels(entry, given, labels):
                    kept[name] = inner
                continue
            columns = needs(
                apart({name: entry})[0] if isinstance(entry, PerCandidate) else {name: entry}
            )
            plain = len(columns) == 1 and self._recipe.columns.isdisjoint(columns)
            if not (labels or plain) or self._recipe.reads_of(columns) <= given:
                kept[name] = entry
        return kept

    def _stays_single(self, layout: Layout, column: str) -> bool:
        reads = self._recipe.reads(column)
        return (
            bool(reads) and reads <= self._user and (not self._tile or isinstance(layout, Stacked))
        )

    def answer(self, user: GivenColumns, items: GivenColumns) -> Batch:
        batches = [self._sides[0].of_row(user), self._sides[1].of_columns(items)]
        rows = batches[1].num_rows
        schemas = [batch.schema for batch in batches]
        route = self._routes.get(schemas, lambda: _Route(self._recipe, schemas, self._parts))
        outputs = route.outputs(batches, rows)
        if self._has_index:
            outputs[CANDIDATE_ROWS] = np.zeros(rows, np.int64)
        elif self._tile is not True:
            outputs["tile_size"] = np.array(rows)
        return self._backend.hand_over(self._backend.convert(outputs))


def apart(tensors: Resolved) -> tuple[Resolved, Resolved]:
    """Divides layouts into those with a row for each candidate, and those with the user's one."""
    sides: tuple[Resolved, Resolved] = {}, {}
    for name, entry in tensors.items():
        parts: tuple[Any, Any] = None, entry
        if isinstance(entry, dict | PerCandidate):
            parts = apart(entry) if isinstance(entry, dict) else (entry.layout, None)
        for side, part in zip(sides, parts, strict=True):
            side.update({name: part} if part else {})
    return sides


class _Route:
    """What a service compiles to for the types of a request's columns."""

    def __init__(
        self,
        recipe: Recipe,
        schemas: list[pa.Schema],
        parts: tuple[Resolved, Resolved],
    ) -> None:
        # Layouts too see every difference between types.
        exact = recipe.typed | {name for part in parts for name in needs(part)} - recipe.columns

        def conform(field: pa.Field) -> pa.Field:
            if (goal := recipe.types.get(field.name)) is None:
                return field
            return field.with_type(requests.as_trained(field.type, goal, field.name in exact))

        self._casts: list[list[tuple[int, pa.Field]]] = []
        read, fields = [], []
        for schema in schemas:
            goals = list(map(conform, schema))
            casts = [
                (index, goal)
                for index, (goal, type) in enumerate(zip(goals, schema.types, strict=True))
                if not requests.is_stored_alike(type, goal.type)
            ]
            for index, goal in casts:
                schema = schema.set(index, goal)
            self._casts.append(casts)
            read.append(schema)
            fields += goals
        frame = Frame.of(*read)
        frame = frame.holding(
            (field, column.as_type(computed_type(field.type)))
            for field, column in zip(fields, frame.columns, strict=True)
        )
        self._has_casts = any(self._casts)
        self._parts = [
            (single, _Part(recipe.described(frame, list(needs(tensors))), tensors))
            for single, tensors in enumerate(parts)
            if tensors
        ]

    def outputs(self, batches: list[AnyBatch], candidates: int) -> dict[str, Any]:
        if self._has_casts:
            batches = [
                requests.cast(to_arrow(batch), casts) if casts else batch
                for batch, casts in zip(batches, self._casts, strict=True)
            ]
        outputs: dict[str, Any] = {}
        for single, part in self._parts:
            merged(outputs, part.outputs(batches, 1 if single else candidates))
        return outputs


class _Part:
    """The outputs that have a row for each candidate, or those that have the user's one."""

    def __init__(self, frame: Frame, tensors: Resolved) -> None:
        self._tensors, self._collator = tensors, Collator(frame.schema, tensors)
        self._program: Program[Any]
        if self._collator.learns:
            # One request must not teach it a width for the next, so the layouts are compiled anew.
            columns = (dataclasses.replace(column, origin=None) for column in frame.columns)
            fields = (field.with_type(computed_type(field.type)) for field in frame.schema)
            self._program = BatchProgram(frame.holding(zip(fields, columns, strict=True)))
        else:
            self._program = self._collator.program(frame)

    def outputs(self, batches: list[AnyBatch], rows: int) -> dict[str, Any]:
        collator, (made, _) = self._collator, self._program(batches, rows)
        if collator.learns:
            collator = Collator(made.schema, self._tensors)
            made = collator.prepare(made)
        return collator.assemble([made], range(rows))[0]
