"""What all kinds of feature share: their options, and the encoder that the options make."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import AfterValidator, BeforeValidator, Field, StrictInt

from feedline import _native
from feedline.errors import DataError, SpecError
from feedline.features import normalizers
from feedline.features.caching import Cached
from feedline.features.cells import BYTES, Cells
from feedline.features.encoders import ID_RULES, Encoder, Ids, Numbers
from feedline.features.sequence import SequenceLike
from feedline.features.vocabulary import Positive, Vocabulary, VocabularyLike
from feedline.features.words import word_table

Names = Annotated[Sequence[str], Field(min_length=1), AfterValidator(tuple)]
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
        texts = pa.array([[str(value) for value in values]], pa.list_(pa.string()))
        return Cells.of(texts, self.separator)


@dataclass(frozen=True, kw_only=True)
class IdFeature(Feature):
    """A feature whose values are text or integers, which a bucketizer turns into ids."""

    hash_buckets: Positive | None = None
    buckets: Positive | None = None
    vocabulary: VocabularyLike = None
    hash: Literal["fingerprint64", "torcheasyrec", "modulo"] | None = None
    mask_value: StrictInt | str | None = None
    out_of_range: Annotated[int, Field(ge=0)] | None = None
    hex: bool = False
    keep_empty: bool | None = None

    _splits: ClassVar[bool] = True
    """Whether what goes to the encoder may still be delimited."""
    _empty_step: ClassVar[str | None] = "0"

    def __post_init__(self) -> None:
        self._check_id_options()
        super().__post_init__()

    @property
    def _bucketizers(self) -> list[str]:
        names = "hash_buckets", "buckets", "vocabulary", "boundaries"
        return [name for name in names if getattr(self, name, None) is not None]

    def _check_id_options(self) -> None:
        if len(given := self._bucketizers) != 1:
            found = f"got {' and '.join(given)}" if given else "got none"
            raise ValueError(f"give one of hash_buckets, buckets and vocabulary; {found}")
        if (self.value_dim or 0) > 1:
            raise ValueError("for ids, value_dim is 1 (the first only) or 0 (any number)")
        if self.out_of_range is not None and not self.out_of_range < (self.buckets or 0):
            raise ValueError("out_of_range must be an id below buckets")
        if self.hash and (self.buckets or (self.vocabulary and self.hash == "modulo")):
            raise ValueError(f"hash={self.hash!r} has no use beside {given[0]}")
        if self.mask_value is not None and (
            (self.hash_buckets or 0) < 2 or self.hash == "modulo" or self.hex
        ):
            raise ValueError("mask_value needs 2 or more hash_buckets, and a hash of text")
        if self.hex and self.vocabulary:
            raise ValueError("a vocabulary takes hexadecimal ids as the text that they are")

    @property
    def num_embeddings(self) -> int:
        vocabulary: Vocabulary = self.vocabulary
        return self.hash_buckets or self.buckets or vocabulary.num_embeddings

    @property
    def _form(self) -> Form:
        value_dim = 1 if self.sequence and self.value_dim is None else self.value_dim
        return Form(True, bool(self.sequence), value_dim)

    @property
    def _unfitted(self) -> list[str]:
        return ["vocabulary"] if self.vocabulary and self.vocabulary.words is None else []

    @property
    def _rule(self) -> str:
        """How the encoder maps the values."""
        return self._text_rule

    @property
    def _text_rule(self) -> str:
        return "range" if self.buckets else self.hash or "fingerprint64"

    @property
    def _default_texts(self) -> pa.Array:
        default = None if self.default == "" else self.default
        if default is None and self.sequence and self._missing_id is None:
            default = self._empty_step
        if default is None:
            return pa.array([], BYTES)
        return self._default_cells(default).present().texts().values

    @property
    def _missing_id(self) -> int | None:
        if self.default not in (None, ""):
            return None
        if self.mask_value == "":
            return 0
        return self.vocabulary.missing_id if self.vocabulary else None

    def _make_encoder(self) -> Encoder:
        return self._id_encoder(self.num_embeddings)

    def _id_encoder(self, size: int) -> Ids:
        words, others = self._words(size)
        separator = (self.separator or "") if self._splits else ""
        empty, missing = bool(self.keep_empty), self._missing_id

        def encoder(rule: str, defaults: list[int], single: bool | None) -> Ids:
            native = _native.IdEncoder(
                words,
                ID_RULES[rule],
                others.start,
                others.stop - others.start,
                self.out_of_range,
                self.hex,
                separator.encode(),
                empty,
                missing,
                defaults,
            )
            return Ids(native, size, single, bool(separator))

        defaults = []
        if len(texts := self._default_texts):
            try:
                defaults = encoder(self._text_rule, [], True)(texts).to_pylist()
            except DataError as error:
                raise ValueError(f"default: {error.reason}") from None
        value_dim = self._form.value_dim
        single = value_dim == 1 if value_dim is not None or len(defaults) > 1 else None
        return encoder(self._rule, defaults, single)

    def _words(self, size: int) -> tuple[_native.WordTable | None, range]:
        """The values that have ids of their own, and the ids that the others share."""
        if self.mask_value is not None:
            masked = pa.array([str(self.mask_value)], BYTES)
            return word_table(masked, np.zeros(1, np.int64)), range(1, size)
        vocabulary: Vocabulary | None = self.vocabulary
        if vocabulary is None:
            return None, range(size)
        if vocabulary.numbering != "torcheasyrec" or not len(defaults := self._default_texts):
            return vocabulary._table, vocabulary.unknown_ids
        # The default is 0, unless a list of words holds it. Given ids do not.
        parts = [
            (vocabulary._words.texts, vocabulary.ids),
            (defaults, np.zeros(len(defaults), int)),
        ]
        if vocabulary._words.column("id") is not None:
            parts.reverse()
        texts, ids = zip(*parts, strict=True)
        return word_table(pa.concat_arrays(texts), np.concatenate(ids)), vocabulary.unknown_ids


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


@dataclass(frozen=True, kw_only=True)
class AnyFeature(IdFeature, NumberFeature):
    """A feature that gives numbers, unless it has `hash_buckets`, `buckets` or a `vocabulary`."""

    def __post_init__(self) -> None:
        if len(self._bucketizers) > 1:
            raise ValueError(f"give one bucketizer; got {' and '.join(self._bucketizers)}")
        unused = NumberFeature if self._family is IdFeature else IdFeature
        for field in dataclasses.fields(unused)[len(dataclasses.fields(Feature)) :]:
            if getattr(self, field.name) != field.default:
                what = "ids" if self._family is IdFeature else "numbers"
                raise ValueError(f"{field.name} has no use in a feature that gives {what}")
        if self._family is IdFeature:
            self._check_id_options()
        else:
            self._check_number_options()
        Feature.__post_init__(self)

    @property
    def _family(self) -> Any:
        ids = self.hash_buckets or self.buckets or self.vocabulary
        return IdFeature if ids else NumberFeature

    @property
    def num_embeddings(self) -> int:
        return int(self._family.num_embeddings.fget(self))

    @property
    def _form(self) -> Form:
        form: Form = self._family._form.fget(self)
        return form

    @property
    def _unfitted(self) -> list[str]:
        return list(self._family._unfitted.fget(self))

    def _make_encoder(self) -> Encoder:
        encoder: Encoder = self._family._make_encoder(self)
        return encoder


def takes_ids(feature: Feature) -> bool:
    """Whether the feature's values are text or integers that have a bucketizer."""
    return isinstance(feature, IdFeature) and getattr(feature, "_family", IdFeature) is IdFeature
