"""Computed and renamed columns as a stage of serving."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa

from feedline.dataset.steps.compute import computed
from feedline.features.stages.recipe import Recipe, ServedStage, Types
from feedline.program.expressions import Expression
from feedline.program.frame import Frame


@dataclass(frozen=True)
class ComputeStage(ServedStage):
    """It computes the columns that a request lacks, and those that replace an input."""

    expressions: Mapping[str, Expression]
    trained: pa.Schema
    """Of what they read."""
    lacking: tuple[str, ...] = ()

    @property
    def columns(self) -> Collection[str]:
        return self.lacking

    @property
    def typed(self) -> set[str]:
        return set(self.trained.names)

    def types(self, later: Types) -> Types:
        handed_on = {name: later[name] for name in later if name not in self.lacking}
        return handed_on | {field.name: field.type for field in self.trained}

    def reads(self, column: str) -> frozenset[str]:
        return self.expressions[column].columns if column in self.lacking else frozenset([column])

    def for_request(self, given: Collection[str], user: Collection[str], before: Recipe) -> Self:
        def is_lacking(name: str) -> bool:
            return name not in given or name in self.trained.names

        return replace(self, lacking=tuple(filter(is_lacking, self.expressions)))

    def described(self, frame: Frame, outputs: Sequence[str]) -> Frame:
        own = (name for name in outputs if name in self.lacking)
        return frame.giving(outputs, {n: computed(n, self.expressions[n], frame) for n in own})
