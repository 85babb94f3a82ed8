"""What the commands `stats` and `validate` share."""

import functools
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from feedline.cli import console
from feedline.cli.options import NamedData, executor_for
from feedline.core.errors import SpecError
from feedline.stats import Statistics, protos, statistics

_JUDGED_BYTES = 1 << 20

Slices = Annotated[
    list[str] | None,
    typer.Option("--slice", help="A column to slice by, or 'a,b' to cross two. May be repeated."),
]
Weight = Annotated[str | None, typer.Option(help="A column of weights.")]
Label = Annotated[str | None, typer.Option(help="A column to relate each feature to.")]
Html = Annotated[Path | None, typer.Option(help="Write a report to this file.")]


def merged(paths: list[Any] | None) -> Statistics | None:
    return functools.reduce(Statistics.merge, map(Statistics.load, paths)) if paths else None


def _is_saved(path: str) -> bool:
    """Saved statistics are one document, whereas data in a .json file has an object a line."""
    if not path.lower().endswith(".json"):
        return path.lower().endswith(tuple(protos.SUFFIXES))
    try:
        with open(path, "rb") as file:
            return not re.match(rb"[^{\[]*\{.*\}\s*\n\s*\{", file.read(_JUDGED_BYTES))
    except OSError:
        return not re.search(r"\*|://", path)


def described(
    given: NamedData,
    slices: list[str] | None,
    weight: str | None,
    baseline: Statistics | None,
    threads: int | None,
    ray: str | None,
    label: str | None = None,
    **settings: Any,
) -> Statistics:
    """Saved statistics, merged; or those of data, by default computed as the baseline was."""
    if not given.has_format and all(map(_is_saved, given.paths)):
        if slices or weight or given.narrows:
            raise SpecError("saved statistics can't be sliced, weighed or filtered. Give the data")
        if label:
            raise SpecError("saved statistics can't be given a label. Give the data")
        return merged(given.paths)  # type: ignore[return-value]
    if baseline is not None:
        settings |= baseline._how_computed()
    if slices:
        settings["slices"] = [[name.strip() for name in names.split(",")] for names in slices]
    if weight:
        settings["weight"] = weight
    if label:
        settings["label"] = label
    with console.progress("Reading"):
        return statistics(given.dataset(), threads=threads, executor=executor_for(ray), **settings)
