"""Changes that any kind of column can have: of missing values, NaN, and lengths."""

import math
from collections.abc import Callable, Iterator

from feedline.stats.results import Evidence
from feedline.stats.validation import quantities
from feedline.stats.validation.chance import critical_z
from feedline.stats.validation.findings import Anomaly, Verdict
from feedline.stats.validation.history import FeatureHistory, exact, is_unusual

# Low enough to find a rate that halves or doubles, and high enough to let a weekend pass.
RATE_FACTOR = 1.6
SHARE_GAP = 0.15
_LENGTH_FACTOR = 1.7
# The spread of texts' lengths is not kept, so it is taken as this multiple of their mean.
_TEXT_SPREAD = 1.2


def missing_rows(history: FeatureHistory) -> Iterator[Verdict]:
    shares = history.shares(
        lambda side: exact(1 - side.filled / (side.rows or 1)), lambda side: side.rows
    )
    large = history.has_moved(shares, RATE_FACTOR)
    large |= abs(shares.new - shares.old) > history.large(SHARE_GAP)
    subject = "rows without a value"

    def describe(_: list[int]) -> Anomaly:
        return history.share_changed(subject, shares, 0, "missing")

    # Rows that gain a value have often been given a default, which is a change of the values.
    rose = bool(shares.new[0] > shares.old[0])
    yield from history.judge(
        "missing" if rose else "values", shares, large, describe, specific=rose
    )


def odd_values(history: FeatureHistory) -> Iterator[Verdict]:
    for name, subject, trait in (
        ("num_nan", "NaN", "NaN"),
        ("num_infinite", "infinities", "infinity"),
        ("invalid_utf8_count", "texts that are not UTF-8", "not UTF-8"),
        ("num_null_values", "nulls inside lists", "null values"),
    ):
        counts = [getattr(side.statistics, name) for side in history.sides]
        if None not in counts and any(counts):
            yield from _odd_share(history, _share_of(name), subject, trait)


def list_lengths(history: FeatureHistory) -> Iterator[Verdict]:
    if max(side.statistics.max_num_values or 0 for side in history.sides) > 1:
        yield from quantities.changed_lengths(history)


def text_lengths(history: FeatureHistory) -> Iterator[Verdict]:
    *days, new = (side.statistics.avg_length or 0.0 for side in history.sides)
    if history.now.statistics.type != "STRING" or not (new and all(days)):
        return
    rows = [day.filled for day in history.days]
    old = sum(length * size for length, size in zip(days, rows, strict=True)) / sum(rows)
    error = _TEXT_SPREAD * math.sqrt(1 / sum(rows) + 1 / history.now.filled)
    limit = max(history.large(math.log(_LENGTH_FACTOR)), critical_z(history.chance) * error)
    variances = [_TEXT_SPREAD**2 / size for size in rows]
    if abs(math.log(new / old)) > limit and is_unusual(days, new, variances):
        message = f"the mean length went from {old:,.1f} to {new:,.1f} bytes"
        measure = "ratio of lengths"
        yield history.ratio_changed("values", message, measure, new / old, math.exp(limit))


def _share_of(name: str) -> Callable[[Evidence], tuple[float, float]]:
    def share(side: Evidence) -> tuple[float, float]:
        held = side.statistics.tot_num_values + (side.statistics.num_null_values or 0)
        return exact(getattr(side.statistics, name) / held)

    return share


def _odd_share(
    history: FeatureHistory,
    share: Callable[[Evidence], tuple[float, float]],
    subject: str,
    trait: str,
) -> Iterator[Verdict]:
    shares = history.shares(share)
    # Where most values are odd, the feature itself has changed, and not just some of its rows.
    cause = trait if shares.new[0] < 0.5 else "values"
    large = history.has_moved(shares, RATE_FACTOR)
    yield from history.judge(
        cause, shares, large, lambda _: history.share_changed(subject, shares, 0, trait)
    )
