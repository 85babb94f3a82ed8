"""The protocol of row steps."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

import pyarrow as pa

from feedline.formats import Rows
from feedline.formats.files import IN_MEMORY
from feedline.formats.records import placed
from feedline.formats.rows import empty_batch
from feedline.layouts import Need

AS_IT_IS = Need(as_list=False, dtype=None)
"""Asks for a column in the type that the dataset's schema shows."""


@dataclass(frozen=True)
class Wanted:
    """The columns that later steps and the layouts read."""

    needs: Mapping[str, Need] = field(default_factory=dict)
    rest: bool = False
    """Whether they read all other columns too."""
    optional: frozenset[str] = frozenset()
    """Further columns, which they read if there are any of that name."""
    fixed: bool = True
    """If not, `optional` columns and the `rest` may come and go, and change their types."""

    @classmethod
    def only(cls, columns: Iterable[str] | None) -> "Wanted":
        """These columns as they are, or all for None."""
        return cls(dict.fromkeys(columns or (), AS_IT_IS), rest=columns is None)

    def __contains__(self, name: str) -> bool:
        return self.rest or name in self.needs or name in self.optional

    def reading(self, columns: Iterable[str] | None) -> "Wanted":
        """What a step wants that hands all columns on, and reads these (or any, for None)."""
        if columns is None:
            return Wanted.only(None)
        return replace(self, needs={**self.needs, **dict.fromkeys(sorted(columns), AS_IT_IS)})

    def without(self, columns: Iterable[str]) -> "Wanted":
        """What is left to ask for after a step that makes these columns."""
        made = set(columns)
        needs = {name: need for name, need in self.needs.items() if name not in made}
        return replace(self, needs=needs, optional=self.optional - made)

    def if_present(self, column: str) -> "Wanted":
        return replace(self, optional=self.optional | {column})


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
    def keeps_rows(self) -> bool | None:
        """Whether as many rows come out as go in. None if nobody has said."""
        return True

    @property
    def varies(self) -> bool:
        """Whether its results in training depend on the seed and the epoch."""
        return False

    def choice(self, later: Deciding) -> tuple[list[str], Deciding]:
        """Its part in choosing the dataset's rows, and the columns that decide before it."""
        return [], later

    def preserves(self, column: str) -> bool:
        """Whether each row that comes out has the value in that column that it came in with."""
        return False

    def narrowed(self, wanted: Wanted) -> tuple["Step", Wanted]:
        """A step that gives at least the wanted columns, and what that step wants in turn."""
        raise NotImplementedError

    def schema(self, given: pa.Schema) -> pa.Schema:
        """The schema that comes out. Raises `SpecError` if the step doesn't suit `given`."""
        return self(placed(IN_MEMORY, 0, 0).holding(empty_batch(given)), Context()).batch.schema

    def __call__(self, rows: Rows, context: Context) -> Rows:
        raise NotImplementedError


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
