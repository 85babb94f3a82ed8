"""Operations that look into lists, maps and structs."""

import functools
from collections.abc import Callable

import pyarrow as pa

from feedline.core.descriptions import suggest
from feedline.program import operations
from feedline.program.casts import cast
from feedline.program.expressions import operands, operators
from feedline.program.expressions.operands import Operand, as_column, is_column, kind, plain
from feedline.program.operations import as_lists, each, nest, spread, values
from feedline.program.values import Value, operation


def aligned(columns: list[Value], fill: float | None) -> list[Value]:
    """Lists with equal lengths in each row, and null wherever one of them is."""
    if len(columns) < 2:
        return columns
    lengths = list(map(operations.lengths, columns))
    longest = functools.reduce(
        lambda a, b: operations.if_else(operations.test("less", a, b), b, a), lengths
    )
    if fill is not None:  # Also where nothing is filled, so that the type never varies.
        return [_padded(lists, longest, fill) for lists in columns]
    for own in lengths:
        reason = "lists of {0} and {1} values don't pair up"
        longest = operations.refuse(
            longest, operations.test("less", own, longest), reason, own, longest
        )
    return [operations.resize(lists, longest) for lists in columns]


def _padded(lists: Value, lengths: Value, fill: float) -> Value:
    pad, inner = operands.unified(fill, plain(values(lists)))
    inner = cast(inner, pad.type)
    return operations.resize(nest(lists, inner), lengths, pa.repeat(pad, 1))


def broadcast(function: Callable[..., Value], *given: Operand, fill: float | None = None) -> Value:
    """Applies a function of single values to each value of the operands that are lists."""
    given = tuple(plain(one) if is_column(one) else one for one in given)
    nested = [place for place, operand in enumerate(given) if kind(operand) == "list"]
    if not nested:
        return as_column(function(*given))
    others = [one for one in given if is_column(one) and kind(one) != "list"]
    found = aligned([operations.broadcast(given[place], *others) for place in nested], fill)
    lists = dict(zip(nested, found, strict=True))
    inner = (
        values(lists[place] if place in lists else spread(found[0], one)) if is_column(one) else one
        for place, one in enumerate(given)
    )
    return nest(found[0], broadcast(function, *inner, fill=fill))


def any_of(column: Value) -> Value:
    """Whether any value is true, at any depth; null if only nulls could make it so."""
    if kind(column) != "list":
        return as_column(operands.truth(plain(column)))
    return operations.test("any", each(column, any_of))


def all_of(column: Value) -> Value:
    return operators.invert(any_of(broadcast(operators.invert, column)))


def length(column: Value) -> Value:
    operands.expect(column, {"list", "map", *operands.STRINGS}, "a list, a map or text")
    if kind(column) in ("text", "bytes"):
        name = "utf8_length" if kind(column) == "text" else "binary_length"
        return operation(name, [column], pa.int64())
    return operations.lengths(as_lists(column))


def contains(container: Value, item: Operand) -> Value:
    """`item in container`: a value of a list, a key of a map or a part of a text."""
    if kind(container) in ("text", "bytes"):
        if not isinstance(item, str | bytes):
            raise TypeError(f"expected text in quotes to look for, got {operands.describe(item)}")
        return operation("match_substring", [container], pa.bool_(), item)
    if kind(container) == "map":
        container = entries(container, 0)
    if item is None:
        return any_of(broadcast(operations.is_null, container))
    if kind(item) == "list":
        raise TypeError("expected a single value before `in`, got a list")
    return any_of(broadcast(functools.partial(operators.compare, "equal"), container, item))


def entries(column: Value, side: int) -> Value:
    """The keys (side 0) or the values (side 1) of a map, as lists."""
    operands.expect(column, {"map", "null"}, "a map")
    if kind(column) == "null":
        return column
    return each(column, lambda pairs: operations.field(pairs, side))


def field(column: Value, name: str) -> Value:
    operands.expect(column, {"struct", "null"}, f"a struct with the field {name!r}")
    if kind(column) == "null":
        return column
    names = [child.name for child in column.type]
    if name not in names:
        raise TypeError(f"unknown field {suggest(name, names)}")
    return plain(operations.field(column, names.index(name)))


def subscript(column: Value, key: Operand) -> Value:
    """`column[key]`. An index out of range and an absent key give null."""
    if kind(column) == "map":
        return _lookup(column, key)
    if isinstance(key, str):
        return broadcast(lambda structs: field(structs, key), column)
    operands.expect(column, {"list", "null"}, "a list or a map")
    operands.expect(key, {"integer", "null"}, "an integer as the index")
    return plain(
        operations.element(as_lists(column), as_column(cast(operands.typed(key), pa.int64())))
    )


def _lookup(maps: Value, key: Operand) -> Value:
    """Of equal keys the last counts."""
    keys, items = entries(maps, 0), entries(maps, 1)
    if is_column(key):
        keys = operations.broadcast(keys, key)
        key = values(spread(keys, key))
    equal = each(keys, lambda held: operators.compare("equal", plain(held), key))
    return plain(operations.element(operations.select(items, equal), -1))
