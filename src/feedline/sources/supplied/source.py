"""The public protocol of sources."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import pyarrow as pa

from feedline.core.descriptions import whole_number
from feedline.core.errors import SpecError


@dataclass(frozen=True)
class SourceBlock:
    """A part of a `Source` that can be read alone.

    Args:
        name: Tells it from the source's other blocks, and stands for a file's path in errors.
        size: About how many bytes its rows take in memory, with all columns.
        rows: How many rows it has, if that is known without reading it.
        partition: The value of each column that is the same in all its rows. A filter on such
            columns passes over whole blocks.
    """

    name: str
    size: int
    rows: int | None = None
    partition: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (self.name and isinstance(self.name, str)):
            raise SpecError(f"a block's name must be some text; got {self.name!r}")
        object.__setattr__(self, "size", whole_number("size", self.size, 0))
        if self.rows is not None:
            object.__setattr__(self, "rows", whole_number("rows", self.rows, 0))


class Source(Protocol):
    """Rows that `read` takes in place of files. `docs/sources.md` writes a small one.

    Any object with these four members is a source. `check_source` tries whether it keeps to what
    they say, and so gets all the Loader's promises.
    """

    @property
    def schema(self) -> pa.Schema:
        """The columns."""

    @property
    def identity(self) -> str:
        """Text that changes whenever the rows do, by which a saved state knows its data."""

    def blocks(self) -> Sequence[SourceBlock]:
        """All blocks, in the same order in every process."""

    def read(self, block: SourceBlock, columns: Sequence[str]) -> Iterable[pa.RecordBatch]:
        """The rows of a block, always in the same order, in batches of any size.

        Several threads may call it at once, and each result may be advanced by several in turn.

        Args:
            block: One of those from `blocks`.
            columns: The names of the columns that the batches must have. There is at least one.
        """
