"""One feature in the data and on each day of the baseline."""

import collections
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from feedline.stats.results import Evidence
from feedline.stats.sketches import QuantileSketch
from feedline.stats.sketches.quantiles import Floats
from feedline.stats.times import tick_of
from feedline.stats.validation.chance import DailyShares, critical_z, severity, usual_range
from feedline.stats.validation.findings import Anomaly, Bin, Suspicion, Unjudged, Verdict
from feedline.stats.wording import label, number, share_change

# A baseline with a whole week in it has shown the usual movement, and is held to it more closely.
WEEK = 7
# A large change with this z-score is no anomaly, but is worth a mention.
_DOUBTFUL_Z = 3.5

Bounds = Callable[[Evidence], tuple[Any, Any]]


@dataclasses.dataclass(frozen=True)
class FeatureHistory:
    kind: str  # "drift" or "skew"
    days: Sequence[Evidence]
    now: Evidence
    chance: float  # How often one check may take chance for a change.
    is_time: bool = False

    @functools.cached_property
    def before(self) -> Evidence:
        return pooled(self.days)

    @property
    def sides(self) -> list[Evidence]:
        return [*self.days, self.now]

    @functools.cached_property
    def tick(self) -> float | None:
        return tick_of(self.before) if self.is_time else None

    def text(self, value: bytes | float) -> str:
        return repr(label(value)[:80]) if isinstance(value, bytes) else number(value, self.tick)

    def large(self, size: float) -> float:
        """The size from which a change is large. `size` is that for a baseline of one day."""
        return size * (0.7 if len(self.days) >= WEEK else 1)

    def shares(
        self, bounds: Bounds, rows: Callable[[Evidence], float] | None = None
    ) -> DailyShares:
        """The values in a row depend on each other, so by default it is rows that are counted."""
        least, most = zip(*map(bounds, self.sides), strict=True)
        sizes = [rows(side) if rows else side.filled for side in self.sides]
        table = [np.array(bound, float).reshape(len(sizes), -1) for bound in (least, most)]
        return DailyShares(table[0], table[1], np.maximum(sizes, 1.0))

    def has_grown(self, shares: DailyShares, factor: float) -> Any:
        return shares.growth > self.large(math.log(factor))

    def has_moved(self, shares: DailyShares, factor: float) -> Any:
        """Whether each share, or the rest, has grown or shrunk by the factor."""
        growth = np.maximum(abs(shares.growth), abs(shares.complement.growth))
        return growth > self.large(math.log(factor))

    def judge(
        self,
        cause: str,
        shares: DailyShares,
        large: Any,
        describe: Callable[[list[int]], Anomaly],
        *,
        specific: bool = True,
    ) -> Iterator[Verdict]:
        """Reports the shares whose change is `large`, unusual, and beyond chance.

        `describe` gets their indices, the worst first.
        """
        if not np.any(large):
            return
        needed = critical_z(self.chance / len(shares.old))
        suspects = np.flatnonzero(
            large & shares.unusual & (shares.z > min(needed, _DOUBTFUL_Z))
        ).tolist()
        sizes = {i: severity(shares.old[i], shares.new[i]) for i in suspects}
        ranked = sorted(suspects, key=lambda i: (-round(sizes[i], 6), shares.old[i]))
        if sure := [i for i in ranked if shares.z[i] > needed]:
            anomaly = describe(sure)
            if anomaly.measure is None:
                z = float(shares.z[sure[0]])
                anomaly = dataclasses.replace(anomaly, measure="z-score", value=z, threshold=needed)
            yield Suspicion(anomaly, cause, sizes[sure[0]], specific)
        elif ranked:
            yield Unjudged(f"{describe(ranked[:1]).message}, but that could be chance")

    def share_changed(
        self, subject: str, shares: DailyShares, index: int, *traits: str | bytes
    ) -> Anomaly:
        old, new = shares.estimates(index)
        anomaly = self.anomaly(
            share_change(subject, old, new),
            bins=(Bin(subject, old, new), Bin("(others)", 1 - old, 1 - new)),
            positions=self.now.rows_with(*traits) if new > old else (),
        )
        sizes = {"baseline": round(shares.rows[:-1].sum()), "current": round(shares.rows[-1])}
        return dataclasses.replace(anomaly, sample_sizes=sizes)

    def anomaly(self, message: str, **fields: Any) -> Anomaly:
        sizes = {"baseline": self.before.filled, "current": self.now.filled}
        return Anomaly(self.kind, message, sample_sizes=sizes, **fields)

    def ratio_changed(
        self, cause: str, message: str, measure: str, ratio: float, factor: float, **fields: Any
    ) -> Suspicion:
        limit = factor if ratio > 1 else 1 / factor
        anomaly = self.anomaly(message, measure=measure, value=ratio, threshold=limit, **fields)
        return Suspicion(anomaly, cause, ratio_severity(ratio), specific=False)


def ratio_severity(ratio: float) -> float:
    """As if a share that was all had fallen by that factor."""
    return severity(1, min(ratio, 1 / ratio) if ratio else 0)


def is_unusual(days: Sequence[float], now: float, variances: Sequence[float] | Floats) -> bool:
    """Whether a positive amount lies outside the days' range. `variances` are of its logarithm."""
    low, high, _ = usual_range(np.log(np.array(days, float)), np.array(variances, float))
    return not low <= math.log(now) <= high


def exact(share: Any) -> tuple[Any, Any]:
    return share, share


def pooled(days: Sequence[Evidence]) -> Evidence:
    """As much of the days' merged statistics as is compared. TF Metadata's can be pooled too."""
    if len(days) == 1:
        return days[0]
    held = [day for day in days if day.statistics.tot_num_values] or list(days)

    def combined(combine: Any, some: Sequence[Evidence], *names: str) -> dict[str, Any]:
        values = {name: [getattr(day.statistics, name) for day in some] for name in names}
        return {name: None if None in one else combine(one) for name, one in values.items()}

    counts: collections.Counter[bytes] = collections.Counter()
    for day in held:
        counts.update(day.counts or {})
    has_counts = all(day.counts is not None for day in held)
    quantiles = _merged([day.quantiles for day in held])
    fields = combined(sum, days, "num_non_missing", "num_missing", "tot_num_values", "num_empty")
    fields |= combined(sum, held, "num_nan", "num_zeros", "count_error")
    fields |= combined(max, held, "max", "max_num_values", "unique", "rank_error")
    fields |= combined(min, held, "min")
    if has_counts:
        fields["unique"] = max(fields["unique"] or 0, len(counts))
    if quantiles and fields["rank_error"] is not None:
        fields["rank_error"] = quantiles.error
    absences = [day.absence for day in days if day.absence is not None]
    return dataclasses.replace(
        held[-1],
        statistics=dataclasses.replace(held[-1].statistics, **fields),
        quantiles=quantiles,
        lengths=_merged([day.lengths for day in held]),
        counts=dict(counts.most_common()) if has_counts else None,
        absence=max(absences, default=None),
        holders=None,
    )


def _merged(sketches: list[QuantileSketch | None]) -> QuantileSketch | None:
    merged = QuantileSketch()
    for sketch in sketches:
        if sketch is None:
            return None
        merged.merge(sketch)
    return merged
