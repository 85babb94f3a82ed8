"""Checks one feature against the same feature in a baseline."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from feedline.schema.model import Comparator
from feedline.stats.results import Evidence, FeatureStatistics
from feedline.stats.summarize import label
from feedline.stats.validation import distances
from feedline.stats.validation.distances import Distance
from feedline.stats.validation.findings import Anomaly, Finding, Unjudged

# How often one check may take chance for a change. It is small because a run makes thousands.
_CHANCE = 1e-6
_MAX_CATEGORIES = 100


@dataclasses.dataclass(frozen=True)
class Comparison:
    kind: str  # "drift" or "skew"
    baseline: Evidence
    current: Evidence
    threshold: float | None
    min_rows: int

    def check(
        self, comparator: Comparator | None, *, whole: bool, has_domain: bool
    ) -> Iterator[Finding]:
        """The schema's `comparator` replaces the default test of the values.

        With a domain, it is the schema and not the baseline that says which values are known.
        """
        old, new = self.baseline.statistics, self.current.statistics
        if self.threshold is None and comparator is None:
            return
        if self.threshold is not None and min(_rows(old), _rows(new)) >= self.min_rows:
            found = list(self._judge(self._presence(), _rows(old), _rows(new)))
            yield from found or (self._absence() if whole else ())
        sizes = _filled(old), _filled(new)
        if min(sizes) < self.min_rows:
            if comparator or max(sizes) >= self.min_rows:
                yield Unjudged(too_small(*sizes))
            return
        values = self._values()
        if comparator and values:
            yield from self._as_asked(comparator, values)
        elif comparator:
            yield Unjudged("the two sides have no values of one type to compare")
        if self.threshold is None:
            return
        for distance in self._shapes():
            yield from self._judge(distance, *sizes)
        # Time moves on, which is no fault of the data.
        if values and not comparator and "time" not in (self.baseline.mark, self.current.mark):
            found = list(self._judge(values, *sizes))
            if not any(isinstance(finding, Anomaly) for finding in found):
                new_values = self._new_values(values) if whole and not has_domain else ()
                found = list(self._constant(values)) or list(new_values) or found
            yield from found

    def _values(self) -> Distance | None:
        old, new = self.baseline, self.current
        if old.counts and new.counts:
            return distances.between_categories(old, new)
        if old.quantiles and new.quantiles and old.quantiles.weight and new.quantiles.weight:
            return distances.between_numbers(old.quantiles, new.quantiles, "values")
        return None

    def _presence(self) -> Distance:
        old, new = self.baseline.statistics, self.current.statistics
        shares = 1 - _filled(old) / _rows(old), 1 - _filled(new) / _rows(new)
        return distances.between_shares("rows without a value", *shares, "missing")

    def _shapes(self) -> Iterator[Distance]:
        old, new = self.baseline.statistics, self.current.statistics
        if old.num_nan is not None and new.num_nan is not None and (old.num_nan or new.num_nan):
            shares = old.num_nan / old.tot_num_values, new.num_nan / new.tot_num_values
            yield distances.between_shares("NaN", *shares, "NaN")
        longest = max(old.max_num_values or 0, new.max_num_values or 0)
        if longest > 1 and self.baseline.lengths and self.current.lengths:
            yield distances.between_numbers(self.baseline.lengths, self.current.lengths, "lengths")

    def _judge(self, distance: Distance, old_rows: int, new_rows: int) -> Iterator[Finding]:
        if self.threshold is None or distance.value <= self.threshold:
            return
        noise = math.sqrt(math.log(2 / _CHANCE) / 2 * (1 / old_rows + 1 / new_rows))
        if distance.value > noise:
            yield self._exceeded(distance, self.threshold, (old_rows, new_rows))
        else:
            found = f"its {distance.measure} of {distance.value:.2f} could be chance"
            yield Unjudged(f"{too_small(old_rows, new_rows)}; {found}")

    def _as_asked(self, comparator: Comparator, values: Distance) -> Iterator[Anomaly]:
        # Of numbers, the Kolmogorov-Smirnov distance is the infinity norm.
        if (norm := comparator.infinity_norm) and values.value > norm.threshold:
            yield self._exceeded(values, norm.threshold)
        if limit := comparator.jensen_shannon_divergence:
            divergence = distances.jensen_shannon(values.bins)
            if divergence > limit.threshold:
                measure = "Jensen-Shannon divergence"
                yield self._exceeded(
                    dataclasses.replace(values, measure=measure, value=divergence), limit.threshold
                )

    def _exceeded(
        self, distance: Distance, threshold: float, sizes: tuple[int, int] | None = None
    ) -> Anomaly:
        found = f"the {distance.measure} is {distance.value:.3g}, above {threshold:g}"
        anomaly = self._anomaly(f"{distance.where} has changed: {found}", distance, sizes)
        return dataclasses.replace(anomaly, threshold=threshold)

    def _anomaly(
        self, message: str, distance: Distance, sizes: tuple[int, int] | None = None
    ) -> Anomaly:
        sizes = sizes or (_filled(self.baseline.statistics), _filled(self.current.statistics))
        return Anomaly(
            self.kind,
            message,
            measure=distance.measure,
            value=distance.value,
            bins=distance.bins,
            sample_sizes={"baseline": sizes[0], "current": sizes[1]},
            positions=self.current.rows_with(*distance.traits),
        )

    # The next three catch faults that move too small a share for a distance to show them.

    def _absence(self) -> Iterator[Anomaly]:
        """Whether the feature is gone from a stretch of the data, such as one file."""
        old, new = self.baseline, self.current
        if old.absence is None or not new.absence:
            return
        share = _filled(old.statistics) / _rows(old.statistics)
        if _unlikely(share, new.absence) and not _unlikely(share, old.absence):
            message = (
                f"missing in {new.absence:,} rows on end, though {share:.0%} of the baseline has it"
            )
            distance = dataclasses.replace(self._presence(), traits=("absence",))
            yield self._anomaly(message, distance, (_rows(old.statistics), _rows(new.statistics)))

    def _constant(self, values: Distance) -> Iterator[Anomaly]:
        new = self.current.statistics
        constant = new.unique == 1 or (new.min is not None and new.min == new.max)
        if constant and self._beyond_chance(values.value, _filled(new)):
            value = new.min if new.min is not None else new.top_values[0].value
            yield self._anomaly(f"every value is {value!r}, unlike in the baseline", values)

    def _new_values(self, values: Distance) -> Iterator[Anomaly]:
        old, new = _categories(self.baseline), _categories(self.current)
        if not old or not new or len(old) > _MAX_CATEGORIES:
            return
        total, rows = sum(new.values()), _filled(self.baseline.statistics)
        fresh = [
            value
            for value in new
            if value not in old and self._beyond_chance(new[value] / total, rows)
        ]
        if fresh:
            shown = ", ".join(f"{label(value)!r} ({new[value] / total:.2%})" for value in fresh[:5])
            distance = dataclasses.replace(values, traits=tuple(fresh[:5]))
            yield self._anomaly(f"has values that the baseline lacks: {shown}", distance)

    def _beyond_chance(self, share: float, rows_without: int) -> bool:
        """Whether a share of one side's rows could hardly have all missed the other side."""
        both = _filled(self.baseline.statistics) + _filled(self.current.statistics)
        return _unlikely(rows_without / both, share * (both - rows_without))


def too_small(baseline: int, current: int) -> str:
    return f"too small to judge, with {current:,} rows against {baseline:,} in the baseline"


def _unlikely(probability: float, trials: float) -> bool:
    """Whether it is beyond chance that none of the trials succeeds."""
    return bool((1 - probability) ** trials < _CHANCE**2)


def _rows(statistics: FeatureStatistics) -> int:
    return int(statistics.num_non_missing + statistics.num_missing)


def _filled(statistics: FeatureStatistics) -> int:
    """The rows that hold a value."""
    return int(statistics.num_non_missing) - (statistics.num_empty or 0)


def _categories(evidence: Evidence) -> dict[bytes, float] | None:
    """Every distinct string or integer with its count, if all are known."""
    if evidence.counts:
        return evidence.counts if len(evidence.counts) == evidence.statistics.unique else None
    sketch = evidence.quantiles
    if sketch and evidence.statistics.type == "INT" and evidence.statistics.rank_error == 0:
        counts = np.diff(sketch.bounds(sketch.values)[0], prepend=0).tolist()
        return {b"%d" % value: count for value, count in zip(sketch.values, counts, strict=True)}
    return None
