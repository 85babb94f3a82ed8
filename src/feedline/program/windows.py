"""Windows: lists that are stretches of one long column. Slicing or counting them copies nothing."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from feedline import _native
from feedline.program.values import Value, operation


@dataclass(frozen=True, eq=False)
class LongColumn:
    native: _native.Column
    type: pa.DataType
    has_nulls: bool
    extremes: tuple[float, float] | None
    """The least and the greatest finite value, if it has only numbers and no nulls."""
    parts: "ListParts | None" = None
    """If it holds lists."""

    def fits(self, type: pa.DataType) -> bool:
        """Whether converting any of its values to that type of numbers is sure to succeed."""
        if self.extremes is None or type == pa.bool_():
            return False
        dtype, is_float = type.to_pandas_dtype(), pa.types.is_floating(type)
        limits = np.finfo(dtype) if is_float else np.iinfo(dtype)
        least, most = (
            (float(limits.min), float(limits.max)) if is_float else (limits.min, limits.max)
        )
        is_whole = not pa.types.is_floating(self.type)
        return (is_float or is_whole) and least <= self.extremes[0] <= self.extremes[1] <= most


class ListParts(NamedTuple):
    splits: pa.Array
    lengths: LongColumn
    values: LongColumn


def windows(column: LongColumn, starts: Value, stops: Value) -> Value:
    return operation("windows", [starts, stops], pa.large_list(column.type), column, column.type)


def are_windows(lists: Value) -> bool:
    return lists.operation == "windows"


def column_of(lists: Value) -> LongColumn:
    column: LongColumn = lists.settings[0]
    return column


def between(lists: Value, starts: Value, stops: Value) -> Value:
    """Other stretches of the same column."""
    return operation("windows", [starts, stops], lists.type, *lists.settings)


def sliced(lists: Value, start: int, stop: int) -> Value:
    first = operation("window_bound", lists.inputs, pa.int64(), start)
    last = operation("window_bound", lists.inputs, pa.int64(), stop)
    is_reversed = operation("less", [last, first], pa.bool_())
    return between(lists, first, operation("if_else", [is_reversed, first, last], pa.int64()))


def lengths(lists: Value) -> Value:
    return operation("subtract_checked", lists.inputs[::-1], pa.int64())


def parts_of(values: Value) -> ListParts | None:
    """The parts of the long column, if these are the values of windows and are lists themselves."""
    are_values = values.operation == "values" and are_windows(values.inputs[0])
    return column_of(values.inputs[0]).parts if are_values else None


def flattened(lists: Value) -> Value | None:
    if not (are_windows(lists) and (parts := column_of(lists).parts)):
        return None
    starts, stops = (operation("take", [one], pa.int64(), parts.splits) for one in lists.inputs)
    return windows(parts.values, starts, stops)


def holding(lists: Value, values: Value) -> Value | None:
    """`nest` without a copy, if `values` are the windows' own in another type, or their lengths."""
    if values.operation == "lengths" and values.inputs[0].operation == "empty_if_null":
        [inner] = values.inputs[0].inputs
        if (parts := parts_of(inner)) and inner.inputs[0] is lists:
            return operation(
                "windows", lists.inputs, pa.large_list(values.type), parts.lengths, values.type
            )
    given, column = values, column_of(lists)
    is_as_stored = lists.settings[1] == column.type
    if values.operation == "convert" and is_as_stored and column.fits(values.settings[0]):
        [given] = values.inputs
    if given.operation != "values" or given.inputs[0] is not lists:
        return None
    settings = lists.settings if given is values else (column, values.settings[0])
    return replace(lists, type=pa.large_list(values.type), settings=settings)


def uncopied(lists: Value) -> Value:
    """Windows whose values are copied only when a batch is gathered. No operation takes them."""
    can_wait = are_windows(lists) and column_of(lists).extremes is not None
    return replace(lists, operation="uncopied_windows") if can_wait else lists
