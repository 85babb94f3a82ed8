"""What validation finds."""

import dataclasses
from typing import NamedTuple

from feedline.stats.positions import Position


class Bin(NamedTuple):
    """The share of the values that a range or a category has on each side."""

    label: str
    baseline: float
    current: float


@dataclasses.dataclass(frozen=True)
class Anomaly:
    """`value` is what `measure` came to, and `threshold` the limit that it passed.

    `sample_sizes` has the rows behind the finding, by "current" and "baseline". `positions` are
    those of some rows at fault.
    """

    kind: str
    message: str
    _: dataclasses.KW_ONLY
    feature: str | None = None
    slice: str | None = None
    measure: str | None = None
    value: float | None = None
    threshold: float | None = None
    bins: tuple[Bin, ...] = ()
    sample_sizes: dict[str, int] = dataclasses.field(default_factory=dict)
    positions: tuple[Position, ...] = ()

    def __str__(self) -> str:
        lines = [f"{_subject(self.feature, self.slice)}: {self.message}"]
        if self.sample_sizes:
            sizes = ", ".join(f"{size:,} {side}" for side, size in self.sample_sizes.items())
            lines.append(f"rows: {sizes}")
        lines += [f"{one.label}: {one.baseline:.1%} -> {one.current:.1%}" for one in self.bins]
        lines += [f"see {position}" for position in self.positions]
        return "\n    ".join(lines)


@dataclasses.dataclass(frozen=True)
class Unjudged:
    """A check that could not be made, as on a slice that is too small. It is no anomaly."""

    reason: str
    _: dataclasses.KW_ONLY
    feature: str | None = None
    slice: str | None = None

    def __str__(self) -> str:
        return f"{_subject(self.feature, self.slice)}: {self.reason}"


Finding = Anomaly | Unjudged


@dataclasses.dataclass(frozen=True)
class Validation:
    anomalies: list[Anomaly]
    unjudged: list[Unjudged]

    @property
    def ok(self) -> bool:
        return not self.anomalies

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        lines = list(map(str, self.anomalies)) or ["No anomalies."]
        return "\n".join(lines + [f"Not judged: {one}" for one in self.unjudged])


def _subject(feature: str | None, slice: str | None) -> str:
    if feature is None:
        return "the data" if slice is None else f"slice {slice!r}"
    return repr(feature) if slice is None else f"{feature!r} in slice {slice!r}"
