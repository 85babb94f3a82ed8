"""Trying whether a `Source` keeps to its protocol, and so gets the Loader's promises."""

import itertools
import json
import pickle
import warnings
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from feedline.core.arrow.digests import digest_of
from feedline.core.errors import DataWarning, SpecError
from feedline.dataset import read
from feedline.loader.loader import Loader
from feedline.runtime import ordered_map
from feedline.runtime.randomness import UInt64s
from feedline.sources.row_hashes import row_hashes
from feedline.sources.supplied.source import Source, SourceBlock

_STEPS, _WORLD, _THREADS = 12, 3, 4
_SIZE_FACTOR, _LEAST_SIZE = 16, 1 << 20


def check_source(make: Callable[[], Source], *, portable: bool = True) -> None:
    """Raises a `SpecError` that says how a source fails its protocol, if it does.

    It reads all rows many times and holds them in memory, so give it a small sample of data.

    Args:
        make: Makes the source. It is called several times, as each rank and each resumed run would.
        portable: Whether the source must survive pickling, which a cluster needs.
    """
    if not callable(make):
        raise SpecError("check_source needs a function that makes the source, such as a lambda")
    source, other = make(), make()
    read(source)
    for member in ("schema", "identity"):
        _expect(
            getattr(source, member) == getattr(other, member), f"its {member} is not repeatable"
        )
    blocks = list(source.blocks())
    _expect(blocks == list(other.blocks()), "its blocks, or their order, are not repeatable")
    tables = [_checked_rows(source, block) for block in blocks]
    again = partial(_digest_of_block, other)
    for block, table, found in zip(
        blocks * 2, tables * 2, ordered_map(again, blocks * 2, threads=_THREADS), strict=True
    ):
        reason = f"the block {block.name!r} gives other rows when it is read again, or on threads"
        _expect(found == digest_of(table.columns), reason)
    if portable:
        try:
            copy = pickle.loads(pickle.dumps(source))
        except Exception as error:
            raise SpecError(f"the source can't be pickled: {error}. Give portable=False") from None
        found_again = [_digest_of_block(copy, block) for block in blocks]
        _expect(found_again == [digest_of(t.columns) for t in tables], "a copy gives other rows")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)
        _check_promises(make, sum(map(len, tables)), sum(block.size for block in blocks))


def _expect(holds: bool, failure: str) -> None:
    if not holds:
        raise SpecError(f"the source fails its protocol: {failure}")


def _table(source: Source, block: SourceBlock, columns: list[str]) -> pa.Table:
    schema = pa.schema(map(source.schema.field, columns))
    tables = [pa.table(batch) for batch in source.read(block, columns)]
    for table, field in itertools.product(tables, schema):
        found = table.schema.field(field.name).type if field.name in table.schema.names else None
        reason = (
            f"the block {block.name!r} has the column {field.name!r} as {found}, not {field.type}"
        )
        _expect(found == field.type, reason)
    return pa.concat_tables(
        [schema.empty_table(), *(t.select(columns).cast(schema) for t in tables)]
    )


def _digest_of_block(source: Source, block: SourceBlock) -> str:
    return digest_of(_table(source, block, source.schema.names).columns)


def _checked_rows(source: Source, block: SourceBlock) -> pa.Table:
    table, named = _table(source, block, source.schema.names), f"the block {block.name!r}"
    _expect(block.rows in (None, len(table)), f"{named} has {len(table)} rows, not {block.rows}")
    _expect(
        table.nbytes <= _SIZE_FACTOR * block.size + _LEAST_SIZE,
        f"{named} takes {table.nbytes} bytes, far more than its size of {block.size}",
    )
    for name in table.column_names:
        alone = digest_of(_table(source, block, [name]).columns)
        _expect(alone == digest_of([table[name]]), f"{named} gives other rows for {name!r} alone")
    for name, value in block.partition.items():
        is_constant = name in table.column_names and set(table[name].to_pylist()) <= {value}
        _expect(is_constant, f"{named} doesn't have {name!r} = {value!r} in every row")
    return table


def _check_promises(make: Callable[[], Source], rows: int, size: int) -> None:
    settings: dict[str, Any] = {"backend": "arrow", "shuffle": True, "tail": "keep", "agree": False}
    settings |= {"batch_size": rows // _STEPS + 1, "window": size // 3 + 1, "open_blocks": 4}

    def loader(rank: int, world: int, states: Any = None) -> Loader:
        made = Loader(read(make()), rank=rank, world_size=world, **settings)
        if states:
            made.load_state_dict(json.loads(json.dumps(states)))
        return made

    everything = np.sort(_hashes(read(make()).to_arrow().to_batches()))
    seen, states = [], []
    for rank in range(_WORLD):
        whole = _hashes(loader(rank, _WORLD))
        with closing(first := loader(rank, _WORLD)):
            seen.append(_hashes(itertools.islice(first, 1)))
            states.append(first.state_dict())
        resumed = np.concatenate([seen[-1], _hashes(loader(rank, _WORLD, states[-1]))])
        _expect(
            not len(whole) or np.array_equal(resumed, whole), "a resumed run gives other batches"
        )
    if all(map(len, seen)):
        seen += [_hashes(loader(rank, 2, states)) for rank in range(2)]
        is_whole = np.array_equal(np.sort(np.concatenate(seen)), everything)
        _expect(is_whole, "rows are lost or repeated on several ranks")


def _hashes(batches: Iterable[pa.RecordBatch]) -> UInt64s:
    return np.concatenate([np.empty(0, np.uint64), *map(row_hashes, batches)])
