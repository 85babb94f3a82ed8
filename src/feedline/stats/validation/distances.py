"""How far apart two distributions are.

Where sketches leave doubt, a distance is the least that they allow, so that their error is never
taken for drift.
"""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from feedline.stats.results import Evidence
from feedline.stats.sketches import QuantileSketch
from feedline.stats.validation.findings import Bin
from feedline.stats.wording import label, number, share_change

_CATEGORY_BINS = 20
_QUANTILES = {"median": 0.5, "upper quartile": 0.75, "lower quartile": 0.25}


@dataclasses.dataclass(frozen=True)
class Distance:
    """The greatest difference between two shares, and bins that show it."""

    measure: str
    value: float
    change: str  # In words.
    bins: tuple[Bin, ...]
    # What is notable about rows that lie on the side that has grown.
    traits: tuple[str | bytes, ...] = ()


def widest_gap(baseline: QuantileSketch, current: QuantileSketch) -> tuple[float, float]:
    """The Kolmogorov-Smirnov distance, and the value at which it lies."""
    points = np.union1d(baseline.values, current.values)
    old_least, old_most = (bound / baseline.weight for bound in baseline.bounds(points))
    new_least, new_most = (bound / current.weight for bound in current.bounds(points))
    gaps = np.maximum(old_least - new_most, new_least - old_most)
    return max(float(gaps.max()), 0), float(points[gaps.argmax()])


def between_numbers(
    baseline: QuantileSketch, current: QuantileSketch, of: str = "", tick: float | None = None
) -> Distance:
    """`of` follows the word "median", where the numbers are not simply the values."""
    gap, point = widest_gap(baseline, current)
    # The bins are the baseline's tenths, closed on the right.
    cuts = np.unique(baseline.quantiles(np.arange(1, 10) / 10))
    if len(cuts) < 9:  # Ties have merged some, and the change may lie inside what is left.
        cuts = np.union1d(cuts, point)
    cuts = cuts[np.isfinite(cuts)]
    limits = np.nextafter(cuts, np.inf)
    shares = [
        np.diff(sketch.weight_below(limits), prepend=0, append=sketch.weight) / sketch.weight
        for sketch in (baseline, current)
    ]
    texts = [number(cut, tick) for cut in cuts.tolist()] if tick else _distinct_texts(cuts.tolist())
    edges = ["-inf", *texts, "inf"]
    labels = [f"({low}, {high}]" for low, high in itertools.pairwise(edges)]
    bins = tuple(map(Bin, labels, shares[0].tolist(), shares[1].tolist()))
    change = _moved_quantile(baseline, current, gap, of, tick) or share_change(
        f"{'lengths' if of == ' length' else 'values'} up to {number(point, tick)}",
        *(float(one.bounds(np.array([point]))[0][0]) / one.weight for one in (baseline, current)),
    )
    return Distance("Kolmogorov-Smirnov distance", gap, change, bins)


def between_categories(baseline: Evidence, current: Evidence) -> Distance:
    old, new = ValueShares(baseline), ValueShares(current)
    gaps = {
        value: max(old.least(value) - new.most(value), new.least(value) - old.most(value), 0)
        for value in old.counts | new.counts
    }
    top = sorted(gaps, key=gaps.__getitem__, reverse=True)[:_CATEGORY_BINS]
    bins = [Bin(label(value), old.least(value), new.least(value)) for value in top]
    rest = [max(1 - sum(map(side.least, top)), 0) for side in (old, new)]
    if max(rest) > 1e-9:
        bins.append(Bin("(others)", *rest))
    traits = tuple(value for value in top[:1] if new.least(value) > old.least(value))
    change = share_change(repr(label(top[0])), old.least(top[0]), new.least(top[0]))
    return Distance("L-infinity distance", gaps[top[0]], change, tuple(bins), traits)


def between_shares(name: str, baseline: float, current: float, trait: str) -> Distance:
    bins = Bin(name, baseline, current), Bin("(others)", 1 - baseline, 1 - current)
    traits = (trait,) if current > baseline else ()
    change = share_change(name, baseline, current)
    return Distance("difference in share", abs(current - baseline), change, bins, traits)


def jensen_shannon(bins: Sequence[Bin]) -> float:
    """The divergence in bits, from 0 to 1."""
    shares = np.array([(one.baseline, one.current) for one in bins]).clip(0)
    mixture = shares.mean(axis=1, keepdims=True)
    ratios = np.divide(shares, mixture, out=np.ones_like(shares), where=shares > 0)
    return float((shares * np.log2(ratios)).sum() / 2)


class ValueShares:
    """Bounds on the share that each value has of a feature's values."""

    def __init__(self, evidence: Evidence) -> None:
        self.counts = evidence.counts or {}
        self.total = evidence.statistics.tot_num_values
        self.error = evidence.statistics.count_error or 0
        # A TF Metadata file lists only the most frequent values.
        cut_short = len(self.counts) < (evidence.statistics.unique or 0)
        self.unlisted = min(self.counts.values()) if cut_short else 0

    def least(self, value: bytes) -> float:
        return self.counts.get(value, 0) / self.total

    def most(self, value: bytes) -> float:
        return (self.counts.get(value, self.unlisted) + self.error) / self.total


def _moved_quantile(
    old: QuantileSketch, new: QuantileSketch, gap: float, of: str, tick: float | None
) -> str | None:
    """Of the median if that shows most of the gap, or else of a quantile that does."""
    for name, fraction in _QUANTILES.items():
        ends = np.array([old.quantiles(fraction), new.quantiles(fraction)])
        moved = abs(old.bounds(ends)[0] / old.weight - new.bounds(ends)[0] / new.weight).max()
        before, now = (number(end, tick) for end in ends.tolist())
        if before != now and moved >= 0.45 * gap:
            return f"the {name}{of} went from {before} to {now}"
    return None


def _distinct_texts(numbers: list[float]) -> list[str]:
    """With as few digits as tell the numbers apart."""
    written = ([f"{number:.{digits}g}" for number in numbers] for digits in range(4, 18))
    return next(texts for texts in written if len(set(texts)) == len(numbers))
