"""Checks of the lengths of lists, at any level. Level 0 has a list for each row."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from feedline.core.errors import DataError, Error, relocated
from feedline.program import operations
from feedline.program.operations import counts, each, nest, together, values
from feedline.program.values import Value, blaming


def naming(feature: str) -> AbstractContextManager[None]:
    """Gives errors the name of the column that they concern, unless they have one."""

    def blame(error: Error) -> Error:
        is_unnamed = isinstance(error, DataError) and error.feature is None
        return relocated(error, feature=feature) if is_unnamed else error  # type: ignore[arg-type]

    return blaming(blame)


def at_level(lists: Value, level: int, function: Callable[[Value], Value]) -> Value:
    if not level:
        return function(lists)
    return each(lists, lambda inner: at_level(inner, level - 1, function))


def expect_counts(
    lists: Value, level: int, count: int, remedy: str, but_nulls: bool = False
) -> Value:
    """Checks that every list of `level` has `count` elements."""
    reason = (
        f"expected {counted(count)} in each {'step' if level else 'row'}, found {{0}}. {remedy}"
    )

    def check(some: Value) -> Value:
        some = some if but_nulls else operations.empty_if_null(some)
        return operations.expect_length(some, count, reason)

    return at_level(lists, level, check)


def expect_lists_of(lists: Value, other: Value, name: str, depth: int) -> Value:
    """Checks that the first `depth` levels are those of `other`, the column of that name."""
    if not depth:
        return lists
    lists, other = together(lists, other)
    found, expected = counts(lists), counts(other)
    reason = f"expected as many entries as {name!r} has, which is {{0}}; found {{1}}"
    differs = operations.test("not_equal", found, expected)
    lists = operations.refuse(lists, differs, reason, expected, found)
    if depth == 1:
        return lists
    return nest(lists, expect_lists_of(values(lists), values(other), name, depth - 1))


def strided(lists: Value, level: int, shape: Sequence[int]) -> Value:
    """Groups the values of each list of `level` into items of `shape`."""
    if (stride := math.prod(shape)) == 1:
        return lists
    reason = f"expected a multiple of {stride} values, found {{0}}"
    return at_level(lists, level, lambda some: operations.cut_evenly(some, stride, reason))


def counted(count: int) -> str:
    return f"{count} value{'' if count == 1 else 's'}"
