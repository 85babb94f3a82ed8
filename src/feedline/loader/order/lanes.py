"""Making the groups of plan 2, and warning where they can't mix sorted files."""

from collections.abc import Sequence
from functools import cached_property

from feedline.dataset.file_source import FileSource
from feedline.loader.order.groups import BlockShare, Group
from feedline.loader.order.settings import Order
from feedline.sources import File, plan_2
from feedline.sources.doubts import Doubt

_FEWEST_LANES = 4
# A block that lasts longer shows its order in the batches.
_MOST_WINDOWS = 2


class LaneMaker:
    def __init__(self, source: FileSource, order: Order) -> None:
        self._source, self._order = source, order

    def suits(self, counted: bool) -> bool:
        """If not, the blocks are read from their starts, as in plan 1."""
        order, files = self._order, self._source.with_content
        if not (order.shuffle and files):
            return counted
        if self._stored_piece_bytes is None:
            self._doubt_compressed(files)
            return False
        # To start within an uncounted file is to scan it, which `shard="file"` promises not to.
        return counted or order.shard == "auto"

    def group(self, parts: Sequence[BlockShare]) -> Group:
        order, piece_bytes = self._order, self._order.piece_bytes
        blocks = self._source.weighed([part.block for part in parts])
        parts = [BlockShare(block, part.rows) for part, block in zip(parts, blocks, strict=True)]
        cuts = [None if part.block.rows is None else part.cuts(piece_bytes) for part in parts]
        extents = list(map(self._extent, parts, cuts))
        if order.shuffle:
            lanes = plan_2.shuffled(extents, order.open_blocks, order.window)
            self._doubt_wide(parts, extents, lanes)
        else:
            lanes = plan_2.in_order(extents)

        def share(turn: int, at: int, pieces: range) -> BlockShare:
            block = blocks[at]
            if own := cuts[at]:
                rows = range(own[pieces.start] - block.first, own[pieces.stop] - block.first)
                return BlockShare(block, rows, turn)
            return BlockShare(block, None, turn, pieces, extents[at].pieces)

        shares = [share(*stretch) for stretch in lanes.stretches]
        return Group(shares, lanes.stride, piece_bytes, lanes.width, lanes.length)

    @cached_property
    def _stored_piece_bytes(self) -> int | None:
        """The first file stands for all."""
        source = self._source
        return source.format.stored_piece_bytes(source.with_content[0], self._order.piece_bytes)

    def _extent(self, part: BlockShare, cuts: list[int] | None) -> plan_2.Extent:
        block = part.block
        if cuts is None:
            assert self._stored_piece_bytes
            return plan_2.Extent(-(-block.size // self._stored_piece_bytes), 0, 0, plan_2.DEPTHS)
        rows = max(self._source.index.rows_of(block.file), cuts[-1])
        top, bottom = (plan_2.DEPTHS * cuts[at] // rows for at in (0, -1))
        return plan_2.Extent(len(cuts) - 1, block.held, top, bottom)

    def _doubt_compressed(self, files: Sequence[File]) -> None:
        order, largest = self._order, max(files, key=lambda file: file.size)
        share = order.window / min(order.open_blocks, len(files))
        if largest.size * self._inflation > _MOST_WINDOWS * share:
            self._doubt(
                largest,
                "a compressed file can only be read from its start",
                "Store the files uncompressed or as Parquet",
            )

    @cached_property
    def _inflation(self) -> float:
        return self._source.format.inflation(self._source.with_content[0])

    def _doubt_wide(
        self, parts: Sequence[BlockShare], extents: Sequence[plan_2.Extent], lanes: plan_2.Lanes
    ) -> None:
        held = plan_2.lanes_held(extents, self._order.window) if extents else _FEWEST_LANES
        if held < min(_FEWEST_LANES, self._order.open_blocks):
            pieces, longest = max((extent.pieces, at) for at, extent in enumerate(extents))
            if pieces > _MOST_WINDOWS * lanes.stride:
                cause = f"its blocks are so wide that memory allows only {held} to be open"
                self._doubt(parts[longest].block.file, cause, "Raise window=")

    def _doubt(self, file: File, cause: str, remedy: str) -> None:
        reason = (
            f"{cause}, so shuffle=True mixes rows only with those near them. That is fine unless "
            f"the files are sorted, as by time or label. {remedy}, or shuffle all rows once with "
            "write(shuffle=True) or `feedline convert --shuffle`"
        )
        self._source.doubts.note([Doubt("mixing", file.url, reason)])
