"""What comes of one piece of a file."""

import dataclasses
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, cast

from feedline.core.errors import DataError, Error
from feedline.sources import Mark, Rows
from feedline.sources.doubts import Doubt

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
    kept: int = 0
    """A checksum of the records that the rows came from, if the steps changed their number."""
    doubts: Sequence[Doubt] = ()

    @staticmethod
    def of(rows: Rows, seconds: Mapping[str, float]) -> "Piece[Rows]":
        count = len(rows)
        value, sound = rows if count else None, rows.before_fault()
        return Piece(value, count, count, rows.faults, rows.end, seconds, sound, doubts=rows.doubts)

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
        count, before_fault, kept = self.count, self.before_fault, self.kept
        if isinstance(value, Rows):
            count, before_fault = len(value), value.before_fault()
            kept = 0 if count == self.decoded else zlib.crc32(value.records.data)
            value = value if count else None
        seconds = {**self.seconds, stage: spent}
        made = dataclasses.replace(
            self, value=value, count=count, seconds=seconds, before_fault=before_fault, kept=kept
        )
        return cast("Piece[R]", made)
