"""Whether the number of rows has fallen or risen."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from feedline.stats.validation.chance import critical_z
from feedline.stats.validation.clocks import Period
from feedline.stats.validation.findings import Anomaly, Suspicion, Unjudged, Verdict
from feedline.stats.validation.history import WEEK, is_unusual, ratio_severity

_FACTOR = 1.8
_WEEK_FACTOR = 1.5
_CHANCE = 1e-6
# A single baseline that is smaller than this, and that no times set apart, may well be a sample.
_LEAST_ROWS = 10_000


def changed_volume(
    rows: Sequence[int], passes: Sequence[int], clock: Sequence[Period] | None, *, are_days: bool
) -> Iterator[Verdict]:
    """Takes the rows of each day of the baseline and then of the data, and their merged passes.

    A baseline may hold many days, by its times or by its passes. It is an anomaly only if both the
    total and the rows a day have changed.
    """
    spans = [max(round(period.days), 1) for period in clock] if clock else passes
    daily = [size / span for size, span in zip(rows, spans, strict=True)]
    weekday = _same_weekday(clock)
    if not (_limit_passed(rows, weekday) and (limit := _limit_passed(daily, weekday))):
        return
    old = float(np.median([daily[i] for i in weekday] or daily[:-1]))
    subject = "number of rows" + (" a day" if clock else " in each part") * (daily != list(rows))
    message = f"the {subject} went from {old:,.0f} to {daily[-1]:,.0f}"
    if not (are_days or rows[0] >= _LEAST_ROWS or (clock and _follows(clock))):
        remedy = "Give the baseline as a list of days to have that checked"
        yield Unjudged(f"{message}, but one of them may be a sample. {remedy}")
        return
    ratio = daily[-1] / old
    anomaly = Anomaly(
        "size",
        message + ", against the same weekday" * bool(weekday),
        measure="ratio of rows",
        value=ratio,
        threshold=limit if ratio > 1 else 1 / limit,
        sample_sizes={"baseline": sum(rows[:-1]), "current": rows[-1]},
    )
    yield Suspicion(anomaly, "size", ratio_severity(ratio))


def _follows(clock: Sequence[Period]) -> bool:
    """Whether the data is a day, or another stretch of time than the baseline."""
    return clock[-1].days < 1.5 or not clock[0].start <= clock[-1].middle <= clock[0].end


def _same_weekday(clock: Sequence[Period] | None) -> list[int]:
    if not clock or len(clock) <= WEEK or any(period.days > 1.5 for period in clock):
        return []
    apart = [clock[-1].days_after(day) for day in clock[:-1]]
    return [i for i, days in enumerate(apart) if days and not days % WEEK]


def _limit_passed(sizes: Sequence[float], weekday: list[int]) -> float | None:
    """The factor that the change exceeds, if it is one."""
    *days, new = sizes

    def differs(old: float, factor: float) -> bool:
        sure = abs(new - old) > critical_z(_CHANCE) * math.sqrt(new + old)
        return sure and abs(math.log(new / old)) > math.log(factor)

    factor = _WEEK_FACTOR if len(days) >= WEEK else _FACTOR
    usual = float(np.median([days[i] for i in weekday] or days))
    if differs(usual, factor) and is_unusual(days, new, [1 / day for day in days]):
        return factor
    # Half of a Tuesday may be a normal Sunday.
    step = math.exp(4 * np.median(abs(np.diff(np.log(days))))) if weekday else math.inf
    return max(step, _FACTOR) if differs(usual, max(step, _FACTOR)) else None
