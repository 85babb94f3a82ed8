"""`feedline stats`"""

from pathlib import Path
from typing import Annotated

import typer

from feedline.cli import console
from feedline.cli.described import Html, Label, Slices, Weight, described, merged
from feedline.cli.options import NamedData, Ray, Threads, reads
from feedline.core.errors import SpecError
from feedline.stats.overview import NUMBERS, overview

_SHOWN_SLICES = 20


@reads
def stats(
    given: NamedData,
    slices: Slices = None,
    weight: Weight = None,
    label: Label = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save them: .json, .pb or .pbtxt.")
    ] = None,
    html: Html = None,
    baseline: Annotated[
        list[Path] | None, typer.Option(help="Saved statistics to show beside these in the report.")
    ] = None,
    infer_schema: Annotated[
        Path | None, typer.Option(help="Write a schema that the data meets to this new file.")
    ] = None,
    threads: Threads = None,
    ray: Ray = None,
) -> None:
    """Describe each feature of some data. Saved statistics in its place are merged."""
    if infer_schema and infer_schema.exists():  # People edit schemas by hand.
        raise SpecError(f"{infer_schema} exists. Remove it, or give another name")
    earlier = merged(baseline)
    found = described(given, slices, weight, earlier, threads, ray, label=label)
    if output:
        found.save(output)
    if infer_schema:
        found.infer_schema().save(infer_schema)
    if html:
        found.to_html(html, baseline=earlier)

    console.say(f"{found.num_rows:,} rows\n")
    if (grid := overview(found._summary)).lines:
        console.table(grid.header, grid.lines, numeric=NUMBERS)
    parts = sorted(found.slices.items(), key=lambda part: -part[1].num_rows)[1:]
    if parts:
        console.say()
        rows = [(key, f"{part.num_rows:,}") for key, part in parts[:_SHOWN_SLICES]]
        if len(parts) > _SHOWN_SLICES:
            rows.append((f"and {len(parts) - _SHOWN_SLICES} more", ""))
        console.table(["slice", "rows"], rows, numeric=["rows"])
