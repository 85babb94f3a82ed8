"""Serialized records, and the formats whose rows they are."""

import dataclasses
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from feedline import _native
from feedline.core.arrow.batches import no_columns
from feedline.core.arrow.lists import Int64s, splits_of
from feedline.core.arrow.native_batches import AnyBatch, to_arrow
from feedline.core.arrow.texts import buffers_of, texts_of
from feedline.core.errors import DataError, SpecError
from feedline.core.needs import Need
from feedline.runtime import ordered_map
from feedline.sources.blocks import Mark, Span
from feedline.sources.doubts import Doubts, unrelated_by_name
from feedline.sources.protocol import Format, Hasty, Projection, SpanReader, spread
from feedline.sources.rows import Rows
from feedline.storage.content import Bytes
from feedline.storage.files import File

_ALL_UP_TO = 64 << 20
_SAMPLE_BYTES = 16 << 20
_SAMPLED_FILES = 64


@dataclass(frozen=True)
class Records:
    """Byte strings in one buffer."""

    data: Bytes
    starts: Int64s
    stops: Int64s

    @classmethod
    def packed(cls, data: Bytes, offsets: Int64s) -> "Records":
        return cls(data, offsets[:-1], offsets[1:])

    @classmethod
    def of(cls, records: Any) -> "Records":
        """From a list of bytes or an Arrow binary array."""
        if isinstance(records, pa.ChunkedArray):
            records = records.combine_chunks()
        try:
            if isinstance(records, bytes | str):
                raise TypeError("got a single record; put it in a list")
            is_arrow = isinstance(records, pa.Array)
            array = (
                records.cast(pa.large_binary())
                if is_arrow
                else pa.array(records, pa.large_binary())
            )
        except (TypeError, pa.ArrowException) as error:
            raise SpecError(f"records must be a list of bytes or a binary array: {error}") from None
        if array.null_count:
            raise DataError(
                "expected bytes, found null", record=array.is_null().index(True).as_py()
            )
        offsets, data = buffers_of(array)
        return cls.packed(data, offsets)

    def __len__(self) -> int:
        return len(self.starts)

    @property
    def native(self) -> tuple[Bytes, Int64s, Int64s]:
        return self.data, self.starts, self.stops

    def take(self, rows: Int64s | slice) -> "Records":
        return Records(self.data, self.starts[rows], self.stops[rows])

    def to_arrow(self) -> pa.Array:
        """The records alone, without whatever lies between them."""
        bounds = np.append(np.column_stack([self.starts, self.stops]), len(self.data))
        return texts_of((bounds, self.data)).take(np.arange(0, 2 * len(self), 2))


Decoder = Callable[[Records], tuple[AnyBatch, list[DataError]]]
"""Gives a row for each sound record, and an error, with its position, for each other one."""


class FrameDecoder:
    """A `Decoder` that can also put off its work on TFRecord's frames, as `Hasty` describes."""

    def later(self, frames: Records) -> AnyBatch:
        raise NotImplementedError

    def native(self, schema: pa.Schema) -> _native.ExampleDecoder | None:
        """A decoder that gives any piece in that very schema, with no help from Python."""
        raise NotImplementedError


class Kind:
    """What the records are: Examples, ranking lists or plain bytes."""

    finds_features: ClassVar[bool] = False

    def check(self, records: Records, path: str) -> None:
        """Raises if the records are plainly of another kind, which is no damage to be skipped."""

    def survey(self, records: Records) -> Any:
        """What `infer` needs to know of some records."""

    def features_in(self, survey: Any) -> Iterable[str]:
        return ()

    def infer(self, surveys: Sequence[Any]) -> pa.Schema:
        raise NotImplementedError

    def settle(self, declared: pa.Field, inferred: Callable[[], pa.Schema]) -> pa.Field:
        return declared

    def adapt(self, name: str, inferred: pa.Field | None, need: Need) -> pa.Field | None:
        return inferred

    def decoder(self, projection: Projection) -> Decoder:
        raise NotImplementedError


Payloads = Callable[[], tuple[Records, Rows]]
"""Verifies a piece. Gives its sound records, and rows without columns that say where they lie.

If it is `Hasty`, its quick way gives TFRecord's frames unverified.
"""


class RecordFormat(Format):
    """A container of records."""

    has_records = True

    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        self.finds_features = kind.finds_features

    def payloads(self, span: Span) -> Iterator[Payloads]:
        raise NotImplementedError

    def infer(
        self, files: Sequence[File], only: Collection[str] | None, lenient: bool, doubts: Doubts
    ) -> pa.Schema:
        if sum(file.size for file in files) <= _ALL_UP_TO:
            quotas = [(file, max(_ALL_UP_TO, 16 * file.size)) for file in files]
        else:
            sample = spread(files, _SAMPLED_FILES)
            quotas = [(file, _SAMPLE_BYTES // len(sample)) for file in sample]
        found = list(ordered_map(self._survey, quotas))
        surveys = [survey for surveys, _ in found for survey in surveys]
        if not surveys and not lenient:
            for _, faults in found:
                for fault in faults:
                    raise fault
        features = {
            file.url: {name for survey in own for name in self.kind.features_in(survey)}
            for (file, _), (own, _) in zip(quotas, found, strict=True)
        }
        doubts.note(unrelated_by_name(features))
        return self.kind.infer(surveys)

    def _survey(self, quota: tuple[File, int]) -> tuple[list[Any], list[DataError]]:
        """Looks at the start of a file. Damage is left for reading to report in its turn."""
        file, size = quota
        surveys: list[Any] = []
        faults: list[DataError] = []
        with closing(self._start(file, size, faults)) as pieces:
            for records in pieces:
                self.kind.check(records, file.url)
                surveys += [self.kind.survey(records)] if len(records) else []
        return surveys, faults

    def _start(
        self, file: File, size: int, faults: list[DataError]
    ) -> Generator[Records, None, None]:
        """The sound records in about the first `size` bytes. It adds to `faults` as it goes."""
        try:
            for span in self.whole(file, min(size, 1 << 20)):
                for payloads in self.payloads(span):
                    records, rows = payloads()
                    faults += rows.faults[:1]
                    yield records
                    if (size := size - len(records.data)) <= 0:
                        return
        except DataError as error:
            faults.append(self.explain(error, file))

    def settle(self, declared: pa.Field, inferred: Callable[[], pa.Schema]) -> pa.Field:
        return self.kind.settle(declared, inferred)

    def adapt(self, name: str, inferred: pa.Field | None, need: Need) -> pa.Field | None:
        return self.kind.adapt(name, inferred, need)

    def reader(self, projection: Projection) -> SpanReader:
        return partial(self._read, self.kind.decoder(projection), projection, set())

    def _read(
        self, decoder: Decoder, projection: Projection, checked: set[str], span: Span
    ) -> Iterator[Callable[[], Rows]]:
        """`checked` has the files whose records have been seen to be of the right kind."""
        for payloads in self.payloads(span):
            careful = partial(self._decode, decoder, projection, checked, payloads)
            may_wait = projection.raw_column is None and span.block.file.url in checked
            if may_wait and isinstance(payloads, Hasty) and isinstance(decoder, FrameDecoder):
                yield Hasty(careful, partial(_undecoded, decoder, payloads.quick))
            else:
                yield careful

    def _decode(
        self, decoder: Decoder, projection: Projection, checked: set[str], payloads: Payloads
    ) -> Rows:
        records, rows = payloads()
        reads = projection.schema or projection.as_found or projection.known is not None
        if reads and len(records) and rows.file.url not in checked:
            self.kind.check(records, rows.file.url)
            checked.add(rows.file.url)
        batch, faults = decoder(records)
        records, rows = sound(records, rows, faults)
        if projection.raw_column is not None:
            one_each = splits_of(np.ones(len(records), np.int64))
            lists = pa.LargeListArray.from_arrays(one_each, records.to_arrow())
            batch = to_arrow(batch).append_column(projection.raw_column, lists)
        return dataclasses.replace(rows, held=batch)


def _undecoded(decoder: FrameDecoder, framed: Payloads) -> Rows:
    frames, rows = framed()
    return rows.holding(decoder.later(frames))


def placed(
    file: File, first: int, count: int, offsets: Int64s | None = None, end: Mark | None = None
) -> Rows:
    """Consecutive records that are yet to be decoded."""
    return Rows(no_columns(count), file, _native.counting(first, count), offsets, end=end)


def sound(records: Records, rows: Rows, faults: Sequence[DataError]) -> tuple[Records, Rows]:
    """Leaves out the records that have faults."""
    if not faults:
        return records, rows
    kept = rows.without(faults)
    return records.take(np.searchsorted(rows.records, kept.records)), kept


class Raw(Kind):
    """Records as they are, in one binary column."""

    COLUMN = "record"

    def infer(self, surveys: Sequence[Any]) -> pa.Schema:
        return pa.schema({self.COLUMN: pa.large_binary()})

    def decoder(self, projection: Projection) -> Decoder:
        return self._decode

    def _decode(self, records: Records) -> tuple[pa.RecordBatch, list[DataError]]:
        return pa.record_batch({self.COLUMN: records.to_arrow()}), []
