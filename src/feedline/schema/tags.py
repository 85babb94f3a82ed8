"""Tags, and how an Arrow field carries them."""

import json
from collections.abc import Iterable

import pyarrow as pa

from feedline.core.descriptions import names

TAGS_KEY = b"feedline.tags"
# Present where the schema leaves the width or the nesting open, so that a file's own type may hold.
LOOSE_KEY = b"feedline.loose"
# "categorical" or "image", where the schema says so. Statistics describe such values differently.
DOMAIN_KEY = b"feedline.domain"

# Older Merlin files have one tag where newer ones have two.
_COMPOUND = {
    "item_id": ("item", "id"),
    "user_id": ("user", "id"),
    "session_id": ("session", "id"),
    "text_tokenized": ("text", "tokenized"),
    "binary_classification": ("binary", "classification"),
    "multi_class_classification": ("multi_class", "classification"),
}


def has_any(held: Iterable[str], wanted: Iterable[str]) -> bool:
    parts = {part for tag in held for part in _COMPOUND.get(tag, (tag,))}
    return any(parts.issuperset(_COMPOUND.get(tag, (tag,))) for tag in wanted)


def tags_of(field: pa.Field) -> list[str]:
    return list(json.loads((field.metadata or {}).get(TAGS_KEY, b"[]")))


def tagged(schema: pa.Schema, tags: str | Iterable[str]) -> list[str]:
    """The names of the fields that have any of the tags. `item_id` equals `item` with `id`."""
    wanted = names("tags", tags)
    return [field.name for field in schema if has_any(tags_of(field), wanted)]
