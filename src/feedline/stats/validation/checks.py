"""Which checks apply to which feature and slice."""

import dataclasses
import os
from collections.abc import Iterable, Iterator
from numbers import Real

from feedline.core.descriptions import of_type, suggest
from feedline.core.errors import SpecError
from feedline.schema import Schema
from feedline.schema.model import CountRange, Document, FeatureSchema
from feedline.stats.profile import Statistics
from feedline.stats.results import Evidence, FeatureStatistics, Path, Summary
from feedline.stats.validation import constraints, drift
from feedline.stats.validation.findings import Anomaly, Finding, Unjudged, Validation


def validate(
    statistics: Statistics,
    schema: Schema | str | os.PathLike[str],
    *,
    baseline: Statistics | None = None,
    environment: str | None = None,
    threshold: float | None = 0.1,
    min_rows: int = 30,
) -> Validation:
    """Checks statistics against a schema and, slice by slice, against a baseline.

    `threshold` limits the distance to the baseline for features whose schema sets no comparator;
    None compares only those that have one. Fewer than `min_rows` rows are not compared.
    """
    if isinstance(schema, str | os.PathLike):
        schema = Schema.load(schema)
    given = [("statistics", statistics, Statistics), ("schema", schema, Schema)]
    for name, value, kind in given + (
        [] if baseline is None else [("baseline", baseline, Statistics)]
    ):
        if not isinstance(value, kind):
            raise SpecError(f"{name} must be a fl.{kind.__name__}; got {type(value)}")
    of_type("threshold", threshold, Real | None, "a number")
    if of_type("min_rows", min_rows, Real, "a number") < 1 or not (
        threshold is None or 0 <= threshold <= 1
    ):
        raise SpecError("threshold must be from 0 to 1 or None, and min_rows at least 1")
    columns = statistics._state.settings.columns if statistics._state else None
    rules = _Rules(schema._document, environment, columns, threshold, min_rows)
    findings = list(rules.against_schema(statistics._summary))
    if baseline is not None:
        findings += rules.against_baseline(baseline._summary, statistics._summary, None)
        findings += _compare_slices(rules, baseline, statistics)
    return Validation(
        [finding for finding in findings if isinstance(finding, Anomaly)],
        [finding for finding in findings if isinstance(finding, Unjudged)],
    )


def _compare_slices(
    rules: "_Rules", baseline: Statistics, current: Statistics
) -> Iterator[Finding]:
    # A TF Metadata file knows a slice only by its key.
    by_key = not (baseline._state and current._state)
    old = {
        key if by_key else identity: (key, part)
        for key, (identity, part) in baseline._parts.items()
    }
    for key, (identity, part) in current._parts.items():
        if match := old.pop(key if by_key else identity, None):
            yield from rules.against_baseline(match[1]._summary, part._summary, key)
        else:
            yield Unjudged(
                f"has {part.num_rows:,} rows, and the baseline has no such slice", slice=key
            )
    for key, part in old.values() if current.slices else ():
        yield Unjudged(f"has no rows, against {part.num_rows:,} in the baseline", slice=key)


@dataclasses.dataclass
class _Rules:
    document: Document
    environment: str | None
    columns: list[str] | None  # Those that the statistics were asked for.
    threshold: float | None
    min_rows: int

    def __post_init__(self) -> None:
        self.features = dict(_walk(self.document.feature, ()))
        known = set(self.document.default_environment)
        for feature in self.features.values():
            known |= {*feature.in_environment, *feature.not_in_environment}
        if self.document.default_environment and self.environment not in (None, *known):
            raise SpecError(
                f"the schema has no environment {suggest(str(self.environment), sorted(known))}"
            )

    def against_schema(self, summary: Summary) -> Iterator[Finding]:
        limits, rows = self.document.dataset_constraints, summary.num_rows
        size = CountRange(min=max(limits.min_examples_count or 0, 1), max=limits.max_examples_count)
        yield from constraints.outside("size", "number of rows", rows, rows, size)
        for path in dict.fromkeys([*self.features, *summary.features] if rows else []):
            parent = summary.features.get(path[:-1])
            inside = int(parent.statistics.tot_num_values) if parent else 0 if path[1:] else rows
            if (
                inside
                and self._applies(path[:-1])
                and (self.columns is None or path[0] in self.columns)
            ):
                for finding in self._check(path, summary.features.get(path), inside):
                    if isinstance(finding, Anomaly):
                        finding = dataclasses.replace(finding, sample_sizes={"current": inside})
                    yield dataclasses.replace(finding, feature=".".join(path))

    def _check(self, path: Path, evidence: Evidence | None, rows: int) -> Iterator[Finding]:
        feature = self.features.get(path)
        if feature and self._applies(path):
            if evidence is None and "presence" not in feature.model_fields_set:
                yield Anomaly("missing_feature", "is in the schema but not in the data")
            else:
                domain = self.document.domain_of(feature)
                yield from constraints.check(feature, domain, evidence or _absent(path, rows))
        elif evidence and (present := evidence.statistics.num_non_missing):
            if feature is None:
                kind, reason = "new_feature", "is not in the schema"
            elif feature.in_use:
                kind, reason = "environment", f"does not belong in environment {self.environment!r}"
            else:
                return
            message = f"{reason}, but {present:,} rows have it"
            positions = evidence.rows_with(*evidence.types)
            yield Anomaly(
                kind,
                message,
                measure="rows present",
                value=present,
                threshold=0,
                positions=positions,
            )

    def against_baseline(self, old: Summary, new: Summary, key: str | None) -> Iterator[Finding]:
        if min(old.num_rows, new.num_rows) < self.min_rows:
            yield Unjudged(drift.too_small(old.num_rows, new.num_rows), slice=key)
            return
        skew = self.environment is not None
        for path, feature in self.features.items():
            before, now = old.features.get(path), new.features.get(path)
            if (
                not before
                or not self._applies(path)
                or not (self.columns is None or path[0] in self.columns)
            ):
                continue
            now = now or _absent(path, 0 if path[1:] else new.num_rows)
            if "time" in feature.tags or feature.time_domain:
                now = dataclasses.replace(now, mark="time")
            comparators = [feature.drift_comparator, feature.skew_comparator]
            comparator = comparators[skew] or comparators[not skew]
            comparison = drift.Comparison(
                "skew" if skew else "drift", before, now, self.threshold, self.min_rows
            )
            domain = self.document.domain_of(feature)
            listed = bool(getattr(domain, "value", ())) or getattr(domain, "max", None) is not None
            for finding in comparison.check(comparator, whole=key is None, has_domain=listed):
                yield dataclasses.replace(finding, feature=".".join(path), slice=key)

    def _applies(self, path: Path) -> bool:
        """Whether the schema expects the feature, and the structs around it, in this data."""
        if not path:
            return True
        feature, environment = self.features.get(path), self.environment
        if not feature or not feature.in_use or not self._applies(path[:-1]):
            return False
        if environment is None or environment in feature.in_environment:
            return True
        defaults = self.document.default_environment
        by_default = environment in defaults if defaults else not feature.in_environment
        return by_default and environment not in feature.not_in_environment


def _walk(features: Iterable[FeatureSchema], parent: Path) -> Iterator[tuple[Path, FeatureSchema]]:
    for feature in features:
        yield (*parent, feature.name), feature
        yield from _walk(feature.children, (*parent, feature.name))


def _absent(path: Path, rows: int) -> Evidence:
    statistics = FeatureStatistics(
        path=path,
        type="STRING",
        num_non_missing=0,
        num_missing=rows,
        tot_num_values=0,
        avg_num_values=0,
    )
    return Evidence(statistics=statistics, types={})
