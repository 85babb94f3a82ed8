"""Joining Arrow data, which fails where 32-bit offsets don't reach."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from feedline.errors import SpecError


def one_array(column: pa.ChunkedArray) -> pa.Array:
    with _explaining_overflow():
        return column.combine_chunks()


def one_batch(batches: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    if len(batches) == 1:
        return batches[0]
    with _explaining_overflow():
        return pa.concat_batches(batches)


@contextmanager
def _explaining_overflow() -> Iterator[None]:
    try:
        yield
    except pa.ArrowInvalid as error:
        if "offset overflow" not in str(error):
            raise
        raise SpecError(
            "a column has over 2 GiB of text, or 2^31 list values, in the rows that are taken "
            "together, which its type can't hold. Cast it to large_string, large_binary or "
            "large_list, or take fewer rows, as with a smaller window="
        ) from None
