"""`feedline group`"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from feedline.cli import console
from feedline.cli.options import NamedData, Ray, executor_for, reads


@reads
def group(
    given: NamedData,
    by: Annotated[list[str], typer.Option(help="A column of the key. May be repeated.")],
    order_by: Annotated[
        list[str], typer.Option(help="The column of the time. Further ones break its ties.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the groups.")],
    gap: Annotated[
        str | None, typer.Option(help="A pause that starts a session, such as 30min or 1800.")
    ] = None,
    ray: Ray = None,
) -> None:
    """Store a row for each key, with its events as lists. A current folder is left as it is."""
    with console.progress("Grouping"):
        groups = given.dataset().group(
            by, order_by=order_by, gap=_pause(gap), folder=output, executor=executor_for(ray)
        )
    console.say(f"{groups.count():,} {'session' if gap else 'group'}(s) in {output}")


def _pause(given: str | None) -> int | float | str | None:
    if given is None:
        return None
    for kind in (int, float):
        with suppress(ValueError):
            return kind(given)
    return given
