"""Comparing files by their rows, where a table's log doesn't say what a rewrite has kept."""

import dataclasses
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from feedline.core.arrow.lists import Int64s
from feedline.core.errors import SpecError
from feedline.runtime import checkpoint, ordered_map
from feedline.runtime.randomness import UInt64s
from feedline.sources.conform import conformed
from feedline.sources.protocol import Projection, fetch_if_remote
from feedline.sources.row_hashes import row_hashes
from feedline.sources.tables.format import TableFiles
from feedline.storage.files import File

MOST_ROWS = 50_000_000


def are_among(files: Sequence[File], others: Sequence[File], format: TableFiles) -> bool:
    """Whether each row of the files has an equal one of its own in the others."""
    if _stated(files, format) > _stated(others, format) > 0:
        return False
    return bool(_matched(files, others, format)[0].all())


def still_in(files: Sequence[File], others: Sequence[File], format: TableFiles) -> list[File]:
    """The files, with the rows that the others lack marked as deleted."""
    matched, records = _matched(files, others, format)
    flags = np.split(matched, np.cumsum([len(own) for own in records])[:-1])
    return [
        dataclasses.replace(
            file,
            entry=dataclasses.replace(
                file.entry, deleted=np.union1d(file.entry.deleted, own[~kept])
            ),
        )
        for file, own, kept in zip(files, records, flags, strict=True)
    ]


def _stated(files: Sequence[File], format: TableFiles) -> int:
    return sum(format.stated_rows(file) or 0 for file in files)


def _matched(
    files: Sequence[File], others: Sequence[File], format: TableFiles
) -> tuple[NDArray[np.bool_], list[Int64s]]:
    """A flag for each live row of the files, and each file's live records."""
    if (rows := _stated([*files, *others], format)) > MOST_ROWS:
        raise SpecError(
            f"a commit has rewritten files, and to tell what became of the new rows, {rows:,} rows "
            f"would have to be compared; the limit is {MOST_ROWS:,}. Read the whole table anew, "
            "or give since= the version after that commit"
        )
    found = list(ordered_map(partial(_hashed, format), [*files, *others]))
    own, theirs = (
        np.concatenate([np.empty(0, np.uint64), *(hashes for hashes, _ in some)])
        for some in (found[: len(files)], found[len(files) :])
    )
    theirs.sort()
    order = np.argsort(own, kind="stable")
    own = own[order]
    repeats = np.arange(len(own)) - np.searchsorted(own, own)
    matched = np.empty(len(own), bool)
    matched[order] = repeats < np.searchsorted(theirs, own, "right") - np.searchsorted(theirs, own)
    return matched, [records for _, records in found[: len(files)]]


def _hashed(format: TableFiles, file: File) -> tuple[UInt64s, Int64s]:
    projection = Projection(format.schema)
    hashes, records = [np.empty(0, np.uint64)], [np.empty(0, np.int64)]
    for span in format.whole(file):
        with fetch_if_remote(file, partial(format.ranges, projection, span)) as fetch:
            for piece in format.reader(projection)(dataclasses.replace(span, fetch=fetch)):
                checkpoint()
                rows = conformed(piece(), format.schema)
                for fault in rows.faults:
                    raise fault
                hashes.append(row_hashes(rows.batch))
                records.append(rows.records)
    return np.concatenate(hashes), np.concatenate(records)
