"""`feedline index`"""

from feedline.cli import console
from feedline.cli.options import Input, Threads, reads
from feedline.errors import DataError
from feedline.formats import index as indexes


@reads
def index(given: Input, threads: Threads = None) -> None:
    """Store row counts beside the data, so that no rank has to take them."""
    for branch in given.dataset()._branches:
        source, measured = branch.source, {}
        with console.progress("Indexing"):
            for file, grains in indexes.measured(
                source.format, source.with_content, threads=threads
            ):
                if isinstance(grains, DataError):
                    raise grains
                measured[file] = grains
        for path in indexes.store(source.format, measured):
            console.say(f"wrote {path}")
        rows = sum(sum(grains.rows) for grains in measured.values())
        console.say(f"{rows:,} rows in {len(measured):,} file(s)")
        for file in (file for file, grains in measured.items() if grains.ends_in_damage):
            console.complain("warning", f"{file.url} ends in damage. 'feedline verify' shows where")
