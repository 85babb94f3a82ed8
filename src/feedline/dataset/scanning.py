"""One parallel pass over a dataset, in file order."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from feedline.dataset.chain import Branch, Chain, SpanJob
from feedline.dataset.piece import Piece
from feedline.dataset.step import Context
from feedline.dataset.tolerance import warn_of_skips
from feedline.errors import DataError
from feedline.formats import Rows, Span
from feedline.formats.blocks import PIECE_BYTES
from feedline.runtime import Executor, progress, results_of

T = TypeVar("T")


def spans_of(branch: Branch, executor: Executor | None = None) -> Iterator[tuple[Span, float]]:
    """Each span, and its part of the stored bytes.

    Ever more files are measured at a time, so that the first rows come soon.
    """
    files, start = branch.source.with_content, 0
    while some := files[start : 4 * start + 1]:
        with progress.observed(None):
            measured = branch.source.blocks(some, PIECE_BYTES, executor=executor)
        for blocks in measured:
            size = sum(block.size for block in blocks) or 1
            yield from (
                (Span.whole(block), block.file.size * block.size / size) for block in blocks
            )
        start += len(some)


def pieces(
    branch: Branch,
    chain: Chain,
    function: Callable[[Rows], Any],
    threads: int | None = None,
    executor: Executor | None = None,
) -> Generator[Piece[Any], None, None]:
    """Every piece of a branch, with its faults unchecked."""
    source = branch.source
    advance = progress.start(sum(file.size for file in source.files))
    guessing = progress.is_observed() and source.with_content and not source.format.counted
    inflation = source.format.inflation(source.with_content[0]) if guessing else 1
    jobs = (
        (stored / (span.expected * inflation), SpanJob(chain, span, Context(), function))
        for span, stored in spans_of(branch, executor)
    )
    with closing(results_of(jobs, threads=threads, executor=executor)) as results:
        for stored, piece in results:
            advance(stored)
            yield piece


def values(
    branches: Sequence[Branch],
    chains: Iterable[Chain],
    function: Callable[[Rows], T],
    threads: int | None = None,
    executor: Executor | None = None,
) -> Generator[T, None, None]:
    """`function` of each piece that has rows. Faults are raised or skipped as the source says."""
    for branch, chain in zip(branches, chains, strict=True):
        skipped: list[DataError] = []
        tolerance = branch.source.tolerance
        finish = function if tolerance.skips else partial(_up_to_fault, function)
        with closing(pieces(branch, chain, finish, threads, executor)) as found:
            for piece in found:
                if piece.count if tolerance.skips else piece.before_fault:
                    yield cast(T, piece.value)
                tolerance.check(piece.faults, len(skipped))
                skipped += piece.faults
        warn_of_skips(skipped)


def _up_to_fault(function: Callable[[Rows], T], rows: Rows) -> T | None:
    """The rows before a fault still go out before it is raised."""
    if rows.faults:
        rows = rows.take(np.arange(rows.before_fault()))
    return function(rows) if len(rows) else None
