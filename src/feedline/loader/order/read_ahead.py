"""How far decoding runs ahead of need. It has no bearing on the order of rows."""

from typing import NamedTuple

from feedline.dataset.file_source import FileSource
from feedline.loader.order.settings import Order

# Each task fetches every column's dictionary and page from memory again, which outweighs the
# few rows that a wide piece has.
_MANY_COLUMNS = 128


class ReadAhead(NamedTuple):
    pieces: int
    together: int
    """How many of those make a native task."""


def read_ahead(source: FileSource, order: Order, columns: int, parallelism: int) -> ReadAhead:
    most = order.open_blocks
    if order.shuffle:
        return ReadAhead(most, 1)
    if source.format.counted and columns >= _MANY_COLUMNS:
        return ReadAhead(most, max(most // max(parallelism, 2), 1))
    # With the pieces that are being assembled, that is about a window's worth.
    pieces = min(max(3 * most // 8, 2 * (parallelism + 1)), most)
    together = max(pieces // (parallelism + 1), 1)  # A task for each worker, and one waiting.
    # Decoding goes on while the first remote rows wait to hear that their object is unchanged.
    return ReadAhead(most if source.is_remote else pieces, together)
