"""A request's Python values as Arrow columns, of the types that training had."""

import contextlib
import functools
from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np
import pyarrow as pa

from feedline import _native
from feedline.columns.exported import Exported, Rows
from feedline.columns.lists import decoded, decoded_type, is_list, splits_of
from feedline.columns.texts import is_text
from feedline.errors import DataError, SpecError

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

    def of_row(self, row: Mapping[str, Any] | pa.RecordBatch) -> Rows:
        if isinstance(row, pa.RecordBatch):
            if row.num_rows != 1:
                raise SpecError(f"user must have one row; got {row.num_rows}")
            return row
        values = [row[name] for name in self._names]
        if read := self._natively(values, 1, True):
            return read
        values = list(map(_python, values))
        return self._natively(values, 1, True) or self._by_arrow([[value] for value in values], 1)

    def of_columns(self, columns: Mapping[str, Any] | pa.RecordBatch) -> Rows:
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

    def _by_arrow(self, values: list[Any], rows: int) -> Rows:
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


def _python(value: Any) -> Any:
    if isinstance(value, pa.Scalar):
        return value.as_py()
    if isinstance(value, np.datetime64 | np.timedelta64) or not hasattr(value, "tolist"):
        return value
    return value.tolist()


def _column(name: str, values: Any, trained: pa.DataType | None) -> pa.Array:
    if isinstance(_checked(name, values), pa.Array | pa.ChunkedArray):
        return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    if hasattr(values, "__array__") and not hasattr(values, "dtypes"):  # Not pandas.
        values = np.asanyarray(values)
    if getattr(values, "ndim", 1) == 2:
        return pa.FixedSizeListArray.from_arrays(values.reshape(-1), values.shape[1])
    # Python's dicts don't tell a map from a struct, and its tuples tell neither.
    if trained is not None and (pa.types.is_map(trained) or pa.types.is_struct(trained)):
        with contextlib.suppress(*_FAILURES):
            return pa.array(values, trained)
    try:
        return _inferred(values)
    except _FAILURES as error:
        raise DataError(f"its values have no one type: {error}", feature=name) from None


def _inferred(values: Any) -> pa.Array:
    if isinstance(values, list) and any(isinstance(value, dict) for value in values):
        maps = [{} if value is None else dict(value) for value in values]
        keys = _inferred([key for one in maps for key in one])
        items = _inferred([item for one in maps for item in one.values()])
        entries = pa.StructArray.from_arrays([keys, items], ["key", "value"])
        return pa.LargeListArray.from_arrays(splits_of(np.array(list(map(len, maps)))), entries)
    try:
        return pa.array(values)
    except OverflowError:
        return pa.array(values, pa.uint64())


def as_trained(given: pa.DataType, trained: pa.DataType, exactly: bool) -> pa.DataType:
    """The type to cast to, so that the results are training's. Needless casts are left out."""
    if pa.types.is_null(given):
        return decoded_type(trained) if not pa.types.is_map(trained) else trained
    plain, goal = decoded_type(given), decoded_type(trained)
    if is_list(plain) and not pa.types.is_map(given):
        inner = as_trained(plain.value_type, goal.value_type if is_list(goal) else goal, exactly)
        return given if inner == plain.value_type else pa.large_list(inner)
    if pa.types.is_nested(plain) or pa.types.is_null(goal):
        return given
    if pa.types.is_nested(goal):  # One value for a list. Text may be delimited.
        return (
            as_trained(given, goal.value_type, exactly)
            if is_list(goal) and not is_text(plain)
            else given
        )
    numeric = pa.types.is_integer(plain) or pa.types.is_floating(plain)
    alike = (is_text(plain) and is_text(goal)) or (numeric and pa.types.is_integer(goal))
    return given if alike and not exactly else goal


def cast(batch: pa.RecordBatch, casts: Sequence[tuple[int, pa.Field]]) -> pa.RecordBatch:
    for index, field in casts:
        column = batch.column(index)
        try:
            if pa.types.is_null(column.type):
                column = pa.nulls(len(column), field.type)
            elif is_text(field.type) and not is_text(column.type):
                column = decoded(column).cast(pa.large_string())
            leaf = field.type.value_type if is_list(field.type) else field.type
            column = column.cast(field.type, safe=not pa.types.is_floating(leaf))
        except pa.ArrowException as error:
            reason = f"expected {field.type}, as in training: {error}"
            raise DataError(reason, feature=field.name) from None
        batch = batch.set_column(index, field, column)
    return batch
