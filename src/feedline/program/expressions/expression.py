"""An expression as its users see it: text in, a column out."""

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow as pa

from feedline.core.descriptions import suggest
from feedline.program.compiling import ArrayFunction
from feedline.program.expressions.syntax import Syntax
from feedline.program.expressions.translation import Translation
from feedline.program.frame import Frame
from feedline.program.operations import broadcast
from feedline.program.values import Value


class Expression:
    """Computes a column from a RecordBatch. Nulls propagate, as in SQL.

    Lists of different lengths that meet in one operation are an error, unless `fill_missing`
    gives a number to lengthen the shorter ones with.

    >>> Expression("age >= 18")(pa.record_batch({"age": [17, 18, None]})).to_pylist()
    [False, True, None]
    """

    def __init__(self, text: str, *, fill_missing: float | None = None) -> None:
        self._syntax = Syntax(text)
        self._function = ArrayFunction(self.over)
        self.text = text
        self.fill_missing = fill_missing
        self.columns = frozenset(self._syntax.columns)

    @property
    def canonical(self) -> str:
        """The same text however it was spaced, quoted and bracketed."""
        return ast.unparse(self._syntax.tree)

    def conjuncts(self) -> list["Expression"]:
        """The terms that `and` joins at the top level; the expression itself if there is none."""
        tree = self._syntax.tree
        if not (isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.And)):
            return [self]
        terms = (self._syntax.text_of(term) for term in tree.values)
        parts = (Expression(term, fill_missing=self.fill_missing) for term in terms)
        return [conjunct for part in parts for conjunct in part.conjuncts()]

    def __call__(self, batch: pa.RecordBatch) -> pa.Array:
        """Raises SpecError if the columns' names or types don't fit, DataError if a row doesn't."""
        return self._function(batch)

    def of(self, variables: Callable[[str], Value]) -> Value:
        return Translation(self._syntax, variables, self.fill_missing).column(self._syntax.tree)

    def over(self, frame: Frame) -> Value:
        return broadcast(self.of(partial(_column, frame)), frame.rows)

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


def _column(frame: Frame, name: str) -> Value:
    places = frame.schema.get_all_field_indices(name)
    if not places:
        raise ValueError(f"unknown column {suggest(name, frame.schema.names)}")
    if len(places) > 1:
        raise ValueError(f"{len(places)} columns are named {name!r}")
    return frame[name]
