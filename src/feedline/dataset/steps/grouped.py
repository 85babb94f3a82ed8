"""What groups remember of the events that they were made from."""

from dataclasses import dataclass

from feedline.core.needs import Wanted
from feedline.dataset.step import Step
from feedline.program.frame import Frame
from feedline.program.values import Value


@dataclass(frozen=True)
class Grouped(Step):
    """Changes no row. It records the events' steps, which served events and sampled items need."""

    per_event: tuple[Step, ...]

    @property
    def compiles(self) -> bool:
        return True

    def preserves(self, column: str) -> bool:
        return True

    def narrowed(self, wanted: Wanted) -> tuple[Step, Wanted]:
        return self, wanted

    def described(self, frame: Frame, drawn: Value | None) -> Frame:
        return frame
