"""`feedline stats`"""

from pathlib import Path
from typing import Annotated

import typer

from feedline.cli import console
from feedline.cli.described import Html, Slices, Weight, described, merged
from feedline.cli.options import NamedData, Ray, Threads, reads
from feedline.core.errors import SpecError
from feedline.stats.results import FeatureStatistics

_NUMBERS = ("missing", "values a row", "mean", "std", "min", "median", "max", "distinct")
_SHOWN_SLICES = 20


@reads
def stats(
    given: NamedData,
    slices: Slices = None,
    weight: Weight = None,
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
    found = described(given, slices, weight, earlier, threads, ray)
    if output:
        found.save(output)
    if infer_schema:
        found.infer_schema().save(infer_schema)
    if html:
        found.to_html(html, baseline=earlier)

    console.say(f"{found.num_rows:,} rows\n")
    header = ("feature", "type", *_NUMBERS, "most common")
    lines = [header, *([name, *_cells(found[name])] for name in found)]
    filled = [column for column in zip(*lines, strict=True) if any(column[1:])]
    shown = list(zip(*filled, strict=True))
    if shown:
        console.table(shown[0], shown[1:], numeric=_NUMBERS)
    parts = sorted(found.slices.items(), key=lambda part: -part[1].num_rows)[1:]
    if parts:
        console.say()
        rows = [(key, f"{part.num_rows:,}") for key, part in parts[:_SHOWN_SLICES]]
        more = [(f"and {len(parts) - _SHOWN_SLICES} more", "")] * (len(parts) > _SHOWN_SLICES)
        console.table(["slice", "rows"], rows + more, numeric=["rows"])


def _cells(feature: FeatureStatistics) -> list[str]:
    rows = feature.num_missing + feature.num_non_missing
    is_list = (feature.min_num_values, feature.max_num_values) != (1, 1) and feature.num_non_missing
    numbers = (feature.mean, feature.std_dev, feature.min, feature.median, feature.max)
    top = feature.top_values[:1]
    return [
        feature.type,
        f"{feature.num_missing / rows:.1%}" if feature.num_missing else "0",
        f"{feature.avg_num_values:.3g}" if is_list else "",
        *("" if n is None else str(n) if isinstance(n, int) else f"{n:.5g}" for n in numbers),
        "" if feature.unique is None else f"{feature.unique:,}",
        "".join(f"{str(value)[:30]!r} ({count:,.0f})" for value, count in top),
    ]
