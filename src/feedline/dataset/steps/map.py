"""Applying a user's function to batches."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from feedline.core.arrow.joining import as_batch
from feedline.core.descriptions import suggest
from feedline.core.errors import DataError, SpecError
from feedline.core.needs import Wanted
from feedline.dataset.served import Duty
from feedline.dataset.step import Context, Deciding, Step, name_of, own_name_of
from feedline.runtime import randomness
from feedline.sources import Rows
from feedline.sources.conform import conformed_strictly

BatchFunction = Callable[[pa.RecordBatch], Any]


@dataclass(frozen=True)
class Map(Step):
    function: BatchFunction
    columns: tuple[str, ...] | None
    output: pa.Schema | Callable[[], pa.Schema]
    """The schema of its results, or a way to find that out."""
    promise: bool | None
    declared: bool = True
    """Whether the user gave the schema."""

    @property
    def keeps_rows(self) -> bool | None:
        return self.promise

    @property
    def served(self) -> Duty:
        return Duty(None, f"compute {{}} as map({own_name_of(self.function)}) does")

    @property
    def is_opaque(self) -> bool:
        return True

    def choice(self, later: Deciding) -> tuple[list[str], Deciding]:
        if self.promise and not later:
            return [], later
        deciding = dataclasses.replace(later, columns=frozenset(), tests=())
        return [f"map({own_name_of(self.function)})"], deciding.reading(self.columns)

    def narrowed(self, wanted: Wanted) -> tuple[Step, Wanted]:
        output = self.output() if callable(self.output) else self.output
        for name in wanted.needs.keys() - set(output.names):
            raise SpecError(
                f"map({name_of(self.function)}) gives no column {suggest(name, output.names)}"
            )
        declared = self.declared and not callable(self.output)
        step = dataclasses.replace(self, output=output, declared=declared)
        return step, Wanted.only(self.columns)

    def schema(self, given: pa.Schema) -> pa.Schema:
        return self.output

    def __call__(self, rows: Rows, context: Context) -> Rows:
        given = rows.batch if self.columns is None else rows.batch.select(self.columns)
        batch, name = applied(self.function, given), f"map({name_of(self.function)})"
        if batch.num_rows == len(rows):
            rows = rows.holding(batch)
        elif self.promise or (self.promise is None and context.counted):
            raise SpecError(
                f"{name} turned {len(rows)} rows into {batch.num_rows}, and the Loader relies on "
                "their number. Give it keeps_rows=False"
            )
        else:
            rows = rows.derived(batch, np.zeros(batch.num_rows, np.int64))
            elements = randomness.mixed(np.arange(batch.num_rows), 0)
            rows = dataclasses.replace(rows, elements=elements, exact=False)
        output: pa.Schema = self.output
        for column in set(batch.schema.names) ^ set(output.names):
            reason = f"{name} must give the same columns each time, those of its schema"
            raise DataError(reason, feature=column)
        try:
            return rows.holding(conformed_strictly(batch, output, self.declared))
        except DataError as error:
            raise rows.locate(error) from None


def applied(function: BatchFunction, batch: pa.RecordBatch) -> pa.RecordBatch:
    result = function(batch)
    if isinstance(result, Mapping):
        try:
            result = pa.table(dict(result))
        except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
            raise SpecError(f"map({name_of(function)}) gave what is no column: {error}") from None
    if isinstance(result, pa.Table):
        result = as_batch(result)
    if not isinstance(result, pa.RecordBatch):
        raise SpecError(
            f"map({name_of(function)}) must return a RecordBatch, a Table or a dict of columns; "
            f"got {type(result).__name__}"
        )
    return result
