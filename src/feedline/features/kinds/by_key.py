"""Numbers that fitting finds for each key: counts, means and target encodings."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import Field, InstanceOf

from feedline.core.arrow.texts import BYTES
from feedline.core.descriptions import OR_JUST_ONE, description
from feedline.core.errors import SpecError
from feedline.features.compile import reading
from feedline.features.compile.combiners import Combiner, combined
from feedline.features.inputs import InputName, InputNames
from feedline.features.kinds.number_feature import NumberFeature
from feedline.features.words import Words
from feedline.program import operations
from feedline.program.operations import each, spread, values
from feedline.program.values import Value, constant, operation

KeyNames = Annotated[InputNames, OR_JUST_ONE]
Smoothing = Annotated[float, Field(ge=0, allow_inf_nan=False)]
ByKeyAndFold = NDArray[np.float64]

NO_KEY = b""
"""The first word of a table. It stands for a missing key, and for any that fitting did not see."""

BETWEEN_KEYS = b"\0\xff\0"
_MOST_KEYS_IN_A_ROW = 2**20


@dataclass(frozen=True, kw_only=True)
class KeyStatistic(NumberFeature):
    """Looks up each combination of keys in a `table`, which `fit` makes."""

    combiner: Combiner = "mean"
    table: InstanceOf[Words] | None = None

    @property
    def _inputs(self) -> tuple[str, ...]:
        return tuple(self.keys)  # type: ignore[attr-defined]

    @property
    def _unfitted(self) -> list[str]:
        return ["table"] * (self.table is None) + super()._unfitted

    @property
    def _folds(self) -> int:
        return 1

    def _observed(self, columns: Sequence[Value]) -> list[Value]:
        """For fitting: each key, and with it the row's number and its fold."""
        keys = self._keys(columns)
        beside = self._number_and_fold(columns[len(self._inputs) :])
        return [values(keys), *(values(spread(keys, one)) for one in beside)]

    def _number_and_fold(self, fitted_on: Sequence[Value]) -> tuple[Value, Value]:
        return _number(fitted_on[0]) if fitted_on else constant(1.0), constant(0)

    def _results(self, counts: ByKeyAndFold, sums: ByKeyAndFold) -> ByKeyAndFold:
        """For each key its result over all rows, and perhaps then one without each fold."""
        raise NotImplementedError

    def _keys(self, columns: Sequence[Value]) -> Value:
        first, *others = (reading.keys(one, self.separator) for one in columns[: len(self._inputs)])
        if not others:
            return first
        settings: Any = _MOST_KEYS_IN_A_ROW, BETWEEN_KEYS
        return operation("cross_texts", [first, *others], pa.large_list(BYTES), *settings)

    def _values(self, columns: Sequence[Value]) -> Value:
        assert self.table is not None
        index, results = self.table.index, self.table.column("values")
        assert results is not None
        keys = operations.fill_lists(
            self._keys(columns), pa.array([NO_KEY], BYTES), also_empty=True
        )

        def found(words: Value) -> Value:
            rows = operations.fill_nulls(operation("find_words", [words], pa.int64(), index), 0)
            if (width := results.type.list_size) > 1:
                rows = operation("multiply_checked", [rows, constant(width)], pa.int64())
            for fold_by in columns[len(self._inputs) :]:
                place = operations.fill_nulls(_fold(fold_by, self._folds, first=1), 0)
                rows = operation("add_checked", [rows, values(spread(keys, place))], pa.int64())
            return operations.take(results.flatten(), rows)

        return combined(each(keys, found), self.combiner)


@description("count")
class Count(KeyStatistic):
    """How often fitting saw the key. One that it did not see, or a missing one, gives 0.

    >>> from feedline import Features, from_arrow
    >>> features = Features({"orders": Count("shop")}).fit(from_arrow({"shop": ["a", "a", "b"]}))
    >>> features.request({}, {"shop": ["a", "new"]}).dump()
    ['orders:2.0', 'orders:0.0']

    Args:
        keys: A column, or several whose values together are the key.
        combiner: Makes one number of a row that has several keys.
        table: What `fit` found.
    """

    keys: KeyNames

    def _results(self, counts: ByKeyAndFold, sums: ByKeyAndFold) -> ByKeyAndFold:
        return counts


@description("mean")
class Mean(KeyStatistic):
    """A column's mean over the rows with the key. An unknown key gives the mean of all.

    A row's own value is part of it, so for a label take `TargetEncoding`.

    Args:
        keys: A column, or several whose values together are the key.
        of: The column of numbers, which only fitting reads.
        smoothing: So many rows with the mean of all are added to each key's.
        combiner: Makes one number of a row that has several keys.
        table: What `fit` found.
    """

    keys: KeyNames
    of: InputName
    _: KW_ONLY
    smoothing: Smoothing = 0.0

    @property
    def _fitted_on(self) -> tuple[str, ...]:
        return (self.of,)

    def _results(self, counts: ByKeyAndFold, sums: ByKeyAndFold) -> ByKeyAndFold:
        return _smoothed(counts, sums, self.smoothing)


@description("target_encoding")
class TargetEncoding(KeyStatistic):
    """The label's mean for the key, over the rows of the other folds, so that none sees its own.

    A request, and a row without `fold_by`, gets the mean over all folds.

    Args:
        keys: A column, or several whose values together are the key.
        target: The column of the label, which only fitting reads.
        fold_by: A column such as a row's id or its session. Its hash picks the row's fold.
        folds: How many there are.
        smoothing: So many rows with the mean of all keys are added to each key's.
        combiner: Makes one number of a row that has several keys.
        table: What `fit` found.
    """

    keys: KeyNames
    target: InputName
    _: KW_ONLY
    fold_by: InputName
    folds: Annotated[int, Field(ge=2, le=100)] = 5
    smoothing: Smoothing = 20.0

    def __post_init__(self) -> None:
        if self.fold_by in (*self.keys, self.target):
            raise ValueError("fold_by must be neither a key nor the target. Give a row's id")
        super().__post_init__()

    @property
    def _fitted_on(self) -> tuple[str, ...]:
        return self.target, self.fold_by

    @property
    def _fold_input(self) -> str:
        return self.fold_by

    @property
    def _folds(self) -> int:
        return self.folds

    def _number_and_fold(self, fitted_on: Sequence[Value]) -> tuple[Value, Value]:
        reason = f"{self.fold_by!r} is missing, so the row has no fold. Give another fold_by="
        folds = operations.refuse_nulls(_fold(fitted_on[1], self.folds), reason)
        return _number(fitted_on[0]), folds

    def _results(self, counts: ByKeyAndFold, sums: ByKeyAndFold) -> ByKeyAndFold:
        if np.count_nonzero(counts.sum(axis=0)) < 2:
            raise SpecError("all rows are in one fold. Give a fold_by= that has more values")
        chosen = [np.arange(self.folds) != left_out for left_out in range(-1, self.folds)]
        counts, sums = (
            np.stack([one.sum(axis=1, where=folds) for folds in chosen], axis=1)
            for one in (counts, sums)
        )
        return _smoothed(counts, sums, self.smoothing)


def _smoothed(counts: ByKeyAndFold, sums: ByKeyAndFold, smoothing: float) -> ByKeyAndFold:
    if not counts.any():
        raise SpecError("the data has no row with both a key and a finite number to fit it on")
    overall = sums.sum(axis=0) / counts.sum(axis=0)
    means: ByKeyAndFold = np.tile(overall, (len(counts), 1))
    np.divide(sums + smoothing * overall, counts + smoothing, out=means, where=counts > 0)
    return means


def _number(column: Value) -> Value:
    """A row's one number, which in an Example is a list of one."""
    lists = operations.null_if_empty(reading.cells(column, None))
    reason = "expected one number to fit on in each row, found {0}"
    return reading.as_floats(operations.element(operations.expect_length(lists, 1, reason), 0))


def _fold(column: Value, folds: int, first: int = 0) -> Value:
    name = operations.element(reading.keys(column, None), 0)
    return operation("hash", [name], pa.int64(), first, folds, False)
