"""Making the store of some groups' events, or finding it."""

import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from feedline.core.errors import DataError
from feedline.dataset.derived import DerivedFolder
from feedline.dataset.grouping import group
from feedline.dataset.histories.flattening import Flattening
from feedline.dataset.histories.store import EventStore
from feedline.dataset.running.chain import Branch
from feedline.dataset.running.scanning import ScanOf
from feedline.dataset.signature import signature
from feedline.runtime.randomness import digest

_KIND, _VERSION = "events", 1


def store_of(groups: Sequence[Branch], form: Flattening, scan: ScanOf) -> EventStore:
    """Reads the groups, unless it has done so before."""
    input = digest([signature(groups, form.groups, scan), form.on, form.time, form.columns])

    def write(folder: Path) -> None:
        with closing(scan(form.events)) as pieces:
            form.write(pieces, folder)
        if key := EventStore(folder, form).index.repeated_key():
            raise DataError(
                f"the groups are not sorted: other keys lie between the rows of {key}. Make the "
                "groups with group(by, order_by=)"
            )

    place = _beside(groups, input) or DerivedFolder.cache_of(_KIND) / input
    return EventStore(DerivedFolder(place, _KIND, _VERSION, input).made(write), form)


def _beside(groups: Sequence[Branch], input: str) -> Path | None:
    """A place in the grouping's folder: that is on the chosen disk, and is removed with it."""
    files = groups[0].source.files
    if not (files and files[0].store.is_local and files[0].path):
        return None
    folder = Path(files[0].path).parent
    is_grouping = DerivedFolder.manifest_in(folder, group.KIND).exists()
    return folder / f"_{_KIND}-{input}" if is_grouping and os.access(folder, os.W_OK) else None
