"""Linear hypotheses such as "age = 0, 2 * a - b = 1", read without running anything."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from noisefit.arrays import Matrix, Vector
from noisefit.errors import NoisefitError, check_choice, quoted, suggestion
from noisefit.plan import limits

Hypothesis = str | Sequence[str] | Mapping[str, float] | ArrayLike | tuple[ArrayLike, ArrayLike]
NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"


@dataclass(frozen=True)
class Constraints:
    """The hypothesis `contrasts @ parameters == null`."""

    contrasts: Matrix
    null: Vector

    def check_consistent(self) -> None:
        """Refuse parts that can't all hold, which a joint test would silently average."""
        sizes = np.abs(self.contrasts).max(axis=1)
        contrasts, null = self.contrasts / sizes[:, None], self.null / sizes
        nearest = contrasts @ np.linalg.lstsq(contrasts, null)[0]
        if np.abs(nearest - null).max() > 1e-8 * np.abs(null).max():
            raise NoisefitError("The parts of this hypothesis contradict each other.")


def constraints(hypothesis: Hypothesis, terms: Sequence[str]) -> Constraints:
    """Read text, a list of texts, {term: value}, a contrast matrix, or (matrix, values)."""
    if isinstance(hypothesis, list | tuple) and all(isinstance(h, str) for h in hypothesis):
        hypothesis = ", ".join(map(str, hypothesis))
    if isinstance(hypothesis, Mapping):
        for term in hypothesis:
            check_choice("term", term, terms)
        picked = np.eye(len(terms))[[terms.index(term) for term in hypothesis]]
        hypothesis = (picked, list(hypothesis.values()))
    if isinstance(hypothesis, str):
        with np.errstate(all="ignore"):
            rows = _Reader(hypothesis, terms).equations()
        found = Constraints(rows[:, :-1], -rows[:, -1])
    else:
        found = _from_arrays(hypothesis, len(terms))
    if not (np.abs(np.column_stack([found.contrasts, found.null])) < limits.LARGEST_VALUE).all():
        raise NoisefitError("A hypothesis must use finite numbers.")
    if not found.contrasts.size or not found.contrasts.any(axis=1).all():
        raise NoisefitError('Each part of a hypothesis must name a term, as in "age = 0".')
    return found


def _from_arrays(hypothesis: object, width: int) -> Constraints:
    try:
        match hypothesis:
            case tuple([matrix, values]) if np.ndim(matrix):
                pass
            case _:
                matrix, values = hypothesis, 0.0
        contrasts = np.atleast_2d(np.asarray(matrix, dtype=float))
        null = np.broadcast_to(np.asarray(values, dtype=float).ravel(), len(contrasts))
    except (TypeError, ValueError):
        raise NoisefitError('A hypothesis is text such as "age = 0", or a matrix.') from None
    if contrasts.shape[1:] != (width,):
        raise NoisefitError(f"A contrast matrix needs one column for each of the {width} terms.")
    return Constraints(contrasts, null)


class _Reader:
    """Each expression is a vector: a coefficient for every term, then a constant."""

    def __init__(self, text: str, terms: Sequence[str]) -> None:
        limits.check_limit(len(text), limits.FORMULA_LENGTH, "characters in the hypothesis")
        self.text, self.terms, self.at = text, terms, 0
        self.longest_first = sorted(terms, key=len, reverse=True)

    def equations(self) -> Matrix:
        rows = []
        while True:
            sides = [self._sum(0)]
            while self._take("==?"):
                sides.append(self._sum(0))
            rows += [left - right for left, right in pairwise(sides)] or sides
            if not self._take(","):
                break
        if self.text[self.at :].strip():
            raise self._unreadable()
        return np.array(rows)

    def _sum(self, depth: int) -> Vector:
        total = self._product(depth)
        while sign := self._take("[+-]"):
            total = total + self._product(depth) * (1 if sign == "+" else -1)
        return total

    def _product(self, depth: int) -> Vector:
        left = self._atom(depth)
        while operator := self._take("[*/]"):
            right = self._atom(depth)
            if operator == "*" and not left[:-1].any():
                left, right = right, left
            if right[:-1].any():
                raise NoisefitError(
                    f"The hypothesis {quoted(self.text)} is not linear in the terms."
                )
            left = left * right[-1] if operator == "*" else left / right[-1]
        return left

    def _atom(self, depth: int) -> Vector:
        limits.check_limit(depth, limits.FORMULA_DEPTH, "levels of nesting")
        value = np.zeros(len(self.terms) + 1)
        if (term := self._term()) is not None:
            value[self.terms.index(term)] = 1
        elif number := self._take(NUMBER):
            value[-1] = float(number)
        elif sign := self._take("[+-]"):
            value = self._atom(depth + 1) * (1 if sign == "+" else -1)
        elif self._take(r"\("):
            value = self._sum(depth + 1)
            if not self._take(r"\)"):
                raise self._unreadable()
        else:
            raise self._unreadable()
        return value

    def _term(self) -> str | None:
        """The longest term that comes next, however it is spaced, bare or in backticks."""
        rest = self.text[self.at :].lstrip()
        for term in self.longest_first:
            spaced = r"\s*".join(map(re.escape, "".join(term.split())))
            starts_alike = rest.lstrip("`")[:1] == term.strip()[:1]
            if spaced and starts_alike and self._take(rf"`{spaced}`|{spaced}(?![\w.\[:])"):
                return term
        return None

    def _take(self, pattern: str) -> str:
        match = re.compile(rf"\s*({pattern})").match(self.text, self.at)
        if match is None:
            return ""
        self.at = match.end()
        return match[1]

    def _unreadable(self) -> NoisefitError:
        word = re.split("[=,]", self.text[self.at :])[0].strip()
        if not word:
            return NoisefitError(f'The hypothesis {quoted(self.text)} is incomplete. Try "a = 0".')
        return NoisefitError(f"{quoted(word)} is not a term. {suggestion(word, self.terms)}")
