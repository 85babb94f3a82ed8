"""Data that changes over time: a table, or a folder in which files arrive."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pyarrow as pa

from feedline.program.expressions.bounds import Bounds
from feedline.sources.protocol import Format
from feedline.storage.files import File

Version = int | str
FileBounds = Callable[[Sequence[File], pa.Field], Bounds | None]
"""The bounds of a column in each of some files, if it has that type and any are known."""


class Contents(NamedTuple):
    files: list[File]
    format: Format | None = None
    """None for a folder, whose files show it."""
    partition_schema: pa.Schema | None = None
    bounds: FileBounds | None = None


class History:
    """Its columns stay those that it had when it was opened, whichever version is read."""

    kind: str

    def latest(self, since: Version | None) -> Version:
        """Looks again. What it gives is only for use with the same `since`."""
        raise NotImplementedError

    def contents(self, since: Version | None, until: Version) -> Contents:
        """The rows of `until` that were added after `since`, or all of them."""
        raise NotImplementedError

    def after(self, since: Version | None, until: Version) -> Version:
        """The `since` of whatever follows those rows."""
        return until

    def seal(self, version: Version | None) -> str:
        """Tells that version from one of the same number in another table."""
        return ""
