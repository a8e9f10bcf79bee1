import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import binom

from noisefit import NoisefitError, rr

CASES = [
    (rr.coin(), 0.2, 0, "greater"),
    (rr.coin(), 0.5, 0.2, "two-sided"),
    (rr.crosswise("1/4"), 0.3, 0.1, "greater"),
    (rr.forced("1/6", "1/12"), 0.1, 0.3, "less"),
    (rr.triangular("1/4"), 0.8, 1, "two-sided"),
    (rr.direct(), 0.02, 0, "greater"),
]


def listed_power(design, n, prevalence, null, alternative, alpha=0.05):
    counts, null_rate = np.arange(n + 1), float(design.yes_rate(null))
    tails = [binom.sf(counts - 1, n, null_rate), binom.cdf(counts, n, null_rate)]
    up, down = tails if design.slope > 0 else tails[::-1]
    pvalues = {"greater": up, "less": down, "two-sided": 2 * np.minimum(up, down)}[alternative]
    return binom.pmf(counts, n, float(design.yes_rate(prevalence))) @ (pvalues <= alpha)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("n", "alpha"), [(1, 0.05), (13, 0.3), (500, 0.05), (4001, 1e-6)])
def test_power_is_the_sum_over_rejected_counts(case, n, alpha):
    expected = listed_power(case[0], n, *case[1:], alpha)
    assert rr.power(case[0], n, *case[1:], alpha) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("goal", [0.5, 0.8, 0.99])
def test_power_stays_high_from_the_sample_size_on(case, goal):
    design, *test = case
    n = rr.sample_size(design, goal, *test)
    assert listed_power(design, n - 1, *test) < goal
    assert min(listed_power(design, size, *test) for size in range(n, n + 100)) >= goal


def test_the_normal_approximation_would_miss_the_promised_power():
    test = {"prevalence": 0.1, "null": 0, "alternative": "greater"}
    assert rr.power(rr.coin(), n=469, **test) == pytest.approx(0.765, abs=5e-4)
    assert rr.sample_size(rr.coin(), power=0.8, **test) == 522


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ({"prevalence": 0}, "differ from"),
        ({"prevalence": 0.1, "alternative": "less"}, "be below"),
        ({"prevalence": 1e-7}, "more than about"),
        ({"prevalence": 0.1, "power": 80}, "between 0 and 1"),
    ],
)
def test_an_impossible_plan_is_refused(test, message):
    with pytest.raises(NoisefitError, match=message):
        rr.sample_size(rr.coin(), **test)


def test_the_price_of_the_coin():
    cost = rr.price(rr.coin(), 2000, 0.189)
    assert (round(cost.standard_error, 3), round(cost.direct_standard_error, 3)) == (0.021, 0.009)
    variances = [rr.coin().variance(0.189, cost.matching_n - fewer) for fewer in (0, 1)]
    assert variances[0] <= cost.direct_standard_error**2 < variances[1]
    counts = np.arange(2001)
    chances = binom.pmf(counts, 2000, 0.189 * (1 - cost.break_even_lying))
    assert chances @ (counts / 2000 - 0.189) ** 2 == pytest.approx(cost.standard_error**2)


def test_a_small_survey_of_a_rare_trait_never_breaks_even():
    assert rr.price(rr.coin(), 50, 0.01).break_even_lying is None


def test_plots_mark_the_figures_that_the_functions_give():
    def marked(plot, *arguments):
        ax = plot(rr.coin(), *arguments, ax=Figure().add_subplot())
        return next(line for line in ax.lines if line.get_marker() == "o").get_xydata()[0].tolist()

    cost = rr.price(rr.coin(), 500, 0.2)
    assert marked(rr.plot_power, 500, 0.2) == [500, rr.power(rr.coin(), 500, 0.2)]
    assert marked(rr.plot_tradeoff, 500, 0.2) == [3, cost.standard_error]
    assert marked(rr.plot_lying, 500, 0.2) == [cost.break_even_lying, cost.standard_error]
    after_yes = rr.plot_posterior(rr.coin(), Figure().add_subplot()).lines[1]
    assert np.interp(0.1, *after_yes.get_data()) == pytest.approx(0.25)
