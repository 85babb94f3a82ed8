"""Schemas with tags, and their TF Metadata and Merlin files."""

from feedline.schema.schema import Schema
from feedline.schema.tags import LOOSE_KEY, tagged, tags_of

__all__ = ["LOOSE_KEY", "Schema", "tagged", "tags_of"]
