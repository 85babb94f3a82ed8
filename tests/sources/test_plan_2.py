"""Saved states rely on plan 2, so its results never change."""

from feedline.sources import plan_2
from feedline.sources.plan_2 import Extent

EXTENTS = [
    Extent(9, 100, 0, 4096),
    Extent(1, 0, 0, 1000),
    Extent(20, 10**8, 1000, 4096),
    Extent(6, 0, 0, 2048),
]


def plainly(lanes):
    return [(turn, at, own.start, own.stop) for turn, at, own in lanes.stretches], *lanes[1:]


def test_its_results_are_the_released_ones():
    assert plan_2.group_bounds(300, 16) == [0, 100, 200, 300]
    periods = [[(0, 9), (1, 1), (2, 1)], [(0, 9), (1, 1)]]
    assert list(plan_2.dealt_files(periods, 2)) == [[[0], [1, 2]], [[1], [0]]]
    assert plan_2.lanes_held(EXTENTS, 2**26) == 4
    in_order = [(0, 0, 0, 9), (9, 1, 0, 1), (10, 2, 0, 20), (30, 3, 0, 6)]
    assert plainly(plan_2.in_order(EXTENTS)) == (in_order, 1, 36, 1)
    firsts = [(0, 1, 0, 1), (0, 0, 2, 9), (0, 2, 2, 11), (0, 2, 11, 20)]
    later = [(1, 3, 0, 6), (7, 0, 0, 2), (7, 2, 0, 2)]
    assert plainly(plan_2.shuffled(EXTENTS, 8, 2**26)) == (firsts + later, 4, 9, 2)
