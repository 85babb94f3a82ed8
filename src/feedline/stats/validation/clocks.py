"""What can go wrong with times, and what they tell about the days that are compared."""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np

from feedline.stats.results import Evidence
from feedline.stats.times import DAY, tick_of
from feedline.stats.validation.findings import Anomaly, Suspicion, Verdict
from feedline.stats.validation.history import FeatureHistory, is_unusual
from feedline.stats.validation.quantities import numbers_in
from feedline.stats.wording import number

_YEAR = 365 * DAY
_SHORT_DAY = 0.7


@dataclasses.dataclass(frozen=True)
class Period:
    """When the rows of some data lie, in seconds since 1970. Stragglers are left out."""

    start: float
    end: float

    @classmethod
    def of(cls, side: Evidence, tick: float | None = None) -> "Period | None":
        tick = tick or tick_of(side)
        if not tick or not side.quantiles or not side.quantiles.weight:
            return None
        start, end = (side.quantiles.quantiles([0.02, 0.98]) * tick).tolist()
        if not math.isfinite(end - start):
            return None
        if start % DAY == end % DAY == 0:  # Dates.
            return cls(start, end + DAY)
        return cls(start - (end - start) / 48, end + (end - start) / 48)

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2

    @property
    def days(self) -> float:
        return (self.end - self.start) / DAY

    def days_after(self, other: "Period") -> int:
        return round((self.middle - other.middle) / DAY)


def clock_of(times: Sequence[Sequence[Evidence]]) -> list[Period] | None:
    """The period of each side, given every time column's evidence on each side.

    The column that spans least is taken for the time of the events.
    """
    found = [[one for side in sides if (one := Period.of(side))] for sides in times]
    complete = [one for one, sides in zip(found, times, strict=True) if len(one) == len(sides)]
    return min(complete, key=lambda periods: periods[0].days, default=None)


def changed_times(history: FeatureHistory, *, whole: bool) -> Iterator[Verdict]:
    found = [
        Period.of(side, tick_of(side) if side.time_type else history.tick) for side in history.sides
    ]
    periods = [period for period in found if period]
    if not history.tick or len(periods) < len(found):
        return
    if jumps := list(_jump(history, periods)):
        yield from jumps
        return
    yield from _stragglers(history, periods)
    if whole and history.kind == "drift":
        yield from _repeated_day(history, periods)
        yield from _short_day(history, periods)


def _median(side: Evidence) -> float:
    return float(numbers_in(side).quantiles(0.5))


def _jump(history: FeatureHistory, periods: list[Period]) -> Iterator[Verdict]:
    """Whether time has gone far back or implausibly far ahead, as it does in another unit."""
    start, end = min(day.start for day in periods[:-1]), max(day.end for day in periods[:-1])
    tick, own_tick, median = history.tick or 1, tick_of(history.now), _median(history.now)
    if history.now.time_type and own_tick != tick:
        types = history.before.time_type or "numbers", history.now.time_type
        message = f"the type went from {types[0]} to {types[1]}"
    elif not start - max(end - start, 0.8 * _YEAR) < median * tick < end + 10 * _YEAR:
        old = history.text(_median(history.days[-1]))
        message = f"the median went from {old} to {history.text(median)}"
        if own_tick and own_tick != tick:
            message += f", which is {number(median, own_tick)} in another unit"
    else:
        return
    yield Suspicion(history.anomaly(message), "values", 1)


def _stragglers(history: FeatureHistory, periods: list[Period]) -> Iterator[Verdict]:
    """Whether more times than before lie far from the others of their day."""
    tick = history.tick or 1
    reach = max(2 * DAY * max(period.days for period in periods[:-1]), 30 * DAY) / tick

    def far(side: Evidence) -> tuple[object, object]:
        lows = np.array([-np.inf, _median(side) + reach])
        return numbers_in(side).shares_between(lows, np.array([_median(side) - reach, np.inf]))

    def describe(indices: list[int]) -> Anomaly:
        word, end, place = (("before", "min", 0), ("after", "max", -1))[indices[0]]
        subject = f"times over {reach * tick / DAY:,.0f} days {word} the median"
        anomaly = history.share_changed(subject, shares, indices[0], f"{end} value")
        extreme = history.text(float(numbers_in(history.now).values[place]))
        return dataclasses.replace(anomaly, message=f"{anomaly.message}, and they reach {extreme}")

    shares = history.shares(far)
    yield from history.judge("values", shares, history.has_grown(shares, 5), describe)


def _repeated_day(history: FeatureHistory, periods: list[Period]) -> Iterator[Verdict]:
    """Only several days that follow one another show that time should have moved on."""
    *days, now = periods

    def overlap(one: Period, other: Period) -> bool:
        return one.start <= other.middle <= one.end

    overlaps = sum(overlap(one, other) for one in days for other in days)
    apart = len(days) > 2 and overlaps == len(days)  # Each overlaps only itself.
    if apart and any(overlap(day, now) and overlap(now, day) for day in days):
        median = history.text(_median(history.now))
        message = f"time has not moved on: its median, {median}, lies within a day of the baseline"
        yield Suspicion(history.anomaly(message), "period", 0.5)


def _short_day(history: FeatureHistory, periods: list[Period]) -> Iterator[Verdict]:
    *days, new = (period.days for period in periods)
    if 0 < new < _SHORT_DAY * min(days) and all(0.75 < day < 1.1 for day in days):
        rows = [1 / day.filled for day in history.days]
        if history.now.filled >= 100 and is_unusual(days, new, rows):
            old = float(np.median(days))
            message = f"the hours that it covers went from {24 * old:.0f} to {24 * new:.2g}"
            factor = 1 / _SHORT_DAY
            yield history.ratio_changed("period", message, "ratio of hours", new / old, factor)
