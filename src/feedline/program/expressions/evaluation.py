"""Walks a checked tree over one batch."""

import ast
import dataclasses
import functools
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from feedline.core.arrow.taking import taken
from feedline.core.descriptions import suggest
from feedline.program.expressions import lists, operators, values
from feedline.program.expressions.functions import FUNCTIONS, METHODS, Function
from feedline.program.expressions.syntax import CONSTANTS
from feedline.program.expressions.values import Value, is_column, kind, truth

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
    ast.Not: lambda value: pc.invert(truth(value)),
}
_COMPARISONS: dict[type, str] = {
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}


class Failure(Exception):
    """A node can't be computed, because of the types or because of some row."""

    def __init__(self, node: ast.expr, reason: str) -> None:
        self.node = node
        self.reason = reason


@dataclasses.dataclass(frozen=True)
class Evaluation:
    batch: pa.RecordBatch
    fill: float | None

    def column(self, node: ast.expr) -> pa.Array:
        return self._blaming(node, lambda: self._repeated(self._dispatch(node)))

    def _value(self, node: ast.expr) -> Value:
        return self._blaming(node, lambda: self._dispatch(node))

    def _blaming(self, node: ast.expr, compute: Callable[[], Value]) -> Value:
        try:
            return compute()
        except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
            reason = str(error)
            if reason == "overflow":
                reason = "integer overflow. To compute in floats, use float() on an operand"
            raise Failure(node, reason) from error

    def _repeated(self, value: Value) -> pa.Array:
        return values.repeated(value, len(self.batch))

    def _dispatch(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name) if name in CONSTANTS:
                return CONSTANTS[name]
            case ast.Name(name) | ast.Call(ast.Name("col"), [ast.Constant(str(name))]):
                return self._read(name)
            case ast.Tuple(items) | ast.List(items) | ast.Set(items):
                return tuple(map(self._value, items))
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number) | float(number))):
                return -number
            case ast.UnaryOp(ast.Not(), operand):
                condition = self._value(operand)
                if kind(condition) == "list" and condition.type.value_type != pa.bool_():
                    truth(condition)  # Refuses it: `not tags` does not ask whether tags is empty.
                return self._apply(_ARITHMETIC[ast.Not], condition)
            case ast.UnaryOp(operator, operand):
                return self._apply(_ARITHMETIC[type(operator)], self._value(operand))
            case ast.BinOp(left, operator, right):
                pair = self._value(left), self._value(right)
                operands = (self._repeated(one) if kind(one) == "tuple" else one for one in pair)
                return self._apply(_ARITHMETIC[type(operator)], *operands)
            case ast.BoolOp(operator, terms):
                return self._logic(isinstance(operator, ast.And), terms)
            case ast.Compare(left, tests, others):
                sides = [self._value(side) for side in (left, *others)]
                results = map(self._compare, tests, sides, sides[1:])
                return functools.reduce(functools.partial(self._apply, _both), results)
            case ast.IfExp(test, chosen, otherwise):
                return self._choice(self.column(test), chosen, otherwise)
            case ast.Attribute(owner, name):
                return self._apply(lists.field, self.column(owner), name)
            case ast.Subscript(owner, key):
                return lists.subscript(self.column(owner), self._value(key))
            case ast.Call(ast.Name(name), arguments):
                return self._call(FUNCTIONS[name], arguments)
            case ast.Call(ast.Attribute(owner, name), arguments):
                return self._call(METHODS[name], [owner, *arguments])
        raise AssertionError(f"the syntax check let {node} through")

    def _read(self, name: str) -> pa.Array:
        places = self.batch.schema.get_all_field_indices(name)
        if not places:
            raise ValueError(f"unknown column {suggest(name, self.batch.schema.names)}")
        if len(places) > 1:
            raise ValueError(f"{len(places)} columns are named {name!r}")
        return values.plain(self.batch.column(places[0]))

    def _apply(self, function: Callable[..., Value], *operands: Value) -> Value:
        """What is computed from literals alone is a literal again."""
        if any(map(is_column, operands)):
            return lists.broadcast(function, *operands, fill=self.fill)
        result = lists.broadcast(function, values.repeated(operands[0], 1), *operands[1:])
        return self._repeated(result[0]) if kind(result) == "list" else result[0].as_py()

    def _call(self, function: Function, arguments: list[ast.expr]) -> Value:
        first, *others = map(self._value, arguments)
        if not function.whole:
            has_column = any(map(is_column, others))
            return self._apply(
                function.compute, self._repeated(first) if has_column else first, *others
            )
        # Next to a column, a literal stays one, so that it takes the column's type.
        operands = [
            self._repeated(one) if kind(one) == "tuple" else one for one in (first, *others)
        ]
        if not any(map(is_column, operands[:2])):
            operands[0] = self._repeated(first)
        nested = [place for place, one in enumerate(operands) if kind(one) == "list"]
        parts = lists.aligned([operands[place] for place in nested], self.fill)
        for place, part in zip(nested, parts, strict=True):
            operands[place] = part.holding(part.values)
        return function.compute(*operands)

    def _compare(self, test: ast.cmpop, left: Value, right: Value) -> Value:
        if type(test) in _COMPARISONS:
            compare = functools.partial(operators.compare, _COMPARISONS[type(test)])
            return self._apply(compare, left, right)
        if isinstance(test, ast.Is | ast.IsNot):
            result = self._repeated(left).is_null()
        elif not isinstance(right, tuple):
            result = lists.contains(self._repeated(right), left)
        elif any(map(is_column, right)) and kind(left) == "list":
            raise TypeError("the values of a list can be looked for only among literals")
        else:
            result = self._apply(operators.one_of, self._repeated(left), right)
        return self._apply(pc.invert, result) if isinstance(test, ast.IsNot | ast.NotIn) else result

    def _logic(self, conjunction: bool, terms: list[ast.expr]) -> Value:
        result = self.column(terms[0])
        for term in terms[1:]:
            undecided = None
            if kind(result) != "list":
                so_far = self._blaming(terms[0], functools.partial(truth, result))
                undecided = so_far if conjunction else pc.invert(so_far)
            value = self._guarded(term, undecided)
            result = self._apply(_both if conjunction else _either, result, value)
        return result

    def _choice(self, test: pa.Array, chosen: ast.expr, otherwise: ast.expr) -> Value:
        if kind(test) == "list":
            sides = self._value(chosen), self._value(otherwise)
            return self._apply(operators.choose, self._apply(truth, test), *sides)
        test = truth(test)
        sides = self._guarded(chosen, test), self._guarded(otherwise, pc.invert(test))
        if all(kind(side) in ("list", "null") for side in sides):
            return operators.choose(test, *sides)
        return self._apply(operators.choose, test, *sides)

    def _guarded(self, node: ast.expr, needed: pa.Array | None) -> Value:
        """As in Python, `b != 0 and a // b > 1` does not fail on the rows that the guard stops."""
        try:
            return self._value(node)
        except Failure:
            if needed is None:
                raise
        wanted = needed.fill_null(False).to_numpy(zero_copy_only=False)
        part = Evaluation(self._rows(np.flatnonzero(wanted)), self.fill).column(node)
        return part.take(pa.array(np.cumsum(wanted) - 1, mask=~wanted))

    def _rows(self, rows: np.ndarray) -> pa.RecordBatch:
        if not self.batch.num_columns:
            return self.batch.slice(0, len(rows))
        columns = [taken(column, rows) for column in self.batch.columns]
        return pa.RecordBatch.from_arrays(columns, schema=self.batch.schema)


def _both(left: Value, right: Value) -> Value:
    return pc.and_kleene(truth(left), truth(right))


def _either(left: Value, right: Value) -> Value:
    return pc.or_kleene(truth(left), truth(right))
