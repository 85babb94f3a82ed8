"""Keeping the rows that meet a condition."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from feedline.dataset.step import Context, Step, Wanted, name_of, names
from feedline.errors import SpecError
from feedline.expressions import Expression
from feedline.formats import Rows
from feedline.formats.rows import empty_batch

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Condition:
    """An expression of feedline's or of Arrow's, or a function. A null counts as false."""

    test: Any
    columns: tuple[str, ...] | None
    """What it reads, if that is known."""

    @classmethod
    def of(cls, predicate: Any, columns: Any = None) -> "Condition":
        if isinstance(predicate, str):
            predicate = Expression(predicate)
        if isinstance(predicate, Expression):
            return cls(predicate, tuple(sorted(predicate.columns)))
        if not (isinstance(predicate, pc.Expression) or callable(predicate)):
            raise SpecError(
                "a condition is an expression as text, a pyarrow.compute expression or a function "
                f"from a RecordBatch to a mask; got {predicate!r}"
            )
        return cls(predicate, None if columns is None else names("columns", columns))

    def __str__(self) -> str:
        if isinstance(self.test, Expression):
            return self.test.text
        return str(self.test) if isinstance(self.test, pc.Expression) else name_of(self.test)

    def check(self, schema: pa.Schema) -> None:
        """A function is not tried on no rows, which it may not expect."""
        if isinstance(self.test, Expression | pc.Expression):
            self.mask(empty_batch(schema))

    def mask(self, batch: pa.RecordBatch) -> Mask:
        if self.columns is not None:
            batch = batch.select(self.columns)
        found = self._computed(batch) if isinstance(self.test, pc.Expression) else self.test(batch)
        if isinstance(found, pa.Array | pa.ChunkedArray):
            if pa.types.is_boolean(found.type) or pa.types.is_null(found.type):
                found = found.cast(pa.bool_()).fill_null(False)
            kind, found = found.type, found.to_numpy(zero_copy_only=False)
        else:
            kind = (found := np.asarray(found)).dtype
        if found.dtype != bool or found.shape != (batch.num_rows,):
            raise SpecError(
                f"the condition {str(self)!r} must give one boolean for each of {batch.num_rows} "
                f"rows; it gave {kind} in the shape {found.shape}"
            )
        mask: Mask = found
        return mask

    def _computed(self, batch: pa.RecordBatch) -> pa.ChunkedArray:
        from pyarrow import acero

        plan = [
            acero.Declaration("table_source", acero.TableSourceNodeOptions(pa.table(batch))),
            acero.Declaration("project", acero.ProjectNodeOptions([self.test])),
        ]
        try:
            return acero.Declaration.from_sequence(plan).to_table(use_threads=False).column(0)
        except pa.ArrowException as error:
            reason = str(error).partition("\n")[0]
            raise SpecError(f"the condition {str(self)!r} can't be computed: {reason}") from None

    def on_partitions(
        self, partitions: pa.RecordBatch, keys: Collection[str]
    ) -> tuple[Mask, "Condition | None"]:
        """The partitions whose rows may meet it, judged by `keys`, and what is left to test."""
        possible = np.ones(partitions.num_rows, bool)
        # A column's number would mean another column among the keys.
        if isinstance(self.test, pc.Expression) and "FieldPath(" not in str(self.test):
            try:
                return Condition(self.test, tuple(keys)).mask(partitions), None
            except SpecError:
                return possible, self
        terms = self.test.conjuncts() if isinstance(self.test, Expression) else []
        left = [term for term in terms if not (term.columns and term.columns <= set(keys))]
        if len(left) == len(terms):
            return possible, self
        for term in terms:
            if term not in left:
                possible[possible] = Condition.of(term).mask(partitions.filter(possible))
        return possible, Condition.of(" and ".join(f"({t.text})" for t in left)) if left else None


@dataclass(frozen=True)
class Filter(Step):
    condition: Condition

    @property
    def keeps_rows(self) -> bool:
        return False

    def fingerprint(self) -> object:
        return f"filter({self.condition})"

    def preserves(self, column: str) -> bool:
        return True

    def narrowed(self, wanted: Wanted) -> tuple[Step, Wanted]:
        return self, wanted.reading(self.condition.columns)

    def schema(self, given: pa.Schema) -> pa.Schema:
        self.condition.check(given)
        return given

    def __call__(self, rows: Rows, context: Context) -> Rows:
        return rows.where(self.condition.mask(rows.batch))
