"""What a column is: an identifier, a counter, a time, a part of the calendar, or a measurement."""

import calendar
import itertools
import re
from collections.abc import Iterable
from typing import Literal

import numpy as np

from feedline.schema.tags import has_any
from feedline.stats.results import Evidence
from feedline.stats.times import is_date_text, tick_of

# Each is also the tag that marks it.
ColumnRole = Literal["id", "counter", "time", "calendar"]
ROLES: tuple[ColumnRole, ...] = ("time", "calendar", "counter", "id")

# With more values than this, no single one is expected to keep its share.
MANY_VALUES = 100

_ID_WORDS = {"id", "ids", "uid", "uuid", "guid"}
# Their ids come and go however few there are, unlike those of shops or countries.
_ACTORS = {"user", "session", "visitor", "visit", "customer", "account", "request", "order"}
_ACTORS |= {"buyer", "client", "member", "player", "viewer"}
_THINGS = _ACTORS | {"item", "product", "article", "video", "movie", "song", "track", "post", "ad"}
_THINGS |= {"sku", "campaign", "event", "impression", "transaction", "key", "history", "hist"}
_COUNTER_WORDS = {"seq", "sequence", "seqno", "serial", "counter", "offset", "lsn", "rownum"}
_TIME_WORDS = {"time", "timestamp", "ts", "date", "datetime", "at", "epoch"}
_WEEKDAY_WORDS = {"weekday", "weekend", "dow", "wday", "dayofweek", "workday", "holiday"}
_DATE_WORDS = _WEEKDAY_WORDS | {"day", "week", "month", "quarter", "year", "date", "dt", "ds"}
_DATE_WORDS |= {"dom", "doy", "dayofmonth", "dayofyear", "weekofyear", "yyyymmdd"}
_HOUR_WORDS = {"hour", "hod", "hourofday", "minute"}
# Words that leave "day" a part of the calendar, and some that make it the span of a measurement.
_QUALIFIERS = _TIME_WORDS | {"is", "of", "in", "iso", "utc", "local", "number", "index", "idx"}
_QUALIFIERS |= {"num", "name", "event", "log", "request", "order", "partition", "sin", "cos", "id"}
_SPANS = {"per", "a", "last", "past", "previous", "prev", "this", "next"}
_NAMED_DATES = [*calendar.day_name, *calendar.day_abbr, *calendar.month_name, *calendar.month_abbr]
_DATE_NAMES = {name.lower().encode() for name in _NAMED_DATES if name}
_TOKEN = re.compile(rb"[0-9a-fA-F-]{16,}|[A-Za-z]{0,12}[-_:]?\d+")
_CALENDAR_ENDS = {"weekday": 7, "month": 12, "quarter": 4, "hour": 24, "minute": 60}
_CYCLES = {"hour": (0, 24), "day": (1, 31), "week": (1, 53), "month": (1, 12), "quarter": (1, 4)}
_SAMPLE = 200
_STEPS = 64


def tagged_role(tags: Iterable[str]) -> ColumnRole | None:
    held = list(tags)
    return next((role for role in ROLES if has_any(held, [role])), None)


def guessed_role(evidence: Evidence) -> ColumnRole | None:
    """By the values, and by the name where they allow it. None is a measurement or a category."""
    statistics = evidence.statistics
    if statistics.type in ("STRUCT", "BYTES") or not statistics.tot_num_values:
        return None
    if evidence.mark == "time":
        return None if (evidence.time_type or "").startswith("duration") else "time"
    words, distinct = _words(statistics.path[-1]), evidence.distinct or 0
    texts = list(itertools.islice(evidence.counts or (), _SAMPLE))
    if _is_calendar(words, texts, evidence):
        return "calendar"
    if statistics.type == "STRING" and _mostly(map(is_date_text, texts)):
        return "time"
    many = distinct > MANY_VALUES or distinct > statistics.tot_num_values / 2
    if words[-1] in _ID_WORDS and (many or distinct == 1 or not _ACTORS.isdisjoint(words[-2:])):
        return "id"
    if tick_of(evidence) and (not _TIME_WORDS.isdisjoint(words) or _is_narrow(evidence)):
        return "time"
    if statistics.type == "FLOAT" or distinct <= MANY_VALUES:
        return None
    unrepeated = distinct > 0.9 * statistics.tot_num_values
    if statistics.type == "STRING":
        tokens = _mostly(bool(_TOKEN.fullmatch(text)) for text in texts)
        return "id" if tokens or words[-1] in _THINGS else None
    even = is_even(evidence)
    # Measurements that lay this close together would repeat.
    is_packed = unrepeated and 0 < width_of(evidence) < 3 * distinct
    if is_packed or (words[-1] in _COUNTER_WORDS and (even or unrepeated)):
        return "counter"
    return "id" if words[-1] in _THINGS or (even and (unrepeated or _is_narrow(evidence))) else None


def date_tick(evidence: Evidence) -> float | None:
    """The seconds in one unit, if the values are to be shown as dates."""
    return tick_of(evidence) if guessed_role(evidence) == "time" else None


def is_part_of_a_day(evidence: Evidence) -> bool:
    """Whether a calendar column goes through all its values every day, as an hour does."""
    return not _HOUR_WORDS.isdisjoint(_words(evidence.statistics.path[-1]))


def calendar_end(evidence: Evidence) -> float:
    """A value that a calendar column should never pass."""
    words, most = _words(evidence.statistics.path[-1]), evidence.statistics.max or 0
    if not _WEEKDAY_WORDS.isdisjoint(words) or {"day", "week"} <= {*words}:
        words = ["weekday"]
    ends = [_CALENDAR_ENDS.get(word, 366) for word in words if word in _DATE_WORDS | _HOUR_WORDS]
    end = max(ends, default=366)
    return end if most <= end else 2 * most


def is_even(evidence: Evidence) -> bool:
    """Whether the numbers are spread evenly, as those that are handed out in turn are."""
    if not evidence.quantiles or not evidence.quantiles.weight:
        return False
    with np.errstate(invalid="ignore"):
        steps = np.diff(evidence.quantiles.quantiles([0.01, 0.2, 0.4, 0.6, 0.8, 0.99]))
    return bool(0 < steps.max() < 1.6 * steps.min())


def width_of(evidence: Evidence) -> float:
    """About the range that the numbers fill, without the gaps between days or to stragglers."""
    if not evidence.quantiles or not evidence.quantiles.weight:
        return 0
    with np.errstate(invalid="ignore"):
        steps = np.diff(evidence.quantiles.quantiles(np.linspace(0, 1, _STEPS + 1)))
    return float(np.median(steps[steps > 0]) * _STEPS) if (steps > 0).any() else 0


def _is_narrow(evidence: Evidence) -> bool:
    """Whether the numbers lie far from 0 for how much they differ."""
    assert evidence.quantiles
    low, high = evidence.quantiles.quantiles([0.1, 0.9]).tolist()
    return bool(low > 10_000 and high - low < low / 10)


def _is_calendar(words: list[str], texts: list[bytes], evidence: Evidence) -> bool:
    if texts and all(text.lower() in _DATE_NAMES for text in texts):
        return True
    parts = _DATE_WORDS | _HOUR_WORDS
    statistics, distinct = evidence.statistics, evidence.distinct or 0
    if statistics.type == "INT" and distinct <= 31:
        ends = (b"%d" % (end or 0) for end in (statistics.min, statistics.max))
        if all(map(is_date_text, ends)):
            return True
    if parts.isdisjoint(words) or distinct > 366 or any(map(is_date_text, texts[:1])):
        return False
    if tick_of(evidence):
        return False
    if distinct == 1 or (parts | _QUALIFIERS).issuperset(words):
        return True
    if not _SPANS.isdisjoint(words):
        return False
    if words[-1] in _WEEKDAY_WORDS:
        return distinct <= 7
    # As in "pickup_month". A count of something would more likely begin at 0, or go further.
    first, last = _CYCLES.get(words[-1], (1, 0))
    is_cycle = first <= (statistics.min or 0) <= (statistics.max or 0) <= last
    return statistics.type == "INT" and is_cycle


def _words(name: str) -> list[str]:
    """Of names such as `user_id`, `userID` and `item_id/list`."""
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    return [word for word in words if word != "list"] or [name.lower()]


def _mostly(flags: Iterable[bool]) -> bool:
    listed = list(flags)
    return sum(listed) > 0.9 * len(listed)
