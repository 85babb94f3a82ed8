"""Features whose rule applies to each step of a sequence."""

from collections.abc import Mapping
from collections.abc import Sequence as List
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
from pydantic import AfterValidator, BeforeValidator, Field

from feedline.core.arrow.lists import Int64s, is_list, splits_of, unnest
from feedline.core.arrow.texts import plain
from feedline.core.descriptions import description, from_plain
from feedline.core.errors import DataError
from feedline.features.compile.cells import Cells, ranges, repeated, takeable


@description("sequence")
class Sequence:
    """How rows are cut into steps. Give it to a feature as `sequence=`.

    With `features` it is a group, which is an entry of `Features`: its members are named
    `group__member`, and must have equally many steps in each row. `repeat` names the inputs that
    have one value for the whole row.
    """

    features: Mapping[str, Any] | None = None
    _: KW_ONLY
    length: Annotated[int, Field(ge=1, lt=2**31)] | None = None
    keep: Literal["first", "last"] = "first"
    delimiter: Annotated[str, Field(min_length=1)] | None = ";"
    repeat: Annotated[List[str], AfterValidator(tuple)] | None = None
    missing: Literal["empty", "default"] = "empty"
    group: str | None = None
    """The name of the group that a member came from. `Features` fills it in."""

    def _cut(self, column: pa.Array) -> Cells:
        """Each row's steps."""
        column = plain(column)
        if is_list(column.type):
            splits, steps = unnest(column)
            return Cells(splits, takeable(steps))
        return Cells.of(column, self.delimiter)

    def _kept(self, steps: Cells) -> Cells:
        """The steps that count: no more than `length`, and perhaps one for a row with none."""
        lengths = steps.lengths
        if self.length is not None and lengths.max(initial=0) > self.length:
            lengths = np.minimum(lengths, self.length)
            starts = steps.splits[:-1] if self.keep == "first" else steps.splits[1:] - lengths
            steps = steps.spans(starts, lengths)
        if self.missing == "default" and not lengths.all():
            filled = np.maximum(lengths, 1)
            places = pa.array(
                ranges(steps.splits[:-1], filled), mask=np.repeat(lengths == 0, filled)
            )
            steps = Cells(splits_of(filled), steps.values.take(places))
        return steps


def _check(given: Any) -> Sequence | None:
    if given is None or isinstance(given, bool):
        return Sequence() if given else None
    sequence = from_plain(
        {"as": "sequence", **given} if isinstance(given, Mapping) else given, Sequence
    )
    if sequence.features is not None:
        raise ValueError("a group is an entry of Features, not the sequence= of one feature")
    return sequence


SequenceLike = Annotated[Any, BeforeValidator(_check)]


@dataclass
class Alignment:
    """The step counts that all inputs of a feature, or of a group, must share."""

    lengths: Int64s | None = None
    source: str = ""

    def check(self, steps: Cells, source: str) -> None:
        if self.lengths is None:
            self.lengths, self.source = steps.lengths, source
        elif (differs := steps.lengths != self.lengths).any():
            row = int(differs.argmax())
            raise DataError(
                f"expected as many steps in {source!r} as in {self.source!r}, which has "
                f"{self.lengths[row]}; found {steps.lengths[row]}. If an input has one value for "
                "the whole row, name it in the sequence's repeat=",
                record=row,
            )


def by_step(
    sequence: Sequence,
    inputs: List[tuple[str, pa.Array, Literal["column", "feature", "repeated"]]],
    alignments: tuple[Alignment, Alignment],
) -> tuple[Cells, list[pa.Array]]:
    """The steps of the rows, and each input with a value for each step."""
    before, after = alignments
    cut = {}
    for place, (name, column, role) in enumerate(inputs):
        if role != "repeated":
            steps = sequence._cut(column)
            if role == "column":  # Another feature's steps may have been capped already.
                before.check(steps, name)
            cut[place] = steps = sequence._kept(steps)
            after.check(steps, name)
    return steps, [
        cut[place].values if place in cut else repeated(column, steps.owners)
        for place, (_, column, _) in enumerate(inputs)
    ]
