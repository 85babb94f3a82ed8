"""The layout that a column gets when none is given."""

from collections.abc import Callable, Iterator
from functools import partial

import pyarrow as pa

from feedline.core.descriptions import description
from feedline.core.errors import DataError, Error, relocated
from feedline.core.needs import AS_IT_IS, Need
from feedline.program.frame import Frame
from feedline.program.values import Blame, Value, blaming
from feedline.tensors.collate import dtypes
from feedline.tensors.collate.column_reader import find_type
from feedline.tensors.collate.plan import OutputPlan
from feedline.tensors.layouts.base import ColumnPath, Layout, path_of
from feedline.tensors.layouts.dense import Dense
from feedline.tensors.layouts.ragged import Ragged

_DRAFTED = (
    "features = fl.Features.draft(data).fit(data); "
    "fl.Loader(data.transform(features), batch_size, tensors=features.layout())"
)


@description("inferred")
class Inferred(Layout):
    """Chooses by the column's type, never by its data, so that every batch has the same form.

    Plain values and fixed-size lists are `Dense` and other lists `Ragged`. A struct or a map
    gives an output for each field, named `column.field`.
    """

    column: ColumnPath | None = None

    def _needs(self) -> Iterator[tuple[ColumnPath, Need]]:
        yield path_of(self.column), AS_IT_IS

    def _compile(self, name: str, plan: OutputPlan) -> None:
        path = path_of(self.column)
        lists, type = find_type(plan.schema, path)
        if pa.types.is_struct(type):
            for field in type.names:
                Inferred((*path, field))._compile(f"{name}.{field}", plan)
            return
        first = len(plan.inputs.slots)
        if all(map(pa.types.is_fixed_size_list, lists)) and not pa.types.is_null(type):
            Dense(path, shape=[level.list_size for level in lists])._compile(name, plan)
        else:
            Ragged(path)._compile(name, plan)
        blame = partial(_with_remedy, name, "''" if dtypes.natural(type) is dtypes.BYTES else "0")
        plan.inputs.slots[first:] = [
            slot._replace(read=partial(_blamed, blame, slot.read))
            for slot in plan.inputs.slots[first:]
        ]


def _blamed(blame: Blame, read: Callable[[Frame], Value], frame: Frame) -> Value:
    with blaming(blame):
        return read(frame)


def _with_remedy(name: str, default: str, error: Error) -> Error:
    """Rewords advice about a layout's options, since the user has written no layout."""
    if not isinstance(error, DataError):
        return error
    found, _, advice = error.reason.partition(". ")
    if "default=" in advice:
        advice = f"Give tensors={{{name!r}: fl.Dense(default={default}), ...}}"
    reason = f"{found}. {advice}, or have every column seen to: {_DRAFTED}"
    return relocated(error, reason=reason)
