"""States and results as JSON holds them."""

import functools
import json
from typing import Any, TypeVar

import pydantic

T = TypeVar("T")

_CONFIG = pydantic.ConfigDict(
    ser_json_inf_nan="strings", ser_json_bytes="base64", val_json_bytes="base64"
)


@functools.cache
def _adapter(kind: Any) -> pydantic.TypeAdapter[Any]:
    # Pydantic applies a configuration to a dataclass only from around it.
    return pydantic.TypeAdapter(tuple[kind], config=_CONFIG)


def to_plain(value: object) -> Any:
    """Bytes become base64, and floats that are not finite become text."""
    kind: Any = type(value)
    return json.loads(_adapter(kind).dump_json((value,)))[0]


def from_plain(kind: type[T], plain: object) -> T:
    hashable: Any = kind
    restored: T = _adapter(hashable).validate_json(json.dumps([plain]))[0]
    return restored
