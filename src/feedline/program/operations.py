"""The native operations on rows and on lists, whatever these hold, each with its type."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa

from feedline.core.arrow.lists import is_list
from feedline.core.arrow.taking import nulls
from feedline.program import windows
from feedline.program.native_types import element_type
from feedline.program.values import Value, constant, operation

END = 2**62
"""A position beyond the end of any list."""


def test(name: str, *inputs: Value | int) -> Value:
    """A comparison of operands of one type, or another operation that gives a condition."""
    given = [one if isinstance(one, Value) else constant(one) for one in inputs]
    return operation(name, given, pa.bool_())


def is_null(column: Value) -> Value:
    return test("is_null", column)


def is_valid(column: Value) -> Value:
    return test("invert", is_null(column))


def if_else(condition: Value, chosen: Value, otherwise: Value) -> Value:
    return operation("if_else", [condition, chosen, otherwise], chosen.type)


def blank(column: Value, condition: Value) -> Value:
    """Null where the condition is true."""
    return operation("blank", [column, condition], column.type)


def fill_nulls(column: Value, *values: Any) -> Value:
    """Several values take turns, by the position of the null."""
    name = "fill_nulls" if len(values) == 1 else "fill_in_turn"
    return operation(name, [column], column.type, pa.array(values, column.type))


def refuse(column: Value, condition: Value, reason: str, *shown: Value) -> Value:
    """The column, unless the condition is true somewhere. `{0}` in `reason` shows `shown[0]`."""
    return operation("refuse", [column, condition, *shown], column.type, reason)


def refuse_nulls(column: Value, reason: str) -> Value:
    if windows.are_windows(column):
        return column
    return operation("refuse_nulls", [column], column.type, reason)


def refuse_null_values(lists: Value, reason: str) -> Value:
    if windows.are_windows(lists) and not windows.column_of(lists).has_nulls:
        return lists
    if (parts := windows.parts_of(lists)) and not parts.values.has_nulls:
        return lists
    return operation("refuse_null_values", [lists], lists.type, reason)


def take(table: pa.Array, positions: Value) -> Value:
    return operation("take", [positions], table.type, table)


def field(structs: Value, index: int) -> Value:
    return operation("field", [structs], structs.type.field(index).type, index)


def broadcast(column: Value, *others: Value) -> Value:
    """The column with as many rows as the others, in case it is one row that stands for all."""
    return operation("broadcast", [column, *others], column.type) if others else column


def together(*columns: Value) -> list[Value]:
    """Columns that all have the same number of rows, so that the values in them line up."""
    return [broadcast(one, *(other for other in columns if other is not one)) for one in columns]


def values(lists: Value) -> Value:
    return operation("values", [lists], element_type(lists.type), within=(lists, *lists.within))


def nest(lists: Value, values: Value) -> Value:
    """Lists of the same lengths, which hold `values` in place of their own."""
    if windows.are_windows(lists) and (retyped := windows.holding(lists, values)):
        return retyped
    return operation("nest", [lists, values], pa.large_list(values.type), within=lists.within)


def each(lists: Value, function: Callable[[Value], Value]) -> Value:
    given = values(lists)
    return lists if (made := function(given)) is given else nest(lists, made)


def innermost(column: Value, function: Callable[[Value], Value]) -> Value:
    """Applies a function to the values under however many list levels there are."""
    if not is_list(column.type):
        return function(column)
    return each(column, lambda inner: innermost(inner, function))


def wrap(column: Value) -> Value:
    """Each value, also a null, in a list of its own."""
    return operation("wrap", [column], pa.large_list(column.type))


def as_lists(column: Value) -> Value:
    """Lists as they are. Another value counts as a list of one, and its null as a null list."""
    if is_list(column.type):
        return column
    return operation("as_lists", [column], pa.large_list(column.type))


def in_one_list(column: Value) -> Value:
    return operation("in_one_list", [column], pa.large_list(column.type), within=())


def flatten(lists: Value) -> Value:
    """Lists of lists as lists."""
    type = pa.large_list(element_type(element_type(lists.type)))
    return windows.flattened(lists) or operation("flatten", [lists], type)


def flattened(lists: Value) -> Value:
    """One list a row, of all the values in it."""
    while is_list(element_type(lists.type)):
        lists = flatten(lists)
    return lists


def _reshaped(name: str, lists: Value, *settings: Any, by: Value | None = None) -> Value:
    type = pa.large_list(element_type(lists.type))
    return operation(name, [lists, by] if by else [lists], type, *settings)


def drop_nulls(lists: Value, null_if_emptied: bool = False) -> Value:
    return _reshaped("drop_nulls", lists, null_if_emptied)


def select(lists: Value, conditions: Value) -> Value:
    """The values whose conditions, in equally long lists, are true."""
    return _reshaped("select", lists, by=conditions)


def null_if_empty(lists: Value) -> Value:
    return _reshaped("null_if_empty", lists)


def empty_if_null(lists: Value) -> Value:
    return lists if windows.are_windows(lists) else _reshaped("empty_if_null", lists)


def sliced(lists: Value, start: int, stop: int = END) -> Value:
    if windows.are_windows(lists):
        return windows.sliced(lists, start, stop)
    return _reshaped("slice", lists, start, stop)


def resize(lists: Value, lengths: Value, pad: pa.Array | None = None) -> Value:
    """Cut or padded to those lengths, and null where these are."""
    pad = nulls(1, element_type(lists.type)) if pad is None else pad
    return _reshaped("resize", lists, pad, by=lengths)


def fill_lists(lists: Value, fill: pa.Array, also_empty: bool) -> Value:
    """Null lists take the values of `fill`."""
    return _reshaped("fill_lists", lists, fill, also_empty)


def expect_length(lists: Value, length: int, reason: str) -> Value:
    """Nulls are exempt. `{0}` in `reason` shows the length that was found."""
    return _reshaped("expect_length", lists, length, reason)


def cut_evenly(lists: Value, size: int, reason: str) -> Value:
    """Each list as lists of that size. `{0}` in `reason` shows a length that is no multiple."""
    type = pa.large_list(pa.large_list(element_type(lists.type)))
    return operation("cut_evenly", [lists], type, size, reason)


def lengths(lists: Value) -> Value:
    if windows.are_windows(lists):
        return windows.lengths(lists)
    return operation("lengths", [lists], pa.int64())


def counts(lists: Value) -> Value:
    """The lengths, with 0 for a null."""
    return lengths(empty_if_null(lists))


def element(lists: Value, index: Value | int) -> Value:
    """As in Python, but null where the list is too short."""
    index = index if isinstance(index, Value) else constant(index)
    return operation("element", [lists, index], element_type(lists.type))


def elements(lists: Value, positions: Value) -> Value:
    """The values at each row's list of positions."""
    return _reshaped("elements", lists, by=positions)


def spread(lists: Value, column: Value) -> Value:
    """Lists of the same lengths, each of which repeats its row's value of the column."""
    return operation("spread", [lists, column], pa.large_list(column.type))
