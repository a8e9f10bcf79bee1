import numpy as np
import pytest

from noisefit import NoisefitError, rr

CHANCES = np.array([0.8, 0.2])
CASES = [
    (rr.unrelated_unknown, CHANCES * 0.3 + (1 - CHANCES) * 0.6, [0.3, 0.6]),
    (rr.cheater_detection, 0.3 + CHANCES * 0.5, [0.3, 0.2, 0.5]),
    (rr.lie_detector, 0.5 * 0.7 + 0.5 * CHANCES, [0.5, 0.7]),
]
GROUPS = np.repeat([1, 2], 500)


@pytest.mark.parametrize(("make", "rates", "truth"), CASES)
def test_expected_answers_give_back_the_truth(make, rates, truth):
    answers = np.concatenate([np.arange(500) < round(500 * rate) for rate in rates])
    assert rr.two_groups(answers, GROUPS, make(CHANCES)).estimate == pytest.approx(truth)


@pytest.mark.parametrize(("make", "rates", "truth"), CASES)
def test_intervals_cover_and_errors_match_the_spread(make, rates, truth):
    draws = np.random.default_rng(5).random((300, 1000)) < rates[GROUPS - 1]
    fits = [rr.two_groups(answers, GROUPS, make(CHANCES)) for answers in draws]
    bounds = np.array([fit.bounds() for fit in fits])
    assert ((bounds[..., 0] <= truth) & (truth <= bounds[..., 1])).mean(axis=0).min() > 0.93
    spread = np.std([fit.estimate for fit in fits], axis=0)
    assert np.mean([fit.bse for fit in fits], axis=0) == pytest.approx(spread, rel=0.15)


def test_honesty_is_unknown_when_nobody_has_the_trait():
    answers = np.append(np.arange(500) < 410, np.arange(500) < 95)
    fit = rr.two_groups(answers, GROUPS, rr.lie_detector(CHANCES))
    assert fit.conf_int().loc["honesty"].tolist() == [0, 1]
    assert fit.bse["honesty"] == np.inf


def test_equal_chances_and_stray_groups_are_refused():
    with pytest.raises(NoisefitError, match="no information"):
        rr.lie_detector([0.5, "1/2"])
    with pytest.raises(NoisefitError, match='row 1 is in group "0"'):
        rr.two_groups([1, 1, 0], [0, 1, 2], rr.lie_detector(CHANCES))
