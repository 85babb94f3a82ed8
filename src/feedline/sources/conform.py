"""Bringing rows to the dataset's schema without changing a value."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from feedline.core.arrow.batches import batch_of
from feedline.core.arrow.casting import CAST_ERRORS, CastRule, as_declared, cast, exactly, misfits
from feedline.core.arrow.taking import nulls
from feedline.core.arrow.types import rewritten, roomy, unencoded, with_children
from feedline.core.errors import DataError
from feedline.sources.rows import Rows
from feedline.storage.files import IN_MEMORY

_EXTENSION_KEYS = (b"ARROW:extension:name", b"ARROW:extension:metadata")


def conformed(rows: Rows, schema: pa.Schema, declared: bool = False) -> Rows:
    """Casts columns, and adds the missing ones as nulls. Rows that don't fit become faults.

    Only a `declared` schema may round floats, parse text or leave out a struct's fields.
    """
    if rows.held.schema is schema or rows.held.schema.equals(schema):
        return rows
    batch = rows.batch
    held = dict(zip(batch.schema.names, batch.columns, strict=True))
    rule, columns = as_declared if declared else exactly, []
    for field in schema:
        column = held[field.name] if field.name in held else nulls(len(rows), field.type)
        try:
            columns.append(cast(column, field.type, rule))
        except CAST_ERRORS as error:
            if faults := list(_misfits(column, field, rule)):
                return conformed(rows.without(faults), schema, declared)
            raise DataError(
                f"each value fits {field.type}, but not all together ({error}). Give a schema= "
                f"with a larger type, such as {unencoded(field.type)}",
                path=rows.path,
                feature=field.name,
            ) from None
    return rows.holding(batch_of(columns, schema, len(rows)))


def conformed_strictly(
    batch: pa.RecordBatch, schema: pa.Schema, declared: bool = True
) -> pa.RecordBatch:
    """As `conformed`, but raises for the first row that doesn't fit."""
    if batch.schema.equals(schema):
        return batch
    rows = conformed(Rows(batch, IN_MEMORY, np.arange(batch.num_rows)), schema, declared)
    for fault in rows.faults:
        raise fault
    return rows.batch


def _misfits(column: pa.Array, field: pa.Field, rule: CastRule) -> Iterator[DataError]:
    for row, error in misfits(column, lambda some: cast(some, field.type, rule)):
        reason = f"expected {field.type}, found a {column.type} that doesn't fit ({error})"
        yield DataError(f"{reason}. Give a schema= that holds it", record=row, feature=field.name)


def unified(schemas: Mapping[str, pa.Schema]) -> pa.Schema:
    """All columns of some files, given by their paths, each with a type that holds every value."""
    fields: dict[str, tuple[str, pa.Field]] = {}
    earlier = None
    for path, schema in schemas.items():
        if schema is earlier:  # Wide files mostly share one, and their columns would take long.
            continue
        earlier = schema
        if len(set(schema.names)) < len(schema.names):
            twice = next(name for name in schema.names if schema.names.count(name) > 1)
            raise DataError("two columns have this name. Rename one", path=path, feature=twice)
        for field in schema:
            origin, known = fields.setdefault(field.name, (path, field.with_nullable(True)))
            if pa.types.is_null(known.type) and _extension(field):
                origin, known = fields[field.name] = path, field.with_nullable(True)
            alike = _extension(known) == _extension(field) or pa.types.is_null(field.type)
            if alike and known.type == field.type:
                continue
            if not alike or (wider := _wider(known.type, field.type)) is None:
                raise DataError(
                    f"expected {known.type}{_extension(known)} as in {origin}, found {field.type}"
                    f"{_extension(field)}. Give a schema= with one type for both, or leave the "
                    "column out with columns=",
                    path=path,
                    feature=field.name,
                )
            fields[field.name] = (origin if wider == known.type else path, known.with_type(wider))
    schema = pa.schema([field for _, field in fields.values()])
    # Each file may have categories of its own, and a batch those of several.
    return rewritten(schema, roomy) if len(schemas) > 1 else schema


def _extension(field: pa.Field) -> str:
    """An extension type that Arrow doesn't know, such as pandas' periods without pandas."""
    metadata = field.metadata or {}
    parts = (metadata[key] for key in _EXTENSION_KEYS if metadata.get(key))
    return "".join(f" {part.decode(errors='replace')}" for part in parts)


def _wider(one: pa.DataType, other: pa.DataType) -> pa.DataType | None:
    one, other = _unmarked(unencoded(one)), _unmarked(unencoded(other))
    try:
        schemas = [pa.schema({"": type}) for type in (one, other)]
        wider = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except CAST_ERRORS:
        return None
    # Arrow would turn integers into floats, which can't hold all of them.
    floats = dict(_leaves(wider))
    changes = (floats.get(path) != is_float for t in (one, other) for path, is_float in _leaves(t))
    return None if any(changes) else wider


def _unmarked(type: pa.DataType) -> pa.DataType:
    """Parquet's UUIDs and JSON have types of their own only in the files that Arrow has written."""
    if isinstance(type, pa.UuidType | pa.JsonType):
        return type.storage_type
    return with_children(type, _unmarked)


def _leaves(
    type: pa.DataType, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], bool]]:
    """The path of each leaf that has a type, and whether that is a float."""
    if not type.num_fields and not pa.types.is_null(type):
        yield path, pa.types.is_floating(type)
    for field in map(type.field, range(type.num_fields)):
        yield from _leaves(field.type, (*path, field.name if pa.types.is_struct(type) else ""))
