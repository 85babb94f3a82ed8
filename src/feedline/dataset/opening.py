"""The ways to make a Dataset."""

import dataclasses
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa

from feedline.core.choices import (
    FormatName,
    MixStop,
    OnError,
    RecordKind,
)
from feedline.core.descriptions import byte_size, names, one_of, whole_number
from feedline.core.errors import SpecError
from feedline.dataset.dataset import Dataset, arrow_table
from feedline.dataset.file_source import MAX_NESTING, FileSource
from feedline.dataset.running.chain import Branch
from feedline.dataset.tolerance import Tolerance
from feedline.sources.choosing import FormatOptions
from feedline.sources.csv import Csv
from feedline.sources.memory import Memory
from feedline.sources.records.decoding import SchemaLike, arrow_schema
from feedline.sources.records.examples import MAX_FEATURES
from feedline.sources.tfds import open_folders
from feedline.sources.tfds.mixing import warn_of_mixed_splits
from feedline.storage import partitions
from feedline.storage.listing import Paths, list_files, texts


def read(
    paths: Paths,
    *,
    format: FormatName | None = None,
    record: RecordKind | None = None,
    schema: SchemaLike | None = None,
    columns: str | Iterable[str] | None = None,
    scalars: bool = True,
    on_error: OnError = "raise",
    max_errors: int | None = 100,
    row_id: str | None = None,
    raw_column: str | None = None,
    partitioning: Literal["hive"] | None = "hive",
    filesystem: Any = None,
    csv: Csv | Mapping[str, Any] | None = None,
    sequence_column: str | None = None,
    max_record_size: int | str = "1GiB",
    max_features: int = MAX_FEATURES,
    max_nesting: int = MAX_NESTING,
) -> Dataset:
    """The rows of a file, folder, glob or URL, or of a list of them, with files sorted by name.

    The files are listed at once and opened on first need. Their format and compression are
    recognised from their first bytes. `docs/formats.md` describes each argument.
    """
    size_limit = byte_size("max_record_size", max_record_size)
    max_features = whole_number("max_features", max_features)
    max_nesting = whole_number("max_nesting", max_nesting)
    csv = None if csv is None else Csv._of(csv)
    options = FormatOptions(format, record, scalars, sequence_column, csv, size_limit, max_features)
    declared = None if schema is None else arrow_schema(schema)
    tolerance = Tolerance(on_error, max_errors)
    hive = one_of("partitioning", partitioning, ["hive", None]) == "hive"
    paths = paths if isinstance(paths, str | os.PathLike) else texts(paths)
    files, outer_keys = list_files(paths, filesystem, hive)
    warn_of_mixed_splits(files, texts(paths))
    keys = partitions.schema_of([file.partition for file in files], declared)
    added = [name for name in (row_id, raw_column) if name is not None]
    keys = pa.schema(key for key in keys if key.name not in outer_keys.names.intersection(added))
    if len({*names("row_id and raw_column", added), *keys.names}) < len(added) + len(keys):
        raise SpecError("row_id=, raw_column= and the partition keys must have different names")
    source = FileSource(
        files, options, declared, tolerance, row_id, raw_column, keys, max_nesting, outer_keys
    )
    data = Dataset([Branch(source)])
    return data if columns is None else data.select([*names("columns", columns), *added])


def read_tfds(
    folder: Paths,
    split: str | Sequence[str],
    *,
    columns: str | Iterable[str] | None = None,
    on_error: OnError = "raise",
    max_errors: int | None = 100,
    row_id: str | None = None,
    filesystem: Any = None,
) -> Dataset:
    """A split of a folder that TFDS has prepared, with its declared nesting, shapes and types.

    `split` is as in TFDS: `"train[:80%]+test"`. Several folders take one split, or one each.
    """
    tolerance = Tolerance(on_error, max_errors)
    wanted = None if columns is None else names("columns", columns)
    files, format = open_folders(folder, split, wanted, filesystem)
    return Dataset([Branch(FileSource(files, format, tolerance=tolerance, row_id=row_id))])


def from_arrow(data: Any) -> Dataset:
    """The rows of a Table, a RecordBatch, a dict of columns or an Arrow stream, held in memory.

    >>> from_arrow({"age": [17, 18, 40]}).filter("age >= 18").count()
    2
    """
    format = Memory(arrow_table(data))
    return Dataset([Branch(FileSource([format.file], format))])


def mix(
    datasets: Sequence[Dataset], weights: Sequence[float] | None = None, *, stop: MixStop = "all"
) -> Dataset:
    """Datasets with the same columns, from which a Loader draws each row by weight.

    With `stop="all"` an epoch has every row once, so its end comes from the datasets that last
    longest. With `"first"` the weights hold throughout, and it ends when one dataset runs out.
    Outside a Loader, the datasets follow one another.
    """
    one_of("stop", stop, get_args(MixStop))
    if not (
        isinstance(datasets, Sequence)
        and datasets
        and all(isinstance(d, Dataset) for d in datasets)
    ):
        raise SpecError(f"mix needs a list of Datasets; got {datasets!r}")
    weights = [1.0] * len(datasets) if weights is None else np.atleast_1d(weights).tolist()
    sound = all(isinstance(weight, int | float) and 0 < weight < math.inf for weight in weights)
    if not sound or len(weights) != len(datasets):
        raise SpecError(
            f"mix needs a positive weight for each of {len(datasets)} datasets; got {weights}"
        )
    if any(len(data._branches) > 1 and data._stop != stop for data in datasets):
        raise SpecError("a mix within a mix must have the same stop=")
    branches = (
        dataclasses.replace(branch, weight=float(branch.weight * weight / sum(weights)))
        for data, weight in zip(datasets, weights, strict=True)
        for branch in data._branches
    )
    return Dataset(branches, stop)
