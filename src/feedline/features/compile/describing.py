"""Features as operations on the columns of a frame."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager

import pyarrow as pa

from feedline.core.descriptions import suggest
from feedline.core.errors import DataError, Error, SpecError, relocated
from feedline.features.compile.graph import FeatureInput, FeatureNode, Graph, expect_fitted
from feedline.features.compile.steps import Alignment, by_step
from feedline.program import operations
from feedline.program.frame import Frame
from feedline.program.values import Value, blaming, constant
from feedline.schema.tags import TAGS_KEY

_EMPTY_STEP = "a step is empty. Give the feature a default, or in encoded mode encoded_default="


def transformed(
    graph: Graph, frame: Frame, outputs: Sequence[str], masked: Value | None = None
) -> Frame:
    """The `outputs`, which are features or columns to keep."""
    names = [graph.columns[name].name for name in outputs if name in graph.columns]
    described = DescribedFeatures(graph, frame, names, masked)
    return frame.holding(map(described.output, outputs))


class DescribedFeatures:
    """The values of some features, and of all that feed them.

    In the rows where `masked` is true, the features that have `mask=True` are missing.
    """

    def __init__(
        self, graph: Graph, frame: Frame, names: Iterable[str], masked: Value | None = None
    ) -> None:
        self._graph, self._frame, self._masked = graph, frame, masked
        self._made: dict[str, Value] = {}
        self._alignments = defaultdict[object, Alignment](Alignment)
        expect_fitted(nodes := graph.needed_for(names))
        for node in nodes:
            self._describe(node)

    def output(self, name: str) -> tuple[pa.Field, Value]:
        """A feature has the tags of the column that it replaces."""
        schema = self._frame.schema
        if name not in self._graph.columns:
            index = self._index_of(name)
            return schema.field(index), self._frame.columns[index]
        old = [schema.field(index).metadata or {} for index in schema.get_all_field_indices(name)]
        tags, made = old and old[0].get(TAGS_KEY), self._made[name]
        return pa.field(name, made.type, metadata={TAGS_KEY: tags} if tags else None), made

    def before_encoding(self, node: FeatureNode, then: Callable[[Value], Value]) -> Value:
        """What `then` makes of the values that a feature, fitted or not, would encode."""
        with _naming(node):
            return node.feature._apply(self._inputs(node)[0], then)

    def _describe(self, node: FeatureNode) -> None:
        with _naming(node):
            inputs, steps = self._inputs(node)
            results = node.feature._describe(inputs)
            if steps is not None:
                results = [operations.nest(steps, operations.refuse_nulls(results[0], _EMPTY_STEP))]
        self._made.update(zip(node.columns, results, strict=True))

    def _inputs(self, node: FeatureNode) -> tuple[list[Value], Value | None]:
        """With a value for each row, or for each step, and then the steps too."""
        feature, steps = node.feature, None
        inputs = [self._input(input, node) for input in node.inputs]
        masked = self._masked if feature.mask else None
        if sequence := feature.sequence:
            named = list(zip(feature._inputs, inputs, node.roles, strict=True))
            alignment = self._alignments[sequence.group or FeatureInput("feature", node.name)]
            steps, inputs = by_step(sequence, named, alignment)
            masked = masked and operations.values(operations.spread(steps, masked))
        if masked:
            first = next(at for at in range(len(inputs)) if at not in feature._maps)
            inputs[first] = operations.blank(inputs[first], masked)
        return inputs, steps

    def _input(self, input: FeatureInput, reader: FeatureNode) -> Value:
        if input.kind == "const":
            text = constant(input.name)
            # With no column beside it, it would count once in fitting and not in every row.
            return text if reader.reads else operations.broadcast(text, self._frame.rows)
        if input.kind == "column":
            return self._frame.columns[self._index_of(input.name)]
        if input.name in reader.feature._inputs and input.name in self._frame.schema.names:
            raise SpecError(
                f"{input.name!r} is both a column and a feature. "
                f"Write 'column:{input.name}' or 'feature:{input.name}'"
            )
        return self._made[input.name]

    def _index_of(self, name: str) -> int:
        found: list[int] = self._frame.schema.get_all_field_indices(name)
        if len(found) > 1:
            raise SpecError(f"{len(found)} columns are named {name!r}. Keep only one")
        if not found:
            raise SpecError(f"no column {suggest(name, self._frame.schema.names)}")
        return found[0]


def _naming(node: FeatureNode) -> AbstractContextManager[None]:
    def blame(error: Error) -> Error:
        if isinstance(error, DataError):
            return relocated(error, feature=node.name)
        return SpecError(f"feature {node.name!r}: {error}")

    return blaming(blame, f"feature {node.name!r}")
