"""Files, with what is known about them and how to read them."""

import dataclasses
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from feedline.core.arrow.struct_fields import WHOLE, FieldPaths, has_fields, with_fields
from feedline.core.descriptions import suggest
from feedline.core.errors import DataError, DataWarning, SpecError
from feedline.core.needs import AS_IT_IS, Wanted
from feedline.dataset.running.reading import Reading
from feedline.dataset.tolerance import Tolerance
from feedline.program.expressions.bounds import BoundsTest
from feedline.runtime import Executor
from feedline.sources import Block, File, Format, Projection, file_sets
from feedline.sources.blocks import PIECE_BYTES
from feedline.sources.choosing import FormatOptions
from feedline.sources.doubts import TABLES, Doubts
from feedline.sources.history import Contents, FileBounds, History, Version
from feedline.sources.index import Index
from feedline.sources.protocol import of_each
from feedline.sources.records.examples import for_absent
from feedline.storage import partitions

MAX_NESTING = 64


@dataclass(frozen=True)
class Versions:
    """Which rows of a `History` a source has, and which others a Loader may take in their place."""

    history: History
    since: Version | None
    until: Version
    is_chosen: bool = False
    """Whether the user asked for that `until`."""
    growing: bool = False
    as_files: "Callable[[], FileSource] | None" = None
    """Gives a table's files, as the first release read them."""
    is_since_a_time: bool = False
    """Whether `since` was given as a time, which may stand for other files on another day."""


@dataclass(frozen=True, eq=False)
class FileSource:
    """Nothing is opened until it is needed, and what has been found out is kept."""

    files: Sequence[File]
    options: FormatOptions | Format
    declared: pa.Schema | None = None
    tolerance: Tolerance = field(default_factory=Tolerance)
    row_id: str | None = None
    raw_column: str | None = None
    partition_schema: pa.Schema = field(default_factory=lambda: pa.schema([]))
    max_nesting: int = MAX_NESTING
    outer_keys: partitions.OuterKeys = partitions.OuterKeys()  # noqa: RUF009
    spare: Sequence[File] = ()
    """Files to take the schema from if pruning has left none."""
    pruned_files: int = 0
    listed: Sequence[File] = ()
    """The files of a folder before pruning."""
    file_bounds: FileBounds | None = None
    versions: Versions | None = None
    like: "FileSource | None" = None
    """The source of another version, whose format and schema this one shares."""

    def at(self, since: Version | None, until: Version) -> "FileSource":
        """The source for other versions of its data."""
        assert self.versions
        contents = self.versions.history.contents(since, until)
        return dataclasses.replace(
            self.holding(contents),
            versions=dataclasses.replace(self.versions, since=since, until=until),
            like=self.like or self,
        )

    def holding(self, contents: Contents) -> "FileSource":
        files, keys = contents.files, contents.partition_schema
        if keys is None:
            # A folder that was empty at first has only its declared schema to go by.
            found = {name for file in files for name in file.partition}
            found -= set(self.partition_schema.names)
            keys = pa.schema(
                [*self.partition_schema, *(f for f in self.declared or () if f.name in found)]
            )
            lacking = dict.fromkeys(keys.names)
            files = [dataclasses.replace(f, partition={**lacking, **f.partition}) for f in files]
        elif self.declared is not None:  # Only those in their declared types can decide a filter.
            types = dict(zip(self.declared.names, self.declared.types, strict=True))
            keys = pa.schema(key for key in keys if types.get(key.name) == key.type)
        if contents.format:
            contents.format.max_record_size = self.options.max_record_size
        return dataclasses.replace(
            self,
            files=files,
            options=contents.format or self.options,
            partition_schema=keys,
            pruned_files=0,
            file_bounds=contents.bounds,
        )

    @property
    def version(self) -> Version | None:
        if self.versions:
            return self.versions.history.after(self.versions.since, self.versions.until)
        held = [file for file in self.listed if file.size]
        return file_sets.to_text(file_sets.codes_of(held)) if self.listed else None

    @cached_property
    def format(self) -> Format:
        if isinstance(self.options, Format):
            return self.options
        if self.like:
            return self.like.format
        return self.options.format_for(self._evidence)

    @cached_property
    def index(self) -> Index:
        return Index(self.format)

    @cached_property
    def doubts(self) -> Doubts:
        if self.like:
            return self.like.doubts
        doubts = Doubts()
        if self.declared is not None:
            doubts.close(TABLES)
            doubts.asked_for(self.declared.names)
        return doubts

    @cached_property
    def with_content(self) -> list[File]:
        return [file for file in self.files if file.size]

    @property
    def is_remote(self) -> bool:
        return bool(self.files) and not self.files[0].store.is_local

    @property
    def _evidence(self) -> Sequence[File]:
        """The files that show the format and the schema."""
        return self.with_content or self.spare or (self.like._evidence if self.like else ())

    @property
    def stored_names(self) -> list[str]:
        """The names of the files' columns, or none if the files disagree about one."""
        try:
            return list(self._offered(Wanted.only(None)).names)
        except DataError:
            return []

    def partition_keys(self, wanted: Wanted) -> pa.Schema:
        """The keys that are columns. Only an outer key that is wanted has any file opened."""

        def is_column(name: str) -> bool:
            if name not in self.outer_keys.names:
                return True
            shown = self.outer_keys.shown if self.declared is None else name in self.declared.names
            is_wanted = name in wanted.needs or (shown and name in wanted)
            return is_wanted and not self._is_stored(name)

        return pa.schema(key for key in self.partition_schema if is_column(key.name))

    def _is_stored(self, name: str) -> bool:
        try:
            return name in self._inferred.names
        except DataError:  # Files may disagree about another column.
            return name in self.format.infer(self._evidence, {name}, True, Doubts()).names

    def partitions(self, keys: pa.Schema) -> pa.RecordBatch:
        """Each file's values of those keys."""
        return partitions.as_batch([file.partition for file in self.files], keys)

    @cached_property
    def padded_keys(self) -> list[str]:
        """The keys that a condition may take for text or for numbers."""
        if isinstance(self.options, Format) and self.options.has_partitions:
            return []
        every = [file.partition for file in (*self.files, *self.spare)]
        return partitions.padded_numbers(every, self.partition_schema)

    def pruned(self, keep: Sequence[bool]) -> "FileSource":
        files = [file for file, kept in zip(self.files, keep, strict=True) if kept]
        if all(keep):
            return self
        pruned = self.pruned_files + len(keep) - len(files)
        return dataclasses.replace(self, files=files, spare=self._evidence[:1], pruned_files=pruned)

    def within_bounds(self, tests: Sequence[BoundsTest]) -> "FileSource":
        """Without the files of which a table's metadata shows that they fail a test."""
        if not (self.file_bounds and self.files and tests):
            return self
        tested = set[str]().union(*(test.condition.columns for test in tests))
        fields = [one for one in self._offered(Wanted.only(None)) if one.name in tested]
        found = {one.name: self.file_bounds(self.files, one) for one in fields}
        bounds = {name: own for name, own in found.items() if own}
        possible = np.ones(len(self.files), bool)
        for test in tests:
            possible &= test.may_hold(bounds)
        return self.pruned(possible.tolist())

    def count(self) -> int:
        """For a format that is `counted`."""
        stated = {file: self.format.stated_rows(file) for file in self.with_content}
        measured = self.blocks([file for file in stated if stated[file] is None], PIECE_BYTES)
        counts = [*stated.values(), *(block.rows for blocks in measured for block in blocks)]
        return sum(filter(None, counts))

    def blocks(
        self,
        files: Sequence[File],
        piece_bytes: int,
        *,
        count: bool = False,
        threads: int | None = None,
        executor: Executor | None = None,
    ) -> list[list[Block]]:
        """Each file's blocks. With `count`, a format whose metadata has no counts is indexed."""
        if not (count or self.format.counted):
            return [[Block(file, 0, None, file.size)] for file in files]
        failed = self.index.measure(files, threads, executor)
        if failed and not self.tolerance.skips:
            file, error = next(iter(failed.items()))
            raise self.format.explain(error, file)
        # A file that can't be measured gets a block of one row, whose reader meets the fault.
        return [
            [Block(file, 0, 1, 1)]
            if file in failed
            else self.format.blocks(file, self.index.known[file], piece_bytes)
            for file in files
        ]

    def weighed(self, blocks: Sequence[Block]) -> list[Block]:
        """As `Format.weighed`. A damaged file's fault is left for its reader to meet."""
        by_file: dict[File, list[Block]] = {}
        for block in blocks:
            by_file.setdefault(block.file, []).append(block)

        def weigh(file: File) -> list[Block]:
            try:
                return list(map(self.format.weighed, by_file[file]))
            except DataError:
                return by_file[file]

        files = list(by_file)
        found = of_each(weigh, files) if self.is_remote else map(weigh, files)
        own = dict(zip(files, map(iter, found), strict=True))
        return [next(own[block.file]) for block in blocks]

    def reading(self, wanted: Wanted, tests: Sequence[BoundsTest] = ()) -> Reading:
        """Decodes the wanted columns and no others. It may pass over rows that fail a test."""
        added = self._added(wanted)
        everything = wanted.rest and self.declared is None
        if self.format.finds_features and self.declared is None and not wanted.fixed:
            as_found = wanted.optional - set(added.names)
            fields = self._stored(Wanted(wanted.needs), added) if wanted.needs else []
            known = set[str]() if everything else None
        else:
            as_found, fields = None, self._stored(wanted, added)
            known = {*self._inferred.names, *added.names} if everything else None
        raw_column = self.raw_column if self.raw_column and self.raw_column in wanted else None
        parts = self._parts(fields, wanted)
        fields = [f.with_type(with_fields(f.type, parts.get(f.name, WHOLE))) for f in fields]
        projection = Projection(
            pa.schema(fields),
            known,
            as_found,
            raw_column,
            self.declared is not None,
            parts,
            self.tolerance.skips,
        )
        added = pa.schema(field for field in added if field.name in wanted)
        self.doubts.asked_for(wanted.needs)
        self.doubts.tell(projection.schema.names)
        return Reading(self.format, projection, added, self.row_id, self.tolerance, tests)

    def _parts(self, columns: Sequence[pa.Field], wanted: Wanted) -> dict[str, FieldPaths]:
        """The columns of which only some fields are to be decoded."""
        if not self.format.reads_fields or self.declared is not None:
            return {}
        asked = ((one, wanted.needs.get(one.name, AS_IT_IS).fields) for one in columns)
        # A struct without a field stays whole, so that the error can suggest another.
        return {
            one.name: paths
            for one, paths in asked
            if paths != WHOLE and has_fields(one.type, paths)
        }

    def _added(self, wanted: Wanted) -> pa.Schema:
        """The columns that are not stored in the files."""
        if self.raw_column is not None and not self.format.has_records:
            raise SpecError(f"raw_column= needs files of records, not {self.format.name} files")
        own = {self.row_id: pa.int64(), self.raw_column: pa.large_list(pa.large_binary())}
        keys = [] if self.format.has_partitions else self.partition_keys(wanted)
        return pa.schema([*keys, *(pa.field(name, type) for name, type in own.items() if name)])

    def _stored(self, wanted: Wanted, added: pa.Schema) -> list[pa.Field]:
        """The wanted columns of the files, in the types that they will be decoded in."""
        offered = {field.name: field for field in self._offered(wanted)}
        for name in offered.keys() & {self.row_id, self.raw_column}:
            raise SpecError(
                f"the data has a column {name!r}. Give row_id= or raw_column= a new name"
            )
        fields = {name: field for name, field in offered.items() if name in wanted}
        for name, need in wanted.needs.items():
            if name in added.names:
                continue
            found = offered.get(name)
            if found is None and self.declared is None and self.format.finds_features:
                need = for_absent(name, need, offered.values(), self._is_of_sequences)
            adapted = self.format.adapt(name, found, need) if self.declared is None else found
            if found is None:
                unknown = suggest(name, [*offered, *added.names])
                if adapted is None:
                    raise SpecError(f"the data has no column {unknown}")
                warnings.warn(f"no sampled record has the feature {unknown}", DataWarning, 2)
            fields[name] = adapted
        return [field for name, field in fields.items() if name not in added.names]

    @property
    def _is_of_sequences(self) -> bool:
        """Whether feature lists were said to lie among the columns."""
        return (
            isinstance(self.options, FormatOptions)
            and self.options.record == "sequence_example"
            and self.options.sequence_column is None
        )

    def _offered(self, wanted: Wanted) -> pa.Schema:
        if self.declared is not None:
            return pa.schema(self.format.settle(f, lambda: self._inferred) for f in self.declared)
        if not (wanted.rest or wanted.needs or wanted.optional or self.row_id or self.raw_column):
            return pa.schema([])
        try:
            return self._inferred
        except DataError as error:
            # Files may disagree about a column that nobody reads.
            if error.feature is None or error.feature in wanted:
                raise
        only = {*wanted.needs, *wanted.optional}
        return self.format.infer(self._evidence, only, self.tolerance.skips, self.doubts)

    @cached_property
    def _inferred(self) -> pa.Schema:
        if self.like:
            return self.like._inferred
        schema = self.format.infer(self._evidence, None, self.tolerance.skips, self.doubts)
        for column in schema:
            if _nesting(column.type) > self.max_nesting:
                raise DataError(
                    f"its lists and structs are nested over {self.max_nesting} deep. Leave it out, "
                    "or raise max_nesting= in read",
                    feature=column.name,
                )
        return schema


def _nesting(type: pa.DataType) -> int:
    depth, level = 0, [type]
    while level := [one.field(at).type for one in level for at in range(one.num_fields)]:
        depth += 1
    return depth
