"""The settings that decide the order of rows."""

from dataclasses import dataclass
from typing import get_args

from feedline.core.choices import FolderOrder, Shard
from feedline.core.descriptions import one_of
from feedline.sources import plan_1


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

    def pieces_ahead(self, parallelism: int, is_remote: bool = False) -> int:
        """A window's worth, with those that are being assembled. More if workers would be idle."""
        # Decoding goes on while the first remote rows wait to hear that their object is unchanged.
        if self.shuffle or is_remote:
            return self.open_blocks
        return min(max(3 * self.open_blocks // 8, 2 * (parallelism + 1)), self.open_blocks)

    def pieces_together(self, parallelism: int) -> int:
        """How many of those make a task, such that each worker has one and another is waiting."""
        return 1 if self.shuffle else max(self.pieces_ahead(parallelism) // (parallelism + 1), 1)
