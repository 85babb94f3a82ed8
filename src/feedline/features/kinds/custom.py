"""A function of Arrow arrays, and the functions that come with feedline."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline import _native
from feedline.core.arrow.lists import decoded, is_list
from feedline.core.arrow.texts import buffers_of
from feedline.core.descriptions import description, suggest
from feedline.core.errors import SpecError
from feedline.features.compile.cells import Cells
from feedline.features.kinds.any_feature import AnyFeature, takes_ids
from feedline.features.kinds.base import Form, InputNames


@description("custom")
class Custom(AnyFeature):
    """`function(*arrays, **arguments)` gives a value or a list for each row, or null if missing.

    Each row's result must depend on that row alone, and any thread may call it. The function may
    also be the name of one that comes with feedline: `edit_distance` or `regex_replace`.
    """

    columns: InputNames
    function: Callable[..., Any] | str
    _: KW_ONLY
    arguments: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.function, str):
            if self.function not in SHIPPED:
                raise ValueError(f"unknown function {suggest(self.function, SHIPPED)}")
            try:
                self._call([pa.array([], pa.string())] * len(self.columns))
            except TypeError as error:
                raise ValueError(str(error)) from None
        super().__post_init__()

    @property
    def _inputs(self) -> tuple[str, ...]:
        return tuple(self.columns)

    @property
    def _form(self) -> Form:
        # The options alone fix the type, so that the function need not be run to learn it.
        form = super()._form
        usual = 0 if takes_ids(self) else 1
        return Form(form.ids, form.sequence, usual if form.value_dim is None else form.value_dim)

    def _call(self, columns: Sequence[pa.Array]) -> Any:
        function = SHIPPED[self.function] if isinstance(self.function, str) else self.function
        return function(*columns, **(self.arguments or {}))

    def _values(self, columns: Sequence[pa.Array]) -> pa.Array:
        if not (rows := len(columns[0])):
            return pa.array([], pa.int64())
        result = self._call([_undone(column) for column in columns])
        if not isinstance(result, pa.Array | pa.ChunkedArray | np.ndarray | list):
            raise SpecError(f"the function must return an array; got {type(result).__name__}")
        if isinstance(result, np.ndarray) and result.ndim == 2:
            result = pa.FixedSizeListArray.from_arrays(result.reshape(-1), result.shape[1])
        result = decoded(result if isinstance(result, pa.ChunkedArray) else pa.array(result))
        if len(result) != rows:
            raise SpecError(f"the function returned {len(result)} values for {rows} rows")
        return result


def _undone(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if isinstance(column, pa.DictionaryArray) else column


def edit_distance(
    first: pa.Array, second: pa.Array, *, unit: Literal["character", "byte"] = "character"
) -> pa.Array:
    """Levenshtein's distance between two texts."""
    if unit not in ("character", "byte"):
        raise SpecError(f"unit must be 'character' or 'byte'; got {unit!r}")
    one, other = (_units(column, unit) for column in (first, second))
    distances = _native.measure_terms("edit_distance", *one, *other)
    return pa.array(distances, mask=np.asarray(pc.or_(first.is_null(), second.is_null())))


def _units(column: pa.Array, unit: str) -> tuple[np.ndarray, np.ndarray]:
    """The splits of each row's bytes or code points, and those."""
    if is_list(column.type):
        raise SpecError(f"edit_distance compares two texts; found {column.type}")
    cells = Cells(np.arange(len(column) + 1), column).texts()
    cells = cells.holding(cells.values.fill_null(b""))
    offsets, held = buffers_of(cells.values)
    data = held[offsets[0] : offsets[-1]].tobytes()
    if unit == "byte":
        lengths, units = pc.binary_length(cells.values), np.frombuffer(data, np.uint8)
    else:
        lengths = pc.utf8_length(cells.checked(lambda x: x.cast(pa.large_string()), "UTF-8"))
        units = np.frombuffer(data.decode().encode("utf-32-le"), np.uint32)
    return np.append(0, np.cumsum(lengths, dtype=np.int64)), units.astype(np.int32)


def regex_replace(
    column: pa.Array, *, pattern: str, replacement: str, max_replacements: int | None = None
) -> pa.Array:
    """Each text with the matches of an RE2 pattern replaced."""
    cells = Cells.of(column).texts()
    texts = cells.checked(lambda some: some.cast(pa.large_string()), "UTF-8")
    replaced = pc.replace_substring_regex(
        texts, pattern, replacement, max_replacements=max_replacements
    )
    return cells.holding(replaced).column()


SHIPPED: dict[str, Callable[..., pa.Array]] = {
    "edit_distance": edit_distance,
    "regex_replace": regex_replace,
}
