"""The settings that decide the order of rows."""

import operator
from dataclasses import dataclass

from feedline._descriptions import one_of
from feedline.errors import SpecError


@dataclass(frozen=True)
class Order:
    shuffle: bool
    seed: int
    shard: str
    order: str
    window: int
    open_blocks: int

    def __post_init__(self) -> None:
        one_of("shuffle", self.shuffle, [False, True])
        one_of("shard", self.shard, ["auto", "rows", "file"])
        one_of("order", self.order, ["name", "newest_first", "oldest_first"])

    @property
    def piece_bytes(self) -> int:
        return max(self.window // self.open_blocks, 1)


def whole_number(argument: str, value: object, least: int | None = 1) -> int:
    """Python's own integer for any kind of integer."""
    is_integer = hasattr(value, "__index__") and not isinstance(value, bool)
    if not is_integer or (least is not None and operator.index(value) < least):  # type: ignore[arg-type]
        bound = "" if least is None else f" of {least} or more"
        raise SpecError(f"{argument} must be a whole number{bound}; got {value!r}")
    return operator.index(value)  # type: ignore[arg-type]
