"""Many findings to one anomaly for each feature and cause, the worst first."""

import dataclasses
import math
from collections.abc import Iterable, Mapping

from feedline.stats.validation.chance import severity
from feedline.stats.validation.findings import Anomaly, Suspicion, Unjudged, Validation, Verdict

# A finding that names a value is told before a more general one, unless that is far larger.
_PREFERENCE = 1.5
# A broken constraint is told in place of a change of the same cause up to this much larger.
_SCHEMA_PREFERENCE = 2


def of_constraint(anomaly: Anomaly) -> Suspicion:
    """Gives a broken constraint the cause under which a baseline would show the same."""
    measure, value = anomaly.measure or "", anomaly.value or 0
    rows = anomaly.sample_sizes.get("current") or 1
    if anomaly.kind in ("presence", "missing_feature"):
        cause, share = "missing", 1 - value if measure.startswith("share") else 1
    elif measure.startswith("count of "):
        cause, share = measure.removeprefix("count of "), value / rows
    elif anomaly.kind == "type":
        cause, share = "type", value / rows
    elif measure == "share of values outside the domain":
        cause, share = "values", value
    elif anomaly.kind in ("domain", "length"):  # An extreme says nothing of how many rows it took.
        cause = "values" if anomaly.kind == "domain" else "lengths"
        return Suspicion(anomaly, cause, None, is_constraint=True)
    else:
        cause, share = anomaly.kind, 1 if anomaly.kind == "size" else value / rows
    return Suspicion(anomaly, cause, severity(0, share), is_constraint=True)


def folded(verdicts: Iterable[Verdict], slice_shares: Mapping[str, float]) -> Validation:
    """`slice_shares` has the share of all rows that lies in each slice."""
    groups: dict[tuple[str | None, str], list[Suspicion]] = {}
    doubts = []
    for verdict in verdicts:
        if isinstance(verdict, Unjudged):
            doubts.append(verdict)
        else:
            groups.setdefault((verdict.anomaly.feature, verdict.cause), []).append(verdict)
    found = [one for group in groups.values() for one in _fold(group, slice_shares)]
    found.sort(key=lambda pair: -round(pair[0], 6))
    named = {anomaly.feature for _, anomaly in found} - {None}
    return Validation(
        [anomaly for _, anomaly in found],
        list(
            {(one.feature, one.slice): one for one in doubts if one.feature not in named}.values()
        ),
    )


def _fold(group: list[Suspicion], slice_shares: Mapping[str, float]) -> list[tuple[float, Anomaly]]:
    def size(one: Suspicion) -> float:
        return (one.severity or 0) * math.sqrt(slice_shares.get(one.anomaly.slice or "", 1))

    def merit(one: Suspicion) -> tuple[bool, float]:
        return one.anomaly.slice is None, size(one) * (_PREFERENCE if one.specific else 1)

    broken = [one for one in group if one.is_constraint]
    changes = sorted((one for one in group if not one.is_constraint), key=merit, reverse=True)
    found = [(size(one), one.anomaly) for one in broken]
    if not changes:
        return found
    worst = max(map(size, changes))
    by_severity = sorted(changes, key=lambda one: -(one.severity or 0))
    slices = tuple(dict.fromkeys(one.anomaly.slice for one in by_severity if one.anomaly.slice))
    for i, one in enumerate(broken):
        if one.severity is None or worst <= _SCHEMA_PREFERENCE * one.severity:
            found[i] = max(worst, size(one)), dataclasses.replace(one.anomaly, slices=slices)
            return found
    return [*found, (worst, dataclasses.replace(changes[0].anomaly, slices=slices))]
