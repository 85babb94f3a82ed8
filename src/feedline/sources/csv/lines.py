"""Where the rows of a text end, and line numbers, which are only counted for a message."""

import functools
from collections.abc import Callable

from feedline import _native
from feedline.sources.csv.fields import Dialect
from feedline.sources.framed import FoundRecords
from feedline.storage.content import Bytes, Content

_STEP = 1 << 22


def found_rows(
    data: Bytes, dialect: Dialect, most: int, byte_limit: int, final: bool
) -> FoundRecords:
    bounds = _native.scan_rows(data, dialect, most, byte_limit, final)
    complete = len(bounds) > most or bounds[-1] >= byte_limit
    return FoundRecords(bounds, None, 0 if complete else len(data) - int(bounds[-1]))


def breaks_in(text: Bytes) -> int:
    return _native.count_breaks(text)


class LineCounter:
    """Counts the lines of one file, from the nearest place that it has been to before."""

    def __init__(self, open: Callable[[], Content]) -> None:
        self._open = open
        self._known = {0: 0}
        self.before = functools.lru_cache(64)(self._count)

    def _count(self, offset: int) -> int:
        start = max(known for known in list(self._known) if known <= offset)
        lines = self._known[start]
        with self._open() as content:
            content.advance(start)
            while content.grow(min(_STEP, offset - content.offset)):
                lines += breaks_in(content.data)
                content.advance(len(content.data))
                self._known[content.offset] = lines
        return lines
