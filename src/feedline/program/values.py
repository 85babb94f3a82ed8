"""Columns that are yet to be computed. Code that is given them describes a program.

A value of a single row stands for all rows, so a constant, or what comes of a request's user
alone, is computed once.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pyarrow as pa

from feedline.core.errors import Error, SpecError
from feedline.program.native_types import computed_type

Blame = Callable[[Error], Error]
"""Tells an error in the terms of whatever asked for the operation."""


class Scope(NamedTuple):
    """What operations are being described for."""

    subject: str = ""
    blames: tuple[Blame, ...] = ()
    """Innermost first."""
    guard: "Value | None" = None
    """Where it is not true, a row that can't be computed gives null and no error."""


class Origin(NamedTuple):
    """A column of one of the program's batches, and the rows of it that are left."""

    batch: int
    column: int
    name: str
    type: pa.DataType
    rows: "Value"


@dataclass(frozen=True, eq=False)
class PythonOperation:
    """A function of Arrow arrays. A `DataError` that it raises counts its record in those."""

    name: str
    function: Callable[..., pa.Array]
    takes_batches: bool = False
    """Whether its first argument is the program's batches."""


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Value:
    operation: str | PythonOperation
    """A native one is named as in the tables of native/program and native/features."""
    inputs: tuple["Value", ...]
    settings: tuple[Any, ...]
    type: pa.DataType
    within: tuple["Value", ...]
    """The lists and kept positions, innermost first, that lead from its rows to the batch's."""
    scope: Scope
    origin: Origin | None = None
    """Present while it is a column that has only been read."""

    def as_type(self, type: pa.DataType) -> "Value":
        """The same memory, such as a time as its integer, or text as bytes."""
        return self if type == self.type else replace(self, type=type, origin=None)


_scope = ContextVar("scope", default=Scope())  # noqa: B039 (it is immutable)


def operation(
    name: str | PythonOperation,
    inputs: Sequence[Value],
    type: pa.DataType,
    *settings: Any,
    within: tuple[Value, ...] | None = None,
) -> Value:
    """Its rows are those of its inputs, unless it says what they lie `within`."""
    within = way_up(inputs) if within is None else within
    settings = tuple(one.encode() if isinstance(one, str) else one for one in settings)
    return Value(name, tuple(inputs), settings, type, within, _scope.get())


def way_up(inputs: Sequence[Value]) -> tuple[Value, ...]:
    """The `within` of the most deeply nested input."""
    return max((input.within for input in inputs), key=len, default=())


def constant(given: Any, type: pa.DataType | None = None) -> Value:
    """A Python value or an Arrow scalar."""
    row = pa.repeat(given, 1) if isinstance(given, pa.Scalar) else pa.array([given], type)
    return operation("constant", (), computed_type(row.type), row)


@contextmanager
def in_scope(scope: Scope) -> Iterator[None]:
    token = _scope.set(scope)
    try:
        yield
    finally:
        _scope.reset(token)


@contextmanager
def blaming(blame: Blame, subject: str = "") -> Iterator[None]:
    """Applies `blame` to the errors of operations, whether they show now or when these run."""
    outer = _scope.get()
    try:
        with in_scope(Scope(subject or outer.subject, (blame, *outer.blames), outer.guard)):
            yield
    except SpecError as error:
        raise blame(error) from None


@contextmanager
def guarded(condition: Value) -> Iterator[None]:
    outer = _scope.get()
    if outer.guard:
        condition = operation("and_kleene", [outer.guard, condition], pa.bool_())
    with in_scope(outer._replace(guard=condition)):
        yield
