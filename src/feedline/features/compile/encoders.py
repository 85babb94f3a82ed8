"""The last stage of every feature, which is native: values to ids or to float32 numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline import _native
from feedline.core.arrow.exported import AnyBatch, Exported, capsules, imported
from feedline.core.arrow.lists import decoded_type, innermost, is_list
from feedline.core.arrow.texts import BYTES, is_text, plain
from feedline.core.errors import DataError
from feedline.features.compile.cells import Cells, shown
from feedline.features.compile.entries import in_cells
from feedline.program.expressions import Expression

ID_RULES = {"fingerprint64": 0, "torcheasyrec": 1, "modulo": 2, "range": 3, "whole": 4}

Shape = int | None
"""The values in each row of an output: None for lists of any length, and 0 for plain values."""

_INTEGERS = {pa.int32(), pa.int64()}
_ID_TYPES = {
    *_INTEGERS,
    pa.uint64(),
    pa.float64(),
    pa.string(),
    pa.large_string(),
    pa.binary(),
    BYTES,
}
_NUMBER_TYPES = {*_INTEGERS, pa.float32(), pa.float64()}


def _leaf(type: pa.DataType) -> pa.DataType:
    return type.value_type if pa.types.is_list(type) or pa.types.is_large_list(type) else type


def _lists(cells: Cells, column: pa.Array) -> pa.Array:
    """The cells as lists that are null where the column is null or holds an empty text."""
    if not is_list(column.type):
        return cells.column()
    mask = column.is_null() if column.null_count else None
    return pa.LargeListArray.from_arrays(cells.splits, cells.values, mask=mask)


class Encoder:
    """A native encoder, and what Python knows about it."""

    native: _native.IdEncoder | _native.NumberEncoder
    value_type: pa.DataType

    def accepts(self, type: pa.DataType) -> bool:
        """Whether the native code reads such a column as it is."""
        raise NotImplementedError

    def prepared(self, column: pa.Array) -> pa.Array:
        """The column in a type that it accepts."""
        raise NotImplementedError

    def shape(self, type: pa.DataType) -> Shape:
        raise NotImplementedError

    def explain(self, cause: str, found: bytes, shape: Shape) -> str:
        raise NotImplementedError

    def __call__(self, column: pa.Array) -> pa.Array:
        shape = self.shape(column.type)
        if not self.accepts(column.type):
            column = self.prepared(plain(column))
        jobs = Jobs([Job("", self, 0, 0, shape)])
        batch = pa.RecordBatch.from_arrays([column], [""])
        return imported(jobs.run([batch], len(column))).column(0)


@dataclass(frozen=True)
class Ids(Encoder):
    native: _native.IdEncoder
    table_size: int
    single: bool | None
    """Whether a row gives its first id only. None leaves it to the column's type."""
    splits: bool
    undivided: "Ids | None" = None
    """Takes bytes of a fixed size, such as UUIDs, in which the separator is a byte like others."""
    value_type = pa.int64()

    def __call__(self, column: pa.Array) -> pa.Array:
        if self.undivided and pa.types.is_fixed_size_binary(innermost(column.type)):
            return self.undivided(column)
        return super().__call__(column)

    def accepts(self, type: pa.DataType) -> bool:
        return _leaf(type) in _ID_TYPES

    def prepared(self, column: pa.Array) -> pa.Array:
        if is_list(column.type):
            return _lists(Cells.of(column).ids(), column)
        return Cells(np.arange(len(column) + 1), column).ids().values

    def shape(self, type: pa.DataType) -> Shape:
        single = self.single
        if single is None:
            single = not (is_list(type) or (self.splits and is_text(decoded_type(type))))
        return 0 if single else None

    def explain(self, cause: str, found: bytes, shape: Shape) -> str:
        if cause == "out_of_range":
            return (
                f"expected an id from 0 to {self.table_size - 1}, found {found.decode()}. "
                "Give more buckets, an out_of_range= id, or hash_buckets="
            )
        if cause == "not_hex":
            return f"expected up to 16 hexadecimal digits, found {shown(found)}"
        return f"expected an integer, found {shown(found)}"


@dataclass(frozen=True)
class Numbers(Encoder):
    native: _native.NumberEncoder
    value_type: pa.DataType
    value_dim: int | None
    separator: str | None
    fill: float | None = None
    clip: tuple[float, float] = (-np.inf, np.inf)
    expression: Expression | None = None
    """A normalizer that the native code lacks. Filling and clipping are then done here too."""

    def accepts(self, type: pa.DataType) -> bool:
        return _leaf(type) in _NUMBER_TYPES and not self.expression

    def prepared(self, column: pa.Array) -> pa.Array:
        if not self.expression:
            return _lists(Cells.of(column, self.separator).numbers(), column)
        cells = self.filled(column)
        try:
            results = self.expression(pa.record_batch({"x": cells.values}))
        except DataError as error:
            raise in_cells(error, cells.owners) from None
        results = pc.if_else(cells.values.is_valid(), cells.holding(results).numbers().values, None)
        return pa.LargeListArray.from_arrays(cells.splits, results)

    def filled(self, column: pa.Array) -> Cells:
        """The float64 numbers as the normalizer gets them. Those that it doesn't get are null."""
        column = plain(column)
        cells, shape = Cells.of(column, self.separator).numbers(), self.shape(column.type)
        missing = np.asarray(column.is_null()) if shape is None else cells.lengths == 0
        missing = missing if is_list(column.type) else cells.lengths == 0
        numbers = cells.values
        if missing.any():
            lengths = np.where(missing, shape or 1, cells.lengths)
            holes = np.repeat(missing, lengths)
            numbers = numbers.take(pa.array(np.cumsum(~holes) - 1, mask=holes))
            cells = Cells(np.append(0, np.cumsum(lengths)), numbers)
        found, holes = np.asarray(numbers), np.asarray(numbers.is_null())
        if self.fill is not None:
            found, holes = np.where(np.isnan(found), self.fill, found), np.zeros_like(holes)
        return cells.holding(pa.array(np.clip(found, *self.clip), mask=holes))

    def shape(self, type: pa.DataType) -> Shape:
        if self.value_dim is None:
            return getattr(decoded_type(type), "list_size", None) if is_list(type) else 0
        return {0: None, 1: 0}.get(self.value_dim, self.value_dim)

    def explain(self, cause: str, found: bytes, shape: Shape) -> str:
        if cause == "missing":
            return "the value is missing. Give the feature an encoded_default="
        if cause == "overflow":
            return "the result is too large for float32. Give the feature a normalizer or clip="
        expected = f"{shape} values" if shape and shape > 1 else "1 value"
        return f"expected {expected}, found {found.decode()}. Give the right value_dim="


@dataclass(frozen=True)
class Job:
    """Makes the column `name` from a column of one of some batches."""

    name: str
    encoder: Encoder
    batch: int
    column: int
    shape: Shape

    @property
    def type(self) -> pa.DataType:
        value = self.encoder.value_type
        if self.shape is None:
            return pa.large_list(value)
        return pa.list_(value, self.shape) if self.shape else value


class Jobs:
    """Many features in one native call, with no Python for each."""

    def __init__(self, jobs: Sequence[Job], schema: pa.Schema | None = None) -> None:
        self._jobs = jobs
        self._native = _native.EncodingJobs()
        for job in jobs:
            self._native.add(job.encoder.native, job.batch, job.column, job.shape)
        self.schema = schema or pa.schema([(job.name, job.type) for job in jobs])

    def run(self, batches: Sequence[AnyBatch], rows: int) -> Exported:
        """A batch of one row is encoded once, and repeated."""
        result = self._native.run(list(map(capsules, batches)), rows)
        if isinstance(result, tuple):
            index, row, cause, found = result
            job = self._jobs[index]
            reason = job.encoder.explain(cause, found, job.shape)
            raise DataError(reason, record=row, feature=job.name or None)
        return Exported(self.schema, rows, result)


def _whole_hashes() -> Ids:
    native = _native.IdEncoder(None, ID_RULES["whole"], 0, 1, None, False, b"", True, None, [])
    return Ids(native, 0, True, False)


fingerprints = _whole_hashes()
"""Maps text to all 64 bits of its Fingerprint64, as int64."""
