"""`help()` explains every public name, and every argument of each."""

import dataclasses
import importlib
import inspect
import pkgutil
import pydoc
import re
from collections import Counter
from pathlib import Path

import pytest

import feedline as fl
from feedline.core.docstrings import arguments_in
from feedline.features import Cross, Id
from tests.test_public_api import MODULES


def public():
    """Each function, class and method once, by its name."""
    found = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            if callable(value := getattr(module, name)):
                found.setdefault(value, name)
            own = (base for base in getattr(value, "__mro__", ()) if "feedline" in base.__module__)
            for member in {member for base in own for member in vars(base) if member[0] != "_"}:
                if inspect.isroutine(method := getattr(value, member)):
                    found.setdefault(getattr(method, "__func__", method), f"{name}.{member}")
    return {name: value for value, name in found.items() if "feedline" in value.__module__}


def arguments_of(value):
    if inspect.isclass(value):
        is_own = "feedline" in getattr(value.__init__, "__module__", "")
        if not (is_own or dataclasses.is_dataclass(value)):
            return set()
    parameters = inspect.signature(value).parameters
    return {name for name in parameters if name not in ("self", "cls") and name[0] != "_"}


def test_every_argument_is_explained():
    lacking = {}
    for name, value in public().items():
        text = inspect.getdoc(value) or ""
        section = text.partition("Args:\n")[2] or text.partition("Attributes:\n")[2]
        explained = set(re.findall(r"^    \**(\w+):", section, re.MULTILINE))
        if not text or text.startswith(f"{name}(") or explained != arguments_of(value):
            lacking[name] = sorted(explained ^ arguments_of(value)) or "a docstring"
    assert not lacking, "\n".join(f"{name}: {lacking[name]}" for name in sorted(lacking))


def test_the_reference_lists_every_public_name_once():
    page = Path(__file__).parents[1].joinpath("docs/reference.md").read_text()
    listed = [pkgutil.resolve_name(name) for name in re.findall(r"^- `(.+)`$", page, re.MULTILINE)]
    modules = map(importlib.import_module, MODULES)
    values = {getattr(module, name) for module in modules for name in module.__all__}
    assert Counter(listed) == Counter(filter(callable, values))


@pytest.mark.parametrize("value", [fl.Loader, fl.read, fl.Padded, Id, Cross])
def test_help_shows_signatures_of_names_and_defaults(value):
    shown = pydoc.render_doc(value, renderer=pydoc.plaintext)
    calls = re.findall(rf"^[ |]*(?:{value.__name__}|__init__)\((?s:.*?)\)$", shown, re.MULTILINE)
    assert calls
    for call in calls:
        assert not re.search(r"\w: |\*args", call)
        assert set(re.findall(r"\w+", call)) >= arguments_of(value)


@pytest.mark.parametrize("value", [fl.Padded, fl.Csv, Id])
def test_help_shows_nothing_of_pydantic(value):
    assert "__pydantic" not in pydoc.render_doc(value, renderer=pydoc.plaintext)


def test_a_kind_explains_shared_options_after_its_own():
    explained = list(arguments_in(Cross.__doc__))
    assert explained.index("method") < explained.index("hash_buckets") < explained.index("emit")
    assert "column" not in explained
    assert next(iter(arguments_in(Id.__doc__))) == "column"
