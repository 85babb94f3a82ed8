"""Features to Arrow fields, and back."""

import contextlib
import json
import math
from typing import Any

import pyarrow as pa

from feedline.core.arrow.texts import is_text
from feedline.schema.model import Document, FeatureSchema, IntDomain
from feedline.schema.tags import DOMAIN_KEY, LOOSE_KEY, TAGS_KEY, tags_of

_WIDEST = {"INT": pa.int64(), "FLOAT": pa.float32(), "BYTES": pa.large_binary()}
_SIZED = {
    **{("INT", bits): pa.type_for_alias(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{("FLOAT", bits): pa.type_for_alias(f"float{bits}") for bits in (16, 32, 64)},
}


def to_field(feature: FeatureSchema, document: Document) -> pa.Field:
    type, exact = _value_type(feature, document)
    depth = list_depth(feature)
    if type != pa.null():
        # What is not known to be single is read as a list, which loses nothing.
        for _ in range(int(feature.type != "STRUCT") if depth is None else depth):
            type = pa.large_list(type)
    metadata = {TAGS_KEY: json.dumps(feature.tags).encode()} if feature.tags else {}
    if not (exact and "is_list" in feature.properties):
        metadata[LOOSE_KEY] = b"1"
    domain = document.domain_of(feature)
    if isinstance(domain, IntDomain) and domain.is_categorical:
        metadata[DOMAIN_KEY] = b"categorical"
    if feature.image_domain:
        metadata[DOMAIN_KEY] = b"image"
    return pa.field(feature.name, type, metadata=metadata or None)


def list_depth(feature: FeatureSchema) -> int | None:
    """How many lists lie around the values, if the schema says."""
    if feature.value_counts and feature.value_counts.value_count:
        return len(feature.value_counts.value_count)
    if "is_list" in feature.properties:
        return int(bool(feature.properties["is_list"]))
    if "list" in feature.tags:
        return 1
    if feature.shape:
        return int(math.prod(feature.shape.sizes) != 1)
    if feature.value_count:
        return int((feature.value_count.min, feature.value_count.max) != (1, 1))
    return None


def _value_type(feature: FeatureSchema, document: Document) -> tuple[pa.DataType, bool]:
    """The type of the innermost values, and whether the schema gives its width."""
    if feature.type == "STRUCT":
        return pa.struct([to_field(child, document) for child in feature.children]), False
    with contextlib.suppress(KeyError, ValueError):
        return pa.type_for_alias(str(feature.properties["arrow_type"])), True
    bits = feature.properties.get("dtype_item_size")
    if isinstance(bits, int | float) and (sized := _SIZED.get((feature.type, int(bits)))):
        return sized, True
    return _WIDEST.get(feature.type, pa.null()), False


def from_field(field: pa.Field) -> dict[str, Any]:
    """The plain form of the feature that describes a field."""
    type, sizes = field.type, []
    while hasattr(type, "value_type"):
        if not pa.types.is_dictionary(type):
            sizes.append(getattr(type, "list_size", None))
        type = type.value_type
    feature: dict[str, Any] = {"name": field.name}
    properties: dict[str, Any] = {"is_list": bool(sizes), "is_ragged": None in sizes}
    if kind := _feature_type(type):
        feature["type"] = kind
        if kind in ("INT", "FLOAT"):
            properties["dtype_item_size"] = float(type.bit_width)
        if kind != "STRUCT" and type != _SIZED.get((kind, properties.get("dtype_item_size", 0))):
            properties["arrow_type"] = str(type)
    if kind == "STRUCT":
        feature["struct_domain"] = {"feature": [from_field(child) for child in type]}
    counts = [{} if size is None else {"min": size, "max": size} for size in sizes]
    if len(counts) > 1:
        feature["value_counts"] = {"value_count": counts}
    elif counts:
        feature["value_count"] = counts[0]
    if not field.nullable:
        feature["presence"] = {"min_fraction": 1}
    tags = {"tag": tags_of(field)} if tags_of(field) else {}
    return feature | {"annotation": tags | {"extra_metadata": [properties]}}


def _feature_type(type: pa.DataType) -> str | None:
    if pa.types.is_integer(type) or pa.types.is_boolean(type):
        return "INT"
    if pa.types.is_floating(type):
        return "FLOAT"
    if pa.types.is_struct(type):
        return "STRUCT"
    return "BYTES" if is_text(type) else None
