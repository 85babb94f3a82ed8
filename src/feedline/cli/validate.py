"""`feedline validate`"""

from pathlib import Path
from typing import Annotated

import typer

from feedline import stats
from feedline.cli import console
from feedline.cli.described import Html, Slices, Weight, described, merged
from feedline.cli.options import NamedData, Ray, Threads, reads
from feedline.core.errors import SpecError
from feedline.schema import Schema


@reads
def validate(
    given: NamedData,
    schema: Annotated[
        Path | None, typer.Option(help="What the data must meet. By default, the baseline's.")
    ] = None,
    baseline: Annotated[
        list[Path] | None,
        typer.Option(help="Saved statistics to compare with. Several are merged."),
    ] = None,
    environment: Annotated[str | None, typer.Option(help="Such as SERVING.")] = None,
    threshold: Annotated[float, typer.Option(help="The distance that counts as drift.")] = 0.1,
    slices: Slices = None,
    weight: Weight = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save the statistics.")
    ] = None,
    html: Html = None,
    threads: Threads = None,
    ray: Ray = None,
) -> None:
    """Check data or saved statistics against a schema and a baseline. Exits with 1 on anomalies."""
    earlier = merged(baseline)
    if schema is not None:
        expected = Schema.load(schema)
    elif earlier is not None:
        expected = earlier.infer_schema()
    else:
        raise SpecError("there is nothing to check against. Give --schema, --baseline or both")
    found = described(given, slices, weight, earlier, threads, ray, schema=expected)
    result = stats.validate(
        found, expected, baseline=earlier, environment=environment, threshold=threshold
    )
    if output:
        found.save(output)
    if html:
        found.to_html(html, baseline=earlier, validation=result)
    console.say(result)
    if not result.ok:
        raise typer.Exit(1)
