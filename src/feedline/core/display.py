"""Tables for a terminal and for a notebook. Text from the data is never markup or a code."""

import html
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_MOST_LINES, _WIDEST_TEXT = 60, 24
_NO_MATHEMATICS = "tex2jax_ignore mathjax_ignore"  # Or a notebook would typeset dollar signs.


def harmless(text: object) -> str:
    return _CONTROL.sub(lambda match: repr(match.group())[1:-1], str(text))


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    lines: Sequence[Sequence[object]]

    @property
    def _shown(self) -> list[list[str]]:
        lines = [self.header, *self.lines[:_MOST_LINES]]
        if (more := len(self.lines) - _MOST_LINES) > 0:
            lines.append([f"and {more:,} more", *[""] * len(self.header[1:])])
        return [list(map(harmless, line)) for line in lines]

    @property
    def text(self) -> str:
        lines = [[*line[:1], *map(_shortened, line[1:])] for line in self._shown]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def html(self, caption: str) -> str:
        header, *lines = self._shown
        rows = _row("th", header) + "".join(_row("td", line) for line in lines)
        return f"<p>{html.escape(harmless(caption))}</p><table>{rows}</table>"


def as_html(text: object) -> str:
    return f'<pre class="{_NO_MATHEMATICS}">{html.escape(harmless(text))}</pre>'


def _shortened(text: str) -> str:
    return text if len(text) <= _WIDEST_TEXT else f"{text[: _WIDEST_TEXT - 1]}…"


def _row(tag: str, cells: Iterable[str]) -> str:
    start = f'<{tag} style="text-align: left" class="{_NO_MATHEMATICS}">'
    return f"<tr>{''.join(f'{start}{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"
