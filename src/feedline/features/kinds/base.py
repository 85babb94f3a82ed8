"""What all kinds of feature share."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import pyarrow as pa
from pydantic import AfterValidator, Field, StrictInt

from feedline.core.caching import Cached
from feedline.core.errors import SpecError
from feedline.features.compile.cells import Cells
from feedline.features.compile.encoders import Encoder
from feedline.features.sequence import SequenceLike

InputNames = Annotated[Sequence[str], Field(min_length=1), AfterValidator(tuple)]
Scalar = StrictInt | float | str
Default = Scalar | Annotated[Sequence[Scalar], AfterValidator(tuple)] | None


@dataclass(frozen=True)
class Form:
    """What a feature gives, as far as that is known without the data's types."""

    ids: bool
    sequence: bool = False
    value_dim: int | None = None
    weighted: bool = False


@dataclass(frozen=True, kw_only=True)
class Feature(Cached):
    """Computes one column from some others. `docs/features.md` explains the options."""

    default: Default = None
    value_dim: Annotated[int, Field(ge=0, le=2**16)] | None = None
    separator: Annotated[str, Field(min_length=1)] | None = "\x1d"
    sequence: SequenceLike = None
    emit: bool = True
    mask: bool = False
    encoded_default: Default = None

    _as_it_is: ClassVar[bool] = False
    """Whether its one input goes to the encoder unchanged."""
    _maps: ClassVar[tuple[int, ...]] = ()
    """Which inputs are maps to look in. Those are not masked, nor cut into steps unless asked."""

    def __post_init__(self) -> None:
        if not self._unfitted:
            self._encoder  # noqa: B018 (a wrong default shows now, not in the first batch)

    @property
    def num_embeddings(self) -> int:
        """The rows of a table that holds every id that the feature gives."""
        raise SpecError(f"a {type(self).__name__} without a bucketizer gives no ids")

    @property
    def _inputs(self) -> tuple[str, ...]:
        return (self.column,)  # type: ignore[attr-defined]

    @property
    def _form(self) -> Form:
        raise NotImplementedError

    @property
    def _unfitted(self) -> list[str]:
        """The options that `fit` has yet to fill in."""
        return []

    @cached_property
    def _encoder(self) -> Encoder:
        return self._make_encoder()

    def _make_encoder(self) -> Encoder:
        raise NotImplementedError

    def _named(self, name: str) -> Self:
        """The feature under a name, which is its column unless it has one."""
        feature: Any = self
        unnamed = getattr(self, "column", name) is None
        return dataclasses.replace(feature, column=name) if unnamed else self

    def _values(self, columns: Sequence[pa.Array]) -> pa.Array:
        """The kind's own rule: what goes to the encoder for each cell. Null is missing."""
        return columns[0]

    def _compute(self, columns: Sequence[pa.Array]) -> list[pa.Array]:
        return [self._encoder(self._values(columns))]

    def _default_cells(self, default: Any) -> Cells:
        values = default if isinstance(default, tuple) else [default]
        words = [str(v).removesuffix(".0") if isinstance(v, float) else str(v) for v in values]
        texts = pa.array([words], pa.list_(pa.string()))
        return Cells.of(texts, self.separator)
