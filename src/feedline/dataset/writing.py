"""Writing a dataset. Workers only encode; one process adds their pieces to the files, in order."""

import itertools
import operator
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial

from feedline.core.documents import reporting_writes
from feedline.core.errors import DataError
from feedline.dataset import shuffling
from feedline.dataset.running.scanning import ScanOf
from feedline.runtime import ordered_map
from feedline.sources import Rows
from feedline.sources.writers import Encoded, Writer
from feedline.storage.output import Output


def encode(writer: Writer, rows: Rows) -> Encoded:
    return writer.encode(rows.batch)


def shuffled(
    scan: ScanOf,
    writer: Writer,
    seed: int,
    threads: int | None,
) -> Generator[Encoded, None, None]:
    try:
        with (
            closing(scan(operator.attrgetter("batch"))) as batches,
            closing(shuffling.shuffled(batches, seed)) as pieces,
        ):
            yield from ordered_map(writer.encode, pieces, threads=threads)
    except DataError as error:
        if error.path is None:  # A shuffled row has lost its place, which a pass in order tells.
            deque(scan(partial(encode, writer)), 0)
        raise


def write(pieces: Iterator[Encoded], writer: Writer, output: Output, file_size: int) -> list[str]:
    """Without any piece there is still one file. Returns where the files are."""
    names, changed = [], set[str]()
    with reporting_writes(output.url), output.staged() as new_file:
        piece = next(pieces, None)
        for name in map(writer.name, itertools.count()):
            names.append(name)
            with new_file(name) as path, writer.open(path, piece) as add:
                size = 0
                while piece and size < file_size:
                    add(piece)
                    size += piece.size
                    changed |= piece.changed
                    piece = next(pieces, None)
            if piece is None:
                break
        writer.warn(changed)
    return [f"{output.url}/{name}" for name in names]
