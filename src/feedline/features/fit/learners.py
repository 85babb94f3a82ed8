"""What fitting gathers from each piece of the data, and the options that it makes of that."""

import dataclasses
import functools
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from feedline import _native
from feedline.core.arrow.lists import is_list
from feedline.core.arrow.native_batches import AnyBatch, to_arrow, to_native
from feedline.core.arrow.texts import BYTES, is_text
from feedline.core.errors import SpecError
from feedline.features import normalizers
from feedline.features.kinds.number_feature import NumberFeature
from feedline.features.vocabulary import Vocabulary
from feedline.features.words import Words
from feedline.program import operations
from feedline.program.compiling import ArrayFunction
from feedline.program.native_types import imported, native_column, native_type
from feedline.program.values import Value, operation
from feedline.stats.sketches import MomentSketch, QuantileSketch

_COUNTED = pa.struct({"word": BYTES, "count": pa.int64()})
_TALLY = pa.struct(
    {"words": pa.large_list(BYTES), "counts": pa.large_list(pa.int64())}
    | dict.fromkeys(["missing", "rows without", "type"], pa.int64())
)
_NO_NUMBER = "the data has no finite number to fit it on"
_WORD_TYPES = pa.string(), pa.int64(), pa.uint64()


class WordLearner:
    """Counts the words of the features that share a vocabulary."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        held = min(max(vocabulary.capacity, 8 * (vocabulary.max_size or 0)), 2**31 - 2)
        self._counter = _native.WordCounter(held)
        self._tally_type = native_type(_TALLY)
        self._total = self._missing = 0
        self._types: set[pa.DataType] = set()

    @staticmethod
    def summary(feature: Any, column: Value) -> Value:
        return operation("tally", [feature._seen(column)], _TALLY, within=())

    def add(self, feature: Any, summaries: AnyBatch, place: int) -> None:
        native = to_native(summaries)
        assert isinstance(native, _native.ArrowBatch)
        total, missing, without, type = self._counter.add_tally(native, place, self._tally_type)
        self._missing += missing
        self._note(total, _WORD_TYPES[type])
        # A default is a word like any other, unless it has an id of its own.
        if without and self._vocabulary.numbering != "torcheasyrec":
            defaults = feature._default_texts
            self._counter.add(
                native_column(defaults), native_column(pa.repeat(without, len(defaults)))
            )
            self._note(without * len(defaults), pa.string())

    def _note(self, total: int, type: pa.DataType) -> None:
        if not total:
            return
        self._types.add(type)
        self._total += total
        vocabulary = self._vocabulary
        if vocabulary.max_size is None and self._counter.error >= vocabulary.min_count:
            raise SpecError(
                f"there are over {vocabulary.capacity:,} distinct values, so some would be lost. "
                "Give the vocabulary a max_size, a higher min_count or more capacity, or hash them"
            )

    def result(self, feature: Any) -> dict[str, Any]:
        """The vocabulary, with new words after those that it has."""
        vocabulary = self._vocabulary
        seen, counts = imported(self._counter.ranked(native_type(_COUNTED)), _COUNTED).flatten()
        old, counts = vocabulary.words or Words.of([]), np.asarray(counts)
        known = old.column("count")
        old_counts = np.zeros(len(old), np.int64) if known is None else np.array(known, np.int64)
        counted = 0
        if len(old):
            places = np.asarray(old.find(seen).fill_null(-1))
            old_counts[places[places >= 0]] += counts[places >= 0]
            counted = int(counts[places >= 0].sum())
            seen, counts = seen.filter(places < 0), counts[places < 0]
        new = int(np.count_nonzero(counts >= vocabulary.min_count))
        if vocabulary.max_size is not None:
            new = min(new, max(vocabulary.max_size - len(old), 0))
        words, counts = seen[:new], counts[:new]
        rare = self._total - counted - int(counts.sum())
        if len(old) or new < len(seen):  # A copy lets go of the words that were left out.
            words, counts = pa.concat_arrays([old.texts, words]), np.append(old_counts, counts)
        types = self._types | ({old.table["word"].type} if len(old) else set())
        columns = {"word": _typed(words, types)}
        if old.column("id") is not None:
            columns["id"] = np.append(vocabulary.ids, vocabulary._after_words + np.arange(new))
        table = pa.table(columns | {"count": counts})
        learned = Words(table, old.rare + rare, old.missing + self._missing)
        return {"vocabulary": dataclasses.replace(vocabulary, words=learned)}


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
    present: MomentSketch = field(default_factory=MomentSketch)
    present_quantiles: QuantileSketch = field(default_factory=QuantileSketch)
    """These two find the `fill`. The sketches above then get it once for each missing number."""
    missing: int = 0

    @staticmethod
    def summary(feature: Any, column: Value) -> Value:
        numbers = feature._numbers(column)
        numbers = operations.values(numbers) if is_list(numbers.type) else numbers
        return operations.in_one_list(feature._clipped(numbers))

    def add(self, feature: Any, summaries: AnyBatch, place: int) -> None:
        summary = to_arrow(summaries).column(place)
        numbers = np.asarray(summary.values)
        finite = numbers[np.isfinite(numbers)]
        if isinstance(feature.fill, str):
            self.missing += int(np.isnan(numbers).sum())
            (self.present if feature.fill == "mean" else self.present_quantiles).add(finite)
        self._sketch(feature, finite)

    def _sketch(self, feature: Any, numbers: np.ndarray, weights: list[int] | None = None) -> None:
        """Only a single number may have a weight."""
        if feature.normalize in normalizers.FITTED:
            self.moments.add(numbers, weights)
            self.low = min(self.low, numbers.min(initial=np.inf))
            self.high = max(self.high, numbers.max(initial=-np.inf))
        elif feature.normalize is not None:
            numbers = _normalized(feature.normalize, numbers)
        if isinstance(feature.boundaries, int) and (finite := np.isfinite(numbers)).any():
            self.quantiles.add(numbers[finite], weights)

    def _fill(self, feature: Any) -> float:
        if not (self.present.weight or self.present_quantiles.count):
            raise SpecError(_NO_NUMBER)
        is_mean = feature.fill == "mean"
        fill = float(self.present.centre if is_mean else self.present_quantiles.quantiles([0.5])[0])
        if self.missing:
            self._sketch(feature, np.array([fill]), [self.missing])
        return fill

    def result(self, feature: Any) -> dict[str, Any]:
        learned: dict[str, Any] = {}
        if isinstance(feature.fill, str):
            learned["fill"] = self._fill(feature)
        if feature._unfitted != ["fill"] and not (self.moments.weight or self.quantiles.count):
            raise SpecError(_NO_NUMBER)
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
    return np.asarray(_normalizing(normalize)(pa.record_batch({"": numbers})))


@functools.lru_cache(64)
def _normalizing(normalize: normalizers.Normalize) -> ArrayFunction:
    return ArrayFunction(
        lambda frame: NumberFeature(normalize=normalize)._encoded(frame.columns[0])
    )
