"""Keys with values, from maps or from text such as `tea:2`, and finding keys among them."""

from typing import NamedTuple

import pyarrow as pa

from feedline.core.arrow.texts import BYTES, is_text
from feedline.core.errors import SpecError
from feedline.features.compile.reading import as_floats, as_texts, cells, null_if_blank, present
from feedline.program import operations
from feedline.program.operations import each, nest, values
from feedline.program.values import Value, guarded, operation


class Entries(NamedTuple):
    """Two equally long lists in each row. Keys are bytes; values are as they came."""

    keys: Value
    values: Value

    @classmethod
    def with_keys(cls, keys: Value, held: Value) -> "Entries":
        """Those whose keys are not missing."""
        keys = each(keys, lambda found: null_if_blank(as_texts(found)))
        kept = each(keys, operations.is_valid)
        return cls(operations.select(keys, kept), operations.select(held, kept))

    def weighed(self) -> "Entries":
        weights = as_floats(values(self.values))
        reason = "expected a weight for {0}, found none"
        weights = operations.refuse(weights, operations.is_null(weights), reason, values(self.keys))
        return Entries(self.keys, nest(self.values, weights))

    def find(self, keys: Value, every: str | None = None) -> Value:
        """The positions of the entries that each row's keys select. Of equal ones the last counts.

        The key `every` selects them all.
        """
        return operation("look_in", [self.keys, keys], pa.large_list(pa.int64()), every)

    def at(self, positions: Value) -> "Entries":
        return Entries(*(operations.elements(lists, positions) for lists in self))


def entries_of(
    column: Value, separator: str | None, colon: str = ":", weights: bool = False
) -> Entries:
    """With `weights` the last colon counts, a bare key weighs 1, and values are numbers."""
    lists = present(cells(column, separator))
    pairs, type = values(lists), values(lists).type
    if pa.types.is_struct(type) and type.num_fields == 2:
        keys, held = operations.field(pairs, 0), operations.field(pairs, 1)
    elif is_text(type) or pa.types.is_null(type) or (weights and pa.types.is_integer(type)):
        keys, held = _halves(as_texts(pairs), colon, weights)
    else:
        raise SpecError(f"expected a map, or text such as 'key{colon}value'; found {type}")
    found = Entries.with_keys(nest(lists, keys), nest(lists, held))
    return found.weighed() if weights else found


def maps_of(column: Value, separator: str | None, colon: str = ":") -> Entries:
    """As `entries_of`. A map that is repeated for each step of a sequence is parsed once."""
    if not (column.operation == "values" and column.inputs[0].operation == "spread"):
        return entries_of(column, separator, colon)
    steps, maps = column.inputs[0].inputs
    with guarded(operations.test("greater", operations.counts(steps), 0)):
        entries = entries_of(maps, separator, colon)
    return Entries(*(values(operations.spread(steps, lists)) for lists in entries))


def joined(texts: list[Value], glue: str = "_") -> Value:
    return operation("join", texts, BYTES, glue)


def _halves(texts: Value, colon: str, weights: bool) -> tuple[Value, Value]:
    halves = operation("halve", [texts], pa.struct({"key": BYTES, "value": BYTES}), colon, weights)
    keys, held = operations.field(halves, 0), operations.field(halves, 1)
    if weights:
        return keys, operations.fill_nulls(held, b"1")
    is_bare = operations.test("and_kleene", operations.is_null(held), operations.is_valid(texts))
    return operations.refuse(keys, is_bare, f"expected 'key{colon}value', found {{0}}", texts), held
