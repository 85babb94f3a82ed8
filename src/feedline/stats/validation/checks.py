"""`fl.validate`: its arguments, and the checks that they ask for."""

import os
from collections.abc import Iterable, Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np

from feedline.core.descriptions import names, of_type, suggest
from feedline.core.errors import SpecError
from feedline.schema import Schema
from feedline.stats.profile import Statistics
from feedline.stats.validation import folding, leaks
from feedline.stats.validation.baseline import BaselineCheck, placed, shared_label
from feedline.stats.validation.expectations import Expectations
from feedline.stats.validation.findings import Anomaly, Validation, Verdict


class _NotGiven(float):
    """Tells the default from the same number that a caller has passed."""


AUTOMATIC = _NotGiven(0.1)


def validate(
    statistics: Statistics,
    schema: Schema | str | os.PathLike[str],
    *,
    baseline: Statistics | Sequence[Statistics] | None = None,
    environment: str | None = None,
    threshold: float | None = AUTOMATIC,
    min_rows: int = 30,
    ignore: str | Iterable[str | None] = (),
) -> Validation:
    """Checks statistics against a schema and, slice by slice, against a baseline.

    A change is an anomaly if it is far beyond chance, large for its own size, and outside what the
    baseline's days have shown. Ids, counters, times and parts of the calendar may move on.

    >>> import feedline as fl
    >>> schema = fl.statistics({"price": [1.0, 2.0]}).infer_schema()
    >>> result = validate(fl.statistics({"price": [1.0, None]}), schema)
    >>> [(anomaly.feature, anomaly.kind) for anomaly in result.anomalies]
    [('price', 'presence')]

    Args:
        statistics: Those of the data to check.
        schema: What the data must meet, or its file.
        baseline: Earlier statistics to compare with, or a list with those of each earlier day,
            oldest first.
        environment: Such as "SERVING". A change is then called skew, and volume is not compared.
        threshold: If given, it replaces the tests above by one limit on the distance from the
            baseline. None compares only features whose schema has a comparator.
        min_rows: Fewer rows than this are not compared.
        ignore: Features that are not checked at all. None among them stands for the volume.
    """
    if isinstance(schema, str | os.PathLike):
        schema = Schema.load(schema)
    several = isinstance(baseline, Sequence) and not isinstance(baseline, str)
    listed: Any = baseline if several else [] if baseline is None else [baseline]
    days: list[Statistics] = list(listed)
    given = [("statistics", statistics, Statistics), ("schema", schema, Schema)]
    for name, value, kind in given + [("baseline", day, Statistics) for day in days]:
        if not isinstance(value, kind):
            raise SpecError(f"{name} must be a fl.{kind.__name__}; got {type(value)}")
    if several and not days:
        raise SpecError("baseline is an empty list. Give at least one day's statistics, or None")
    of_type("threshold", threshold, Real | None, "a number")
    of_type("min_rows", min_rows, Real, "a number")
    if min_rows < 1 or not (threshold is None or 0 <= threshold <= 1):
        raise SpecError("threshold must be from 0 to 1 or None, and min_rows at least 1")
    columns = statistics._state.settings.columns if statistics._state else None
    expectations = Expectations(schema._document, environment, columns, _ignored(ignore))
    known = [*map(".".join, expectations.features), *statistics, *(n for day in days for n in day)]
    for ignored in expectations.ignored - {None, *known}:
        raise SpecError(f"there is no feature to ignore {suggest(str(ignored), sorted({*known}))}")

    automatic = isinstance(threshold, _NotGiven)
    verdicts: list[Verdict] = [
        folding.of_constraint(finding) if isinstance(finding, Anomaly) else finding
        for finding in expectations.against_schema(statistics._summary)
    ]
    if days:
        check = BaselineCheck(expectations, days, statistics, automatic, threshold, min_rows)
        with np.errstate(all="ignore"):  # Values may be infinite, and their differences too.
            verdicts += check.of_features()
        if automatic and environment is None and None not in expectations.ignored:
            verdicts += check.of_volume(are_days=several)
    if automatic:
        verdicts += _unexpected_leaks(expectations, days, statistics)
    rows = statistics.num_rows or 1
    shares = {key: part.num_rows / rows for key, (_, part) in statistics._parts.items()}
    return folding.folded(verdicts, shares)


def _ignored(ignore: str | Iterable[str | None]) -> frozenset[str | None]:
    listed = (
        [ignore] if isinstance(ignore, str) else [*of_type("ignore", ignore, Iterable, "names")]
    )
    names("ignore", [name for name in listed if name is not None])
    return frozenset(listed)


def _unexpected_leaks(
    expectations: Expectations, days: Sequence[Statistics], data: Statistics
) -> Iterator[Verdict]:
    """Of the features whose relation to the label is not known from the baseline."""
    label, comparable = shared_label([data]), days if shared_label([*days, data]) else []
    for path, feature in expectations.expected().items():
        now, *before = (side._summary.features.get(path) for side in (data, *comparable))
        is_known = before and all(day and day.relation for day in before)
        if label and now and not is_known and "target" not in feature.tags:
            for verdict in leaks.given_away(now, label):
                yield placed(verdict, ".".join(path))
