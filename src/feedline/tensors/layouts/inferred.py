"""The layout that a column gets when none is given."""

from collections.abc import Iterator

import pyarrow as pa

from feedline.core.descriptions import description
from feedline.core.needs import Need
from feedline.tensors.collate.column_reader import find_type
from feedline.tensors.collate.plan import OutputPlan
from feedline.tensors.layouts.base import ColumnPath, Layout, path_of
from feedline.tensors.layouts.dense import Dense
from feedline.tensors.layouts.ragged import Ragged


@description("inferred")
class Inferred(Layout):
    """Chooses by the column's type, never by its data, so that every batch has the same form.

    Plain values and fixed-size lists are `Dense` and other lists `Ragged`. A struct or a map
    gives an output for each field, named `column.field`.
    """

    column: ColumnPath | None = None

    def _needs(self) -> Iterator[tuple[ColumnPath, Need]]:
        yield path_of(self.column), Need(False, None)

    def _compile(self, name: str, plan: OutputPlan) -> None:
        path = path_of(self.column)
        lists, type = find_type(plan.schema, path)
        if pa.types.is_struct(type):
            for field in type.names:
                Inferred((*path, field))._compile(f"{name}.{field}", plan)
        elif all(map(pa.types.is_fixed_size_list, lists)) and not pa.types.is_null(type):
            Dense(path, shape=[level.list_size for level in lists])._compile(name, plan)
        else:
            Ragged(path)._compile(name, plan)
