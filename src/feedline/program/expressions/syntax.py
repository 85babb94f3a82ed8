"""Parses an expression and refuses whatever is not part of the language."""

import ast
import inspect
import math
from collections.abc import Mapping

from feedline.core.descriptions import suggest
from feedline.core.errors import SpecError
from feedline.program.expressions.functions import FUNCTIONS, METHODS, Function

MAX_LENGTH = 65_536
MAX_DEPTH = 100
CONSTANTS = {"_pi": math.pi, "_e": math.e}

_REMEDIES: dict[type, str] = {
    ast.BitXor: "write ** for a power",
    ast.Invert: "write `not`",
    ast.GeneratorExp: "operators apply to each value of a list, as in any(scores > 0.5)",
    ast.ListComp: "operators apply to each value of a list, as in scores * 2",
    ast.Slice: "an index picks one value",
}


class Syntax:
    """The text of an expression, its checked tree and the columns that it reads."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str) or not text.strip():
            raise SpecError(f"an expression is text such as 'age >= 18'; got {text!r}")
        if len(text) > MAX_LENGTH:
            raise SpecError(
                f"an expression may have {MAX_LENGTH} characters, and this has {len(text)}. "
                "To match many values, join a table"
            )
        # The brackets let the text be indented and span lines.
        self._code = f"(\n{text}\n)".replace("\r\n", "\n").replace("\r", "\n")
        self._lines = self._code.split("\n")
        self.columns: set[str] = set()
        self.tree = self._parse()
        self._check(self.tree, depth=1)

    def text_of(self, node: ast.expr) -> str:
        return ast.get_source_segment(self._code, node) or ""

    def point_at(self, node: ast.expr, reason: str) -> str:
        """The reason, and below it the line of the expression with the node underlined."""
        start = len(self._lines[node.lineno - 1].encode()[: node.col_offset].decode())
        return self._underline(node.lineno, start, len(self.text_of(node).split("\n")[0]), reason)

    def _underline(self, number: int, start: int, width: int, reason: str) -> str:
        inside = min(max(number, 2), len(self._lines) - 1)
        line = self._lines[inside - 1]
        if number != inside:
            start = len(line) if number > inside else 0
        left = max(0, start - 50)
        marks = " " * (start - left) + "^" * min(max(width, 1), 50)
        return f"{reason}\n    {line[left : left + 100]}\n    {marks}"

    def _parse(self) -> ast.expr:
        try:
            tree = ast.parse(self._code, mode="eval").body
        except SyntaxError as error:
            start = (error.offset or 1) - 1
            reason = f"not a valid expression: {error.msg}"
            raise SpecError(self._underline(error.lineno or 2, start, 1, reason)) from None
        except (RecursionError, MemoryError):
            raise SpecError(f"an expression may be nested {MAX_DEPTH} deep") from None
        except ValueError as error:
            raise SpecError(f"not a valid expression: {error}") from None
        if tree.lineno == 1 or tree.end_lineno == len(self._lines):
            reason = "not a valid expression: expected one value, with its brackets paired"
            raise SpecError(self._underline(2, 0, len(self._lines[1]), reason))
        return tree

    def _refusal(self, node: ast.expr, reason: str) -> SpecError:
        return SpecError(self.point_at(node, reason))

    def _check(self, node: ast.expr, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self._refusal(node, f"an expression may be nested {MAX_DEPTH} deep")
        for operand in self._operands(node):
            self._check(operand, depth + 1)

    def _operands(self, node: ast.expr) -> list[ast.expr]:
        match node:
            case ast.Constant(value=None | int() | float() | str() | bytes()):
                return []
            case ast.Name():
                if not self._code.isascii():
                    node.id = self.text_of(node)  # Python normalises names, as from µ to μ.
                self.columns |= {node.id} - CONSTANTS.keys()
                return []
            case ast.Call(ast.Name("col"), [ast.Constant(str(name))], []):
                self.columns.add(name)
                return []
            case ast.Call(ast.Name("col")):
                raise self._refusal(node, "col() takes one name in quotes")
            case ast.Call(ast.Name(name), arguments, []):
                self._check_call(node, "function", FUNCTIONS, name, len(arguments))
                return arguments
            case ast.Call(ast.Attribute(owner, name), arguments, []):
                self._check_call(node, "method", METHODS, name, 1 + len(arguments))
                return [owner, *arguments]
            case ast.Compare(left, operators, others):
                for operator, other in zip(operators, others, strict=True):
                    is_none = isinstance(other, ast.Constant) and other.value is None
                    if is_none != isinstance(operator, ast.Is | ast.IsNot):
                        raise self._refusal(
                            node, "write `is None` or `is not None` for nulls, else =="
                        )
                return [left, *others]
            case ast.BinOp(left, operator, right) if not isinstance(
                operator, ast.BitXor | ast.MatMult | ast.LShift | ast.RShift
            ):
                return [left, right]
            case ast.UnaryOp(ast.Not() | ast.USub() | ast.UAdd(), value) | ast.Attribute(value):
                return [value]
            case ast.BoolOp(_, values) | ast.Tuple(values) | ast.List(values) | ast.Set(values):
                return values
            case ast.Subscript(value, index):
                return [value, index]
            case ast.IfExp(test, body, otherwise):
                return [test, body, otherwise]
        remedy = _REMEDIES.get(type(getattr(node, "op", node)))
        raise self._refusal(
            node, "this is not allowed in an expression" + (f"; {remedy}" if remedy else "")
        )

    def _check_call(
        self, node: ast.expr, kind: str, table: Mapping[str, Function], name: str, count: int
    ) -> None:
        if name not in table:
            raise self._refusal(node, f"unknown {kind} {suggest(name, sorted(table))}")
        try:
            inspect.signature(table[name].compute).bind(*range(count))
        except TypeError as error:
            raise self._refusal(node, f"{name}(): {error}") from None
