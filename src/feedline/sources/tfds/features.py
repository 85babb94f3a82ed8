"""`features.json`, in its new and old forms, as a tree of tensors."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import pyarrow as pa

from feedline.core.errors import SpecError

TensorShape = tuple[int | None, ...]

_TYPES = {"string": pa.large_binary(), "object": pa.large_binary(), "bfloat16": pa.float32()}
# The old form names a class where the new one has a key.
_BODIES = {
    "FeaturesDict": "featuresDict",
    "Sequence": "sequence",
    "Dataset": "sequence",
    "Tensor": "tensor",
    "Scalar": "tensor",
    "ClassLabel": "classLabel",
    "Text": "text",
    "Image": "image",
    "LabeledImage": "image",
    "Audio": "audio",
    "Video": "video",
    "BBoxFeature": "boundingBox",
    "Translation": "translation",
    "TranslationVariableLanguages": "translation",
}


@dataclass(frozen=True)
class Leaf:
    key: str
    type: pa.DataType
    shape: TensorShape = ()
    sequences: TensorShape = ()
    """The lengths of the sequences around it, outermost first."""
    encoding: str = "none"

    @property
    def is_ragged(self) -> bool:
        return len(self.sequences) > 1

    @property
    def has_stored_shape(self) -> bool:
        return self.encoding != "none" and self.shape.count(None) > 1


@dataclass(frozen=True)
class Unknown:
    """A feature that is an error only if it is read."""

    key: str
    reason: str


FeatureTree: TypeAlias = "Leaf | Unknown | dict[str, FeatureTree]"


def parse(document: Mapping[str, Any], key: str = "", sequences: TensorShape = ()) -> FeatureTree:
    """Raises `LookupError`, `TypeError`, `AttributeError` or `ValueError` if it is malformed."""
    name = str(document.get("pythonClassName") or document["type"]).rpartition(".")[2]
    is_proto = "type" not in document or bool(document.get("proto_cls"))
    kind = next((kind for kind in _BODIES.values() if kind in document), _BODIES.get(name))
    body = document.get("content", document.get(kind or "", {}))
    body = json.loads(body) if isinstance(body, str) else body
    leaf = Leaf(key, pa.large_binary(), (), sequences)

    def below(name: str) -> str:
        return f"{key}/{name}" if key else name

    def text(name: str, *lengths: None) -> Leaf:
        return Leaf(below(name), pa.large_string(), (), (*sequences, *lengths))

    match kind:
        case "featuresDict":
            children = body.get("features", {}) if is_proto else body
            return {
                name: parse(children[name], below(name), sequences) for name in sorted(children)
            }
        case "sequence":
            return parse(body["feature"], key, (*sequences, _size(body.get("length"))))
        case "image":
            return leaf
        case "audio" if body.get("lazyDecode") or body.get("lazy_decode"):
            return leaf
        case "tensor" | "audio":
            return _tensor(leaf, body)
        case "classLabel":
            return replace(leaf, type=pa.int64())
        case "text" if not body.get("use_encoder"):
            return replace(leaf, type=pa.large_string())
        case "video":
            return replace(leaf, sequences=(*sequences, _shape(body)[0]))
        case "boundingBox":
            return replace(leaf, type=pa.float32(), shape=(4,))
        case "translation" if name == "TranslationVariableLanguages":
            return {name: text(name, None) for name in ("language", "translation")}
        case "translation":
            return {language: text(language) for language in sorted(body["languages"])}
    return Unknown(key, f"it is a {name}")


def _tensor(leaf: Leaf, body: Mapping[str, Any]) -> FeatureTree:
    dtype, encoding = body["dtype"], str(body.get("encoding") or "none").lower()
    try:
        type = _TYPES.get(dtype) or pa.type_for_alias(dtype)
    except ValueError:
        return Unknown(leaf.key, f"its dtype is {dtype}")
    leaf = replace(leaf, type=type, shape=_shape(body), encoding=encoding)
    if encoding != "none" and (encoding not in ("bytes", "zlib") or dtype in _TYPES):
        return Unknown(leaf.key, f"it is {dtype} in the encoding {encoding}")
    if encoding == "none" and None in leaf.shape:
        varying = (None,) if leaf.is_ragged else leaf.sequences
        if (varying + leaf.shape).count(None) > 1:
            return Unknown(
                leaf.key, "it has two sizes that vary, and the records give only their product"
            )
    return leaf


def _shape(body: Mapping[str, Any]) -> TensorShape:
    shape = body.get("shape", ())
    return tuple(map(_size, shape.get("dimensions", ()) if isinstance(shape, Mapping) else shape))


def _size(size: str | int | None) -> int | None:
    return None if size is None or int(size) <= 0 else int(size)


def leaves(node: FeatureTree) -> Iterator[Leaf]:
    if isinstance(node, Unknown):
        raise SpecError(
            f"the feature {node.key!r} can't be restored: {node.reason}. Leave it out with "
            "columns=, or read the shards' flat features with fl.read"
        )
    if isinstance(node, Leaf):
        yield node
    else:
        for child in node.values():
            yield from leaves(child)


def type_of(node: FeatureTree) -> pa.DataType:
    """A sequence of dicts is a struct of lists, as TFDS gives it."""
    if isinstance(node, dict):
        return pa.struct({name: type_of(child) for name, child in node.items()})
    [leaf] = leaves(node)
    type, outer = leaf.type, (None,) * len(leaf.sequences) if leaf.is_ragged else leaf.sequences
    for size in reversed(outer + leaf.shape):
        type = pa.list_(type, size) if size else pa.large_list(type)
    return type
