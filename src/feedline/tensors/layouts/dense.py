"""The same number of values in every row."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Annotated, Any

import pyarrow as pa
from pydantic import AfterValidator

from feedline import _native
from feedline.core.descriptions import OR_JUST_ONE, description
from feedline.core.errors import SpecError
from feedline.core.needs import Need
from feedline.program import operations
from feedline.program.frame import Frame
from feedline.program.operations import flattened
from feedline.program.values import Value, operation
from feedline.tensors.collate import checks, dtypes
from feedline.tensors.collate.checks import counted, naming
from feedline.tensors.collate.column_reader import ColumnReader
from feedline.tensors.collate.dtypes import NumPyType
from feedline.tensors.collate.plan import Gather, Gathered, OutputPlan, Outputs
from feedline.tensors.collate.views import ROWS, View
from feedline.tensors.layouts.base import (
    MOST_DIMENSIONS,
    ColumnPath,
    DType,
    Layout,
    Size,
    Values,
    path_of,
)


@description("dense")
class Dense(Layout):
    """An array of `[rows, *shape]`. Bytes come as an object array.

    >>> from feedline import to_tensors
    >>> from pyarrow import table
    >>> to_tensors(table({"age": [31, None]}), {"age": Dense(default=0)}).age.tolist()
    [31, 0]

    Args:
        shape: That of one row, which must hold exactly so many values: in one list, or in lists
            that are nested as the shape is.
        default: What a null row takes: one value, or as many as the shape holds. Without it a null
            row is an error. An empty list is not null.
    """

    column: ColumnPath | None = None
    _: KW_ONLY
    dtype: DType = None
    shape: Annotated[Sequence[Size], MOST_DIMENSIONS, OR_JUST_ONE, AfterValidator(tuple)] = ()
    default: Values = None
    cast: bool = False

    def _needs(self) -> Iterator[tuple[ColumnPath, Need]]:
        kind = dtypes.example_kind(self.dtype, self.cast)
        yield path_of(self.column), Need(math.prod(self.shape) != 1, kind)

    def _compile(self, name: str, plan: OutputPlan) -> None:
        untyped = dtypes.of_literal(self.default)
        source = ColumnReader(
            plan.schema, path_of(self.column), self.dtype, cast=self.cast, untyped=untyped
        )
        rows = FixedRows(source, self.shape, self.default, "Give the right shape=, or use Padded")
        slot = plan.add_slot(name, rows.read, 0, rows.count * source.dtype.itemsize)
        plan.declare(name)
        block = _Block(source.dtype, tuple(self.shape))
        plan.makers.setdefault((block.dtype, block.shape), block).slots[name] = slot


class FixedRows:
    """Reads each row as one item of `shape`."""

    def __init__(
        self, source: ColumnReader, shape: Sequence[int], default: Any, remedy: str
    ) -> None:
        self._source, self._remedy = source, remedy
        self.count = math.prod(shape)
        if self.count > dtypes.MOST_ITEMS:
            raise SpecError(f"the shape {list(shape)} holds over {dtypes.MOST_ITEMS} values")
        if source.depth not in (1, len(shape)):
            raise SpecError(
                f"{source.feature!r} has {source.depth} list levels. Give a shape with a size "
                "for each, or use Padded or Ragged"
            )
        self._counts = [self.count] if source.depth == 1 else shape
        self._fill = None if default is None else dtypes.literal("default", default, source.dtype)
        if self._fill is not None and len(self._fill) not in (1, self.count):
            raise SpecError(
                f"the default has {counted(len(self._fill))}. Give 1, or the shape's {self.count}"
            )

    def read(self, frame: Frame) -> Value:
        source, fill = self._source, self._fill
        is_plain = not source.lists and source.depth == self.count == 1
        rows = source.read_plain(frame) if is_plain else source.read(frame)
        with naming(source.feature):
            if fill is None:
                rows = operations.refuse_nulls(
                    rows, "the value is missing. Give the layout a default="
                )
            if is_plain:
                return rows if fill is None else operation("fill_nulls", [rows], rows.type, fill)
            for level, count in enumerate(self._counts):
                rows = checks.expect_counts(rows, level, count, self._remedy, but_nulls=not level)
            if fill is None:
                return rows
            whole = fill if len(fill) == self.count else pa.repeat(fill[0], self.count)
            return operations.fill_lists(flattened(rows), whole, also_empty=False)


@dataclass
class _Block:
    """Outputs of one dtype and shape share a buffer, since a view costs less than an array."""

    dtype: NumPyType
    shape: tuple[int, ...]
    slots: dict[str, int] = field(default_factory=dict)

    @property
    def only_wraps(self) -> bool:
        return self.dtype is not dtypes.BYTES

    def gathers(self) -> Sequence[Gather]:
        widths = [math.prod(self.shape) * self.dtype.itemsize] * len(self.slots)
        return [
            _native.BlockGather(
                list(self.slots.values()), widths, False, may_borrow=self.only_wraps
            )
        ]

    def views(self) -> Sequence[View]:
        width = math.prod(self.shape) * self.dtype.itemsize
        return [
            View(name, self.dtype, (ROWS, *self.shape), skipped_a_row=at * width)
            for at, name in enumerate(self.slots)
        ]

    def finish(self, outputs: Outputs, rows: int, *parts: Gathered) -> None:
        if isinstance(found := parts[0][0], _native.Borrowed):
            found.put(outputs, self.slots, self.dtype, (rows, *self.shape))
            return
        block = dtypes.finished(found, self.dtype, (len(self.slots), rows, *self.shape))
        outputs.update(zip(self.slots, block))  # noqa: B905 (ending an array's iterator is slow)
