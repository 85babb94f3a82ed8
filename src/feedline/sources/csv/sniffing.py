"""What the start of a file shows: its delimiter, a title, a header and the columns' names."""

import codecs
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from feedline.core.errors import DataError
from feedline.sources.csv.cells import Grid, column_of, counts_from, is_value, mostly_values, shape
from feedline.sources.csv.delimiters import DELIMITERS, SNIFFED_ROWS, find_dialect
from feedline.sources.csv.fields import OTHER_NULLS, TEXT_NULLS, Dialect
from feedline.sources.csv.headers import has_index, may_be_names, may_be_values
from feedline.sources.csv.options import Csv
from feedline.sources.csv.swallowing import RowPattern, swallowed
from feedline.sources.csv.values import proves_decimal_mark
from feedline.sources.doubts import Doubt
from feedline.sources.signatures import HEAD_BYTES, UTF16_MARKS
from feedline.storage.content import Bytes, Content

MAX_COLUMNS = 100_000
BACKSLASHES = r'If backslashes escape quotes, as Spark writes them, give csv=fl.Csv(escape="\\")'
HEADER = "header"

_SAY_WHETHER = "Say which with csv=fl.Csv(header=True) or header=False"


@dataclass(frozen=True)
class Table:
    dialect: Dialect
    start: int = 0
    """The offset of the first row of values."""
    names: tuple[str | None, ...] = ()
    """None for a column that has neither a name nor, so far, a value."""
    has_header: bool = False
    numeric: tuple[int, ...] = ()
    """The places of the columns that start with numbers or dates."""
    decimal_marks: str = ""
    """Those that the first rows use in a way that can't be a grouping of digits."""
    doubts: tuple[Doubt, ...] = ()
    guarded: bool = False
    """Whether it is read as `guarding` describes."""

    def nulls(self, options: Csv) -> tuple[str, ...] | None:
        return TEXT_NULLS if self.guarded and options.null_values is None else options.null_values

    def row_pattern(self, options: Csv) -> RowPattern:
        width = len(self.names)
        widths = range(0 if options.short_rows == "pad" else width, width + 1)
        return RowPattern(self.dialect, widths, self.numeric)


def is_delimited(head: bytes, name: str) -> bool:
    """Whether the first bytes are text that has a delimiter, or whose name says so."""
    if head.startswith(UTF16_MARKS):
        return True
    if re.search(r"\.[ct]sv\b", name, re.IGNORECASE):
        return b"\0" not in head[:16]
    if re.search(rb"[\x00\x02-\x08\x0e-\x19]|\A\s*(\{|\[\s*[\[{]|<[?!a-z])", head):
        return False
    return any(delimiter.encode() in head for delimiter in DELIMITERS)


def sniff(content: Content, options: Csv, most_bytes: int, path: str) -> Table:
    """Reads on until it has seen enough rows. Its errors have no path."""
    content.grow(HEAD_BYTES)
    _skip_preface(content, options.skip_lines or 0)
    declared = re.match(rb"sep=([^\r\n])(?=[\r\n])", content.data[:8].tobytes())  # Excel's.
    if declared and declared[1].isascii():
        _skip_preface(content, 1)
        options = replace(options, delimiter=options.delimiter or declared[1].decode())
    size = HEAD_BYTES
    while True:
        content.grow(size)
        final = len(content.data) < size
        head = content.data
        dialect, delimiter_doubt = find_dialect(head, final, options)
        rows = dialect.rows(head, final and not content.damage, SNIFFED_ROWS)
        if len(rows) >= 16 or final or (size >= 1 << 22 and len(rows) > 1):
            break
        if size > most_bytes:
            if len(rows):
                break
            raise DataError(f"its first row has over {most_bytes} bytes. Raise max_record_size=")
        size = min(4 * size, most_bytes + HEAD_BYTES)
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
    table = Table(
        dialect._replace(trims=padded),
        start,
        names,
        has_header,
        tuple(place for place in range(len(names)) if mostly_values(column_of(body, place))),
        "".join(mark for mark in ".," if delimiter == b";" and proves_decimal_mark(body, mark)),
    )
    above = table.row_pattern(options).first_swallowing(rows.take(slice(first + has_header)))
    reasons = {
        "delimiter": delimiter_doubt,
        "escape": _escape_doubt(head, final, cells, options),
        "quote": swallowed("its header", above[1]) if above and not options.escape else None,
        HEADER: _header_doubt(cells, first, has_header, options),
    }
    settled_by = {HEADER: tuple(cells[first])} if has_header and not options.names else {}
    doubts = (
        Doubt(topic, path, reason, settled_by=settled_by.get(topic, ()))
        for topic, reason in reasons.items()
        if reason
    )
    return replace(table, doubts=tuple(doubts))


def _skip_preface(content: Content, lines: int) -> None:
    """Moves past a byte order mark, that many lines, and the blank ones that follow."""
    head = content.data.tobytes()
    if head.startswith(UTF16_MARKS) or b"\0" in head[:16]:
        raise DataError('it is not UTF-8 text. If it is UTF-16, give csv=fl.Csv(encoding="utf-16")')
    content.advance(len(head) - len(head.removeprefix(codecs.BOM_UTF8)))
    while not content.at_end():
        content.grow(HEAD_BYTES)
        pattern = rb"[^\r\n]*(\r\n?|\n)?" if lines else rb"( *[\r\n])*"
        found = re.match(pattern, content.data.data)
        if not (found and found.end()):
            return
        content.advance(found.end())
        lines -= bool(lines and found[1])


def _escape_doubt(head: Bytes, final: bool, cells: Grid, options: Csv) -> str | None:
    """Backslashes before quotes mostly spoil a row, whose error then names them. Not always."""
    if options.escape or not options.quotes or b'\\"' not in head.tobytes() or not _is_even(cells):
        return None
    try:
        dialect, _ = find_dialect(head, final, replace(options, escape="\\"))
    except DataError:
        return None
    escaped = dialect.cells(dialect.rows(head, final, SNIFFED_ROWS))
    if not _is_even(escaped) or len(escaped[0]) == len(cells[0]):
        return None
    return (
        f"it has other columns if a backslash escapes a quote. {BACKSLASHES}, or else escape='\"'"
    )


def _is_even(cells: Grid) -> bool:
    return len(set(map(len, cells))) == 1 and all(cells)


def _header_doubt(cells: Grid, first: int, has_header: bool, options: Csv) -> str | None:
    top, rest = cells[first], cells[first + 1 :]
    has_title = any(map(any, cells[:first]))
    if not top or tuple(top) == options.names or (options.types or {}).keys() & top:
        return None
    if has_title and may_be_values(top, rest):
        return (
            f"{cells[0][:4]} is taken for a title and {top[:4]} for a header, but they may be "
            "rows. Say how many lines stand above the table with csv=fl.Csv(skip_lines=), and "
            "give header="
        )
    if options.header is None and (may_be_values if has_header else may_be_names)(top, rest):
        taken, other = ("a header", "values") if has_header else ("values", "a header")
        return (
            f"its first row, which starts with {top[:4]}, is taken for {taken} but may be {other}. "
            f"{_SAY_WHETHER}"
        )
    return None


def _top(cells: Grid, options: Csv) -> tuple[int, bool]:
    """The table's first row, and whether that is a header. Only a header can have a title."""
    first = 0
    while options.empty_rows == "skip" and cells[first] and not any(cells[first]):
        first += 1
    if options.header is False:
        return first, False
    if options.skip_lines is None and (title := _title_rows(cells[first:])):
        return first + title, True
    return first, options.header or _is_header(cells[first], cells[first + 1 :], options)


def _title_rows(cells: Grid) -> int:
    """How many short or sparse rows stand above a header."""
    filled = [sum(map(bool, row)) for row in cells]
    width = Counter(map(len, reversed(cells))).most_common(1)[0][0]
    width -= not any(any(row[width - 1 :]) for row in cells)  # Rows may end in a delimiter.
    full = (
        at for at, row in enumerate(cells) if filled[at] > max(filled) / 2 and len(row) >= width
    )
    count = next(full, 0)
    above, top = cells[:count], cells[count]
    if not count or any(any(row) and all(map(is_value, row)) for row in above):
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


def _votes(top: list[str], rest: Grid) -> tuple[int, int]:
    """How many of a row's cells are text above numbers, and how many are like those below."""
    for_header = against = 0
    rest = [row for row in rest if row != top]
    for place, cell in enumerate(top):
        below = {row[place] for row in rest if place < len(row)}.difference(OTHER_NULLS)
        if cell in OTHER_NULLS:
            continue
        if mostly_values(below):
            against += is_value(cell)
            for_header += not is_value(cell)
        elif is_value(cell) and not below:
            against += 1
    if for_header or against:
        return for_header, against
    # With nothing but text, ids still look like one another.
    for place, cell in enumerate(top):
        below = {row[place] for row in rest if place < len(row)} - {""}
        alike = shape(cell) in map(shape, below) or set(map(len, below)) == {len(cell)}
        against += cell in below or (alike and shape(cell) != cell)
    return 0, against


def _is_header(top: list[str], rest: Grid, options: Csv) -> bool:
    if options.names and tuple(top) == options.names:
        return True
    for_header, against = _votes(top, rest)
    numbered = against and counts_from(0, [cell for cell in top if cell])
    if (for_header and against) or (numbered and (against > 2 or has_index(top, rest))):
        raise DataError(
            f"its first row, which starts with {top[:4]}, could be a header or values. "
            f"{_SAY_WHETHER}"
        )
    return bool(for_header) if options.names else not against


def _names(header: list[str] | None, body: Grid, options: Csv) -> tuple[str | None, ...]:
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
            "a quote in its first row is amiss. Mend it, or give csv=fl.Csv(quotes=False). "
            + BACKSLASHES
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
    return checked_names(names)


def checked_names(names: Sequence[str | None]) -> tuple[str | None, ...]:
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
