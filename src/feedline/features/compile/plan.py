"""Features compiled for the types of their inputs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from feedline.core.arrow.batches import empty_batch
from feedline.core.arrow.exported import AnyBatch, Exported, imported
from feedline.core.arrow.taking import taken
from feedline.core.descriptions import suggest
from feedline.core.errors import DataError, SpecError, relocated
from feedline.features.compile.cells import Cells, blanked, repeated
from feedline.features.compile.encoders import Job, Jobs
from feedline.features.compile.entries import in_cells
from feedline.features.compile.graph import FeatureInput, FeatureNode, Graph, expect_fitted
from feedline.features.sequence import Alignment, by_step
from feedline.schema.tags import TAGS_KEY

Flags = NDArray[np.bool_]

_FEW_COLUMNS = 8


class Run:
    """The columns of one batch so far. A column of one row stands for that row in all."""

    def __init__(
        self, rows: int, columns: dict[FeatureInput, pa.Array], masked: Flags | None
    ) -> None:
        self.rows, self.columns, self._masked = rows, columns, masked
        self._alignments = defaultdict[object, tuple[Alignment, Alignment]](
            lambda: (Alignment(), Alignment())
        )

    def compute(self, node: FeatureNode) -> None:
        with self.cells(node) as (inputs, steps):
            results = node.feature._compute(inputs)
            if steps is not None:
                results = [_as_sequences(steps, results[0])]
        names = (FeatureInput("feature", name) for name in node.columns)
        self.columns.update(zip(names, results, strict=True))

    @contextmanager
    def cells(self, node: FeatureNode) -> Iterator[tuple[list[pa.Array], Cells | None]]:
        """A feature's inputs by cell, and its steps if it has any. Errors get their place."""
        feature, steps = node.feature, None
        inputs = [self._input(input) for input in node.inputs]
        masked = self._masked if feature.mask else None
        if masked is not None or any(len(column) != 1 for column in inputs):
            inputs = list(map(self.in_all_rows, inputs))
        try:
            if sequence := feature.sequence:
                named = list(zip(feature._inputs, inputs, node.roles, strict=True))
                key = sequence.group or FeatureInput("feature", node.name), len(inputs[0])
                steps, inputs = by_step(sequence, named, self._alignments[key])
            if masked is not None:
                first = next(i for i in range(len(inputs)) if i not in feature._maps)
                inputs[first] = blanked(
                    inputs[first], masked if steps is None else masked[steps.owners]
                )
            yield inputs, steps
        except DataError as error:
            found = error if steps is None else in_cells(error, steps.owners)
            raise relocated(found, feature=node.name) from None
        except SpecError as error:
            raise SpecError(f"feature {node.name!r}: {error}") from None

    def _input(self, input: FeatureInput) -> pa.Array:
        return pa.array([input.name]) if input.kind == "const" else self.columns[input]

    def in_all_rows(self, column: pa.Array) -> pa.Array:
        return column if len(column) == self.rows else repeated(column, np.zeros(self.rows, int))

    def output(self, input: FeatureInput) -> pa.Array:
        return _tiled(self.columns[input], self.rows)


def _tiled(column: pa.Array, rows: int) -> pa.Array:
    return column if len(column) == rows else taken(column, np.zeros(rows, np.int64))


def _as_sequences(steps: Cells, values: pa.Array) -> pa.Array:
    if values.null_count:
        reason = "a step is empty. Give the feature a default, or in encoded mode encoded_default="
        raise DataError(reason, record=values.is_null().index(True).as_py())
    return pa.LargeListArray.from_arrays(steps.splits, values)


class Plan:
    """Makes the `outputs`, which are features or columns to keep, from batches of fixed schemas.

    Of several batches, one may have a single row. Any thread may run a plan.
    """

    def __init__(
        self,
        graph: Graph,
        schemas: Sequence[pa.Schema],
        outputs: Sequence[str],
        *,
        masking: bool = False,
        also: Sequence[FeatureNode] = (),
    ) -> None:
        """`also` are features that are not computed, but whose inputs are."""
        self._schemas = schemas
        self._outputs = [
            FeatureInput("feature" if n in graph.columns else "column", n) for n in outputs
        ]
        names = [graph.columns[name].name for name in outputs if name in graph.columns]
        names += [input.name for node in also for input in node.inputs if input.kind == "feature"]
        nodes = graph.needed_for(names)
        expect_fitted(nodes)
        places = {
            input: self._find(input, node) for node in [*nodes, *also] for input in node.inputs
        }

        jobs, self._nodes = {}, []
        for node in nodes:
            own, job = FeatureInput("feature", node.name), self._job(node, places[node.inputs[0]])
            # A job repeats a single row, which is too soon if another feature reads it.
            too_soon = len(schemas) > 1 and own in places
            if job and not too_soon and not (masking and node.feature.mask):
                jobs[own] = job
            else:
                self._nodes.append(node)
        read = [input for node in [*self._nodes, *also] for input in node.inputs] + self._outputs
        self._read = {input: place for input in read if (place := self._find(input, None))}
        self._encoded, self._jobs = list(jobs), Jobs(list(jobs.values()))

        empty = self.start(list(map(empty_batch, schemas)), 0)
        self.schema = pa.schema(self._field(input, empty.output(input)) for input in self._outputs)
        fields = dict(zip(self._outputs, self.schema, strict=True))
        self._kept = [(at, one, fields[one]) for at, one in enumerate(fields) if one not in jobs]
        self._extends = bool(jobs) and not self._nodes and len(self._kept) <= _FEW_COLUMNS
        """Whether the jobs' batch needs only a few columns put in, so isn't taken apart."""
        self.is_native = self._extends and not self._kept
        """Whether one native call makes all the outputs."""
        if self._extends and not also:
            self._encoded = [output for output in fields if output in jobs]
            schema = pa.schema(map(fields.get, self._encoded))
            self._jobs = Jobs([jobs[output] for output in self._encoded], schema)

    def _find(self, input: FeatureInput, reader: FeatureNode | None) -> tuple[int, int] | None:
        """Which batch holds a raw column, and where."""
        found = [
            (batch, index)
            for batch, schema in enumerate(self._schemas)
            for index in schema.get_all_field_indices(input.name)
        ]
        start = f"feature {reader.name!r}: " if reader else ""
        if input.kind == "feature" and found and reader and input.name in reader.feature._inputs:
            raise SpecError(
                f"{start}{input.name!r} is both a column and a feature. "
                f"Write 'column:{input.name}' or 'feature:{input.name}'"
            )
        if input.kind != "column":
            return None
        if len(found) > 1:
            raise SpecError(f"{start}{len(found)} columns are named {input.name!r}. Keep only one")
        if not found:
            known = [name for schema in self._schemas for name in schema.names]
            raise SpecError(f"{start}no column {suggest(input.name, known)}")
        return found[0]

    def _job(self, node: FeatureNode, place: tuple[int, int] | None) -> Job | None:
        """How to compute a feature with no Python of its own, if that can be done."""
        feature = node.feature
        if place is None or not feature._as_it_is or feature.sequence:
            return None
        encoder, type = feature._encoder, self._schemas[place[0]].field(place[1]).type
        return (
            Job(node.name, encoder, *place, encoder.shape(type)) if encoder.accepts(type) else None
        )

    def _field(self, output: FeatureInput, column: pa.Array) -> pa.Field:
        """A kept column's field. A feature has the tags of the column that it replaces."""
        old = [s.field(i) for s in self._schemas for i in s.get_all_field_indices(output.name)]
        if output.kind == "column":
            return old[0]
        tags = (old[0].metadata or {}).get(TAGS_KEY) if old else None
        return pa.field(output.name, column.type, metadata=tags and {TAGS_KEY: tags})

    def start(
        self, batches: Sequence[pa.RecordBatch], rows: int, masked: Flags | None = None
    ) -> Run:
        """Computes all the features that the plan needs."""
        columns = {input: batches[b].column(index) for input, (b, index) in self._read.items()}
        if self._encoded:
            columns.update(
                zip(self._encoded, imported(self._jobs.run(batches, rows)).columns, strict=True)
            )
        run = Run(rows, columns, masked)
        for node in self._nodes:
            run.compute(node)
        return run

    def run(
        self, batches: Sequence[pa.RecordBatch], rows: int, masked: Flags | None = None
    ) -> pa.RecordBatch:
        if self._extends:
            result = imported(self._jobs.run(batches, rows))
            for position, output, field in self._kept:
                batch, index = self._read[output]
                result = result.add_column(position, field, _tiled(batches[batch][index], rows))
            return result
        columns = list(map(self.start(batches, rows, masked).output, self._outputs))
        return pa.RecordBatch.from_arrays(columns, schema=self.schema)

    def run_native(self, batches: Sequence[AnyBatch], rows: int) -> Exported:
        assert self.is_native
        return self._jobs.run(batches, rows)
