"""A request's Python values as Arrow columns, of the types that training had."""

import functools
from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np
import pyarrow as pa

from feedline import _native
from feedline.core.arrow import casting
from feedline.core.arrow.exported import AnyBatch, Exported
from feedline.core.arrow.joining import one_array
from feedline.core.arrow.lists import decoded, decoded_type, innermost, is_list
from feedline.core.arrow.texts import is_text
from feedline.core.arrow.types import is_time, unencoded
from feedline.core.errors import DataError, SpecError
from feedline.features.serve.request_values import array_of, as_requested, python

_FAILURES = (pa.ArrowException, OverflowError, TypeError, ValueError)
_FORMATS = {
    ord("i"): pa.int32(),
    ord("l"): pa.int64(),
    ord("f"): pa.float32(),
    ord("g"): pa.float64(),
    ord("U"): pa.large_string(),
    ord("Z"): pa.large_binary(),
}


class Side:
    """Reads the columns that are needed from one side of requests."""

    def __init__(self, names: Sequence[str], trained: Mapping[str, pa.DataType]) -> None:
        self._names = list(names)
        self._types = [trained.get(name) for name in names]
        self._letters = b"".join(map(_letters, self._types))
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

    def _natively(self, values: list[Any], rows: int, bare: bool) -> Exported | None:
        if not (read := _native.read_request(values, rows, bare, self._letters)):
            return None
        schema, schema_capsule = self._schemas(read[1])
        return Exported(schema, rows, read[0], schema_capsule)

    def _schema(self, letters: bytes) -> tuple[pa.Schema, object]:
        types = [
            pa.large_list(_FORMATS[format]) if nesting == ord("+") else _FORMATS[format]
            for nesting, format in zip(letters[::2], letters[1::2], strict=True)
        ]
        schema = pa.schema(zip(self._names, types, strict=True))
        return schema, schema.__arrow_c_schema__()

    def _by_arrow(self, values: list[Any], rows: int) -> AnyBatch:
        arrays = list(map(_column, self._names, values, self._types))
        for name, array in zip(self._names, arrays, strict=True):
            if len(array) != rows:
                reason = f"expected {rows} values, as {self._names[0]!r} has; found {len(array)}"
                raise DataError(reason, feature=name)
        return pa.RecordBatch.from_arrays(arrays, self._names)


def _letters(type: pa.DataType | None) -> bytes:
    """The nearest type that the native reader makes, for columns that hold only None."""
    if type is None:
        return b" \0"
    nested = is_list(type)
    leaf = decoded_type(decoded_type(type).value_type if nested else type)
    leaf = pa.int64() if pa.types.is_integer(leaf) else pa.large_string() if is_text(leaf) else leaf
    format = next((letter for letter, known in _FORMATS.items() if known == leaf), 0)
    return bytes([ord("+" if nested else " "), format])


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
