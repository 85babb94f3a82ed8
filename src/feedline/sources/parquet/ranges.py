"""The bytes of a row group that some of its rows and columns need."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from feedline.sources.blocks import Span
from feedline.sources.parquet.choice import Choice
from feedline.sources.parquet.footers import Footer
from feedline.storage.fetch import WIDEST_GAP, ByteRange

# Without an index, each page before the first row takes a small request for its header, one after
# another. That is worth it only in place of many bytes.
_MOST_HEADERS = 256
_LEAST_SAVED = 16 << 20


class _Chunk(NamedTuple):
    start: int
    data_start: int
    stop: int
    pages: int
    index_start: int
    index_stop: int
    lists: int

    def around(self, part: float, side: int) -> int:
        """A guess at an offset that lies on that side of the page at that part of the rows."""
        size = max(self.stop - self.data_start, 0)
        margin = 1.5 * size / self.pages if self.pages else WIDEST_GAP
        return int(
            min(max(self.data_start + part * size + side * margin, self.data_start), self.stop)
        )


def ranges_of(span: Span, footer: Footer, choice: Choice, may_seek: bool) -> Iterator[ByteRange]:
    """They rest on guesses, since whatever they lack is requested when it is missed."""
    block = span.block
    assert span.cuts and block.rows
    first, last = ((span.cuts[at] - block.first) / block.rows for at in (0, -1))
    native, others = (
        [
            _Chunk(*row)
            for row in np.reshape(footer.parsed.chunks(block.place, own), (-1, 7)).tolist()
        ]
        for own in (choice.native_leaves, choice.other_leaves)
    )
    if (first, last) == (0, 1):
        yield from (ByteRange(one.start, one.stop, span.expected) for one in native + others)
        return
    may_seek = may_seek and first > 0
    flat = [chunk for chunk in native if chunk.pages and not (chunk.lists or chunk.index_start)]
    hops = (
        first * sum(chunk.pages for chunk in flat) <= _MOST_HEADERS
        and first * sum(chunk.stop - chunk.data_start for chunk in flat) >= _LEAST_SAVED
    )
    for number, chunk in enumerate([*native, *others]):
        start, stop = chunk.start, chunk.around(last, 1)
        stop = stop if chunk.stop - stop > WIDEST_GAP else chunk.stop
        seeks = may_seek and number < len(native)
        if seeks and chunk.index_start:
            yield ByteRange(chunk.index_start, chunk.index_stop)
        entry = chunk.around(first, -1)
        if entry - chunk.data_start <= WIDEST_GAP:
            entry = start
        jumps = seeks and (chunk.index_start or (hops and chunk.pages and not chunk.lists))
        yield ByteRange(start, min(chunk.data_start, entry) if jumps else entry)
        yield ByteRange(entry, stop, span.expected)
