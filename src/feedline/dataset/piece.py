"""What comes of one piece of a file."""

import dataclasses
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from feedline.errors import DataError, Error
from feedline.formats import Mark, Rows

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Piece(Generic[T]):
    value: T | None
    """The rows, or what has been made of them. None if there are none."""
    count: int
    decoded: int
    """How many rows there were before the steps."""
    faults: Sequence[DataError]
    end: Mark | None
    seconds: Mapping[str, float] = field(default_factory=dict)
    before_fault: int = 0
    """How many of the rows come before the first fault."""

    @staticmethod
    def of(rows: Rows, seconds: Mapping[str, float]) -> "Piece[Rows]":
        count = len(rows)
        value = rows if count else None
        return Piece(value, count, count, rows.faults, rows.end, seconds, rows.before_fault())

    def again(self) -> "Piece[T]":
        """The same piece, at no cost in time."""
        return dataclasses.replace(self, seconds={})

    def then(self: "Piece[Rows]", stage: str, function: Callable[[Rows], R]) -> "Piece[R]":
        """Applies a function to the rows, timing it and placing its errors in the file."""
        if (rows := self.value) is None:
            return self  # type: ignore[return-value]
        started = time.perf_counter()
        try:
            value: Any = function(rows)
        except DataError as error:
            raise rows.locate(error) from error.__cause__
        except Exception as error:
            if rows.path and not isinstance(error, Error):
                error.add_note(f"While on {rows.path}, from record {rows.records[0]} on")
            raise
        spent = self.seconds.get(stage, 0) + time.perf_counter() - started
        count, before_fault = self.count, self.before_fault
        if isinstance(value, Rows):
            count, before_fault = len(value), value.before_fault()
            value = value if count else None
        seconds = {**self.seconds, stage: spent}
        return Piece(value, count, self.decoded, self.faults, self.end, seconds, before_fault)
