"""Real surveys, against values computed with other tools."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from noisefit import rr

FORCED = rr.forced("1/6", "1/6")
DETECTOR = rr.lie_detector({1: "10/12", 2: "2/12"})


@pytest.fixture
def survey(shared):
    return lambda name: pd.read_csv(shared / "data" / "rr" / f"{name}.csv")


def near(value, places=6):
    return pytest.approx(value, abs=0.6 * 10**-places)


def test_nigeria_prevalence(survey):
    fit = rr.prevalence(survey("nigeria").answer, FORCED)
    found = [fit.nobs, fit.estimate[0], fit.bse.iloc[0], *fit.bounds()[0]]
    assert found == near([2435, 0.261910, 0.014413, 0.233654, 0.290739])


def test_nigeria_regression(survey):
    formula = "answer ~ assets + married + I(age/10) + I((age/10)**2) + education + female"
    fit = rr.logit(formula, survey("nigeria"), FORCED)
    assert [fit.nobs, fit.llf, fit.bse["Intercept"]] == near([2423, -1540.11785, 0.49292], 5)
    expected = [-0.340167, 0.078962, -0.267425, -0.352828, 0.040993, -0.006908, -0.554395]
    assert fit.estimate == near(expected)


def test_minarets_lie_detector(survey):
    table = survey("minarets").query("condition > 0")
    fit = rr.two_groups(table.answer, table.condition, DETECTOR)
    assert fit.estimate == near([0.870695, 0.635806])
    assert fit.bse["prevalence"] == near(0.0411, 4)
    plain = rr.logit("answer ~ 1", table, DETECTOR, groups="condition")
    assert expit(plain.estimate) == near([0.870695, 0.635806])


@pytest.mark.parametrize(
    ("terms", "llf"), [("left_right", -822.76858), ("age + left_right", -822.08379)]
)
def test_minarets_regression_reaches_the_global_maximum(survey, terms, llf):
    table = survey("minarets").query("condition > 0")
    assert rr.logit(f"answer ~ {terms}", table, DETECTOR, groups="condition").llf == near(llf, 5)


def test_plagiarism_crosswise(survey):
    table = survey("plagiarism").query("design == 'Crosswise'")
    fit = rr.prevalence(table.answer, rr.crosswise("1/4"), by=table.item)
    assert fit.estimate[:2] == near([0.222581, 0.016129])


def test_the_forced_dice_group_has_no_finite_estimate(survey):
    table = survey("mturk_dice")
    fit = rr.logit("answer ~ design", table, rr.per_row(table.p_yes_trait, table.p_yes_no_trait))
    assert fit.bse.index[np.isinf(fit.bse)].tolist() == ["design[T.Forced]"]
    low, high = fit.conf_int(method="likelihood-ratio").loc["design[T.Forced]"]
    assert low == -np.inf < high < 0


def test_infidelity_weighted_prevalence(survey):
    table = survey("infidelity_strat_cluster")
    design = {"weights": table.weight, "strata": table.stratum, "clusters": table.cluster}
    assert rr.prevalence(table.answer, rr.Design(0.8, 0.2), **design).estimate[0] == near(0.402210)
