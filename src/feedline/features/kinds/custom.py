"""A function of Arrow arrays, and the functions that come with feedline."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow.lists import decoded, is_list
from feedline.core.descriptions import description, suggest
from feedline.core.errors import SpecError
from feedline.dataset.step import name_of
from feedline.features.compile.reading import as_texts, cells
from feedline.features.inputs import InputNames
from feedline.features.kinds.any_feature import AnyFeature, takes_ids
from feedline.features.kinds.base import Form
from feedline.program import casts
from feedline.program.compiling import ArrayFunction
from feedline.program.operations import each, null_if_empty
from feedline.program.python_operations import by_arrow, on_stored
from feedline.program.values import Value, constant, operation


@description("custom")
class Custom(AnyFeature):
    """The result of a function of your own, or of one that comes with feedline.

    >>> from feedline import Features
    >>> features = Features({"typos": Custom(["a", "b"], "edit_distance")})
    >>> features.request({"a": "cat", "b": "cart"}, {}).dump()
    ['typos:1.0']

    Args:
        columns: The inputs, which the function gets as Arrow arrays.
        function: `function(*arrays, **arguments)` gives a value or a list for each row, or null if
            it is missing. Each row's result must depend on that row alone, and any thread may call
            it. It may also be `"edit_distance"` or `"regex_replace"`.
        arguments: Keyword arguments for the function.
        text: Says that a helper's function gives text, which is handed on as it is.
    """

    columns: InputNames
    function: Callable[..., Any] | str
    _: KW_ONLY
    arguments: Mapping[str, Any] | None = None
    text: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.function, str):
            if self.function not in SHIPPED:
                raise ValueError(f"unknown function {suggest(self.function, SHIPPED)}")
            try:
                self._values([constant("")] * len(self.columns))
            except TypeError as error:
                raise ValueError(str(error)) from None
        if self.text and not self._gives_words:
            raise ValueError("text=True is for a helper (emit=False) with no other result")
        super().__post_init__()

    @property
    def _may_find_text(self) -> bool:
        return self.text or self.function == "regex_replace"

    def _reads_words(self, written: str) -> bool:
        return isinstance(self.function, str) or self.text

    def _ids(self, words: Value, rule: str) -> Value:
        # A function's results must have the type that was promised before it ran.
        return as_texts(words) if self.text else super()._ids(words, rule)

    @property
    def _inputs(self) -> tuple[str, ...]:
        return tuple(self.columns)

    @property
    def _form(self) -> Form:
        # The options alone fix the type, so that the function need not be run to learn it.
        form = super()._form
        usual = 0 if takes_ids(self) else 1
        return replace(form, value_dim=usual if form.value_dim is None else form.value_dim)

    def _values(self, columns: Sequence[Value]) -> Value:
        return SHIPPED[str(self.function)](*columns, **(self.arguments or {}))

    def _apply(self, columns: Sequence[Value], then: Callable[[Value], Value]) -> Value:
        """Only the function's results show their type, so `then` is compiled when they come."""
        if isinstance(self.function, str):
            return then(self._values(columns))
        rest = ArrayFunction(lambda frame: then(frame.columns[0]))

        def call(*arrays: pa.Array) -> pa.Array:
            return rest(pa.record_batch([self._call(arrays)], [""]))

        return on_stored(name_of(self.function), call, columns, then(constant(0)).type)

    def _call(self, columns: Sequence[pa.Array]) -> pa.Array:
        if not (rows := len(columns[0])):
            return pa.array([], pa.int64())
        assert callable(self.function)
        result = self.function(*map(_without_dictionary, columns), **(self.arguments or {}))
        if not isinstance(result, pa.Array | pa.ChunkedArray | np.ndarray | list):
            raise SpecError(f"the function must return an array; got {type(result).__name__}")
        if isinstance(result, np.ndarray) and result.ndim == 2:
            result = pa.FixedSizeListArray.from_arrays(result.reshape(-1), result.shape[1])
        result = decoded(result if isinstance(result, pa.ChunkedArray) else pa.array(result))
        if len(result) != rows:
            raise SpecError(f"the function returned {len(result)} values for {rows} rows")
        return result


def _without_dictionary(column: pa.Array) -> pa.Array:
    return column.dictionary_decode() if isinstance(column, pa.DictionaryArray) else column


def edit_distance(
    first: Value, second: Value, *, unit: Literal["character", "byte"] = "character"
) -> Value:
    """Levenshtein's distance between two texts."""
    if unit not in ("character", "byte"):
        raise SpecError(f"unit must be 'character' or 'byte'; got {unit!r}")
    for column in first, second:
        if is_list(column.type):
            raise SpecError(f"edit_distance compares two texts; found {column.type}")
    texts = [as_texts(first), as_texts(second)]
    if unit == "character":
        texts = [casts.cast(text, pa.large_string()) for text in texts]
    return operation("edit_distance", texts, pa.float64(), unit == "byte")


def regex_replace(
    column: Value, *, pattern: str, replacement: str, max_replacements: int | None = None
) -> Value:
    """Each text with the matches of an RE2 pattern replaced."""

    def replace(texts: pa.Array) -> pa.Array:
        return pc.replace_substring_regex(
            texts, pattern, replacement, max_replacements=max_replacements
        )

    def replaced(given: Value) -> Value:
        texts = casts.cast(as_texts(given), pa.large_string())
        return by_arrow("regex_replace", replace, texts)

    return null_if_empty(each(cells(column, None), replaced))


SHIPPED: dict[str, Callable[..., Value]] = {
    "edit_distance": edit_distance,
    "regex_replace": regex_replace,
}
