"""An expression as its users see it: text in, a column out."""

import ast
import bisect
from typing import Any

import pyarrow as pa

from feedline.core.errors import DataError, SpecError
from feedline.program.expressions.evaluation import Evaluation, Failure
from feedline.program.expressions.syntax import Syntax


class Expression:
    """Computes a column from a RecordBatch. Nulls propagate, as in SQL.

    Lists of different lengths that meet in one operation are an error, unless `fill_missing`
    gives a number to lengthen the shorter ones with.

    >>> Expression("age >= 18")(pa.record_batch({"age": [17, 18, None]})).to_pylist()
    [False, True, None]
    """

    def __init__(self, text: str, *, fill_missing: float | None = None) -> None:
        self._source = Syntax(text)
        self.text = text
        self.fill_missing = fill_missing
        self.columns = frozenset(self._source.columns)

    @property
    def canonical(self) -> str:
        """The same text however it was spaced, quoted and bracketed."""
        return ast.unparse(self._source.tree)

    def conjuncts(self) -> list["Expression"]:
        """The terms that `and` joins at the top level; the expression itself if there is none."""
        tree = self._source.tree
        if not (isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And)):
            return [self]
        terms = (self._source.text_of(term) for term in tree.values)
        parts = (Expression(term, fill_missing=self.fill_missing) for term in terms)
        return [conjunct for part in parts for conjunct in part.conjuncts()]

    def __call__(self, batch: pa.RecordBatch) -> pa.Array:
        """Raises SpecError if the columns' names or types don't fit, DataError if a row doesn't."""
        try:
            return self._evaluate(batch)
        except Failure as failure:
            raise self._explain(batch, failure) from None

    def _evaluate(self, batch: pa.RecordBatch) -> pa.Array:
        return Evaluation(batch, self.fill_missing).column(self._source.tree)

    def _failure(self, batch: pa.RecordBatch) -> Failure | None:
        try:
            self._evaluate(batch)
        except Failure as failure:
            return failure
        return None

    def _explain(self, batch: pa.RecordBatch, failure: Failure) -> Exception:
        if always := self._failure(batch.slice(0, 0)):
            return SpecError(self._source.point_at(always.node, always.reason))
        # Arrow doesn't say which row it failed on, so find the shortest prefix that fails.
        row = bisect.bisect_left(
            range(len(batch)), True, key=lambda last: bool(self._failure(batch.slice(0, last + 1)))
        )
        failure = self._failure(batch.slice(row, 1)) or failure
        return DataError(self._source.point_at(failure.node, failure.reason), record=row)

    def __getstate__(self) -> tuple[str, float | None]:
        return self.text, self.fill_missing

    def __setstate__(self, state: tuple[str, float | None]) -> None:
        Expression.__init__(self, state[0], fill_missing=state[1])

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, Expression) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(self.text)

    def __repr__(self) -> str:
        fill = "" if self.fill_missing is None else f", fill_missing={self.fill_missing!r}"
        return f"Expression({self.text!r}{fill})"
