"""A join as a stage of serving."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import pyarrow as pa

from feedline import _native
from feedline.core.arrow.lists import is_list
from feedline.core.arrow.texts import BYTES
from feedline.dataset.served import JoinRule
from feedline.features.compile.reading import as_texts
from feedline.features.kinds.by_key import BETWEEN_KEYS
from feedline.features.stages.recipe import Recipe, ServedStage, Types
from feedline.program import operations
from feedline.program.compiling import ArrayFunction
from feedline.program.frame import Frame
from feedline.program.native_types import computed_type, native_column
from feedline.program.values import Value, operation
from feedline.tensors.collate.elements import Elements


class JoinedTable:
    """A table with an index of its keys, which all kinds of request share."""

    def __init__(self, rule: JoinRule) -> None:
        self.rule = rule

    @cached_property
    def _index(self) -> _native.WordIndex:
        keys = self.rule.table.select(self.rule.on)
        return _native.WordIndex(native_column(ArrayFunction(_as_one_text)(keys)))

    def found(self, keys: Frame, name: str) -> Value:
        lists = [field.name for field in keys.schema if is_list(field.type)]
        if lists and self.rule.along_lists:
            elements = Elements(keys, lists[0])
            values = elements.nested(self.found(elements.frame(self.rule.on), name))
            return operations.blank(values, operations.is_null(keys[lists[0]]))
        # Any other key gets the row -1, which gives null.
        rows = operation("look_up", [_as_one_text(keys)], pa.int64(), -1, 1, False, self._index, 0)
        column = self.rule.table[name]
        return operations.take(column, rows).as_type(computed_type(column.type))


def _as_one_text(keys: Frame) -> Value:
    single = (operations.element(key, 0) if is_list(key.type) else key for key in keys.columns)
    first, *others = map(as_texts, single)
    if not others:
        return first
    parts = [operations.empty_if_null(operations.as_lists(part)) for part in (first, *others)]
    joined = operation("cross_texts", parts, pa.large_list(BYTES), 1, BETWEEN_KEYS)
    return operations.element(joined, 0)


@dataclass(frozen=True)
class JoinStage(ServedStage):
    """It adds those of the table's columns that a request lacks."""

    table: JoinedTable
    lacking: tuple[str, ...] = ()

    @property
    def columns(self) -> Collection[str]:
        return self.lacking

    @property
    def typed(self) -> set[str]:
        return set(self.table.rule.on if self.lacking else ())

    def types(self, later: Types) -> Types:
        return {name: later[name] for name in later if name not in self.lacking}

    def reads(self, column: str) -> frozenset[str]:
        return frozenset(self.table.rule.on if column in self.lacking else [column])

    def for_request(self, given: Collection[str], user: Collection[str], before: Recipe) -> Self:
        added = self.table.rule.table.drop_columns(self.table.rule.on).schema.names
        return replace(self, lacking=tuple(name for name in added if name not in given))

    def described(self, frame: Frame, outputs: Sequence[str]) -> Frame:
        own, keys = [name for name in outputs if name in self.lacking], self.table.rule.on
        made = {name: self.table.found(frame.giving(keys, {}), name) for name in own}
        return frame.giving(outputs, made)
