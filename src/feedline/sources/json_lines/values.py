"""One line of JSON in Python, with nothing rounded or dropped. Only unusual lines come here."""

import json
import re
from typing import TypeAlias

from feedline.core.arrow.showing import shown
from feedline.core.errors import DataError

_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_ONE_OBJECT = 'Each line must hold one object. Mend it, or give on_error="skip_record"'


class Numeral(str):
    """A number as it is written."""

    @property
    def is_integer(self) -> bool:
        return self.lstrip("-").isdigit()


class Members(tuple[tuple[str, "JsonValue"], ...]):
    """An object's keys and values, of which a dict would drop the repeated ones."""


JsonValue: TypeAlias = "Members | list[JsonValue] | str | bool | None"

_DECODER = json.JSONDecoder(
    object_pairs_hook=Members, parse_float=Numeral, parse_int=Numeral, parse_constant=Numeral
)


def object_in(line: bytes) -> Members:
    """Its errors' reasons follow the words "line 7"."""
    try:
        value = _DECODER.decode(line.decode().rstrip(" \t\r\n"))
    except UnicodeDecodeError:
        raise DataError("is not UTF-8, as JSON must be. Save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
        raise DataError(f"is not valid JSON ({cause}). {_ONE_OBJECT}") from None
    if not isinstance(value, Members):
        raise DataError(f"has {described(value)}. {_ONE_OBJECT}")
    return value


def as_numeral(text: str) -> str:
    return Numeral(text) if _NUMBER.fullmatch(text) else text


def to_json(value: JsonValue) -> str:
    if isinstance(value, Members):
        return "{" + ",".join(f"{to_json(key)}:{to_json(one)}" for key, one in value) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(to_json, value))}]"
    return value if isinstance(value, Numeral) else json.dumps(value, ensure_ascii=False)


def described(value: JsonValue) -> str:
    if isinstance(value, Members | list):
        return "an array" if isinstance(value, list) else "an object"
    if isinstance(value, Numeral):
        return f"the number {value[:60]}"
    return f"the text {shown(value)}" if isinstance(value, str) else to_json(value)
