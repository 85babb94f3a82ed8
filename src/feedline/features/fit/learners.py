"""What fitting gathers from each piece of the data, and the options that it makes of that."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow.lists import is_list
from feedline.core.arrow.texts import is_text, plain
from feedline.core.errors import SpecError
from feedline.features import normalizers
from feedline.features.compile.cells import Cells
from feedline.features.kinds.id_feature import IdFeature
from feedline.features.kinds.number_feature import NumberFeature
from feedline.features.vocabulary import Vocabulary
from feedline.features.words import Words
from feedline.stats.sketches import MomentSketch, QuantileSketch, ValueCounts


@dataclass
class WordLearner:
    """Counts the values of the features that share a vocabulary."""

    counts: ValueCounts
    total: int = 0
    missing: int = 0
    types: set[pa.DataType] = field(default_factory=set)

    @classmethod
    def of(cls, vocabulary: Vocabulary) -> Self:
        held = min(max(vocabulary.capacity, 8 * (vocabulary.max_size or 0)), 2**31)
        return cls(ValueCounts(held // 2))

    def add(self, feature: IdFeature, column: pa.Array) -> None:
        """Sees the values as the feature's encoder will."""
        column, separator = plain(column), feature.separator if feature._splits else None
        if is_list(column.type):
            cells = Cells.of(column, separator).ids()
        else:
            cells = Cells(np.arange(len(column) + 1), column).split(separator).ids()
        words = cells.present(bool(feature.keep_empty))
        self.missing += len(cells.values) - len(words.values)
        self.missing += column.null_count if is_list(column.type) else 0
        if feature._form.value_dim == 1:
            words = words.spans(words.splits[:-1], np.minimum(words.lengths, 1))
        if len(words.values):
            self.types.add(words.values.type)
        self.counts.add(words.values)
        self.total += len(words.values)
        # A default is a word like any other, unless it has an id of its own.
        defaults, empty = feature._default_texts, np.count_nonzero(words.lengths == 0)
        if len(defaults) and empty and feature.vocabulary.numbering != "torcheasyrec":
            self.counts.add(defaults, np.full(len(defaults), empty))
            self.total += int(len(defaults) * empty)
            self.types.add(pa.string())

    def merge(self, other: Self) -> None:
        self.counts.merge(other.counts)
        self.total += other.total
        self.missing += other.missing
        self.types |= other.types

    def check(self, vocabulary: Vocabulary) -> None:
        if vocabulary.max_size is None and self.counts.error >= vocabulary.min_count:
            raise SpecError(
                f"there are over {vocabulary.capacity:,} distinct values, so some would be lost. "
                "Give the vocabulary a max_size, a higher min_count or more capacity, or hash them"
            )

    def result(self, vocabulary: Vocabulary) -> Vocabulary:
        """The vocabulary, with new words after those that it has."""
        ranked = self.counts.ranked()
        seen, counts = ranked["value"], np.asarray(ranked["count"]).astype(np.int64)
        old = vocabulary.words or Words.of([])
        places = np.asarray(pc.index_in(seen, value_set=old.texts).fill_null(-1))
        known = old.column("count")
        old_counts = np.zeros(len(old), np.int64) if known is None else np.array(known, np.int64)
        old_counts[places[places >= 0]] += counts[places >= 0]

        room = None if vocabulary.max_size is None else max(vocabulary.max_size - len(old), 0)
        new = np.flatnonzero((places < 0) & (counts >= vocabulary.min_count))[:room]
        types = self.types | ({old.table["word"].type} if len(old) else set())
        columns = {"word": _typed(pa.concat_arrays([old.texts, seen.take(new)]), types)}
        if old.column("id") is not None:
            columns["id"] = np.append(vocabulary.ids, vocabulary._after_words + np.arange(len(new)))
        columns["count"] = np.append(old_counts, counts[new])
        rare = self.total - int(counts[places >= 0].sum() + counts[new].sum())
        words = Words(pa.table(columns), old.rare + rare, old.missing + self.missing)
        return dataclasses.replace(vocabulary, words=words)


def _typed(words: pa.Array, types: set[pa.DataType]) -> pa.Array:
    """Words as integers if they came so, else as text if they are UTF-8."""
    try:
        texts = words.cast(pa.large_string())
    except pa.ArrowInvalid:
        return words
    if not types or any(map(is_text, types)) or {pa.int64(), pa.uint64()} <= types:
        return texts
    return texts.cast(pa.uint64() if pa.uint64() in types else pa.int64())


@dataclass
class NumberLearner:
    """Sketches a feature's finite numbers, as its normalizer gets them."""

    moments: MomentSketch = field(default_factory=MomentSketch)
    quantiles: QuantileSketch = field(default_factory=QuantileSketch)
    low: float = np.inf
    high: float = -np.inf

    def add(self, feature: NumberFeature, column: pa.Array) -> None:
        numbers = np.asarray(feature._number_encoder(None, None).filled(column).values)
        numbers = numbers[np.isfinite(numbers)]
        if feature.normalize in normalizers.FITTED:
            self.moments.add(numbers)
            self.low = min(self.low, numbers.min(initial=np.inf))
            self.high = max(self.high, numbers.max(initial=-np.inf))
        elif feature.normalize is not None:
            numbers = _normalized(feature.normalize, numbers)
        if isinstance(feature.boundaries, int):
            self.quantiles.add(numbers[np.isfinite(numbers)])

    def merge(self, other: Self) -> None:
        self.moments.merge(other.moments)
        self.quantiles.merge(other.quantiles)
        self.low, self.high = min(self.low, other.low), max(self.high, other.high)

    def result(self, feature: NumberFeature) -> dict[str, Any]:
        if not (self.moments.weight or self.quantiles.count):
            raise SpecError("the data has no finite number to fit it on")
        learned: dict[str, Any] = {}
        if feature.normalize == "minmax":
            learned["normalize"] = normalizers.MinMax(self.low, self.high)
        elif feature.normalize == "zscore":
            # Rounding must not give a constant column a deviation.
            mean, std_dev = self.moments.centre, self.moments.std_dev or 0.0
            spread = (mean, std_dev) if self.low < self.high else (self.low, 0.0)
            learned["normalize"] = normalizers.ZScore(*spread)
        if isinstance(buckets := feature.boundaries, int):
            # A fitted normalizer keeps the order, so one pass finds it and the quantiles too.
            edges = self.quantiles.quantiles(np.arange(1, buckets) / buckets)
            learned["boundaries"] = np.unique(_normalized(learned.get("normalize"), edges)).tolist()
        return learned


def _normalized(normalize: normalizers.Normalize, numbers: np.ndarray) -> np.ndarray:
    return np.asarray(NumberFeature(normalize=normalize)._encoder(pa.array(numbers)))
