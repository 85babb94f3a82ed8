"""Every combination of the values of several inputs."""

from collections.abc import Sequence
from dataclasses import KW_ONLY
from typing import Annotated, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import Field

from feedline.core.arrow.lists import Int64s, splits_of
from feedline.core.arrow.texts import is_text
from feedline.core.descriptions import description
from feedline.core.errors import DataError
from feedline.features.compile.cells import Cells, ranges, tokens
from feedline.features.compile.encoders import fingerprints
from feedline.features.compile.entries import joined
from feedline.features.kinds.base import InputNames
from feedline.features.kinds.id_feature import IdFeature

_MOST_AT_ONCE = 2**28
_FACTOR = np.uint64(0xC6A4A7935BD1E995)
_KEY = 0xDECAFCAFFE


@description("cross")
class Cross(IdFeature):
    """An id for each combination, with the last input varying fastest.

    With `method="tensorflow"`, `hash_buckets` gives the ids of `tf.sparse.cross_hashed`, and a
    vocabulary holds the parts joined by `_X_`. `method="torcheasyrec"` joins the parts by `_`,
    and by default hashes as TorchEasyRec does.
    """

    columns: InputNames
    _: KW_ONLY
    method: Literal["tensorflow", "torcheasyrec"] = "tensorflow"
    hash_key: Annotated[int, Field(ge=0, lt=2**64)] | None = None
    max_combinations: Annotated[int, Field(ge=1, le=_MOST_AT_ONCE)] = 2**20

    _splits = False

    def __post_init__(self) -> None:
        if len(self.columns) < 2:
            raise ValueError("a cross needs two or more columns")
        if self.buckets or self.hex or self.hash == "modulo":
            raise ValueError("a cross is no integer. Give hash_buckets or a vocabulary")
        if self._chains and (self.hash or self.mask_value is not None):
            raise ValueError("TensorFlow's cross has its own hash. Give method='torcheasyrec'")
        if self.hash_key is not None and not self._chains:
            raise ValueError("hash_key needs hash_buckets and method='tensorflow'")
        super().__post_init__()

    @property
    def _inputs(self) -> tuple[str, ...]:
        return tuple(self.columns)

    @property
    def _chains(self) -> bool:
        """Whether the parts' hashes are chained, rather than their texts joined."""
        return self.method == "tensorflow" and self.hash_buckets is not None

    @property
    def _rule(self) -> str:
        return "modulo" if self._chains else self._text_rule

    @property
    def _text_rule(self) -> str:
        return self.hash or ("fingerprint64" if self.method == "tensorflow" else "torcheasyrec")

    def _values(self, columns: Sequence[pa.Array]) -> pa.Array:
        keep_empty = self.method == "tensorflow" if self.keep_empty is None else self.keep_empty
        parts = [tokens(column, self.separator, keep_empty) for column in columns]
        splits, picks = _product(parts, self.max_combinations)
        if self._chains:
            hashes = np.full(splits[-1], self.hash_key or _KEY, np.uint64)
            for part, pick in zip(parts, picks, strict=True):
                values = fingerprints(part.values) if is_text(part.values.type) else part.values
                hashes = _chained(hashes, np.asarray(values).view(np.uint64)[pick])
            return Cells(splits, pa.array(hashes)).column()
        texts = [part.texts().values.take(pick) for part, pick in zip(parts, picks, strict=True)]
        return Cells(splits, joined(texts, "_X_" if self.method == "tensorflow" else "_")).column()


def _product(parts: list[Cells], most_in_a_row: int) -> tuple[Int64s, list[Int64s]]:
    """The splits of the combinations, and for each part which of its values they take."""
    sizes = np.prod([part.lengths for part in parts], axis=0, dtype=np.float64)
    if sizes.max(initial=0) > most_in_a_row or sizes.sum() > _MOST_AT_ONCE:
        raise DataError(
            f"the row has {sizes.max():,.0f} combinations; a row may have {most_in_a_row:,}, and "
            f"the rows that are computed together {_MOST_AT_ONCE:,}. Cross slices of the lists, "
            "or raise max_combinations=",
            record=int(sizes.argmax()),
        )
    lengths = sizes.astype(np.int64)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    if len(rows) == np.count_nonzero(lengths):
        return splits_of(lengths), [part.splits[rows] for part in parts]
    rest, picks = ranges(np.zeros_like(lengths), lengths), []
    for part in reversed(parts):
        rest, place = np.divmod(rest, part.lengths[rows])
        picks.append(part.splits[rows] + place)
    return splits_of(lengths), picks[::-1]


def _chained(hashes: NDArray[np.uint64], values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """TensorFlow's FingerprintCat64."""

    def mix(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
        return words ^ words >> np.uint64(47)

    return mix(mix((hashes ^ _FACTOR ^ mix(values * _FACTOR) * _FACTOR) * _FACTOR) * _FACTOR)
