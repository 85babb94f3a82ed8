"""The settings that decide the order of rows."""

from dataclasses import dataclass
from typing import NamedTuple, get_args

from feedline.core.choices import FolderOrder, Shard
from feedline.core.descriptions import one_of
from feedline.sources import plan_1

# Each task fetches every column's dictionary and page from memory again, which outweighs the
# few rows that a wide piece has.
_MANY_COLUMNS = 128


class ReadAhead(NamedTuple):
    pieces: int
    together: int
    """How many of those make a native task."""


@dataclass(frozen=True)
class Order:
    shuffle: bool
    seed: int
    shard: str
    order: str
    window: int
    open_blocks: int
    growth: int = 1
    """How many times larger than in the files the rows of a window are."""

    def __post_init__(self) -> None:
        one_of("shard", self.shard, get_args(Shard))
        one_of("order", self.order, get_args(FolderOrder))

    @property
    def piece_bytes(self) -> int:
        return plan_1.piece_bytes(self.window // self.growth, self.open_blocks, self.shuffle)

    def read_ahead(self, parallelism: int, columns: int, is_remote: bool) -> ReadAhead:
        if self.shuffle:
            return ReadAhead(self.open_blocks, 1)
        if columns >= _MANY_COLUMNS:
            return ReadAhead(self.open_blocks, max(self.open_blocks // max(parallelism, 2), 1))
        # Results are taken in order, so one slow task would leave workers idle with fewer.
        pieces = min(max(5 * self.open_blocks // 8, 2 * (parallelism + 1)), self.open_blocks)
        together = max(min(self.open_blocks // 8, pieces // (parallelism + 1)), 1)
        # Decoding goes on while the first remote rows wait to hear that their object is unchanged.
        return ReadAhead(self.open_blocks if is_remote else pieces, together)
