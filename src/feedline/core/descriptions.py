"""Frozen, validated descriptions and their plain forms for YAML and JSON."""

import dataclasses
import difflib
import functools
import inspect
import numbers
import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar, dataclass_transform

import pydantic
from pydantic_core import ArgsKwargs

from feedline.core.docstrings import inherit_arguments, without_types
from feedline.core.errors import SpecError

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
        made: Any = dataclasses.dataclass(frozen=True)(cls)
        # A dataclass of pydantic's own would show a dozen of its attributes in `help()`.
        validator = pydantic.TypeAdapter(pydantic.with_config(_CONFIG)(made)).validator
        del made.__pydantic_config__

        @functools.wraps(made.__init__)
        def __init__(self: T, /, *args: Any, **kwargs: Any) -> None:
            try:
                validator.validate_python(ArgsKwargs(args, kwargs), self_instance=self)
            except pydantic.ValidationError as error:
                raise SpecError(f"{cls.__name__}: {explain(error)}") from None
            except UnicodeEncodeError as error:  # Pydantic can't word a finding that quotes it.
                raise SpecError(f"{cls.__name__}: {error.object!r} is not valid Unicode") from None

        signature = inspect.signature(without_types(made))
        own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
        made.__init__ = __init__
        made.__init__.__signature__ = inspect.Signature([own, *signature.parameters.values()])
        _KINDS[made] = kind
        return inherit_arguments(cls)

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
    names = list(map(str, known))
    if close := difflib.get_close_matches(str(name), names, n=1):
        return f"{name!r}. Did you mean {close[0]!r}?"
    shown = ", ".join(map(repr, names[:12])) + (", ..." if len(names) > 12 else "")
    return f"{name!r}. The choices are: {shown or 'none'}"


def one_of(argument: str, value: T, choices: Iterable[Any]) -> T:
    """Returns `value` if it is among the choices."""
    choices = list(choices)
    if value not in choices:
        raise SpecError(f"{argument} must be one of {', '.join(map(repr, choices))}; got {value!r}")
    return value


def is_unicode(text: str) -> bool:
    """Python's text may hold lone surrogates, as from a file name that is not UTF-8."""
    return not re.search("[\ud800-\udfff]", text)


def _unicode(text: str) -> str:
    if not is_unicode(text):
        raise ValueError(f"{text!r} is not valid Unicode")
    return text


Unicode = Annotated[str, pydantic.AfterValidator(_unicode)]


def file_path(argument: str, given: Any) -> Path:
    if not isinstance(given, str | os.PathLike) or "\0" in str(given):
        raise SpecError(f"{argument} must be a path; got {given!r}")
    return Path(given)


def names(argument: str, given: Any) -> tuple[str, ...]:
    """One or several names, each once."""
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    listed = tuple(given) if is_several else (given,)
    if not all(isinstance(name, str) and is_unicode(name) for name in listed):
        raise SpecError(f"{argument} must be a name or a list of names; got {given!r}")
    return tuple(dict.fromkeys(listed))


def optional_name(argument: str, given: str | None) -> str | None:
    if given is not None and not (isinstance(given, str) and is_unicode(given)):
        raise SpecError(f"{argument} must be a name; got {given!r}")
    return given


def of_type(argument: str, given: T, expected: Any, described: str) -> T:
    if not isinstance(given, expected):
        raise SpecError(f"{argument} must be {described}; got {given!r}")
    return given


def byte_size(argument: str, size: int | str) -> int:
    """A positive size, given in bytes or as text such as "64MiB"."""
    try:
        count = int(pydantic.TypeAdapter(pydantic.ByteSize).validate_python(size))
    except pydantic.ValidationError:
        count = 0
    if count <= 0:
        raise SpecError(f"{argument} must be a positive size such as '64MiB'; got {size!r}")
    return count


def whole_number(argument: str, value: Any, least: int | None = 1, most: int | None = None) -> int:
    """Python's own integer for any kind of integer."""
    is_integer = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    if not is_integer or (least is not None and value < least):
        bound = "" if least is None else f" of {least} or more"
        raise SpecError(f"{argument} must be a whole number{bound}; got {value!r}")
    if most is not None and value > most:
        raise SpecError(f"{argument} may be at most {most:,}; got {value!r}")
    return int(value)
