"""Telling from the least and greatest values of some rows that none of them meets a condition.

The condition is rewritten as one on those bounds, so that values are compared by the same rules.
"""

import ast
import itertools
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from feedline.core.errors import Error
from feedline.program.expressions.expression import Expression
from feedline.program.expressions.syntax import CONSTANTS, Syntax

_MOST_CHOICES = 256
_SIGNS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "=="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "=="}


class Bounds(NamedTuple):
    """Of one column, with an entry for each of some stretches of rows. What is unknown is null."""

    least: pa.Array
    most: pa.Array
    """Neither counts NaN."""
    has_nulls: pa.Array
    has_values: pa.Array


class BoundsTest:
    """Stands for a condition without `and` at its top. Any thread may use it."""

    def __init__(self, condition: Expression, possible: Expression) -> None:
        self.condition, self._possible = condition, possible

    @classmethod
    def of(cls, condition: Expression) -> "BoundsTest | None":
        """None if no bounds could rule it out."""
        syntax = Syntax(condition.text)
        with suppress(Error):  # It may have grown too long.
            if possible := _possible(syntax, syntax.tree):
                return cls(condition, Expression(possible))
        return None

    def may_hold(self, bounds: Mapping[str, Bounds]) -> NDArray[np.bool_] | bool:
        """For each stretch, whether some row may meet the condition."""
        parts = {
            f"{part} {name}": array
            for name in self.condition.columns & bounds.keys()
            for part, array in bounds[name]._asdict().items()
        }
        with suppress(Error):  # A column has no bounds, or its type has no order.
            return np.asarray(self._possible(pa.record_batch(parts)).fill_null(True))
        return True


def _possible(syntax: Syntax, node: ast.expr) -> str | None:
    """A condition that is false only if no row makes the node true.

    There is none for `not` and `!=`, which NaN meets although it lies outside all bounds.
    """
    match node:
        case ast.BoolOp(ast.And(), terms):
            return _all([_possible(syntax, term) for term in terms])
        case ast.BoolOp(ast.Or(), terms):
            return _any([_possible(syntax, term) for term in terms])
        case ast.Compare(first, signs, others):
            pairs = zip(signs, itertools.pairwise([first, *others]), strict=True)
            return _all([_comparison(syntax, sign, *pair) for sign, pair in pairs])
    return None


def _comparison(syntax: Syntax, sign: ast.cmpop, left: ast.expr, right: ast.expr) -> str | None:
    name = _column(left)
    match sign, right:
        case ast.Is() | ast.IsNot(), _ if name is not None:
            return _part("has_nulls" if isinstance(sign, ast.Is) else "has_values", name)
        case ast.In(), ast.Tuple(choices) | ast.List(choices) | ast.Set(choices):
            if len(choices) <= _MOST_CHOICES and all(map(_is_literal, choices)):
                return _any([_bounded(name, "==", syntax.text_of(one)) for one in choices])
    if (text := _SIGNS.get(type(sign))) is None:
        return None
    if name is None:
        name, text, right = _column(right), _MIRRORED[text], left
    constant = syntax.text_of(right)
    return None if Syntax(constant).columns else _bounded(name, text, constant)


def _bounded(name: str | None, sign: str, constant: str) -> str | None:
    if name is None:
        return None
    if sign == "==":
        return _all([_bounded(name, "<=", constant), _bounded(name, ">=", constant)])
    bound = _part("least" if "<" in sign else "most", name)
    return f"{_part('has_values', name)} and {bound} {sign} (\n{constant}\n)"


def _column(node: ast.expr) -> str | None:
    match node:
        case ast.Name(name) if name not in CONSTANTS:
            return name
        case ast.Call(ast.Name("col"), [ast.Constant(str(name))]):
            return name
    return None


def _is_literal(node: ast.expr) -> bool:
    node = node.operand if isinstance(node, ast.UnaryOp) else node
    return isinstance(node, ast.Constant) and node.value is not None


def _part(part: str, name: str) -> str:
    return f"col({f'{part} {name}'!r})"


def _all(terms: list[str | None]) -> str | None:
    return " and ".join(f"({term})" for term in terms if term) or None


def _any(terms: list[str | None]) -> str | None:
    return " or ".join(f"({term})" for term in terms) if terms and all(terms) else None
