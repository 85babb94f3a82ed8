"""From what `read` is given to its source: files, a table, or a `Source`."""

import dataclasses
import os
import time
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from feedline.core.descriptions import whole_number
from feedline.core.errors import SpecError, StorageError
from feedline.core.extras import is_instance
from feedline.dataset.file_source import FileSource, Versions
from feedline.sources.arrivals import Arrivals
from feedline.sources.choosing import FormatOptions
from feedline.sources.supplied.format import contents_of, is_source
from feedline.sources.tables import finding
from feedline.sources.tfds.mixing import warn_of_mixed_splits
from feedline.storage import partitions
from feedline.storage.files import File
from feedline.storage.listing import Listing, files_in, locate, texts
from feedline.storage.stores import is_missing

_PAUSES = [0.01 * 1.5**tries for tries in range(19)]  # In seconds, 44 in all.


class When(NamedTuple):
    """What `read` was told about versions."""

    version: int | None = None
    since: Any = None
    growing: bool = False


def source_for(
    given: Any, filesystem: Any, format: str | None, hive: bool, empty: FileSource, when: When
) -> FileSource:
    """`empty` has all the settings, and no files."""
    if when.growing and when.version is not None:
        raise SpecError(
            "version= is one fixed version, so it can't be growing. Give since= instead"
        )
    if table := finding.table_of(given, filesystem, when.version):
        _check_options(
            empty, format not in (None, table.kind), "a table that is given as an object"
        )
        return _of_table(table, empty, when)
    is_arrows = is_instance(given, "pyarrow.dataset", "Dataset")
    if is_arrows or is_source(given):
        _check_options(empty, format is not None, "a Source or a pyarrow dataset")
        if when != When():
            raise SpecError("version=, since= and growing= are for tables and folders")
        if is_arrows:
            from feedline.sources.supplied.arrow_dataset import ArrowDataset

            given = ArrowDataset(given)
        return empty.holding(contents_of(given))
    paths, as_list = texts(given), not isinstance(given, str | os.PathLike)
    options = empty.options
    assert isinstance(options, FormatOptions)
    named = format or ("csv" if options.csv else options.record)
    store, patterns = locate(paths, filesystem)
    table, warned_of = finding.table_at(store, patterns, named, when.version, when != When())
    listing = partial(files_in, store, patterns, paths, hive, as_list)
    if table:
        return _of_table(table, empty, when, partial(_of_listing, listing, empty))
    if when.version is not None:
        raise SpecError("version= is for Delta, Iceberg and Lance tables, and these are files")
    listed = _while_written_to(listing) if when.growing else listing()
    for url in listed.tables.keys() - {warned_of}:
        remedy = "Give a list of its current files" if listed.tables[url] == "Hudi" else ""
        finding.warn_of_table(url, listed.tables[url], remedy or "Read that folder by itself")
    warn_of_mixed_splits(listed.files, paths)
    source = _of_listing(lambda: listed, empty)
    if when == When():
        return source
    if not (listed.files or (options.format and empty.declared)):
        raise SpecError(
            "no file has arrived yet, so the columns are unknown. Check the path, or give format= "
            "and schema="
        )
    return _of_arrivals(Arrivals(partial(_files, listing), listed.files, options), source, when)


def _check_options(empty: FileSource, has_other_format: bool, what: str) -> None:
    options = empty.options
    assert isinstance(options, FormatOptions)
    if has_other_format or options.csv or options.record:
        raise SpecError(f"format=, record= and csv= don't apply to {what}")


def _of_table(
    table: finding.Table, empty: FileSource, when: When, as_files: Any = None
) -> FileSource:
    since = None if when.since is None else whole_number("since", when.since, 0)
    is_chosen, is_plain = when.version is not None, when == When()
    versions = Versions(
        table, since, table.version, is_chosen, when.growing, as_files if is_plain else None
    )
    return dataclasses.replace(
        empty.holding(table.contents(since, table.version)), versions=versions
    )


def _of_listing(listing: Any, empty: FileSource) -> FileSource:
    files, outer_keys, _ = listing()
    keys = partitions.schema_of([file.partition for file in files], empty.declared)
    hidden = outer_keys.names.intersection([empty.row_id, empty.raw_column])
    keys = pa.schema(key for key in keys if key.name not in hidden)
    return dataclasses.replace(
        empty, files=files, listed=files, partition_schema=keys, outer_keys=outer_keys
    )


def _of_arrivals(history: Arrivals, whole: FileSource, when: When) -> FileSource:
    since = None if when.since is None else history.version_at(when.since)
    until = history.new_since(since)
    source = whole.holding(history.contents(since, until))
    versions = Versions(history, since, until, False, when.growing, None, since != when.since)
    return dataclasses.replace(source, spare=whole.with_content[:1], listed=(), versions=versions)


def _files(listing: "partial[Listing]") -> list[File]:
    return _while_written_to(listing).files


def _while_written_to(listing: "partial[Listing]") -> Listing:
    """Writers make folders vanish in the midst of a listing, and mark theirs as incomplete."""
    for pause in _PAUSES:
        try:
            return listing(True)
        except SpecError:
            time.sleep(pause)
        except StorageError as error:
            if not is_missing(error):
                raise
    return listing(True)
