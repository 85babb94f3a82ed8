"""TorchEasyRec's expressions in feedline's syntax."""

import re
from collections.abc import Mapping

from feedline.core.descriptions import suggest
from feedline.core.errors import SpecError
from feedline.program.expressions.syntax import CONSTANTS, MAX_DEPTH

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_TOKEN = re.compile(rf"{_NUMBER}|\w+|&&|\|\||[<>=!]=|\S", re.ASCII)

_TRUTH = "float({a} {sign} {b})"
_BITS = "float(int({a}) {sign} int({b}))"
_PLAIN = "({a} {sign} {b})"
# How tightly each binds. Every result is a number, as conditions are there.
_OPERATORS = {
    "||": (1, "float({a} != 0 or {b} != 0)"),
    "&&": (2, "float({a} != 0 and {b} != 0)"),
    "|": (3, _BITS),
    "&": (4, _BITS),
    **dict.fromkeys(["<", "<=", ">", ">=", "==", "!="], (5, _TRUTH)),
    **dict.fromkeys("+-", (6, _PLAIN)),
    **dict.fromkeys("*/", (7, _PLAIN)),
    "^": (8, "(float({a}) ** {b})"),
}
_POWER = _OPERATORS["^"][0]
_OF_VECTORS = re.compile(r"len|dot|euclid_dist|corr|\w+_norm|reduce_\w+|(pop_)?(std_dev|variance)")


class Formula:
    """`variables` has the text that stands for each name."""

    def __init__(self, written: str, variables: Mapping[str, str]) -> None:
        self._written, self._variables = written, variables
        self._tokens: list[str] = ["", *reversed(_TOKEN.findall(written))]
        self._used: list[str] = []
        self._depth = 0
        self.vectors: set[str] = set()
        """The variables that a function of vectors takes."""
        self.text = self._choice()
        self._expect("")
        if self._used and re.search(r"\?|&&|\|\|", written):  # These can pass over a missing value.
            known = (f"{variables[name]} is not None" for name in dict.fromkeys(self._used))
            self.text = f"{self.text} if {' and '.join(known)} else None"

    def _choice(self) -> str:
        condition = self._operation(1)
        if not self._skips("?"):
            return condition
        self._depth += 1
        chosen = self._choice()
        self._expect(":")
        otherwise = self._choice()
        self._depth -= 1
        return f"({chosen} if {condition} != 0 else {otherwise})"

    def _operation(self, least: int) -> str:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise SpecError(f"an expression may be nested {MAX_DEPTH} deep")
        left = self._operand()
        while (sign := self._tokens[-1]) in _OPERATORS and _OPERATORS[sign][0] >= least:
            rank, form = _OPERATORS[self._tokens.pop()]
            right = self._operation(min(rank + 1, _POWER))  # Only powers group from the right.
            left = form.format(a=left, sign=sign, b=right)
        self._depth -= 1
        return left

    def _operand(self) -> str:
        token = self._tokens[-1]
        if self._skips("-") or self._skips("+"):
            return f"({token}{self._operation(_POWER)})"
        if self._skips("("):
            inner = self._choice()
            self._expect(")")
            return inner
        if re.fullmatch(_NUMBER, token):
            return repr(float(self._tokens.pop()))
        if not token.isidentifier():
            raise self._expected("a number, a name or '('")
        self._tokens.pop()
        if self._skips("("):
            return self._call(token)
        if token in self._variables:
            self._used.append(token)
            return self._variables[token]
        if token not in CONSTANTS:
            raise SpecError(f"{self._written!r} has no variable {suggest(token, self._variables)}")
        return token

    def _call(self, name: str) -> str:
        if name == "rnd":
            raise SpecError("rnd() has no counterpart: a row gives the same result on every rank")
        first, arguments = len(self._used), [self._choice()]
        while self._skips(","):
            arguments.append(self._choice())
        self._expect(")")
        if _OF_VECTORS.fullmatch(name):
            self.vectors.update(self._used[first:])
        if name == "roundp":
            arguments[-1] = arguments[-1].replace(".0", "")  # Its digits are an integer.
        call = f"{name}({', '.join(arguments)})"
        return f"float({call})" if name == "isnan" else call

    def _skips(self, token: str) -> bool:
        if found := self._tokens[-1] == token:
            self._tokens.pop()
        return found

    def _expect(self, token: str) -> None:
        if not self._skips(token):
            raise self._expected(repr(token) if token else "an operator")

    def _expected(self, what: str) -> SpecError:
        found = repr(self._tokens[-1]) if self._tokens[-1] else "its end"
        return SpecError(f"expected {what} in {self._written!r}, found {found}")
