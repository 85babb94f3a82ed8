"""Reading YAML, and saying where in it a mistake lies."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import yaml

from feedline.core.descriptions import suggest
from feedline.core.errors import SpecError

T = TypeVar("T")

MAX_BYTES = 16 << 20
MAX_VALUES = 1_000_000

_TAG = "tag:yaml.org,2002:"
# YAML 1.2's rules. Under those of 1.1 the key `on` is true, `010` is 8 and `1e-3` is text.
_PLAIN_VALUES = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9_]*)",
    "float": r"[-+]?([0-9]*\.[0-9]+|[0-9]+\.|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?|[-+]?\.inf|\.nan",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {  # noqa: RUF012
        None: [(_TAG + tag, re.compile(f"(?:{form})$")) for tag, form in _PLAIN_VALUES.items()]
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if (name := repr(key.value)) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"the key {name} is given twice", problem_mark=key.start_mark
                )
            seen.add(name)
        return node


@dataclass(frozen=True)
class DocumentNode:
    """A value of the document, with the path of its key."""

    value: Any
    file: Path
    path: str = ""

    @classmethod
    def load(cls, file: Path) -> "DocumentNode":
        with cls(None, file).blamed():
            try:
                if file.stat().st_size > MAX_BYTES:
                    raise SpecError(f"a pipeline file has at most {MAX_BYTES} bytes")
                with file.open("rb") as stream:
                    loader = _Loader(stream)
                    root = loader.get_single_node()
                    _check_size(root)
                    return cls(root and loader.construct_document(root), file)
            except OSError as error:
                raise SpecError(f"it can't be read: {error.strerror}") from None
            except (yaml.YAMLError, RecursionError, ValueError) as error:
                reason = " ".join(str(error).replace(f'in "{file}", ', "at ").split())
                raise SpecError(f"not valid YAML: {reason}") from None

    def error(self, reason: object) -> SpecError:
        return _Placed(
            f"{self.file}: {self.path}: {reason}" if self.path else f"{self.file}: {reason}"
        )

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Says that a `SpecError` comes from this value, or from the key that it starts with."""
        try:
            yield
        except _Placed:
            raise
        except SpecError as error:
            key = re.split(r"[ =]", str(error))[0]
            is_key = isinstance(self.value, Mapping) and key in self.value
            raise (self[key] if is_key else self).error(error) from None

    def __getitem__(self, key: str) -> "DocumentNode":
        return DocumentNode(self.mapping().get(key), self.file, f"{self.path}.{key}".lstrip("."))

    def mapping(self, keys: Iterable[str] | None = None) -> dict[str, Any]:
        """Its entries, which may have only these keys. An absent value has none."""
        if not isinstance(self.value, Mapping | None):
            raise self.error(f"expected keys with values; got {self.value!r}")
        known = None if keys is None else list(keys)
        for key in self.value or ():
            if known is not None and key not in known:
                raise self.error(f"unknown key {suggest(str(key), known)}")
        return dict(self.value or {})

    def items(self) -> list["DocumentNode"]:
        if not isinstance(self.value, list | None):
            raise self.error(f"expected a list; got {self.value!r}")
        return [
            DocumentNode(item, self.file, f"{self.path}[{at}]")
            for at, item in enumerate(self.value or ())
        ]

    def arguments(self, function: Callable[..., Any], *extra: str, skip: int = 0) -> dict[str, Any]:
        """Keyword arguments for a function. A value that is no mapping is the first of them."""
        parameters = dict(list(inspect.signature(function).parameters.items())[skip:])
        if not isinstance(self.value, Mapping | None):
            return {next(iter(parameters)): self.value}
        given = self.mapping([*parameters, *extra])
        for name, parameter in parameters.items():
            if isinstance(parameter.default, bool) and not isinstance(given.get(name, True), bool):
                raise self[name].error(f"expected true or false; got {given[name]!r}")
        return given

    def call(self, function: Callable[..., T], *first: Any, **arguments: Any) -> T:
        try:
            inspect.signature(function).bind(*first, **arguments)
        except TypeError as error:
            raise self.error(error) from None
        with self.blamed():
            return function(*first, **arguments)

    def located(self, paths: Any) -> Any:
        """Takes relative paths from the file's folder."""
        if isinstance(paths, list):
            return [self.located(path) for path in paths]
        if not isinstance(paths, str) or "://" in paths or not paths:
            return paths
        return str(self.file.parent / Path(paths).expanduser())


class _Placed(SpecError):
    """An error that names its key already."""


def _check_size(root: yaml.Node | None) -> None:
    """Aliases can make a small file stand for endlessly many values."""
    waiting: list[Any] = [root]
    for _ in range(MAX_VALUES):
        if not waiting:
            return
        node = waiting.pop()
        if isinstance(node, yaml.CollectionNode | tuple):
            waiting += node if isinstance(node, tuple) else node.value
        if len(waiting) > MAX_VALUES:
            break
    raise SpecError(f"it has over {MAX_VALUES} values, with its aliases written out")
