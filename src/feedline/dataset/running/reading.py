"""Reading spans of files into pieces that have the dataset's columns."""

import itertools
import operator
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from feedline.core.errors import DataError, Error, relocated
from feedline.dataset.running.fetching import with_fetches
from feedline.dataset.running.piece import Piece
from feedline.dataset.tolerance import Tolerance
from feedline.program.expressions.bounds import BoundsTest
from feedline.sources import Block, File, Format, Projection, Rows, Span
from feedline.sources.conform import conformed
from feedline.sources.protocol import Hasty, NativePieces, NativeReader
from feedline.storage import partitions
from feedline.storage.connections import Connections
from feedline.storage.fetch import ByteRange

# A row's id is its file's number above this many bits, and its record's number below.
_RECORD_BITS = 40


class Reading:
    def __init__(
        self,
        format: Format,
        projection: Projection,
        added: pa.Schema,
        row_id: str | None,
        tolerance: Tolerance,
        tests: Sequence[BoundsTest] = (),
    ) -> None:
        self._arguments = (format, projection, added, row_id, tolerance, tests)
        self.tests = tests if format.has_bounds else ()
        self._possible: dict[File, NDArray[np.bool_] | bool] = {}
        self._format, self._projection, self._row_id = format, projection, row_id
        self._reader = format.reader(projection)
        self._added = [field for field in added if field.name != projection.raw_column]
        self.tolerance, self.fields = tolerance, projection.fields
        self.schema = pa.schema([*projection.schema, *added]) if added else projection.schema
        self._verdicts: dict[File, DataError | None] = {}
        self._verifying: dict[File, threading.Lock] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Reading, self._arguments

    def fetching(self, spans: Sequence[Span], connections: Connections) -> Sequence[Span]:
        """With fetches that are yet to start, if their files are remote."""
        is_local = not spans or spans[0].block.file.store.is_local
        return spans if is_local else with_fetches(spans, self._ranges, connections)

    def _ranges(self, span: Span) -> list[ByteRange]:
        is_read = span.expected and not self._is_ruled_out(span.block)
        return self._format.ranges(self._projection, span) if is_read else []

    def tasks(self, span: Span) -> Iterator[Callable[[], Piece[Rows]]]:
        """A task for each piece. Damage that ends the span early is a last piece without rows."""
        with self._fetched(span) as span:
            yield from self._tasks(span) if span.expected else ()

    @contextmanager
    def _fetched(self, span: Span) -> Iterator[Span]:
        if not (span.fetch or span.block.file.store.is_local):
            [span] = self.fetching([span], Connections())
        try:
            yield span
        finally:
            if span.fetch:
                span.fetch.close()

    def _tasks(self, span: Span) -> Iterator[Callable[[], Piece[Rows]]]:
        file = span.block.file
        if self.tolerance.on_error == "skip_file" and (fault := self._verdict(file)):
            if not (span.cuts[0] if span.cuts else span.first_piece):
                reason = f"{fault.reason}. The whole file is skipped"
                yield partial(_faulty, relocated(fault, reason=reason))
            return
        try:
            if span.cuts and self._is_ruled_out(span.block):
                yield from (partial(Piece.again, piece) for piece in _without_rows(span.cuts))
                return
            self._check_size(span.block)
            started = time.perf_counter()
            notices_changes = self._format.notices_changes(file)
            for decode in self._reader(span):
                if not notices_changes:
                    file.check_unchanged()
                task = partial(self._piece, time.perf_counter() - started)
                if isinstance(decode, Hasty):
                    yield Hasty(partial(task, decode.careful), partial(task, decode.quick))
                else:
                    yield partial(task, decode)
                started = time.perf_counter()
        except DataError as error:
            file.check_unchanged()  # A file that has changed is not damaged, so it isn't skipped.
            yield partial(_faulty, self._format.explain(error, file))

    def pruned_pieces(self, span: Span) -> Iterator[Piece[Rows]] | None:
        """Those of a local span that is ruled out."""
        if span.cuts and span.block.file.store.is_local and self.passes_over(span.block):
            return _without_rows(span.cuts)
        return None

    def passes_over(self, block: Block) -> bool:
        """Whether a counted block is sure to give neither rows nor faults."""
        if self.tests and self.tolerance.on_error != "skip_file":
            with suppress(Error):  # The block's own tasks meet it again.
                return self._is_ruled_out(block)
        return False

    def native_pieces(self, span: Span) -> NativePieces | None:
        is_plain = self.tolerance.on_error != "skip_file" and span.expected
        with suppress(Error):
            if self._native_reader and is_plain and not self._is_ruled_out(span.block):
                self._check_size(span.block)
                return self._native_reader(span)
        return None

    @cached_property
    def _native_reader(self) -> NativeReader | None:
        return None if self._added else self._format.native_reader(self._projection)

    def _is_ruled_out(self, block: Block) -> bool:
        if not self.tests:
            return False
        if block.file not in self._possible:
            tested = set[str]().union(*(test.condition.columns for test in self.tests))
            columns = pa.schema(one for one in self._projection.schema if one.name in tested)
            bounds = self._format.bounds(block.file, columns)
            found = (test.may_hold(bounds) for test in self.tests)
            self._possible[block.file] = reduce(operator.and_, found)
        possible = np.atleast_1d(self._possible[block.file])
        return block.place < len(possible) and not possible[block.place]

    def _check_size(self, block: Block) -> None:
        """Metadata says what a block inflates to, so a bomb is refused before it is opened."""
        limit = self._format.max_record_size
        if self._format.counted and block.rows and block.size > block.rows * limit:
            raise DataError(
                f"the {block.rows} record(s) from here on have over {limit} bytes each on average. "
                "If that is right, raise max_record_size=",
                path=block.file.url,
                record=block.first,
            )

    def _piece(self, read_seconds: float, decode: Callable[[], Rows]) -> Piece[Rows]:
        started = time.perf_counter()
        rows = self._completed(decode())
        return Piece.of(rows, {"read": read_seconds, "decode": time.perf_counter() - started})

    def _completed(self, rows: Rows) -> Rows:
        for field in self._added:
            batch = rows.batch
            if field.name == self._row_id:
                values = pa.array(rows.records | rows.file.number << _RECORD_BITS)
            else:
                value = partitions.as_batch([rows.file.partition], pa.schema([field])).column(0)
                values = value.take(np.zeros(len(rows), np.int32))
            if field.name in batch.schema.names:
                batch = batch.drop_columns([field.name])
            rows = rows.holding(batch.append_column(field, values))
        if self._projection.as_found is None:
            return conformed(rows, self.schema, self._projection.declared)
        return rows

    def _verdict(self, file: File) -> DataError | None:
        """A file's first fault. It is read through once before any of its rows is used."""
        with self._verifying.setdefault(file, threading.Lock()):
            if file not in self._verdicts:
                self._verdicts[file] = next(self._faults(file), None)
            return self._verdicts[file]

    def _faults(self, file: File) -> Iterator[DataError]:
        try:
            for span in self._format.whole(file):
                with self._fetched(span) as fetched:
                    for decode in self._reader(fetched):
                        yield from self._completed(decode()).faults
        except DataError as error:
            file.check_unchanged()
            yield self._format.explain(error, file)


def _without_rows(cuts: Sequence[int]) -> Iterator[Piece[Rows]]:
    """Each piece keeps its turn, as if filtered, so that no position changes."""
    return (Piece(None, 0, stop - start, (), None) for start, stop in itertools.pairwise(cuts))


def _faulty(fault: DataError) -> Piece[Rows]:
    return Piece(None, 0, 0, [fault], None)
