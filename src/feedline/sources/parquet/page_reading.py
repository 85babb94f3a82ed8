"""Reading with feedline's page reader. It words no error: at a fault, Arrow's reader takes over."""

import dataclasses
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import pyarrow as pa

from feedline import _native
from feedline.core.arrow.batches import batch_of
from feedline.core.arrow.native_batches import NativeBatch
from feedline.core.errors import DataError
from feedline.runtime.executor import Declined
from feedline.sources.blocks import Block, Mark, Span
from feedline.sources.parquet.arrow_reading import arrow_pieces
from feedline.sources.parquet.choice import Choice, choice_for
from feedline.sources.parquet.footers import Footer, footer_of
from feedline.sources.protocol import Projection
from feedline.sources.rows import Rows
from feedline.storage import traffic


def footer_for(block: Block) -> Footer:
    footer = footer_of(block.file)
    if footer.grains.rows[block.place : block.place + 1] != [block.rows]:
        raise block.file.changed(f"row group {block.place} is not as its index says")
    return footer


def read(projection: Projection, span: Span) -> Iterator[Callable[[], Rows]]:
    footer = footer_for(span.block)
    choice = choice_for(projection, span.block.file, footer)
    if pages := _opened(projection, span, footer, choice):
        others = arrow_pieces(projection, span, footer, choice.others) if choice.others else None
        with suppress(_native.Unsound, Declined):
            while piece := pages.next_batch():
                columns = piece.decode()
                records, _ = pages.place(piece)
                batch = NativeBatch(choice.schema, columns, len(records))
                rows = Rows(batch, span.block.file, _native.counting(records.start, len(records)))
                yield partial(_beside, rows, next(others)) if others else partial(_itself, rows)
            return
        span = pages.rest()
    yield from arrow_pieces(projection, span, footer, choice.names)


def native_pieces(projection: Projection, span: Span) -> "Pages | None":
    footer = footer_for(span.block)
    choice = choice_for(projection, span.block.file, footer)
    return _opened(projection, span, footer, choice) if choice.schema is projection.schema else None


def _opened(projection: Projection, span: Span, footer: Footer, choice: Choice) -> "Pages | None":
    block, file = span.block, span.block.file
    if not (choice.native and span.cuts and (span.fetch or file.store.is_local)):
        return None
    origin = span.fetch.source if span.fetch else os.fsencode(file.path)
    cuts = [cut - block.first for cut in span.cuts]
    try:
        pieces = choice.native.open(
            footer.parsed, block.place, file.size, origin, cuts, projection.skips_damage
        )
    except _native.Unsound:
        return None
    return Pages(pieces, span)


class Pages:
    """The `NativePieces` of a span. `next_batch` may be given the rows that it is to keep."""

    def __init__(self, pieces: _native.ParquetPieces, span: Span) -> None:
        assert span.cuts
        self._span, self._cuts, self._placed = span, span.cuts, 0
        self.next_batch = pieces.next

    def place(self, batch: _native.ParquetPiece) -> tuple[range, Mark | None]:
        file = self._span.block.file
        try:
            if self._span.fetch:
                file.check_unchanged()
            else:
                reads, size, *signs = batch.outcome()
                traffic.count(size, reads)
                file.expect_locally(*signs)
        except DataError:
            raise Declined from None
        self._placed += 1
        return range(self._cuts[self._placed - 1], self._cuts[self._placed]), None

    def rest(self) -> Span:
        return dataclasses.replace(self._span, cuts=self._cuts[self._placed :])


def _itself(rows: Rows) -> Rows:
    return rows


def _beside(rows: Rows, others: Callable[[], Rows]) -> Rows:
    """The others may have lost rows to faults."""
    more = others()
    own = rows.batch if len(more) == len(rows) else rows.take(more.records - rows.records[0]).batch
    schema = pa.schema([*own.schema, *more.batch.schema])
    return more.holding(batch_of([*own.columns, *more.batch.columns], schema, len(more)))
