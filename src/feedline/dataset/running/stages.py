"""The way of a piece through the steps: each run of steps that compile is one program."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import pyarrow as pa

from feedline.core.arrow.native_batches import decoding_seconds
from feedline.core.caching import Recent
from feedline.dataset.running.piece import Finished
from feedline.dataset.step import Context, Step
from feedline.program.compiling import BatchProgram, Program
from feedline.program.frame import Frame
from feedline.sources import Rows

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Ending(Generic[T]):
    """What is made of each piece, by operations that join the program of the last steps."""

    compile: Callable[[Frame], Program[T]]


class CompiledSteps:
    """Any thread may call it."""

    def __init__(self, steps: Sequence[Step], ending: Ending[Any] | None) -> None:
        self.steps, self.ending = steps, ending
        self._programs = Recent[Program[Any]]()

    def program(self, schema: pa.Schema, draws: Sequence[bool]) -> Program[Any]:
        """For rows of that schema. `draws` says which steps get random flags, each as a batch."""

        def compile() -> Program[Any]:
            frame = Frame.of(schema)
            for at, step in enumerate(self.steps):
                frame = step.described(
                    frame, frame.flags(sum(draws[: at + 1])) if draws[at] else None
                )
            return self.ending.compile(frame) if self.ending else BatchProgram(frame)

        return self._programs.get((draws, schema), compile)

    def __call__(self, rows: Rows, context: Context) -> Finished:
        drawn = [step.draws(rows, context) for step in self.steps]
        program = self.program(rows.held.schema, [flags is not None for flags in drawn])
        further = (pa.record_batch({"": flags}) for flags in drawn if flags is not None)
        made, kept = program([rows.held, *further], len(rows))
        spent = {"decode": decoding_seconds(rows.held), "check": program.check_seconds(made)}
        if kept is not None and len(kept) < len(rows):
            rows = rows.derived(rows.held, kept)
        return Finished(rows, made if self.ending else rows.holding(made), spent)


Stage = Step | CompiledSteps


def stages_of(steps: Sequence[Step], ending: Ending[Any] | None) -> list[Stage]:
    runs = [list(run) for _, run in itertools.groupby(steps, lambda step: step.compiles)]
    last = runs.pop() if ending and runs and runs[-1][0].compiles else []
    stages: list[Stage] = []
    for run in runs:
        stages += [CompiledSteps(run, None)] if run[0].compiles else run
    return [*stages, CompiledSteps(last, ending)] if ending else stages
