"""`feedline head`"""

import base64
import json
import math
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import typer

from feedline.cli import console
from feedline.cli.options import NamedData, reads
from feedline.core.arrow.showing import to_python

_CELL = 60


@reads
def head(
    given: NamedData,
    rows: Annotated[int, typer.Option("--rows", "-n", min=0, help="How many.")] = 5,
    as_json: Annotated[
        bool, typer.Option("--json", help="Whole values, one object a line.")
    ] = False,
) -> None:
    """Show the first rows."""
    with console.progress("Reading"):
        table = given.dataset().head(rows)
    columns = {name: _values(table[name]) for name in table.schema.names}
    if as_json:
        for row in range(table.num_rows):
            print(json.dumps({name: values[row] for name, values in columns.items()}))
        return
    lines = [[name, *map(_cell, values)] for name, values in columns.items()]
    if sum(max(map(len, line)) + 3 for line in lines) <= min(console.width(), 160):
        console.table(list(columns), list(zip(*lines, strict=True))[1:])
    else:  # Too wide, so turn it on its side.
        console.table(["column", *(f"row {row}" for row in range(table.num_rows))], lines)


def _values(column: pa.ChunkedArray) -> list[Any]:
    single = "float" in str(column.type) and "double" not in str(column.type)
    return [_plain(value, single) for chunk in column.chunks for value in to_python(chunk)]


def _plain(value: Any, single_precision: bool) -> Any:
    """What JSON can hold. Bytes are text if they are UTF-8."""
    if isinstance(value, list | tuple):
        return [_plain(item, single_precision) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item, single_precision) for key, item in value.items()}
    if isinstance(value, bytes):
        text = value.decode(errors="ignore")
        return text if text.encode() == value else {"base64": base64.b64encode(value).decode()}
    if isinstance(value, float) and math.isfinite(value):
        return float(str(np.float32(value))) if single_precision else value
    return value if isinstance(value, int | None) else str(value)


def _cell(value: Any) -> str:
    text = (
        value.replace("\n", "\\n")
        if isinstance(value, str)
        else json.dumps(value, ensure_ascii=False)
    )
    return text if len(text) <= _CELL else text[: _CELL - 1] + "…"
