"""Keeping all ranks at the same number of steps."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from feedline.core.errors import Error, SpecError
from feedline.dataset.running.chain import Branch
from feedline.loader.budget import Budget
from feedline.loader.distributed.agreement import Agreement
from feedline.loader.distributed.ranks import Ranks
from feedline.loader.order.plan import Planner
from feedline.loader.report import Report
from feedline.loader.resume.state import State


@dataclass(frozen=True)
class Lockstep:
    """Ranks either work out each other's counts, or agree at every step."""

    branches: Sequence[Branch]
    planners: Sequence[Planner]
    stop: str
    ranks: Ranks
    batch_size: int
    tail: str
    report: Report
    budget: Budget | None
    """With one, `batch_size` is only the most rows of a batch."""

    @cached_property
    def agreement(self) -> Agreement | None:
        return self.ranks.agreement()

    @cached_property
    def why_uncounted(self) -> str | None:
        """Why the numbers of rows can't be known beforehand."""
        if self.budget:
            return "with a Budget, they depend on what the rows cost"
        if len(self.branches) > 1 and self.stop == "first":
            return "a mix with stop='first' ends at a random row"
        answers = {branch.keeps_rows for branch in self.branches}
        if False in answers:
            return "a filter, a sample, a split, an explode, a map or on_error= changes them"
        if not all(planner.countable(self.ranks.world) for planner in self.planners):
            return "whole files are dealt out uncounted; shard='rows' would count them"
        # Ranks that can't agree take a silent map at its word, and it raises if that is wrong.
        if None in answers and (self.ranks.alone or self.agreement):
            return "a map may change them; give it keeps_rows=True if it doesn't"
        return None

    @cached_property
    def by_counts(self) -> bool:
        if (self.ranks.world == 1 and not self.agreement) or self.why_uncounted:
            return False
        # Ranks that take whole files need not open each other's, if they have another way.
        by_file = not all(planner.by_rows(self.ranks.world) for planner in self.planners)
        return not (by_file and self.agreement)

    def check_possible(self) -> None:
        if not (self.agreement or self.ranks.alone) and self.why_uncounted:
            raise SpecError(
                f"the {self.ranks.world} ranks would have to agree on each step, since their "
                f"numbers of rows are unknown: {self.why_uncounted}. Initialise torch.distributed "
                "or JAX first, or give agree=. With agree=False, ranks may take unequal steps"
            )

    def extremes(self, state: State) -> tuple[int, int]:
        """The fewest and the most rows that a rank had when `state.offered` was 0."""
        if state.recut_rows is not None:
            return state.recut_rows
        world = self.ranks.world
        rows = np.sum([each.rows(state.plan, state.epoch, world) for each in self.planners], 0)
        return int(rows.min()), int(rows.max())

    def steps_left(self, state: State) -> int:
        fewest, most = (max(rows - state.offered, 0) for rows in self.extremes(state))
        return fewest // self.batch_size if self.tail == "drop" else -(-most // self.batch_size)

    def goes_on(self, rows: int, left: tuple[int, int] | None, error: Exception | None) -> bool:
        """Whether all ranks take a step, given this rank's next batch or the error in its place.

        `left` is the fewest and the most rows that any rank has left, where that is known.
        """
        fewest = most = rows
        if self.agreement and not self.by_counts:
            started = time.perf_counter()
            sizes = [size for (size,) in self.agreement.exchange([rows], error)]
            fewest, most = min(sizes), max(sizes)
            self.report.spend("agree", time.perf_counter() - started)
        elif error:
            raise error
        elif left:
            fewest, most = (min(max(count, 0), self.batch_size) for count in left)
            if not fewest <= rows <= most:
                raise Error(f"expected {fewest} to {most} rows by the files' counts, found {rows}")
        return (
            fewest >= (1 if self.budget else self.batch_size) if self.tail == "drop" else most > 0
        )
