"""A first schema from statistics: strict where the data is regular, open where it is a sample."""

from typing import Any

from feedline.schema import Schema
from feedline.stats.results import Counts, Evidence, Path, Summary
from feedline.stats.roles import guessed_role

MAX_DOMAIN = 100
# Fewer rows than this may well be none in the next data set.
_RARE_ROWS = 20
# Below this many values, a value that is seen once says little about those not yet seen.
_SMALL_SAMPLE = 100
# Where a value is seen this seldom, others have likely been missed, even if none is seen just once.
_RARE_VALUE = 8
_TAIL_MARGIN = 2


def infer_schema(summary: Summary) -> Schema:
    return Schema(_features(summary, ()))


def _features(summary: Summary, parent: Path) -> list[dict[str, Any]]:
    features = []
    for path, evidence in summary.features.items():
        if path[:-1] != parent:
            continue
        statistics = evidence.statistics
        feature: dict[str, Any] = {"name": path[-1], "presence": _presence(statistics)}
        if evidence.types:
            feature["type"] = "BYTES" if statistics.type == "STRING" else statistics.type
        if statistics.type == "STRUCT":
            feature["struct_domain"] = {"feature": _features(summary, path)}
        if statistics.num_non_missing:
            role = guessed_role(evidence)
            feature |= _lengths(evidence) | _domain(evidence, moves_on=role is not None)
            feature |= {"annotation": {"tag": [role]}} if role else {}
        features.append(feature)
    return features


def _presence(counts: Counts) -> dict[str, Any]:
    if counts.num_non_missing and not counts.num_missing:
        return {"min_fraction": 1, "min_count": 1}
    rare = counts.num_non_missing <= min(_RARE_ROWS, counts.num_missing / 100)
    return {} if rare else {"min_count": 1}


def _lengths(evidence: Evidence) -> dict[str, Any]:
    statistics = evidence.statistics
    if len(statistics.levels) > 1:
        return {"value_counts": {"value_count": list(map(_value_count, statistics.levels))}}
    fixed = statistics.min_num_values == statistics.max_num_values != 0
    if fixed and not statistics.num_missing and statistics.type != "STRUCT":
        return {"shape": {"dim": [{"size": statistics.min_num_values}]}}
    limits = _value_count(statistics)
    if "max" not in limits and statistics.num_non_missing >= _SMALL_SAMPLE and evidence.lengths:
        # Where lengths thin out before they reach 1, an empty list is only a matter of time.
        limits = limits if evidence.lengths.quantiles(0.05) <= 1 else {}
    return {"value_count": limits}


def _value_count(counts: Counts) -> dict[str, Any]:
    least, most = counts.min_num_values, counts.max_num_values
    limits = {}
    if least:
        limits["min"] = least if least == most else 1
    if most and most in (1, least):
        limits["max"] = most
    return limits


def _domain(evidence: Evidence, *, moves_on: bool) -> dict[str, Any]:
    """A column that moves on, as dates do, gets no list of values and no bounds."""
    statistics, counts = evidence.statistics, evidence.counts or {}
    if evidence.mark == "image":
        return {"image_domain": {}}
    if statistics.type == "FLOAT":
        clean = {"disallow_nan": not statistics.num_nan, "disallow_inf": _finite(evidence)}
        return {"float_domain": {rule: True for rule, holds in clean.items() if holds}}
    # Good and Turing: the share of values seen once estimates that of values not yet seen.
    total, once = sum(counts.values()), sum(count == 1 for count in counts.values())
    has_tail = total >= _SMALL_SAMPLE and min(counts.values()) <= _RARE_VALUE
    unseen = (once + _TAIL_MARGIN) / total if has_tail else 0
    closed = 0 < len(counts) == statistics.unique and len(counts) <= MAX_DOMAIN and unseen < 0.1
    closed = closed and not moves_on
    if statistics.type == "INT":
        if evidence.mark != "categorical":
            return {}
        bounds = (
            {"min": min(map(int, counts)), "max": max(map(int, counts))}
            if closed and not unseen
            else {}
        )
        return {"int_domain": bounds | {"is_categorical": True}}
    if not closed or statistics.invalid_utf8_count or any(value[:1] == b"\xff" for value in counts):
        return {}
    domain: dict[str, Any] = {
        "string_domain": {"value": sorted(value.decode() for value in counts)}
    }
    if unseen:
        domain["distribution_constraints"] = {"min_domain_mass": round(1 - 4 * unseen, 9)}
    return domain


def _finite(evidence: Evidence) -> bool:
    extremes = evidence.statistics.min, evidence.statistics.max
    return all(extreme is None or abs(extreme) != float("inf") for extreme in extremes)
