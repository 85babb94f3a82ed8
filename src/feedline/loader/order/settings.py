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
