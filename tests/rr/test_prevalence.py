import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import binom, binomtest

from noisefit import NoisefitError, rr

COIN, THIRDS = rr.coin(), rr.warner("2/3")


def said(yeses, n):
    return np.arange(n) < yeses


def holds(bounds, truth):
    return (bounds[..., 0] <= truth + 1e-12) & (truth - 1e-12 <= bounds[..., 1])


def test_the_coin_survey_of_two_thousand():
    fit = rr.prevalence(said(689, 2000), COIN)
    assert fit.params["prevalence"] == pytest.approx(0.189)
    assert fit.conf_int(method="wald").round(3).loc["prevalence"].tolist() == [0.147, 0.231]
    assert round(fit.bse["prevalence"], 3) == 0.021
    assert "honest answers: 0.008754" in fit.summary()


@pytest.mark.parametrize("design", [COIN, rr.crosswise(0.2), rr.direct()])
def test_the_interval_and_test_are_the_exact_binomial_ones(design):
    fit, slope = rr.prevalence(said(210, 500), design), float(design.slope)
    exact = binomtest(210, 500).proportion_ci(0.9)
    mapped = sorted((np.array(exact) - float(design.yes_if_not)) / slope)
    assert fit.bounds(alpha=0.1)[0] == pytest.approx(mapped)
    rate = float(design.yes_rate(0.45))
    tail = min(binom.cdf(210, 500, rate), binom.sf(209, 500, rate))
    assert fit.t_test("prevalence = 0.45").pvalue == pytest.approx(2 * tail)


@pytest.mark.parametrize("design", [COIN, rr.crosswise(0.3), rr.triangular(0.2), rr.direct()])
@pytest.mark.parametrize("n", [1, 7, 40, 150])
def test_exact_coverage_is_at_least_95_percent_and_no_interval_collapses(design, n):
    fits = [rr.prevalence(said(k, n), design) for k in range(n + 1)]
    bounds = np.array([fit.bounds()[0] for fit in fits])
    for truth in np.linspace(0, 1, 51):
        chances = binom.pmf(range(n + 1), n, float(design.yes_rate(truth)))
        assert chances @ holds(bounds, truth) >= 0.95
    for ends in (bounds, np.array([fit.bounds(method="wald")[0] for fit in fits])):
        assert ((ends >= 0) & (ends <= 1)).all()
        assert np.diff(ends).min() > 0.5 / n


def test_an_estimate_past_the_boundary_keeps_its_uncertainty():
    fit = rr.prevalence(said(22, 100), COIN)
    assert (fit.params["prevalence"], fit.bounded["prevalence"]) == (pytest.approx(-0.06), 0)
    assert fit.bse["prevalence"] == pytest.approx(np.sqrt(3 / 400))
    assert fit.bounds()[0] == pytest.approx([0, 2 * binomtest(22, 100).proportion_ci().high - 0.5])
    assert "Bounded estimate (biased): 0.000" in fit.summary()
    assert fit.pvalues["prevalence"] == 1


def test_the_bounded_estimate_is_biased_and_the_other_is_not():
    fits = [rr.prevalence([answer], COIN) for answer in (0, 1)]
    assert np.dot([3 / 4, 1 / 4], [fit.params["prevalence"] for fit in fits]) == 0
    assert np.dot([3 / 4, 1 / 4], [fit.bounded["prevalence"] for fit in fits]) == 1 / 4


def test_a_fixed_group_has_less_variance_and_still_covers():
    fits = [rr.prevalence(said(k, 60), COIN, population="fixed") for k in range(61)]
    assert [fit.covariance[0, 0] for fit in fits] == pytest.approx([3 / (4 * 60)] * 61)
    bounds = np.array([fit.bounds()[0] for fit in fits])
    # Where the normal law holds: the fixed group's error, plus half a count on each side.
    assert np.ptp(bounds[30]) == pytest.approx(2 * 1.96 * (3 / 240) ** 0.5 + 2 / 60, rel=0.02)
    for k in range(61):
        chances = np.convolve(
            binom.pmf(range(k + 1), k, 0.75), binom.pmf(range(61 - k), 60 - k, 0.25)
        )
        assert chances @ holds(bounds, k / 60) >= 0.95


@pytest.mark.parametrize("design", [rr.warner("1/2"), [COIN, rr.Design(0.3, 0.3)]])
def test_a_design_without_information_is_refused(design):
    with pytest.raises(NoisefitError, match="carries no information"):
        rr.prevalence([0, 1], design)


def test_two_laws_are_pooled_by_the_minimax_weights():
    weights = rr.pooling_weights([COIN, THIRDS])
    assert weights == pytest.approx([9 / 13, 4 / 13])
    assert rr.prevalence([1, 0], [COIN, THIRDS]).params["prevalence"] == pytest.approx(19 / 26)
    assert rr.prevalence([0, 1], [COIN, THIRDS]).params["prevalence"] == pytest.approx(7 / 26)
    variances = np.array([[d.variance(k / 10) for d in (COIN, THIRDS)] for k in range(11)], float)
    assert max(variances @ weights**2) == pytest.approx(9 / 13)
    assert max(variances @ np.array([3 / 5, 2 / 5]) ** 2) == pytest.approx(18 / 25)


def test_the_weights_are_minimax_for_lopsided_designs_too():
    designs = [rr.triangular(0.5), rr.forced(0.05, 0.3)]
    variances = np.array([[d.variance(k / 500) for d in designs] for k in range(501)], float)
    best = minimize_scalar(lambda w: max(variances @ [w**2, (1 - w) ** 2]), bounds=(0, 1))
    assert rr.pooling_weights(designs)[0] == pytest.approx(best.x, abs=2e-3)


def test_pooled_intervals_cover():
    designs = [rr.direct()] * 8 + [rr.crosswise("1/4")] * 25
    rows = [[np.append(said(j, 8), said(k, 25)) for k in range(26)] for j in range(9)]
    bounds = np.array([[rr.prevalence(a, designs).bounds()[0] for a in row] for row in rows])
    for truth in np.linspace(0, 1, 41):
        second = binom.pmf(range(26), 25, 0.75 - truth / 2)
        assert binom.pmf(range(9), 8, truth) @ holds(bounds, truth) @ second >= 0.95


def test_groups_are_estimated_apart_and_compared_with_the_first():
    answers, by = np.append(said(90, 200), said(100, 300)), [10] * 200 + [9] * 300
    fit, parts = rr.prevalence(answers, COIN, by=by), [said(100, 300), said(90, 200)]
    nine, ten = (rr.prevalence(part, COIN) for part in parts)
    assert fit.terms == ("prevalence[9]", "prevalence[10]", "difference[10 - 9]")
    assert fit.bounds()[:2] == pytest.approx(np.vstack([nine.bounds(), ten.bounds()]))
    assert fit.estimate[2] == pytest.approx(0.4 - 1 / 6)
    assert fit.bse.iloc[2] == pytest.approx(np.hypot(nine.bse.iloc[0], ten.bse.iloc[0]))
    assert fit.bounds()[2] == pytest.approx(fit.bounds(method="wald")[2], abs=0.01)
    assert fit.t_test("prevalence[10] = prevalence[9]").sd[0] == pytest.approx(fit.bse.iloc[2])


@pytest.mark.parametrize(
    "column",
    [
        [True, False, None, True],
        (answer for answer in (1, 0, np.nan, 1.0)),
        [" Yes", "no", "", "Y"],
        ["Oui", "NÃO", "NA", "1.0"],
        np.ma.array([1, 0, 7, 1], mask=[0, 0, 1, 0]),
        pd.Series([1, 0, pd.NA, 1], index=[9, 8, 7, 6], dtype="Int8"),
        pd.Series([True, False, None, True], dtype="bool[pyarrow]"),
        pd.Series(["yes", "no", None, "yes"], dtype="category"),
        pl.Series([True, False, None, True]),
        pa.chunked_array([[1, 0], [None, 1]]),
        rr.Coding(yes=2, no=1, missing=-99).read([2, 1, -99, 2]),
    ],
)
def test_answers_may_be_held_in_any_way(column):
    fit = rr.prevalence(column, rr.direct())
    assert (fit.params["prevalence"], fit.nobs, fit.skipped) == (pytest.approx(2 / 3), 3, 1)


@pytest.mark.parametrize(
    ("answers", "options", "message"),
    [
        ([1, 2, 2], {}, "coded 1 and 2"),
        ([1, 0, 0.5], {}, "row 3"),
        ([None], {}, "no answers"),
        ([], {}, "no answers"),
        ([[1, 0]], {}, "single column"),
        ([1, 0], {"by": [1]}, "1 entries"),
        ([1, 0], {"weights": [1, -1]}, "row 2"),
        ([1, 0], {"strata": [1, None]}, "row 2"),
        (pd.Series([1, 0]), {"by": pd.Series(["a", "b"], [1, 0])}, "another order"),
    ],
)
def test_mistakes_are_named(answers, options, message):
    with pytest.raises(NoisefitError, match=message):
        rr.prevalence(answers, COIN, **options)


def test_crosswise_answers_are_read_as_printed_and_a_swap_is_noticed():
    design = rr.crosswise("1/4")
    fit = rr.prevalence(["Same"] * 65 + ["Different"] * 35, design)
    assert fit.params["prevalence"] == pytest.approx(0.2)
    assert "swapped" in rr.prevalence(said(900, 1000), rr.forced("1/12", "1/4")).summary()
