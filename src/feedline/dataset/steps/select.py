"""Keeping some columns."""

from dataclasses import dataclass

from feedline.core.descriptions import suggest
from feedline.core.errors import SpecError
from feedline.core.needs import AS_IT_IS, Wanted
from feedline.dataset.step import Context, Step
from feedline.sources import Rows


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

    def __call__(self, rows: Rows, context: Context) -> Rows:
        held = rows.batch.schema.names
        if tuple(held) == self.columns:
            return rows
        present = set(held)  # An optional one may be absent.
        return rows.holding(rows.batch.select([name for name in self.columns if name in present]))
