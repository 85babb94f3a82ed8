"""The CSV that feedline writes, in which text stays text, for a spreadsheet and for `read`.

All text is quoted, and nothing else is. Text that starts like a formula has an apostrophe before
it. So has text that starts with apostrophes and then like a formula, so that one can come off.
"""

import codecs
import dataclasses
import re
import warnings
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow.lists import Int64s
from feedline.core.arrow.texts import BYTES
from feedline.core.errors import DataWarning
from feedline.sources.csv.fields import Dialect, FieldColumn, FieldKind
from feedline.sources.csv.options import Csv
from feedline.sources.records.records import Records
from feedline.storage.content import Bytes

SUFFIX = ".feedline.csv"
"""Another program's apostrophes are values, so only files of this name lose theirs."""
NULL = r"\N"

# Values are matched as bytes, so a sign of several bytes can't stand in a class.
_FORMULA = r"'* *([-=+@\t\r\n]|＝|＋|－|＠)"
_QUOTE = ord('"')


def guarded(texts: pa.Array) -> tuple[pa.Array, bool]:
    """The texts as they are written, and whether any has changed."""
    is_formula = pc.match_substring_regex(texts, f"^{_FORMULA}")
    if not is_formula.true_count:
        return texts, False
    return pc.if_else(is_formula, pc.binary_replace_slice(texts, 0, 0, "'"), texts), True


def warn_of_guards(columns: Collection[str]) -> None:
    if columns:
        message = (
            f"text that a spreadsheet would take for a formula is written after an apostrophe, in "
            f"{', '.join(map(repr, sorted(columns)))}. fl.read takes it off again, and other "
            "programs don't. For those, write with verbatim=True"
        )
        warnings.warn(message, DataWarning, stacklevel=2)


def is_guarded(name: str, options: Csv) -> bool:
    return SUFFIX in name.rpartition("/")[2] if options.guarded is None else options.guarded


def as_written(options: Csv, head: Bytes) -> Csv:
    """Leaves nothing to be guessed, unless another program has saved the file since."""
    if not re.match(codecs.BOM_UTF8 + rb'"([^"]|"")*+"[,\r\n]', head.data):
        return options
    written: dict[str, Any] = {"delimiter": ",", "header": True, "skip_lines": 0}
    written |= {"escape": '"'} if options.quotes else {}
    unsaid = {key: value for key, value in written.items() if getattr(options, key) is None}
    return dataclasses.replace(options, **unsaid)


def unguarded_name(name: str | None) -> str | None:
    return name and (name[1:] if re.match(f"'{_FORMULA}", name) else name)


def quoted_sizes(dialect: Dialect, rows: Records, kinds: Sequence[FieldKind]) -> list[Int64s]:
    """For each column that is not skipped, the bytes of its quoted fields, and 0 for others."""
    if not len(rows):
        return [np.zeros(0, np.int64) for kind in kinds if kind]
    data = rows.data[: rows.stops[-1]]
    inside = np.logical_xor.accumulate(data == _QUOTE)
    # A stray quote spoils only its own row.
    inside ^= np.repeat(np.append(False, inside[rows.stops[:-1] - 1]), rows.stops - rows.starts)
    masked = Records(np.where(inside, np.uint8(_QUOTE), data), rows.starts, rows.stops)
    as_text = [FieldKind.TEXT if kind else kind for kind in kinds]
    _, columns = dialect._replace(quotes=False).split(masked, as_text, ())
    return [
        pc.if_else(pc.starts_with(values, '"'), pc.binary_length(values), 0).fill_null(0).to_numpy()
        for values, _ in columns
    ]


def restored(
    dialect: Dialect, rows: Records, kinds: Sequence[FieldKind], columns: list[FieldColumn]
) -> list[FieldColumn]:
    """The columns without their guards, and with text where a spelling of null was quoted."""
    read = zip(filter(None, kinds), columns, quoted_sizes(dialect, rows, kinds), strict=True)
    return [
        column._replace(values=_text(column.values, sizes)) if kind == FieldKind.TEXT else column
        for kind, column, sizes in read
    ]


def _text(values: pa.Array, quoted_sizes: Int64s) -> pa.Array:
    for spelling in ("", NULL) if values.null_count else ():
        is_quoted = pc.and_(values.is_null(), pa.array(quoted_sizes == len(spelling) + 2))
        values = pc.if_else(is_quoted, pa.scalar(spelling, BYTES), values)
    has_guard = pc.match_substring_regex(values, f"^'{_FORMULA}")
    if not has_guard.true_count:
        return values
    return pc.if_else(has_guard, pc.binary_replace_slice(values, 0, 1, ""), values)
