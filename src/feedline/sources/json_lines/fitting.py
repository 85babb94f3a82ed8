"""For a line that Arrow refuses: the same values in a form that it takes, or else the reason."""

import math
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation

import pyarrow as pa

from feedline.core.arrow.lists import decoded_type, is_list
from feedline.core.arrow.texts import BYTES
from feedline.core.arrow.types import rewritten, with_children
from feedline.core.errors import DataError
from feedline.sources.json_lines.parsing import parse, parsed_type
from feedline.sources.json_lines.values import (
    JsonValue,
    Members,
    Numeral,
    as_numeral,
    described,
    object_in,
    to_json,
)
from feedline.sources.protocol import Projection

_Path = tuple[str, ...]

_RANGES = {pa.int64(): (-(2**63), 2**63), pa.uint64(): (0, 2**64)}


class LineFitter:
    """Its errors' reasons follow the words "line 7"."""

    def __init__(self, projection: Projection) -> None:
        self._types = {field.name: field.type for field in projection.schema}
        self._known, self._declared = projection.known, projection.declared

    def __call__(self, line: bytes) -> bytes:
        try:
            return f"{to_json(self._object(object_in(line), self._types, ()))}\n".encode()
        except RecursionError:
            raise DataError("is nested too deeply. Mend it, or skip it with on_error=") from None
        except UnicodeEncodeError:
            reason = "has half of a surrogate pair, which is no text. Mend or skip it"
            raise DataError(reason) from None

    def _object(self, members: Members, types: dict[str, pa.DataType], above: _Path) -> Members:
        kept: dict[str, JsonValue] = {}
        for key, value in members:
            path = (*above, key)
            if key in kept:
                raise _fault(path, f"has the key {key!r} twice. Remove one")
            if key in types:
                kept[key] = self._value(value, types[key], path)
            elif self._would_be_lost(path):
                raise _fault(
                    path,
                    f"has the key {'.'.join(path)!r}, which the sample that the schema was "
                    "inferred from lacks, so it would be lost. Give a schema=, or name the "
                    "columns to read with columns=",
                )
        return Members(kept.items())

    def _would_be_lost(self, path: _Path) -> bool:
        if len(path) > 1:
            return not self._declared
        return self._known is not None and path[0] not in self._known

    def _value(self, value: JsonValue, type: pa.DataType, path: _Path) -> JsonValue:
        if value is None:
            return None
        if pa.types.is_map(type) and isinstance(value, Members):
            names = (type.key_field.name, type.item_field.name)
            value = [Members(zip(names, entry, strict=True)) for entry in value]
        plain = decoded_type(type)
        if pa.types.is_struct(plain):
            if isinstance(value, Members):
                return self._object(value, {field.name: field.type for field in plain}, path)
        elif is_list(plain):
            if isinstance(value, list):
                return [self._value(one, plain.value_type, path) for one in value]
        elif (fitted := self._scalar(value, parsed_type(plain))) is not None:
            return fitted
        where = f" in {'.'.join(path)!r}" if len(path) > 1 else ""
        origin = "as declared" if self._declared else "as in the first rows"
        rounds = isinstance(value, Numeral) and pa.types.is_floating(plain)
        raise _fault(
            path,
            f"has {described(value)}{where}{', which would be rounded' * rounds}; expected {type}, "
            f"{origin}. Give a schema= with a type that holds it, as string does any value",
        )

    def _scalar(self, value: JsonValue, type: pa.DataType) -> JsonValue:
        """None if it doesn't fit. Only a declared type makes text of a number, or the reverse."""
        is_text = isinstance(value, str) and not isinstance(value, Numeral)
        if type == pa.string():
            return value if is_text else str(to_json(value)) if self._declared else None
        if type == pa.bool_():
            return value if isinstance(value, bool) else None
        if self._declared and isinstance(value, str) and is_text:
            value = as_numeral(value)
        if not isinstance(value, Numeral):
            return None
        return _float(value) if type == pa.float64() else _integer(value, *_RANGES[type])


def parse_fitted(lines: list[bytes], schema: pa.Schema) -> Iterator[pa.Table]:
    """A table in the parsed types, unless there are no lines."""
    if lines:
        table = parse(pa.array(lines, BYTES), rewritten(schema, _floats_as_text), "ignore")
        yield table.cast(schema) if schema else table


def _floats_as_text(type: pa.DataType) -> pa.DataType:
    """Arrow's parser refuses the NaN and Infinity that Python writes, but its casts take them."""
    return pa.string() if type == pa.float64() else with_children(type, _floats_as_text)


def _float(numeral: Numeral) -> str | None:
    number = float(numeral)
    is_rounded = numeral.is_integer and Decimal(number) != Decimal(numeral)
    is_too_large = math.isinf(number) and "Infinity" not in numeral
    return None if is_rounded or is_too_large else repr(number)


def _integer(numeral: Numeral, start: int, stop: int) -> Numeral | None:
    """Takes 260.0 too, which is how pandas writes integers beside nulls."""
    try:
        number = Decimal(numeral)
        fits = start <= number < stop and number == number.to_integral_value()
    except InvalidOperation:
        return None
    return Numeral(int(number)) if fits else None


def _fault(path: _Path, reason: str) -> DataError:
    return DataError(reason, feature=path[0].encode(errors="backslashreplace").decode())
