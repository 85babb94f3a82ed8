"""Quotes that were meant as characters, and so make one field of the rows between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from feedline.sources.csv.fields import Dialect, FieldKind
from feedline.sources.records.records import Records

_VALUE = r'^"?([-+]?[.,]?\d[-+.,:\deETZ ]*|(?i:true|false|-?inf))"?$'
_CHECKED_COLUMNS = 4


@dataclass(frozen=True)
class RowPattern:
    """What tells a table's rows from the lines of a text."""

    dialect: Dialect
    widths: range
    numeric: Sequence[int]
    """The places of columns that hold numbers."""

    def first_swallowing(self, rows: Records) -> tuple[int, int] | None:
        """A row most of whose lines would be rows if quotes were ignored, and its lines' number."""
        if not (self.dialect.quotes and len(rows) and self.widths.stop > 2):
            return None
        plain, start = self.dialect._replace(quotes=False, trims=False), rows.starts[0]
        lines = plain.rows(rows.data[start : rows.stops[-1]], True)
        owners = np.searchsorted(rows.starts - start, lines.starts, "right") - 1
        totals = np.bincount(owners, minlength=len(rows))
        inner = np.flatnonzero(totals[owners] > 1)
        if not len(inner):
            return None
        counts = plain.split(lines.take(inner), [])[0]
        inner = inner[(counts >= max(self.widths.start, 2)) & (counts < self.widths.stop)]
        inner = inner[self._have_values(plain, lines.take(inner))]
        alike = np.bincount(owners[inner], minlength=len(rows))
        # Two lines of prose may have a comma each by chance.
        least = 2 if self.numeric or self.dialect.delimiter not in (",", ";", " ") else 3
        found = np.flatnonzero((alike >= least) & (2 * alike > totals))
        return (int(found[0]), int(totals[found[0]])) if len(found) else None

    def _have_values(self, plain: Dialect, lines: Records) -> NDArray[np.bool_]:
        if not self.numeric:
            # In prose, a space follows the comma.
            second = plain.split(lines, [FieldKind.SKIPPED, FieldKind.TEXT])[1][0]
            spaced = np.asarray(pc.starts_with(second, " ").fill_null(False), np.bool_)
            return np.where(spaced, self.dialect.trims, True)
        places = self.numeric[:_CHECKED_COLUMNS]
        kinds = [FieldKind.SKIPPED] * (places[-1] + 1)
        for place in places:
            kinds[place] = FieldKind.TRIMMED_TEXT
        found = [pc.match_substring_regex(c, _VALUE) for c in plain.split(lines, kinds)[1]]
        none_wrong = np.all([np.asarray(each.fill_null(True)) for each in found], axis=0)
        some_right = np.any([np.asarray(each.fill_null(False)) for each in found], axis=0)
        return np.asarray(none_wrong & some_right)


def swallowed(where: str, lines: int) -> str:
    return (
        f"a quote in {where} makes one row of {lines} lines that look like rows of their own. If "
        "quotes are ordinary characters here, give csv=fl.Csv(quotes=False); if the field is meant "
        "so, say how quotes are escaped, with escape='\"'"
    )
