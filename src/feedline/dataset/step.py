"""The protocol of row steps."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from feedline.core.arrow.batches import empty_batch
from feedline.core.needs import Wanted
from feedline.dataset.served import Served, Transformer
from feedline.program.frame import Frame
from feedline.program.values import Value
from feedline.sources import Rows
from feedline.sources.records.records import placed
from feedline.storage.files import IN_MEMORY


@dataclass(frozen=True)
class Context:
    """The pass over the data that a step is part of."""

    seed: int = 0
    epoch: int = 0
    training: bool = False
    counted: bool = False
    """Whether the ranks rely on the row counts from before the steps."""
    short_names: bool = False
    """Whether random steps know a file by its name alone, as in a state of the first release."""


@dataclass(frozen=True)
class Deciding:
    """The columns by whose values later steps choose rows."""

    columns: frozenset[str] = frozenset()
    tests: tuple[Callable[[str], bool], ...] = ()
    """For steps that don't name their columns: whether they may read a given one."""
    places: bool = False
    """Whether a row's file and position decide too."""
    training: bool = False

    def __contains__(self, name: str) -> bool:
        return name in self.columns or any(test(name) for test in self.tests)

    def __bool__(self) -> bool:
        return bool(self.columns or self.tests)

    def reading(self, columns: Iterable[str] | None) -> "Deciding":
        """With these columns too, or with any for None."""
        if columns is None:
            return replace(self, tests=(*self.tests, lambda name: True))
        return replace(self, columns=self.columns.union(columns))

    def without(self, columns: Iterable[str]) -> "Deciding":
        return replace(self, columns=self.columns.difference(columns))


class Step:
    """Turns the rows of a piece into other rows. It is immutable, and any thread may call it.

    A `DataError` that it raises counts its record in the batch; the caller fills in the file.
    """

    @property
    def compiles(self) -> bool:
        """Whether it becomes operations of a program. If not, it is called with each piece."""
        return False

    @property
    def features(self) -> Transformer | None:
        """The features that it computes, if it is such a step."""
        return None

    @property
    def served(self) -> Served | None:
        """What it does to values, for a server to do the same."""
        return self.features

    @property
    def keeps_rows(self) -> bool | None:
        """Whether as many rows come out as go in. None if nobody has said."""
        return True

    @property
    def varies(self) -> bool:
        """Whether its results in training depend on the seed and the epoch."""
        return False

    @property
    def is_local(self) -> bool:
        """Whether a Loader runs it and those after it in its own process, with any executor."""
        return False

    @property
    def is_opaque(self) -> bool:
        """Whether its values may change while its `choice` stays the same, as a function's may."""
        return False

    def choice(self, later: Deciding) -> tuple[list[str], Deciding]:
        """How it affects which rows there are, as texts that a saved state is checked against.

        `later` has the columns that later steps choose by; the result has those before this step.
        """
        return [], later

    def preserves(self, column: str) -> bool:
        """Whether each row that comes out has the value in that column that it came in with."""
        return False

    def narrowed(self, wanted: Wanted) -> tuple["Step", Wanted]:
        """A step that gives at least the wanted columns, and what that step wants in turn."""
        raise NotImplementedError

    def schema(self, given: pa.Schema) -> pa.Schema:
        """The schema that comes out. Raises `SpecError` if the step doesn't suit `given`."""
        if self.compiles:
            return self.described(Frame.of(given), None).schema
        return self(placed(IN_MEMORY, 0, 0).holding(empty_batch(given)), Context()).batch.schema

    def __call__(self, rows: Rows, context: Context) -> Rows:
        """For a step that doesn't compile."""
        raise NotImplementedError

    def described(self, frame: Frame, drawn: Value | None) -> Frame:
        """For a step that compiles. `drawn` has what `draws` gives, if that is anything."""
        raise NotImplementedError

    def draws(self, rows: Rows, context: Context) -> NDArray[np.bool_] | None:
        """A random flag for each row, if the step needs them in this pass."""
        return None


def served_of(steps: Iterable[Step]) -> tuple[Served, ...]:
    return tuple(one for one in (step.served for step in steps) if one is not None)


def name_of(function: object) -> str:
    """Tells functions apart as far as stays the same from one run of a program to the next."""
    return str(getattr(function, "__qualname__", type(function).__qualname__))


def own_name_of(function: object) -> str:
    """Without the function or class that it was defined in, out of which it may be moved."""
    return name_of(getattr(function, "func", function)).rpartition("<locals>.")[2]


def with_column(batch: pa.RecordBatch, column: pa.Field | str, values: pa.Array) -> pa.RecordBatch:
    """Replaces the column of that name, or appends it."""
    index = batch.schema.get_field_index(getattr(column, "name", column))
    if index < 0:
        return batch.append_column(column, values)
    return batch.set_column(index, column, values)
