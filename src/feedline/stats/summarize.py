"""Tallies to finished statistics."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from feedline.stats.collect.feature_tally import FeatureTally
from feedline.stats.collect.relations import LabelRelation
from feedline.stats.collect.survey import SurveySettings, TableTally
from feedline.stats.collect.tallies import Distribution, Lengths, Numbers, Strings
from feedline.stats.positions import Position, source_of
from feedline.stats.results import (
    RANKED_VALUES,
    Counts,
    Evidence,
    FeatureStatistics,
    Measures,
    Path,
    Summary,
    ValueCount,
)
from feedline.stats.sketches import QuantileSketch, ValueCounts
from feedline.stats.wording import label

Fields = dict[str, Any]


def summarize(table: TableTally, settings: SurveySettings, files: Iterable[str]) -> Summary:
    paths = {source_of(path): path for path in files}
    features = {}
    for name, tally in table.features.items():
        column = settings.weight_of(name)
        weight = table.weights[column] if column else None
        for evidence in _features((name,), tally, table.rows.size, weight, paths):
            relation = table.relations.get(evidence.statistics.name)
            features[evidence.statistics.path] = _related(evidence, relation)
    return Summary(
        table.rows.size, table.weights[settings.weight] if settings.weight else None, features
    )


def _related(evidence: Evidence, relation: LabelRelation | None) -> Evidence:
    if relation is None or not relation.telling_rows > 0:
        return evidence
    statistics = dataclasses.replace(evidence.statistics, label_correlation=relation.correlation)
    return dataclasses.replace(evidence, statistics=statistics, relation=relation)


def _features(
    path: Path, tally: FeatureTally, rows: int, weight: float | None, paths: Mapping[int, str]
) -> Iterator[Evidence]:
    kind = max(tally.kinds, key=lambda kind: tally.kinds[kind].size, default="STRING")
    numbers = tally.numbers if kind in ("INT", "FLOAT") else None
    strings = tally.strings if kind == "STRING" or tally.mark == "categorical" else None
    image = tally.mark == "image"
    lengths = QuantileSketch()
    lengths.add(list(tally.lengths.rows), list(tally.lengths.rows.values()))
    statistics = FeatureStatistics(
        path=path,
        type="BYTES" if image else kind,
        **_counts(tally.lengths, rows),
        levels=_levels(tally, rows, None),
        num_empty=tally.lengths.rows.get(0, 0),
        num_null_values=tally.null_values,
        num_values_histogram=lengths.quantile_histogram(),
        **(_numbers(numbers) if numbers else {}),
        **(_distinct(numbers) if numbers and kind == "INT" and not strings else {}),
        **({} if not strings else _sizes(strings) if image else _strings(strings)),
        weighted=None
        if weight is None
        else Measures(
            **_counts(tally.lengths, rows, weight),
            levels=_levels(tally, rows, weight),
            **(_distribution(numbers.weighted) if numbers and numbers.weighted else {}),
            rank_histogram=_ranked(strings.weighted)
            if strings and strings.weighted and not image
            else (),
        ),
    )
    counts = holders = None
    if strings and not image:
        values, totals, sources, records = strings.unweighted.ranked().to_pydict().values()
        counts = dict(zip(values, totals, strict=True))
        holders = list(map(paths.get, sources)), records
    yield Evidence(
        statistics=statistics,
        types={kind: held.size for kind, held in tally.kinds.items()},
        mark=tally.mark,
        quantiles=numbers.unweighted.quantiles if numbers else None,
        lengths=lengths,
        counts=counts,
        absence=tally.absence.size if tally.absence else 0,
        positions=_positions(tally),
        holders=holders,
        time_type=tally.time_type,
    )
    inner_weight = None if weight is None else tally.lengths.weighted_values
    for name, field in tally.fields.items():
        yield from _features((*path, name), field, tally.lengths.num_values, inner_weight, paths)


def _counts(lengths: Lengths, rows: int, weight: float | None = None) -> Fields:
    """The weighted form, if the rows' `weight` is given."""
    present: float = lengths.num_rows
    values: float = lengths.num_values
    missing = rows - present
    extremes = {
        "min_num_values": min(lengths.rows, default=0),
        "max_num_values": max(lengths.rows, default=0),
    }
    if weight is not None:
        present, values, extremes = lengths.weighted_rows, lengths.weighted_values, {}
        missing = max(weight - present, 0.0) if missing else 0.0
    return {
        "num_non_missing": present,
        "num_missing": missing,
        "tot_num_values": values,
        "avg_num_values": values / present if present else 0.0,
        **extremes,
    }


def _levels(tally: FeatureTally, rows: int, weight: float | None) -> tuple[Counts, ...]:
    levels = []
    for level in tally.levels:
        levels.append(Counts(**_counts(level, rows, weight)))
        rows, weight = level.num_values, None if weight is None else level.weighted_values
    return tuple(levels)


def _distribution(distribution: Distribution) -> Fields:
    quantiles = distribution.quantiles
    return {
        "mean": distribution.moments.mean,
        "std_dev": distribution.moments.std_dev,
        "median": float(quantiles.quantiles(0.5)) if quantiles.count else None,
        "histogram": quantiles.histogram(),
        "quantile_histogram": quantiles.quantile_histogram(),
    }


def _numbers(numbers: Numbers) -> Fields:
    return _distribution(numbers.unweighted) | {
        "min": numbers.extremes.min if numbers.extremes else None,
        "max": numbers.extremes.max if numbers.extremes else None,
        "num_zeros": numbers.zeros,
        "num_nan": numbers.nans,
        "num_infinite": numbers.infinities,
        "rank_error": numbers.unweighted.quantiles.error,
    }


def _distinct(numbers: Numbers) -> Fields:
    """Version 1 kept no distinct integers, but its quantiles may hold them all."""
    sketch = numbers.unweighted.quantiles
    if numbers.distinct:
        return {"unique": min(numbers.distinct.unique, sketch.count)}
    exact = not sketch.error and abs(sketch.values).max(initial=0) < 2**53
    return {"unique": len(sketch.values)} if exact else {}


def _strings(strings: Strings) -> Fields:
    return {
        "unique": strings.unweighted.unique,
        "count_error": strings.unweighted.error,
        "avg_length": strings.total_bytes / strings.count if strings.count else None,
        "invalid_utf8_count": strings.invalid_utf8,
        "rank_histogram": _ranked(strings.unweighted),
    }


def _sizes(strings: Strings) -> Fields:
    if not strings.sizes:
        return {}
    return {
        "unique": strings.unweighted.unique,
        "min_num_bytes": strings.sizes.min,
        "max_num_bytes": strings.sizes.max,
        "avg_num_bytes": strings.total_bytes / strings.count,
    }


def _ranked(counts: ValueCounts) -> tuple[ValueCount, ...]:
    top = counts.ranked().slice(0, RANKED_VALUES)
    pairs = zip(top["value"].to_pylist(), top["count"].to_pylist(), strict=True)
    return tuple(ValueCount(label(value), count) for value, count in pairs if count >= 1)


def _positions(tally: FeatureTally) -> dict[str, list[Position]]:
    positions: dict[str, list[Position]] = {"missing": tally.missing_at}
    for kind, rows in tally.kinds.items():
        positions[kind] = rows.at
    if tally.absence:
        positions["absence"] = tally.absence.at
    ranges = {"length": tally.lengths.extremes}
    ranges |= {f"length at level {i + 1}": level.extremes for i, level in enumerate(tally.levels)}
    if tally.numbers:
        ranges["value"] = tally.numbers.extremes
        positions["NaN"], positions["infinity"] = tally.numbers.nan_at, tally.numbers.infinity_at
    for name, extremes in ranges.items():
        if extremes:
            positions[f"min {name}"] = [extremes.min_at]
            positions[f"max {name}"] = [extremes.max_at]
    return positions
