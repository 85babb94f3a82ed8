"""One batch at a time: Arrow data or serialized records to tensors."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import pyarrow as pa

from feedline.core.arrow.joining import as_batch
from feedline.core.arrow.lists import decoded_type, is_list, unnest
from feedline.core.choices import BackendName
from feedline.core.errors import SpecError
from feedline.core.needs import FEATURE_LIST
from feedline.sources import decode_examples, decode_sequence_examples
from feedline.tensors import backends
from feedline.tensors.collator import Collator
from feedline.tensors.containers.batch import Batch
from feedline.tensors.layouts import Resolved, Tensors, needs, resolve

SerializedRecords: TypeAlias = Sequence[bytes] | pa.Array

# The struct that keeps feature lists apart from context features of the same name.
_LISTS = "<feature lists>"


def to_tensors(
    record_batch: pa.RecordBatch | pa.Table,
    tensors: Tensors = None,
    *,
    backend: BackendName = "numpy",
) -> Batch:
    """All the rows of some Arrow data as one batch.

    >>> to_tensors(pa.record_batch({"tags": [[1, 2], []]})).tags.to_list()
    [[1, 2], []]

    Args:
        record_batch: A RecordBatch or a Table.
        tensors: The layouts, as for a Loader. By default each column gets that of its type.
        backend: The framework whose tensors to make, as for a Loader.
    """
    if isinstance(record_batch, pa.Table):
        record_batch = as_batch(record_batch)
    if not isinstance(record_batch, pa.RecordBatch):
        raise SpecError(f"expected a pyarrow RecordBatch or Table; got {type(record_batch)}")
    outputs = _collate(Collator(_with_steps_marked(record_batch), tensors), record_batch)
    return backends.load(backend).convert(outputs)


def parse_examples(
    records: SerializedRecords, tensors: Tensors, *, backend: BackendName = "numpy"
) -> Batch:
    """Serialized Examples as one batch. Only the features that the layouts read are decoded.

    >>> parse_examples([bytes.fromhex("0a0d0a0b0a016112061a040a020102")], ["a"]).a.to_list()
    [[1, 2]]

    Args:
        records: A list of bytes, or an Arrow binary array.
        tensors: The layouts, as for a Loader. Give each a `dtype`: without one the records are read
            once more to learn it.
        backend: The framework whose tensors to make, as for a Loader.
    """
    if tensors is None:
        return to_tensors(decode_examples(records), backend=backend)
    records = _rereadable(records)
    parser = _parser(_Layouts.of(tensors), feature_lists=False)
    schema = parser.schema(decode_examples(records).schema if parser.unsure else ())
    return backends.load(backend).convert(parser.outputs(decode_examples(records, schema)))


def parse_sequence_examples(
    records: SerializedRecords,
    context: Tensors,
    sequence: Tensors,
    *,
    backend: BackendName = "numpy",
) -> Batch:
    """Serialized SequenceExamples as one batch.

    Args:
        records: A list of bytes, or an Arrow binary array.
        context: The layouts of the context's features.
        sequence: The layouts of the feature lists, which are lists of lists. Their names must
            differ from those of `context`.
        backend: The framework whose tensors to make, as for a Loader.
    """
    records = _rereadable(records)
    of_context = _parser(_Layouts.of(context), feature_lists=False)
    of_lists = _parser(_Layouts.of(sequence), feature_lists=True)
    seen = pa.schema([])
    if of_context.unsure or of_lists.unsure:
        seen = decode_sequence_examples(records, sequence_column=_LISTS).schema
    schema = of_context.schema(seen)
    if lists := of_lists.schema(seen.field(_LISTS).type if _LISTS in seen.names else ()):
        schema = schema.append(pa.field(_LISTS, pa.struct(lists)))
    decoded = decode_sequence_examples(records, schema, sequence_column=_LISTS)

    outputs = of_context.outputs(decoded)
    steps = pa.RecordBatch.from_struct_array(decoded[_LISTS]) if lists else decoded.select([])
    for name, output in of_lists.outputs(steps).items():
        if outputs.setdefault(name, output) is not output:
            raise SpecError(
                f"context and sequence both have an output {name!r}. Rename one, and give it "
                f"column={name!r}"
            )
    return backends.load(backend).convert(outputs)


def _with_steps_marked(batch: pa.RecordBatch) -> pa.Schema:
    """A list of nulls can only be laid out as steps that hold nothing."""
    schema = batch.schema
    for index, type in enumerate(schema.types):
        is_untyped = is_list(type) and pa.types.is_null(decoded_type(type).value_type)
        if is_untyped and len(unnest(batch.column(index))[1]):
            schema = schema.set(index, schema.field(index).with_metadata({FEATURE_LIST: b""}))
    return schema


def _rereadable(records: SerializedRecords) -> SerializedRecords:
    """Finding the features' kinds would use up an iterator, and leave nothing to decode."""
    return list(records) if isinstance(records, Iterator) else records


def _collate(collator: Collator, batch: pa.RecordBatch) -> dict[str, Any]:
    return collator.assemble([collator.prepare(batch)], range(batch.num_rows))[0]


@dataclass(frozen=True)
class _Layouts:
    """Layouts as a cache key. Their text tells 0 from 0.0 and -0.0, which equality does not."""

    text: str
    resolved: Resolved = field(compare=False)

    @classmethod
    def of(cls, tensors: Tensors) -> "_Layouts":
        resolved = resolve(tensors) or {}
        return cls(repr(resolved), resolved)


class _Parser:
    """Says which features to decode for some layouts, and lays them out."""

    def __init__(self, layouts: _Layouts, feature_lists: bool) -> None:
        self._resolved, self._feature_lists = layouts.resolved, feature_lists
        self._types: dict[str, pa.DataType | None] = {}
        for name, need in needs(self._resolved).items():
            type = None if need.dtype is None or need.guessed else pa.large_list(need.dtype)
            self._types[name] = pa.large_list(type) if type and feature_lists else type
        self.unsure = any(type is None for type in self._types.values())
        """Whether only the records can tell some feature's kind."""
        self._collators: dict[pa.Schema, Collator] = {}

    def schema(self, seen: Sequence[pa.Field]) -> pa.Schema:
        """The features to decode: all but those of a kind that neither layouts nor data give."""
        kinds = {found.name: found.type for found in seen if not pa.types.is_null(found.type)}
        for name, type in kinds.items():
            if type == pa.large_list(pa.null()):  # Steps count even if they have no kind.
                kinds[name] = pa.large_list(pa.large_list(pa.float32()))
        types = {name: type or kinds.get(name) for name, type in self._types.items()}
        return pa.schema({name: type for name, type in types.items() if type})

    def outputs(self, decoded: pa.RecordBatch) -> dict[str, Any]:
        present = set(decoded.schema.names)
        batch = decoded.select([name for name in self._types if name in present])
        for name in self._types.keys() - present:
            batch = batch.append_column(name, pa.nulls(decoded.num_rows))
        collator = self._collators.get(batch.schema)
        if collator is None:
            marks = {FEATURE_LIST: b""} if self._feature_lists else {}
            schema = pa.schema(found.with_metadata(marks) for found in batch.schema)
            collator = Collator(schema, self._resolved)
            if not collator.learns:
                self._collators = {batch.schema: collator}
        return _collate(collator, batch)


_parser = functools.lru_cache(maxsize=32)(_Parser)
