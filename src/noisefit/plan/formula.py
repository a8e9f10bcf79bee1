"""The formula grammar: from text to an outcome and a list of terms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial, reduce

from noisefit.errors import NoisefitError, quoted
from noisefit.plan import limits
from noisefit.plan.expression import (
    Constant,
    Expression,
    check_depth,
    column_names,
    read_operand,
    spelling,
)
from noisefit.plan.tokens import Tokens

Term = tuple[Expression, ...]  # factors multiplied together; the intercept has none
Terms = dict[frozenset[Expression], Term]  # in order of appearance; a:b and b:a are one term
INTERCEPT: Terms = {frozenset(): ()}


@dataclass(frozen=True)
class Formula:
    outcome: Expression
    terms: tuple[Term, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that it reads, the outcome's first."""
        factors = [self.outcome, *(factor for term in self.terms for factor in term)]
        return tuple(dict.fromkeys(name for factor in factors for name in column_names(factor)))


@lru_cache(maxsize=256)
def parse_formula(text: str) -> Formula:
    """Read a formula such as "I(income > 50000) ~ age * sex". Terms are sorted by degree."""
    if "~" not in text:
        raise NoisefitError(f'{quoted(text)} needs a "~", as in "income ~ age + sex".')
    tokens = Tokens(text)
    outcome = _factor(tokens, 0)
    if not tokens.take("~"):
        raise tokens.unexpected('"~"', " Put a name with spaces in `backticks`.")
    terms = _sum(tokens, dict(INTERCEPT), 0)
    tokens.finish()
    if not terms:
        raise NoisefitError(f'{quoted(text)} has no terms. For a mean, write "~ 1".')
    return Formula(outcome, tuple(sorted(terms.values(), key=len)))


def _sum(tokens: Tokens, terms: Terms, depth: int) -> Terms:
    check_depth(depth)
    sign = tokens.take("+", "-") or "+"
    while sign:
        if tokens.peek().kind == "number" and tokens.peek().text in ("0", "1"):
            adds = (tokens.advance().text == "1") == (sign == "+")
            operand = INTERCEPT
        else:
            adds, operand = sign == "+", _product(tokens, depth)
        if adds:
            terms = _union(terms, operand)
        else:
            terms = {key: term for key, term in terms.items() if key not in operand}
        sign = tokens.take("+", "-")
    return terms


def _product(tokens: Tokens, depth: int) -> Terms:
    terms, *others = _joined(tokens, "*", partial(_interaction, tokens, depth))
    for other in others:
        terms = _union(terms, other, _crossed(terms, other))
    return terms


def _interaction(tokens: Tokens, depth: int) -> Terms:
    return reduce(_crossed, _joined(tokens, ":", partial(_group, tokens, depth)))


def _joined(tokens: Tokens, operator: str, read: Callable[[], Terms]) -> list[Terms]:
    operands = [read()]
    while tokens.take(operator):
        operands.append(read())
        limits.check_limit(len(operands), limits.FACTORS, "factors in one term")
    return operands


def _group(tokens: Tokens, depth: int) -> Terms:
    if tokens.take("("):
        terms = _sum(tokens, {}, depth + 1)
        tokens.expect(")")
    else:
        factor = _factor(tokens, depth)
        terms = {frozenset([factor]): (factor,)}
    if tokens.operator() in ("**", "/"):
        raise NoisefitError("Put arithmetic inside I(...), as in I(age ** 2) or I(income / 1000).")
    return terms


def _factor(tokens: Tokens, depth: int) -> Expression:
    factor = read_operand(tokens, depth)
    if isinstance(factor, Constant) or not column_names(factor):
        raise NoisefitError(f"{quoted(spelling(factor))} names no column, so it can't be a term.")
    return factor


def _crossed(left: Terms, right: Terms) -> Terms:
    limits.check_limit(len(left) * len(right), limits.TERMS, "terms")
    pairs = [tuple(dict.fromkeys(a + b)) for a in left.values() for b in right.values()]
    limits.check_limit(max(map(len, pairs), default=0), limits.FACTORS, "factors in one term")
    return _union(*({frozenset(term): term} for term in pairs))


def _union(*groups: Terms) -> Terms:
    joined: Terms = {}
    for group in groups:
        for key, term in group.items():
            joined.setdefault(key, term)
    limits.check_limit(len(joined), limits.TERMS, "terms")
    return joined
