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

from feedline.core.errors import DataWarning
from feedline.sources.csv.fields import Dialect, FieldKind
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


def quoted_fields(dialect: Dialect, rows: Records, kinds: Sequence[FieldKind]) -> list[pa.Array]:
    """For each column that is not skipped, which of its fields are in quotes."""
    if not len(rows):
        return [pa.array([], pa.bool_()) for kind in kinds if kind]
    data = rows.data[: rows.stops[-1]]
    inside = np.logical_xor.accumulate(data == _QUOTE)
    # A stray quote spoils only its own row.
    inside ^= np.repeat(np.append(False, inside[rows.stops[:-1] - 1]), rows.stops - rows.starts)
    masked = Records(np.where(inside, np.uint8(_QUOTE), data), rows.starts, rows.stops)
    as_text = [FieldKind.TEXT if kind else kind for kind in kinds]
    _, columns = dialect._replace(quotes=False).split(masked, as_text, ())
    return [pc.starts_with(values, '"').fill_null(False) for values in columns]


def restored(
    dialect: Dialect, rows: Records, kinds: Sequence[FieldKind], columns: dict[int, pa.Array]
) -> dict[int, pa.Array]:
    """Each place's column without its guards, and with text where a null's spelling was quoted."""
    texts = {place: columns[place] for place, kind in enumerate(kinds) if kind == FieldKind.TEXT}
    if any(values.null_count for values in texts.values()):
        only_texts = [kind if kind == FieldKind.TEXT else FieldKind.SKIPPED for kind in kinds]
        _, spelled = dialect.split(rows, only_texts, ())
        quoted = quoted_fields(dialect, rows, only_texts)
        for place, values, is_quoted in zip(texts, spelled, quoted, strict=True):
            texts[place] = pc.if_else(is_quoted, values, texts[place])
    return columns | {place: _unguarded(values) for place, values in texts.items()}


def _unguarded(texts: pa.Array) -> pa.Array:
    if not pc.starts_with(texts, "'").true_count:
        return texts
    has_guard = pc.match_substring_regex(texts, f"^'{_FORMULA}")
    return pc.if_else(has_guard, pc.binary_replace_slice(texts, 0, 1, ""), texts)
