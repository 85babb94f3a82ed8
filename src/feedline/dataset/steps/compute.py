"""Columns that expressions compute."""

import dataclasses
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import pyarrow as pa

from feedline.core.errors import DataError, Error, SpecError, relocated
from feedline.core.needs import Wanted
from feedline.dataset.served import ComputeRule
from feedline.dataset.step import Deciding, Step
from feedline.program.expressions import Expression
from feedline.program.frame import Frame
from feedline.program.values import Value, blaming


@dataclass(frozen=True)
class Compute(Step):
    """Each expression sees the columns as they were before the step."""

    expressions: Mapping[str, Expression]
    inputs: pa.Schema

    @property
    def compiles(self) -> bool:
        return True

    @property
    def served(self) -> ComputeRule:
        return ComputeRule({name: one.text for name, one in self.expressions.items()}, self.inputs)

    def _reads(self, made: Collection[str]) -> set[str]:
        return set[str]().union(*(self.expressions[name].columns for name in made))

    def choice(self, later: Deciding) -> tuple[list[str], Deciding]:
        made = sorted(filter(later.__contains__, self.expressions))
        marks = [f"{name} = {self.expressions[name].canonical}" for name in made]
        return marks, later.without(made).reading(self._reads(made))

    def preserves(self, column: str) -> bool:
        return column not in self.expressions

    def narrowed(self, wanted: Wanted) -> tuple[Step, Wanted]:
        made = {name: one for name, one in self.expressions.items() if name in wanted}
        step = dataclasses.replace(self, expressions=made)
        return step, wanted.without(self.expressions).reading(self._reads(made))

    def described(self, frame: Frame, drawn: Value | None) -> Frame:
        made = {name: computed(name, one, frame) for name, one in self.expressions.items()}
        return frame.giving(dict.fromkeys([*frame.schema.names, *made]), made)


def computed(name: str, expression: Expression, frame: Frame) -> Value:
    def blame(error: Error) -> Error:
        if isinstance(error, DataError):
            return relocated(error, feature=name)
        return SpecError(f"column {name!r}: {error}")

    with blaming(blame, f"column {name!r}"):
        # With no origin it is a new column, also where it only copies another.
        return dataclasses.replace(expression.over(frame), origin=None)
