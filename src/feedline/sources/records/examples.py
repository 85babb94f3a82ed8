"""Examples and SequenceExamples to Arrow."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from feedline import _native
from feedline.core.arrow.batches import batch_of
from feedline.core.arrow.native_batches import AnyBatch, NativeBatch
from feedline.core.descriptions import optional_name
from feedline.core.errors import DataError, SpecError
from feedline.core.needs import Need
from feedline.schema import LOOSE_KEY
from feedline.sources.plan_1 import PIECE_ROWS
from feedline.sources.protocol import Projection, unseen_column
from feedline.sources.records.records import Decoder, FrameDecoder, Kind, Records
from feedline.sources.records.wire_features import (
    LIST,
    SCALAR,
    STEPS,
    KeySurvey,
    ValueKind,
    WireFeature,
    is_feature_list,
    surveyed,
)

MAX_FEATURES = 100_000
_MOST_CELLS = 2**28

_MALFORMED, _WRONG_KIND, _NOT_ONE_VALUE = range(3)


@dataclass(frozen=True)
class Examples(Kind):
    finds_features = True

    with_lists: bool = True
    """Whether to read feature lists. A SequenceExample is an Example that has them."""
    scalars: bool = True
    sequence_column: str | None = None
    max_features: int = MAX_FEATURES

    def __post_init__(self) -> None:
        optional_name("sequence_column", self.sequence_column)

    def survey(self, records: Records) -> KeySurvey:
        return [
            found
            for found in _native.survey_examples(records.native, min(self.max_features, 2**62))
            if self.with_lists or not found[1]
        ]

    def infer(self, surveys: Sequence[KeySurvey]) -> pa.Schema:
        self._check_count(len({found[:2] for survey in surveys for found in survey}))
        features = surveyed(surveys, self.scalars)
        context = [feature.to_field() for feature in features if feature.depth != STEPS]
        lists = [feature.to_field() for feature in features if feature.depth == STEPS]
        return self.arranged(context, lists)

    def _check_count(self, features: int) -> None:
        if features > self.max_features:
            raise DataError(
                f"the records have over {self.max_features} features. Give a schema= with those "
                "to read, or raise max_features="
            )

    def arranged(self, context: list[pa.Field], lists: list[pa.Field]) -> pa.Schema:
        """Puts the lists beside the context, or in their struct."""
        self._check_count(len(context) + len(lists))
        remedy = "Give sequence_column= to put the lists in a struct"
        if self.sequence_column is not None and lists:
            lists = [pa.field(self.sequence_column, pa.struct(lists))]
            remedy = "Give sequence_column= another name"
        for name in {field.name for field in context} & {field.name for field in lists}:
            raise SpecError(f"the context and the lists both use the name {name!r}. {remedy}")
        return pa.schema(context + lists)

    def settle(self, declared: pa.Field, inferred: Callable[[], pa.Schema]) -> pa.Field:
        if LOOSE_KEY not in (declared.metadata or ()):
            return declared
        if pa.types.is_struct(declared.type):
            lists = (
                dataclasses.replace(WireFeature.of(child), depth=STEPS) for child in declared.type
            )
            return declared.with_type(pa.struct(feature.to_field() for feature in lists))
        if pa.types.is_null(declared.type) and declared.name in inferred().names:
            return declared.with_type(inferred().field(declared.name).type)
        return declared

    def adapt(self, name: str, inferred: pa.Field | None, need: Need) -> pa.Field | None:
        if inferred is None and (need.dtype is None or need.guessed):
            return None
        if inferred is not None and pa.types.is_struct(inferred.type):
            return inferred
        absent = WireFeature(name, ValueKind.NONE, STEPS if need.steps else SCALAR)
        feature = absent if inferred is None else WireFeature.of(inferred)
        kind = feature.kind or WireFeature.of(pa.field(name, need.dtype or pa.null())).kind
        is_list = kind and (need.as_list or not self.scalars)
        return WireFeature(name, kind, max(feature.depth, LIST if is_list else SCALAR)).to_field()

    def decoder(self, projection: Projection) -> Decoder:
        if projection.as_found is not None:
            return functools.partial(self._decode_as_found, projection)
        everything = projection.known is not None
        return ExampleDecoder(projection.schema, everything, everything and self.with_lists)

    def _decode_as_found(
        self, projection: Projection, records: Records
    ) -> tuple[AnyBatch, list[DataError]]:
        found = dataclasses.replace(self, scalars=False).infer([self.survey(records)])
        names = set(projection.as_found or () if projection.known is None else found.names)
        names -= set(projection.schema.names)
        fields = [*projection.schema, *(field for field in found if field.name in names)]
        return ExampleDecoder(pa.schema(fields))(records)


def for_absent(name: str, need: Need, others: Iterable[pa.Field], sequences: bool) -> Need:
    """Settles whether a feature that no record has is a feature list, which adds a dimension.

    `sequences` says that the records were declared to be SequenceExamples.
    """
    if need.steps is not None or need.dtype is None:
        return need
    are_lists = list(map(is_feature_list, others))
    if sequences and not all(are_lists):
        raise SpecError(
            f"no sampled record has the feature {name!r}, so it may be in the context or a feature "
            "list, which has one more dimension. Give a schema= that says which"
        )
    return dataclasses.replace(need, steps=all(are_lists) and (sequences or any(are_lists)))


class ExampleDecoder(FrameDecoder):
    """Decodes the features of a schema in their wire types. A struct holds feature lists.

    With `all_features` or `all_lists`, a record that has others is at fault.
    """

    def __init__(self, schema: pa.Schema, all_features: bool = False, all_lists: bool = False):
        self._arguments = (schema, all_features, all_lists)
        self._structs = {
            field.name: field.type for field in schema if pa.types.is_struct(field.type)
        }
        self._features = [feature for field in schema for feature in _features_in(field)]
        self._flat = pa.schema(feature.to_field() for feature in self._features)
        if self._flat.equals(schema, check_metadata=True):
            self._flat = schema  # Then a piece's schema need not be compared, being the same.
        wanted = [feature.native for feature in self._features]
        self._native = _native.ExampleDecoder(wanted, all_features, all_lists)

    def __reduce__(self) -> tuple[Any, ...]:
        return ExampleDecoder, self._arguments

    def __call__(self, records: Records, trial: bool = False) -> tuple[AnyBatch, list[DataError]]:
        """A `trial` ends at the first record that the schema doesn't describe in full."""
        self._check_size(records)
        native, faults = self._native.decode(records.native, trial)
        flat = NativeBatch(self._flat, native, native.rows)
        batch = self._nested(flat.imported) if self._structs else flat
        return batch, [self._explain(*fault) for fault in faults]

    def later(self, frames: Records) -> AnyBatch:
        self._check_size(frames)
        flat = NativeBatch(self._flat, self._native.decode_later(frames.native), len(frames))
        return self._nested(flat.imported) if self._structs else flat

    def native(self, schema: pa.Schema) -> _native.ExampleDecoder | None:
        fits = PIECE_ROWS * len(self._features) <= _MOST_CELLS
        return self._native if fits and not self._structs and self._flat == schema else None

    def _check_size(self, records: Records) -> None:
        if len(records) * len(self._features) > max(_MOST_CELLS, len(records.data)):
            raise SpecError(
                f"{len(self._features):,} features that are mostly absent would take gigabytes in "
                f"{len(records):,} records. Select fewer columns, or decode fewer records at once, "
                "as with a smaller window="
            )

    def _nested(self, flat: pa.RecordBatch) -> pa.RecordBatch:
        columns, fields = iter(flat.columns), iter(flat.schema)
        nested = []
        for declared in self._arguments[0]:
            if struct := self._structs.get(declared.name):
                children = [next(columns) for _ in struct]
                column = pa.StructArray.from_arrays(children, fields=[next(fields) for _ in struct])
                nested.append((pa.field(declared.name, column.type), column))
            elif declared.name not in self._structs:
                nested.append((next(fields), next(columns)))
        schema = pa.schema(field for field, _ in nested)
        return batch_of([column for _, column in nested], schema, flat.num_rows)

    def _explain(self, record: int, cause: int, key: bytes, column: int, found: int) -> DataError:
        name = key.decode(errors="backslashreplace")
        if cause == _MALFORMED:
            reason = "the record is not a valid Example. For other records, give record="
            return DataError(reason, record=record)
        if name.encode() != key:
            return DataError("the feature's name is not UTF-8", record=record, feature=name)
        if cause == _WRONG_KIND:
            reason = (
                f"expected {self._features[column].kind}, found {ValueKind(found)}. If that is "
                "right for all records, give a schema= that says so"
            )
        elif cause == _NOT_ONE_VALUE:
            reason = (
                f"expected exactly 1 value, found {found}. To read it as a list, give "
                "scalars=False or a schema= that says so"
            )
        else:
            return unseen_column(name, record=record)
        return DataError(reason, record=record, feature=name)


def _features_in(column: pa.Field) -> Iterable[WireFeature]:
    if pa.types.is_struct(column.type):
        return [dataclasses.replace(WireFeature.of(child), depth=STEPS) for child in column.type]
    return [WireFeature.of(column)]
