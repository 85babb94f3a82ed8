"""Plan 1: how files are cut into blocks and pieces, and how those are dealt, grouped and shuffled.

It is frozen. The positions in a saved state mean the same rows only under these very rules, and
the hashes and the permutation of `runtime.randomness`. Another way of planning is another module.
How much is read at once, or gathered in one run, is no part of it and may be tuned.
"""

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from feedline.core.arrow.lists import Int64s
from feedline.runtime import randomness

T = TypeVar("T")

PIECE_ROWS = 65_536
# An index has a grain for about this many bytes: a little under a quarter of the default piece.
GRAIN_BYTES = 1_000_000
# With this many files for each rank, whole files make shares that are even enough.
FILES_A_RANK = 16


def piece_bytes(window: int, open_blocks: int, shuffle: bool) -> int:
    """A piece of an uncounted file has the records that start within so many bytes."""
    return max(window // (open_blocks if shuffle else (open_blocks + 1) // 2), 1)


def merged_grains(
    rows: Sequence[int], sizes: Sequence[int], most_bytes: int
) -> Iterator[tuple[int, int]]:
    """The rows and bytes of each block, which has as many grains as fit in a piece."""
    count = size = 0
    for grain_rows, grain_size in zip(rows, sizes, strict=True):
        if count and (size + grain_size > most_bytes or count + grain_rows > PIECE_ROWS):
            yield count, size
            count = size = 0
        count, size = count + grain_rows, size + grain_size
    if count:
        yield count, size


def even_cuts(first: int, rows: int, size: int, most_bytes: int) -> list[int]:
    """The record that starts each piece of a block, and the one after the last."""
    step = min(math.ceil(rows / max(math.ceil(size / most_bytes), 1)), PIECE_ROWS)
    return [*range(first, first + rows, max(step, 1)), first + rows]


def cuts_by_grains(
    first: int, rows: Sequence[int], sizes: Sequence[int], most_bytes: int
) -> list[int]:
    """As `even_cuts`, for a block whose rows differ in size from grain to grain."""
    cuts, start, size = [first], first, 0
    for grain_rows, grain_size in zip(rows, sizes, strict=True):
        if size and (size + grain_size > most_bytes or start + grain_rows - cuts[-1] > PIECE_ROWS):
            cuts.append(start)
            size = 0
        cuts += even_cuts(start, grain_rows, grain_size, most_bytes)[1:-1]
        start, size = start + grain_rows, size + grain_size
    return [*cuts, start]


def dealt_rows(start: int, stop: int, world: int) -> Int64s:
    """How many rows each rank gets if those from `start` to `stop` are dealt like cards."""
    ranks = np.arange(world)
    return (stop + world - 1 - ranks) // world - (start + world - 1 - ranks) // world


def dealt_files(
    order: Sequence[int], sizes: Sequence[int], world: int, turn: int
) -> list[list[int]]:
    """Gives each file in order to the rank that has the fewest bytes. Rank `turn` goes first."""
    loads = [(0, place) for place in range(world)]
    dealt: list[list[int]] = [[] for _ in range(world)]
    for file in order:
        load, place = loads[0]
        heapq.heapreplace(loads, (load + sizes[file], place))
        dealt[(place + turn) % world].append(file)
    return dealt


def grouped(blocks: Sequence[T], width: int) -> Iterator[tuple[Sequence[T], int]]:
    """Groups of at most `width` blocks, each with the pieces that a window takes of one block.

    A group of few blocks takes more of each, so that its windows are as large as any.
    """
    count = math.ceil(len(blocks) / width)
    bounds = (len(blocks) * group // max(count, 1) for group in range(count + 1))
    return ((blocks[a:b], width // (b - a)) for a, b in itertools.pairwise(bounds))


def shuffled(count: int, seed: int, source: int, *purpose: object) -> Int64s:
    """The purposes are those of `Planner`: files, blocks, share and window, each with its place."""
    return randomness.permutation(count, randomness.key(seed, source, *purpose))
