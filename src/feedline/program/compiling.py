"""Values as a flat list of instructions, and running that."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import pyarrow as pa

from feedline import _native
from feedline.core.arrow.batches import batch_of, no_columns, take
from feedline.core.arrow.lists import Int64s
from feedline.core.arrow.native_batches import AnyBatch, NativeBatch, to_arrow, to_native
from feedline.core.caching import Recent
from feedline.core.errors import DataError, Error, SpecError, relocated
from feedline.program.frame import Frame
from feedline.program.native_types import imported, native_column, native_type
from feedline.program.operations import in_one_list
from feedline.program.values import PythonOperation, Scope, Value, in_scope, way_up
from feedline.program.windows import LongColumn

T = TypeVar("T")
FOR_OUTPUT = "output "
"""Starts the subject of a layout's operations."""


class Instruction(NamedTuple):
    value: Value
    inputs: tuple[int, ...]
    """The numbers of the instructions that give them."""


class Program(Generic[T]):
    """The operations that some values need, each once. Any thread may call it.

    A call is one native call without the interpreter's lock, and one more after each operation
    that is Python's.
    """

    def __init__(self, outputs: Sequence[Value], kept: Value | None) -> None:
        self.instructions: list[Instruction] = []
        self._native = _native.Program()
        self._input_types: dict[int, list[_native.ArrowType]] = {}
        numbers: dict[Value, int] = {}
        known: dict[Hashable, int] = {}
        for value in _in_order([kept, *outputs] if kept else outputs):
            inputs = tuple(numbers[input] for input in value.inputs)
            guard = value.scope.guard and numbers[value.scope.guard]
            key = value.operation, inputs, tuple(map(_key_of, value.settings)), guard
            if key not in known:
                known[key] = self._add(Instruction(value, inputs), numbers)
            numbers[value] = known[key]
        self.outputs = [numbers[output] for output in outputs]
        self._kept = numbers[kept] if kept else None

    def _add(self, instruction: Instruction, numbers: dict[Value, int]) -> int:
        value, name = instruction.value, instruction.value.operation
        if isinstance(name, PythonOperation):
            types = [native_type(input.type) for input in value.inputs]
            name, self._input_types[len(self.instructions)] = "python", types
        self.instructions.append(instruction)
        ways = [numbers[way] for way in way_up(value.inputs)]
        guard = value.scope.guard
        height = len(set(ways) - {numbers[way] for way in guard.within}) if guard else 0
        settings = list(map(_setting, value.settings))
        is_check = value.scope.subject.startswith(FOR_OUTPUT)
        return self._native.add(
            name,
            instruction.inputs,
            settings,
            ways,
            numbers[guard] if guard else None,
            height,
            is_check,
        )

    def __call__(self, batches: Sequence[AnyBatch], rows: int) -> tuple[T, Int64s | None]:
        """The result, and the positions of its rows unless it has all.

        Each batch has `rows` rows or one. A `DataError` counts its record among those.
        """
        raise NotImplementedError

    @property
    def parts(self) -> Sequence["Program[Any]"]:
        """The programs that hold its instructions: itself, unless it is made of several."""
        return [self]

    @property
    def has_tasks(self) -> bool:
        """Whether `task` may be called: Python has no part in making its result."""
        return False

    def task(self, batch: _native.LazyBatch) -> _native.ProgramTask:
        """A native task, whose outcome starts with what a call on that batch would return."""
        return self._native.task(batch)

    def check_seconds(self, result: T) -> float:
        """How much of the call that gave this result was spent for layouts."""
        return 0.0

    def _run(self, batches: Sequence[AnyBatch], rows: int, output_rows: int) -> Any:
        run = _native.Run(self._native, list(map(to_native, batches)), rows, output_rows)
        while not isinstance(outcome := run.advance(), list):
            if isinstance(outcome, tuple):
                number, row, reason = outcome
                raise self._blamed(number, DataError(reason.decode(errors="replace"), record=row))
            try:
                run.give(native_column(self._by_python(run, outcome, batches)))
            except DataError as error:
                record = None if error.record is None else run.row_of(error.record)
                raise self._blamed(outcome, relocated(error, record=record)) from error.__cause__
            except SpecError as error:
                raise self._blamed(outcome, error) from None
        return outcome

    def _by_python(self, run: _native.Run, number: int, batches: Sequence[AnyBatch]) -> pa.Array:
        value = self.instructions[number].value

        def call(guarded: bool) -> pa.Array:
            assert isinstance(value.operation, PythonOperation)
            capsules = run.inputs(self._input_types[number], guarded)
            arrays = map(imported, capsules, (input.type for input in value.inputs))
            if value.operation.takes_batches:
                return value.operation.function(batches, *arrays)
            return value.operation.function(*arrays)

        try:
            return call(False)
        except DataError:
            if not value.scope.guard:
                raise
        return call(True)

    def _blamed(self, number: int, error: Error) -> Error:
        for blame in self.instructions[number].value.scope.blames:
            error = blame(error)
        return relocated(error) if isinstance(error, DataError) else error


class BatchProgram(Program[AnyBatch]):
    """Gives a frame as a record batch. What is only handed on keeps its type and its memory."""

    def __init__(self, frame: Frame) -> None:
        self.schema, self._origins = frame.schema, [column.origin for column in frame.columns]
        self._handed_on = [origin.column for origin in self._origins if origin]
        self._renames = any(
            o and o.name != n for o, n in zip(self._origins, self.schema.names, strict=True)
        )
        made = frame.select([at for at, origin in enumerate(self._origins) if not origin])
        self._made_schema = made.schema
        super().__init__(made.columns, frame.kept)
        types = list(map(native_type, made.schema.types))
        self._native.finish(self.outputs, self._kept, types, False)

    def __call__(self, batches: Sequence[AnyBatch], rows: int) -> tuple[AnyBatch, Int64s | None]:
        if not self.instructions:
            return self._named(to_arrow(batches[0]).select(self._handed_on)), None
        native, kept = self._run(batches, rows, rows)
        made = NativeBatch(self._made_schema, native, native.rows)
        if not self._handed_on:
            return made, kept
        old = to_arrow(batches[0]).select(self._handed_on)
        old = old if made.num_rows == rows else take(old, kept)
        if not self.outputs:
            return self._named(old), kept
        computed, handed_on = iter(made.imported.columns), iter(old.columns)
        columns = [next(handed_on if origin else computed) for origin in self._origins]
        return batch_of(columns, self.schema, made.num_rows), kept

    def _named(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        return batch.rename_columns(self.schema.names) if self._renames else batch


class SummaryProgram(Program[list[AnyBatch]]):
    """Gives values that each have one row for all the rows, as a list of one record batch."""

    def __init__(self, outputs: Sequence[Value]) -> None:
        super().__init__(outputs, None)
        self._schema = pa.schema(("", output.type) for output in outputs)
        self._native.finish(self.outputs, None, list(map(native_type, self._schema.types)), False)

    def __call__(self, batches: Sequence[AnyBatch], rows: int) -> tuple[list[AnyBatch], None]:
        return [NativeBatch(self._schema, self._run(batches, rows, 1)[0], 1)], None


class ArrayFunction:
    """A function from a frame to a value, as one from a record batch to an array.

    It is compiled for each schema that it meets.
    """

    def __init__(self, describe: Callable[[Frame], Value]) -> None:
        self._describe, self._programs = describe, Recent[SummaryProgram]()

    def __call__(self, batch: pa.RecordBatch) -> pa.Array:
        program = self._programs.get(batch.schema, lambda: self._compiled(batch.schema))
        [summary], _ = program([batch], batch.num_rows)
        return to_arrow(summary).column(0).values

    def _compiled(self, schema: pa.Schema) -> SummaryProgram:
        with in_scope(Scope()):
            return SummaryProgram([in_one_list(self._describe(Frame.of(schema)))])


def evaluated(describe: Callable[[], Value]) -> pa.Array:
    """Computes at once what depends on constants alone."""
    return ArrayFunction(lambda _: describe())(no_columns(1))


def _in_order(outputs: Sequence[Value]) -> Iterator[Value]:
    """Each after those it needs. Depth first, so that a column is still in the CPU's cache."""
    done: set[Value] = set()
    waiting = list(reversed(outputs))
    while waiting:
        value, guard = waiting[-1], waiting[-1].scope.guard
        needed = [*way_up(value.inputs), *([guard, *guard.within] if guard else ()), *value.inputs]
        if missing := [one for one in reversed(needed) if one not in done]:
            waiting += missing
        elif waiting.pop() not in done:
            done.add(value)
            yield value


def _key_of(setting: Any) -> Hashable:
    if isinstance(setting, bytes | int | None | pa.DataType):
        return setting
    return repr(setting) if isinstance(setting, float) else (id(setting),)


def _setting(given: Any) -> Any:
    if isinstance(given, pa.Array):
        return native_column(given)
    if isinstance(given, pa.DataType):
        return native_type(given)
    return given.native if isinstance(given, LongColumn) else given
