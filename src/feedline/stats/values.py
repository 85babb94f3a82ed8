"""How statistics see Arrow's types."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from feedline.core.arrow import decimals
from feedline.core.arrow.texts import is_text
from feedline.core.arrow.types import is_time
from feedline.core.errors import SpecError


def kind_of(type: pa.DataType) -> str | None:
    """INT, FLOAT, STRING or STRUCT, and None for the null type."""
    if pa.types.is_integer(type) or pa.types.is_boolean(type):
        return "INT"
    if pa.types.is_floating(type) or pa.types.is_decimal(type):
        return "FLOAT"
    if is_text(type) or pa.types.is_fixed_size_binary(type):
        return "STRING"
    if pa.types.is_struct(type):
        return "STRUCT"
    if pa.types.is_null(type):
        return None
    if is_time(type):
        return "INT"
    raise SpecError(f"there are no statistics for {type}. Leave such columns out with columns=")


def numbers_of(values: pa.Array) -> NDArray[Any]:
    """Values without nulls. Booleans become 0 and 1, and times the integers that are stored."""
    if pa.types.is_temporal(values.type):
        values = values.view(pa.int64() if values.type.bit_width == 64 else pa.int32())
    elif pa.types.is_boolean(values.type):
        values = values.cast(pa.int8())
    elif pa.types.is_decimal(values.type):
        values = decimals.to_floats(values)
    return np.asarray(values.to_numpy())
