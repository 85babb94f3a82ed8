"""Plan 2: blocks are laid end to end in lanes that stand at different depths of their files.

It is frozen as plan 1 is, whose pieces, shares and permutations it keeps. So are the sizes that
`Format.weighed` and `Format.stored_piece_bytes` give it.
"""

import heapq
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from feedline.core.arrow.lists import Int64s, splits_of

DEPTHS = 4096
"""A place in a file is so many steps deep, at most."""

# For each open block. Only one group's metadata is needed at a time, and each group's lanes start
# within a block, which reads some bytes twice.
_GROUP_SIZE = 8
# The readers of all lanes may hold so many windows, or else so many bytes.
_HELD_WINDOWS, _HELD_BYTES = 4, 64 << 20
# Each lane in a block decodes its dictionaries anew, so few blocks get fewer lanes than allowed.
_LANES_A_BLOCK, _ENOUGH_LANES = 4, 8
_JUDGED_TURNS = 16


class Extent(NamedTuple):
    """A block, or a rank's part of one."""

    pieces: int
    held: int
    top: int
    bottom: int
    """The depths of its start and end."""


class Stretch(NamedTuple):
    """Consecutive pieces of an extent, the first of which is read at that turn."""

    turn: int
    extent: int
    pieces: range


class Lanes(NamedTuple):
    stretches: list[Stretch]
    """By their turns."""
    width: int
    length: int
    stride: int
    """The turns that make a window."""


def group_bounds(count: int, open_blocks: int) -> list[int]:
    """Cuts so many files or blocks into groups."""
    groups = -(-count // (_GROUP_SIZE * open_blocks))
    return [count * group // max(groups, 1) for group in range(groups + 1)]


def dealt_files(
    periods: Sequence[Sequence[tuple[int, int]]], world: int
) -> Iterator[list[list[int]]]:
    """Gives each file, a number and a size, to the rank that has the fewest bytes so far."""
    loads = [(0, rank) for rank in range(world)]
    for files in periods:
        dealt: list[list[int]] = [[] for _ in range(world)]
        for file, size in files:
            load, rank = loads[0]
            heapq.heapreplace(loads, (load + size, rank))
            dealt[rank].append(file)
        yield dealt


def in_order(extents: Sequence[Extent]) -> Lanes:
    length = sum(extent.pieces for extent in extents)
    return Lanes(_stretches(extents, range(len(extents)), length), 1, length, 1)


def lanes_held(extents: Sequence[Extent], window: int) -> int:
    """For how many lanes there is memory. A block of one piece holds nothing once it is read."""
    pieces = sum(extent.pieces for extent in extents)
    held = sum(extent.held * extent.pieces for extent in extents if extent.pieces > 1)
    return max(max(_HELD_WINDOWS * window, _HELD_BYTES) * pieces // max(held, 1), 1)


def shuffled(extents: Sequence[Extent], open_blocks: int, window: int) -> Lanes:
    """The extents come in a drawn order, which is kept among those of about one depth."""
    total = sum(extent.pieces for extent in extents)
    if total <= open_blocks:
        return in_order(extents)._replace(stride=open_blocks)
    wanted = max(len(extents) + 1, min(_LANES_A_BLOCK * len(extents), _ENOUGH_LANES))
    most = min(open_blocks, wanted, lanes_held(extents, window))
    middles = [(extent.top + extent.bottom) * most // (2 * DEPTHS + 1) for extent in extents]
    order = sorted(range(len(extents)), key=middles.__getitem__)
    lengths = [-(-total // most)]
    if total > len(extents) and most > 1:
        # With some lengths, all lanes would reach the ends of their blocks together.
        counts = range(most, max(most - 5, (3 * most - 1) // 4), -1)
        lengths = sorted({-(-total // count) + more for count in counts for more in (0, 1)})
    table = np.array([extents[at] for at in order], np.int64)
    length = min(lengths, key=lambda length: _unevenness(table, length))
    count = -(-total // length)
    return Lanes(_stretches(extents, order, length), count, length, open_blocks // count)


def _unevenness(extents: Int64s, length: int) -> int:
    """How far the lanes are from being spread evenly over depths and extents, at some turns."""
    pieces, _, tops, bottoms = extents.T
    firsts, found = splits_of(pieces), 0
    for sample in range(_JUDGED_TURNS):
        places = np.arange(length * (2 * sample + 1) // (2 * _JUDGED_TURNS), firsts[-1], length)
        own = np.searchsorted(firsts, places, "right") - 1
        within = (bottoms - tops)[own] * (2 * (places - firsts[own]) + 1) // (2 * pieces[own])
        even = DEPTHS * (2 * np.arange(len(places)) + 1) // (2 * len(places))
        found += int(np.square(np.sort(tops[own] + within) - even).sum()) // len(places)
        shares = DEPTHS * np.bincount(own, minlength=len(pieces)) // len(places)
        found += int(np.square(shares - DEPTHS * pieces // firsts[-1]).sum()) // 2
    return found


def _stretches(extents: Sequence[Extent], order: Sequence[int], length: int) -> list[Stretch]:
    stretches, first = [], 0
    for at in order:
        count = extents[at].pieces
        cuts = [0, *range(length - first % length, count, length), count]
        stretches += [
            Stretch((first + start) % length, at, range(start, stop))
            for start, stop in itertools.pairwise(cuts)
        ]
        first += count
    return sorted(stretches, key=lambda stretch: stretch.turn)
