"""`feedline bench`"""

import time
from typing import Annotated, Any

import pyarrow as pa
import typer

from feedline.cli import console
from feedline.cli.options import NamedData, Threads, reads
from feedline.core.errors import SpecError
from feedline.loader import Loader
from feedline.tensors.collator import Collator
from feedline.tensors.layouts import Dense

_STAGES = {
    "plan": "listing blocks, building an index",
    "read": "reading, inflating, finding records; Parquet's decoding",
    "decode": "checksums, records to Arrow",
    "steps": "filters, features and other row steps",
    "check": "checking rows against the layouts",
    "assemble": "gathering batches, making tensors",
}


@reads
def bench(
    given: NamedData,
    batch_size: Annotated[
        int | None, typer.Option(help="By default 4096, or the pipeline's.")
    ] = None,
    shuffle: Annotated[
        bool | None, typer.Option(help="By default not, or as the pipeline says.")
    ] = None,
    backend: Annotated[
        str | None, typer.Option(help="By default numpy, or the pipeline's.")
    ] = None,
    threads: Threads = None,
    seconds: Annotated[float, typer.Option(min=0, help="Stop after this long.")] = 30,
) -> None:
    """Measure rows a second, and the time of each stage, from files to tensors."""
    options = {"batch_size": batch_size, "shuffle": shuffle, "backend": backend, "threads": threads}
    chosen: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    started = time.perf_counter()
    loader = loader_for(given, **chosen)
    measure(loader, seconds, time.perf_counter() - started)


def loader_for(given: NamedData, **chosen: Any) -> Loader:
    """The pipeline's, or else one of all the columns."""
    if pipeline := given.pipeline(**chosen):
        return pipeline.loader()
    data = given.dataset()
    return Loader(data, tensors=_layouts(data.schema), **{"batch_size": 4096, **chosen})


def measure(loader: Loader, most_seconds: float, setup_seconds: float) -> None:
    started, first = time.perf_counter(), 0.0
    with console.bar() as bar, loader:
        task = bar.add_task("Loading", total=None)
        for _ in loader:
            elapsed = time.perf_counter() - started
            first = first or elapsed
            if elapsed > most_seconds:
                break
            bar.advance(task)
        elapsed = time.perf_counter() - started
    report = loader.report()
    rows, spent = report["rows_delivered"], report["seconds"]
    console.say(
        f"{rows / (elapsed - spent['plan']):,.0f} rows a second: {rows:,} rows in "
        f"{report['steps']:,} batches and {elapsed:.2f} s"
    )
    console.say(f"The schema took {setup_seconds:.2f} s, and the first batch {first:.2f} s more.\n")
    total = sum(spent[stage] for stage in _STAGES)
    lines = (
        (stage, f"{spent[stage]:.3f}", f"{spent[stage] / total:.0%}", meaning)
        for stage, meaning in _STAGES.items()
    )
    console.table(
        ["stage", "thread seconds", "share", ""], lines, numeric=["thread seconds", "share"]
    )


def _layouts(schema: pa.Schema) -> dict[str, Any]:
    """A layout for every column that can have one. Nulls become zero or empty."""
    layouts = {}
    for field in schema:
        has_lists = hasattr(field.type, "value_type") and not pa.types.is_dictionary(field.type)
        with_defaults = [] if has_lists else [Dense(default=0), Dense(default=b"")]
        for layout in (*with_defaults, field.name):
            try:
                Collator(pa.schema([field]), {field.name: layout})
            except SpecError:
                continue
            layouts[field.name] = layout
            break
        else:
            console.complain("warning", f"{field.name!r} is left out: {field.type} is no tensor")
    return layouts
