"""The values whose flags are set."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow.texts import BYTES
from feedline.core.descriptions import description
from feedline.core.errors import DataError
from feedline.features.compile.cells import Cells, shown
from feedline.features.kinds.id_feature import IdFeature

_FLAGS = ["0", "1", "false", "true", "False", "True", "FALSE", "TRUE"]


@description("bool_mask")
class BoolMask(IdFeature):
    """The ids of the values whose flag is true or 1. A row without flags is missing."""

    column: str
    flags: str

    @property
    def _inputs(self) -> tuple[str, ...]:
        return self.column, self.flags

    def _values(self, columns: Sequence[pa.Array]) -> pa.Array:
        values, flags = (Cells.of(column, self.separator) for column in columns)
        lengths = np.minimum(values.lengths, flags.lengths)
        if (differs := (values.lengths != flags.lengths) & (lengths > 0)).any():
            row = int(differs.argmax())
            reason = f"expected {values.lengths[row]} flags, found {flags.lengths[row]}"
            raise DataError(reason, record=row)
        values, flags = (cells.spans(cells.splits[:-1], lengths) for cells in (values, flags))
        places = pc.index_in(flags.texts().values, value_set=pa.array(_FLAGS, BYTES))
        if places.null_count:
            index = places.is_null().index(True).as_py()
            found = shown(flags.values[index].as_py())
            raise flags.error(index, f"expected true, false, 1 or 0, found {found}")
        return values.where(np.asarray(places) % 2 == 1).column()
