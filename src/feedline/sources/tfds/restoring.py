"""From the flat features of Examples back to the declared nesting and shapes."""

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from feedline.core.arrow.batches import batch_of
from feedline.core.arrow.lists import Int64s, splits_of, unnest
from feedline.core.arrow.native_batches import to_arrow
from feedline.core.errors import DataError, relocated
from feedline.sources.protocol import Projection
from feedline.sources.records.examples import ExampleDecoder
from feedline.sources.records.records import Decoder, Kind, Records
from feedline.sources.records.wire_features import LIST, SCALAR, ValueKind, WireFeature
from feedline.sources.tfds.features import FeatureTree, Leaf, TensorShape, leaves, type_of

_MAX_TENSOR_BYTES = 1 << 31
_ZlibError: Any = zlib_ng.error  # Its stub declares an instance.


@dataclass(frozen=True)
class Declared(Kind):
    """Examples whose features are known. Narrowing their types is left to `conformed`."""

    features: dict[str, FeatureTree]

    def infer(self, surveys: Sequence[Any]) -> pa.Schema:
        return pa.schema({name: type_of(node) for name, node in self.features.items()})

    def decoder(self, projection: Projection) -> Decoder:
        wanted: dict[str, FeatureTree] = {
            name: self.features[name] for name in projection.schema.names
        }
        flat = pa.schema(each.to_field() for leaf in leaves(wanted) for each in _stored(leaf))
        return functools.partial(_decode, ExampleDecoder(flat), wanted)


class _Misfit(Exception):
    def __init__(self, leaf: Leaf, rows: Int64s) -> None:
        shape = leaf.sequences + leaf.shape
        reason = f"its values don't fit the shape {shape} that features.json declares"
        self.faults = [
            DataError(reason, record=row, feature=leaf.key) for row in set(rows.tolist())
        ]


def _decode(
    decoder: Decoder, wanted: dict[str, FeatureTree], records: Records
) -> tuple[pa.RecordBatch, list[DataError]]:
    decoded, faults = decoder(records)
    flat = to_arrow(decoded)
    numbers = np.delete(np.arange(len(records)), [fault.record or 0 for fault in faults])
    while True:
        stored = dict(zip(flat.schema.names, flat.columns, strict=True))
        try:
            columns = {name: _restored(node, stored, len(numbers)) for name, node in wanted.items()}
        except _Misfit as misfit:
            rows = [fault.record or 0 for fault in misfit.faults]
            faults += [relocated(f, record=int(numbers[f.record or 0])) for f in misfit.faults]
            kept = np.delete(np.arange(len(numbers)), rows)
            flat, numbers = flat.take(kept), numbers[kept]
        else:
            schema = pa.schema({name: column.type for name, column in columns.items()})
            return batch_of(list(columns.values()), schema, len(numbers)), faults


def _stored(leaf: Leaf) -> Iterator[WireFeature]:
    """The values, the lengths of inner sequences from the outermost on, and any shapes."""
    kind = (
        WireFeature.of(pa.field("", leaf.type)).kind if leaf.encoding == "none" else ValueKind.BYTES
    )
    key = f"{leaf.key}/value" if leaf.has_stored_shape else leaf.key
    flat = "/ragged_flat_values" if leaf.is_ragged else ""
    is_plain = not (leaf.shape or leaf.sequences or leaf.encoding != "none")
    yield WireFeature(key + flat, kind, SCALAR if is_plain else LIST)
    for level in range(len(leaf.sequences) - 1):
        yield WireFeature(f"{key}/ragged_row_lengths_{level}", ValueKind.INT64, LIST)
    if leaf.has_stored_shape:
        yield WireFeature(f"{leaf.key}/shape{flat}", ValueKind.INT64, LIST)


def _restored(node: FeatureTree, stored: Mapping[str, pa.Array], rows: int) -> pa.Array:
    if isinstance(node, dict):
        children = [_restored(child, stored, rows) for child in node.values()]
        if not children:
            return pa.array([{}] * rows, pa.struct([]))
        return pa.StructArray.from_arrays(children, list(node))
    [leaf] = leaves(node)
    column, *others = (stored[feature.key] for feature in _stored(leaf))
    if not pa.types.is_large_list(column.type):
        return _unsigned(column, leaf)
    present = np.flatnonzero(column.is_valid())
    if not column.null_count:
        return _Tensors(leaf, present).restore(column, others)
    restored = _Tensors(leaf, present).restore(
        column.drop_null(), [o.take(present) for o in others]
    )
    return restored.take(pc.index_in(np.arange(rows), pa.array(present)))


def _unsigned(values: pa.Array, leaf: Leaf) -> pa.Array:
    return values.view(leaf.type) if leaf.type == pa.uint64() else values


@dataclass(frozen=True)
class _Tensors:
    """One leaf, in the rows that have it."""

    leaf: Leaf
    rows: Int64s

    def restore(self, column: pa.Array, others: list[pa.Array]) -> pa.Array:
        leaf, (splits, values) = self.leaf, unnest(column)
        counts, inner = np.diff(splits), leaf.shape
        if leaf.encoding == "none":
            values = _unsigned(values, leaf)
        else:
            shapes = others.pop() if leaf.has_stored_shape else None
            values, inner = self._unpacked(values, counts, shapes), ()
        if not leaf.is_ragged:
            shape = leaf.sequences + inner
            return _shaped(values, shape, self._sizes(counts, shape, self.rows))
        sizes = self._sizes(counts, (None, *inner), self.rows)
        values, counts = _shaped(values, (None, *inner), sizes).values, sizes[:, 0]
        for level in reversed(others):
            splits, array = unnest(level)
            lengths = array.to_numpy()
            offsets = splits_of(lengths)
            self._check(
                (lengths < 0) | (lengths > len(values)), np.repeat(self.rows, np.diff(splits))
            )
            self._check(np.diff(offsets[splits]) != counts, self.rows)
            values, counts = pa.LargeListArray.from_arrays(offsets, values), np.diff(splits)
        return pa.LargeListArray.from_arrays(splits_of(counts), values)

    def _unpacked(self, blobs: pa.Array, counts: Int64s, shapes: pa.Array | None) -> pa.Array:
        """A tensor for each of the byte strings, of which each row has some."""
        leaf, owners = self.leaf, np.repeat(self.rows, counts)
        if leaf.encoding == "zlib":
            blobs = pa.array(map(_inflated, blobs.to_pylist()), pa.large_binary())
            self._check(np.asarray(blobs.is_null()), owners)
        packed, dtype = Records.of(blobs), np.dtype(leaf.type.to_pandas_dtype())
        items, rest = np.divmod(packed.stops - packed.starts, dtype.itemsize)
        self._check(rest > 0, owners)
        if shapes is None:
            sizes = self._sizes(items, leaf.shape, owners)
        else:
            splits, numbers = unnest(shapes)
            self._check(np.diff(splits) != counts * len(leaf.shape), self.rows)
            sizes = numbers.to_numpy().reshape(-1, len(leaf.shape))
            known = np.array([size or 0 for size in leaf.shape])
            odd = (sizes < 0) | ((known > 0) & (sizes != known))
            too_many = np.maximum(sizes, 1).prod(1, float) > _MAX_TENSOR_BYTES
            self._check(odd.any(1) | too_many | (sizes.prod(1) != items), owners)
        data = packed.data[packed.starts[0] : packed.stops[-1]] if len(blobs) else packed.data[:0]
        return _shaped(pa.array(data.view(dtype)), leaf.shape, sizes)

    def _sizes(self, counts: Int64s, shape: TensorShape, owners: Int64s) -> Int64s:
        """The sizes of each tensor that has that many values. At most one of them varies."""
        varying, rest = np.divmod(counts, math.prod(filter(None, shape)))
        self._check((rest > 0) | ((varying != 1) & (None not in shape)), owners)
        known = np.array([size or 0 for size in shape], np.int64)
        return np.where(known > 0, known, varying[:, None])

    def _check(self, wrong: NDArray[np.bool_], owners: Int64s) -> None:
        if wrong.any():
            raise _Misfit(self.leaf, owners[wrong])


def _shaped(values: pa.Array, shape: TensorShape, sizes: Int64s) -> pa.Array:
    for axis, size in reversed(list(enumerate(shape))):
        if size:
            values = pa.FixedSizeListArray.from_arrays(values, size)
        else:
            lengths = np.repeat(sizes[:, axis], sizes[:, :axis].prod(1))
            values = pa.LargeListArray.from_arrays(splits_of(lengths), values)
    return values


def _inflated(blob: bytes) -> bytes | None:
    inflater: Any = zlib_ng.decompressobj()
    try:
        content: bytes = inflater.decompress(blob, _MAX_TENSOR_BYTES)
    except _ZlibError:
        return None
    return content if inflater.eof else None
