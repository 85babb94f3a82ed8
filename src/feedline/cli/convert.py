"""`feedline convert`"""

from typing import Annotated, cast

import typer

from feedline.cli import console
from feedline.cli.options import NamedData, Ray, Threads, executor_for, reads
from feedline.core.choices import WrittenFormat


@reads
def convert(
    given: NamedData,
    output: Annotated[str, typer.Option("--output", "-o", help="A new or empty folder, or URL.")],
    to: Annotated[str, typer.Option(help="tfrecord, array_record, parquet, ipc or csv.")],
    compression: Annotated[str | None, typer.Option(help="Such as gzip, zstd or none.")] = None,
    file_size: Annotated[str, typer.Option(help="A file's size before compression.")] = "256MiB",
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an earlier output.")
    ] = False,
    shuffle: Annotated[
        bool, typer.Option("--shuffle", help="Write all rows in a random order.")
    ] = False,
    seed: Annotated[int, typer.Option(help="Decides that order.")] = 0,
    verbatim: Annotated[
        bool, typer.Option("--verbatim", help="In CSV, put no apostrophe before text such as =A1.")
    ] = False,
    threads: Threads = None,
    ray: Ray = None,
) -> None:
    """Write the rows in another format. The folder appears whole or not at all."""
    data = given.dataset()
    keeps_records = to in ("tfrecord", "array_record") and given.is_raw
    with console.progress("Converting"):
        paths = data.write(
            output,
            format=cast(WrittenFormat, to),
            compression=compression,
            record="raw" if keeps_records else None,
            file_size=file_size,
            overwrite=overwrite,
            shuffle=shuffle,
            seed=seed,
            verbatim=verbatim,
            threads=threads,
            executor=executor_for(ray),
        )
    console.say(f"wrote {len(paths):,} file(s) to {output}")
