"""Numbers, shares, dates and values as people write them."""

import math

from feedline.stats.sketches.counts import LARGE_PREFIX
from feedline.stats.times import date_text


def number(value: float | None, tick: float | None = None) -> str:
    """With the seconds in one of its units, a number is written as a date."""
    if value is None:
        return "–"
    if tick and (date := date_text(value, tick)):
        return date
    if math.isfinite(value) and abs(value) < 1e19 and (value == int(value) or abs(value) >= 1000):
        return f"{round(value):,}"
    return f"{value:.4g}"


def percent(share: float) -> str:
    """Never rounds a share to none or all."""
    if 0.999 < share < 1:
        return ">99.9%"
    if 0 < share < 0.01:
        return f"{100 * share:.{1 - math.floor(math.log10(100 * share))}f}".rstrip("0.") + "%"
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def share_change(subject: str, old: float, new: float) -> str:
    return f"the share of {subject} went from {percent(old)} to {percent(new)}"


def label(value: bytes) -> str:
    """A counted value as text, with TFDV's placeholders for what can't be shown."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return "__LARGE_BYTES__" if value.startswith(LARGE_PREFIX) else "__BYTES_VALUE__"


def listed(texts: list[str], shown: int = 5) -> str:
    more = f" and {len(texts) - shown:,} more" if texts[shown:] else ""
    return ", ".join(texts[:shown]) + more
