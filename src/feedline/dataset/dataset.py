"""The Dataset: which rows, and what is done to each."""

import functools
import operator
import os
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, cast, overload

import pyarrow as pa

from feedline.core.arrow.batches import empty_batch
from feedline.core.arrow.joining import as_batch
from feedline.core.arrow.previews import preview
from feedline.core.choices import HashAlgorithm, RecordKind, WrittenFormat
from feedline.core.descriptions import (
    byte_size,
    names,
    of_type,
    one_of,
    optional_name,
    whole_number,
)
from feedline.core.durations import Duration
from feedline.core.errors import DataError, SpecError
from feedline.core.needs import Wanted
from feedline.core.patterns import all_matching, is_pattern
from feedline.dataset import writing
from feedline.dataset.grouping.group import Grouping
from feedline.dataset.histories import choosing
from feedline.dataset.histories.storing import store_of
from feedline.dataset.running import scanning
from feedline.dataset.running.chain import Branch, Chain, compile_all
from feedline.dataset.running.stages import Ending
from feedline.dataset.served import HistoryRule, Transformer
from feedline.dataset.step import Step, served_of
from feedline.dataset.steps.cache import Cache, CacheStore
from feedline.dataset.steps.compute import Compute
from feedline.dataset.steps.explode import Explode
from feedline.dataset.steps.filter import Condition, Filter
from feedline.dataset.steps.grouped import Grouped
from feedline.dataset.steps.history import LookBack
from feedline.dataset.steps.join import Join, are_sequences
from feedline.dataset.steps.map import Map, applied
from feedline.dataset.steps.redact import Redact
from feedline.dataset.steps.rename import Rename
from feedline.dataset.steps.sample import Sample
from feedline.dataset.steps.select import Select
from feedline.dataset.steps.split import Split, intervals
from feedline.program.expressions import Expression
from feedline.program.frame import Frame
from feedline.runtime import Executor
from feedline.runtime.executor import checked_executor
from feedline.schema import tagged, tags_of
from feedline.sources import Rows
from feedline.sources.records.decoding import SchemaLike, arrow_schema
from feedline.sources.writers import WRITERS
from feedline.storage.output import Output

if TYPE_CHECKING:
    from feedline.features import Features

T = TypeVar("T")
Names = str | Iterable[str]

_batch = operator.attrgetter("batch")


class Dataset:
    """Rows, described but not yet read. It is immutable, and each method returns a new one.

    Make one with `read`, `read_tfds`, `from_arrow` or `mix`.

    >>> from feedline import from_arrow
    >>> people = from_arrow({"name": ["Ann", "Bo"], "age": [31, 17]})
    >>> people.filter("age >= 18").select("name").head().to_pylist()
    [{'name': 'Ann'}]
    """

    def __init__(self, _branches: Iterable[Branch], _stop: str = "all") -> None:
        self._branches, self._stop = tuple(_branches), _stop

    def select(self, columns: Names | None = None, *, tags: Names | None = None) -> "Dataset":
        """Keeps some columns.

        >>> from feedline import from_arrow
        >>> from_arrow({"C2": [1], "C1": [2], "y": [0]}).select(["y", "C*"]).schema.names
        ['y', 'C1', 'C2']

        Args:
            columns: Names, or patterns such as `C*`, in the order that the columns are to have.
            tags: The columns that have any of these tags of the schema come after those.
        """
        if columns is None and tags is None:
            raise SpecError("select needs columns or tags")
        found = [] if tags is None else tagged(self.schema, tags)
        if tags is not None and not found:
            known = sorted({tag for field in self.schema for tag in tags_of(field)})
            remedy = f"The tags are {known}" if known else "Give read() a schema= that has tags"
            raise SpecError(f"no column has the tags {tags!r}. {remedy}")
        chosen = () if columns is None else self._matching(columns)
        return self._then(Select(names("columns", [*chosen, *found])))

    def drop(self, columns: Names) -> "Dataset":
        """Leaves some columns out, which are then not read.

        >>> from feedline import from_arrow
        >>> from_arrow({"x": [1], "note_1": ["a"], "note_2": ["b"]}).drop("note_*").schema.names
        ['x']

        Args:
            columns: Names, or patterns such as `C*`.
        """
        dropped = self._fields(self._matching(columns)).names
        return self._then(Select(tuple(name for name in self.schema.names if name not in dropped)))

    def rename(self, columns: Mapping[str, str]) -> "Dataset":
        """Gives some columns other names. They keep their places and their tags.

        >>> from feedline import from_arrow
        >>> from_arrow({"User ID": [1], "x": [2]}).rename({"User ID": "user"}).schema.names
        ['user', 'x']

        Args:
            columns: The new name for each old one.
        """
        of_type("columns", columns, Mapping, "a mapping from old names to new ones")
        old = self._fields(names("columns", list(columns)))
        names("columns", list(columns.values()))
        for name, count in Counter(columns.get(name, name) for name in self.schema.names).items():
            if count > 1:
                raise SpecError(
                    f"{count} columns would be named {name!r}. Drop or rename the other"
                )
        return self._then(Rename(dict(columns), old))

    def with_columns(self, columns: Mapping[str, str]) -> "Dataset":
        """Adds or replaces columns, each the result of an expression.

        >>> from feedline import from_arrow
        >>> ads = from_arrow({"clicks": [1, 0], "views": [4, 5]})
        >>> ads.with_columns({"rate": "clicks / views"}).head()["rate"].to_pylist()
        [0.25, 0.0]

        Args:
            columns: An expression for each name. All see the columns as they were before.
        """
        of_type("columns", columns, Mapping, "a mapping from names to expressions")
        expressions = {name: Expression(columns[name]) for name in names("columns", list(columns))}
        read = self._fields(
            sorted(set[str]().union(*(one.columns for one in expressions.values())))
        )
        return self._then(Compute(expressions, read))

    def filter(self, predicate: Any, *, columns: Names | None = None) -> "Dataset":
        """The rows for which a condition is true. A null counts as false.

        >>> from feedline import from_arrow
        >>> from_arrow({"age": [17, 40, None]}).filter("age >= 18").count()
        1

        Args:
            predicate: An expression as text, a `pyarrow.compute` expression, or a function from a
                RecordBatch to a mask.
            columns: What one of the last two reads, so that no other column is decoded for it.
        """
        return self._then(Filter(Condition.of(predicate, columns)))

    def map(
        self,
        function: Callable[[pa.RecordBatch], Any],
        *,
        columns: Names | None = None,
        schema: SchemaLike | None = None,
        keeps_rows: bool | None = None,
    ) -> "Dataset":
        """Replaces each RecordBatch by a function's result.

        >>> from feedline import from_arrow
        >>> doubled = from_arrow({"x": [1, 2]}).map(lambda rows: {"y": rows["x"].to_numpy() * 2})
        >>> doubled.head().to_pydict()
        {'y': [2, 4]}

        Args:
            function: Takes a RecordBatch, and returns a RecordBatch, a Table or a dict of columns.
                It must treat each row by itself, as batches are cut anywhere. Several threads call
                it at once.
            columns: The columns that the function gets. By default all.
            schema: That of the results. By default the function is tried on the first rows.
            keeps_rows: Whether as many rows come out as go in. If so, row counts stay known, and
                ranks need not agree at each step.
        """
        if not callable(function):
            raise SpecError(f"map needs a function; got {function!r}")
        read = None if columns is None else names("columns", columns)
        given = self if read is None else self.select(read)
        output = _SchemaTrial(function, given).schema if schema is None else arrow_schema(schema)
        return self._then(Map(function, read, output, keeps_rows))

    def transform(self, features: Transformer | dict[str, Any]) -> "Dataset":
        """Adds or replaces the columns of some `Features`, and keeps the others.

        >>> from feedline import from_arrow
        >>> from feedline.features import Number
        >>> from_arrow({"x": [None, 2]}).transform({"x": Number(fill=9)}).head()["x"].to_pylist()
        [9.0, 2.0]

        Args:
            features: Fitted `Features`, a dict of features by name, or a `TransformOutput`.
        """
        if isinstance(features, dict):
            features = Transformer._of_plain(features)
        if not isinstance(features, Transformer):
            raise SpecError(f"transform needs Features; got {features!r}. For a function, use map")
        return self._then(features._for_columns(lambda: self.schema.names)._step())

    @overload
    def split(self, by: Mapping[str, float], *, seed: int = 0) -> "dict[str, Dataset]": ...
    @overload
    def split(self, by: Sequence[float], *, seed: int = 0) -> "tuple[Dataset, ...]": ...
    @overload
    def split(
        self, by: Names | None = None, *, fractions: Mapping[str, float], seed: int = 0
    ) -> "dict[str, Dataset]": ...
    @overload
    def split(
        self, by: Names | None = None, *, fractions: Sequence[float], seed: int = 0
    ) -> "tuple[Dataset, ...]": ...
    @overload
    def split(
        self, by: Names | None, fractions: Mapping[str, float], *, seed: int = 0
    ) -> "dict[str, Dataset]": ...
    @overload
    def split(
        self, by: Names | None, fractions: Sequence[float], *, seed: int = 0
    ) -> "tuple[Dataset, ...]": ...
    def split(
        self, by: Any = None, fractions: Any = None, *, seed: int = 0
    ) -> "dict[str, Dataset] | tuple[Dataset, ...]":
        """Disjoint datasets, as a tuple, or as a dict for named fractions.

        >>> from feedline import from_arrow
        >>> rows = from_arrow({"user": [n // 10 for n in range(1000)]})
        >>> train, test = rows.split([0.8, 0.2])
        >>> train.count() + test.count(), rows.split("user", {"a": 0.5, "b": 0.5})["a"].count() % 10
        (1000, 0)

        Args:
            by: The column, or columns, of a key. Rows with equal keys go to the same part,
                whichever file they are in. Without one, each row is drawn by its place in its file.
            fractions: The share of each part. They add up to 1, and with no key may come first.
            seed: Another seed gives other parts.
        """
        if fractions is None and not isinstance(by, str):
            by, fractions = None, by
        if not isinstance(fractions, Iterable):
            raise SpecError(f"fractions must be a list or a mapping of numbers; got {fractions!r}")
        shares = list(fractions.values() if isinstance(fractions, Mapping) else fractions)
        if not (keys := () if by is None else names("by", by)) and by is not None:
            raise SpecError("split needs at least one column to hash, or by=None")
        parts = tuple(
            self._then(Split(keys, low, high, whole_number("seed", seed, None), self._count(Split)))
            for low, high in intervals(shares)
        )
        return dict(zip(fractions, parts, strict=True)) if isinstance(fractions, Mapping) else parts

    def sample(
        self, rate: float, *, where: Any = None, weight_column: str | None = None, seed: int = 0
    ) -> "Dataset":
        """Keeps a share of the rows, which are the same in every epoch.

        Args:
            rate: The share to keep.
            where: A condition, as for `filter`. Only the rows that meet it are sampled, and all
                others stay.
            weight_column: A column that gets 1 / rate in the sampled rows and 1 in the others,
                times what it held.
            seed: Another seed keeps other rows.
        """
        condition = None if where is None else Condition.of(where)
        depth, weights = self._count(Sample), optional_name("weight_column", weight_column)
        return self._then(Sample(rate, condition, weights, whole_number("seed", seed, None), depth))

    def explode(self, columns: Names, *, index_column: str | None = None) -> "Dataset":
        """One row for each element of some lists. An empty or null list gives no row.

        >>> from feedline import from_arrow
        >>> from_arrow({"user": [7], "item": [[1, 2]]}).explode("item").head().to_pydict()
        {'user': [7, 7], 'item': [1, 2]}

        Args:
            columns: The column, or columns, of lists. In each row they must be equally long.
            index_column: The name of an added column with each element's position.
        """
        if not (lists := names("columns", columns)):
            raise SpecError("explode needs at least one column")
        return self._then(Explode(lists, optional_name("index_column", index_column)))

    def join(self, table: Any, on: Names, *, along_lists: bool | None = None) -> "Dataset":
        """Adds the columns of the table's one row with the same key, or nulls if it has none.

        >>> from feedline import from_arrow
        >>> songs = {"song": [1, 2], "artist": [70, 80]}
        >>> from_arrow({"song": [[2, 9, 1]]}).join(songs, "song").head()["artist"].to_pylist()
        [[80, None, 70]]

        Args:
            table: A Dataset, Arrow data or a dict of columns. It is held in memory.
            on: The column, or columns, of the key, in the rows and in the table.
            along_lists: Whether a key that is a list adds lists, with an entry for each of its
                values. If not, it may hold at most one value, as an Example's feature does. By
                default it adds lists unless the first 100,000 rows have no longer one. Those of
                `group` and `history` always do.
        """
        one_of("along_lists", along_lists, [None, False, True])
        if not (keys := names("on", on)):
            raise SpecError("join needs at least one column to match")
        batch = as_batch(arrow_table(table))
        pa.default_memory_pool().release_unused()  # The chunks that it was joined from.
        along = _KeyTrial(self.select(keys)) if along_lists is None else along_lists
        return self._then(Join(batch, keys, along))

    def group(
        self,
        by: Names,
        *,
        order_by: Names,
        gap: Duration | None = None,
        folder: str | os.PathLike[str] | None = None,
        executor: Executor | None = None,
    ) -> "Dataset":
        """A row for each key, whose other columns are lists of its events, oldest first.

        Unlike the other steps it runs at once. It sorts on disk what memory can't hold, stores
        the result, and uses that again for as long as the input is the same.

        >>> from feedline import from_arrow
        >>> events = from_arrow({"user": [2, 1, 2], "time": [9, 5, 7], "item": [30, 10, 20]})
        >>> events.group("user", order_by="time").to_arrow().to_pydict()
        {'user': [1, 2], 'time': [[5], [7, 9]], 'item': [[10], [20, 30]]}

        Args:
            by: The column, or columns, of the key.
            order_by: The column of the time, and perhaps others that break its ties. Ties that
                remain keep the order of the files.
            gap: A pause of this length or more starts a new row, a session. For timestamps and
                dates it is a timedelta or text such as `"30min"`, and for numbers a number.
            folder: Where the result is stored. By default that is the user's cache.
            executor: A `RayExecutor` reads and sorts the rows on its cluster.
        """
        keys = names("by", by), names("order_by", order_by)
        read = functools.partial(scan, self, executor=checked_executor(executor))
        grouping = Grouping(self._branches, self.schema, read, *keys, gap, executor)
        groups = Dataset([Branch(grouping.stored(folder))])
        per_event = tuple(step for step in self._branches[0].steps if step.served is not None)
        return groups._then(Grouped(per_event)) if per_event else groups

    def history(
        self,
        groups: "Dataset",
        *,
        on: Names,
        time: str,
        length: int,
        columns: Names | None = None,
        delay: Duration = 0,
        prefix: str = "history_",
    ) -> "Dataset":
        """Adds to each row the last events of its key that are strictly earlier, oldest first.

        The groups are stored once as plain columns, which all processes of a machine map and
        share. A Loader copies a row's events only when it gathers the row's batch.

        >>> from feedline import from_arrow
        >>> events = from_arrow({"user": [1, 1, 1], "time": [5, 7, 7], "item": [10, 20, 30]})
        >>> users = events.group("user", order_by="time")
        >>> data = events.history(users, on="user", time="time", length=8)
        >>> data.head()["history_item"].to_pylist()
        [[], [10], [10]]

        Args:
            groups: What `group` gives, perhaps with further steps. A key's sessions count as one.
            on: The column, or columns, of the key, in the rows and in the groups. A key that the
                groups lack has an empty history.
            time: The column of the time: one in each row, and a sorted list in the groups.
            length: The most events that a row gets.
            columns: The lists of the groups to add. By default all.
            delay: How long an event takes to become known. Only those earlier than the row's time
                less this count. It is given as `gap` is for `group`.
            prefix: What the added columns' names start with.
        """
        of_type("groups", groups, Dataset, "a Dataset, such as group() gives")
        of_type("prefix", prefix, str, "text")
        length = whole_number("length", length, 1, 2**62)
        of_type("time", time, str, "a name")
        chosen = None if columns is None else names("columns", columns)
        form = choosing.flattening_of(groups.schema, names("on", on), time, chosen)
        lag = choosing.checked_delay(delay, self.schema, form)
        read = groups.select(form.groups.names)
        store = store_of(read._branches, form, functools.partial(scan, read))
        own = groups._branches[0].steps
        per_event = next((step.per_event for step in own if isinstance(step, Grouped)), ())
        rule = HistoryRule(
            prefix,
            time,
            length,
            lag,
            form.event,
            form.columns,
            served_of(per_event),
            served_of(own),
        )
        return self._then(LookBack(store, rule, tuple(form.columns), own))

    def redact(
        self, columns: Names, *, algorithm: HashAlgorithm = "sha256", key: str | bytes | None = None
    ) -> "Dataset":
        """Replaces each value by its digest in hexadecimal. Nulls and lists stay.

        Args:
            columns: Names, or patterns such as `C*`.
            algorithm: `"md5"`, `"sha256"` or `"sha512"`.
            key: A secret, which makes the digest an HMAC. Without one, whoever can guess a value
                can confirm it, so the result is not anonymous.
        """
        return self._then(Redact.of(self._matching(columns), algorithm, key))

    def cache(self, limit: int | str) -> "Dataset":
        """Keeps the rows in memory as they are at this point. Each process has its own cache.

        Args:
            limit: The most bytes to keep, as a number or as text such as `"2GiB"`. Rows that don't
                fit are read again.
        """
        store = CacheStore(byte_size("limit", limit))
        cached = (branch.then(Cache(store, at)) for at, branch in enumerate(self._branches))
        return Dataset(cached, self._stop)

    @property
    def schema(self) -> pa.Schema:
        """The Arrow schema, with tags in its fields' metadata."""
        return self._all_columns[0].schema

    @property
    def features(self) -> "Features | None":
        """What `transform` was last given, or None.

        They know of a `history`, and of what the steps before them do to their inputs, for
        `layout`, `request`, `save` and `export`.
        """
        steps = self._branches[0].steps
        last = next((step.features for step in reversed(steps) if step.features is not None), None)
        return cast("Features | None", last and last._among(served_of(steps)))

    @property
    def version(self) -> int | str | None:
        """What was read, for a later `read(since=)`.

        It is a table's version or snapshot id, and for a folder a text that stands for its files.
        A mix, a `Source` and data in memory have none.
        """
        return self._branches[0].source.version if len(self._branches) == 1 else None

    def count(self) -> int:
        """The number of rows. Where metadata can't tell, this reads the data."""
        if all(b.keeps_rows and b.source.format.counted for b in self._branches):
            return sum(branch.source.count() for branch in self._branches)
        return sum(scan(self, len, columns=[]))

    def head(self, n: int = 10) -> pa.Table:
        """The first rows, as a Table.

        Args:
            n: The most rows to give.
        """
        n = whole_number("n", n, 0)
        taken = []
        with closing(self._batches()) as batches:
            while n and (batch := next(batches, None)) is not None:
                taken.append(batch.slice(0, min(n, len(batch))))
                n -= taken[-1].num_rows
        return pa.Table.from_batches(taken, self.schema)

    def to_arrow(self) -> pa.Table:
        """All rows, in memory."""
        return pa.Table.from_batches(list(self._batches()), self.schema)

    def to_pandas(self) -> Any:
        """All rows, as a DataFrame. It needs pandas."""
        return self.to_arrow().to_pandas()

    def write(
        self,
        folder: str | os.PathLike[str],
        *,
        format: WrittenFormat,
        compression: str | None = None,
        record: RecordKind | None = None,
        file_size: int | str = "256MiB",
        overwrite: bool = False,
        filesystem: Any = None,
        threads: int | None = None,
        executor: Executor | None = None,
        shuffle: bool = False,
        seed: int = 0,
        verbatim: bool = False,
    ) -> list[str]:
        """Writes the rows to a new folder, which appears whole or not at all. Returns the paths.

        >>> import tempfile
        >>> from feedline import from_arrow
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     paths = from_arrow({"x": [1, 2]}).write(f"{folder}/out", format="parquet")
        >>> [os.path.basename(path) for path in paths]
        ['part-00000.parquet']

        Args:
            folder: A path or a URL.
            format: `"tfrecord"`, `"array_record"`, `"parquet"`, `"ipc"` or `"csv"`.
            compression: For TFRecord `none`, `gzip` or `zlib`. For ArrayRecord `zstd`, `none`,
                `snappy` or `brotli`. For Parquet `snappy`, `none`, `zstd`, `gzip`, `lz4` or
                `brotli`. For IPC `none`, `lz4` or `zstd`. For CSV `none`, `gzip` or `zstd`. The
                first of each is the default.
            record: `"raw"` writes a single binary column as the records themselves.
            file_size: A file ends with the piece that takes it past this size, before compression.
            overwrite: Whether to replace an earlier output. A folder that holds any other file is
                always refused.
            filesystem: A file system of pyarrow or fsspec.
            threads: How many threads read, transform and encode the rows, and compress TFRecord and
                CSV. The calling process writes all files, and compresses the other formats.
            executor: A `RayExecutor` does the work of those threads on its cluster.
            shuffle: Writes all rows in a random order. Beyond 128 MiB they pass, uncompressed,
                through the folder that `TMPDIR` names.
            seed: With the number of rows, it decides that order.
            verbatim: For CSV: writes text as it is. Otherwise text that a spreadsheet would take
                for a formula gets an apostrophe before it, which `read` takes off.
        """
        size, output = byte_size("file_size", file_size), Output(folder, filesystem, overwrite)
        settings = (compression, record, one_of("verbatim", verbatim, [False, True]))
        writer = WRITERS[one_of("format", format, WRITERS)](self.schema, *settings)
        encode = functools.partial(writing.encode, writer)
        read = functools.partial(scan, self, threads=threads, executor=executor)
        seed, shuffles = whole_number("seed", seed, None), one_of("shuffle", shuffle, [False, True])
        pieces = writing.shuffled(read, writer, seed, threads) if shuffles else read(encode)
        with closing(pieces):
            return writing.write(pieces, writer, output, size)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        reader = pa.RecordBatchReader.from_batches(self.schema, self._batches())
        return reader.__arrow_c_stream__(requested_schema)

    def __repr__(self) -> str:
        files = sum(len(branch.source.files) for branch in self._branches)
        steps = "".join(f", {type(step).__name__.lower()}" for step in self._branches[0].steps)
        return f"<feedline.Dataset: {files} file(s){steps}>"

    def __str__(self) -> str:
        return f"{self!r}\n{preview(self.head(5)).text}"

    def _repr_html_(self) -> str:
        return preview(self.head(5)).html(repr(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self._branches, self._stop)

    def _then(self, step: Step) -> "Dataset":
        return Dataset((branch.then(step) for branch in self._branches), self._stop)

    def _matching(self, columns: Names) -> tuple[str, ...]:
        """The files are opened only for a pattern."""
        given = names("columns", columns)
        return (
            tuple(all_matching(given, self.schema.names)) if any(map(is_pattern, given)) else given
        )

    def _fields(self, columns: Iterable[str]) -> pa.Schema:
        return pa.schema(map(Frame.of(self.schema).field, columns))

    def _count(self, kind: type[Step]) -> int:
        return max(sum(isinstance(step, kind) for step in b.steps) for b in self._branches)

    @functools.cached_property
    def _all_columns(self) -> list[Chain]:
        return compile_all(self._branches, Wanted.only(None))

    def _batches(self) -> Generator[pa.RecordBatch, None, None]:
        return scanning.Scan(_batch).values(self._branches, self._all_columns)


def scan(
    data: Dataset,
    function: Callable[[Rows], T] | Ending[T],
    *,
    merge: Callable[[T, T], T] | None = None,
    columns: Iterable[str] | Wanted | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
    open_schema: bool = False,
) -> Generator[T, None, None]:
    """`function` of each piece that has rows, in file order, computed in parallel.

    With `merge`, there is one result for each block, which lets a cluster work on many at once.
    With `open_schema`, Examples whose schema is not declared are decoded with whatever features
    each piece has, all as lists, and `columns` need not exist.
    """
    wanted = columns if isinstance(columns, Wanted) else Wanted.only(columns)
    if open_schema:
        wanted = Wanted(rest=wanted.rest, optional=frozenset(wanted.needs), fixed=False)
    chains = compile_all(data._branches, wanted)
    return scanning.Scan(function, merge, threads, executor).values(data._branches, chains)


def arrow_table(data: Any) -> pa.Table:
    """A Table from a Dataset, or from anything that `pyarrow.table` takes."""
    if isinstance(data, Dataset):
        return data.to_arrow()
    try:
        if isinstance(data, list | tuple) and data and isinstance(data[0], pa.RecordBatch):
            return pa.Table.from_batches(data)
        return data if isinstance(data, pa.Table) else pa.table(data)
    except (TypeError, ValueError, OverflowError, pa.ArrowException) as error:
        raise SpecError(f"expected Arrow data or a dict of columns: {error}") from None


@dataclass
class _SchemaTrial:
    """Finds the schema of a function's results, on first need, by calling it."""

    function: Callable[[pa.RecordBatch], Any]
    given: Dataset
    found: pa.Schema | None = None

    def schema(self) -> pa.Schema:
        if self.found is None:
            with closing(self.given._batches()) as batches:
                batch = next(batches, empty_batch(self.given.schema))
            self.found = applied(self.function, batch).schema
        return self.found


@dataclass
class _KeyTrial:
    """Finds out, on first need, whether a join goes along lists."""

    keys: Dataset
    found: bool | None = None

    def __call__(self) -> bool:
        if self.found is None:
            try:
                with closing(self.keys._batches()) as batches:
                    self.found = are_sequences(self.keys.schema, batches)
            except DataError:  # The rows before it still go out, and then it is raised again.
                return False
        return self.found
