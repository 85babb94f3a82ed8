"""Cutting rows into the steps of a sequence."""

from collections.abc import Sequence as List
from dataclasses import dataclass, field, replace

import pyarrow as pa

from feedline.core.arrow.lists import is_list
from feedline.core.arrow.taking import nulls
from feedline.features.compile.graph import Role
from feedline.features.compile.reading import cells
from feedline.features.sequence import Sequence
from feedline.program import operations
from feedline.program.native_types import element_type
from feedline.program.values import Value


@dataclass
class Alignment:
    """The step counts that all inputs of a feature, or of a group, must share."""

    _first: dict[bool, tuple[Value, str]] = field(default_factory=dict)

    def checked(self, steps: Value, source: str, is_capped: bool) -> Value:
        found = operations.lengths(steps)
        expected, first = self._first.setdefault(is_capped, (found, source))
        if expected is found:
            return steps
        reason = (
            f"expected as many steps in {source!r} as in {first!r}, which has {{0}}; found {{1}}. "
            "If an input has one value for the whole row, name it in the sequence's repeat="
        )
        differs = operations.test("not_equal", found, expected)
        return operations.refuse(steps, differs, reason, expected, found)


def by_step(
    sequence: Sequence, inputs: List[tuple[str, Value, Role]], alignment: Alignment
) -> tuple[Value, list[Value]]:
    """The steps of the rows, and each input with a value for each step."""
    cut = {}
    for place, (name, column, role) in enumerate(inputs):
        if role != "repeated":
            steps = column if is_list(column.type) else cells(column, sequence.delimiter)
            steps = operations.empty_if_null(steps)
            if role == "column":  # Another feature's steps may have been capped already.
                steps = alignment.checked(steps, name, False)
            cut[place] = alignment.checked(_kept(sequence, steps), name, True)
    every = [cut.get(place, column) for place, (_, column, _) in enumerate(inputs)]
    cut = {place: operations.together(*every)[place] for place in cut}
    steps = cut[max(cut)]
    found = (
        operations.values(cut[place] if place in cut else operations.spread(steps, column))
        for place, column in enumerate(every)
    )
    return steps, [replace(one, within=(steps, *steps.within)) for one in found]


def _kept(sequence: Sequence, steps: Value) -> Value:
    """The steps that count: no more than `length`, and perhaps one for a row with none."""
    if (length := sequence.length) is not None:
        bounds = (0, length) if sequence.keep == "first" else (-length, operations.END)
        steps = operations.sliced(steps, *bounds)
    if sequence.missing == "default":
        missing: pa.Array = nulls(1, element_type(steps.type))
        steps = operations.fill_lists(steps, missing, also_empty=True)
    return steps
