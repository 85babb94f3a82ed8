"""The ways to make a Dataset."""

import dataclasses
import datetime
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, get_args

import numpy as np

from feedline.core.choices import FormatName, MixStop, OnError, RecordKind, TableFormat
from feedline.core.descriptions import byte_size, names, one_of, whole_number
from feedline.core.docstrings import without_types
from feedline.core.errors import SpecError
from feedline.dataset.dataset import Dataset, arrow_table
from feedline.dataset.file_source import MAX_NESTING, FileSource
from feedline.dataset.locating import When, source_for
from feedline.dataset.running.chain import Branch
from feedline.dataset.tolerance import Tolerance
from feedline.sources.choosing import FormatOptions
from feedline.sources.csv import Csv
from feedline.sources.memory import Memory
from feedline.sources.records.decoding import SchemaLike, arrow_schema
from feedline.sources.records.examples import MAX_FEATURES
from feedline.sources.supplied.source import Source
from feedline.sources.tfds import open_folders
from feedline.storage.listing import Paths


@without_types
def read(
    paths: Paths | Source | Any,
    *,
    format: FormatName | TableFormat | None = None,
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
    version: int | None = None,
    since: int | str | datetime.date | None = None,
    growing: bool = False,
) -> Dataset:
    """The rows of some files, of a Delta, Iceberg or Lance table, or of a `Source`.

    Files are listed at once, sorted by name, and opened on first need. Their format and compression
    are recognised from their first bytes.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = from_arrow({"name": ["Ann"], "age": [31]}).write(f"{folder}/people", format="csv")
    ...     read(f"{folder}/people").head().to_pylist()
    [{'name': 'Ann', 'age': 31}]

    Args:
        paths: A file, folder, glob or URL, or a list of them on one file system. Or a `DeltaTable`,
            a table of pyiceberg, a Lance dataset, a `pyarrow.dataset.Dataset` or a `Source`.
        format: The format, if it is not to be recognised: `tfrecord`, `array_record`, `parquet`,
            `orc`, `ipc`, `csv`, `jsonl`, `delta`, `iceberg` or `lance`. All files have one format;
            `mix` joins several. `"parquet"` reads a table's raw files.
        record: What the records of TFRecord and ArrayRecord files are: `example`,
            `sequence_example`, `example_list` or `raw`. The last two must be asked for.
        schema: The columns and their types, as an Arrow schema, a `Schema` or a schema file. Other
            columns are not read, a missing one is null, and a value that doesn't fit is an error.
        columns: The columns to keep.
        scalars: If false, every feature of an Example is a list.
        on_error: What damage does: `"raise"`, `"skip_record"`, or `"skip_file"`, which reads each
            file through before using any of it. Skips are reported in a `DataWarning`.
        max_errors: How many places may be skipped in one pass; None for any number.
        row_id: The name of an added int64 column: the file's number times 2^40, plus the record's.
        raw_column: The name of an added column that holds each serialized record, as a list of one.
        partitioning: None makes no columns of folders such as `day=9`.
        filesystem: A file system of pyarrow or fsspec.
        csv: A `Csv`, or a mapping of its arguments.
        sequence_column: The name of a struct column for the feature lists of SequenceExamples.
        max_record_size: The size above which a record is taken for damage.
        max_features: The most features that Examples may have.
        max_nesting: How deep lists and structs may be nested.
        version: A table's version or snapshot id. By default its latest.
        since: Only the rows that were added after this `Dataset.version`, and are still there. For
            a folder it may also be a time.
        growing: Makes each epoch of a Loader the rows that have arrived since the last.
    """
    size_limit = byte_size("max_record_size", max_record_size)
    max_features = whole_number("max_features", max_features)
    max_nesting = whole_number("max_nesting", max_nesting)
    csv = None if csv is None else Csv._of(csv)
    one_of("format", format, [*get_args(FormatName), *get_args(TableFormat), None])
    of_files = None if format in get_args(TableFormat) else format
    options = FormatOptions(
        of_files, record, scalars, sequence_column, csv, size_limit, max_features
    )
    declared = None if schema is None else arrow_schema(schema)
    empty = FileSource(
        (),
        options,
        declared,
        Tolerance(on_error, max_errors),
        row_id,
        raw_column,
        max_nesting=max_nesting,
    )
    when = When(
        None if version is None else whole_number("version", version, 0),
        since,
        bool(one_of("growing", growing, [False, True])),
    )
    hive = one_of("partitioning", partitioning, ["hive", None]) == "hive"
    added = names("row_id and raw_column", [n for n in (row_id, raw_column) if n is not None])
    source = source_for(paths, filesystem, format, hive, empty, when)
    keys = source.partition_schema.names
    if len({*added, *keys}) < (row_id is not None) + (raw_column is not None) + len(keys):
        raise SpecError("row_id=, raw_column= and the partition keys must have different names")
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

    Args:
        folder: It holds `dataset_info.json`, or has exactly one such folder below it. It may be a
            list of folders with the same format and features.
        split: As in TFDS, such as `"train[:80%]+test"`. Several folders take one split, or a list
            with one for each.
        columns: The columns to keep.
        on_error: As for `read`.
        max_errors: As for `read`.
        row_id: As for `read`.
        filesystem: A file system of pyarrow or fsspec.
    """
    tolerance = Tolerance(on_error, max_errors)
    wanted = None if columns is None else names("columns", columns)
    files, format = open_folders(folder, split, wanted, filesystem)
    return Dataset([Branch(FileSource(files, format, tolerance=tolerance, row_id=row_id))])


def from_arrow(data: Any) -> Dataset:
    """The rows of a Table, a RecordBatch, a dict of columns or an Arrow stream, held in memory.

    >>> from_arrow({"age": [17, 18, 40]}).filter("age >= 18").count()
    2

    Args:
        data: Anything that `pyarrow.table` takes, or a list of RecordBatches.
    """
    format = Memory(arrow_table(data))
    return Dataset([Branch(FileSource([format.file], format))])


def mix(
    datasets: Sequence[Dataset], weights: Sequence[float] | None = None, *, stop: MixStop = "all"
) -> Dataset:
    """Datasets with the same columns, from which a Loader draws each row by weight.

    Outside a Loader, the datasets follow one another.

    >>> mix([from_arrow({"x": [1, 2]}), from_arrow({"x": [3]})], [3, 1]).count()
    3

    Args:
        datasets: The Datasets to draw from.
        weights: A number for each, in proportion to its chance. By default all are equal.
        stop: With `"all"` an epoch has every row once, so its end comes from the datasets that last
            longest. With `"first"` the weights hold throughout, and it ends when one runs out.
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
