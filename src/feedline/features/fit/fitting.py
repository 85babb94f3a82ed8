"""Learning all that features lack in one parallel pass over the data."""

import functools
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from feedline.core.caching import Recent
from feedline.core.errors import SpecError
from feedline.core.needs import Wanted
from feedline.dataset import Dataset, scan
from feedline.features.compile.graph import FeatureNode, Graph
from feedline.features.compile.plan import Plan
from feedline.features.fit.learners import NumberLearner, WordLearner
from feedline.features.step import reading
from feedline.runtime import Executor
from feedline.sources import Rows

Subject = tuple[str, str]
"""What has one learner: a feature, or a vocabulary with a name."""


def to_fit(graph: Graph, extend: bool, done: set[Subject]) -> dict[Subject, list[FeatureNode]]:
    """The unfitted features, and with `extend` all that have a vocabulary."""
    subjects: dict[Subject, list[FeatureNode]] = {}
    for node in graph.nodes.values():
        vocabulary = _vocabulary(node)
        shared = vocabulary and vocabulary.name
        subject = ("vocabulary", shared) if shared else ("feature", node.name)
        if subject in done or not (node.feature._unfitted or (extend and vocabulary)):
            continue
        subjects.setdefault(subject, []).append(node)
        if vocabulary and vocabulary.words and vocabulary._unknown_follow_words:
            raise SpecError(
                f"feature {node.name!r}: its ids for unknown words follow its words, so new words "
                "would renumber them. Give its vocabulary an unknown_id"
            )
    return subjects


def ready(
    graph: Graph, pending: dict[Subject, list[FeatureNode]]
) -> dict[Subject, list[FeatureNode]]:
    """Those that no other pending feature feeds. The rest need a further pass."""
    waiting = {node.name for nodes in pending.values() for node in nodes}

    def is_fed(node: FeatureNode) -> bool:
        return any(other.name in waiting for other in graph.needed_for([node.name])[:-1])

    found = {subject: nodes for subject, nodes in pending.items() if not any(map(is_fed, nodes))}
    if not found:
        raise SpecError(f"a shared vocabulary feeds itself, among {', '.join(sorted(waiting))}")
    return found


def learn(
    graph: Graph,
    subjects: dict[Subject, list[FeatureNode]],
    data: Dataset,
    threads: int | None,
    executor: Executor | None,
) -> dict[str, dict[str, Any]]:
    """The options of each feature."""
    survey = _Survey(graph, list(subjects.values()))
    names = [node.name for nodes in survey.subjects for node in nodes]
    wanted = reading(Wanted(), graph.needed_for(names), Wanted())
    results = scan(
        data, survey, merge=survey.merge, columns=wanted, threads=threads, executor=executor
    )
    with closing(results):
        totals = functools.reduce(survey.merge, results, survey.learners())
    learned: dict[str, dict[str, Any]] = {}
    for nodes, total in zip(survey.subjects, totals, strict=True):
        if isinstance(total, WordLearner):
            options = {"vocabulary": total.result(_vocabulary(nodes[0]))}
        else:
            options = _blaming(nodes[0], total.result, nodes[0].feature)
        learned |= {node.name: options for node in nodes}
    return learned


def _vocabulary(node: FeatureNode) -> Any:
    return getattr(node.feature, "vocabulary", None)


def _blaming(node: FeatureNode, function: Any, argument: Any) -> Any:
    try:
        return function(argument)
    except SpecError as error:
        raise SpecError(f"feature {node.name!r}: {error}") from None


@dataclass
class _Survey:
    """Gives a learner for each subject that has seen one piece."""

    graph: Graph
    subjects: list[list[FeatureNode]]
    plans: Recent[Plan] = field(default_factory=Recent)

    def learners(self) -> list[Any]:
        vocabularies = (_vocabulary(nodes[0]) for nodes in self.subjects)
        return [WordLearner.of(one) if one else NumberLearner() for one in vocabularies]

    def merge(self, totals: list[Any], learners: list[Any]) -> list[Any]:
        for [node, *_], total, learner in zip(self.subjects, totals, learners, strict=True):
            total.merge(learner)
            if isinstance(total, WordLearner):
                _blaming(node, total.check, _vocabulary(node))
        return totals

    def __call__(self, rows: Rows) -> list[Any]:
        schema, every = rows.batch.schema, [node for nodes in self.subjects for node in nodes]
        plan = self.plans.get(schema, lambda: Plan(self.graph, [schema], [], also=every))
        run, learners = plan.start([rows.batch], len(rows)), self.learners()
        for nodes, learner in zip(self.subjects, learners, strict=True):
            for node in nodes:
                with run.cells(node) as (inputs, _):
                    learner.add(node.feature, node.feature._values(inputs))
        return learners
