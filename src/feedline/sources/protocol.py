"""What every file format provides."""

import dataclasses
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import pyarrow as pa

from feedline import _native
from feedline.core.arrow.lists import Int64s
from feedline.core.arrow.struct_fields import FieldPaths
from feedline.core.errors import DataError
from feedline.core.needs import Need
from feedline.program.expressions.bounds import Bounds
from feedline.schema import LOOSE_KEY
from feedline.sources.blocks import PIECE_BYTES, Block, Grains, Mark, Span, one_block_a_grain
from feedline.sources.conform import unified
from feedline.sources.doubts import Doubts, unrelated_by_name
from feedline.sources.rows import Rows
from feedline.sources.signatures import explained
from feedline.storage.connections import Connections
from feedline.storage.fetch import ByteRange, Fetch
from feedline.storage.files import File

T = TypeVar("T")

SpanReader = Callable[[Span], Iterator[Callable[[], Rows]]]
"""Reads a span in order and yields a task for each piece; the tasks may run in parallel.

A bad record becomes a fault of its piece. Where it can't go on, a reader raises `DataError`.
Readers can be pickled.
"""

SAMPLED_FILES = 256


@dataclass(frozen=True)
class Hasty(Generic[T]):
    """A task that has a quicker way too, in which all records are taken for sound.

    That way leaves checksums and decoding to whoever first uses the columns, so that they are a
    part of one native call. That raises `Unsound` if a record has a fault.
    """

    careful: Callable[[], T]
    quick: Callable[[], T]

    def __call__(self) -> T:
        return self.careful()


class NativePieces(Protocol):
    """The pieces of a span, as native code reads and decodes them for as long as all is well."""

    def next_batch(self) -> _native.LazyBatch | None:
        """Reads nothing yet. Beyond the end it gives None, or a batch that will have no rows."""

    def place(self, batch: Any) -> tuple[range | Int64s, Mark | None]:
        """The records of the earliest batch, once it is read, and their `Rows.end`.

        May raise `Declined`.
        """

    def rest(self) -> Span:
        """What follows the batches that have been placed."""


NativeReader = Callable[[Span], NativePieces | None]
"""Its batches have the projection's schema. Gives None for a span that it can't read."""


@dataclass(frozen=True)
class Projection:
    """What a reader is to decode."""

    schema: pa.Schema
    known: Collection[str] | None = None
    """If all columns are asked for, their names: any other would be lost, which is an error."""
    as_found: Collection[str] | None = None
    """Further features, typed piece by piece and absent where no record has them. With `known`,
    that goes for all features outside the schema."""
    raw_column: str | None = None
    """The name of one more column, which holds the serialized records."""
    declared: bool = False
    """Whether the user gave the schema."""
    fields: Mapping[str, FieldPaths] = field(default_factory=dict)
    """The columns of which the schema has only some fields."""
    skips_damage: bool = False
    """Whether rows after damage are left out. They must be the same wherever reading starts."""


class Format:
    name: str
    counted: bool = True
    """Whether metadata gives the row counts. If not, `measure` reads the whole file."""
    has_records: ClassVar[bool] = False
    """Whether rows are serialized records, which state no schema."""
    finds_features: bool = False
    """Whether it supports `Projection.as_found`."""
    reads_fields: ClassVar[bool] = False
    """Whether it supports `Projection.fields`."""
    has_bounds: ClassVar[bool] = False
    has_partitions: ClassVar[bool] = False
    """Whether its rows come with their partition values."""
    is_indexed: ClassVar[bool] = True
    """Whether a file's counts may be stored, as they depend on the file alone."""
    max_record_size: int = sys.maxsize

    @property
    def index_key(self) -> str:
        """Tells apart the settings under which a file has different grains."""
        return self.name

    def infer(
        self, files: Sequence[File], only: Collection[str] | None, lenient: bool, doubts: Doubts
    ) -> pa.Schema:
        """The files' columns. If `lenient`, files that can't be read are passed over.

        Columns that are not in `only` need not be right.
        """

        def schema_of(file: File) -> pa.Schema:
            try:
                return self.schema_of(file)
            except DataError as error:
                if not lenient:
                    raise self.explain(error, file) from None
                return pa.schema([])

        sample = spread(files, SAMPLED_FILES)
        found = zip(sample, of_each(schema_of, sample), strict=True)
        schemas = {file.url: schema for file, schema in found}
        doubts.note(unrelated_by_name({url: schema.names for url, schema in schemas.items()}))
        if only is not None:
            schemas = {url: pa.schema(f for f in schemas[url] if f.name in only) for url in schemas}
        return unified(schemas)

    def explain(self, error: DataError, file: File) -> DataError:
        """Errors about a file pass through here, in case it is sound but of another kind."""
        return explained(error, file, self.name)

    def schema_of(self, file: File) -> pa.Schema:
        raise NotImplementedError

    def settle(self, declared: pa.Field, inferred: Callable[[], pa.Schema]) -> pa.Field:
        """A declared column as it is read. Where a schema file leaves it open, the data decides."""
        if LOOSE_KEY in (declared.metadata or ()) and declared.name in inferred().names:
            return declared.with_type(inferred().field(declared.name).type)
        return declared

    def adapt(self, name: str, inferred: pa.Field | None, need: Need) -> pa.Field | None:
        """The field to decode a column as, given its use. `inferred` is None for an unseen one."""
        return inferred

    def digest(self) -> str | None:
        """A digest of content that is not in files. Files are sampled for theirs."""
        return None

    def stated_rows(self, file: File) -> int | None:
        """A file's number of rows, if that is known without opening it."""
        return None

    def measure(self, file: File) -> Grains:
        raise NotImplementedError

    def blocks(self, file: File, grains: Grains, piece_bytes: int) -> list[Block]:
        return one_block_a_grain(file, grains)

    def weighed(self, block: Block) -> Block:
        """The block with its exact `size` and its `held`, for which the file may be opened."""
        return dataclasses.replace(
            block, held=max(block.grains.sizes) if block.grains else block.size
        )

    def stored_piece_bytes(self, file: File, piece_bytes: int) -> int | None:
        """About how much of a file a piece covers. None if it must be read from its start."""
        return piece_bytes

    def bounds(self, file: File, columns: pa.Schema) -> dict[str, Bounds]:
        """The least and greatest values in each block, of the columns stored in those types."""
        raise NotImplementedError

    def whole(self, file: File, piece_bytes: int = PIECE_BYTES) -> list[Span]:
        """All of a file, without counting its rows first."""
        blocks = [Block(file, 0, None, file.size)]
        if self.counted:
            blocks = self.blocks(file, self.measure(file), piece_bytes)
        return [Span.whole(block, piece_bytes) for block in blocks]

    def notices_changes(self, file: File) -> bool:
        """Whether each read of a piece shows by itself that the file is still the same."""
        return False

    def inflation(self, file: File) -> float:
        """About how many bytes a stored byte of an uncounted file stands for."""
        return 1.0

    def ranges(self, projection: Projection, span: Span) -> list[ByteRange]:
        """The bytes that its reader is going to take from `span.fetch`."""
        return []

    def reader(self, projection: Projection) -> SpanReader:
        raise NotImplementedError

    def native_reader(self, projection: Projection) -> NativeReader | None:
        return None


def of_each(
    function: Callable[[File], T], files: Sequence[File], threads: int | None = None
) -> Iterator[T]:
    """Maps a function that reads little of a file, on many threads if the files are remote."""
    return files[0].store.map(function, files, threads) if files else iter(())


@contextmanager
def fetch_if_remote(
    file: File, ranges: Callable[[], list[ByteRange]], piece_bytes: int = PIECE_BYTES
) -> Iterator[Fetch | None]:
    """For a reader outside a pass, which has no connections to share."""
    if file.store.is_local:
        yield None
        return
    with (
        Connections() as connections,
        closing(Fetch(file, ranges, piece_bytes, connections)) as fetch,
    ):
        yield fetch


def spread(items: Sequence[T], most: int) -> Sequence[T]:
    """Evenly spaced items, with the first and the last."""
    if len(items) <= most:
        return items
    return [items[step * (len(items) - 1) // (most - 1)] for step in range(most)]


def unseen_column(name: str, path: str | None = None, record: int | None = None) -> DataError:
    return DataError(
        "the sample that the schema was inferred from doesn't have it, so it would be lost. "
        "Give a schema=, or name the columns to read with columns=",
        path=path,
        record=record,
        feature=name,
    )
