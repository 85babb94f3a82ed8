"""Compares the data and its slices with the days of a baseline, feature by feature."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence

from feedline.schema.model import FeatureSchema
from feedline.schema.tags import has_any
from feedline.stats.profile import Statistics
from feedline.stats.results import Evidence, Path, Summary
from feedline.stats.roles import ColumnRole, guessed_role, tagged_role
from feedline.stats.validation import changes, clocks, identifiers, leaks, rates, volume
from feedline.stats.validation.expectations import Expectations, absent
from feedline.stats.validation.findings import Suspicion, Unjudged, Verdict
from feedline.stats.validation.history import FeatureHistory
from feedline.stats.validation.limits import Comparison, too_small

# How often one kind of check may take chance for a change, in any feature of a run. The slices
# together get as much again.
_CHANCE = 1e-4
_LEAST_FEATURES = 10


@dataclasses.dataclass(frozen=True)
class BaselineCheck:
    expectations: Expectations
    days: Sequence[Statistics]
    data: Statistics
    automatic: bool  # Or else the `threshold` holds.
    threshold: float | None
    min_rows: int

    def of_features(self) -> Iterator[Verdict]:
        chance = _CHANCE / max(len(self._features), _LEAST_FEATURES)
        yield from self._compare([day._summary for day in self.days], self.data._summary, chance)
        # A TF Metadata file knows a slice only by its key.
        by_key = not all(side._state for side in (*self.days, self.data))
        earlier: dict[str, list[tuple[str, Statistics]]] = {}
        for day in self.days:
            for key, (identity, part) in day._parts.items():
                earlier.setdefault(key if by_key else identity, []).append((key, part))
        for key, (identity, part) in self.data._parts.items():
            if days := [day._summary for _, day in earlier.pop(key if by_key else identity, [])]:
                yield from self._compare(days, part._summary, chance / len(self.data._parts), key)
            else:
                reason = f"has {part.num_rows:,} rows, and the baseline has no such slice"
                yield Unjudged(reason, slice=key)
        for parts in earlier.values() if self.data.slices else ():
            rows = sum(part.num_rows for _, part in parts)
            yield Unjudged(f"has no rows, against {rows:,} in the baseline", slice=parts[0][0])

    def of_volume(self, *, are_days: bool) -> Iterator[Verdict]:
        sides = [*self.days, self.data]
        rows = [side.num_rows for side in sides]
        if all(rows) and sum(rows[:-1]) >= self.min_rows:
            passes = [side._state.survey.passes if side._state else 1 for side in sides]
            yield from volume.changed_volume(rows, passes, self._clock, are_days=are_days)

    @functools.cached_property
    def _features(self) -> dict[Path, FeatureSchema]:
        return self.expectations.expected()

    @functools.cached_property
    def _marked(self) -> dict[Path, ColumnRole | None]:
        """Each feature's role by its tags, or else by the last day of the baseline that has it."""
        roles = {}
        for path, feature in self.expectations.features.items():
            role = tagged_role(feature.tags) or ("time" if feature.time_domain else None)
            known = self._evidence(path, self.days)
            if role or not known:
                roles[path] = role
            elif self.automatic:
                guess = guessed_role(known[-1])
                roles[path] = guess if _allows(feature, guess) else None
            elif "time" in (one.mark for one in (*known, *self._evidence(path, [self.data]))):
                roles[path] = "time"
        return roles

    @functools.cached_property
    def _clock(self) -> list[clocks.Period] | None:
        sides = [*self.days, self.data]
        times = (self._evidence(path, sides) for path, one in self._marked.items() if one == "time")
        return clocks.clock_of([column for column in times if len(column) == len(sides)])

    @functools.cached_property
    def _roles(self) -> dict[Path, ColumnRole | None]:
        """Some columns show what they are only by how the data follows on the baseline."""
        roles = dict(self._marked)
        for path, feature in self._features.items() if self.automatic else ():
            days, now = self._evidence(path, self.days), self._evidence(path, [self.data])
            if days and now and not roles.get(path):
                history = FeatureHistory("drift", days, now[0], _CHANCE)
                role: ColumnRole = "calendar" if now[0].distinct == 1 else "id"
                if _allows(feature, role) and identifiers.carries_on(history, self._clock):
                    roles[path] = role
        return roles

    @staticmethod
    def _evidence(path: Path, sides: Sequence[Statistics]) -> list[Evidence]:
        found = (side._summary.features.get(path) for side in sides)
        return [one for one in found if one and one.filled]

    def _compare(
        self, days: list[Summary], data: Summary, chance: float, key: str | None = None
    ) -> Iterator[Verdict]:
        rows = sum(day.num_rows for day in days), data.num_rows
        if min(rows) < self.min_rows:
            yield Unjudged(too_small(*rows), slice=key)
            return
        kind = "drift" if self.expectations.environment is None else "skew"
        for path, feature in self._features.items():
            if not any(path in day.features for day in days):
                continue
            *before, now = (
                side.features.get(path) or absent(path, 0 if path[1:] else side.num_rows)
                for side in (*days, data)
            )
            role = self._roles.get(path)
            before = [day for day in before if day.rows] or before
            history = FeatureHistory(kind, before, now, chance, is_time=role == "time")
            for verdict in self._judge(history, feature, role, whole=key is None):
                yield placed(verdict, ".".join(path), key)

    def _judge(
        self, history: FeatureHistory, feature: FeatureSchema, role: ColumnRole | None, whole: bool
    ) -> Iterator[Verdict]:
        """The schema's comparator replaces the test of the values."""
        drift, skew = feature.drift_comparator, feature.skew_comparator
        comparator = (skew or drift) if history.kind == "skew" else (drift or skew)
        threshold = self.threshold
        old, new = history.before, history.now
        comparison = Comparison(history.kind, old, new, history.tick)
        if threshold is None and comparator is None:
            return
        if threshold is not None and min(old.rows, new.rows) >= self.min_rows:
            yield from (
                rates.missing_rows(history) if self.automatic else comparison.presence(threshold)
            )
            yield from comparison.absence() if whole else ()
        if self.automatic and whole and (label := shared_label([*self.days, self.data])):
            yield from leaks.changed_relation(history, label)
        if min(old.filled, new.filled) < self.min_rows:
            if comparator or max(old.filled, new.filled) >= self.min_rows:
                yield Unjudged(too_small(old.filled, new.filled))
            return
        if comparator:
            yield from comparison.as_asked(comparator)
        if self.automatic:
            history = dataclasses.replace(history, days=[day for day in history.days if day.filled])
            yield from rates.odd_values(history)
            yield from rates.list_lengths(history)
            if role and not comparator:
                yield from changes.of_a_role(history, role, whole=whole)
            elif not comparator:
                categorical = "categorical" in (old.mark, new.mark)
                categorical |= self.expectations.document.is_categorical(feature)
                yield from changes.of_a_measurement(history, categorical=categorical)
        elif threshold is not None:
            yield from comparison.shapes(threshold)
            domain = self.expectations.document.domain_of(feature)
            # With a domain, it is the schema and not the baseline that says which values are known.
            listed = bool(getattr(domain, "value", ())) or getattr(domain, "max", None) is not None
            if not role and not comparator:
                yield from comparison.values(threshold, seek_new=whole and not listed)


def shared_label(sides: Sequence[Statistics]) -> str | None:
    """The label that all of them were computed with, if there is one."""
    labels = {side._state.settings.label if side._state else None for side in sides}
    return labels.pop() if len(labels) == 1 else None


def placed(verdict: Verdict, feature: str, key: str | None = None) -> Verdict:
    if isinstance(verdict, Suspicion):
        anomaly = dataclasses.replace(verdict.anomaly, feature=feature, slice=key)
        return dataclasses.replace(verdict, anomaly=anomaly)
    return dataclasses.replace(verdict, feature=feature, slice=key)


def _allows(feature: FeatureSchema, role: ColumnRole | None) -> bool:
    """Whether its tags leave room for a role that they don't name. Ids are categories too."""
    if has_any(feature.tags, ["continuous", "target"]):
        return False
    return role in ("id", "counter") or "categorical" not in feature.tags
