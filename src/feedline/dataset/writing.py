"""Writing a dataset. Workers only encode; one process adds their pieces to the files, in order."""

import itertools
from collections.abc import Iterator

from feedline.core.errors import Error, StorageError
from feedline.sources import Rows
from feedline.sources.records.encoding import warn_of_rounding
from feedline.sources.writers import Encoded, Writer
from feedline.storage.output import Output


def encode(writer: Writer, rows: Rows) -> Encoded:
    return writer.encode(rows.batch)


def write(pieces: Iterator[Encoded], writer: Writer, output: Output, file_size: int) -> list[str]:
    """Without any piece there is still one file. Returns where the files are."""
    try:
        return _write(pieces, writer, output, file_size)
    except OSError as error:
        if isinstance(error, Error):
            raise
        raise StorageError(f"{output.url} was not written: {error}") from error


def _write(pieces: Iterator[Encoded], writer: Writer, output: Output, file_size: int) -> list[str]:
    names, rounded = [], set[str]()
    with output.staged() as new_file:
        piece = next(pieces, None)
        for name in map(writer.name, itertools.count()):
            names.append(name)
            with new_file(name) as path, writer.open(path, piece) as add:
                size = 0
                while piece and size < file_size:
                    add(piece)
                    size += piece.size
                    rounded |= piece.rounded
                    piece = next(pieces, None)
            if piece is None:
                break
        warn_of_rounding(rounded)
    return [f"{output.url}/{name}" for name in names]
