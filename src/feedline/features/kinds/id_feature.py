"""The options of features that give ids, and the encoder that they make."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
import pyarrow as pa
from pydantic import Field, StrictInt

from feedline import _native
from feedline.core.arrow.texts import BYTES
from feedline.core.errors import DataError
from feedline.features.compile.encoders import ID_RULES, Encoder, Ids
from feedline.features.kinds.base import Feature, Form
from feedline.features.vocabulary import Positive, Vocabulary, VocabularyLike
from feedline.features.words import word_table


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

        def encoder(rule: str, defaults: list[int], single: bool | None, separator: str) -> Ids:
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
            undivided = encoder(rule, defaults, single, "") if separator else None
            return Ids(native, size, single, bool(separator), undivided)

        defaults = []
        if len(texts := self._default_texts):
            try:
                defaults = encoder(self._text_rule, [], True, separator)(texts).to_pylist()
            except DataError as error:
                raise ValueError(f"default: {error.reason}") from None
        value_dim = self._form.value_dim
        single = value_dim == 1 if value_dim is not None or len(defaults) > 1 else None
        return encoder(self._rule, defaults, single, separator)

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
