"""The layouts that a schema implies, in their plain forms."""

import base64
from collections.abc import Iterator
from typing import Any

from feedline.core.errors import SpecError
from feedline.schema.arrow import list_depth
from feedline.schema.model import Document, FeatureSchema, IntDomain, Representation, SparseFeature

PlainLayout = dict[str, Any]


def layouts(document: Document) -> dict[str, PlainLayout]:
    """Representations that the schema spells out win over those inferred from its features."""
    group = document.tensor_representation_group.get("")
    written = group.tensor_representation if group else {}
    result = {name: _written(name, representation) for name, representation in written.items()}
    taken = {path for layout in result.values() for path in _paths_read(layout)}
    for sparse in document.sparse_feature:
        if sparse.in_use and sparse.name not in result:
            layout = _sparse(sparse, document)
            if taken.isdisjoint(_paths_read(layout)):
                result[sparse.name] = layout
    taken = {path for layout in result.values() for path in _paths_read(layout)}
    for feature in document.feature:
        for path, leaf in _leaves(feature):
            if path not in taken and ".".join(path) not in result:
                result[".".join(path)] = _inferred(path, leaf, document)
    return result


def columns_read(name: str, representation: dict[str, Any]) -> set[str]:
    layout = _written(name, Representation.model_validate(representation))
    return {path[0] for path in _paths_read(layout)}


def _paths_read(layout: PlainLayout) -> set[tuple[str, ...]]:
    column = layout["column"]
    path = (column,) if isinstance(column, str) else tuple(column)
    lengths = [
        part["row_lengths"] for part in layout.get("partitions", ()) if "row_lengths" in part
    ]
    return {path} | {(*path[:-1], name) for name in (*lengths, *layout.get("index_columns", ()))}


def _leaves(feature: FeatureSchema) -> Iterator[tuple[tuple[str, ...], FeatureSchema]]:
    if feature.in_use and feature.type != "STRUCT":
        yield (feature.name,), feature
    elif feature.in_use:
        for child in feature.children:
            yield from (((feature.name, *path), leaf) for path, leaf in _leaves(child))


def _inferred(path: tuple[str, ...], feature: FeatureSchema, document: Document) -> PlainLayout:
    if len(path) > 1:
        return {"as": "ragged", "column": list(path)}
    if feature.shape:
        if feature.presence.min_fraction != 1:
            raise SpecError(
                f"feature {feature.name!r} has a shape but may be missing. Set its "
                "presence.min_fraction to 1, remove the shape, or give it a layout with a default"
            )
        return {"as": "dense", "column": feature.name, "shape": feature.shape.sizes}
    if feature.properties.get("is_list") is False:
        return {"as": "dense", "column": feature.name, "shape": []}
    ragged = document.represent_variable_length_as_ragged or (list_depth(feature) or 0) > 1
    return {"as": "ragged" if ragged else "varlen", "column": feature.name}


def _sparse(sparse: SparseFeature, document: Document) -> PlainLayout:
    features = {feature.name: feature for feature in document.feature}
    indices = [index.name for index in sparse.index_feature]
    for name in (*indices, sparse.value_feature.name):
        if name not in features:
            raise SpecError(f"sparse feature {sparse.name!r} reads {name!r}, which is no feature")
    shape = []
    for name in indices:
        domain = document.domain_of(features[name])
        if isinstance(domain, IntDomain) and domain.min:
            raise SpecError(
                f"the domain of {name!r}, an index of sparse feature {sparse.name!r}, "
                f"must start at 0; it starts at {domain.min}"
            )
        last = domain.max if isinstance(domain, IntDomain) else None
        shape.append(-1 if last is None else last + 1)
    return {
        "as": "sparse",
        "column": sparse.value_feature.name,
        "index_columns": indices,
        "shape": shape,
        "already_sorted": sparse.is_sorted,
    }


def _written(name: str, representation: Representation) -> PlainLayout:
    if dense := representation.dense_tensor:
        layout: PlainLayout = {
            "as": "dense",
            "column": dense.column_name,
            "shape": dense.shape.sizes,
        }
        for key, value in dense.default_value.items():
            read: Any = {"floatValue": float, "bytesValue": base64.b64decode}.get(key, int)
            layout["default"] = read(value)
        return layout
    if varlen := representation.varlen_sparse_tensor:
        return {"as": "varlen", "column": varlen.column_name}
    if sparse := representation.sparse_tensor:
        return {
            "as": "sparse",
            "column": sparse.value_column_name,
            "index_columns": list(sparse.index_column_names),
            "shape": sparse.dense_shape.sizes,
            "already_sorted": sparse.already_sorted,
        }
    if ragged := representation.ragged_tensor:
        return {
            "as": "ragged",
            "column": list(ragged.feature_path.step),
            "partitions": [
                {"row_lengths": part.row_length}
                if part.row_length
                else {"uniform": part.uniform_row_length}
                for part in ragged.partition
            ],
            "splits_dtype": "int32" if ragged.row_partition_dtype == "INT32" else "int64",
        }
    raise SpecError(f"the schema's tensor representation {name!r} is empty")
