"""The settings that decide the order of rows."""

from dataclasses import dataclass

from feedline.core.descriptions import one_of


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
    def piece_bytes(self) -> int:
        """Rows that are not mixed come in pieces of twice the size, which halves the Python."""
        pieces = self.open_blocks if self.shuffle else (self.open_blocks + 1) // 2
        return max(self.window // pieces, 1)

    def pieces_ahead(self, parallelism: int) -> int:
        """A window's worth, with those that are being assembled. More if workers would be idle."""
        if self.shuffle:
            return self.open_blocks
        return min(max(3 * self.open_blocks // 8, parallelism), self.open_blocks)
