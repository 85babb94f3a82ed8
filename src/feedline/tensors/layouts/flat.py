"""A column as plain arrays of values and of lengths."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY

import numpy as np
import pyarrow as pa

from feedline import _native
from feedline.core.descriptions import description
from feedline.core.errors import SpecError
from feedline.core.needs import Need
from feedline.program.frame import Frame
from feedline.program.operations import flattened
from feedline.program.values import Value
from feedline.tensors.collate import checks, dtypes
from feedline.tensors.collate.checks import naming
from feedline.tensors.collate.column_reader import ColumnReader
from feedline.tensors.collate.plan import Gather, Gathered, OutputPlan, Outputs
from feedline.tensors.collate.views import REST, Change, View
from feedline.tensors.layouts.base import ColumnPath, DType, Layout, PositiveSize, path_of
from feedline.tensors.layouts.stacked import Stacked


@description("flat")
class Flat(Layout):
    """The outputs `<name>.values`, with all rows joined, and int32 `<name>.lengths`.

    Of a list of lists, `lengths` counts each row's steps, and `<name>.key_lengths` each step's
    values.

    >>> from feedline import to_tensors
    >>> from pyarrow import table
    >>> batch = to_tensors(table({"seen": [[4, 5], [9]]}), {"seen": Flat()})
    >>> batch["seen.values"].tolist(), batch["seen.lengths"].tolist()
    ([4, 5, 9], [2, 1])

    Args:
        width: Makes the values vectors of this length, as `[steps, width]`.
        weights: A column with a number for each value, which gives the float32 `<name>.weights`.
        dense: Gives only the values, as a float32 matrix with a row for each row.
    """

    column: ColumnPath | None = None
    _: KW_ONLY
    dtype: DType = None
    width: PositiveSize | None = None
    weights: ColumnPath | None = None
    dense: bool = False
    cast: bool = False

    def __post_init__(self) -> None:
        if self.dense and (self.weights or self.dtype):
            raise ValueError("dense values are float32 and have no weights")

    def _needs(self) -> Iterator[tuple[ColumnPath, Need]]:
        as_list = not self.dense or (self.width or 1) > 1
        kind = dtypes.example_kind(self.dtype, self.cast)
        steps = False if self.dense or self.width else None
        yield path_of(self.column), Need(as_list, kind, steps=steps)
        if self.weights:
            yield self.weights, Need(True, pa.float32())

    def _compile(self, name: str, plan: OutputPlan) -> None:
        if self.dense:
            widths = {name: self.width} if self.width else None
            Stacked({name: path_of(self.column)}, widths=widths)._compile(f"{name}.values", plan)
        else:
            _Maker(self, name, plan)


class _Maker:
    def __init__(self, layout: Flat, name: str, plan: OutputPlan) -> None:
        self._name, self._width = name, layout.width
        self._source = source = ColumnReader(
            plan.schema, path_of(layout.column), layout.dtype, cast=layout.cast
        )
        source.deepen(1 + source.has_steps)
        depth = 1 if layout.width else source.depth
        if depth > 2:
            raise SpecError(f"{source.feature!r} has {depth} list levels. Use Ragged")
        self._lengths = [f"{name}.lengths", f"{name}.key_lengths"][:depth]
        plan.add_output(f"{name}.values", self)
        for output in self._lengths:
            plan.declare(output)
        item = (layout.width or 1) * source.dtype.itemsize
        slot = plan.add_slot(name, self._read, depth, item)
        self._gathers = [_native.JaggedGather(slot, depth, item, False)]
        if layout.weights:
            kinds = ["numbers", "integers", "floats"]
            path = path_of(layout.weights)
            self._weights = ColumnReader.of_kinds(
                plan.schema, path, "float32", kinds, "Parse it first"
            )
            plan.declare(f"{name}.weights")
            self._gathers.append(
                _native.JaggedGather(plan.add_slot(name, self._read_weights, 1, 4), 1, 4, False)
            )

    def _read(self, frame: Frame) -> Value:
        source, lists = self._source, self._source.read(frame)
        if self._width is None:
            return lists
        with naming(source.feature):
            if source.depth > 1:
                remedy = "Give the right width="
                lists = checks.expect_counts(lists, source.depth - 1, self._width, remedy)
            return checks.strided(flattened(lists), 0, [self._width])

    def _read_weights(self, frame: Frame) -> Value:
        items = self._read(frame) if self._width else flattened(self._read(frame))
        weights = flattened(self._weights.read(frame))
        with naming(self._weights.feature):
            return checks.expect_lists_of(weights, items, self._source.feature, 1)

    @property
    def only_wraps(self) -> bool:
        return False

    def gathers(self) -> Sequence[Gather]:
        return self._gathers

    def views(self) -> Sequence[View]:
        shape = (REST, self._width) if self._width else (REST,)
        views = [View(f"{self._name}.values", self._source.dtype, shape)]
        for at, name in enumerate(self._lengths):
            views.append(View(name, dtypes.INT32, (REST,), 1 + at, change=Change.LENGTHS))
        if len(self._gathers) > 1:
            views.append(View(f"{self._name}.weights", dtypes.FLOAT32, (REST,), gather=1))
        return views

    def finish(self, outputs: Outputs, rows: int, *parts: Gathered) -> None:
        items, *levels, _ = parts[0]
        shape = (-1, self._width) if self._width else (-1,)
        outputs[f"{self._name}.values"] = dtypes.finished(items, self._source.dtype, shape)
        for name, splits in zip(self._lengths, levels, strict=True):
            outputs[name] = np.diff(splits.view(np.int64)).astype(np.int32)
        if len(parts) > 1:
            outputs[f"{self._name}.weights"] = parts[1][0].view(np.float32)
