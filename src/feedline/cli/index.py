"""`feedline index`"""

from feedline.cli import console
from feedline.cli.options import NamedData, Ray, Threads, executor_for, reads
from feedline.sources.index import store


@reads
def index(given: NamedData, threads: Threads = None, ray: Ray = None) -> None:
    """Store row counts beside the data, so that no rank has to take them."""
    for source in (branch.source for branch in given.dataset()._branches):
        if not source.format.is_indexed:
            console.say(f"a {source.format.name} table has its counts, and needs no index")
            continue
        with console.progress("Indexing"):
            failed = source.index.measure(source.with_content, threads, executor_for(ray))
        if failed:
            raise next(iter(failed.values()))
        measured = {file: source.index.known[file] for file in source.with_content}
        for path in store(source.format, measured):
            console.say(f"wrote {path}")
        rows = sum(sum(grains.rows) for grains in measured.values())
        console.say(f"{rows:,} rows in {len(measured):,} file(s)")
        for file, grains in measured.items():
            if grains.ends_in_damage:
                message = f"{file.url} ends in damage. 'feedline verify' shows where"
                console.complain("warning", message)
