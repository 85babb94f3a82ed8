"""What can go wrong with values that move on by nature: ids, counters and parts of the calendar."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from feedline.stats.results import Evidence
from feedline.stats.roles import MANY_VALUES, calendar_end, is_even, width_of
from feedline.stats.sketches.distinct import KEPT_HASHES
from feedline.stats.times import DAY
from feedline.stats.validation import quantities
from feedline.stats.validation.clocks import Period
from feedline.stats.validation.findings import Anomaly, Suspicion, Verdict
from feedline.stats.validation.history import FeatureHistory, is_unusual
from feedline.stats.validation.quantities import numbers_in
from feedline.stats.wording import number

_DISTINCT_FACTOR = 2.5
_LEAST_DISTINCT = 20
# Four standard errors of a distinct count that is not exact.
_DISTINCT_ERROR = 0.045
_RANGE_FACTOR = 30
_FEW_IDS = 50


def distinct_values(history: FeatureHistory) -> Iterator[Verdict]:
    """Whether there are far fewer or far more than so many rows should have.

    Distinct values grow with the rows, and at most in proportion to them.
    """
    now, sizes = history.now, [day.statistics.tot_num_values for day in history.days]
    *days, new = (side.distinct or 0 for side in history.sides)
    if not new or not all(days):
        return
    scales = [now.statistics.tot_num_values / size for size in sizes]
    fewest = min(old * min(scale, 1) for old, scale in zip(days, scales, strict=True))
    most = max(old * max(scale, 1) for old, scale in zip(days, scales, strict=True))
    fell = _is_counted(now) and fewest >= max(_DISTINCT_FACTOR * new, _LEAST_DISTINCT)
    were_counted = all(map(_is_counted, history.days))
    rose = were_counted and new >= max(_DISTINCT_FACTOR * most, _LEAST_DISTINCT)
    if (fell or rose) and is_unusual(days, new, [1 / old for old in days]):
        old = sorted(days)[len(days) // 2]
        at_least = ["" if _is_counted(side) else "at least " for side in (history.days[0], now)]
        counts = f"from {at_least[0]}{old:,} to {at_least[1]}{new:,}"
        yield history.ratio_changed(
            "values",
            f"the number of distinct values went {counts}",
            "ratio to the expected number",
            new / (fewest if fell else most),
            _DISTINCT_FACTOR,
        )


def repeats(history: FeatureHistory) -> Iterator[Verdict]:
    """Whether ids that were all but unique now repeat, as when rows are delivered twice."""

    def repeated(side: Evidence, error: float = _DISTINCT_ERROR) -> tuple[float, float]:
        unique, values = side.statistics.unique or 0, side.statistics.tot_num_values
        doubt = error * (unique >= KEPT_HASHES) / (1 if side is history.now else 2)
        return max(1 - unique * (1 + doubt) / values, 0), max(1 - unique * (1 - doubt) / values, 0)

    if any(side.statistics.unique is None for side in history.sides):
        return
    shares = history.shares(repeated)
    # Ids that are drawn at random meet more often on a larger day.
    larger = max(shares.rows[-1] / shares.rows[:-1].mean(), 1)
    large = (shares.old < 0.1) & (
        shares.new > larger * shares.old + 2 * larger * shares.least[:-1].max() + 0.005
    )

    def describe(_: list[int]) -> Anomaly:
        found = history.shares(lambda side: repeated(side, 0))
        return history.share_changed("values that repeat an earlier one", found, 0)

    yield from history.judge("values", shares, large, describe)


def changed_numbering(history: FeatureHistory) -> Iterator[Verdict]:
    """Whether numbered ids have turned negative, or fill a range of quite another size."""
    yield from quantities.outliers(history, [("below", 0.0)])
    if min(side.distinct or 0 for side in history.sides) <= MANY_VALUES:
        return
    ratios = [_widening(day, history.now) for day in history.days]
    ratio = min(ratios, key=lambda one: abs(math.log(one)))
    if abs(math.log(ratio)) > math.log(_RANGE_FACTOR):
        ends = [numbers_in(side).quantiles([0.1, 0.9]) for side in history.sides[-2:]]
        was, now = (" to ".join(map(number, pair.tolist())) for pair in ends)
        message = f"most values lay from {was}, and now lie from {now}"
        yield history.ratio_changed("values", message, "ratio of ranges", ratio, _RANGE_FACTOR)


def restart(history: FeatureHistory) -> Iterator[Verdict]:
    """Whether a counter has begun again."""
    old, new = numbers_in(history.before).values, numbers_in(history.now).values
    width = width_of(history.now)
    if 0 <= new[0] <= width / 10 and old[0] > max(10 * new[0], width):
        message = f"it had reached {number(old[-1])}, and has started again from {number(new[0])}"
        yield Suspicion(history.anomaly(message), "values", 0.5)


def outside_the_calendar(history: FeatureHistory) -> Iterator[Verdict]:
    fences = [("above", calendar_end(history.before))]
    if numbers_in(history.before).values[0] >= 0:
        fences.append(("below", 0.0))
    yield from quantities.outliers(history, fences)


def carries_on(history: FeatureHistory, clock: Sequence[Period] | None) -> bool:
    """Whether integers that nothing has marked continue the baseline's, as ids and days do."""
    if history.now.statistics.type != "INT" or not quantities.has_numbers(history):
        return False
    last, now = history.days[-1], history.now
    old, new = numbers_in(last).values, numbers_in(now).values
    if len(new) == 1 and clock:
        # The baseline has a value for each of its days, and the data the next in turn.
        days = max(round(clock[-2].days), 1)
        later = round((clock[-1].middle - clock[-2].middle) / DAY - (days - 1) / 2)
        if len(old) == days and later and new[0] - old[-1] == later:
            return True
        in_a_week = min(old[0], new[0]) >= 0 and max(old[-1], new[0]) <= 7
        follows = days > 1 or (new[0] != old[0] and (new[0] - old[0] - later) % 7 == 0)
        return bool(in_a_week and len(old) == min(days, 7) and follows and clock[-1].days < 1.5)
    if min(len(old), len(new)) <= _FEW_IDS:
        return False
    if is_even(now) and len(new) > MANY_VALUES:
        is_later = numbers_in(now).quantiles(0.01) > numbers_in(last).quantiles(0.5)
        return bool(is_later and 1 / 2 < _widening(last, now) < 2)
    # Newer things have become the popular ones, while the range that they fill is as it was.
    (was, old_share), (top, new_share) = _favourite(last), _favourite(now)
    are_popular = min(old_share * len(old), new_share * len(new)) > 10 and new_share < 0.5
    has_faded = numbers_in(now).shares_between(np.array([was]), np.array([was]))[0] < old_share / 3
    are_newer = top > was and numbers_in(now).quantiles(0.1) > numbers_in(last).quantiles(0.1)
    return bool(are_popular and has_faded[0] and are_newer and 2 / 3 < _widening(last, now) < 1.5)


def _favourite(side: Evidence) -> tuple[float, float]:
    values = numbers_in(side).values
    shares, _ = numbers_in(side).shares_between(values, values)
    return float(values[shares.argmax()]), float(shares.max())


def _widening(old: Evidence, new: Evidence) -> float:
    """The factor by which the range has grown, beyond what the number of rows may explain."""
    ratio, rows = width_of(new) / (width_of(old) or math.nan), new.filled / old.filled
    return ratio / min(max(ratio, min(rows, 1)), max(rows, 1)) if 0 < ratio < math.inf else 1


def _is_counted(side: Evidence) -> bool:
    return side.statistics.unique is not None or side.statistics.rank_error == 0
