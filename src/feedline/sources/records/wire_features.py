"""How the features of Examples correspond to Arrow's types."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum

import pyarrow as pa

from feedline.core.arrow.lists import decoded_type, is_list
from feedline.core.arrow.texts import is_text
from feedline.core.arrow.types import is_time
from feedline.core.errors import SpecError
from feedline.core.needs import FEATURE_LIST


class ValueKind(IntEnum):
    """Numbered as the fields of the message `tf.train.Feature`."""

    NONE = 0
    BYTES = 1
    FLOAT = 2
    INT64 = 3

    @property
    def type(self) -> pa.DataType:
        return (pa.null(), pa.large_binary(), pa.float32(), pa.int64())[self]

    def __str__(self) -> str:
        return ("no kind", "bytes", "floats", "integers")[self]


SCALAR, LIST, STEPS = range(3)


@dataclass(frozen=True)
class WireFeature:
    """A feature as it is on the wire. A depth of `STEPS` means a feature list."""

    key: str
    kind: ValueKind
    depth: int

    @classmethod
    def of(cls, column: pa.Field) -> "WireFeature":
        """The feature that holds a column's values."""
        type, depth = decoded_type(column.type), 0
        while is_list(type):
            type, depth = decoded_type(type.value_type), depth + 1
        kind = _kind_of(type)
        if kind is None or depth > STEPS:
            raise SpecError(
                f"an Example can't hold the column {column.name!r} of type {column.type}. It holds "
                "integers, floats, bytes and text, their lists, and their lists of lists"
            )
        if kind == ValueKind.NONE and depth == LIST and is_feature_list(column):
            depth = STEPS
        return cls(column.name, kind, depth)

    @property
    def native(self) -> tuple[str, int, int]:
        return self.key, self.kind, self.depth

    def to_field(self) -> pa.Field:
        """The column that the decoder gives."""
        type = self.kind.type
        for _ in range(min(self.depth, LIST) if self.kind == ValueKind.NONE else self.depth):
            type = pa.large_list(type)
        return pa.field(
            self.key, type, metadata={FEATURE_LIST: b""} if self.depth == STEPS else None
        )


def is_feature_list(column: pa.Field) -> bool:
    return FEATURE_LIST in (column.metadata or ())


def _kind_of(type: pa.DataType) -> ValueKind | None:
    types = pa.types
    if types.is_null(type):
        return ValueKind.NONE
    if types.is_integer(type) or types.is_boolean(type) or is_time(type):
        return ValueKind.INT64
    if types.is_floating(type):
        return ValueKind.FLOAT
    return ValueKind.BYTES if is_text(type) or types.is_fixed_size_binary(type) else None


KeySurvey = list[tuple[bytes, bool, list[int], int]]
"""For each key: whether it is a feature list, its records by kind, and those without one value."""


@dataclass
class _Tally:
    records_by_kind: list[int] = field(default_factory=lambda: [0] * len(ValueKind))
    not_scalar: int = 0


def surveyed(surveys: Iterable[KeySurvey], scalars: bool) -> list[WireFeature]:
    """The features that were seen, by name, the feature lists last.

    Where records disagree the most common kind wins, so that the odd record is the one at fault.
    """
    tallies: dict[tuple[bool, bytes], _Tally] = {}
    for survey in surveys:
        for key, in_lists, records_by_kind, not_scalar in survey:
            tally = tallies.setdefault((in_lists, key), _Tally())
            tally.records_by_kind = [
                a + b for a, b in zip(tally.records_by_kind, records_by_kind, strict=True)
            ]
            tally.not_scalar += not_scalar
    features = []
    for (in_lists, key), tally in sorted(tallies.items()):
        kind = max(ValueKind, key=tally.records_by_kind.__getitem__)
        plain = kind == ValueKind.NONE or (scalars and not tally.not_scalar)
        depth = STEPS if in_lists else SCALAR if plain else LIST
        # A key that is not UTF-8 gets no column, and the decoder reports its record.
        if (name := key.decode(errors="ignore")).encode() == key:
            features.append(WireFeature(name, kind, depth))
    return features
