"""Which of a dataset's steps matter to a server of some features, and their stored form."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, cast

import pyarrow as pa

from feedline.core.arrow.lists import innermost
from feedline.dataset.served import ComputeRule, Duty, HistoryRule, JoinRule, Served, Transformer
from feedline.features.compile.graph import Graph
from feedline.features.stages.compute_stage import ComputeStage
from feedline.features.stages.duty_stage import DutyStage
from feedline.features.stages.feature_stage import FeatureStage
from feedline.features.stages.history_stage import HistoryStage
from feedline.features.stages.join_stage import JoinedTable, JoinStage
from feedline.features.stages.recipe import Recipe, ServedStage
from feedline.program.expressions import Expression

_RULES: dict[str, Any] = {
    "history": HistoryRule,
    "join": JoinRule,
    "compute": ComputeRule,
    "duty": Duty,
}
_INNER = ("per_event", "per_group")


class _Features(Protocol):
    _graph: Graph
    _inputs: pa.Schema | None

    def _saved(self) -> dict[str, Any]: ...


def needed(stages: Sequence[Served], wanted: set[str], chained: bool) -> tuple[Served, ...]:
    """The stages, cut down to what the `wanted` columns need. It adds their inputs to `wanted`.

    Unless features are `chained`, a request itself must bring what earlier features make.
    """
    kept = [_narrowed(stage, wanted, chained) for stage in reversed(stages)]
    return tuple(stage for stage in reversed(kept) if stage is not None)


def _narrowed(stage: Served, wanted: set[str], chained: bool) -> Served | None:
    if isinstance(stage, HistoryRule):
        wanted.add(stage.time)
        of_events = set(stage.events.names)
        per_group = needed(stage.per_group, of_events, True)
        return replace(
            stage, per_event=needed(stage.per_event, of_events, True), per_group=per_group
        )
    if isinstance(stage, ComputeRule):
        own = {name: text for name, text in stage.expressions.items() if name in wanted}
        wanted.update(*(Expression(text).columns for text in own.values()))
        return replace(stage, expressions=own) if own else None
    if isinstance(stage, JoinRule):
        added = sorted(wanted.intersection(stage.table.schema.names) - set(stage.on))
        if added and all(_is_exact(stage.table[name].type) for name in stage.on):
            wanted.update(stage.on)
            return replace(stage, table=stage.table.select([*stage.on, *added]))
        stage = Duty(added, f"join {{}} by {list(stage.on)}")
    elif isinstance(stage, Transformer):
        graph = cast(_Features, stage)._graph
        if chained:
            wanted.update(*(node.reads for node in graph.nodes.values()))
            return stage
        stage = Duty(list(graph.columns), "compute {} with the features of the earlier transform")
    columns = sorted(wanted if stage.columns is None else wanted.intersection(stage.columns))
    return replace(stage, columns=columns) if columns else None


def _is_exact(key: pa.DataType) -> bool:
    return not (pa.types.is_floating(innermost(key)) or pa.types.is_decimal(innermost(key)))


def recipe_of(stages: Sequence[Served]) -> Recipe:
    def served(stage: Served) -> ServedStage:
        if isinstance(stage, HistoryRule):
            return HistoryStage(stage, recipe_of(stage.per_event), recipe_of(stage.per_group))
        if isinstance(stage, Transformer):
            return FeatureStage(cast(_Features, stage)._graph, cast(_Features, stage)._inputs)
        if isinstance(stage, ComputeRule):
            parsed = {name: Expression(text) for name, text in stage.expressions.items()}
            return ComputeStage(parsed, stage.inputs)
        return JoinStage(JoinedTable(stage)) if isinstance(stage, JoinRule) else DutyStage(stage)

    return Recipe(tuple(map(served, stages)))


def to_stored(stages: Sequence[Served]) -> list[dict[str, Any]]:
    def stored(stage: Served) -> dict[str, Any]:
        if isinstance(stage, Transformer):
            return cast(_Features, stage)._saved()
        [kind] = (kind for kind, rule in _RULES.items() if isinstance(stage, rule))
        return {kind: {k: to_stored(v) if k in _INNER else v for k, v in vars(stage).items()}}

    return list(map(stored, stages))


def from_stored(
    stored: Sequence[Mapping[str, Any]], features: Callable[[Mapping[str, Any]], Transformer]
) -> tuple[Served, ...]:
    def loaded(stage: Mapping[str, Any]) -> Served:
        if "features" in stage:
            return features(stage)
        [(kind, fields)] = stage.items()
        inner = {name: from_stored(fields[name], features) for name in _INNER if name in fields}
        return cast(Served, _RULES[kind](**fields | inner))

    return tuple(map(loaded, stored))
