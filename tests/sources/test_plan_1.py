"""Saved states rely on plan 1, so its results never change."""

from feedline.sources import plan_1


def test_its_results_are_the_released_ones():
    rows, sizes = [10, 70_000, 5, 5], [100, 900, 2000, 10]
    assert [plan_1.piece_bytes(2**26, 16, shuffle) for shuffle in (True, False)] == [2**22, 2**23]
    assert list(plan_1.merged_grains(rows, sizes, 3000)) == [(10, 100), (70_000, 900), (10, 2010)]
    assert plan_1.even_cuts(5, 10, 100, 30) == [5, 8, 11, 14, 15]
    assert plan_1.cuts_by_grains(0, rows, sizes, 1000) == [
        0,
        10,
        65_546,
        70_010,
        70_013,
        70_015,
        70_020,
    ]
    assert plan_1.dealt_rows(3, 10, 4).tolist() == [2, 2, 1, 2]
    assert plan_1.dealt_files([2, 0, 1, 3], sizes, 2, 1) == [[0, 1, 3], [2]]
    assert list(plan_1.grouped("abcde", 4)) == [("ab", 2), ("cde", 1)]
    assert plan_1.shuffled(8, 1, 0, "window", 0, 0, 0, 0, 0).tolist() == [7, 4, 6, 2, 1, 3, 5, 0]
