"""Which delimiter the start of a file shows, and whether another would do as well."""

import re
from collections import Counter

from feedline.core.errors import DataError
from feedline.sources.csv.cells import Grid, is_value
from feedline.sources.csv.fields import Dialect
from feedline.sources.csv.options import Csv
from feedline.storage.content import Bytes

DELIMITERS = ("\t", "\x01", "::", ";", ",", "|")
SNIFFED_ROWS = 100

_SAY_WHICH = "Say which with csv=fl.Csv(delimiter=)"
_DECIMAL_COMMA = re.compile(r"[-+]?[\d.]+,\d+([eE][-+]?\d+)?")
_SPACED_NUMBERS = re.compile(r"[-+]?\d+(\.\d+)?( +([-+]?\d+|\w+:\S*)([.eE:][-+]?\d+)*)+")


def find_dialect(head: Bytes, final: bool, options: Csv) -> tuple[Dialect, str | None]:
    """The delimiter is the one that most rows have, and of those the one that they have alike.

    The text, if any, says why that may be wrong.
    """

    def dialect(delimiter: str) -> Dialect:
        keeps_empty = options.empty_rows == "keep"
        return Dialect(delimiter, options.quotes, True, keeps_empty, options.escape or '"')

    def cells(delimiter: str) -> Grid:
        return dialect(delimiter).cells(dialect(delimiter).rows(head, final, SNIFFED_ROWS))

    def score(delimiter: str) -> tuple[int, int]:
        """How many rows lack it, and how many have an unusual number of fields."""
        rows = dialect(delimiter).rows(head, final, SNIFFED_ROWS)
        counts = dialect(delimiter).split(rows, [])[0]
        split = counts[counts > 1]
        if not len(split):
            return SNIFFED_ROWS + 1, 0
        usual = max(Counter(split.tolist()).values())
        return len(counts) - len(split), len(split) - usual

    if options.delimiter:
        return dialect(options.delimiter), None
    scores = {delimiter: score(delimiter) for delimiter in DELIMITERS}
    best = [delimiter for delimiter in scores if scores[delimiter] == min(scores.values())]
    rows = dialect(best[0]).rows(head, final, SNIFFED_ROWS)
    if scores[best[0]][0] > SNIFFED_ROWS:
        if len(rows) > 1 and score(" ") == (0, 0):
            raise DataError(
                "every line has as many spaces, and no other delimiter. Give "
                'csv=fl.Csv(delimiter=" "), or "," if there is only one column'
            )
        return dialect(","), _spaces_doubt(dialect(","), head, final)
    text, doubt = head[: rows.stops[-1]].tobytes(), None
    if best == [";", ","] and not re.search(rb"(?<!\d),|,(?!\d)", text):
        doubt = None if options.decimal == "," else _decimal_commas_doubt(cells(";"))
    elif len(best) > 1 and best[0] in ";,":
        raise DataError(f"both {best[0]!r} and {best[1]!r} could be the delimiter. {_SAY_WHICH}")
    elif len(best) > 1 and best[0] == "::" and best[1] != "|":
        doubt = f"it is split at '::', but every row has as many {best[1]!r}. {_SAY_WHICH}"
    # One column, a few of whose values hold some mark.
    first_row = dialect(best[0]).split(rows, [])[0][0]
    if first_row < 2 and scores[best[0]][0] > max(len(rows) / 2, 8):
        return dialect(","), None
    if best[0] in ";,|":
        doubt = doubt or _spaces_doubt(dialect(best[0]), head, final)
    return dialect(best[0]), doubt


def _decimal_commas_doubt(rows: Grid) -> str | None:
    """For rows with as many commas as each other, all between digits, and as many semicolons."""
    rows = [row for row in rows if any("," in cell for cell in row)]
    if not rows:
        return None
    cells = [cell for row in rows for cell in row]
    are_decimals = all(_DECIMAL_COMMA.fullmatch(cell) for cell in cells if "," in cell)
    if are_decimals and not all(map(is_value, cells)):
        return None
    reason = f"in rows such as {';'.join(rows[0])[:60]!r}, both ';' and ',' could be the delimiter"
    # This is how a key or a label stands before a list.
    before_list = all("," in row[0] and "," not in "".join(row[1:-1] or row[1:]) for row in rows)
    if before_list or (not are_decimals and all("," in row[0] for row in rows)):
        raise DataError(f"{reason}. {_SAY_WHICH}")
    return f"{reason}, and it is split at ';'. {_SAY_WHICH}"


def _spaces_doubt(dialect: Dialect, head: Bytes, final: bool) -> str | None:
    """Lists of numbers are common, but not as the first thing in every row, without a header."""
    rows = dialect.rows(head, final, SNIFFED_ROWS)
    firsts = [row[0] for row in dialect.cells(rows, most=1) if row]
    if len(firsts) < 2 or " " not in firsts[0]:
        return None
    if not all(map(_SPACED_NUMBERS.fullmatch, firsts[1:])):
        return None
    return (
        f"rows start as in {firsts[1][:60]!r}, so spaces may part their fields. Say so with "
        f'csv=fl.Csv(delimiter=" "), or else give delimiter="{dialect.delimiter}"'
    )
