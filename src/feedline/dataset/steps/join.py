"""Looking rows up in a table."""

import copy

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow.batches import take
from feedline.core.arrow.digests import digest_of
from feedline.core.arrow.lists import innermost
from feedline.core.arrow.showing import to_python
from feedline.core.descriptions import suggest
from feedline.core.errors import DataError, SpecError, relocated
from feedline.core.needs import Wanted
from feedline.dataset.step import Context, Deciding, Step
from feedline.dataset.steps.keys import hashes, key_column
from feedline.sources import Rows

_HASHED_AT_ONCE = 1 << 18


class Join(Step):
    """Adds the table's other columns, null where no key matches. A null key matches nothing."""

    def __init__(self, table: pa.RecordBatch, on: tuple[str, ...]) -> None:
        for name in set(on) - set(table.schema.names):
            raise SpecError(f"the table to join has no column {suggest(name, table.schema.names)}")
        self._on, self._keys, self._added = on, table.select(on), table.drop_columns(list(on))
        valid, hashed = np.empty(len(table), bool), np.empty(len(table), np.uint64)
        for start in range(0, len(table) or 1, _HASHED_AT_ONCE):
            part = slice(start, start + _HASHED_AT_ONCE)
            try:
                keys = [key_column(self._keys[part], name) for name in on]
            except DataError as error:
                raise relocated(error, record=start + (error.record or 0)) from None
            valid[part] = np.logical_and.reduce([np.asarray(key.is_valid()) for key in keys])
            hashed[part] = hashes(keys, 0)
        # Sorted once, so that a lookup costs nothing in proportion to the table.
        order = np.argsort(hashed)
        self._rows = order if valid.all() else order[valid[order]]
        self._hashes = hashed[self._rows]
        for place in np.flatnonzero(self._hashes[1:] == self._hashes[:-1]):
            key = {name: _shown(table[name].slice(self._rows[place], 1)) for name in on}
            raise SpecError(f"the table to join has several rows for {key}. Keep one row for a key")

    def choice(self, later: Deciding) -> tuple[list[str], Deciding]:
        if not (names := sorted(filter(later.__contains__, self._added.schema.names))):
            return [], later
        # In the order of the keys' hashes, so that the order of the table's rows doesn't count.
        columns = [pa.array(self._hashes), *take(self._added.select(names), self._rows).columns]
        mark = f"join({list(self._on)}, {names}, {digest_of(columns)})"
        return [mark], later.without(names).reading(self._on)

    def preserves(self, column: str) -> bool:
        return column not in self._added.schema.names

    def narrowed(self, wanted: Wanted) -> tuple[Step, Wanted]:
        step = copy.copy(self)
        step._added = self._added.select([n for n in self._added.schema.names if n in wanted])
        upstream = wanted.without(self._added.schema.names).reading(self._on)
        for name in step._added.schema.names:
            upstream = upstream.if_present(name)  # So that a clash is seen.
        return step, upstream

    def __call__(self, rows: Rows, context: Context) -> Rows:
        batch = rows.batch
        for name in set(self._added.schema.names) & set(batch.schema.names):
            raise SpecError(
                f"the data and the table to join both have {name!r}. Rename or drop one"
            )
        found = take(self._added, self._matches(batch))
        for field, column in zip(found.schema, found.columns, strict=True):
            batch = batch.append_column(field.with_nullable(True), column)
        return rows.holding(batch)

    def _matches(self, batch: pa.RecordBatch) -> pa.Array:
        """The table's row for each row of the batch, or null."""
        keys = [key_column(batch, name) for name in self._on]
        if not len(self._rows):
            return pa.nulls(batch.num_rows, pa.int64())
        places = np.searchsorted(self._hashes, hashes(keys, 0)).clip(max=len(self._rows) - 1)
        candidates = self._rows[places]
        equal = np.ones(batch.num_rows, bool)
        found = take(self._keys, candidates)
        for name, ours, type in zip(self._on, keys, found.schema.types, strict=True):
            theirs = key_column(found, name)
            if ours.type != theirs.type or len({_unit(batch[name].type), _unit(type)} - {None}) > 1:
                raise SpecError(
                    f"the key {name!r} is {batch[name].type} in the data and {type} in "
                    "the table to join. Cast one of them"
                )
            equal &= np.asarray(pc.equal(ours, theirs).fill_null(False))
            if [innermost(batch[name].type), innermost(type)].count(pa.uint64()) == 1:
                equal &= np.asarray(ours.fill_null(0)) >= 0  # 2**64 - 1 has the bits of -1.
        return pa.array(candidates, mask=~equal)


def _unit(type: pa.DataType) -> str | None:
    """Times and decimals are matched as they are stored, so equal ones need equal units."""
    type = innermost(type)
    if pa.types.is_decimal(type):
        return f"{type.scale} places"
    if pa.types.is_date(type):
        return "days" if type == pa.date32() else "ms"
    if getattr(type, "tz", None):
        return f"{type.unit} in UTC"
    return getattr(type, "unit", None)


def _shown(key: pa.Array) -> object:
    [value] = to_python(key)
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value
