"""A request's Python values as Arrow columns, of the types that training had."""

import functools
from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np
import pyarrow as pa

from feedline import _native
from feedline.core.arrow import casting
from feedline.core.arrow.joining import one_array
from feedline.core.arrow.lists import decoded, decoded_type, innermost, is_list
from feedline.core.arrow.native_batches import AnyBatch, NativeBatch
from feedline.core.arrow.texts import is_text
from feedline.core.arrow.types import is_time, unencoded
from feedline.core.errors import DataError, SpecError
from feedline.features.serve.request_values import array_of, as_requested, python
from feedline.program.native_types import computed_type, element_type

_FAILURES = (pa.ArrowException, OverflowError, TypeError, ValueError)
_FORMATS = {
    "b": pa.bool_(),
    "i": pa.int32(),
    "l": pa.int64(),
    "f": pa.float32(),
    "g": pa.float64(),
    "U": pa.large_string(),
    "Z": pa.large_binary(),
}


class Side:
    """Reads the columns that are needed from one side of requests."""

    def __init__(self, names: Sequence[str], trained: Mapping[str, pa.DataType]) -> None:
        self._names = list(names)
        self._types = [trained.get(name) for name in names]
        self._letters = "".join(f"{_letters(type)} " for type in self._types).encode()
        self._schemas = functools.lru_cache(64)(self._schema)

    def of_row(self, row: Mapping[str, Any] | pa.RecordBatch) -> AnyBatch:
        if isinstance(row, pa.RecordBatch):
            if row.num_rows != 1:
                raise SpecError(f"user must have one row; got {row.num_rows}")
            return row
        values = [row[name] for name in self._names]
        if read := self._natively(values, 1, True):
            return read
        values = list(map(python, values))
        return self._natively(values, 1, True) or self._by_arrow([[value] for value in values], 1)

    def of_columns(self, columns: Mapping[str, Any] | pa.RecordBatch) -> AnyBatch:
        if isinstance(columns, pa.RecordBatch):
            return columns
        values = [columns[name] for name in self._names]
        first = self._names[0] if values else next(iter(columns), None)
        rows = 1 if first is None else len(_checked(first, columns[first]))
        plain = [_viewed(column) if type(column) is np.ndarray else column for column in values]
        return self._natively(plain, rows, False) or self._by_arrow(values, rows)

    def _natively(self, values: list[Any], rows: int, bare: bool) -> NativeBatch | None:
        if not (read := _native.read_request(values, rows, bare, self._letters)):
            return None
        return NativeBatch(self._schemas(read[1]), read[0], rows)

    def _schema(self, letters: bytes) -> pa.Schema:
        return pa.schema(zip(self._names, map(_spelled, letters.decode().split()), strict=True))

    def _by_arrow(self, values: list[Any], rows: int) -> AnyBatch:
        arrays = list(map(_column, self._names, values, self._types))
        for name, array in zip(self._names, arrays, strict=True):
            if len(array) != rows:
                reason = f"expected {rows} values, as {self._names[0]!r} has; found {len(array)}"
                raise DataError(reason, feature=name)
        return pa.RecordBatch.from_arrays(arrays, self._names)


def _letters(type: pa.DataType | None) -> str:
    """The nearest type that the native reader makes, as native/python/requests.cpp spells it."""
    if type is None:
        return "?"
    if isinstance(type, pa.FixedShapeTensorType) or pa.types.is_struct(
        plain := computed_type(type)
    ):
        return "!"
    if pa.types.is_map(plain):
        keys = _letters(plain.key_type)
        return f"m{keys}{_letters(plain.item_type)}" if len(keys) == 1 else "!"
    if is_list(plain):
        return f"+{_letters(decoded_type(type).value_type)}"
    if pa.types.is_integer(plain) and plain != pa.int32():
        return "l"
    plain = pa.large_string() if is_text(plain) else plain
    return next((letter for letter, known in _FORMATS.items() if known == plain), "?")


def _spelled(letters: str) -> pa.DataType:
    if letters[0] == "m":
        entry = pa.struct({"key": _spelled(letters[1]), "value": _spelled(letters[2:])})
        return pa.large_list(entry)
    return pa.large_list(_spelled(letters[1:])) if letters[0] == "+" else _FORMATS[letters]


def is_stored_alike(given: pa.DataType, goal: pa.DataType) -> bool:
    """Whether a program may take a column of one type for one of the other, with no cast."""
    if given == goal or (is_text(given) and goal in (pa.binary(), pa.large_binary())):
        return True
    if pa.types.is_map(goal) and pa.types.is_large_list(given):
        entry, parts = element_type(given), (goal.key_type, goal.item_type)
        is_pair = pa.types.is_struct(entry) and entry.names == ["key", "value"]
        return is_pair and all(map(is_stored_alike, (field.type for field in entry), parts))
    if all(pa.types.is_list(type) or pa.types.is_large_list(type) for type in (given, goal)):
        return is_stored_alike(given.value_type, goal.value_type)
    return {given, goal} == {pa.string(), pa.large_string()}


def _viewed(array: np.ndarray) -> Any:
    if array.dtype.kind in "OUS":
        return array.tolist()
    return array.data if array.dtype.kind in "if" else array


def _checked(name: str, values: Any) -> Any:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Sized):
        raise SpecError(f"items[{name!r}] must have a value for each candidate; got {values!r}")
    return values


def _column(name: str, values: Any, trained: pa.DataType | None) -> pa.Array:
    if isinstance(_checked(name, values), pa.Array | pa.ChunkedArray):
        return one_array(values) if isinstance(values, pa.ChunkedArray) else values
    try:
        if hasattr(values, "__array__") and not hasattr(values, "dtypes"):  # Not pandas.
            values = np.asanyarray(values)
        if getattr(values, "ndim", 1) == 2 and not isinstance(trained, pa.MapType):
            return pa.FixedSizeListArray.from_arrays(values.reshape(-1), values.shape[1])
        if getattr(values, "ndim", 0) == 1 and values.dtype != object:
            return decoded(pa.array(values))
        if hasattr(values, "isna"):
            values = values.where(values.notna(), None)
        return array_of(list(values), trained)
    except _FAILURES as error:
        raise DataError(f"its values have no one type: {error}", feature=name) from None


def as_trained(given: pa.DataType, trained: pa.DataType, exactly: bool) -> pa.DataType:
    """The type to cast to, so that the results are training's.

    Unless it must be the trained one `exactly`, casts that no encoder would notice are left out.
    """
    plain, goal = decoded_type(given), decoded_type(trained := unencoded(trained))
    if pa.types.is_null(plain):
        return trained
    if pa.types.is_null(goal):
        return given
    if is_list(plain):
        element = goal.value_type if is_list(goal) else trained
        inner = as_trained(plain.value_type, element, exactly)
        is_variable = pa.types.is_list(trained) or pa.types.is_large_list(trained)
        if is_list(goal) and inner == element and (exactly or not is_variable):
            return trained
        if pa.types.is_fixed_size_list(goal):
            return trained
        return given if inner == plain.value_type else pa.large_list(inner)
    if is_list(goal):  # One value for a list. Text may be delimited.
        if is_text(plain) and not is_time(innermost(goal)):
            return given
        return as_trained(given, goal.value_type, exactly)
    if pa.types.is_struct(plain) != pa.types.is_struct(goal):
        return given
    numeric = pa.types.is_integer(plain) or pa.types.is_floating(plain)
    alike = (is_text(plain) and is_text(goal)) or (numeric and pa.types.is_integer(goal))
    return given if alike and not exactly else trained


def cast(batch: pa.RecordBatch, casts: Sequence[tuple[int, pa.Field]]) -> pa.RecordBatch:
    for index, field in casts:
        convert = functools.partial(casting.cast, type=field.type, rule=as_requested)
        try:
            batch = batch.set_column(index, field, convert(batch.column(index)))
        except casting.CAST_ERRORS as error:
            row = casting.first_misfit(batch.column(index), convert)
            reason = f"expected {field.type}, as in training: {error}"
            raise DataError(reason, record=row, feature=field.name) from None
    return batch
