"""The options of features that give numbers, and the encoder that they make."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
import pyarrow as pa
from pydantic import AfterValidator, BeforeValidator, Field, StrictInt

from feedline import _native
from feedline.core.errors import DataError, SpecError
from feedline.features import normalizers
from feedline.features.compile.encoders import Encoder, Numbers
from feedline.features.kinds.base import Feature, Form


def _listed(given: Any) -> Any:
    return given.tolist() if isinstance(given, np.ndarray) else given


def _check_boundaries(boundaries: Sequence[float]) -> tuple[float, ...]:
    if np.isnan(boundaries).any() or (np.array(boundaries[1:]) < boundaries[:-1]).any():
        raise ValueError("boundaries must ascend")
    return tuple(boundaries)


@dataclass(frozen=True, kw_only=True)
class NumberFeature(Feature):
    """A feature whose values are numbers: float32, or with `boundaries` the ids of buckets."""

    fill: float | None = None
    clip: tuple[float | None, float | None] | None = None
    normalize: normalizers.Normalize = None
    boundaries: (
        Annotated[Sequence[float], BeforeValidator(_listed), AfterValidator(_check_boundaries)]
        | Annotated[StrictInt, Field(ge=2, le=2**16)]
        | None
    ) = None

    _usual_default: ClassVar[float | None] = 0.0

    def __post_init__(self) -> None:
        self._check_number_options()
        Feature.__post_init__(self)

    def _check_number_options(self) -> None:
        if self.fill is not None and self.default is not None:
            raise ValueError("give fill, which is normalized, or default, which is not; not both")
        if not self._clip[0] <= self._clip[1]:
            raise ValueError(f"clip must be (low, high); got {self.clip}")

    @property
    def num_embeddings(self) -> int:
        if isinstance(self.boundaries, int):
            raise SpecError("the boundaries are not fitted. Call features.fit(data) first")
        if self.boundaries is None:
            raise SpecError(f"a {type(self).__name__} without a bucketizer gives no ids")
        return len(self.boundaries) + 1

    @property
    def _form(self) -> Form:
        value_dim = 1 if self.sequence and self.value_dim is None else self.value_dim
        return Form(self.boundaries is not None, bool(self.sequence), value_dim)

    @property
    def _unfitted(self) -> list[str]:
        normalize = ["normalize"] if self.normalize in normalizers.FITTED else []
        return normalize + (["boundaries"] if isinstance(self.boundaries, int) else [])

    @property
    def _clip(self) -> tuple[float, float]:
        low, high = self.clip or (None, None)
        return -math.inf if low is None else low, math.inf if high is None else high

    def _make_encoder(self) -> Encoder:
        assert not isinstance(self.boundaries, int)
        return self._number_encoder(self.normalize, self.boundaries)

    def _number_encoder(
        self, normalize: normalizers.Normalize, boundaries: Sequence[float] | None
    ) -> Numbers:
        expression = normalizers.expression_of(normalize)
        fill, clip = (None, (-math.inf, math.inf)) if expression else (self.fill, self._clip)
        rule, a, b = normalizers.rule_of(normalize)
        native = _native.NumberEncoder(
            fill, clip[0], clip[1], rule, a, b, self._defaults(), boundaries
        )
        type = pa.float32() if boundaries is None else pa.int64()
        value_dim = self._form.value_dim
        return Numbers(native, type, value_dim, self.separator, self.fill, self._clip, expression)

    def _defaults(self) -> list[float]:
        default = self._usual_default if self.default in (None, "") else self.default
        if default is None or isinstance(default, float):
            return [] if default is None else [default]
        try:
            defaults: list[float] = self._default_cells(default).numbers().values.to_pylist()
        except DataError as error:
            raise ValueError(f"default: {error.reason}") from None
        if None in defaults or len(defaults) not in (1, self.value_dim):
            raise ValueError(f"default must be one number, or value_dim numbers; got {default!r}")
        return defaults
