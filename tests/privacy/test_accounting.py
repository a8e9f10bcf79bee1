from fractions import Fraction
from itertools import product

import mpmath as mp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from noisefit.privacy.accounting import ROUNDING_VARIANCE, cost_of, epsilon_of, noise_scale

EPSILONS = (1e-4, 1e-3, 0.1, 1.0, 8.0, 500.0, 1e4, 1e7)
DELTAS = (1e-300, 1e-30, 1e-12, 1e-6, 0.1, 0.999999)


def exact_delta(cost, epsilon):
    """Balle and Wang's curve, to 80 digits."""
    with mp.workdps(80):
        mu, epsilon = mp.sqrt(mp.mpf(cost.numerator) / cost.denominator), mp.mpf(epsilon)
        return mp.ncdf(mu / 2 - epsilon / mu) - mp.exp(epsilon) * mp.ncdf(-mu / 2 - epsilon / mu)


@pytest.mark.parametrize(("epsilon", "delta"), list(product(EPSILONS, DELTAS)))
def test_the_budget_meets_epsilon_and_delta_and_wastes_under_a_millionth(epsilon, delta):
    cost = cost_of(epsilon, delta)
    assert exact_delta(cost, epsilon) <= delta < exact_delta(cost * Fraction("1.000001"), epsilon)


@given(st.floats(-4, 7), st.floats(-300, -0.01))
def test_any_budget_leaves_room_for_the_discrete_gaussians_slack(log_epsilon, log_delta):
    epsilon, delta = 10**log_epsilon, 10**log_delta
    assert exact_delta(cost_of(epsilon, delta), epsilon * (1 - 1e-12)) <= delta * (1 - 1e-12)


@given(st.floats(-3, 4), st.floats(-30, -2))
def test_the_epsilon_reported_for_a_cost_is_rounded_up(log_epsilon, log_delta):
    epsilon, delta = 10**log_epsilon, 10**log_delta
    cost = cost_of(epsilon, delta)
    found = epsilon_of(cost, delta)
    assert exact_delta(cost, found) <= delta < exact_delta(cost, found * (1 - 1e-7))


@pytest.mark.parametrize(("epsilon", "delta"), [(0.1, 1e-9), (1.0, 1e-6), (10.0, 1e-5)])
def test_the_noise_multiplier_equals_dp_accountings(epsilon, delta):
    from dp_accounting import get_sigma_gaussian

    expected = get_sigma_gaussian(epsilon, delta)
    assert float(cost_of(epsilon, delta)) ** -0.5 == pytest.approx(expected, rel=1e-6)


def test_costs_add_as_dp_accounting_composes_discrete_gaussians():
    from dp_accounting.pld.privacy_loss_distribution import from_discrete_gaussian_mechanism

    budget, sensitivity, delta = cost_of(1.0, 1e-6), 64, 1e-6
    losses = [
        from_discrete_gaussian_mechanism(noise_scale(sensitivity**2, budget * share), sensitivity)
        for share in (Fraction(1, 10), Fraction(3, 10), Fraction(6, 10))
    ]
    together = losses[0].compose(losses[1]).compose(losses[2])
    # Its grid of losses rounds each of the three up by as much as 1e-4.
    assert 0.999 < together.get_epsilon_for_delta(delta) < 1 + 3e-4


@given(st.integers(1, 2**74), st.fractions(Fraction(1, 10**12), 10**7))
def test_the_noise_scale_is_rounded_up(squared_sensitivity, cost):
    continuous = Fraction(noise_scale(squared_sensitivity, cost)) ** 2 - ROUNDING_VARIANCE
    assert squared_sensitivity / continuous <= cost


@pytest.mark.parametrize(("variance", "point"), [(17, 0), (17, 9), (40, 3), (40, 60)])
def test_a_discrete_gaussian_is_a_rounded_continuous_one_within_1e_136(variance, point):
    """The step in docs/privacy.md, by quadrature and with no use of Poisson summation."""
    with mp.workdps(160):
        rounding, continuous = ROUNDING_VARIANCE, variance - ROUNDING_VARIANCE

        def bell(distance, variance):
            return mp.exp(-(mp.mpf(distance) ** 2) / (2 * variance))

        def mass(centre, variance):
            return mp.fsum(bell(k - centre, variance) for k in range(-200, 201))

        # The trapezoid rule on a smooth bell is exact to far more digits than are compared.
        steps = 8
        masses = [mass(mp.mpf(at) / steps, rounding) for at in range(steps)]
        rounded = mp.fsum(
            bell(mp.mpf(at) / steps, continuous)
            * bell(point - mp.mpf(at) / steps, rounding)
            / masses[at % steps]
            for at in range(-200 * steps, 200 * steps)
        ) / (steps * mp.sqrt(2 * mp.pi * continuous))
        discrete = bell(point, variance) / mass(0, variance)
        assert abs(rounded / discrete - 1) < mp.mpf("1e-136")
