"""Keeping some columns."""

from dataclasses import dataclass

from feedline.core.descriptions import suggest
from feedline.core.errors import SpecError
from feedline.core.needs import AS_IT_IS, Wanted
from feedline.dataset.step import Step
from feedline.program.frame import Frame
from feedline.program.values import Value


@dataclass(frozen=True)
class Select(Step):
    columns: tuple[str, ...]

    def preserves(self, column: str) -> bool:
        return column in self.columns

    def narrowed(self, wanted: Wanted) -> tuple[Step, Wanted]:
        for name in wanted.needs.keys() - set(self.columns):
            raise SpecError(f"the selected columns don't include {suggest(name, self.columns)}")
        kept = tuple(name for name in self.columns if name in wanted)
        if not wanted.fixed:
            return Select(kept), Wanted(wanted.needs, optional=frozenset(kept), fixed=False)
        return Select(kept), Wanted({name: wanted.needs.get(name, AS_IT_IS) for name in kept})

    @property
    def compiles(self) -> bool:
        return True

    def described(self, frame: Frame, drawn: Value | None) -> Frame:
        find = frame.schema.get_all_field_indices  # An optional column may be absent.
        return frame.select([index for name in self.columns for index in find(name)])
