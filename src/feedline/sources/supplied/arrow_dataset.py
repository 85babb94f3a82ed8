"""A `pyarrow.dataset.Dataset` as a source, read by Arrow with its own options."""

import os
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds

from feedline.core.arrow.digests import digest_of
from feedline.runtime import ordered_map
from feedline.runtime.randomness import digest
from feedline.sources.supplied.source import SourceBlock
from feedline.storage.connections import MOST_CONNECTIONS

_SCANNING = {"batch_size": 8192, "batch_readahead": 1, "fragment_readahead": 1}


class ArrowDataset:
    """A block is a Parquet row group, or else a fragment."""

    def __init__(self, dataset: ds.Dataset) -> None:
        self.schema = dataset.schema
        # Arrow gives no fragments of a filtered dataset, and has no public way to its filter.
        self._filter = dataset._scan_options.get("filter")
        unfiltered = dataset if self._filter is None else _unfiltered(dataset)
        fragments = list(unfiltered.get_fragments(self._filter))
        paths = [getattr(fragment, "path", "") for fragment in fragments]
        folder = posixpath.dirname(os.path.commonprefix(paths))  # noqa: RUF071
        self._blocks: list[SourceBlock] = []
        self._fragments: dict[str, ds.Fragment] = {}
        marks = [str(self._filter)]
        found = ordered_map(_parts_of, fragments, threads=min(len(paths) + 1, MOST_CONNECTIONS))
        for path, parts in zip(paths, found, strict=True):
            for fragment, size, rows, mark in parts:
                name = f"{path.removeprefix(folder).lstrip('/')}#{len(self._blocks)}"
                keys = ds.get_partition_keys(fragment.partition_expression)
                self._blocks.append(
                    SourceBlock(name, size, rows if self._filter is None else None, keys)
                )
                self._fragments[name] = fragment
                marks.append(mark)
        self.identity = digest(marks)

    def blocks(self) -> Sequence[SourceBlock]:
        return self._blocks

    def read(self, block: SourceBlock, columns: Sequence[str]) -> Iterable[pa.RecordBatch]:
        batches: Iterator[pa.RecordBatch] = self._fragments[block.name].to_batches(
            self.schema, columns=list(columns), filter=self._filter, use_threads=False, **_SCANNING
        )
        return batches


def _unfiltered(dataset: ds.Dataset) -> ds.Dataset:
    plain = dataset.filter(ds.scalar(True))  # A copy, which has options of its own.
    plain._scan_options = {}
    return plain


def _parts_of(fragment: ds.Fragment) -> list[tuple[Any, int, int | None, str]]:
    """Each with its size, its rows, and a sign of its content."""
    if isinstance(fragment, ds.ParquetFileFragment):
        width = len(fragment.physical_schema)
        return [
            (
                fragment.subset(row_group_ids=[group.id]),
                max(group.total_byte_size, 8 * width * group.num_rows),
                group.num_rows,
                f"{group.id} {group.num_rows} {group.total_byte_size} {_ends_of(fragment, at)}",
            )
            for at, group in enumerate(fragment.row_groups)
        ]
    if isinstance(fragment, ds.FileFragment):
        with fragment.open() as file:
            return [(fragment, file.size(), None, _ends_of(fragment, 0))]
    table = fragment.to_table()  # It is in memory already.
    return [(fragment, table.nbytes, len(table), digest_of(table.slice(0, 1024).columns))]


def _ends_of(fragment: ds.FileFragment, part: int) -> str:
    """A digest of the file's first and last bytes, for its first part."""
    if part:
        return ""
    with fragment.open() as file:
        size = file.size()
        ends = (file.read_at(min(size, 4096), at) for at in (0, max(size - 4096, 0)))
        return digest([end.hex() for end in ends])
