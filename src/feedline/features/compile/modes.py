"""The features that stand in for others when the data has been prepared already."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal

from feedline.core.arrow.lists import innermost, is_list
from feedline.core.arrow.texts import is_text
from feedline.features.compile import reading
from feedline.features.compile.graph import Graph, weights_column
from feedline.features.kinds.any_feature import takes_ids
from feedline.features.kinds.base import Feature
from feedline.features.kinds.cross import Cross
from feedline.features.kinds.id import Id
from feedline.features.kinds.id_feature import IdFeature
from feedline.features.kinds.number import Number
from feedline.features.kinds.number_feature import NumberFeature
from feedline.features.kinds.slices import ListPart
from feedline.features.kinds.tokenize import Tokenize
from feedline.features.kinds.weighted_id import WeightedId
from feedline.program.values import Value

Mode = Literal["raw", "bucketize", "encoded"]

_ENCODED_SEPARATOR = "\x03"
_IN_NUMBERS = set("0123456789+-.:eE")


class EncodedText(Feature):
    """The byte 0x03 parts values, whatever other separator does."""

    def _describe(self, columns: Sequence[Value]) -> list[Value]:
        return super()._describe(list(map(self._parted, columns)))

    def _parted(self, column: Value) -> Value:
        if self.separator == _ENCODED_SEPARATOR or not is_text(innermost(column.type)):
            return column
        is_one_number = not (self._form.ids or is_list(column.type)) and self.value_dim is None
        return column if is_one_number else reading.cells(column, _ENCODED_SEPARATOR)

    def _default_parts(self, default: Any) -> Value:
        return self._parted(super()._default_parts(default))


class EncodedId(EncodedText, Id):
    _empty_step = None


class EncodedNumber(EncodedText, Number):
    _usual_default = None


class EncodedWeightedId(EncodedText, WeightedId):
    pass


def in_mode(graph: Graph, mode: Mode) -> Graph:
    """Outside raw mode each feature reads the column of its own name, and helpers are left out."""
    if mode == "raw":
        return graph
    stand_in = _encoded if mode == "encoded" else _bucketizing
    return Graph(
        {
            name: stand_in(f"column:{name}", node.feature)
            for name, node in graph.nodes.items()
            if node.feature.emit
            and not (isinstance(node.feature, ListPart) and node.feature._is_raw)
        }
    )


def _shared(feature: Feature) -> dict[str, Any]:
    form = feature._form
    sequence = feature.sequence and dataclasses.replace(feature.sequence, repeat=None)
    return {
        "value_dim": form.value_dim,
        "sequence": sequence or form.sequence,
        "mask": feature.mask,
    }


def _dtype(feature: Feature) -> Literal["float32", "int64"]:
    return "int64" if feature._form.exact else "float32"


def _weighted(
    column: str, feature: WeightedId, options: dict[str, Any], kind: type[WeightedId] = WeightedId
) -> WeightedId:
    weights = feature.weights and weights_column(column)
    return kind(column, weights=weights, key_separator=feature.key_separator, **options)


def _encoded_separator(feature: Feature) -> str:
    """One that was stated for raw text counts too, unless it would cut a number in two."""
    stated = feature.separator
    if stated is None or stated == Feature.separator or _IN_NUMBERS & set(stated):
        stated = _ENCODED_SEPARATOR
    return feature.encoded_separator or stated


def _encoded(column: str, feature: Feature) -> Feature:
    options: dict[str, Any] = _shared(feature) | {
        "separator": _encoded_separator(feature),
        "default": feature.encoded_default,
    }
    if feature.sequence:
        missing = "empty" if feature.encoded_default is None else "default"
        options["sequence"] = dataclasses.replace(options["sequence"], missing=missing)
    if not feature._form.ids:
        return EncodedNumber(column, dtype=_dtype(feature), **options)
    options |= {"raw": True} if feature._has_raw_ids else {"buckets": feature.num_embeddings}
    if (options["value_dim"] or 0) > 1:  # The buckets of a vector.
        options["value_dim"] = 0
    if isinstance(feature, WeightedId):
        is_usual = options["separator"] == _ENCODED_SEPARATOR
        return _weighted(column, feature, options, WeightedId if is_usual else EncodedWeightedId)
    return EncodedId(column, **options)


def _bucketizing(column: str, feature: Feature) -> Feature:
    if isinstance(feature, ListPart):
        return _encoded(column, feature)
    options: dict[str, Any] = _shared(feature) | {
        "separator": feature.separator,
        "default": feature.default,
    }
    if isinstance(feature, Tokenize):
        return Tokenize(column, tokenizer=feature.tokenizer, **options)
    if not takes_ids(feature):
        assert isinstance(feature, NumberFeature)
        return Number(column, boundaries=feature.boundaries, dtype=feature.dtype, **options)
    own = dataclasses.fields(IdFeature)[len(dataclasses.fields(Feature)) :]
    options |= {field.name: getattr(feature, field.name) for field in own}
    if isinstance(feature, Cross):
        options["hash"] = feature._rule
        if feature._chains:  # Its values are hashes, and so is its default.
            ids = feature._defaults.to_pylist()
            default = next(iter(ids), None) if feature._form.value_dim == 1 else ids
            options["default"] = default or None
    if isinstance(feature, WeightedId):
        return _weighted(column, feature, options)
    return Id(column, **options)
