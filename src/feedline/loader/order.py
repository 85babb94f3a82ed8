"""The settings that decide the order of rows."""

from dataclasses import dataclass

from feedline._descriptions import one_of


@dataclass(frozen=True)
class Order:
    shuffle: bool
    seed: int
    shard: str
    order: str
    window: int
    open_blocks: int

    def __post_init__(self) -> None:
        one_of("shard", self.shard, ["auto", "rows", "file"])
        one_of("order", self.order, ["name", "newest_first", "oldest_first"])

    @property
    def window_pieces(self) -> int:
        """Rows that are not mixed come in pieces of twice the size, which halves the Python."""
        return self.open_blocks if self.shuffle else (self.open_blocks + 1) // 2

    @property
    def piece_bytes(self) -> int:
        return max(self.window // self.window_pieces, 1)
