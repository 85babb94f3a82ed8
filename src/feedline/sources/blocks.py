"""How files divide into blocks, which can be read alone, and those into pieces."""

import itertools
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from feedline.sources import plan_1
from feedline.storage.fetch import Fetch
from feedline.storage.files import File

PIECE_BYTES = 4 << 20


class Grains(NamedTuple):
    """The rows and inflated bytes of each stretch of a file that a format has measured."""

    rows: Sequence[int]
    sizes: Sequence[int]
    seekable: bool = True
    """Whether reading can begin at any grain."""

    @property
    def ends_in_damage(self) -> bool:
        """Damage after which nothing can be found is a last grain of one row and no bytes."""
        return (list(self.rows[-1:]), list(self.sizes[-1:])) == ([1], [0])


@dataclass(frozen=True, slots=True)
class Block:
    file: File
    first: int
    """The number of its first record in the file."""
    rows: int | None
    """None for a whole file that has not been counted."""
    size: int
    """Inflated bytes of all columns; stored bytes if it has not been counted."""
    place: int = 0
    """Where the format finds it: a byte offset, or the number of a row group."""
    grains: Grains | None = None
    """Present in a long block, to cut pieces by where rows differ in size."""
    held: int = 0
    """The bytes that its reader holds between pieces, once the block has been weighed."""

    def cuts(self, piece_bytes: int) -> list[int]:
        """The record that starts each piece, and the one after the last."""
        assert self.rows is not None
        if self.grains is None:
            return plan_1.even_cuts(self.first, self.rows, self.size, piece_bytes)
        return plan_1.cuts_by_grains(self.first, self.grains.rows, self.grains.sizes, piece_bytes)


def one_block_a_grain(file: File, grains: Grains) -> list[Block]:
    firsts = [0, *itertools.accumulate(grains.rows)]
    return [
        Block(file, firsts[place], rows, size, place)
        for place, (rows, size) in enumerate(zip(grains.rows, grains.sizes, strict=True))
        if rows
    ]


def merged_grains(file: File, grains: Grains, piece_bytes: int) -> list[Block]:
    """Blocks of up to a piece, each placed by the sizes before it. One, if it can't be sought."""
    if not grains.seekable:
        return (
            [Block(file, 0, sum(grains.rows), sum(grains.sizes), 0, grains)] if grains.rows else []
        )
    blocks: list[Block] = []
    first = offset = 0
    for rows, size in plan_1.merged_grains(grains.rows, grains.sizes, piece_bytes):
        blocks.append(Block(file, first, rows, size, offset))
        first, offset = first + rows, offset + size
    return blocks


class Mark(NamedTuple):
    """Where a piece of an uncounted block starts."""

    piece: int = 0
    record: int = 0
    offset: int = 0


@dataclass(frozen=True)
class Span:
    """Consecutive pieces of a block."""

    block: Block
    cuts: Sequence[int] | None
    """As in `Block.cuts`. None where the block is not counted, and the rest says what to read."""
    piece_bytes: int = PIECE_BYTES
    first_piece: int = 0
    stop_piece: int | None = None
    mark: Mark = Mark()  # noqa: RUF009
    """A known place at or before the first piece, which saves reading up to there."""
    fetch: Fetch | None = None
    """Brings the bytes of a remote file."""

    @classmethod
    def whole(cls, block: Block, piece_bytes: int = PIECE_BYTES) -> "Span":
        return cls(block, None if block.rows is None else block.cuts(piece_bytes), piece_bytes)

    @property
    def key(self) -> Hashable:
        """Equal for spans that give the same pieces."""
        by_size = (self.piece_bytes, self.first_piece, self.stop_piece)
        return (
            self.block.file.url,
            self.block.file.size,
            self.block.file.revision,
            self.cuts is None,
            by_size if self.cuts is None else tuple(self.cuts),
        )

    @property
    def expected(self) -> int:
        if self.cuts is not None:
            return max(len(self.cuts) - 1, 0)
        # It may be compressed, and too high a guess costs little.
        return max(math.ceil(4 * self.block.size / self.piece_bytes) - self.first_piece, 1)
