"""What the cells of a file's first rows look like."""

import re
from collections.abc import Collection

from feedline.sources.csv.fields import OTHER_NULLS

Grid = list[list[str]]

_VALUE = re.compile(
    r"[-+]?([\d.,]*\d\.?([eE][-+]?\d+)?|inf)|\d{4}-\d\d-\d\d([ T].*)?|(?i:true|false)"
)


def is_value(cell: str) -> bool:
    """Whether it is a number, a date, a truth value or null."""
    return cell in OTHER_NULLS or bool(_VALUE.fullmatch(cell))


def mostly_values(cells: Collection[str]) -> bool:
    return sum(map(is_value, cells)) > 0.7 * len(cells)


def shape(cell: str) -> str:
    """With `#` for each run of digits, so that ids such as `u17` and `u204` are alike."""
    return re.sub(r"\d+", "#", cell)


def column_of(rows: Grid, place: int) -> list[str]:
    """The cells that are not null."""
    return [row[place] for row in rows if place < len(row) and row[place] not in OTHER_NULLS]


def counts_from(first: int, cells: list[str]) -> bool:
    return cells == [str(first + step) for step in range(len(cells))]
