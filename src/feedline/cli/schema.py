"""`feedline schema`"""

from pathlib import Path
from typing import Annotated

import typer

from feedline.cli import console
from feedline.cli.options import NamedData, reads
from feedline.core.errors import SpecError
from feedline.schema import Schema, tags_of


@reads
def schema(
    given: NamedData,
    save: Annotated[
        Path | None, typer.Option(help="Also write it to a new .json or .pbtxt file.")
    ] = None,
) -> None:
    """Show the columns and their types."""
    if save and save.exists():
        raise SpecError(f"{save} exists. Remove it, or give another name")
    with console.progress("Sampling"):
        found = given.dataset().schema
    rows = [(f.name, str(f.type).replace("item: ", ""), ", ".join(tags_of(f))) for f in found]
    shown = 3 if any(tags for _, _, tags in rows) else 2
    console.table(["column", "type", "tags"][:shown], (row[:shown] for row in rows))
    if save:
        Schema.from_arrow(found).save(save)
