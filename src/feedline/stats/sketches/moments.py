"""The mean and the standard deviation."""

import dataclasses
import math

import numpy as np
from numpy.typing import ArrayLike

from feedline import _native


@dataclasses.dataclass(slots=True)
class MomentSketch:
    """Of the finite values, in float64, without the cancellation of a sum of squares."""

    weight: float = 0.0
    centre: float = 0.0
    squared_deviations: float = 0.0

    def add(self, values: ArrayLike, weights: ArrayLike | None = None) -> None:
        given = None if weights is None else np.ascontiguousarray(weights, np.float64)
        self.merge(MomentSketch(*_native.moments(np.ascontiguousarray(values, np.float64), given)))

    def merge(self, other: "MomentSketch") -> None:
        if not other.weight:
            return
        share = other.weight / (self.weight + other.weight)
        step = other.centre - self.centre
        if math.isinf(step):  # The means are too far apart for float64, and so is the variance.
            self.centre = (1 - share) * self.centre + share * other.centre
            self.squared_deviations, step = math.inf, 0.0
        self.squared_deviations += other.squared_deviations + self.weight * share * step * step
        self.centre += share * step
        self.weight += other.weight

    @property
    def mean(self) -> float | None:
        return self.centre if self.weight else None

    @property
    def std_dev(self) -> float | None:
        """The population form, whose divisor is the total weight."""
        return math.sqrt(self.squared_deviations / self.weight) if self.weight else None
