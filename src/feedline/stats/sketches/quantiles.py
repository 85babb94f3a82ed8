"""Quantiles and histograms with a guaranteed error, after Greenwald and Khanna."""

import dataclasses
import math
from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from feedline import _native
from feedline.core.errors import SpecError

Floats = NDArray[np.float64]


class Bucket(NamedTuple):
    low_value: float
    high_value: float
    sample_count: float


@dataclasses.dataclass(slots=True)
class QuantileSketch:
    """Some of the values, each with bounds on its rank. NaN is left out; infinities count.

    It is exact up to 1,024 distinct values. Beyond that, a quantile's rank is off by at most the
    share `rank_error` of the total weight, on any data and after any merges.
    """

    rank_error: float = 0.0025
    count: int = 0
    # Rows of (value, most weight below it, least weight up to and on it), as float64.
    summary: bytes = dataclasses.field(default=b"", repr=False)

    def __post_init__(self) -> None:
        if not (isinstance(self.rank_error, Real) and 0 < self.rank_error < 1):
            raise SpecError(f"rank_error must lie between 0 and 1; got {self.rank_error!r}")
        if len(self.summary) % 24:
            raise SpecError("the summary of a quantile sketch is cut short")

    @classmethod
    def from_buckets(cls, buckets: Sequence[Bucket]) -> "QuantileSketch":
        """What a quantile histogram says about the values that it was made from."""
        edges = np.array([buckets[0].low_value, *(bucket.high_value for bucket in buckets)])
        ranks = np.cumsum([0.0, *(bucket.sample_count for bucket in buckets)])
        values = np.unique(edges)
        first, after = np.searchsorted(edges, values), np.searchsorted(edges, values, "right")
        summary = np.stack([values, ranks[first], ranks[after - 1]], axis=1)
        return cls(count=round(ranks[-1]), summary=summary.tobytes())

    def add(self, values: ArrayLike, weights: ArrayLike | None = None) -> None:
        numbers = np.array(values, np.float64)
        if weights is None:
            numbers.sort()
            self.add_sorted(numbers[: numbers.searchsorted(np.nan)])
            return
        given = np.asarray(weights, np.float64)
        counted = np.flatnonzero((given > 0) & ~np.isnan(numbers))
        order = counted[np.argsort(numbers[counted])]
        self.add_sorted(numbers[order], given[order])

    def add_sorted(self, values: Floats, weights: Floats | None = None) -> None:
        """Takes ascending values without NaN, and weights above 0."""
        self._absorb(len(values), _native.summarize_sorted(values, weights, self._gap(len(values))))

    def merge(self, other: "QuantileSketch") -> None:
        self.rank_error = max(self.rank_error, other.rank_error)
        self._absorb(other.count, other.summary)

    def _absorb(self, count: int, summary: bytes) -> None:
        self.count += count
        if self.summary and summary:
            summary = _native.merge_summaries(self.summary, summary, self._gap(self.count))
        self.summary = summary or self.summary

    def _gap(self, count: int) -> float:
        # The allowance nears its limit as the count grows. Every merge thus gains some room to
        # drop entries in, which keeps the summary small without ever passing the limit.
        doublings = math.log2(1 + count / 1024)
        return 2 * self.rank_error * doublings / (doublings + 10)

    def _columns(self) -> Floats:
        return np.frombuffer(self.summary, np.float64).reshape(-1, 3).T

    @property
    def values(self) -> Floats:
        """The values that the sketch has kept, ascending."""
        return np.asarray(self._columns()[0])

    @property
    def weight(self) -> float:
        return float(self._columns()[2, -1]) if self.summary else 0.0

    @property
    def error(self) -> float:
        """The bound on the error in rank that holds for this data: 0 while the sketch is exact."""
        _, below, through = self._columns()
        return float((below[1:] - through[:-1]).max(initial=0)) / 2 / (self.weight or 1)

    def quantiles(self, fractions: ArrayLike) -> Floats:
        """For each fraction, the first value whose running weight exceeds that share of all."""
        targets = np.asarray(fractions, np.float64) * self.weight
        if not self.summary:
            return np.full(targets.shape, np.nan)
        values, below, through = self._columns()
        reach = np.append((through[:-1] + below[1:]) / 2, np.inf)
        return np.asarray(values[np.searchsorted(reach, targets, "right")])

    def bounds(self, points: Floats) -> tuple[Floats, Floats]:
        """The least and the most weight that can lie on or below each point."""
        values, below, through = self._columns()
        after = np.searchsorted(values, points, "right")
        return np.concatenate([[0], through])[after], np.concatenate([below, [self.weight]])[after]

    def shares_between(self, lows: Floats, highs: Floats) -> tuple[Floats, Floats]:
        """The least and the most share of the weight that can lie in each closed range."""
        least, most = self.bounds(highs)
        least_below, most_below = self.bounds(np.nextafter(lows, -np.inf))
        least_below[lows == -np.inf] = most_below[lows == -np.inf] = 0
        return (least - most_below).clip(0) / self.weight, (most - least_below) / self.weight

    def without(self, value: float) -> "QuantileSketch":
        """The sketch without the weight that is sure to lie on this value."""
        values, below, through = self._columns().copy()
        at = values == value
        held = float((through - below)[at].clip(0).sum())
        below[values > value] -= held
        through[values >= value] -= held
        # The entry stays only where its bounds still tell something.
        at &= through == np.append(0, through[:-1])
        summary = np.stack([values, below, through], axis=1)[~at].tobytes()
        return QuantileSketch(self.rank_error, max(round(self.count - held), 0), summary)

    def weight_below(self, points: ArrayLike) -> Floats:
        """An estimate for each point, off by at most twice the error in rank."""
        values, below, through = self._columns()
        middle = (below + through) / 2
        after = np.searchsorted(values, points)
        start = np.append(0, np.maximum(through, middle))[after]
        end = np.append(np.minimum(below, middle), self.weight)[after]
        edges = np.concatenate([[-np.inf], values, [np.inf]])
        with np.errstate(all="ignore"):
            along = (points - edges[after]) / (edges[after + 1] - edges[after])
        return np.asarray(start + np.nan_to_num(along, nan=1.0) * (end - start))

    def quantile_histogram(self, buckets: int = 10) -> tuple[Bucket, ...]:
        """Buckets of equal weight from the least value to the greatest."""
        if not self.summary:
            return ()
        edges = self.quantiles(np.arange(buckets + 1) / buckets).tolist()
        return tuple(map(Bucket, edges, edges[1:], [self.weight / buckets] * buckets))

    def histogram(self, buckets: int = 10) -> tuple[Bucket, ...]:
        """Buckets of equal width between the finite extremes, and one for each infinity."""
        finite = self.values[np.isfinite(self.values)]
        edges = finite[:1].repeat(2)
        if len(finite) > 1:
            edges = np.linspace(finite[0] / 2, finite[-1] / 2, buckets + 1) * 2  # Can't overflow.
        lows, highs = edges[:-1].tolist(), edges[1:].tolist()
        if -np.inf in self.values[:1]:
            lows, highs = [-math.inf, *lows], [-math.inf, *highs]
        if np.inf in self.values[-1:]:
            lows, highs = [*lows, math.inf], [*highs, math.inf]
        counts = np.diff(self.weight_below(np.array(lows)), append=self.weight)
        return tuple(map(Bucket, lows, highs, counts.tolist()))
