"""Changes in numbers that have an order: a shift, another unit, another spread, and outliers."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from feedline.stats.results import Evidence
from feedline.stats.roles import MANY_VALUES
from feedline.stats.sketches import QuantileSketch
from feedline.stats.validation import distances
from feedline.stats.validation.chance import DailyShares
from feedline.stats.validation.findings import Anomaly, Suspicion, Verdict
from feedline.stats.validation.history import FeatureHistory
from feedline.stats.wording import number

# The Kolmogorov-Smirnov distance of a normal distribution that moves by 0.3 standard deviations.
_SHIFT = 0.12
# A heavy tail can move by this factor, and keep a distance as small as half of that.
_SCALE_FACTOR = 1.7
# A value with this share, usually 0, hides what happens to the rest.
_DOMINANT = 0.3
_SPREAD_FACTOR = 2
_OUTLIER_FACTOR = 5
_LEAST_OUTLIERS = 0.001


def changed_numbers(history: FeatureHistory) -> Iterator[Verdict]:
    """Every side must have numbers."""
    if _keeps_its_pace(history):
        return
    yield from _of_all(history, "")
    sketch = numbers_in(history.before)
    least, _ = sketch.shares_between(sketch.values, sketch.values)
    common = float(sketch.values[least.argmax()])
    if least.max() >= _DOMINANT and all(_is_counted(common, side) for side in history.sides):
        rows = history.now.filled
        history = _replaced(history, lambda side: _without(side, common))
        if not all(side.filled for side in history.sides):
            return
        for verdict in _of_all(history, f" of values other than {number(common)}"):
            if isinstance(verdict, Suspicion) and verdict.severity:
                severity = verdict.severity * math.sqrt(history.now.filled / rows)
                verdict = dataclasses.replace(verdict, severity=severity)
            yield verdict


def changed_lengths(history: FeatureHistory) -> Iterator[Verdict]:
    """Empty lists count as missing, so they are left out."""
    if all(side.lengths and side.lengths.weight for side in history.sides):
        history = _replaced(history, lambda side: _without(_as_lengths(side), 0))
        if all(side.filled for side in history.sides):
            yield from _shift(history, "lengths", " length")


def outliers(
    history: FeatureHistory, fences: Sequence[tuple[str, float]], of: str = ""
) -> Iterator[Verdict]:
    """Whether more values than before lie "below" or "above" each fence."""
    lows = np.array([np.nextafter(at, np.inf) if to == "above" else -np.inf for to, at in fences])
    highs = np.array([np.nextafter(at, -np.inf) if to == "below" else np.inf for to, at in fences])
    shares = history.shares(lambda side: numbers_in(side).shares_between(lows, highs))

    def describe(indices: list[int]) -> Anomaly:
        side, fence = fences[indices[0]]
        end, extreme = ("min", 0) if side == "below" else ("max", -1)
        subject = f"values {side} {history.text(fence)}{_among(of)}"
        anomaly = history.share_changed(subject, shares, indices[0], f"{end} value")
        reach = history.text(float(numbers_in(history.now).values[extreme]))
        return dataclasses.replace(anomaly, message=f"{anomaly.message}, and they reach {reach}")

    large = history.has_grown(shares, _OUTLIER_FACTOR) & (shares.new > _LEAST_OUTLIERS)
    yield from history.judge("values", shares, large, describe, specific=False)


def has_numbers(history: FeatureHistory) -> bool:
    return all(side.quantiles and side.quantiles.weight for side in history.sides)


def numbers_in(side: Evidence) -> QuantileSketch:
    assert side.quantiles
    return side.quantiles


def _keeps_its_pace(history: FeatureHistory) -> bool:
    """Whether the numbers climb or fall from each day to the next, and did today as usual."""
    if len(history.days) < 3:
        return False
    quartiles = np.array([numbers_in(side).quantiles([0.25, 0.5, 0.75]) for side in history.sides])
    steps = np.diff(quartiles, axis=0)
    pace = np.median(steps[:-1], axis=0)
    # A creep that is slight beside the spread stays within the usual range anyway.
    is_trend = (steps[:-1] * pace > 0).all() and abs(pace[1]) > np.ptp(quartiles[-2]) / 20
    return bool(is_trend and (abs(steps[-1] - pace) <= 2 * abs(pace)).all())


def _of_all(history: FeatureHistory, of: str) -> Iterator[Verdict]:
    yield from _shift(history, "values", of)
    yield from _spread(history, of)
    yield from outliers(history, _fences(numbers_in(history.before)), of)


def _shift(history: FeatureHistory, cause: str, of: str) -> Iterator[Verdict]:
    old, new = numbers_in(history.before), numbers_in(history.now)
    gap, point = distances.widest_gap(old, new)
    limit = history.large(_SHIFT)
    ratios = new.quantiles([0.5, 0.75]) / old.quantiles([0.5, 0.75])
    # Among small whole numbers, a quartile doubles by moving one step.
    if len(old.values) > MANY_VALUES and (abs(np.log(ratios)) > math.log(_SCALE_FACTOR)).all():
        limit /= 2
    # A slow trend lies far from the pooled days, but only a usual step from the last one.
    if gap <= limit + _bias(history.before, history.now) or _is_a_usual_step(history, limit):
        return
    limit += _bias(history.before, history.now)
    lows, highs = np.array([-np.inf]), np.array([point])
    shares = history.shares(lambda side: numbers_in(side).shares_between(lows, highs))

    def describe(_: list[int]) -> Anomaly:
        distance = distances.between_numbers(old, new, of)
        return history.anomaly(
            distance.change,
            measure=distance.measure,
            value=gap,
            threshold=limit,
            bins=distance.bins,
        )

    # The widest of many gaps was picked, which Kolmogorov's distribution allows for.
    picked = dataclasses.replace(history, chance=history.chance / 20)
    yield from picked.judge(cause, shares, True, describe, specific=False)


def _is_a_usual_step(history: FeatureHistory, limit: float) -> bool:
    pairs = itertools.pairwise(map(numbers_in, history.sides))
    *steps, step = (distances.widest_gap(*pair)[0] for pair in pairs)
    usual = float(np.median(steps)) if len(steps) > 1 else 0
    return step <= max(limit + _bias(*history.sides[-2:]), min(2 * usual, (1 + usual) / 2))


def _bias(old: Evidence, new: Evidence) -> float:
    """By about how much the widest gap of two samples exceeds that of their sources."""
    return math.sqrt(1 / old.filled + 1 / new.filled) / 2


def _spread(history: FeatureHistory, of: str) -> Iterator[Verdict]:
    """Both tails must move the same way, since a small shift takes from one what it gives."""
    low, high = numbers_in(history.before).quantiles([0.05, 0.95]).tolist()
    lows = np.array([-np.inf, np.nextafter(high, np.inf)])
    highs = np.array([np.nextafter(low, -np.inf), np.inf])
    tails = history.shares(lambda side: numbers_in(side).shares_between(lows, highs))
    least, most = (bound.sum(axis=1, keepdims=True) for bound in (tails.least, tails.most))
    shares = DailyShares(least, most, tails.rows)
    both = (tails.growth * np.sign(shares.growth) > math.log(_SPREAD_FACTOR) / 2).all()
    large = history.has_moved(shares, _SPREAD_FACTOR) & both
    subject = f"values outside {number(low)} to {number(high)}{_among(of)}"
    yield from history.judge(
        "values", shares, large, lambda _: history.share_changed(subject, shares, 0), specific=False
    )


def _among(of: str) -> str:
    return of.replace(" of values ", ", among those ") + "," * bool(of)


def _fences(sketch: QuantileSketch) -> list[tuple[str, float]]:
    """Points so far out in the tails that a modest shift of the whole brings little past them."""
    low, middle, high = sketch.quantiles([0.01, 0.5, 0.99]).tolist()
    fences = [("above", high + reach * (high - middle)) for reach in (4, 1)]
    fences += [("below", low - reach * (middle - low)) for reach in (4, 1)]
    if low >= 0:
        fences = [("below", 0.0), *fences, ("below", low / 4)]
    return [fence for fence in fences if math.isfinite(fence[1])] or [("above", math.inf)]


def _is_counted(value: float, side: Evidence) -> bool:
    """Whether its share is known well enough to take it out. Ten quantiles don't tell."""
    least, most = numbers_in(side).shares_between(np.array([value]), np.array([value]))
    return bool(most[0] - least[0] <= (1 - most[0]) / 50)


def _replaced(history: FeatureHistory, change: Callable[[Evidence], Evidence]) -> FeatureHistory:
    days = [day for day in map(change, history.days) if day.filled] or [change(history.before)]
    return dataclasses.replace(history, days=days, now=change(history.now))


def _as_lengths(side: Evidence) -> Evidence:
    statistics = dataclasses.replace(side.statistics, num_empty=0)
    return dataclasses.replace(side, statistics=statistics, quantiles=side.lengths, counts=None)


def _without(side: Evidence, value: float) -> Evidence:
    """As if the rows with that value had none."""
    rest = numbers_in(side).without(value)
    rows = math.ceil(side.filled * rest.weight / numbers_in(side).weight)
    statistics = dataclasses.replace(side.statistics, num_non_missing=rows, num_empty=0)
    return dataclasses.replace(side, statistics=statistics, quantiles=rest, counts=None)
