"""The rows that were appended to a table after some version, and have not been deleted since.

New rows are followed from file to file. Where a commit has put them in one file with old rows,
they are read from the file that they first came in.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from feedline.core.errors import SpecError
from feedline.sources.tables import comparing
from feedline.sources.tables.format import TableFiles
from feedline.storage.files import File


@dataclass(frozen=True)
class Commit:
    version: int
    parent: int
    kind: Literal["compaction", "delete", "unknown"]
    """What it did to the rows of the files that it removed. If there are none, it appended."""
    added: Mapping[str, Hashable]
    removed: Mapping[str, Hashable]
    """Both give the partition of each file, by its path."""
    masks: bool = False
    """Whether it marked rows as deleted in files that stay."""


def not_appended(version: int, cause: str) -> SpecError:
    return SpecError(
        f"the rows that are new can't be told from the old ones across version {version}, which "
        f"{cause}. Read the whole table anew, or go on after it with since={version}, in both "
        "cases without an earlier state"
    )


def appended(
    commits: Iterable[Commit],
    until: int,
    files_at: Callable[[int], dict[str, File]],
    format: TableFiles,
) -> list[File]:
    files_at, trail = lru_cache(2)(files_at), _Trail()
    for commit in commits:
        if commit.kind == "unknown" and commit.removed and commit.added:
            before, after = files_at(commit.parent), files_at(commit.version)
            old, new = [before[p] for p in commit.removed], [after[p] for p in commit.added]
            if not comparing.are_among(new, old, format):
                raise not_appended(commit.version, "overwrote or updated rows")
        trail.follow(commit)
    if not (trail.new or trail.mixed):
        return []
    held = set[str]().union(*trail.mixed.values())
    by_version = sorted(held, key=lambda path: (trail.last_live[path], path))
    originals = [files_at(trail.last_live[path])[path] for path in by_version]
    live = files_at(until)
    if originals and trail.may_have_lost_rows:
        originals = comparing.still_in(originals, [live[path] for path in trail.mixed], format)
    return [*originals, *(live[path] for path in trail.new)]


@dataclass
class _Trail:
    new: set[str] = field(default_factory=set)
    """Live files that have only new rows."""
    mixed: dict[str, set[str]] = field(default_factory=dict)
    """Live files that have old rows too, each with the files that its new ones came from."""
    last_live: dict[str, int] = field(default_factory=dict)
    may_have_lost_rows: bool = False

    def follow(self, commit: Commit) -> None:
        self.may_have_lost_rows |= commit.masks and bool(self.mixed)
        for removed, added in _by_partition(commit):
            own = removed & self.new
            carried = own.union(*(self.mixed.pop(path, ()) for path in removed))
            self.new -= own
            if own == removed:
                self.new |= added
            elif carried:
                self.last_live |= dict.fromkeys(own, commit.parent)
                self.mixed |= dict.fromkeys(added, carried)
                self.may_have_lost_rows |= commit.kind != "compaction" or commit.masks


def _by_partition(commit: Commit) -> Iterator[tuple[set[str], set[str]]]:
    """Files that were removed, and those that took their place."""
    stays = set(commit.added.values()) <= set(commit.removed.values())
    groups = defaultdict[Hashable, tuple[set[str], set[str]]](lambda: (set(), set()))
    for side, files in enumerate([commit.removed, commit.added]):
        for path, partition in files.items():
            groups[partition if stays else None][side].add(path)
    return iter(groups.values())
