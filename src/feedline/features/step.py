"""Features as a step of a Dataset."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from feedline.core.arrow.native_batches import to_arrow
from feedline.core.needs import AS_IT_IS, Need, Wanted
from feedline.dataset.served import Transformer
from feedline.dataset.step import Context, Deciding, Step
from feedline.features import storage
from feedline.features.compile.describing import transformed
from feedline.features.compile.graph import FeatureNode, Graph
from feedline.features.kinds.custom import Custom
from feedline.features.kinds.expr import Expr
from feedline.features.kinds.slices import ListPart
from feedline.program.compiling import BatchProgram
from feedline.program.frame import Frame
from feedline.program.values import Value, constant
from feedline.runtime import randomness
from feedline.sources import Rows


@dataclass(frozen=True)
class Transform(Step):
    given: Transformer
    graph: Graph
    mask_rate: float
    fingerprint: Callable[[], str]
    wanted: Wanted = field(default_factory=lambda: Wanted.only(None))

    @property
    def features(self) -> Transformer:
        return self.given

    @property
    def compiles(self) -> bool:
        return True

    @property
    def varies(self) -> bool:
        return self.mask_rate > 0 and any(n.feature.mask for n in self.graph.nodes.values())

    @property
    def is_opaque(self) -> bool:
        features = (node.feature for node in self.graph.nodes.values())
        return any(isinstance(one, Custom) and callable(one.function) for one in features)

    def choice(self, later: Deciding) -> tuple[list[str], Deciding]:
        made = {column: node for column, node in self.graph.columns.items() if column in later}
        if not (nodes := self.graph.needed_for(node.name for node in made.values())):
            return [], later
        masks = later.training and self.mask_rate > 0 and any(n.feature.mask for n in nodes)
        content = {node.name: node.feature for node in sorted(nodes, key=lambda node: node.name)}
        mark = storage.fingerprint({"features": content, "mask_rate": masks and self.mask_rate})
        folds = {input.name for node in nodes for input in node.fold_inputs}
        deciding = later.without(made).reading(folds.union(*(node.reads for node in nodes)))
        deciding = dataclasses.replace(deciding, places=later.places or masks)
        return [f"transform({mark[:16]})"], deciding

    def preserves(self, column: str) -> bool:
        return column not in self.graph.columns

    def narrowed(self, wanted: Wanted) -> tuple[Step, Wanted]:
        made = [node.name for column, node in self.graph.columns.items() if column in wanted]
        upstream = reading(wanted.without(self.graph.columns), self.graph.needed_for(made), wanted)
        return dataclasses.replace(self, wanted=wanted), upstream

    def draws(self, rows: Rows, context: Context) -> NDArray[np.bool_] | None:
        if not (context.training and self.varies):
            return None
        salt = randomness.key("mask", context.seed, context.epoch)
        return randomness.uniform(rows.identities(context.short_names), salt) < self.mask_rate

    def described(self, frame: Frame, drawn: Value | None) -> Frame:
        outputs = [name for name in self.graph.outputs(frame.schema) if name in self.wanted]
        return transformed(self.graph, frame, outputs, drawn, self.wanted.candidates)

    def of_items(self, items: pa.RecordBatch, masked: bool) -> pa.RecordBatch:
        """The wanted columns that can be made from a table which has only some of the inputs."""
        held = set(items.schema.names)
        outputs = self.graph.outputs(items.schema)
        reads = {name: self.graph.reads(name) for name in outputs if name in self.wanted}
        own = [name for name, columns in reads.items() if columns and columns <= held]
        frame = transformed(
            self.graph, Frame.of(items.schema), own, constant(True) if masked else None
        )
        return to_arrow(BatchProgram(frame)([items], items.num_rows)[0])


def reading(others: Wanted, nodes: list[FeatureNode], later: Wanted) -> Wanted:
    """`others`, and the raw columns that some features read. `later` wants the features.

    Examples don't say what is a list. A column is asked for as one where a feature or its layout
    takes several values, unless that would change the meaning for another feature. Of a struct
    that nothing else wants, only the fields that features name are asked for.
    """
    needs, typed = dict(others.needs), set()
    fields = defaultdict[str, set[tuple[str, ...]]](set)
    for node in nodes:
        feature = node.feature
        sees_types = isinstance(feature, Expr | Custom)
        sees_types |= bool(feature.sequence and feature.sequence.delimiter)
        several = isinstance(feature, ListPart) or bool(feature.sequence)
        several |= feature.value_dim not in (None, 1)
        several |= feature._as_it_is and later.needs.get(node.name, AS_IT_IS).as_list
        for input in node.fold_inputs:
            others = others.if_present(input.name)
        for kind, name, path in node.inputs:
            if kind == "column":
                known = needs.get(name, AS_IT_IS)
                is_list = name in later.candidates
                fields[name].add(path)
                needs[name] = Need(known.as_list or several or is_list, known.dtype)
                typed |= {name} if (sees_types or path) and not is_list else set()
            elif kind == "feature" and name in feature._inputs:
                others = others.if_present(name)  # So that a column of that name is noticed.
    wanted = dataclasses.replace(others, needs=needs | dict.fromkeys(sorted(typed), AS_IT_IS))
    in_part = (name for name in fields if name not in others and () not in fields[name])
    return wanted.with_fields({name: frozenset(fields[name]) for name in in_part})
