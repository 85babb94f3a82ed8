"""Changes in the shares of single values: rates, categories, sentinels and placeholders."""

import dataclasses
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from feedline.stats.results import Evidence
from feedline.stats.roles import MANY_VALUES
from feedline.stats.sketches.quantiles import Floats
from feedline.stats.validation.chance import OUTSIDE, DailyShares
from feedline.stats.validation.distances import ValueShares
from feedline.stats.validation.findings import Anomaly, Bin, Verdict
from feedline.stats.validation.history import FeatureHistory
from feedline.stats.validation.quantities import has_numbers, numbers_in
from feedline.stats.validation.rates import RATE_FACTOR, SHARE_GAP
from feedline.stats.wording import listed, percent, share_change

# The more values a feature has, the more one of them may move, and the more it must hold to count.
_CATEGORY_FACTOR, _LEAST_CATEGORY = 1.75, 0.001
_SURGE_FACTOR, _LEAST_SURGE = 3, 0.005
# A value must move this many times as far as the feature's other values do.
_PEER_REACH = 5
_LEAST_PEERS = 8
_FREQUENT = 10
# Such a value is suspect in itself, so it takes less evidence.
_PLACEHOLDER_ODDS = 50
_SHOWN_BINS = 12
_PLACEHOLDER = re.compile(
    rb"|0|-1|-9{2,}|-?214748364[78]|null|none|nan|n/?a|unknown|undefined|[0-]{8,}", re.IGNORECASE
)


def changed_values(history: FeatureHistory, *, ordered: bool) -> Iterator[Verdict]:
    """Whether some value has appeared, vanished, or moved as the others have not."""
    values = _candidates(history)
    if not values:
        return
    shares = _shares_of(history, values)
    distinct = max(day.distinct or 0 for day in history.days)
    held = np.maximum(shares.old, shares.new)
    fresh = _never_seen(shares) | (shares.most[-1] == 0)
    if distinct <= 2:
        large = history.has_moved(shares, RATE_FACTOR)
    elif distinct <= MANY_VALUES:
        large = history.has_moved(shares, _CATEGORY_FACTOR) & (fresh | (held > _LEAST_CATEGORY))
        large &= _unlike_peers(shares) | (fresh & (held > 0.1))
        if ordered:
            large &= fresh | _unlike_neighbours(shares, history.large(math.log(RATE_FACTOR)))
    else:
        large = history.has_moved(shares, _SURGE_FACTOR) & _unlike_peers(shares)
        large |= history.has_moved(shares, _CATEGORY_FACTOR) & _are_placeholders(values)
        large &= held > _LEAST_SURGE
    # A value that most rows have is a default, and the rest is a rate.
    large |= (shares.old > 0.5) & history.has_moved(shares, RATE_FACTOR)
    if not ordered or distinct <= 2:
        large |= abs(shares.new - shares.old) > history.large(SHARE_GAP)
    if large.any():
        yield from _judged(history, values, shares, large & (held > 2 * _turnover(shares)))


def vanished_values(history: FeatureHistory) -> Iterator[Verdict]:
    if values := _candidates(history):
        shares = _shares_of(history, values)
        gone = (shares.most[-1] == 0) & (shares.least[:-1] > 0).all(axis=0)
        yield from _judged(history, values, shares, gone)


def placeholders(history: FeatureHistory) -> Iterator[Verdict]:
    """Whether a value that stands for none has spread."""
    values = _candidates(history)
    history = dataclasses.replace(history, chance=history.chance * _PLACEHOLDER_ODDS)
    if values := list(itertools.compress(values, _are_placeholders(values))):
        shares = _shares_of(history, values)
        large = history.has_grown(shares, _SURGE_FACTOR) & (shares.new > _LEAST_SURGE)
        yield from _judged(history, values, shares, large)


def concentration(history: FeatureHistory) -> Iterator[Verdict]:
    """Whether the commonest value, whichever it is on each day, holds far more than it did."""
    values = _candidates(history)
    if not values:
        return
    each = _shares_of(history, values)
    least, most = (bound.max(axis=1, keepdims=True) for bound in (each.least, each.most))
    shares, top = DailyShares(least, most, each.rows), values[each.least[-1].argmax()]
    # In a smaller sample of sessions, the longest has a greater share.
    smaller = max(shares.rows[:-1].mean() / shares.rows[-1], 1)
    large = history.has_grown(shares, _SURGE_FACTOR) & (shares.new > 2 * smaller * shares.old)
    large = large & (shares.new > 4 * _LEAST_SURGE) | (shares.new - smaller * shares.old > 0.25)

    def describe(_: list[int]) -> Anomaly:
        anomaly = history.share_changed("the commonest value", shares, 0, *_traits([top]))
        message = f"{anomaly.message}, and it is now {history.text(top)}"
        return dataclasses.replace(anomaly, message=message)

    yield from history.judge("values", shares, large, describe, specific=False)


def replaced_values(history: FeatureHistory, *, may_turn_over: bool) -> Iterator[Verdict]:
    """Whether the values that were common on every day have given way to others.

    Of values that may turn over, that takes several days to know, unless they are just respelled.
    """
    if not all(side.counts for side in history.sides):
        return
    if may_turn_over and len(history.days) < 3 and not _are_respelled(history):
        return
    counts = history.before.counts or {}
    common = [value for value, count in counts.items() if count >= _FREQUENT]
    for day in history.days:
        common = [value for value in common if value in (day.counts or ())]
    if not common:
        return
    each = _shares_of(history, common)
    least, most = (bound.sum(axis=1, keepdims=True) for bound in (each.least, each.most))
    shares = DailyShares(least, np.minimum(most, least + 0.1), each.rows)
    large = (shares.old > 0.2) & (shares.growth < -math.log(_SURGE_FACTOR))

    def describe(_: list[int]) -> Anomaly:
        known = DailyShares(least, least, each.rows)
        anomaly = history.share_changed("the baseline's common values", known, 0)
        old, new = (next(iter(side.counts or ())) for side in (history.before, history.now))
        example = f"the commonest was {history.text(old)} and is {history.text(new)}"
        return dataclasses.replace(anomaly, message=f"{anomaly.message}: {example}")

    yield from history.judge("values", shares, large, describe)


def _are_respelled(history: FeatureHistory) -> bool:
    def bare(value: bytes) -> bytes:
        return re.sub(rb"\W|_", b"", value.lower().removesuffix(b".0"))

    known, top = history.before.counts or {}, next(iter(history.now.counts or ()))
    return top not in known and bare(top) in map(bare, known)


def _candidates(history: FeatureHistory) -> list[Any]:
    """The commonest values of each side, in order: numbers where all have them, else bytes."""
    found: set[Any] = set()
    for side in history.before, history.now:
        if has_numbers(history):
            kept = numbers_in(side).values
            least, _ = numbers_in(side).shares_between(kept, kept)
            top = np.argsort(-least, kind="stable")[: MANY_VALUES + 1]
            repeated = least[top] * side.statistics.tot_num_values > 1.5
            found.update(kept[top[repeated | (len(kept) <= MANY_VALUES)]].tolist())
        elif all(one.counts for one in history.sides):
            found.update(itertools.islice(side.counts or (), MANY_VALUES + 1))
    return sorted(found)


def _shares_of(history: FeatureHistory, values: Sequence[Any]) -> DailyShares:
    def of_texts(side: Evidence) -> tuple[Any, Any]:
        shares = ValueShares(side)
        return list(map(shares.least, values)), list(map(shares.most, values))

    def of_numbers(side: Evidence) -> tuple[Any, Any]:
        points, sketch = np.array(values), numbers_in(side)
        least, most = sketch.shares_between(points, points)
        if (zeros := side.statistics.num_zeros) is not None:  # Known even without a fine sketch.
            least[points == 0] = most[points == 0] = zeros / sketch.weight
        return least, most

    return history.shares(of_texts if isinstance(values[0], bytes) else of_numbers)


def _are_placeholders(values: Sequence[Any]) -> Any:
    texts = (value if isinstance(value, bytes) else b"%.15g" % value for value in values)
    return np.array([bool(_PLACEHOLDER.fullmatch(text)) for text in texts], bool)


def _never_seen(shares: DailyShares) -> Any:
    return (shares.most[:-1] == 0).all(axis=0)


def _turnover(shares: DailyShares) -> float:
    """The greatest share of a value that comes or goes on a typical day of the baseline."""
    peaks = []
    for day in range(len(shares.rows) - 2):
        two = slice(day, day + 2)
        pair = DailyShares(shares.least[two], shares.most[two], shares.rows[two])
        surged = (abs(pair.growth) > math.log(_SURGE_FACTOR)) & (pair.z > OUTSIDE)
        peaks.append(np.maximum(pair.old, pair.new)[surged].max(initial=0))
    # The median, since one bad day alone causes two large steps.
    return float(np.quantile(peaks, 0.5, method="lower")) if peaks else 0.0


def _unlike_peers(shares: DailyShares) -> Any:
    """Whether each share has moved far more than the others, which all wander with popularity."""
    expected = shares.old * min(shares.rows[-1], shares.rows[:-1].sum())
    peers = expected >= _FREQUENT
    if np.count_nonzero(peers) < _LEAST_PEERS:
        return np.ones(len(expected), bool)
    apart = abs(shares.growth - np.median(shares.growth[peers]))
    sampling = np.median(1 / shares.rows[-1] + 1 / shares.rows[:-1].sum()) / shares.old[peers]
    variance = (1.48 * np.median(apart[peers])) ** 2 - np.median(sampling)
    return apart > _PEER_REACH * math.sqrt(max(variance, 0))


def _unlike_neighbours(shares: DailyShares, step: float) -> Any:
    """Whether each share has moved unlike its neighbours. A slight shift moves a tail as one."""
    growth: Floats = shares.growth
    below, above = np.append(growth[1:2], growth[:-1]), np.append(growth[1:], growth[-2:-1])
    if len(growth) < 2:
        return np.ones(1, bool)
    return (growth > np.maximum(below, above) + step) | (growth < np.minimum(below, above) - step)


def _traits(values: Sequence[Any]) -> list[bytes]:
    return [value for value in values if isinstance(value, bytes)]


def _judged(
    history: FeatureHistory, values: Sequence[Any], shares: DailyShares, large: Any
) -> Iterator[Verdict]:
    is_rate = list(values) == [0, 1]

    def named(indices: list[int], side: int) -> str:
        texts = (str(history.text(values[i])) for i in indices)
        quoted = (text if text[0] in "'\"" else repr(text) for text in texts)
        sizes = (percent(shares.estimates(i)[side]) for i in indices)
        return listed([f"{text} ({size})" for text, size in zip(quoted, sizes, strict=True)])

    def describe(indices: list[int]) -> Anomaly:
        worst, (old, new) = indices[0], shares.estimates(indices[0])
        appeared = [i for i in indices if _never_seen(shares)[i]]
        gone = [i for i in indices if shares.most[-1, i] == 0]
        if shares.least[-1].max() == 1:
            constant = history.text(values[shares.least[-1].argmax()])
            before, _ = shares.estimates(int(shares.least[-1].argmax()))
            message = f"every value is {constant}, against {percent(before)} in the baseline"
        elif is_rate:
            old, new = shares.estimates(1)
            message = f"the rate went from {percent(old)} to {percent(new)}"
        elif worst in appeared or worst in gone:
            parts = [f"has values that the baseline lacks: {named(appeared, 1)}"] * bool(appeared)
            parts += [f"has lost values that the baseline had: {named(gone, 0)}"] * bool(gone)
            message = "; and ".join(parts)
        else:
            subject = history.text(values[worst])
            message = share_change(subject, old, new)
        grown = [values[i] for i in indices[:5] if shares.new[i] > shares.old[i]]
        others = np.argsort(-np.maximum(shares.old, shares.new), kind="stable").tolist()
        others = [i for i in others if max(shares.old[i], shares.new[i]) > _LEAST_SURGE]
        shown = [1] if is_rate else list(dict.fromkeys([*indices, *others]))[:_SHOWN_BINS]
        bins = [Bin(history.text(values[i]).strip("'"), *shares.estimates(i)) for i in shown]
        return history.anomaly(
            message, bins=tuple(bins), positions=history.now.rows_with(*_traits(grown))
        )

    yield from history.judge("values", shares, large, describe)
