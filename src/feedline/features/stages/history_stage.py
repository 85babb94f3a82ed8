"""A history as a stage of serving."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import pyarrow as pa

from feedline.core.arrow.lists import is_list
from feedline.dataset.served import HistoryRule
from feedline.features.kinds.base import Form
from feedline.features.stages.recipe import Made, Recipe, ServedStage, Types
from feedline.program import casts, operations
from feedline.program.frame import Frame
from feedline.program.values import Value, constant, operation
from feedline.tensors.collate.checks import naming
from feedline.tensors.collate.elements import Elements


@dataclass(frozen=True)
class HistoryStage(ServedStage):
    """A request has a list of raw values, oldest first, for each column of its user's events."""

    rule: HistoryRule
    per_event: Recipe
    per_group: Recipe
    is_timed: bool = False
    """Whether the request has its own time and the events', so that later events are left out."""

    @cached_property
    def _whole(self) -> Recipe:
        return Recipe((*self.per_event.stages, *self.per_group.stages))

    @cached_property
    def columns(self) -> Collection[str]:
        return {self.rule.prefix + name: name for name in self.rule.columns}

    def types(self, later: Types) -> Types:
        rule = self.rule
        raw = {f.name: f.type for f in rule.events if f.name not in self._whole.columns}
        raw |= self.per_event.types
        handed_on = {name: later[name] for name in later if name not in self.columns}
        handed_on[rule.time] = rule.events.field(rule.time).type
        return handed_on | {rule.prefix + name: pa.large_list(type) for name, type in raw.items()}

    @property
    def typed(self) -> set[str]:
        return set(self.types({}))

    @property
    def duties(self) -> list[str]:
        return [f"{duty}, in each event of the history" for duty in self._whole.duties]

    def for_request(self, given: Collection[str], user: Collection[str], before: Recipe) -> Self:
        own = [
            name.removeprefix(self.rule.prefix)
            for name in user
            if name.startswith(self.rule.prefix)
        ]
        stage = replace(
            self,
            per_event=self.per_event.for_request(own, own),
            per_group=self.per_group.for_request(own, own),
        )
        return replace(stage, is_timed=before.reads_of(stage.times) <= set(user))

    def made(self) -> Iterator[Made]:
        per_group = self.per_group.columns
        for made in self._whole.made():
            if made.name in self.rule.columns:
                form, name = made.form, self.rule.prefix + made.name
                if form and made.name not in per_group:
                    form = _of_steps(form, self.rule.events.field(made.name).type)
                yield Made(name, made.node, form, self.reads(name))

    def reads(self, column: str) -> frozenset[str]:
        if column not in self.columns:
            return frozenset([column])
        own = self._raw(column.removeprefix(self.rule.prefix))
        return own | self.times if self.is_timed else own

    @property
    def times(self) -> frozenset[str]:
        return self._raw(self.rule.time) | {self.rule.time}

    def _raw(self, name: str) -> frozenset[str]:
        return frozenset(self.rule.prefix + raw for raw in self._whole.reads(name))

    def described(self, frame: Frame, outputs: Sequence[str]) -> Frame:
        rule = self.rule
        own = [name.removeprefix(rule.prefix) for name in outputs if name in self.columns]
        made = {}
        if own:
            lists = self._lists(frame, [*own, rule.time] if self.is_timed else own)
            earlier = self._earlier(lists[rule.time], frame[rule.time]) if self.is_timed else None
            for name in own:
                events = operations.select(lists[name], earlier) if earlier else lists[name]
                made[rule.prefix + name] = operations.sliced(events, -rule.length)
        return frame.giving(outputs, made)

    def _lists(self, frame: Frame, names: Sequence[str]) -> Frame:
        """Columns of the groups, as training had them."""
        names = list(dict.fromkeys(names))
        between = sorted(self.per_group.reads_of(names))
        raw = sorted(self.per_event.reads_of(between))
        elements = Elements(frame, self.rule.prefix + raw[0])
        events = elements.frame([self.rule.prefix + name for name in raw])
        events = events.holding(
            zip(map(pa.field, raw, events.schema.types), events.columns, strict=True)
        )
        lists = map(elements.nested, self.per_event.described(events, between).columns)
        held = ((pa.field(name, one.type), one) for name, one in zip(between, lists, strict=True))
        return self.per_group.described(frame.holding(held), names)

    def _earlier(self, times: Value, time: Value) -> Value:
        """Lists of whether each event is early enough."""
        type = pa.float64() if isinstance(self.rule.delay, float) else pa.int64()

        def comparable(given: Value) -> Value:
            reason = "found null where a time is needed. Give the time, or leave its column out"
            return operations.refuse_nulls(casts.cast(casts.counted(given), type), reason)

        with naming(self.rule.time):
            limit = operation(
                "subtract_checked", [comparable(time), constant(self.rule.delay)], type
            )
        with naming(self.rule.prefix + self.rule.time):
            times = operations.each(times, comparable)
            before, after = operations.sliced(times, 0, -1), operations.sliced(times, 1)
            falls = operations.test("less", operations.values(after), operations.values(before))
            fallen = operations.lengths(operations.select(after, operations.nest(after, falls)))
            reason = "the events are not sorted. Give them oldest first"
            times = operations.refuse(times, operations.test("greater", fallen, 0), reason)
        limits = operations.values(operations.spread(times, limit))
        return operations.nest(times, operations.test("less", operations.values(times), limits))


def _of_steps(form: Form, event: pa.DataType) -> Form:
    """The form of a list of events."""
    value_dim = getattr(event, "list_size", 0) if is_list(event) else 1
    return replace(form, sequence=True, value_dim=0 if form.ids and is_list(event) else value_dim)
