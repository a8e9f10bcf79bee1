"""Numbers as exact fractions, from the ways people write them and back."""

import math
import re
from decimal import ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from numbers import Integral, Rational, Real

from noisefit.errors import NoisefitError, quoted

Number = Fraction | float | str | Decimal
Factor = Fraction | float  # a float only for math.inf

# Digits and exponents are bounded, as Fraction("1e999999999") would fill the memory.
SPELLING = re.compile(
    r"[-+]?(\d{1,400}/\d{1,400}|(\d{1,400}\.?\d{0,400}|\.\d{1,400})(e[-+]?\d{1,3})?)"
)
SIMPLE_DENOMINATOR = 100_000  # the float 5/6 means 5/6; no short decimal is this near a wrong one
EPSILONS = (1e-6, 10_000)
FACTOR_DIGITS = 12
LONGEST_FRACTION = 10**7  # terms above this are easier to read as decimals


def fraction(value: object, what: str) -> Fraction:
    """A number given as a Fraction, a float, or text such as "3/4", "0.75" or "75%"."""
    if isinstance(value, Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    if isinstance(value, Real) and math.isfinite(value):
        simple = Fraction(float(value)).limit_denominator(SIMPLE_DENOMINATOR)
        if float(simple) == value:
            return simple
    text = re.sub(r" ?([/%]) ?", r"\1", str(value).strip().lower())
    digits = text.removesuffix("%")
    if not SPELLING.fullmatch(digits) or re.search("/0+$", digits):
        raise NoisefitError(f"{what} must be a number such as 3/4 or 0.75; it is {quoted(value)}.")
    return Fraction(digits) / (1 if digits == text else 100)


def probability(value: object, what: str) -> Fraction:
    chance = fraction(value, what)
    if not 0 <= chance <= 1:
        raise NoisefitError(f"{what} must lie between 0 and 1; it is {spelt(chance)}.")
    return chance


def whole(value: object, what: str, most: int) -> int:
    """A count from 1 to `most`."""
    count = int(value) if isinstance(value, Integral) else fraction(value, what)
    if count != int(count) or not 1 <= count <= most:
        raise NoisefitError(
            f"{what} must be a whole number from 1 to {most:,}; it is {spelt(Fraction(count))}."
        )
    return int(count)


def quotient(above: Fraction, below: Fraction) -> Factor:
    return above / below if below else math.inf


def epsilon_of(factor: Factor) -> float:
    """The logarithm of an odds factor, which may be far too large for a float."""
    if isinstance(factor, float):
        return math.inf
    if factor < 2:
        return math.log1p(factor - 1)
    if factor < 2**1000:
        return math.log(factor)
    return math.log(factor.numerator) - math.log(factor.denominator)


def factor_of(epsilon: object) -> Fraction:
    """A rational odds factor just below e^ε, so that a design is never less private than asked."""
    asked = fraction(epsilon, "epsilon")
    if not EPSILONS[0] <= asked <= EPSILONS[1]:
        raise NoisefitError(
            f"epsilon must lie between {EPSILONS[0]:g} and {EPSILONS[1]:,}; it is {spelt(asked)}."
        )
    wide = Context(prec=50)
    exponential = wide.exp(wide.divide(asked.numerator, asked.denominator))
    simple = Fraction(exponential).limit_denominator(1000)
    if exponential < 1e6 and epsilon_of(simple) == float(asked):  # log(3) means 3
        return simple
    return 1 + Fraction(Context(FACTOR_DIGITS, ROUND_FLOOR).subtract(exponential, 1))


def spelt(value: Factor) -> str:
    """A fraction as such where it is short, and otherwise as a decimal of any magnitude."""
    if isinstance(value, float):
        return "unbounded"
    if max(abs(value.numerator), value.denominator) < LONGEST_FRACTION:
        return str(value)
    if 1e-300 < abs(value) < 1e300:
        return f"{float(value):.6g}"
    power, digits = divmod(math.log10(abs(value.numerator)) - math.log10(value.denominator), 1)
    return f"{'-' * (value < 0)}{10**digits:.4g}e{power:+.0f}"


def as_float(value: Factor) -> float:
    """Infinite past the largest float."""
    return float(value) if value < 2**1023 else math.inf
