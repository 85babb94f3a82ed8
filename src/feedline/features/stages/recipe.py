"""The stages that a request goes through: their protocol, and a sequence of them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import pyarrow as pa

from feedline.features.compile.graph import FeatureNode
from feedline.features.kinds.base import Form
from feedline.program.frame import Frame
from feedline.tensors.layouts import Resolved, patterns

Types = dict[str, pa.DataType]


class Made(NamedTuple):
    """A column that a feature gives."""

    name: str
    node: FeatureNode
    form: Form | None
    """None for a part of a raw column, which may hold anything."""
    reads: frozenset[str]


class ServedStage:
    """One step of training, as a server repeats it. This base hands on every column."""

    @property
    def columns(self) -> Collection[str]:
        """Those that it makes."""
        return ()

    @property
    def typed(self) -> set[str]:
        """The columns that it needs in the very types of training."""
        return set()

    @property
    def duties(self) -> list[str]:
        """What a server must do beforehand."""
        return []

    def types(self, later: Types) -> Types:
        """The known types of training's columns before this stage, given those after it."""
        return later

    def made(self) -> Iterator[Made]:
        return iter(())

    def reads(self, column: str) -> frozenset[str]:
        return frozenset([column])

    def for_request(self, given: Collection[str], user: Collection[str], before: "Recipe") -> Self:
        """For requests with these raw columns, of which some are the user's."""
        return self

    def described(self, frame: Frame, outputs: Sequence[str]) -> Frame:
        return frame.giving(outputs, {})


@dataclass(frozen=True)
class Recipe:
    stages: tuple[ServedStage, ...]

    @cached_property
    def columns(self) -> frozenset[str]:
        """Those that some stage makes."""
        return frozenset(name for stage in self.stages for name in stage.columns)

    @cached_property
    def types(self) -> dict[str, pa.DataType]:
        """Those of the raw columns in training, as far as they are known."""
        types: Types = {}
        for stage in reversed(self.stages):
            types = stage.types(types)
        return types

    @property
    def duties(self) -> list[str]:
        return list(dict.fromkeys(duty for stage in self.stages for duty in stage.duties))

    @property
    def typed(self) -> set[str]:
        """The raw columns that must have those very types."""
        return {name for stage in self.stages for name in stage.typed}

    def made(self) -> list[Made]:
        found: dict[str, Made] = {}
        for at, stage in enumerate(self.stages):
            before = Recipe(self.stages[:at])
            found |= {m.name: m._replace(reads=before.reads_of(m.reads)) for m in stage.made()}
        return list(found.values())

    def spelled_out(self, tensors: Resolved) -> Resolved:
        """Expands patterns by training's columns, so that a request can't change what they mean."""
        return patterns.spelled_out(tensors, lambda: {*self.types, *self.columns})

    def reads(self, column: str) -> frozenset[str]:
        """The raw columns behind one of the result."""
        return self.reads_of([column])

    def reads_of(self, columns: Iterable[str]) -> frozenset[str]:
        for stage in reversed(self.stages):
            columns = [name for column in columns for name in stage.reads(column)]
        return frozenset(columns)

    def for_request(self, given: Collection[str], user: Collection[str]) -> "Recipe":
        stages: list[ServedStage] = []
        for stage in self.stages:
            stages.append(stage.for_request(given, user, Recipe(tuple(stages))))
        return Recipe(tuple(stages))

    def described(self, frame: Frame, outputs: Sequence[str]) -> Frame:
        for at, stage in enumerate(self.stages, 1):
            later = Recipe(self.stages[at:])
            frame = stage.described(
                frame, sorted(later.reads_of(outputs)) if later.stages else outputs
            )
        return frame if self.stages else frame.giving(outputs, {})
