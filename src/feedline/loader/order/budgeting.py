"""Cutting windows into runs of batches by cost.

The rows come in the same order as for batches of one size, so a position means the same to both.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from feedline import _native
from feedline.core.arrow.lists import Int64s
from feedline.loader.order.batching import Batcher, BatchRun, Costs

_FEWEST_LOOKED_AT, _MOST_LOOKED_AT = 1024, 65_536


@dataclass(frozen=True)
class BudgetBatcher(Batcher):
    """`batch_size` is the most rows of a batch."""

    limit: float
    costs: Costs

    def runs(self, drawn: int) -> Iterator[BatchRun]:
        count, spent, number, most = 0, 0.0, 0, _MOST_LOOKED_AT
        draws: list[Int64s] = []
        while live := self._live():
            row_bytes = max(self.feeds[source].row_bytes(self.row_bytes) for source in live)
            sources = self._draw(live, drawn + count, most) if len(self.feeds) > 1 else None
            costs = self._next_costs(live, sources, most)
            batches = self.most_batches(row_bytes * self._usual_rows(costs))
            cut = _native.budget_ends(costs, self.limit, self.batch_size, spent, count, batches)
            self._take(cut[0][-1] if cut[0] else len(costs), live, sources, draws)
            if not (ends := [count + end for end in cut[0]]):
                count, spent = count + len(costs), cut[1]
                continue
            yield self._run(ends, draws, number, row_bytes)
            number, drawn, count, spent, draws = number + len(ends), drawn + ends[-1], 0, 0.0, []
            most = min(max(4 * ends[-1], _FEWEST_LOOKED_AT), _MOST_LOOKED_AT)
        if count:
            yield self._run([count], draws, number, row_bytes, is_short=spent < self.limit)

    def _next_costs(
        self, live: list[int], sources: Int64s | None, most: int
    ) -> NDArray[np.float64]:
        if sources is None:
            return self.feeds[0].costs(self.costs, min(most, self.feeds[0].available()))
        costs = np.empty(len(sources))
        for source in live:
            own = sources == source
            costs[own] = self.feeds[source].costs(self.costs, int(np.count_nonzero(own)))
        return costs

    def _usual_rows(self, costs: NDArray[np.float64]) -> int:
        mean = float(costs[:_FEWEST_LOOKED_AT].mean())
        return max(int(min(self.limit / mean, self.batch_size)), 1) if mean else self.batch_size
