"""A source with its steps, and the two compiled for the columns that are wanted."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any, TypeVar

import pyarrow as pa

from feedline import _native
from feedline.core.arrow.types import usual_bytes
from feedline.core.caching import Recent
from feedline.core.descriptions import suggest
from feedline.core.errors import DataError, SpecError
from feedline.core.needs import Wanted
from feedline.dataset.file_source import FileSource
from feedline.dataset.running.late_histories import histories_late
from feedline.dataset.running.native_span import NativeSpan, PrunedSpan, with_pieces_joined
from feedline.dataset.running.piece import Piece
from feedline.dataset.running.reading import Reading
from feedline.dataset.running.stages import CompiledSteps, Ending, Stage, stages_of
from feedline.dataset.step import Context, Step
from feedline.dataset.steps.cache import Cache
from feedline.dataset.steps.explode import Explode
from feedline.dataset.steps.filter import Condition, Filter
from feedline.dataset.steps.history import LookBack
from feedline.dataset.steps.sample import Sample
from feedline.dataset.steps.select import Select
from feedline.program import windows
from feedline.program.compiling import Program
from feedline.program.expressions import Expression
from feedline.program.expressions.bounds import BoundsTest
from feedline.sources import Rows, Span
from feedline.sources.conform import conformed_strictly, unified
from feedline.sources.protocol import Hasty
from feedline.storage.connections import Connections

T = TypeVar("T")
Finish = Callable[[Rows], Any] | Ending[Any]
Task = Callable[[], Piece[Any]]


@dataclass(frozen=True)
class Branch:
    """A dataset has one branch, or several if it is a mix."""

    source: FileSource
    steps: tuple[Step, ...] = ()
    weight: float = 1.0
    asked: tuple[Step, ...] = ()
    """The steps as they were added, before any was answered by pruning."""

    def on(self, source: FileSource) -> "Branch":
        """The same steps on other files."""
        return reduce(Branch.then, self.asked, Branch(source, (), self.weight))

    def then(self, step: Step) -> "Branch":
        """Adds a step. What partition values can answer of a filter prunes files instead."""
        branch = replace(self._then(step), asked=(*self.asked, step))
        if isinstance(step, Filter) and branch.source.file_bounds:
            return replace(branch, source=branch.source.within_bounds(branch._bounds_tests))
        return branch

    def _then(self, step: Step) -> "Branch":
        source = self.source
        if isinstance(step, Sample) and step.where:
            step = replace(step, where=self._on_padded_keys(step.where))
        if not (isinstance(step, Filter) and source.partition_schema):
            return Branch(source, (*self.steps, step), self.weight)
        condition: Condition | None = self._on_padded_keys(step.condition)
        read = self._preserved(filter(step.condition.may_read, source.partition_schema.names))
        is_function = callable(step.condition.test) and step.condition.columns is None
        found = source.partition_keys(Wanted.only([] if is_function else read))
        if condition and (keys := self._preserved(found.names)):
            keep, condition = condition.on_partitions(source.partitions(found), keys)
            source = source.pruned(keep.tolist())
        steps = self.steps if condition is None else (*self.steps, Filter(condition))
        return Branch(source, steps, self.weight)

    def _preserved(self, columns: Iterable[str]) -> list[str]:
        return [name for name in columns if all(step.preserves(name) for step in self.steps)]

    def _on_padded_keys(self, condition: Condition) -> Condition:
        padded = self._preserved(filter(condition.may_read, self.source.padded_keys))
        return replace(condition, padded=tuple(padded))

    @property
    def keeps_rows(self) -> bool | None:
        """Whether the files' counts are the dataset's. None if that rests on a user's function."""
        answers = {not self.source.tolerance.skips, *(step.keeps_rows for step in self.steps)}
        return False if False in answers else None if None in answers else True

    def untouched(self, wanted: Wanted, columns: Mapping[str, T]) -> dict[str, T]:
        """Those of the wanted columns that no step reads or changes."""
        upstream = wanted.without(columns)
        try:
            for step in reversed(self.steps if columns else ()):
                upstream = step.narrowed(upstream)[1]
        except SpecError:  # Compiling words it better.
            return {}
        return {name: columns[name] for name in self._preserved(columns) if name not in upstream}

    def compile(self, wanted: Wanted) -> "Chain":
        try:
            return self._compile(wanted)
        except SpecError:
            # Only the whole schema shows what might have been meant.
            names = self._compile(Wanted.only(None)).schema.names if wanted.needs else []
            for name in wanted.needs:
                if name not in names and wanted.needs[name].dtype is None:
                    raise SpecError(f"the data has no column {suggest(name, names)}") from None
            raise

    @cached_property
    def _bounds_tests(self) -> list[BoundsTest]:
        """For the filters' terms on columns that still are as in the files."""
        # What a cache holds must serve any filter that follows it.
        steps = list(itertools.takewhile(lambda step: not isinstance(step, Cache), self.steps))
        terms = (
            term
            for at, step in enumerate(steps)
            if isinstance(step, Filter) and isinstance(step.condition.test, Expression)
            for term in step.condition.test.conjuncts()
            if all(before.preserves(name) for before in steps[:at] for name in term.columns)
        )
        return list(filter(None, map(BoundsTest.of, terms)))

    def _compile(self, wanted: Wanted) -> "Chain":
        steps: list[Step] = []
        upstream = wanted
        candidates = frozenset(name for name, need in wanted.needs.items() if need.of_candidates)
        for step in reversed(histories_late(self.steps, wanted)):
            candidates = frozenset() if isinstance(step, Explode) else candidates
            step, upstream = step.narrowed(replace(upstream, candidates=candidates))
            steps.insert(0, step)
        reading = self.source.reading(upstream, tuple(self._bounds_tests))
        schema = reading.schema
        for step in steps:
            schema = step.schema(schema)
        if not wanted.rest:
            order = dict.fromkeys([*wanted.needs, *sorted(wanted.optional)])
            if not order.keys() >= set(schema.names):
                steps.append(Select(tuple(order)))
                schema = steps[-1].schema(schema)
        return Chain(reading, tuple(steps), schema)


@dataclass(frozen=True)
class Chain:
    """Turns spans into pieces. It holds no list of files, so it is cheap to send to a worker."""

    reading: Reading
    steps: tuple[Step, ...]
    schema: pa.Schema
    _stages: Recent[list[Stage]] = field(default_factory=Recent, init=False, compare=False)

    @cached_property
    def around_features(self) -> tuple["Chain", "Chain"]:
        """The chain up to its first features or local step, and the one from there on."""
        return self._around(lambda step: step.is_local or step.features is not None)

    @cached_property
    def around_local(self) -> tuple["Chain", "Chain"]:
        return self._around(lambda step: step.is_local)

    def _around(self, starts_rest: Callable[[Step], bool]) -> tuple["Chain", "Chain"]:
        cut = next((at for at, step in enumerate(self.steps) if starts_rest(step)), len(self.steps))
        return replace(self, steps=self.steps[:cut]), replace(self, steps=self.steps[cut:])

    @cached_property
    def growth(self) -> int:
        """About how many times larger a row gets once its histories are copied."""
        copied = sum(step.copied_bytes for step in self.steps if isinstance(step, LookBack))
        return 1 + copied // max(sum(map(usual_bytes, self.reading.schema.types)), 1)

    def copies_histories(self, finish: Finish) -> bool:
        """Whether that happens to whole pieces, and so before batches are gathered."""
        if self.growth == 1 or not isinstance(finish, Ending):
            return self.growth > 1
        last = self.stages(slice(0, None), finish)[-1]
        assert isinstance(last, CompiledSteps)
        before = self.steps[: len(self.steps) - len(last.steps)]
        if any(isinstance(step, LookBack) and step.columns for step in before):
            return True
        schema = reduce(lambda given, step: step.schema(given), before, self.reading.schema)
        program = last.program(schema, [False] * len(last.steps))
        return any(windows.are_windows(i.value) for one in program.parts for i in one.instructions)

    def giving(self, schema: pa.Schema) -> "Chain":
        steps = (*self.steps, *[_Conform(schema)] * (self.schema != schema))
        return Chain(self.reading, steps, schema)

    def jobs(
        self,
        spans: Sequence[Span],
        context: Context,
        finish: Finish,
        connections: Connections | None,
        together: int = 1,
    ) -> list["SpanJob"]:
        """Without `connections`, they can be sent to a cluster."""
        spans = self.reading.fetching(spans, connections) if connections else spans
        return [SpanJob(self, span, context, finish, together) for span in spans]

    def tasks(self, span: Span, context: Context, finish: Finish) -> Iterator[Task]:
        """A task for each piece, which decodes it and takes it through the steps."""
        tasks: Iterator[Task] = self.reading.tasks(span)
        done = 0
        for index, step in enumerate(self.steps):
            if isinstance(step, Cache):
                # What differs between epochs has to be computed again.
                varying = (at for at in range(index) if context.training and self.steps[at].varies)
                stop = next(varying, index)
                tasks = _then(tasks, partial(self.through, context, None, slice(done, stop)))
                key = (stop, context.training, context.short_names, span.key)
                tasks, done = step.replay(key, tasks), stop
        rest = slice(done, None)
        stages = self.stages(rest, finish if isinstance(finish, Ending) else None)
        starts_natively = bool(stages) and isinstance(stages[0], CompiledSteps)
        return _then(tasks, partial(self.through, context, finish, rest), starts_natively)

    def through(
        self, context: Context, finish: Finish | None, steps: slice, piece: Piece[Any]
    ) -> Piece[Any]:
        ending = finish if isinstance(finish, Ending) else None
        for stage in self.stages(steps, ending):
            only_checks = isinstance(stage, CompiledSteps) and not stage.steps
            piece = piece.then("check" if only_checks else "steps", partial(stage, context=context))
        return piece.then("check", finish) if callable(finish) else piece

    def stages(self, steps: slice, ending: Ending[Any] | None) -> list[Stage]:
        return self._stages.get((steps, ending), lambda: stages_of(self.steps[steps], ending))

    def only_program(self, finish: Finish, training: bool) -> Program[Any] | None:
        """The program that does all after decoding, if there is one that needs no Python."""
        if not isinstance(finish, Ending) or (training and any(s.varies for s in self.steps)):
            return None
        stage, *others = self.stages(slice(0, None), finish)
        if others or not isinstance(stage, CompiledSteps):
            return None
        program = stage.program(self.reading.schema, [False] * len(stage.steps))
        return program if program.has_tasks else None


def _then(
    tasks: Iterator[Task], function: Callable[[Piece[Any]], Piece[Any]], hastily: bool = False
) -> Iterator[Task]:
    def run(task: Task) -> Piece[Any]:
        if hastily and isinstance(task, Hasty):
            with suppress(_native.Unsound):
                return function(task.quick())
        return function(task())

    return (partial(run, task) for task in tasks)


@dataclass(slots=True)
class SpanJob:
    """The `Job` of reading a span, with what is made of each piece that has rows."""

    chain: Chain
    span: Span
    context: Context
    finish: Finish
    together: int = 1
    """How many pieces a native task may do at once."""

    @property
    def expected(self) -> int:
        return self.span.expected

    @property
    def shared(self) -> Sequence[object]:
        return self.chain, self.finish, self.span.block.file.store

    def tasks(self) -> Iterator[Task]:
        return self.chain.tasks(self.span, self.context, self.finish)

    def announce(self, due: int) -> None:
        """Lets a remote file's bytes be fetched from now on, unless a cache may have its rows."""
        if self.span.fetch and not any(isinstance(step, Cache) for step in self.chain.steps):
            self.span.fetch.announce(due)

    def natively(self) -> NativeSpan | PrunedSpan | None:
        if pruned := self.chain.reading.pruned_pieces(self.span):
            return PrunedSpan(pruned)
        program = self.chain.only_program(self.finish, self.context.training)
        joined = with_pieces_joined(self.span, self.together)
        if not (program and (pieces := self.chain.reading.native_pieces(joined))):
            return None
        stage = "steps" if self.chain.steps else "check"
        return NativeSpan(self.span, self.together, pieces, program, stage, self._on)

    def _on(self, span: Span) -> "SpanJob":
        return replace(self, span=span)


def compile_all(branches: Sequence[Branch], wanted: Wanted) -> list[Chain]:
    """A chain for each branch, all with one schema."""
    chains = [branch.compile(wanted) for branch in branches]
    if len(chains) == 1 or not wanted.fixed:
        return chains
    schemas = {f"dataset {number}": chain.schema for number, chain in enumerate(chains)}
    try:
        schema = unified(schemas)
    except DataError as error:
        raise SpecError(f"the datasets of a mix must have the same types; {error}") from None
    for origin, own in schemas.items():
        for name in set(schema.names) - set(own.names):
            raise SpecError(
                f"{origin} of the mix has no column {name!r}. Select those that all have"
            )
    return [chain.giving(schema) for chain in chains]


@dataclass(frozen=True)
class _Conform(Step):
    target: pa.Schema

    def schema(self, given: pa.Schema) -> pa.Schema:
        return self.target

    def __call__(self, rows: Rows, context: Context) -> Rows:
        return rows.holding(conformed_strictly(rows.batch, self.target))
