"""The forms that `tensors=` takes, brought to one."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

from feedline.core.arrow.struct_fields import FieldPaths
from feedline.core.descriptions import from_plain
from feedline.core.errors import SpecError
from feedline.core.needs import AS_IT_IS, Need
from feedline.tensors.layouts.base import Layout, path_of
from feedline.tensors.layouts.inferred import Inferred
from feedline.tensors.layouts.tf_specs import from_tf_spec


class HasLayouts(Protocol):
    def layouts(self) -> Mapping[str, Any]: ...


Tensors = Mapping[str, Any] | Sequence[str] | HasLayouts | None
Resolved = dict[str, "Layout | Resolved"]


def resolve(tensors: Tensors) -> Resolved | None:
    """Layouts by output name, each with its column filled in. None stays None: infer them all."""
    if tensors is None:
        return None
    given: Any = tensors.layouts() if hasattr(tensors, "layouts") else tensors
    if isinstance(given, list | tuple) and all(isinstance(name, str) for name in given):
        given = {name: name for name in given}
    if not isinstance(given, Mapping):
        raise SpecError(
            "tensors must be a mapping from output names to layouts, a list of column names "
            f"or a Schema; got {given!r}"
        )
    return resolve_mapping(given)


def resolve_mapping(tensors: Mapping[str, Any]) -> Resolved:
    resolved: Resolved = {}
    for name, given in tensors.items():
        try:
            resolved[name] = _resolve_one(name, given)
        except SpecError as error:
            raise SpecError(f"output {name!r}: {error}") from None
    return resolved


def _resolve_one(name: str, given: Any) -> Layout | Resolved:
    if not isinstance(name, str):
        raise SpecError("its name must be text")
    if isinstance(given, str):
        return Inferred(given)
    if isinstance(given, Mapping) and "as" not in given:
        return resolve_mapping(given)
    layout: Layout = from_tf_spec(given) or from_plain(given, Layout)
    return layout._named(name)


def layouts_in(resolved: Resolved) -> Iterator[Layout]:
    for entry in resolved.values():
        yield from layouts_in(entry) if isinstance(entry, dict) else [entry]


def fields_read(resolved: Resolved) -> dict[str, FieldPaths]:
    """For the columns of which the layouts read only some fields: the paths of those."""
    found: dict[str, set[tuple[str, ...]]] = {}
    for layout in layouts_in(resolved):
        for name, *fields in (path_of(column) for column, _ in layout._needs()):
            found.setdefault(name, set()).add(tuple(fields))
    return {name: frozenset(paths) for name, paths in found.items() if () not in paths}


def needs(resolved: Resolved) -> dict[str, Need]:
    """The top-level columns that the layouts read."""
    found: dict[str, Need] = {}
    for layout in layouts_in(resolved):
        for column, need in layout._needs():
            name, *fields = path_of(column)
            need = AS_IT_IS if fields else need
            known = found.get(name, need)
            surest = min(known, need, key=lambda each: (each.dtype is None, each.guessed))
            steps = max(known.steps, need.steps, key=[False, None, True].index)
            found[name] = dataclasses.replace(
                surest,
                as_list=known.as_list or need.as_list,
                steps=steps,
                of_candidates=known.of_candidates or need.of_candidates,
            )
    return found
