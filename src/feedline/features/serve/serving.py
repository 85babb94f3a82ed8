"""One user and many candidates to a batch, with all that can be planned done once."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

import numpy as np
import pyarrow as pa

from feedline.core.arrow.exported import AnyBatch, imported
from feedline.core.arrow.joining import as_batch
from feedline.core.caching import Recent
from feedline.core.descriptions import names as checked_names
from feedline.core.errors import SpecError
from feedline.features.batch_layout import divided, is_target, merged, recommender_layout
from feedline.features.compile.graph import Graph
from feedline.features.compile.plan import Plan
from feedline.features.kinds.custom import Custom
from feedline.features.kinds.expr import Expr
from feedline.features.kinds.slices import ListPart
from feedline.features.serve import requests
from feedline.tensors import backends
from feedline.tensors.collator import Collator
from feedline.tensors.containers.batch import Batch
from feedline.tensors.layouts import Layout, Resolved, Stacked, needs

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
        graph: Graph,
        trained: pa.Schema | None,
        names: tuple[tuple[str, ...], tuple[str, ...]],
        tensors: Resolved | None,
        backend: str,
        tile: Tile,
    ) -> None:
        self._graph, self._backend, self._tile = graph, backends.load(backend), tile
        self._types = dict(zip(trained.names, trained.types, strict=True)) if trained else {}
        checked_names("the keys of user and items", (*names[0], *names[1]))
        self._user = set(names[0])
        given = self._user | set(names[1])
        tensors = self._without_labels(self._default() if tensors is None else tensors, given)
        self._parts = (
            (tensors, {}) if tile is True else divided(tensors, self._stays_single, "user")
        )
        read = {raw for column in needs(tensors) for raw in graph.reads(column)}
        # With a column absent, the others are there to be suggested.
        self._sides = [
            requests.Side([name for name in side if name in read or read - given], self._types)
            for side in names
        ]
        self._routes = Recent[_Route]()

    def _default(self) -> Resolved:
        whole = recommender_layout(self._graph)
        if self._tile is True:
            return whole
        apart = recommender_layout(self._graph, groups={"user": self._user})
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
            columns = needs({name: entry})
            plain = len(columns) == 1 and self._graph.columns.keys().isdisjoint(columns)
            if not (labels or plain) or all(self._graph.reads(c) <= given for c in columns):
                kept[name] = entry
        return kept

    def _stays_single(self, layout: Layout, column: str) -> bool:
        reads = self._graph.reads(column)
        return (
            bool(reads) and reads <= self._user and (not self._tile or isinstance(layout, Stacked))
        )

    def answer(self, user: GivenColumns, items: GivenColumns) -> Batch:
        batches = [self._sides[0].of_row(user), self._sides[1].of_columns(items)]
        rows = batches[1].num_rows
        schemas = [batch.schema for batch in batches]
        route = self._routes.get(
            schemas, lambda: _Route(self._graph, schemas, self._types, self._parts)
        )
        outputs = route.outputs(batches, rows)
        if self._tile is not True:
            outputs["tile_size"] = np.array(rows)
        return self._backend.hand_over(self._backend.convert(outputs))


class _Route:
    """What a service compiles to for the types of a request's columns."""

    def __init__(
        self,
        graph: Graph,
        schemas: list[pa.Schema],
        trained: Mapping[str, pa.DataType],
        parts: tuple[Resolved, Resolved],
    ) -> None:
        # Functions, expressions, parts of columns and layouts see every difference between types.
        seeing = [
            n for n in graph.nodes.values() if isinstance(n.feature, Custom | Expr | ListPart)
        ]
        exact = {name for node in seeing for name in node.reads}
        exact |= {name for part in parts for name in needs(part) if name not in graph.columns}

        def conform(field: pa.Field) -> pa.Field:
            if (goal := trained.get(field.name)) is None:
                return field
            return field.with_type(requests.as_trained(field.type, goal, field.name in exact))

        conformed = [pa.schema(map(conform, schema)) for schema in schemas]
        self._casts = [
            [(index, field) for index, field in enumerate(new) if field != old.field(index)]
            for old, new in zip(schemas, conformed, strict=True)
        ]
        self._parts = []
        for single, tensors in enumerate(parts):
            if tensors:
                plan = Plan(graph, conformed, list(needs(tensors)))
                self._parts.append((single, plan, tensors, Collator(plan.schema, tensors)))
        self._is_native = not any(self._casts) and all(part[1].is_native for part in self._parts)

    def outputs(self, batches: list[AnyBatch], candidates: int) -> dict[str, Any]:
        if not self._is_native:
            batches = list(map(requests.cast, map(imported, batches), self._casts))
        outputs: dict[str, Any] = {}
        for single, plan, tensors, collator in self._parts:
            rows, piece = 1 if single else candidates, None
            if collator.learns:  # One request must not teach it a width for the next.
                collator = Collator(plan.schema, tensors)
            if plan.is_native and collator.is_native:
                piece = collator.prepare_exported(plan.run_native(batches, rows).capsule, rows)
            if piece is None:
                piece = collator.prepare(plan.run(batches, rows))
            merged(outputs, collator.assemble([piece], range(rows), max(rows, 1))[0])
        return outputs
