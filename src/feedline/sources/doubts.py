"""Warnings that data may be meant otherwise than it is read."""

import warnings
from collections.abc import Collection, Container, Iterable, Mapping
from typing import NamedTuple

from feedline.core.errors import DataWarning

TABLES = "tables"


class Doubt(NamedTuple):
    topic: str
    """A dataset warns once of each, however many files or rows give cause."""
    path: str
    reason: str
    column: str | None = None
    """It only matters if this column is read."""
    settled_by: Collection[str] = ()
    """Whoever asks for one of these columns by name has answered it."""


class Doubts:
    """Those about one dataset. Any thread may note them, and the user's thread tells them."""

    def __init__(self) -> None:
        self._untold: dict[str, Doubt] = {}
        self._closed: set[str] = set()
        self._named: set[str] = set()

    def note(self, doubts: Iterable[Doubt]) -> None:
        for doubt in doubts:
            if doubt.topic not in self._closed:
                self._untold.setdefault(doubt.topic, doubt)

    def close(self, topic: str) -> None:
        self._closed.add(topic)
        self._untold.pop(topic, None)

    def asked_for(self, columns: Iterable[str]) -> None:
        self._named.update(columns)

    def tell(self, columns: Container[str] = ()) -> None:
        """A warning that a filter turns into an error stays untold, and so is raised again."""
        for doubt in self._untold.copy().values():
            matters = doubt.column is None or doubt.column in columns
            if matters and self._named.isdisjoint(doubt.settled_by):
                warnings.warn(f"{doubt.path}: {doubt.reason}", DataWarning, stacklevel=2)
                self.close(doubt.topic)


def unrelated(path: str, difference: str) -> Doubt:
    reason = (
        f"{difference}, so the files may be different tables. Read each table by its own paths, "
        "or give a schema= if they are one"
    )
    return Doubt(TABLES, path, reason)


def unrelated_by_name(columns: Mapping[str, Collection[str]]) -> list[Doubt]:
    """About files, given by their paths, that share hardly any columns with the first."""
    held = {path: set(names) for path, names in columns.items() if names}
    origin, first = next(iter(held.items()), ("", set()))
    for path, names in held.items():
        shared, (fewer, more) = len(names & first), sorted([len(names), len(first)])
        if 2 * shared <= fewer or (shared == 1 and more >= 5):
            difference = (
                f"it has the columns {_some(names)} and shares {shared or 'none'} with {origin}, "
                f"which has {_some(first)}"
            )
            return [unrelated(path, difference)]
    return []


def _some(names: Collection[str]) -> str:
    return ", ".join(map(repr, sorted(names)[:5])) + (", ..." if len(names) > 5 else "")
