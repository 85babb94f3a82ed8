"""Layouts compiled for a schema: check each piece once, then gather batches from pieces."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from feedline import _native
from feedline.core.arrow.lists import Int64s, innermost
from feedline.core.arrow.native_batches import AnyBatch, to_arrow
from feedline.core.errors import DataError, Error, SpecError, relocated
from feedline.program import operations, windows
from feedline.program.compiling import FOR_OUTPUT, Program
from feedline.program.frame import Frame
from feedline.program.values import Value, blaming, operation
from feedline.tensors.collate.plan import Gather, Gathered, Inputs, OutputPlan, Outputs, Slot
from feedline.tensors.collate.views import View
from feedline.tensors.layouts.outputs import Resolved, Tensors, resolve
from feedline.tensors.layouts.patterns import spelled_out

Prepared = _native.Piece
Cost = Callable[[Frame], Value]
_COST = "the budget"


class PieceProgram(Program[Prepared]):
    """Gives the checked columns that batches are gathered from."""

    def __init__(self, frame: Frame, slots: Sequence[Slot]) -> None:
        super().__init__([_content(slot, frame) for slot in slots], frame.kept)
        shapes = [(slot.depth, slot.width()) for slot in slots]
        self._native.finish(self.outputs, self._kept, shapes, True)

    def __call__(self, batches: Sequence[AnyBatch], rows: int) -> tuple[Prepared, Int64s | None]:
        piece, kept = self._run(batches, rows, rows)
        return piece, kept

    @property
    def has_tasks(self) -> bool:
        return not self._input_types

    def check_seconds(self, result: Prepared) -> float:
        return result.check_seconds


def _content(slot: Slot, frame: Frame) -> Value:
    with blaming(partial(_for_output, slot.output), f"{FOR_OUTPUT}{slot.output!r}"):
        column = slot.read(frame)
        if innermost(column.type) != pa.large_binary():
            return windows.uncopied(column) if slot.depth == 1 else column
        return operations.innermost(
            column, lambda texts: operation("views", [texts], pa.binary(16))
        )


def _for_output(output: str, error: Error) -> Error:
    if not isinstance(error, DataError) or output in (error.feature, _COST):
        return error
    return relocated(error, reason=f"for the output {output!r}, {error.reason}")


class Collator:
    """Turns record batches of one schema into NumPy outputs. Any thread may call its methods."""

    def __init__(self, schema: pa.Schema, tensors: Tensors, cost: Cost | None = None) -> None:
        """`cost` gives a float64 for each row, which is for `costs` and is no output."""
        self._schema = schema
        self._inputs = Inputs()
        layouts = resolve(schema.names if tensors is None else tensors) or {}
        plan = self._compile(spelled_out(layouts, lambda: schema.names))
        self._cost_slot = None if cost is None else plan.add_slot(_COST, cost, 0, 8)
        self._group = _Group(plan)
        self.outputs = list(plan.names)
        self.truncated = self._inputs.truncated
        self.only_wraps = self._group.only_wraps
        """Whether `take` does nothing for each row, and so is quick."""
        self.learns = bool(self._inputs.learners)
        """Whether it remembers something of the data, so that it suits one dataset only."""

    def _compile(self, resolved: Resolved) -> OutputPlan:
        plan = OutputPlan(self._schema, self._inputs)
        for name, entry in resolved.items():
            try:
                if isinstance(entry, dict):
                    plan.declare(name, self._compile(entry))
                else:
                    entry._compile(name, plan)
            except SpecError as error:
                raise SpecError(f"output {name!r}: {error}") from None
        return plan

    @property
    def is_learning(self) -> bool:
        """Whether some width is yet to be taken from the data."""
        return not all(learner.is_settled for learner in self._inputs.learners)

    def learn(self, batch: pa.RecordBatch) -> None:
        """Takes the widths that a batch shows, and leaves the others open."""
        for learner in self._inputs.learners:
            with suppress(DataError):
                learner.learn(batch)

    def stop_learning(self) -> None:
        for learner in self._inputs.learners:
            learner.settle()

    def program(self, frame: Frame) -> PieceProgram:
        """Checks and casts every row of a frame that has the schema's columns."""
        self.stop_learning()
        return PieceProgram(frame, self._inputs.slots)

    @cached_property
    def _own_program(self) -> PieceProgram:
        return self.program(Frame.of(self._schema))

    @cached_property
    def _gathers(self) -> _native.Gathers:
        return _native.Gathers(self._group.gathers())

    def prepare(self, batch: AnyBatch) -> Prepared:
        """A `DataError` counts its record in `batch`. The first batch settles open widths."""
        if batch.schema is not self._schema and not batch.schema.equals(self._schema):
            batch = self._conform(to_arrow(batch))
        if self.learns and self.is_learning:
            self.learn(to_arrow(batch))
        return self._own_program([batch], batch.num_rows)[0]

    def _conform(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Puts columns in the schema's order. Native code relies on their types."""
        for field in self._schema:
            index = batch.schema.get_field_index(field.name)
            found = "no such column" if index < 0 else batch.schema.field(index).type
            if index < 0 or found != field.type:
                raise DataError(f"expected {field.type}, found {found}", feature=field.name)
        return batch.select(self._schema.names)

    def assemble(
        self,
        pieces: Sequence[Prepared],
        rows: range | Int64s,
        ends: Sequence[int] | None = None,
        least_rows: int = 0,
    ) -> list[Outputs]:
        """Gathers `rows`, which count through all the pieces, into batches in fresh memory.

        `ends` says after how many of them each batch ends; without it there is one. A batch of
        fewer than `least_rows` is filled up with zeros and empty rows.
        """
        task = self.gathering(pieces, rows, ends or [len(rows)], least_rows)
        task.run()
        return self.take(task)

    def gathering(
        self, pieces: Sequence[Prepared], rows: range | Int64s, ends: Sequence[int], least_rows: int
    ) -> _native.GatherTask:
        """The native part of `assemble`, yet to be run."""
        if least_rows >= 2**32:
            raise SpecError(f"a batch must have fewer than 2^32 rows; got {least_rows}")
        return self._gathers.task(pieces, _chosen(rows), ends, least_rows)

    def costs(self, pieces: Sequence[Prepared], rows: range | Int64s) -> NDArray[np.float64]:
        assert self._cost_slot is not None
        gathers = _native.Gathers([_native.BlockGather([self._cost_slot], [8], False)])
        (task := gathers.task(pieces, _chosen(rows), [len(rows)], 0)).run()
        costs: NDArray[np.float64] = task.take()[1][0][0][0].view(np.float64)
        return costs

    def exported(self) -> tuple[list[Gather], list[View]]:
        return self._group.gathers(), list(self._group.views(itertools.count()))

    def row_bytes(self, pieces: Sequence[Prepared]) -> int:
        """About what an average row of the pieces takes once it is gathered."""
        return self._gathers.row_bytes(pieces)

    def take(self, gathered: _native.GatherTask) -> list[Outputs]:
        """The batches of a task that has been run. They can be taken once."""
        try:
            rows, parts = gathered.take()
        except _native.TooLarge as error:
            raise DataError(str(error)) from None
        return self._group.finish(rows, iter(parts))


def _chosen(rows: range | Int64s) -> Any:
    if isinstance(rows, range) and rows.step == 1:
        return (rows.start, rows.stop) if rows else (0, 0)
    return np.ascontiguousarray(rows, np.int64)


class _Group:
    """Builds a dict of outputs for each batch, in the order that they were asked for."""

    def __init__(self, plan: OutputPlan) -> None:
        self._template = dict.fromkeys(plan.names)
        self._makers = [(maker, len(maker.gathers())) for maker in plan.makers.values()]
        self._nested = [(name, _Group(nested)) for name, nested in plan.names.items() if nested]
        self.only_wraps: bool = all(maker.only_wraps for maker in plan.makers.values()) and all(
            group.only_wraps for _, group in self._nested
        )

    def gathers(self) -> list[Gather]:
        own = [gather for maker, _ in self._makers for gather in maker.gathers()]
        return own + [gather for _, group in self._nested for gather in group.gathers()]

    def views(self, first: Iterator[int]) -> Iterator[View]:
        """`first` counts the gathers of all groups."""
        for maker, gathers in self._makers:
            numbers = list(itertools.islice(first, gathers))
            yield from (view._replace(gather=numbers[view.gather]) for view in maker.views())
        for name, group in self._nested:
            yield from (view._replace(name=f"{name}.{view.name}") for view in group.views(first))

    def finish(self, rows: list[int], parts: Iterator[list[Gathered]]) -> list[Outputs]:
        """Given the rows of each batch and, for each gather, its part of each."""
        batches: list[Outputs] = [self._template.copy() for _ in rows]
        for maker, gathers in self._makers:
            for arguments in zip(batches, rows, *itertools.islice(parts, gathers), strict=True):
                maker.finish(*arguments)
        for name, group in self._nested:
            for outputs, nested in zip(batches, group.finish(rows, parts), strict=True):
                outputs[name] = nested
        return batches
