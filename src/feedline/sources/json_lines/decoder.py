"""Lines of JSON to Arrow, in fixed types."""

import contextlib
from collections.abc import Callable, Iterator

import pyarrow as pa

from feedline.core.arrow.batches import empty_batch
from feedline.core.arrow.joining import as_batch
from feedline.core.arrow.lists import innermost
from feedline.core.arrow.texts import texts_of
from feedline.core.errors import DataError, relocated
from feedline.sources.csv.lines import breaks_in
from feedline.sources.framed import Chunk
from feedline.sources.json_lines.fitting import LineFitter, parse_fitted
from feedline.sources.json_lines.parsing import may_have_rounded, parse, parsed_type
from feedline.sources.protocol import Projection
from feedline.sources.records.records import placed
from feedline.sources.rows import Rows
from feedline.storage.files import File

# Arrow makes a column of every key that it finds, and each line may have keys of its own.
_LINES_WITH_ALL_KEYS = 4096
_LINES_FITTED_TOGETHER = 256


class JsonDecoder:
    """Whether a line is sound never depends on the lines around it."""

    def __init__(self, file: File, projection: Projection) -> None:
        self._file, self._known = file, projection.known
        self._schema = pa.schema((one.name, parsed_type(one.type)) for one in projection.schema)
        self._fit = LineFitter(projection)
        has_structs = any(pa.types.is_struct(innermost(type)) for type in self._schema.types)
        self._finds_keys = not projection.declared and (has_structs or self._known is not None)

    def __call__(self, chunk: Chunk, lines_before: Callable[[], int]) -> Rows:
        lines = texts_of((chunk.bounds, chunk.data))
        step = _LINES_WITH_ALL_KEYS if self._finds_keys else len(lines)
        tables = [pa.table(empty_batch(self._schema))]
        faults: list[DataError] = []
        for first in range(0, len(lines), step):
            for part in self._parts(lines[first : first + step], first):
                (faults if isinstance(part, DataError) else tables).append(part)
        starts = chunk.bounds[:-1]
        rows = placed(self._file, chunk.first, len(chunk), chunk.offset + starts, chunk.end)
        if faults:
            rows = rows.without(list(_numbered(faults, chunk, lines_before() + 1)))
        if not self._schema:
            return rows
        return rows.holding(as_batch(pa.concat_tables(tables[1:] or tables)))

    def _parts(self, lines: pa.Array, first: int) -> list[pa.Table | DataError]:
        """Arrow doesn't say which line it failed on, so halve them until Python can take over."""
        if (table := self._as_they_are(lines)) is not None:
            return [table]
        if len(lines) <= _LINES_FITTED_TOGETHER:
            try:
                return list(self._fitted(lines, first))
            except pa.ArrowInvalid as error:
                if len(lines) == 1:
                    return [DataError(f"can't be parsed ({error}). Mend or skip it", record=first)]
        half = len(lines) // 2
        return self._parts(lines[:half], first) + self._parts(lines[half:], first + half)

    def _fitted(self, lines: pa.Array, first: int) -> Iterator[pa.Table | DataError]:
        held: list[bytes] = []
        for row, line in enumerate(lines.to_pylist()):
            try:
                held.append(self._fit(line))
            except DataError as fault:
                # Arrow may overlook a flaw in a value that is not read, so that must pass here too.
                table = None if fault.feature else self._as_they_are(lines[row : row + 1])
                if table is None:
                    yield relocated(fault, record=first + row)
                else:
                    yield from (*parse_fitted(held, self._schema), table)
                    held = []
        yield from parse_fitted(held, self._schema)

    def _as_they_are(self, lines: pa.Array) -> pa.Table | None:
        """None if Arrow refuses a line, or may have changed or lost a value."""
        with contextlib.suppress(pa.ArrowInvalid, UnicodeError):
            found = parse(lines, self._schema, "infer" if self._finds_keys else "ignore")
            others = found.schema.names[len(self._schema) :]
            table = found.select(self._schema.names)
            loses_keys = self._known is not None and any(key not in self._known for key in others)
            if table.schema == self._schema and not (loses_keys or may_have_rounded(lines, table)):
                return table
        return None


def _numbered(faults: list[DataError], chunk: Chunk, line: int) -> Iterator[DataError]:
    counted = 0
    for fault in faults:
        start = int(chunk.bounds[fault.record or 0])
        line += breaks_in(chunk.data[counted:start])
        counted = start
        yield relocated(fault, reason=f"line {line} {fault.reason}")
