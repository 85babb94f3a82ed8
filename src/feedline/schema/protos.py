"""TF Metadata's schema files, text and binary, to and from protobuf's JSON form."""

import base64
from collections.abc import Iterator
from typing import Any

from feedline.core.extras import require

# Metadata of a type that protobuf doesn't know has no JSON form, so its bytes are kept here.
_OPAQUE = "@bytes"


def protobuf(module: str) -> Any:
    return require(f"google.protobuf.{module}", "schema")


def tf_metadata(module: str) -> Any:
    return require(f"tensorflow_metadata.proto.v0.{module}", "schema")


def parse(content: bytes, message: Any, *, text: bool) -> Any:
    """Fills `message`, or raises ValueError."""
    try:
        if text:
            # Files from other releases have fields that this one lacks.
            protobuf("text_format").Parse(
                content.decode("utf-8-sig"), message, allow_unknown_field=True
            )
        else:
            message.ParseFromString(content)
    except (protobuf("text_format").Error, protobuf("message").Error) as error:
        raise ValueError(str(error)) from None
    return message


def decode(content: bytes, *, text: bool) -> dict[str, Any]:
    schema = parse(content, tf_metadata("schema_pb2").Schema(), text=text)
    struct = protobuf("struct_pb2").Struct
    for entry in _extra_metadata(schema):
        if not entry.type_url.endswith("google.protobuf.Struct"):
            opaque = struct()
            opaque.update(
                {"@type": entry.type_url, _OPAQUE: base64.b64encode(entry.value).decode()}
            )
            entry.Pack(opaque)
    return dict(protobuf("json_format").MessageToDict(schema))


def encode(document: dict[str, Any], *, text: bool) -> bytes:
    schema, struct = tf_metadata("schema_pb2").Schema(), protobuf("struct_pb2").Struct
    protobuf("json_format").ParseDict(_wrapped(document), schema, ignore_unknown_fields=True)
    for entry in _extra_metadata(schema):
        held = struct.FromString(entry.value)
        if _OPAQUE in held:
            entry.type_url, entry.value = held["@type"], base64.b64decode(held[_OPAQUE])
        else:
            entry.value = held.SerializeToString(deterministic=True)
    if not text:
        return bytes(schema.SerializeToString(deterministic=True))
    # Merlin reads its properties only as escaped bytes. An empty pool keeps them from expanding.
    pool = protobuf("descriptor_pool").DescriptorPool()
    written = protobuf("text_format").MessageToString(schema, as_utf8=True, descriptor_pool=pool)
    return bytes(written.encode())


def _extra_metadata(owner: Any) -> Iterator[Any]:
    """The entries of a schema or a feature, and of every feature in it."""
    yield from owner.annotation.extra_metadata
    for feature in getattr(owner, "struct_domain", owner).feature:
        yield from _extra_metadata(feature)


def _wrapped(plain: Any) -> Any:
    if isinstance(plain, list):
        return [_wrapped(item) for item in plain]
    if not isinstance(plain, dict):
        return plain
    url = "type.googleapis.com/google.protobuf.Struct"
    return {
        key: [
            entry if entry.get("@type") == url else {"@type": url, "value": entry}
            for entry in value
        ]
        if key == "extraMetadata"
        else _wrapped(value)
        for key, value in plain.items()
    }
