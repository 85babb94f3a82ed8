"""Giving remote spans their fetches. Parts of one block share one, as they need the same bytes."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from feedline.sources import Span
from feedline.storage.connections import Connections
from feedline.storage.fetch import ByteRange, Fetch


def with_fetches(
    spans: Sequence[Span], ranges: Callable[[Span], list[ByteRange]], connections: Connections
) -> list[Span]:
    """Shared bytes are held until all their readers are done, up to the connections' budget."""
    by_block = defaultdict(list)
    for number, span in enumerate(spans):
        by_block[span.block.file, span.block.first].append(number)
    fetched, room = list(spans), connections.budget
    for numbers in by_block.values():
        parts = [spans[number] for number in numbers]
        file, size = parts[0].block.file, min(parts[0].block.size, parts[0].block.file.size)
        new = partial(Fetch, file, piece_bytes=parts[0].piece_bytes, connections=connections)
        if len(parts) > 1 and size <= room:
            room -= size
            fetches = [new(partial(ranges, _covering(parts)), readers=len(parts))] * len(parts)
        else:
            fetches = [new(partial(ranges, part)) for part in parts]
        for number, fetch in zip(numbers, fetches, strict=True):
            fetched[number] = dataclasses.replace(spans[number], fetch=fetch)
    return fetched


def _covering(parts: Sequence[Span]) -> Span:
    if cuts := sorted({cut for part in parts for cut in part.cuts or ()}):
        return dataclasses.replace(parts[0], cuts=cuts)
    return Span.whole(parts[0].block, parts[0].piece_bytes)
