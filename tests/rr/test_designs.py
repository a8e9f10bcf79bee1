import math
from decimal import Decimal
from fractions import Fraction as F
from itertools import product

import mpmath
import numpy as np
import pytest

from noisefit import NoisefitError, rr


@pytest.mark.parametrize(
    ("design", "trait", "other", "factor"),
    [
        (rr.coin(), "3/4", "1/4", 3),
        (rr.forced("1/6", "1/12"), "11/12", "1/6", 10),
        (rr.warner(0.7), "7/10", "3/10", F(7, 3)),
        (rr.crosswise(0.25), "1/4", "3/4", 3),
        (rr.triangular(0.25), 1, "1/4", math.inf),
        (rr.unrelated(0.6, 0.25), "7/10", "1/10", 7),
        (rr.direct(), 1, 0, math.inf),
        (rr.Design(5 / 6, np.float64(1 / 6)), "5/6", "1/6", 5),
        (rr.Design("75 %", Decimal("0.25")), "3/4", "1/4", 3),
        (rr.Design(0.1971293, np.float32(0.5)), "0.1971293", "1/2", F("0.5") / F("0.1971293")),
        (rr.from_epsilon(math.log(2)), "2/3", "1/3", 2),
        (rr.warner("1/2"), "1/2", "1/2", 1),
    ],
)
def test_each_design_has_its_exact_probabilities(design, trait, other, factor):
    assert (design.yes_if_trait, design.yes_if_not) == (F(trait), F(other))
    assert design.odds_factor == factor


@pytest.mark.parametrize("bad", [-0.1, 1.5, math.nan, math.inf, "1/0", "x", None, "1e999999999"])
def test_a_bad_probability_is_refused(bad):
    with pytest.raises(NoisefitError, match="yes_if_trait"):
        rr.Design(bad, 0)


@pytest.mark.parametrize("epsilon", ["0.001", "0.5", "1", "7", "40", "10000"])
def test_a_design_from_epsilon_is_never_less_private(epsilon):
    for design in (rr.from_epsilon(epsilon), rr.categories(5, epsilon=epsilon)):
        with mpmath.workdps(60):
            factor = design.odds_factor
            found = mpmath.log(factor.numerator) - mpmath.log(factor.denominator)
            assert 0 <= mpmath.mpf(epsilon) - found < 1e-10
        assert design.epsilon == pytest.approx(float(epsilon))
        assert design.channel.odds_factor == factor


@pytest.mark.parametrize("epsilon", [0, -1, math.inf, math.nan])
def test_a_meaningless_epsilon_is_refused(epsilon):
    with pytest.raises(NoisefitError, match="epsilon"):
        rr.from_epsilon(epsilon)


@pytest.mark.parametrize("share", [F(0), F(1, 10), F(1, 2), F(1)])
def test_both_variance_models_match_their_closed_forms(share):
    assert rr.coin().variance(share, 20) == (F(3, 4) + share - share**2) / 20
    assert rr.coin().variance(share, 20, "fixed") == F(3, 4 * 20)


def test_the_two_thirds_law_trades_precision_for_privacy():
    design, grid = rr.warner("2/3"), [F(k, 10) for k in range(11)]
    assert [design.unbiased(q) for q in grid] == [3 * q - 1 for q in grid]
    assert design.odds_factor == 2
    assert max(design.variance(share, 7) for share in grid) == F(9, 4 * 7)


@pytest.mark.parametrize("no_factor", [3, 9, math.inf])
def test_no_design_within_the_limits_beats_the_most_precise(no_factor):
    best = rr.most_precise(3, no_factor)
    assert (best.channel.factor(1), best.channel.factor(0)) == (3, no_factor)
    for a, b in product([F(k, 24) for k in range(1, 25)], repeat=2):
        rival = rr.Design(a, b)
        if a > b and a <= 3 * b and rival.channel.factor(0) <= no_factor:
            assert all(rival.variance(t) >= best.variance(t) for t in (0.02, 0.5, 0.98))


@pytest.mark.parametrize("design", [rr.from_epsilon(1), rr.crosswise(0.159), rr.triangular(0.3)])
def test_rounding_for_dice_never_reveals_more(design):
    rounded = design.rounded()
    assert all(rounded.channel.factor(m) <= design.channel.factor(m) for m in (0, 1))
    assert (36 * rounded.yes_if_not).denominator == 1
    assert abs(rounded.yes_if_trait - design.yes_if_trait) < F(1, 36)
