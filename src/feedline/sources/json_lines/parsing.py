"""Lines of JSON through Arrow's parser, which is never left to choose a type."""

from collections.abc import Iterator
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from feedline.core.arrow.lists import decoded_type, is_list
from feedline.core.arrow.texts import buffers_of

OtherKeys = Literal["ignore", "error", "infer"]

_LONG_INTEGER = r"[:,\[]\s*-?\d{16,}\s*[,\]}]"


def parsed_type(type: pa.DataType) -> pa.DataType:
    """The type in which JSON holds such values. A cast does the rest, as for any format."""
    type = decoded_type(type)
    if pa.types.is_struct(type):
        return pa.struct((field.name, parsed_type(field.type)) for field in type)
    if is_list(type):
        return pa.list_(parsed_type(type.value_type))
    if pa.types.is_integer(type) or pa.types.is_duration(type):
        return type if type == pa.uint64() else pa.int64()
    if pa.types.is_floating(type):
        return pa.float64()
    return type if pa.types.is_boolean(type) else pa.string()


def parse(lines: pa.Array, schema: pa.Schema, other_keys: OtherKeys) -> pa.Table:
    """A row for each line, or else `ArrowInvalid`."""
    # Arrow ignores where lines end. No object can span two lines that both look whole.
    bare = pc.ascii_trim(lines.view(pa.large_string()), " \t\r\n")
    if pc.and_(pc.starts_with(bare, "{"), pc.ends_with(bare, "}")).false_count:
        raise pa.ArrowInvalid("a line is not an object")
    offsets, data = buffers_of(lines)
    text = pa.py_buffer(data[offsets[0] : offsets[-1]])
    table = pyarrow.json.read_json(
        pa.BufferReader(text),
        pyarrow.json.ReadOptions(use_threads=False, block_size=min(text.size + 1, 2**31 - 1)),
        pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior=other_keys),
    )
    if table.num_rows != len(lines):
        raise pa.ArrowInvalid("a line has several objects")
    table.validate(full=True)  # Not every version of Arrow's parser checks UTF-8.
    return table


def may_have_rounded(lines: pa.Array, table: pa.Table) -> bool:
    """Arrow rounds a long integer in a column of floats without a word."""
    floats = (leaf for column in table.columns for leaf in _floats(column))
    if all((pc.max(pc.abs(leaf)).as_py() or 0) < 2**53 for leaf in floats):
        return False
    return bool(pc.match_substring_regex(lines, _LONG_INTEGER).true_count)


def _floats(column: pa.ChunkedArray) -> Iterator[pa.ChunkedArray]:
    if pa.types.is_floating(column.type):
        yield column
    elif pa.types.is_list(column.type):
        yield from _floats(pc.list_flatten(column))
    elif pa.types.is_struct(column.type):
        for field in column.flatten():
            yield from _floats(field)
