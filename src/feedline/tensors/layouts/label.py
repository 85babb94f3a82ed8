"""Targets, in the dtypes that losses take."""

from collections.abc import Iterator
from dataclasses import KW_ONLY

from feedline.core.descriptions import description
from feedline.core.needs import AS_IT_IS, Need
from feedline.tensors.collate import dtypes
from feedline.tensors.collate.column_reader import ColumnReader
from feedline.tensors.collate.plan import OutputPlan
from feedline.tensors.layouts.base import ColumnPath, Layout, path_of
from feedline.tensors.layouts.dense import Dense
from feedline.tensors.layouts.flat import Flat
from feedline.tensors.layouts.ragged import Ragged


@description("label")
class Label(Layout):
    """Integers and bools as int64, and floats as float32. A missing label is an error.

    Args:
        flat: Whether lists are `Flat`. If not, they are `Ragged`.
    """

    column: ColumnPath | None = None
    _: KW_ONLY
    flat: bool = False

    def _needs(self) -> Iterator[tuple[ColumnPath, Need]]:
        yield path_of(self.column), AS_IT_IS

    def _compile(self, name: str, plan: OutputPlan) -> None:
        kinds, remedy = ["numbers", "integers", "floats", "bools"], "Parse it, or turn it into ids"
        source = ColumnReader.of_kinds(plan.schema, path_of(self.column), "float32", kinds, remedy)
        whole = dtypes.kind(source.stored) != "floats"
        kind = Dense if not source.lists else Flat if self.flat else Ragged
        kind(self.column, dtype="int64" if whole else "float32", cast=True)._compile(name, plan)
