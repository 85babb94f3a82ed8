"""What comes of one piece of a file."""

import dataclasses
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from zlib_ng import zlib_ng

from feedline.core.arrow.lists import Int64s
from feedline.core.errors import DataError, Error
from feedline.sources import Mark, Rows
from feedline.sources.doubts import Doubt

T = TypeVar("T")


class Finished(NamedTuple):
    """What a program has made, and the rows that are left in it."""

    rows: Rows
    value: Any
    seconds: Mapping[str, float]
    """The parts of its time that belong to other stages."""


@dataclass(slots=True)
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
    next_count: int = 0
    """The rows of the next piece, if that was made with it."""

    @staticmethod
    def of(rows: Rows, seconds: Mapping[str, float]) -> "Piece[Rows]":
        count = len(rows)
        value, sound = rows if count else None, rows.before_fault()
        return Piece(value, count, count, rows.faults, rows.end, seconds, sound, doubts=rows.doubts)

    def again(self) -> "Piece[T]":
        """The same piece, at no cost in time."""
        return dataclasses.replace(self, seconds={})

    def then(self: "Piece[Rows]", stage: str, function: Callable[[Rows], Any]) -> "Piece[Any]":
        """Applies a function to the rows, timing it and placing its errors in the file."""
        if (rows := self.value) is None:
            return self
        started = time.perf_counter()
        try:
            value: Any = function(rows)
        except DataError as error:
            raise rows.locate(error) from error.__cause__
        except Exception as error:
            if rows.path and not isinstance(error, Error):
                error.add_note(f"While on {rows.path}, from record {rows.records[0]} on")
            raise
        left, value, others = value if isinstance(value, Finished) else (value, value, {})
        seconds = dict(self.seconds)
        own = time.perf_counter() - started - sum(others.values())
        for name, spent in (*others.items(), (stage, own)):
            seconds[name] = seconds.get(name, 0) + spent
        count, before_fault, kept = self.count, self.before_fault, self.kept
        if isinstance(left, Rows):
            count, before_fault = len(left), left.before_fault()
            kept = 0 if count == self.decoded else checksum(left.records)
            value = value if count else None
        faults, end, doubts = self.faults, self.end, self.doubts
        return Piece(value, count, self.decoded, faults, end, seconds, before_fault, kept, doubts)


def checksum(records: Int64s) -> int:
    """In parts, because for more than 5 KiB at once zlib gives up the interpreter's lock."""
    data, found = records.tobytes(), 0
    for start in range(0, len(data), 5120):
        found = zlib_ng.crc32(data[start : start + 5120], found)
    return found
