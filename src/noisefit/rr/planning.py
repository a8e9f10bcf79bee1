"""Before the survey: exact power, sample size, and what privacy costs in precision."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, gammaln, ndtri, xlog1py, xlogy

from noisefit.arrays import Vector
from noisefit.errors import NoisefitError, check_choice
from noisefit.inference.intervals import check_alpha
from noisefit.rr.designs import MOST_RESPONDENTS, Design, checked
from noisefit.rr.exact import Number, fraction, probability, whole

ALTERNATIVES = ("two-sided", "greater", "less")
LARGEST_SURVEY = 10**8  # the search is exact, and its time grows with the square root of this
BLOCK = 512  # sizes whose power is computed at once, doubling as the search goes down


@dataclass(frozen=True)
class _Side:
    """The exact test that rejects when the count of one answer is high."""

    null_rate: float
    true_rate: float
    level: float

    def critical(self, n: Vector) -> Vector:
        """The least count whose tail under the null is within the level."""
        rate, z = self.null_rate, -ndtri(self.level)
        guess = n * rate + z * np.sqrt(n * rate * (1 - rate)) + (z**2 - 1) * (1 - 2 * rate) / 6
        count = np.clip(np.ceil(guess + 0.5), 1, n + 1)
        limit = self.level * (1 + 1e-12)  # a tail equal to the level rejects, despite rounding
        while (low := _at_least(count, n, rate) > limit).any():
            count += low
        while (high := _at_least(count - 1, n, rate) <= limit).any():
            count -= high
        return np.asarray(count)

    def power(self, n: Vector) -> Vector:
        return _at_least(self.critical(n), n, self.true_rate)

    def lasting_power(self, n: int) -> float:
        """A floor under the power at this size and at every larger one.

        The most powerful randomised test never loses power as n grows. The exact test falls short
        of it by less than the chance of the likeliest count, which never grows with n.
        """
        size, rate = np.array([float(n)]), self.true_rate
        count = self.critical(size)
        spent, with_next = (_at_least(c, size, self.null_rate) for c in (count, count - 1))
        power, power_next = (_at_least(c, size, rate) for c in (count, count - 1))
        best = power + (self.level - spent) / (with_next - spent) * (power_next - power)
        mode = min(math.floor((n + 1) * rate), n)
        ways = gammaln(n + 1) - gammaln(mode + 1) - gammaln(n - mode + 1)
        likeliest = math.exp(ways + xlogy(mode, rate) + xlog1py(n - mode, -rate))
        # Hoeffding's inequality is the better floor where the power wanted is very near 1.
        slack = n**0.5 * (rate - self.null_rate) - math.sqrt(-math.log(self.level) / 2) - n**-0.5
        return max(float(best[0]) - likeliest, -math.expm1(-2 * max(slack, 0) ** 2))


def _at_least(count: Vector, n: Vector, rate: float) -> Vector:
    inside = np.clip(count, 1, n)
    return np.where(count < 1, 1.0, np.where(count > n, 0.0, betainc(inside, n - inside + 1, rate)))


def _sides(
    design: Design, prevalence: Number, null: Number, alternative: str, alpha: float
) -> list[_Side]:
    check_choice("alternative", alternative, ALTERNATIVES)
    level = float(fraction(alpha, "alpha"))
    check_alpha(level)
    rates = checked(design).yes_rate(probability(null, "null")), design.yes_rate(prevalence)
    rising = [float(rate if design.slope > 0 else 1 - rate) for rate in rates]
    falling = [float(1 - rate if design.slope > 0 else rate) for rate in rates]
    tested = {"greater": [rising], "less": [falling], "two-sided": [rising, falling]}[alternative]
    return [_Side(null_rate, true_rate, level / len(tested)) for null_rate, true_rate in tested]


def power(
    design: Design,
    n: int,
    prevalence: Number,
    null: Number = 0,
    alternative: str = "two-sided",
    alpha: float = 0.05,
) -> float:
    """The chance that the exact binomial test rejects `null` when the truth is `prevalence`.

    The two-sided test has equal tails, as the Clopper–Pearson interval has.

    >>> from noisefit import rr
    >>> round(power(rr.coin(), n=500, prevalence=0.1, alternative="greater"), 3)
    0.796
    """
    size = np.array([float(whole(n, "n", MOST_RESPONDENTS))])
    sides = _sides(design, prevalence, null, alternative, alpha)
    return float(sum(side.power(size)[0] for side in sides))


def sample_size(
    design: Design,
    power: Number = 0.8,
    prevalence: Number | None = None,
    null: Number = 0,
    alternative: str = "two-sided",
    alpha: float = 0.05,
) -> int:
    """The least n from which the exact power stays at or above `power`.

    Exact power is a sawtooth in n, so the first n to reach the goal is not enough.

    >>> from noisefit import rr
    >>> sample_size(rr.coin(), power=0.8, prevalence=0.1, alternative="greater")
    522
    """
    goal = float(probability(power, "power"))
    if not 0 < goal < 1:
        raise NoisefitError("power must lie strictly between 0 and 1, such as 0.8.")
    if prevalence is None:
        raise NoisefitError("Give the prevalence that the survey should be able to detect.")
    sides = _sides(design, prevalence, null, alternative, alpha)
    telling = [side for side in sides if side.true_rate > side.null_rate]
    if not telling:
        relation = {"greater": "be above", "less": "be below"}.get(alternative, "differ from")
        raise NoisefitError(f"No sample is large enough: prevalence must {relation} null.")
    top, block = _first(lambda n: telling[0].lasting_power(n) >= goal), BLOCK
    while top > 1:
        sizes = np.arange(max(top - block, 1), top, dtype=float)
        short = sizes[sum(side.power(sizes) for side in sides) < goal]
        if len(short):
            return int(short[-1]) + 1
        top, block = int(sizes[0]), min(2 * block, 2**16)
    return 1


def _first(enough: Callable[[int], bool]) -> int:
    low, high = 0, 1
    while not enough(high):
        if high >= LARGEST_SURVEY:
            raise NoisefitError(
                f"That needs more than about {LARGEST_SURVEY:,} respondents. Look for a larger "
                "difference, or allow a larger odds factor."
            )
        low, high = high, 2 * high
    return bisect_left(range(high), True, low + 1, key=enough)


@dataclass(frozen=True)
class Price:
    """A randomized-response survey beside a direct one of the same size."""

    standard_error: float
    direct_standard_error: float  # if everyone answered honestly
    matching_n: int  # respondents needed to be as precise as that
    break_even_lying: float | None  # None if the direct survey wins even when all carriers lie


def price(design: Design, n: int, prevalence: Number) -> Price:
    """What privacy costs. Direct questioning has the larger mean squared error once more than
    `break_even_lying` of the people with the trait deny it.

    >>> from noisefit import rr
    >>> cost = price(rr.coin(), n=2000, prevalence=0.189)
    >>> round(cost.standard_error, 3), round(cost.direct_standard_error, 3), cost.matching_n
    (0.021, 0.009, 11787)
    """
    share, size = probability(prevalence, "prevalence"), whole(n, "n", MOST_RESPONDENTS)
    if share in (0, 1):
        raise NoisefitError("prevalence must lie strictly between 0 and 1 to compare surveys.")
    variance, direct = checked(design).variance(share, size), share * (1 - share) / size
    # With a share `lost` of all people wrongly denying, the direct survey's mean squared error
    # is lost² + (θ − lost)(1 − θ + lost)/n. This is where that equals `variance`.
    square, linear, excess = 1 - 1 / size, float(2 * share - 1) / size, float(variance - direct)
    root = linear + math.sqrt(linear**2 + 4 * square * excess)
    lost = 2 * excess / root if root > 0 else (math.inf if excess else 0.0)
    return Price(
        standard_error=math.sqrt(variance),
        direct_standard_error=math.sqrt(direct),
        matching_n=math.ceil(size * variance / direct),
        break_even_lying=float(lost / share) if lost <= share else None,
    )
