"""A part of a table, as given by folders and patterns within it."""

import fnmatch
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Part:
    patterns: Sequence[str]

    def __contains__(self, path: str) -> bool:
        return any(_matches(one.split("/"), path.split("/")) for one in self.patterns)


def _matches(pattern: list[str], path: list[str]) -> bool:
    """Whether the pattern names the file, or a folder above it."""
    for at, segment in enumerate(pattern):
        if segment == "**":
            return any(_matches(pattern[at + 1 :], path[rest:]) for rest in range(at, len(path)))
        if at == len(path) or not (segment == path[at] or fnmatch.fnmatchcase(path[at], segment)):
            return False
    return True
