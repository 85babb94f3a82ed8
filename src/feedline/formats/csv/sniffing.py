"""What the start of a file shows: its delimiter, a title, a header and the columns' names."""

import codecs
import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from feedline.errors import DataError
from feedline.formats.content import Bytes, Content
from feedline.formats.csv.fields import OTHER_NULLS, Dialect
from feedline.formats.csv.options import Csv

MAX_COLUMNS = 100_000

_DELIMITERS = ("\t", "\x01", "::", ";", ",", "|")
_ROWS = 100
_HEAD_BYTES = 1 << 16
_VALUE = re.compile(
    r"[-+]?([\d.,]*\d\.?([eE][-+]?\d+)?|inf)|\d{4}-\d\d-\d\d([ T].*)?|(?i:true|false)"
)
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)

Cells = list[list[str]]


@dataclass(frozen=True)
class Table:
    dialect: Dialect
    start: int = 0
    """The offset of the first row of values."""
    names: tuple[str | None, ...] = ()
    """None for a column that has neither a name nor, so far, a value."""
    has_header: bool = False


def is_delimited(head: bytes, name: str) -> bool:
    """Whether the first bytes are text that has a delimiter, or whose name says so."""
    if head.startswith(_WIDE_MARKS):
        return True
    if re.search(r"\.[ct]sv\b", name, re.IGNORECASE):
        return b"\0" not in head[:16]
    if re.search(rb"[\x00\x02-\x08\x0e-\x19]|\A\s*(\{|\[\s*[\[{]|<[?!a-z])", head):
        return False
    return any(delimiter.encode() in head for delimiter in _DELIMITERS)


def sniff(content: Content, options: Csv, most_bytes: int) -> Table:
    """Reads on until it has seen enough rows. Its errors have no path."""
    content.grow(_HEAD_BYTES)
    _skip_preface(content, options.skip_lines or 0)
    declared = re.match(rb"sep=([^\r\n])(?=[\r\n])", content.data[:8].tobytes())  # Excel's.
    if declared and declared[1].isascii():
        _skip_preface(content, 1)
        options = replace(options, delimiter=options.delimiter or declared[1].decode())
    size = _HEAD_BYTES
    while True:
        content.grow(size)
        final = len(content.data) < size
        head = content.data
        dialect = _dialect(head, final, options)
        rows = dialect.rows(head, final and not content.damage, _ROWS)
        if len(rows) >= 16 or final or (size >= 1 << 22 and len(rows) > 1):
            break
        if size > most_bytes:
            if len(rows):
                break
            raise DataError(f"its first row has over {most_bytes} bytes. Raise max_record_size=")
        size = min(4 * size, most_bytes + _HEAD_BYTES)
    if content.damage and not len(rows):
        raise DataError(content.damage)
    if dialect.split(rows, [])[0].max(initial=0) > MAX_COLUMNS:
        raise DataError(f"it has over {MAX_COLUMNS} columns, which is the limit")
    cells = dialect.cells(rows)
    if not any(map(any, cells)) and all(cells) and not dialect.keeps_empty:
        return Table(dialect, content.offset + len(head))
    if not len(rows):
        return Table(dialect, content.offset)
    first, has_header = _top(cells, options)
    body = cells[first + has_header :]
    names = _names(cells[first] if has_header else None, body, options)
    line = head[rows.starts[first] : rows.stops[first]].tobytes()
    delimiter = dialect.delimiter.encode()
    padded = line.count(delimiter + b" ") == line.count(delimiter) > 0
    start = content.offset + int(rows.stops[first] if has_header else rows.starts[first])
    return Table(dialect._replace(trims=padded), start, names, has_header)


def _skip_preface(content: Content, lines: int) -> None:
    """Moves past a byte order mark, that many lines, and the blank ones that follow."""
    head = content.data.tobytes()
    if head.startswith(_WIDE_MARKS) or b"\0" in head[:16]:
        raise DataError('it is not UTF-8 text. If it is UTF-16, give csv=fl.Csv(encoding="utf-16")')
    content.advance(len(head) - len(head.removeprefix(codecs.BOM_UTF8)))
    while not content.at_end():
        content.grow(_HEAD_BYTES)
        pattern = rb"[^\r\n]*(\r\n?|\n)?" if lines else rb"( *[\r\n])*"
        found = re.match(pattern, content.data.data)
        if not (found and found.end()):
            return
        content.advance(found.end())
        lines -= bool(lines and found[1])


def _dialect(head: Bytes, final: bool, options: Csv) -> Dialect:
    """The delimiter is the one that most rows have, and of those the one that they have alike."""

    def dialect(delimiter: str) -> Dialect:
        return Dialect(delimiter, options.quotes, True, options.empty_rows == "keep")

    def score(delimiter: str) -> tuple[int, int]:
        """How many rows lack it, and how many have an unusual number of fields."""
        rows = dialect(delimiter).rows(head, final, _ROWS)
        counts = dialect(delimiter).split(rows, [])[0]
        split = counts[counts > 1]
        if not len(split):
            return _ROWS + 1, 0
        usual = max(Counter(split.tolist()).values())
        return len(counts) - len(split), len(split) - usual

    if options.delimiter:
        return dialect(options.delimiter)
    scores = {delimiter: score(delimiter) for delimiter in _DELIMITERS}
    best = [delimiter for delimiter in scores if scores[delimiter] == min(scores.values())]
    rows = dialect(best[0]).rows(head, final, _ROWS)
    if scores[best[0]][0] > _ROWS:
        if len(rows) > 1 and score(" ") == (0, 0):
            raise DataError(
                "every line has as many spaces, and no other delimiter. Give "
                'csv=fl.Csv(delimiter=" "), or "," if there is only one column'
            )
        return dialect(",")
    text = head[: rows.stops[-1]].tobytes()
    decimal_commas = best == [";", ","] and not re.search(rb"(?<!\d),|,(?!\d)", text)
    if len(best) > 1 and best[0] in ";," and not decimal_commas:
        raise DataError(
            f"both {best[0]!r} and {best[1]!r} could be the delimiter. "
            "Say which with csv=fl.Csv(delimiter=)"
        )
    # One column, a few of whose values hold some mark.
    first_row = dialect(best[0]).split(rows, [])[0][0]
    if first_row < 2 and scores[best[0]][0] > max(len(rows) / 2, 8):
        return dialect(",")
    return dialect(best[0])


def _top(cells: Cells, options: Csv) -> tuple[int, bool]:
    """The table's first row, and whether that is a header. Only a header can have a title."""
    first = 0
    while options.empty_rows == "skip" and cells[first] and not any(cells[first]):
        first += 1
    if options.header is False:
        return first, False
    if options.skip_lines is None and (title := _title_rows(cells[first:])):
        return first + title, True
    return first, options.header or _is_header(cells[first], cells[first + 1 :], options)


def _title_rows(cells: Cells) -> int:
    """How many short or sparse rows stand above a header."""
    filled = [sum(map(bool, row)) for row in cells]
    width = Counter(map(len, reversed(cells))).most_common(1)[0][0]
    width -= not any(any(row[width - 1 :]) for row in cells)  # Rows may end in a delimiter.
    full = (
        at for at, row in enumerate(cells) if filled[at] > max(filled) / 2 and len(row) >= width
    )
    count = next(full, 0)
    above, top = cells[:count], cells[count]
    if not count or any(any(row) and all(map(_is_value, row)) for row in above):
        return 0
    for_header, against = _votes(top, cells[count + 1 :])
    if for_header or against:
        return 0 if against else count
    if max(filled[:count]) > 1 or len(top) < 3:
        return 0
    if any(len(row) == len(top) for row in above):
        raise DataError(
            f"{above[0][:4]} could be a title or values. Say how many lines stand above the "
            "table with csv=fl.Csv(skip_lines=), and give header="
        )
    return count


def _is_value(cell: str) -> bool:
    return cell in OTHER_NULLS or bool(_VALUE.fullmatch(cell))


def _votes(top: list[str], rest: Cells) -> tuple[int, int]:
    """How many of a row's cells are text above numbers, and how many are like those below."""
    for_header = against = 0
    rest = [row for row in rest if row != top]
    for place, cell in enumerate(top):
        below = {row[place] for row in rest if place < len(row)}.difference(OTHER_NULLS)
        if cell in OTHER_NULLS:
            continue
        if below and sum(map(_is_value, below)) > len(below) * 0.7:
            against += _is_value(cell)
            for_header += not _is_value(cell)
        elif _is_value(cell) and not below:
            against += 1
    if for_header or against:
        return for_header, against
    # With nothing but text, ids still look like one another.
    for place, cell in enumerate(top):
        below = {row[place] for row in rest if place < len(row)} - {""}
        alike = _shape(cell) in map(_shape, below) or {len(cell)} == set(map(len, below)) > set()
        against += cell in below or (alike and _shape(cell) != cell)
    return 0, against


def _shape(text: str) -> str:
    return re.sub(r"\d+", "#", text)


def _is_header(top: list[str], rest: Cells, options: Csv) -> bool:
    if options.names and tuple(top) == options.names:
        return True
    for_header, against = _votes(top, rest)
    numbered = [cell for cell in top if cell] == list(map(str, range(sum(map(bool, top)))))
    if (for_header and against) or (numbered and against > 2):
        raise DataError(
            f"its first row, which starts with {top[:4]}, could be a header or values. "
            "Say which with csv=fl.Csv(header=True) or header=False"
        )
    return bool(for_header) if options.names else not against


def _names(header: list[str] | None, body: Cells, options: Csv) -> tuple[str | None, ...]:
    if options.names:
        names: list[str | None] = list(options.names)
        if header and len(header) != len(names):
            raise DataError(f"its header has {len(header)} columns, and names= has {len(names)}")
    elif header is None:
        widths = Counter(map(len, body))
        width = max(widths) if options.short_rows == "pad" else widths.most_common(1)[0][0]
        names = [f"f{place}" for place in range(max(width, 1))]
    elif not header:
        raise DataError(
            "a quote in its first row is amiss. Mend it, or give csv=fl.Csv(quotes=False)"
        )
    else:
        if (
            body
            and {len(row) for row in body} == {len(header) + 1}
            and not any(r[-1] for r in body)
        ):
            header = [*header, ""]
        used = np.zeros(len(header), bool)
        for row in body:
            used[: len(row)] |= np.array(row[: len(header)], object).astype(bool)
        names = [name or (f"f{at}" if used[at] else None) for at, name in enumerate(header)]
    for name, count in Counter(filter(None, names)).items():
        if re.search("[\udc80-\udcff]", name):
            raise DataError(
                'its header is not UTF-8. Give its encoding, as in csv=fl.Csv(encoding="cp1252")'
            )
        if count > 1:
            raise DataError(
                f"{count} columns are named {name!r}. Rename them with csv=fl.Csv(names=)"
            )
    return tuple(names)
