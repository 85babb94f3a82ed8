"""Features that give ids or numbers, as their options say."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pyarrow as pa

from feedline.core.arrow.lists import innermost
from feedline.core.arrow.texts import is_text
from feedline.core.errors import SpecError
from feedline.features.kinds.base import Feature, Form
from feedline.features.kinds.id_feature import IdFeature
from feedline.features.kinds.number_feature import NumberFeature
from feedline.program.values import Value

ONLY_NUMBERS: dict[str, Any] = {"clip": (None, None)}
"""Options that change no number, but make a helper give numbers rather than words."""


@dataclass(frozen=True, kw_only=True)
class AnyFeature(IdFeature, NumberFeature):
    """It gives numbers, unless it has `hash_buckets`, `buckets`, a `vocabulary` or `raw`."""

    def __post_init__(self) -> None:
        if len(self._bucketizers) > 1:
            raise ValueError(f"give one bucketizer; got {' and '.join(self._bucketizers)}")
        for name in self._options_of(NumberFeature if self._family is IdFeature else IdFeature):
            what = "ids" if self._family is IdFeature else "numbers"
            raise ValueError(f"{name} has no use in a feature that gives {what}")
        if self._family is IdFeature:
            self._check_id_options()
        else:
            self._check_number_options()
        Feature.__post_init__(self)

    def _options_of(self, family: type[Feature]) -> list[str]:
        """Those that are given."""
        own = dataclasses.fields(family)[len(dataclasses.fields(Feature)) :]
        return [field.name for field in own if getattr(self, field.name) != field.default]

    @cached_property
    def _family(self) -> Any:
        ids = self.hash_buckets or self.buckets or self.vocabulary or self.raw
        return IdFeature if ids or self._gives_words else NumberFeature

    @property
    def _may_find_text(self) -> bool:
        return False

    @property
    def _gives_words(self) -> bool:
        has_options = self._bucketizers or self._options_of(NumberFeature)
        is_vector = (self.value_dim or 0) > 1
        return self._may_find_text and not (self.emit or has_options or is_vector)

    @cached_property
    def _in_numbers(self) -> Self:
        if not self._gives_words:
            return self
        try:
            return dataclasses.replace(self, **ONLY_NUMBERS)
        except SpecError:  # An option, such as its default, makes sense for words alone.
            return self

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

    def _make_defaults(self) -> pa.Array:
        return self._family._make_defaults(self)

    def _encoded(self, column: Value) -> Value:
        feature = self if is_text(innermost(column.type)) else self._in_numbers
        encoded: Value = feature._family._encoded(feature, column)
        return encoded


def takes_ids(feature: Feature) -> bool:
    """Whether the feature's values are text or integers that have a bucketizer."""
    return isinstance(feature, IdFeature) and getattr(feature, "_family", IdFeature) is IdFeature
