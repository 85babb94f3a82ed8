"""Columns that Hive, Spark and Arrow store in the names of folders, as in `day=9/`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from feedline.core.arrow.batches import batch_of
from feedline.core.arrow.casting import CAST_ERRORS, as_declared, cast
from feedline.core.errors import SpecError
from feedline.schema import LOOSE_KEY

Partition = Mapping[str, Any]

_NULL = "__HIVE_DEFAULT_PARTITION__"
# "007" stays text, so that it remains apart from "7".
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_DIGITS = re.compile(r"-?[0-9]{1,18}")


class OuterKeys(NamedTuple):
    """Keys of the folders that all files lie in. A stored column of the same name goes first."""

    names: frozenset[str] = frozenset()
    shown: bool = False
    """Whether they are columns without being asked for by name."""


def above_keys(folder: str) -> str:
    """The folder without the partitions that it ends in."""
    return re.sub(r"(/[^/=]+=[^/]*)+$", "", folder)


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


def padded_numbers(partitions: Sequence[Partition], schema: pa.Schema) -> list[str]:
    """The keys that are text only for their leading zeros, as in `month=09`."""
    return [
        key.name
        for key in schema
        if key.type == pa.string()
        and all(
            _DIGITS.fullmatch(str(value)) for value in {p[key.name] for p in partitions} - {None}
        )
    ]


def as_batch(partitions: Sequence[Partition], schema: pa.Schema) -> pa.RecordBatch:
    """One row for each partition."""
    return batch_of([_column(partitions, key) for key in schema], schema, len(partitions))


def _column(partitions: Sequence[Partition], key: pa.Field) -> pa.Array:
    try:
        return cast(pa.array([each[key.name] for each in partitions]), key.type, as_declared)
    except CAST_ERRORS as error:
        raise SpecError(
            f"the name of a folder {key.name}=... doesn't fit the schema's {key.type}: {error}"
        ) from None


def _pairs(folder: str) -> dict[str, str]:
    split = (segment.partition("=") for segment in folder.split("/"))
    return {unquote(key): unquote(value) for key, equals, value in split if key and equals}
