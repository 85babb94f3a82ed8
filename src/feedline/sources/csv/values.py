"""The types of columns of text, and their values."""

import contextlib
import re
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow import texts
from feedline.core.errors import DataError

# A leading zero makes an id of a number.
_INTEGER = r"[-+]?(0|[1-9]\d*)"
_NUMBER = r"[-+]?(((0|[1-9]\d*)(MARK\d*)?|MARK\d+)([eE][-+]?\d+)?|(?i:inf|infinity|nan))"
# Without one of these, 623049e6 is more likely a hexadecimal id.
_FRACTION = r".*(MARK|[eE][-+]|(?i:inf|nan)).*"
_GROUPED = r"[-+]?[1-9]\d{0,2}MARK\d{3}"
_THOUSANDS = rf"{_GROUPED}|[-+]?\d{{1,3}}"
_LONG_INTEGER = r"[-+]?\d{16,}"
_HEXADECIMAL = r"[0-9a-fA-F]{6,}"
_DATE = r"\d{4}-\d\d-\d\d"
_TIMES = (pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC"))
_FINE_TIMES = (pa.timestamp("ns"), pa.timestamp("ns", "UTC"))
_DAY_OR_MONTH, _YEAR = r"[0-3]?\d", r"(19|20)\d\d"
_MONTH_NAME = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]*\.?"
_OTHER_DATES = (
    rf"{_DAY_OR_MONTH}[-/.]{_DAY_OR_MONTH}[-/.]{_YEAR}",
    rf"{_DAY_OR_MONTH}/{_DAY_OR_MONTH}/\d\d",
    rf"{_YEAR}[/.]{_DAY_OR_MONTH}[/.]{_DAY_OR_MONTH}",
    rf"{_DAY_OR_MONTH}[- ]{_MONTH_NAME}[- ](19|20)?\d\d",
    rf"{_MONTH_NAME} {_DAY_OR_MONTH},? {_YEAR}",
)
# Values are matched as bytes, so a sign of several bytes can't stand in a class.
_UNIT, _AMOUNT = "([$%]|€|£|¥)", r"-?\d[\d.,]*"
# Full-width digits, marks and signs, and the minus of typeset text.
_LOOK_ALIKE = "|".join(map(chr, [*range(0xFF0B, 0xFF0F), *range(0xFF10, 0xFF1A), 0x2212]))
_UNCHECKED_TEXT = pc.CastOptions(pa.string(), allow_invalid_utf8=True)


class Spelling(NamedTuple):
    """A form of dates or numbers that people read, but that leaves a column text."""

    what: str
    every_value: str
    some_value: str = ".*"
    save_like: str = "2024-01-31 or 12.5"


_SPELLINGS = (
    Spelling("a date that is not in ISO 8601 form", rf"({'|'.join(_OTHER_DATES)})(,? \d\d?:.*)?"),
    Spelling("a number with a unit", rf"-?{_UNIT} ?{_AMOUNT}|{_AMOUNT} ?{_UNIT}"),
    Spelling(
        "a number with digits or signs from outside ASCII",
        every_value=rf"([-+.,\d]|{_LOOK_ALIKE})+",
        some_value=f".*({_LOOK_ALIKE}).*",
        save_like="-12.5",
    ),
)


def is_text(type: pa.DataType) -> bool:
    type = type.value_type if pa.types.is_dictionary(type) else type
    return texts.is_text(type)


def is_bytes(type: pa.DataType) -> bool:
    return type in (pa.binary(), pa.large_binary(), pa.binary_view())


def _with_mark(pattern: str, mark: str) -> str:
    return f"(?s:{pattern.replace('MARK', f'[{mark}]')})"


def _matches(values: pa.Array, pattern: str, mark: str = ".") -> pa.Array:
    return pc.match_substring_regex(values, f"^{_with_mark(pattern, mark)}$")


def _all(values: pa.Array, pattern: str, mark: str = ".") -> bool:
    """Most columns fail on their first values, which saves Arrow compiling the pattern anew."""
    fits = re.compile(_with_mark(pattern, mark).encode()).fullmatch
    if not all(fits(value.as_py()) for value in values[:16]):
        return False
    return bool(pc.all(_matches(values, pattern, mark)).as_py())


def _first(values: pa.Array, pattern: str) -> int | None:
    row: int = _matches(values, pattern).index(True).as_py()
    return None if row < 0 else row


def decimal_mark(values: pa.Array) -> str | None:
    """The mark with which all the values are numbers, if any of them has a fraction."""
    for mark in ".," if len(values) else "":
        if _all(values, _NUMBER, mark) and pc.any(_matches(values, _FRACTION, mark)).as_py():
            return mark
    return None


def proves_decimal_mark(rows: Iterable[Iterable[str]], mark: str) -> bool:
    """Whether any cell is a number in which the mark can't be one of thousands."""
    fraction, grouped = (_with_mark(p, mark) for p in (r"[-+]?\d*MARK\d+", _GROUPED))
    cells = (cell for row in rows for cell in row if mark in cell)
    return any(re.fullmatch(fraction, cell) and not re.fullmatch(grouped, cell) for cell in cells)


def first_grouped(values: pa.Array, mark: str) -> int | None:
    """The first value such as 1.234, if the mark could be one of thousands wherever it stands."""
    marked = pc.match_substring(values, mark)
    if not pc.any(marked).as_py() or not _all(values.filter(marked), _GROUPED, mark):
        return None
    return int(marked.index(True).as_py())


def first_long_integer(values: pa.Array) -> int | None:
    return _first(values, _LONG_INTEGER)


def shows_thousands(values: pa.Array) -> bool:
    """Who writes 980 without a fraction writes no 12.500, unless that is twelve thousand."""
    signs = (r"[-+]?[1-9]\d{0,2}", r".*\.\d\d0")
    return _all(values, _THOUSANDS) and all(pc.any(_matches(values, s)).as_py() for s in signs)


def words_among_numbers(values: pa.Array, counts: pa.Array) -> tuple[pa.Array, float]:
    """Of distinct values, the few that are no numbers, and their share. Ids have none."""
    is_word = pc.invert(_matches(values, _NUMBER, ".,"))
    share = (pc.sum(counts.filter(is_word)).as_py() or 0) / (pc.sum(counts).as_py() or 1)
    if not 0 < share < 0.5 or _all(values, _HEXADECIMAL):
        return values[:0], 0
    are_ids = pc.any(_matches(values, r"0\d+")).as_py()
    return (values[:0], 0) if are_ids else (values.filter(is_word), share)


def spelled_out(values: pa.Array) -> tuple[Spelling, pa.Scalar] | None:
    """The spelling that these texts share, if any, and the first value that shows it."""
    for each in _SPELLINGS:
        if _all(values, each.every_value) and (row := _first(values, each.some_value)) is not None:
            return each, values[row]
    return None


def type_of(values: pa.Array, marks: str, doubtful: str, nanoseconds: bool = False) -> pa.DataType:
    """The narrowest type that changes none of the values.

    `marks` are the decimal marks that may be used, and `doubtful` those that may also group digits.
    """
    if not len(values):
        return pa.string()
    candidates: tuple[pa.DataType, ...] = ()
    if _all(values, _INTEGER):
        values, candidates = pc.replace_substring(values, "+", ""), (pa.int64(), pa.uint64())
    elif mark := decimal_mark(values):
        if mark in doubtful and (mark not in marks or _all(values, _THOUSANDS, mark)):
            example = values.filter(_matches(values, _FRACTION, mark))[0].as_py().decode()
            raise DataError(
                f"in values such as {example!r}, the {mark!r} may or may not be a decimal mark. "
                'Give csv=fl.Csv(decimal=",") or decimal="."; values with the other mark are text'
            )
        inexact = first_long_integer(values) is not None
        return pa.float64() if mark in marks and not inexact else pa.string()
    elif _all(values, "(?i:true|false)"):
        return pa.bool_()
    elif _all(values, f"{_DATE}([ T].*)?"):
        candidates = _TIMES + _FINE_TIMES * nanoseconds
    for type in candidates:
        with contextlib.suppress(pa.ArrowInvalid):
            converted(values, type, marks)
            return type
    return pa.string()


def converted(values: pa.Array, type: pa.DataType, marks: str, is_ascii: bool = False) -> pa.Array:
    """From bytes. Raises `ArrowInvalid` if a value doesn't fit."""
    if values.null_count == len(values):
        return pa.nulls(len(values), type)
    if pa.types.is_null(type):
        raise pa.ArrowInvalid("a value in an empty column")
    if is_bytes(type):
        return values.cast(type)
    values = values.cast(options=_UNCHECKED_TEXT) if is_ascii else values.cast(pa.string())
    if pa.types.is_floating(type) or pa.types.is_decimal(type):
        if "." not in marks:
            values = pc.replace_substring(values, ".", "?")
        if "," in marks:
            values = pc.replace_substring(values, ",", ".")
    return values.cast(type)
