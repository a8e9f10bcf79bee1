"""Gaussian differential privacy (GDP). A cost is a μ², and costs add exactly, as fractions."""

from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from math import exp, expm1, inf, log, nextafter, sqrt

from scipy.special import log_ndtr

# Far more than the error in evaluating the curve, and than the 1e-136 a coordinate by which a
# discrete Gaussian differs from a post-processed continuous one.
SAFETY = 1e-7
# A discrete Gaussian of variance v + 16 is a continuous one of variance v, then a random rounding.
ROUNDING_VARIANCE = 16


def log_delta(mu: float, epsilon: float) -> float:
    """The log of the least δ for which μ-GDP implies (ε, δ)-DP (Balle and Wang's curve)."""
    first = float(log_ndtr(mu / 2 - epsilon / mu))
    second = epsilon + float(log_ndtr(-mu / 2 - epsilon / mu))
    return first + log(-expm1(second - first)) if second < first else -inf


@lru_cache(maxsize=256)
def cost_of(epsilon: float, delta: float) -> Fraction:
    """The largest μ² that is (ε, δ)-DP, rounded down.

    >>> round(float(cost_of(1.0, 1e-6)) ** -0.5, 3)
    4.225
    """
    mu, _ = _boundary(lambda mu: log_delta(mu, epsilon) <= log(delta))
    return Fraction(mu * (1 - SAFETY)) ** 2


def epsilon_of(cost: Fraction | float, delta: float) -> float:
    """The least ε that a cost of μ² meets at this δ, rounded up."""
    if cost <= 0:
        return 0.0
    _, epsilon = _boundary(lambda epsilon: log_delta(sqrt(cost), epsilon) > log(delta))
    return epsilon * (1 + SAFETY / 10)


def noise_scale(squared_sensitivity: Fraction | int, cost: Fraction) -> float:
    """The discrete Gaussian's σ that buys an integer sum at this cost, rounded up."""
    variance = squared_sensitivity / cost + ROUNDING_VARIANCE
    scale = sqrt(variance)
    while Fraction(scale) ** 2 < variance:
        scale = nextafter(scale, inf)
    return scale


def _boundary(holds: Callable[[float], bool]) -> tuple[float, float]:
    """Close values between which a condition, true of small positive numbers, turns false."""
    low, high = log(1e-12), log(1e12)
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(exp(middle)) else (low, middle)
    return exp(low), exp(high)
