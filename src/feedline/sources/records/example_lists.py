"""Ranking lists (ExampleListWithContext): a context and several Examples in each record."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from feedline import _native
from feedline.core.arrow.batches import batch_of
from feedline.core.arrow.lists import row_of
from feedline.core.arrow.native_batches import to_arrow
from feedline.core.errors import DataError, relocated
from feedline.core.needs import FEATURE_LIST, Need
from feedline.sources.protocol import Projection
from feedline.sources.records.examples import ExampleDecoder, Examples
from feedline.sources.records.records import Decoder, Kind, Records
from feedline.sources.records.wire_features import KeySurvey, is_feature_list

_LOOKED_AT = 8


class SingleExamples(Examples):
    """Examples that are not in lists. A list parses as one too, into features without values."""

    def check(self, records: Records, path: str) -> None:
        found = _native.survey_examples(records.take(slice(_LOOKED_AT)).native, _LOOKED_AT)
        keys = [key for key, *_ in found]
        # A list is nested one level deeper, so each key is a whole entry of a map of features.
        if keys and all(key.startswith((b"\n", b"\x12")) for key in keys):
            *_, splits, malformed = _native.split_example_lists(Records.of(keys).native)
            if not malformed and (np.diff(splits) == 1).all():
                raise DataError(
                    "its records are ranking lists (ExampleListWithContext), not Examples. "
                    'Give record="example_list"',
                    path=path,
                )

    def features_in(self, survey: KeySurvey) -> list[str]:
        return _keys(survey)


@dataclass(frozen=True)
class ExampleLists(Kind):
    """A feature of the examples is a list with an entry for each example, null where absent."""

    examples: Examples

    def survey(self, records: Records) -> tuple[KeySurvey, KeySurvey]:
        contexts, examples, _, _ = _native.split_example_lists(records.native)
        survey = self.examples.survey
        return survey(Records.packed(*contexts)), survey(Records.packed(*examples))

    def features_in(self, survey: tuple[KeySurvey, KeySurvey]) -> list[str]:
        return _keys(survey[0] + survey[1])

    def infer(self, surveys: Sequence[tuple[KeySurvey, KeySurvey]]) -> pa.Schema:
        context = self.examples.infer([survey for survey, _ in surveys])
        each = self.examples.infer([survey for _, survey in surveys])
        lists = [_marked(field.with_type(pa.large_list(field.type))) for field in each]
        return self.examples.arranged(list(context), lists)

    def settle(self, declared: pa.Field, inferred: Callable[[], pa.Schema]) -> pa.Field:
        """Only the records say whether a declared column belongs to the context."""
        if declared.name in inferred().names and is_feature_list(inferred().field(declared.name)):
            listed = hasattr(declared.type, "value_type")
            return _marked(declared if listed else declared.with_type(pa.large_list(declared.type)))
        return self.examples.settle(declared, inferred)

    def adapt(self, name: str, inferred: pa.Field | None, need: Need) -> pa.Field | None:
        if inferred is not None and is_feature_list(inferred):
            return inferred
        return self.examples.adapt(name, inferred, need)

    def decoder(self, projection: Projection) -> Decoder:
        schema, everything = projection.schema, projection.known is not None
        struct = next((field for field in schema if pa.types.is_struct(field.type)), None)
        lists = list(struct.type) if struct else list(filter(is_feature_list, schema))
        others = {field.name for field in ([struct] if struct else lists)}
        context = [field for field in schema if field.name not in others]
        each = [pa.field(field.name, field.type.value_type) for field in lists]
        of_context = ExampleDecoder(pa.schema(context), everything)
        of_examples = ExampleDecoder(pa.schema(each), everything)
        return functools.partial(_decode, of_context, of_examples, struct and struct.name)


def _keys(survey: KeySurvey) -> list[str]:
    return [key.decode(errors="replace") for key, *_ in survey]


def _marked(field: pa.Field) -> pa.Field:
    return field.with_metadata((field.metadata or {}) | {FEATURE_LIST: b""})


def _decode(
    of_context: Decoder, of_examples: Decoder, struct: str | None, records: Records
) -> tuple[pa.RecordBatch, list[DataError]]:
    contexts, examples, splits, malformed = _native.split_example_lists(records.native)
    context, faults = of_context(Records.packed(*contexts))
    each, example_faults = of_examples(Records.packed(*examples))
    for fault in reversed(example_faults):
        faults.append(relocated(fault, record=row_of(splits, fault.record or 0)))
    faults += [DataError("the record is not a valid ranking list", record=row) for row in malformed]
    if faults:
        by_record = {fault.record or 0: fault for fault in faults}
        kept = records.take(np.delete(np.arange(len(records)), list(by_record)))
        return _decode(of_context, of_examples, struct, kept)[0], list(by_record.values())

    context, each = to_arrow(context), to_arrow(each)
    lists = [pa.LargeListArray.from_arrays(splits, column) for column in each.columns]
    fields = [
        _marked(pa.field(name, column.type))
        for name, column in zip(each.schema.names, lists, strict=True)
    ]
    if struct is not None:
        lists = [pa.StructArray.from_arrays(lists, fields=fields)]
        fields = [pa.field(struct, lists[0].type)]
    schema = pa.schema([*context.schema, *fields])
    return batch_of([*context.columns, *lists], schema, len(records)), []
