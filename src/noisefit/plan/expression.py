"""Arithmetic and comparisons on columns: the grammar of `I(...)` and of `where`.

The tree can describe these forms and no others, so nothing in a plan can be run as code.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from noisefit.errors import NoisefitError, quoted
from noisefit.plan import limits
from noisefit.plan.tokens import Tokens

FUNCTIONS = ("I", "log", "sqrt")
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
TRUTHS = {"True": True, "False": False, "true": True, "false": False}
# As in pandas' `query`, "&" and "|" bind less tightly than a comparison.
BINDING = {"or": 1, "|": 1, "and": 2, "&": 2, "+": 7, "-": 7, "*": 8, "/": 8, "**": 10}
NEGATION, COMPARISON, SIGN = 3, 4, 9
BINDING |= dict.fromkeys((*COMPARISONS, "in", "not"), COMPARISON)
PYTHON_BINDING = BINDING | {"|": 5, "&": 6}  # terms are spelt as Python would print them


@dataclass(frozen=True)
class Name:
    column: str
    backticked: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Constant:
    value: bool | int | float | str


@dataclass(frozen=True)
class Operation:
    """An operator or function on its operands. For "in", the first is sought among the rest."""

    operator: str
    operands: tuple[Expression, ...]
    depth: int = field(compare=False)
    size: int = field(compare=False)

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:  # terms are keyed by their factors, so the tree is walked only once
        return hash((self.operator, self.operands))

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for part in self.operands for name in column_names(part)))


Expression = Name | Constant | Operation


def operation(operator: str, *operands: Expression) -> Operation:
    depth = 1 + max(part.depth if isinstance(part, Operation) else 0 for part in operands)
    size = 1 + sum(part.size if isinstance(part, Operation) else 1 for part in operands)
    check_depth(depth)
    limits.check_limit(size, limits.FORMULA_PARTS, "parts in one expression")
    return Operation(operator, operands, depth, size)


def check_depth(depth: int) -> None:
    limits.check_limit(depth, limits.FORMULA_DEPTH, "levels of nesting")


def parse_expression(text: str) -> Expression:
    tokens = Tokens(text)
    found = _expression(tokens, 0, 0)
    tokens.finish()
    return found


def read_operand(tokens: Tokens, depth: int) -> Expression:
    """A column, a constant, a function call, or anything in brackets."""
    word = tokens.peek()
    if tokens.take("("):
        inside = _expression(tokens, 0, depth + 1)
        tokens.expect(")")
        return inside
    if word.kind not in ("name", "backticked", "number", "text"):
        raise tokens.unexpected("a column or a number")
    tokens.advance()
    if word.kind == "number":
        return Constant(_number(word.text))
    if word.kind == "text":
        return Constant(word.text[1:-1])
    if word.kind == "name" and tokens.operator() == "(":
        if word.text not in FUNCTIONS:
            hint = " A column with levels is categorical as it is." if word.text == "C" else ""
            raise NoisefitError(
                f"There is no function {quoted(word.text)}; there are log, sqrt and I.{hint}"
            )
        return operation(word.text, read_operand(tokens, depth + 1))
    if word.kind == "name" and word.text in TRUTHS:
        return Constant(TRUTHS[word.text])
    return Name(word.text, word.kind == "backticked")


def _number(text: str) -> int | float:
    digits = text.replace("_", "")
    if len(digits) > 100 or float(digits) > limits.LARGEST_VALUE:
        raise NoisefitError(f"The number {quoted(text)} is too large or too long.")
    return int(digits) if digits.isdigit() else float(digits)


def _expression(tokens: Tokens, tighter_than: int, depth: int) -> Expression:
    check_depth(depth)
    if prefix := tokens.take("not", "-", "+", "~"):
        reach = NEGATION if prefix == "not" else SIGN
        left: Expression = operation(prefix, _expression(tokens, reach, depth + 1))
    else:
        left = read_operand(tokens, depth)
    compared: Expression | None = None
    while (binding := BINDING.get(tokens.operator(), 0)) > tighter_than:
        operator = tokens.advance().text
        if operator in ("in", "not"):
            left, compared = _membership(tokens, left, operator, depth), None
            continue
        right = _expression(tokens, SIGN if operator == "**" else binding, depth + 1)
        if compared is not None and operator in COMPARISONS:  # 18 <= age < 65
            left = operation("&", left, operation(operator, compared, right))
        else:
            left = operation(operator, left, right)
        compared = right if operator in COMPARISONS else None
    return left


def _membership(tokens: Tokens, sought: Expression, operator: str, depth: int) -> Expression:
    if operator == "not":
        tokens.expect("in")
    opening = tokens.take("[", "(")
    if not opening:
        raise tokens.unexpected('a list such as ["a", "b"]')
    choices = [_expression(tokens, COMPARISON, depth + 1)]
    while tokens.take(",") and tokens.operator() not in ("]", ")"):
        choices.append(_expression(tokens, COMPARISON, depth + 1))
    tokens.expect("]" if opening == "[" else ")")
    among = operation("in", sought, *choices)
    return operation("not", among) if operator == "not" else among


def column_names(expression: Expression) -> tuple[str, ...]:
    """The columns that an expression reads, in order of first use."""
    if isinstance(expression, Operation):
        return expression.columns
    return (expression.column,) if isinstance(expression, Name) else ()


def spelling(expression: Expression, context: int = 0) -> str:
    """The text that names a term, spaced and bracketed as formulaic does it."""
    if isinstance(expression, Name):
        return f"`{expression.column}`" if expression.backticked else expression.column
    if isinstance(expression, Constant):
        return repr(expression.value)
    operator, (first, *rest) = expression.operator, expression.operands
    if operator in FUNCTIONS:
        return f"{operator}({spelling(first)})"
    if not rest:
        binding = NEGATION if operator == "not" else SIGN
        text = ("not " if operator == "not" else operator) + spelling(first, binding)
    elif operator == "in":
        binding = COMPARISON
        text = f"{spelling(first, binding + 1)} in [{', '.join(map(spelling, rest))}]"
    else:
        binding = PYTHON_BINDING[operator]
        left, right = (binding + 1, binding) if operator == "**" else (binding, binding + 1)
        text = f"{spelling(first, left)} {operator} {spelling(rest[0], right)}"
    return f"({text})" if binding < context else text
