"""Turns a checked tree into operations."""

import ast
import dataclasses
import functools
from collections.abc import Callable
from contextlib import nullcontext

import pyarrow as pa

from feedline.core.errors import DataError, Error, SpecError
from feedline.program.compiling import evaluated
from feedline.program.expressions import lists, operands, operators
from feedline.program.expressions.functions import FUNCTIONS, METHODS, Function
from feedline.program.expressions.operands import Operand, as_column, is_column, kind, truth
from feedline.program.expressions.syntax import CONSTANTS, Syntax
from feedline.program.operations import is_null
from feedline.program.values import Value, blaming, constant, guarded

_BOTH, _EITHER = (functools.partial(operators.logic, name) for name in ("and", "or"))
_ARITHMETIC: dict[type, Callable[..., Value]] = {
    ast.Add: operators.add,
    ast.Sub: operators.subtract,
    ast.Mult: operators.multiply,
    ast.Div: operators.divide,
    ast.FloorDiv: operators.floor_divide,
    ast.Mod: operators.modulo,
    ast.Pow: operators.power,
    ast.BitAnd: functools.partial(operators.bitwise, "and"),
    ast.BitOr: functools.partial(operators.bitwise, "or"),
    ast.USub: operators.negate,
    ast.UAdd: lambda value: operators.multiply(value, 1),
    ast.Not: operators.invert,
}
_COMPARISONS: dict[type, str] = {
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}


class _Underlined(DataError):
    """It shows its part of the expression, so the parts around that leave it alone."""


@dataclasses.dataclass(frozen=True)
class Translation:
    """Raises `SpecError` if the types don't fit."""

    syntax: Syntax
    read: Callable[[str], Value]
    fill: float | None

    def column(self, node: ast.expr) -> Value:
        return as_column(self._at(node, lambda: as_column(self._dispatch(node))))

    def _operand(self, node: ast.expr) -> Operand:
        return self._at(node, lambda: self._dispatch(node))

    def _at(self, node: ast.expr, translate: Callable[[], Operand]) -> Operand:
        def underline(error: Error) -> Error:
            if type(error) is not DataError:
                return error
            return _Underlined(self.syntax.point_at(node, error.reason), record=error.record)

        try:
            with blaming(underline):
                return translate()
        except SpecError:
            raise
        except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
            reason = error.reason if isinstance(error, DataError) else str(error)
            raise SpecError(self.syntax.point_at(node, reason)) from None

    def _dispatch(self, node: ast.expr) -> Operand:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name) if name in CONSTANTS:
                return CONSTANTS[name]
            case ast.Name(name) | ast.Call(ast.Name("col"), [ast.Constant(str(name))]):
                return operands.plain(self.read(name))
            case ast.Tuple(items) | ast.List(items) | ast.Set(items):
                return tuple(map(self._operand, items))
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
                return -number
            case ast.UnaryOp(ast.Not(), operand):
                condition = self._operand(operand)
                if kind(condition) == "list" and condition.type.value_type != pa.bool_():
                    truth(condition)  # Refuses it: `not tags` does not ask whether tags is empty.
                return self._apply(_ARITHMETIC[ast.Not], condition)
            case ast.UnaryOp(operator, operand):
                return self._apply(_ARITHMETIC[type(operator)], self._operand(operand))
            case ast.BinOp(left, operator, right):
                pair = self._operand(left), self._operand(right)
                sides = (as_column(one) if kind(one) == "tuple" else one for one in pair)
                return self._apply(_ARITHMETIC[type(operator)], *sides)
            case ast.BoolOp(operator, terms):
                return self._logic(isinstance(operator, ast.And), terms)
            case ast.Compare(left, tests, others):
                chain = [self._operand(side) for side in (left, *others)]
                results = map(self._compare, tests, chain, chain[1:])
                return functools.reduce(functools.partial(self._apply, _BOTH), results)
            case ast.IfExp(test, chosen, otherwise):
                return self._choice(self.column(test), chosen, otherwise)
            case ast.Attribute(owner, name):
                return self._apply(lists.field, self.column(owner), name)
            case ast.Subscript(owner, key):
                return lists.subscript(self.column(owner), self._operand(key))
            case ast.Call(ast.Name(name), arguments):
                return self._call(FUNCTIONS[name], arguments)
            case ast.Call(ast.Attribute(owner, name), arguments):
                return self._call(METHODS[name], [owner, *arguments])
        raise AssertionError(f"the syntax check let {node} through")

    def _apply(self, function: Callable[..., Operand], *given: Operand) -> Operand:
        """What is computed from literals alone is a literal again."""
        if any(map(is_column, given)):
            return lists.broadcast(function, *given, fill=self.fill)
        [result] = evaluated(lambda: lists.broadcast(function, as_column(given[0]), *given[1:]))
        return constant(result) if pa.types.is_nested(result.type) else result.as_py()

    def _call(self, function: Function, arguments: list[ast.expr]) -> Operand:
        first, *others = map(self._operand, arguments)
        if not function.whole:
            has_column = any(map(is_column, others))
            return self._apply(function.compute, as_column(first) if has_column else first, *others)
        # Next to a column, a literal stays one, so that it takes the column's type.
        given = [as_column(one) if kind(one) == "tuple" else one for one in (first, *others)]
        if not any(map(is_column, given[:2])):
            given[0] = as_column(first)
        nested = [place for place, one in enumerate(given) if kind(one) == "list"]
        parts = lists.aligned([given[place] for place in nested], self.fill)
        for place, part in zip(nested, parts, strict=True):
            given[place] = part
        return function.compute(*given)

    def _compare(self, test: ast.cmpop, left: Operand, right: Operand) -> Operand:
        if type(test) in _COMPARISONS:
            compare = functools.partial(operators.compare, _COMPARISONS[type(test)])
            return self._apply(compare, left, right)
        if isinstance(test, ast.Is | ast.IsNot):
            result = is_null(as_column(left))
        elif not isinstance(right, tuple):
            result = lists.contains(as_column(right), left)
        elif any(map(is_column, right)) and kind(left) == "list":
            raise TypeError("the values of a list can be looked for only among literals")
        else:
            result = self._apply(operators.one_of, as_column(left), right)
        return (
            self._apply(operators.invert, result)
            if isinstance(test, ast.IsNot | ast.NotIn)
            else result
        )

    def _logic(self, conjunction: bool, terms: list[ast.expr]) -> Operand:
        result = self.column(terms[0])
        for term in terms[1:]:
            undecided = None
            if kind(result) != "list":
                so_far = self._at(terms[0], functools.partial(truth, result))
                undecided = so_far if conjunction else operators.invert(so_far)
            value = self._guarded(term, undecided)
            result = self._apply(_BOTH if conjunction else _EITHER, result, value)
        return result

    def _choice(self, test: Value, chosen: ast.expr, otherwise: ast.expr) -> Operand:
        if kind(test) == "list":
            sides = self._operand(chosen), self._operand(otherwise)
            return self._apply(operators.choose, test, *sides)
        test = truth(test)
        sides = self._guarded(chosen, test), self._guarded(otherwise, operators.invert(test))
        if all(kind(side) in ("list", "null") for side in sides):
            return operators.choose(test, *sides)
        return self._apply(operators.choose, test, *sides)

    def _guarded(self, node: ast.expr, needed: Value | None) -> Operand:
        """As in Python, `b != 0 and a // b > 1` does not fail on the rows that the guard stops."""
        with guarded(needed) if needed else nullcontext():
            return self._operand(node)
