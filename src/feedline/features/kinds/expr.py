"""A formula over columns."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY
from functools import cached_property

import numpy as np
import pyarrow as pa

from feedline.core.arrow.lists import is_list
from feedline.core.arrow.texts import is_text, plain
from feedline.core.descriptions import description, suggest
from feedline.features.compile.cells import Cells
from feedline.features.kinds.any_feature import AnyFeature
from feedline.features.kinds.base import InputNames
from feedline.program.expressions import Expression


@description("expr")
class Expr(AnyFeature):
    """The result of an expression. A row with a missing variable is missing.

    Text is read as a number, or in `vectors` as several. Only the columns in `text` stay text.
    Vectors of unequal length are filled out with `fill_missing`.
    """

    expression: str
    _: KW_ONLY
    vectors: InputNames | None = None
    text: InputNames | None = None
    fill_missing: float | None = math.nan

    def __post_init__(self) -> None:
        if not self._inputs:
            raise ValueError("the expression reads no column")
        for name in (*(self.vectors or ()), *(self.text or ())):
            if name not in self._inputs:
                raise ValueError(f"the expression has no variable {suggest(name, self._inputs)}")
        super().__post_init__()

    @cached_property
    def _parsed(self) -> Expression:
        return Expression(self.expression, fill_missing=self.fill_missing)

    @property
    def _inputs(self) -> tuple[str, ...]:
        return tuple(sorted(self._parsed.columns))

    def _values(self, columns: Sequence[pa.Array]) -> pa.Array:
        variables = list(map(self._variable, self._inputs, columns))
        return self._parsed(pa.RecordBatch.from_arrays(variables, self._inputs))

    def _variable(self, name: str, column: pa.Array) -> pa.Array:
        if name in (self.text or ()):
            return column
        values = plain(column)
        if is_text(values.type) and name not in (self.vectors or ()):
            return Cells(np.arange(len(values) + 1), values).numbers().values
        if is_text(values.type.value_type if is_list(values.type) else values.type):
            return Cells.of(values, self.separator).numbers().column()
        if is_list(values.type) and not pa.types.is_nested(values.type.value_type):
            return Cells.of(values).column()  # An empty list is missing.
        return column
