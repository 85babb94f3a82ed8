"""Frozen, validated descriptions and their plain forms for YAML and JSON."""

import dataclasses
import difflib
import functools
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, dataclass_transform

import pydantic

from feedline.errors import SpecError

T = TypeVar("T")

_CONFIG = pydantic.ConfigDict(extra="forbid", arbitrary_types_allowed=True)
_KINDS: dict[type, str] = {}

OR_JUST_ONE = pydantic.BeforeValidator(
    lambda given: [given] if isinstance(given, str | numbers.Integral) else given
)
"""Lets one name or number stand for a list of it."""


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def description(kind: str) -> Callable[[type[T]], type[T]]:
    """Makes a class a frozen dataclass that checks its arguments, known as `{"as": kind}`."""

    def decorate(cls: type[T]) -> type[T]:
        made: Any = pydantic.dataclasses.dataclass(cls, frozen=True, config=_CONFIG)
        unchecked = made.__init__

        @functools.wraps(unchecked)
        def __init__(self: T, /, *args: Any, **kwargs: Any) -> None:
            try:
                unchecked(self, *args, **kwargs)
            except pydantic.ValidationError as error:
                raise SpecError(f"{cls.__name__}: {explain(error)}") from None

        made.__init__ = __init__
        _KINDS[made] = kind
        return cls

    return decorate


def explain(error: pydantic.ValidationError) -> str:
    """Pydantic's findings on one line, each with the path of its key."""
    findings = []
    for finding in error.errors():
        path = ".".join(map(str, finding["loc"]))
        message = finding["msg"].removeprefix("Value error, ")
        findings.append(f"{path}: {message}" if path else message)
    return "; ".join(findings)


def from_plain(plain: object, family: type[T]) -> T:
    """Builds the subclass of `family` that a plain form names. A description passes through."""
    if isinstance(plain, family):
        return plain
    kinds = {kind: cls for cls, kind in _KINDS.items() if issubclass(cls, family)}
    if not isinstance(plain, Mapping) or not isinstance(plain.get("as"), str):
        raise SpecError(
            f"expected a {family.__name__.lower()}, or a mapping whose key 'as' is one of "
            f"{', '.join(sorted(kinds))}; got {plain!r}"
        )
    if plain["as"] not in kinds:
        raise SpecError(f"unknown {family.__name__.lower()} {suggest(plain['as'], kinds)}")
    return kinds[plain["as"]](**{str(key): plain[key] for key in plain if key != "as"})


def to_plain(value: Any) -> Any:
    """The plain form of a description, without the arguments that are at their defaults."""
    if type(value) in _KINDS:
        return {"as": _KINDS[type(value)]} | {
            field.name: to_plain(getattr(value, field.name))
            for field in dataclasses.fields(value)
            if field.init and repr(getattr(value, field.name)) != repr(field.default)
        }
    if isinstance(value, Mapping):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    return value


def suggest(name: str, known: Iterable[str]) -> str:
    """Ends a message about an unknown name with the name and what might have been meant."""
    names = list(known)
    if close := difflib.get_close_matches(name, names, n=1):
        return f"{name!r}. Did you mean {close[0]!r}?"
    shown = ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
    return f"{name!r}. The choices are: {shown or 'none'}"


def one_of(argument: str, value: T, choices: Iterable[Any]) -> T:
    """Returns `value` if it is among the choices."""
    choices = list(choices)
    if value not in choices:
        raise SpecError(f"{argument} must be one of {', '.join(map(repr, choices))}; got {value!r}")
    return value


def byte_size(argument: str, size: int | str) -> int:
    """A positive size, given in bytes or as text such as "64MiB"."""
    try:
        count = int(pydantic.TypeAdapter(pydantic.ByteSize).validate_python(size))
    except pydantic.ValidationError:
        count = 0
    if count <= 0:
        raise SpecError(f"{argument} must be a positive size such as '64MiB'; got {size!r}")
    return count


def whole_number(argument: str, value: Any, least: int | None = 1) -> int:
    """Python's own integer for any kind of integer."""
    is_integer = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not is_integer or (least is not None and value < least):
        bound = "" if least is None else f" of {least} or more"
        raise SpecError(f"{argument} must be a whole number{bound}; got {value!r}")
    return int(value)
