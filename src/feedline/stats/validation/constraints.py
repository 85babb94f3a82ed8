"""Checks one feature against what the schema says of it."""

import math
from collections.abc import Iterator

import numpy as np

from feedline.schema.arrow import list_depth
from feedline.schema.model import (
    BoolDomain,
    CountRange,
    Domain,
    FeatureSchema,
    FloatDomain,
    IntDomain,
    StringDomain,
)
from feedline.stats.collect.tallies import MAX_VALUE_BYTES
from feedline.stats.results import Counts, Evidence
from feedline.stats.validation.findings import Anomaly, Finding, Unjudged
from feedline.stats.wording import label, listed

_SHOWN_VALUES = 5


def check(feature: FeatureSchema, domain: Domain | None, evidence: Evidence) -> Iterator[Finding]:
    yield from _presence(feature, evidence)
    if not evidence.statistics.num_non_missing:
        return
    wrong_types = list(_types(feature, evidence))
    yield from wrong_types
    yield from _lengths(feature, evidence)
    if wrong_types:
        return
    if isinstance(domain, BoolDomain):
        words = tuple(word for word in (domain.true_value, domain.false_value) if word is not None)
        domain = StringDomain(value=words) if words else IntDomain(min=0, max=1)
    if isinstance(domain, StringDomain):
        constraints = feature.distribution_constraints
        yield from _strings(domain, constraints.min_domain_mass if constraints else 1, evidence)
    elif domain:
        yield from _numbers(domain, evidence)
    if feature.unique_constraints and (unique := evidence.statistics.unique) is not None:
        yield from outside(
            "domain", "number of distinct values", unique, unique, feature.unique_constraints
        )


def outside(
    kind: str,
    measure: str,
    least: float | None,
    most: float | None,
    limits: CountRange | FloatDomain,
    evidence: Evidence | None = None,
    trait: str = "",
) -> Iterator[Anomaly]:
    """An anomaly for each end of the limits that is passed."""
    for end, value, limit in ("min", least, limits.min), ("max", most, limits.max):
        if value is None or limit is None or (value >= limit if end == "min" else value <= limit):
            continue
        # TF Metadata stores the limits of floats in 32 bits.
        with np.errstate(over="ignore"):
            if isinstance(limits, FloatDomain) and np.float32(value) == np.float32(limit):
                continue
        bound = f"at least {limit}" if end == "min" else f"at most {limit}"
        yield Anomaly(
            kind,
            f"expected a {measure} of {bound}, found {value}",
            measure=measure,
            value=value,
            threshold=limit,
            positions=evidence.rows_with(f"{end} {trait}") if evidence else (),
        )


def _presence(feature: FeatureSchema, evidence: Evidence) -> Iterator[Anomaly]:
    present, missing = evidence.statistics.num_non_missing, evidence.statistics.num_missing
    required = feature.presence
    share = present / (present + missing) if present + missing else 1
    if share < required.min_fraction:
        measure, value, limit = "share of rows present", share, required.min_fraction
        expected = "all" if limit == 1 else f"{100 * limit:g}%"
    elif present < required.min_count:
        measure, value, limit = "rows present", present, required.min_count
        expected = f"at least {limit:,}"
    else:
        return
    yield Anomaly(
        "presence" if present else "missing_feature",
        f"missing in {missing:,} of {present + missing:,} rows; expected in {expected}",
        measure=measure,
        value=value,
        threshold=limit,
        positions=evidence.rows_with("missing"),
    )


def _types(feature: FeatureSchema, evidence: Evidence) -> Iterator[Anomaly]:
    for kind, rows in evidence.types.items():
        found = "BYTES" if kind == "STRING" else kind
        if rows and feature.type not in ("TYPE_UNKNOWN", found):
            yield Anomaly(
                "type",
                f"expected {feature.type}, found {found} in {rows:,} rows",
                measure="rows of another type",
                value=rows,
                threshold=0,
                positions=evidence.rows_with(kind),
            )


def _lengths(feature: FeatureSchema, evidence: Evidence) -> Iterator[Anomaly]:
    statistics = evidence.statistics

    def within(counts: Counts, limits: CountRange, measure: str) -> Iterator[Anomaly]:
        if counts.num_non_missing:
            extremes = counts.min_num_values, counts.max_num_values
            yield from outside("length", measure, *extremes, limits, evidence, measure)

    if feature.value_counts:
        expected, levels = feature.value_counts.value_count, statistics.levels or (statistics,)
        if len(expected) != len(levels):
            message = f"expected lists nested {len(expected)} deep, found {len(levels)}"
            yield Anomaly(
                "length", message, measure="depth", value=len(levels), threshold=len(expected)
            )
            return
        for depth, (counts, limits) in enumerate(zip(levels, expected, strict=True), 1):
            yield from within(
                counts, limits, f"length at level {depth}" if statistics.levels else "length"
            )
    elif feature.shape and min(feature.shape.sizes, default=0) >= 0:
        size = math.prod(feature.shape.sizes)
        yield from within(statistics, CountRange(min=size, max=size), "length")
    elif feature.value_count:
        yield from within(statistics, feature.value_count, "length")
    elif list_depth(feature) == 0:
        yield from within(statistics, CountRange(max=1), "length")


def _numbers(domain: IntDomain | FloatDomain, evidence: Evidence) -> Iterator[Anomaly]:
    statistics = evidence.statistics
    least, most = statistics.min, statistics.max
    if least is None and statistics.type == "INT" and evidence.counts:
        # TF Metadata keeps categorical integers only as text.
        least, most = min(map(int, evidence.counts)), max(map(int, evidence.counts))
    yield from outside("domain", "value", least, most, domain, evidence, "value")
    if isinstance(domain, FloatDomain):
        infinite = statistics.num_infinite or sum(
            abs(end or 0) == math.inf for end in (least, most)
        )
        for trait, refused, count in (
            ("NaN", domain.disallow_nan, statistics.num_nan),
            ("infinity", domain.disallow_inf, infinite),
        ):
            if refused and count:
                yield Anomaly(
                    "domain",
                    f"expected no {trait}, found {count:,}",
                    measure=f"count of {trait}",
                    value=count,
                    threshold=0,
                    positions=evidence.rows_with(trait),
                )


def _strings(domain: StringDomain, min_mass: float, evidence: Evidence) -> Iterator[Finding]:
    statistics, counts = evidence.statistics, evidence.counts
    if counts is None or not domain.value:
        return
    allowed = {value.encode() for value in domain.value}
    if any(len(value) > MAX_VALUE_BYTES for value in allowed):
        yield Unjudged(f"its domain has a value of over {MAX_VALUE_BYTES} bytes")
        return
    unknown = [value for value in counts if value not in allowed]
    count = sum(counts[value] for value in unknown)
    share = count / (statistics.tot_num_values or 1)
    if unknown and 1 - share < min_mass:
        shown = listed([repr(label(value)) for value in unknown], _SHOWN_VALUES)
        yield Anomaly(
            "domain",
            f"{count:,.0f} values ({100 * share:.3g}%) are outside the domain: {shown}",
            measure="share of values outside the domain",
            value=share,
            threshold=1 - min_mass,
            positions=evidence.rows_with(*unknown[:_SHOWN_VALUES]),
        )
    elif sum(counts.values()) < statistics.tot_num_values:
        yield Unjudged(
            f"only its {len(counts):,} most frequent values were checked against the domain"
        )
