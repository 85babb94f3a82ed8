"""Signs that a first row is wrongly taken for a header, or for values. They only cause warnings."""

import itertools
import re
from collections import Counter
from typing import NamedTuple

from feedline.sources.csv.cells import Grid, column_of, counts_from, is_value, mostly_values, shape
from feedline.sources.csv.fields import OTHER_NULLS

# With these, a table that is all text needs no warning about a header that anyone would see.
_USUAL_NAMES = re.compile(
    "(id|uid|uuid|key|index|code|name|first|last|username|user|item|product|sku|movie|customer"
    "|session|query|doc|document|title|text|sentence|word|token|description|comment|review|content"
    "|body|message|question|answer|prompt|response|input|output|label|class|target|source|src|dst"
    "|category|categories|genre|tag|brand|type|kind|group|status|value|feature|col|column|city"
    "|country|region|state|address|email|url|path|file|filename|date|time|timestamp|year|lang"
    "|language|author|artist|gender|color|event|action|head|relation|tail|rating|score|price)s?"
)
_PLACEHOLDER = re.compile(r"(?i)[-?.*_ ]+|unknown|missing|none|null|nil|nan|n/?a")
_HEXADECIMAL = re.compile(r"(?=.*\d)[-0-9a-fA-F]{6,}")
_YEAR = re.compile(r"(19|20)\d\d")
_INTEGER = re.compile(r"-?\d{1,18}")


class _Column(NamedTuple):
    top: str
    below: list[str]

    @property
    def is_named(self) -> bool:
        below = map(_is_usual_name, self.below)
        return _is_usual_name(self.top) and 2 * sum(below) <= len(self.below)

    @property
    def blends_in(self) -> bool:
        """Whether the text at the top is one more of those below."""
        if self.top in self.below:
            return True
        if _HEXADECIMAL.fullmatch(self.top):
            return len(self.top) in map(len, self.below)
        return shape(self.top) != self.top and shape(self.top) in map(shape, self.below)

    @property
    def stands_out(self) -> bool:
        """Whether the text at the top lacks what all those below have."""
        counts = Counter(self.below)
        if not counts or self.blends_in or _PLACEHOLDER.fullmatch(self.top):
            return False
        if mostly_values(counts):
            return True
        traits = [r"\d", "[@/:]", *(["[A-Z]"] * (len(counts) > 1)), *([" "] * (len(counts) > 7))]
        for trait in traits:
            if not re.search(trait, self.top) and all(re.search(trait, cell) for cell in counts):
                return True
        lengths = set(map(len, counts))
        one_length = len(counts) > 7 and len(lengths) == 1 and len(self.top) not in lengths
        return one_length or min(counts.values()) > 4

    @property
    def differs_in_type(self) -> bool:
        return len(self.below) > 1 and _type(self.top) not in map(_type, self.below)

    @property
    def differs_in_size(self) -> bool:
        return len(self.below) > 2 and len(self.top) not in map(len, self.below)


def _is_usual_name(cell: str) -> bool:
    if len(cell) > 40:
        return False
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", cell)
    usual = [bool(_USUAL_NAMES.fullmatch(word.lower())) for word in words]
    return any(usual) and (all(usual) or cell.isidentifier() or words[-1] == "ID")


def _type(cell: str) -> str:
    if not is_value(cell):
        return "integer" if re.search(r"\d", cell) else "text"  # Some ids have no letter by chance.
    if re.match(r"\d{4}-", cell):
        return "date"
    return "integer" if cell.lstrip("+-").isdigit() else "truth" if cell.isalpha() else "fraction"


def _columns(top: list[str], rest: Grid) -> list[_Column]:
    rest = [row for row in rest if row != top]
    named = ((place, cell) for place, cell in enumerate(top) if cell not in OTHER_NULLS)
    return [_Column(cell, column_of(rest, place)) for place, cell in named]


def has_index(top: list[str], rest: Grid) -> bool:
    """Whether the rows are numbered in a first column without a name, as pandas and R do."""
    numbers = column_of(rest, 0)
    return not top[0] and bool(numbers) and (counts_from(0, numbers) or counts_from(1, numbers))


def may_be_values(header: list[str], rest: Grid) -> bool:
    """Whether a row that is taken for a header shows too little sign of being one."""
    columns = _columns(header, rest)
    if has_index(header, rest) or any(column.is_named for column in columns):
        return False
    if any(column.blends_in for column in columns):
        return True
    letters = all(re.fullmatch("[a-z]", column.top) for column in columns)
    return not (letters or any(column.stands_out for column in columns))


def may_be_names(top: list[str], rest: Grid) -> bool:
    """Whether a row that is taken for values shows some sign of being a header."""
    columns = _columns(top, rest)
    if not rest or len({column.top for column in columns}) < len(columns):
        return False
    texts = [column for column in columns if not is_value(column.top)]
    values = [column for column in columns if is_value(column.top)]
    if not values:
        named = any(column.is_named for column in texts)
        stands_out = any(column.stands_out for column in texts)
        return named or (stands_out and not any(column.blends_in for column in texts))
    if any(column.blends_in for column in texts):
        return False
    if texts and all(column.is_named for column in texts):
        return True
    if all(column.differs_in_type for column in values) and (len(values) > 1 or not texts):
        return True
    return all(_INTEGER.fullmatch(c.top) for c in values) and _is_series(values, bool(texts))


def _is_series(columns: list[_Column], has_texts: bool) -> bool:
    """Whether integers in even steps, such as years or pandas' 0, 1, 2, stand above others."""
    tops = [column.top for column in columns]
    steps = {int(after) - int(before) for before, after in itertools.pairwise(tops)}
    if len(steps) > 1:
        return False
    unlike = any(column.differs_in_type for column in columns)
    if all(map(_YEAR.fullmatch, tops)):
        years = [bool(_YEAR.fullmatch(cell)) for column in columns for cell in column.below]
        return 2 * sum(years) < len(years) if steps else len(years) > 2 and not any(years)
    if counts_from(0, tops) and not has_texts:
        first = [int(cell) for cell in columns[0].below if _INTEGER.fullmatch(cell)]
        # Sorted ids may well start with the edge 0, 1, and a lone column with the label 0.
        goes_on = first[:1] in ([0], [1]) and first == sorted(first)
        return unlike or not (goes_on or (not steps and 0 in first))
    if len(tops) > 3 and steps == {1}:
        return len(columns[0].below) > 2 and not _go_on(columns)
    return len(tops) > 2 and (unlike or all(column.differs_in_size for column in columns))


def _go_on(columns: list[_Column]) -> bool:
    """Whether the next row is a series too."""
    cells = [cell for column in columns for cell in column.below[:1]]
    return bool(_INTEGER.fullmatch(cells[0])) and counts_from(int(cells[0]), cells)
