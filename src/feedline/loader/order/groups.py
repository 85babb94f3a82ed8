"""Groups: the blocks that a rank reads side by side, and what of each belongs to which window."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from feedline.sources import Block, Mark, Span

Marks = tuple[Mark | None, ...]
"""For each part of a group: where to go on reading, or None if it has ended. Later parts, which
have not begun, may be left out."""


class BlockShare(NamedTuple):
    """A block, or some of its rows or pieces."""

    block: Block
    rows: range | None = None
    turn: int = 0
    """Its first piece is read at this turn of its group, and each further one at the next."""
    pieces: range | None = None
    """Those of an uncounted block, which is guessed to have `of_pieces`. The last is any number."""
    of_pieces: int = 0

    def cuts(self, piece_bytes: int) -> list[int]:
        cuts = self.block.cuts(piece_bytes)
        if self.rows is None:
            return cuts
        start, stop = cuts[0] + self.rows.start, cuts[0] + self.rows.stop
        return [start, *(cut for cut in cuts if start < cut < stop), stop]

    def span(self, start: int, stop: int | None, mark: Mark, piece_bytes: int) -> Span | None:
        """Its pieces from `start` up to `stop`, unless it is known to have none there."""
        if self.block.rows is not None:
            cuts = self.cuts(piece_bytes)[start : None if stop is None else stop + 1]
            return Span(self.block, cuts, piece_bytes) if len(cuts) > 1 else None
        if self.pieces:
            start, stop = start + self.pieces.start, stop and stop + self.pieces.start
            if self.pieces.stop < self.of_pieces:
                stop = min(stop or self.pieces.stop, self.pieces.stop)
        is_empty = stop is not None and start >= stop
        return None if is_empty else Span(self.block, None, piece_bytes, start, stop, mark)


@dataclass(frozen=True)
class Group:
    """A window is the pieces of `stride` turns."""

    parts: Sequence[BlockShare]
    """By their turns."""
    stride: int
    piece_bytes: int
    width: int
    """About how many of the parts are open at a time."""
    length: int | None = None
    """Its turns, if its parts follow each other in lanes."""

    @property
    def counted(self) -> bool:
        return not self.parts or self.parts[0].block.rows is not None

    def spans(
        self, first: int = 0, stop: int | None = None, marks: Marks = ()
    ) -> Iterator[tuple[int, Span]]:
        """What to read for the windows from `first` up to `stop`, with the number of its part."""
        start, end = first * self.stride, None if stop is None else stop * self.stride
        for number, part in enumerate(self.parts):
            mark = marks[number] if number < len(marks) else Mark()
            if mark and (end is None or part.turn < end):
                own = max(start - part.turn, 0), None if end is None else end - part.turn
                if span := part.span(*own, mark, self.piece_bytes):
                    yield number, span
