"""The history of a folder. A version is the set of its files, so late ones are found too."""

import dataclasses
import datetime
from collections.abc import Callable, Sequence

import numpy as np

from feedline.core.errors import DataError, SpecError
from feedline.runtime.randomness import UInt64s
from feedline.sources import file_sets
from feedline.sources.choosing import FormatOptions
from feedline.sources.history import Contents, History, Version
from feedline.sources.unfinished import finished
from feedline.storage.files import File


class Arrivals(History):
    """An `until` has only the files that are new, so that a state holds each file once."""

    kind = "folder"

    def __init__(
        self, list_again: Callable[[], list[File]], listed: list[File], options: FormatOptions
    ) -> None:
        self._list_again, self._options = list_again, options
        self._listed = _rooted(listed)
        self._finished = file_sets.from_text(None)

    def latest(self, since: Version | None) -> Version:
        self._listed = _rooted(self._list_again())
        return self.new_since(since)

    def new_since(self, since: Version | None) -> Version:
        """As `latest`, without listing the folder again."""
        codes, seen = file_sets.codes_of(self._listed), file_sets.from_text(since)
        is_known = np.isin(file_sets.names_in(codes), file_sets.names_in(seen))
        for at in np.flatnonzero(is_known & ~np.isin(codes, seen)):
            raise DataError(
                "its size has changed since it was read, and its new rows can't be told from the "
                "old ones. Move them to a file of a new name, and this file out of the folder",
                path=self._listed[at].url,
            )
        is_ready = np.isin(codes, self._finished) & ~is_known
        doubtful = [self._listed[at] for at in np.flatnonzero(~is_known & ~is_ready)]
        found = file_sets.codes_of(finished(doubtful, self._options))
        self._finished = new = np.concatenate([codes[is_ready], found])
        return file_sets.to_text(new)

    def version_at(self, since: object) -> Version:
        """`since` is a version, or a time that stands for the files last changed by then."""
        if isinstance(since, str) and since.startswith(file_sets.PREFIX):
            return since
        try:
            if not isinstance(since, str | datetime.date):
                raise ValueError
            moment = datetime.datetime.fromisoformat(str(since)).timestamp() * 1e9
        except (ValueError, OverflowError):
            raise SpecError(
                "since must be the .version of an earlier Dataset of this folder, or a time such "
                f"as '2026-03-01T04:00Z'; got {since!r}. Only a table has numbered versions"
            ) from None
        for file in self._listed:
            if not file.modified:
                raise SpecError(f"since can't be a time, as the storage tells none for {file.url}")
        earlier = [file for file in self._listed if file.modified <= moment]
        return file_sets.to_text(file_sets.codes_of(earlier))

    def contents(self, since: Version | None, until: Version) -> Contents:
        wanted = file_sets.from_text(until)
        if len(places := self._places(wanted)) < len(wanted):
            self._listed = _rooted(self._list_again())
            places = self._places(wanted)
        if lacking := len(wanted) - len(places):
            raise SpecError(
                f"{lacking} of the {len(wanted)} files of this epoch are gone or have changed. "
                "Restore them, or start without the state and give since= a time"
            )
        first = len(file_sets.from_text(since))  # So that no two rows get the same id.
        files = (self._listed[at] for at in places)
        return Contents([dataclasses.replace(f, number=n) for n, f in enumerate(files, first)])

    def after(self, since: Version | None, until: Version) -> Version:
        return file_sets.to_text(np.concatenate([*map(file_sets.from_text, (since, until))]))

    def _places(self, wanted: UInt64s) -> list[int]:
        places: list[int] = np.flatnonzero(
            np.isin(file_sets.codes_of(self._listed), wanted)
        ).tolist()
        return places


def _rooted(files: Sequence[File]) -> list[File]:
    """With names that stay when other folders appear, and without files that are still empty."""
    return [
        dataclasses.replace(file, name=file.root_folders + file.name, root_folders="")
        for file in files
        if file.size
    ]
