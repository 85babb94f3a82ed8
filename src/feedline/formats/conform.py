"""Bringing rows to the dataset's schema without changing a value."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from feedline.columns.lists import flatten
from feedline.errors import DataError
from feedline.formats.files import IN_MEMORY
from feedline.formats.rows import Rows, batch_of

_CAST_ERRORS = (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError)


def conformed(rows: Rows, schema: pa.Schema) -> Rows:
    """Casts columns, and adds the missing ones as nulls. Rows that don't fit become faults."""
    batch = rows.batch
    if batch.schema.equals(schema):
        return rows
    held = dict(zip(batch.schema.names, batch.columns, strict=True))
    columns = []
    for field in schema:
        column = held.get(field.name)
        if column is None or column.null_count == len(column):
            columns.append(pa.nulls(len(rows), field.type))
            continue
        try:
            columns.append(column if column.type == field.type else _cast(column, field.type))
        except _CAST_ERRORS:
            return conformed(rows.without(list(_misfits(column, field, 0))), schema)
    return rows.holding(batch_of(columns, schema, len(rows)))


def conformed_strictly(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """As `conformed`, but raises for the first row that doesn't fit."""
    if batch.schema.equals(schema):
        return batch
    rows = conformed(Rows(batch, IN_MEMORY, np.arange(batch.num_rows)), schema)
    for fault in rows.faults:
        raise fault
    return rows.batch


def _cast(column: pa.Array, type: pa.DataType) -> pa.Array:
    """Arrow's safe cast, which by itself would take any number but 0 for true."""
    cast = column.cast(type)
    if "bool" in str(type) and pa.types.is_boolean(flatten(cast[:0])[0].type):
        values = flatten(column)[0]
        is_number = pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
        if is_number and not values.cast(pa.bool_()).cast(values.type).equals(values):
            raise pa.ArrowInvalid("a number other than 0 or 1")
    return cast


def _misfits(column: pa.Array, field: pa.Field, first: int) -> Iterator[DataError]:
    """Arrow doesn't say which row it failed on, so halve the column until one is left."""
    try:
        if column.null_count < len(column):
            # A slice's cast may look at values outside it.
            _cast(pa.concat_arrays([column]), field.type)
    except _CAST_ERRORS as error:
        if len(column) == 1:
            reason = f"expected {field.type}, found a {column.type} that doesn't fit ({error})"
            yield DataError(
                f"{reason}. Give a schema= that holds it", record=first, feature=field.name
            )
        else:
            half = len(column) // 2
            yield from _misfits(column[:half], field, first)
            yield from _misfits(column[half:], field, first + half)


def unified(schemas: Mapping[str, pa.Schema]) -> pa.Schema:
    """All columns of some files, given by their paths, each with a type that holds every value."""
    fields: dict[str, tuple[str, pa.Field]] = {}
    for path, schema in schemas.items():
        if len(set(schema.names)) < len(schema.names):
            twice = next(name for name in schema.names if schema.names.count(name) > 1)
            raise DataError("two columns have this name. Rename one", path=path, feature=twice)
        for field in schema:
            origin, known = fields.setdefault(field.name, (path, field.with_nullable(True)))
            if known.type == field.type:
                continue
            if (wider := _wider(known.type, field.type)) is None:
                raise DataError(
                    f"expected {known.type} as in {origin}, found {field.type}. Give a schema= "
                    "with one type for both, or leave the column out with columns=",
                    path=path,
                    feature=field.name,
                )
            fields[field.name] = (origin if wider == known.type else path, known.with_type(wider))
    return pa.schema([field for _, field in fields.values()])


def _wider(one: pa.DataType, other: pa.DataType) -> pa.DataType | None:
    one, other = (t.value_type if pa.types.is_dictionary(t) else t for t in (one, other))
    try:
        schemas = [pa.schema({"": type}) for type in (one, other)]
        wider = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except _CAST_ERRORS:
        return None
    # Arrow would turn integers into floats, which can't hold all of them.
    floats = dict(_leaves(wider))
    changes = (floats.get(path) != is_float for t in (one, other) for path, is_float in _leaves(t))
    return None if any(changes) else wider


def _leaves(
    type: pa.DataType, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], bool]]:
    """The path of each leaf that has a type, and whether that is a float."""
    if not type.num_fields and not pa.types.is_null(type):
        yield path, pa.types.is_floating(type)
    for field in map(type.field, range(type.num_fields)):
        yield from _leaves(field.type, (*path, field.name if pa.types.is_struct(type) else ""))
