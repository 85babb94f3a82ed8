"""Columns that Hive, Spark and Arrow store in the names of folders, as in `day=9/`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from feedline.errors import SpecError
from feedline.formats.rows import batch_of
from feedline.schema import LOOSE_KEY

Partition = Mapping[str, Any]

_NULL = "__HIVE_DEFAULT_PARTITION__"
# "007" stays text, so that it remains apart from "7".
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def partitions_of(paths: Sequence[str]) -> list[Partition]:
    """Each path's value for every key. A key is an integer if all its values are."""
    folders = [path.rpartition("/")[0] for path in paths]
    texts = {folder: _pairs(folder) for folder in dict.fromkeys(folders)}
    typed: dict[str, dict[str, Any]] = {folder: {} for folder in texts}
    for key in dict.fromkeys(key for pairs in texts.values() for key in pairs):
        values = {folder: pairs[key] for folder, pairs in texts.items() if key in pairs}
        parse = int if all(map(_INTEGER.fullmatch, set(values.values()) - {_NULL})) else str
        for folder, partition in typed.items():
            value = values.get(folder, _NULL)
            partition[key] = None if value == _NULL else parse(value)
    return [typed[folder] for folder in folders]


def schema_of(partitions: Sequence[Partition], declared: pa.Schema | None) -> pa.Schema:
    """The keys, with their declared types where they have any."""
    found = pa.RecordBatch.from_pylist(list(partitions)).schema
    known = {
        field.name: field for field in declared or () if LOOSE_KEY not in (field.metadata or ())
    }
    return pa.schema(known.get(field.name, field) for field in found)


def as_batch(partitions: Sequence[Partition], schema: pa.Schema) -> pa.RecordBatch:
    """One row for each partition."""
    try:
        columns = [
            pa.array([each[key.name] for each in partitions]).cast(key.type) for key in schema
        ]
    except pa.ArrowException as error:
        raise SpecError(f"a folder's name doesn't fit the schema's type for it: {error}") from None
    return batch_of(columns, schema, len(partitions))


def _pairs(folder: str) -> dict[str, str]:
    split = (segment.partition("=") for segment in folder.split("/"))
    return {unquote(key): unquote(value) for key, equals, value in split if key and equals}
