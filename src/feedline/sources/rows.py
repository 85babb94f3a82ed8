"""Decoded rows that know where they came from."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from feedline import _native
from feedline.core.arrow.batches import take
from feedline.core.arrow.lists import Int64s
from feedline.core.arrow.native_batches import AnyBatch, to_arrow
from feedline.core.errors import DataError, relocated
from feedline.runtime import randomness
from feedline.sources.blocks import Mark
from feedline.sources.doubts import Doubt
from feedline.storage.files import File


@dataclass(frozen=True)
class Rows:
    """One piece of a file. The arrays have an entry for each row of the batch."""

    held: AnyBatch
    file: File
    records: Int64s
    offsets: Int64s | None = None
    elements: randomness.UInt64s | None = None
    """Tells apart the rows that came from one record."""
    exact: bool = True
    """False once a step has made it unknown which record each row came from."""
    faults: Sequence[DataError] = ()
    """Why records of this piece were left out, in their order."""
    end: Mark | None = None
    """Where the next piece of an uncounted block starts, if one may follow."""
    doubts: Sequence[Doubt] = ()

    @property
    def batch(self) -> pa.RecordBatch:
        return to_arrow(self.held)

    def __len__(self) -> int:
        return len(self.records)

    @property
    def path(self) -> str | None:
        return self.file.url or None

    def identities(self, short_names: bool = False) -> randomness.UInt64s:
        """64 random bits for each row, the same on any rank, in any epoch and after a resume."""
        name = self.file.name if short_names else self.file.root_folders + self.file.name
        bits = randomness.mixed(self.records, randomness.key(name))
        return bits if self.elements is None else randomness.mixed(self.elements, bits)

    def before_fault(self) -> int:
        """How many rows are known to come before the first fault."""
        if not self.faults:
            return len(self)
        return int(np.searchsorted(self.records, self.faults[0].record or 0)) if self.exact else 0

    def holding(self, batch: AnyBatch) -> "Rows":
        """The same rows with other columns."""
        places = self.file, self.records, self.offsets, self.elements, self.exact
        return Rows(batch, *places, self.faults, self.end, self.doubts)

    def take(self, rows: Int64s) -> "Rows":
        return self.derived(take(self.batch, rows), rows)

    def where(self, mask: NDArray[np.bool_]) -> "Rows":
        return self if mask.all() else self.take(np.flatnonzero(mask))

    def derived(self, batch: AnyBatch, parents: Int64s) -> "Rows":
        """New rows, each of which came from the row at that position in `parents`."""
        return dataclasses.replace(
            self,
            held=batch,
            records=_native.picked(self.records, parents),
            offsets=None if self.offsets is None else _native.picked(self.offsets, parents),
            elements=None if self.elements is None else self.elements[parents],
        )

    def without(self, faults: Sequence[DataError]) -> "Rows":
        """Leaves out the rows of some errors, whose records count in the batch."""
        by_row = {fault.record or 0: fault for fault in faults}
        kept = self.take(np.delete(np.arange(len(self)), list(by_row)))
        found = [*self.faults, *map(self.locate, by_row.values())]
        return dataclasses.replace(kept, faults=sorted(found, key=lambda fault: fault.record or 0))

    def locate(self, error: DataError) -> DataError:
        """Turns an error's row in the batch into a place in the file."""
        row = error.record
        if error.path is not None:
            return error
        if row is None or not self.exact or not 0 <= row < len(self):
            return relocated(error, path=self.path, record=None)
        offset = None if self.offsets is None else int(self.offsets[row])
        return relocated(error, path=self.path, record=int(self.records[row]), offset=offset)
