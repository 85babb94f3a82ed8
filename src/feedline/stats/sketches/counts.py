"""The most frequent values, and the number of distinct ones."""

import base64
import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray
from pydantic_core import core_schema

from feedline import _native
from feedline.core.arrow.texts import buffers_of, texts_of
from feedline.core.descriptions import whole_number
from feedline.core.errors import SpecError

# How a value of more than `max_bytes` begins. The first byte keeps it apart from any text.
LARGE_PREFIX = b"\xff__LARGE_BYTES__"

_TALLY = np.dtype([("count", "f8"), ("lead", "f8"), ("source", "i8"), ("record", "i8")])
_PARTS = {"offsets": np.int64, "data": np.uint8, "tallies": np.uint8, "dropped": np.uint8}


def as_bytes(values: pa.Array) -> pa.Array:
    """Strings as their bytes, and integers as their decimal text."""
    if pa.types.is_integer(values.type):
        values = values.cast(pa.large_string())
    return values if values.type == pa.large_binary() else values.cast(pa.large_binary())


class ValueCounts:
    """Counts strings or integers, exactly up to twice `capacity` distinct values.

    Beyond that a count may be short by `.error`, which is at most the total over `capacity`, and
    every value that is more frequent than `.error` is still held. A value of more than
    `max_bytes` is held as a stand-in made from its hash.
    """

    def __init__(self, capacity: int = 4096, max_bytes: int | None = None) -> None:
        self.capacity = capacity = whole_number("capacity", capacity, most=2**30)
        self.max_bytes = max_bytes
        self._counter = _native.ValueCounter(capacity, 2**62 if max_bytes is None else max_bytes)

    def add(
        self,
        values: pa.Array,
        weights: ArrayLike | None = None,
        *,
        source: int = 0,
        records: NDArray[np.int64] | None = None,
    ) -> None:
        """Nulls are left out. `source` and `records` are kept from where a value is first seen."""
        given = None if weights is None else np.ascontiguousarray(weights, np.float64)
        if values.null_count:
            given = np.asarray(values.is_valid()) * (1.0 if given is None else given)
        self._counter.add(*buffers_of(as_bytes(values)), given, source, records)

    def merge(self, other: "ValueCounts") -> None:
        if (self.capacity, self.max_bytes) != (other.capacity, other.max_bytes):
            raise SpecError("only counts of the same capacity and max_bytes can be merged")
        self._counter.merge(other._counter)

    @property
    def error(self) -> float:
        return self._counter.error

    @property
    def unique(self) -> int:
        """Exact while the counts are; then an estimate with a standard error of 0.8%."""
        if not self._counter.dropped():
            return len(self._counter)
        return max(
            _estimate(np.frombuffer(self._counter.registers(), np.uint8)), 2 * self.capacity + 1
        )

    def ranked(self) -> pa.RecordBatch:
        """`value` (bytes), `count`, `source` and `record`, by count and then value, descending."""
        offsets, data, packed = self._counter.entries()
        tallies = packed.view(_TALLY)
        columns = {name: tallies[name] for name in ("count", "source", "record")}
        batch = pa.record_batch({"value": texts_of((offsets, data)), **columns})
        return batch.take(
            pc.sort_indices(batch, [("count", "descending"), ("value", "descending")])
        )

    def __getstate__(self) -> dict[str, Any]:
        parts = [*(part.tobytes() for part in self._counter.entries()), self._counter.dropped()]
        plain = {
            name: base64.b64encode(part).decode() for name, part in zip(_PARTS, parts, strict=True)
        }
        return {"capacity": self.capacity, "max_bytes": self.max_bytes, "error": self.error} | plain

    def __setstate__(self, state: dict[str, Any]) -> None:
        ValueCounts.__init__(self, state["capacity"], state["max_bytes"])
        parts: list[Any] = [
            np.frombuffer(base64.b64decode(state[name]), _PARTS[name]) for name in _PARTS
        ]
        self._counter.restore(parts[0], parts[1], parts[2], state["error"], parts[3])

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        def restore(state: dict[str, Any]) -> ValueCounts:
            counts = cls.__new__(cls)
            counts.__setstate__(state)
            return counts

        store = core_schema.plain_serializer_function_ser_schema(cls.__getstate__)
        return core_schema.no_info_plain_validator_function(restore, serialization=store)


def _estimate(registers: NDArray[np.uint8]) -> int:
    """HyperLogLog's estimate, with Ertl's correction for empty registers."""
    size = len(registers)
    empty = np.count_nonzero(registers == 0) / size
    correction = empty + sum(empty**2**k * 2 ** (k - 1) for k in range(1, 32))
    harmonic = math.fsum(0.5 ** registers[registers > 0].astype(np.float64))
    return round(size * size / (2 * math.log(2)) / (size * correction + harmonic))
