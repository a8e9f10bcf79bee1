"""Results cross to other processes whole, as a user's process pool needs."""

import pickle
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from auditing import ANALYSES, plan_of, table

import noisefit as nf
from noisefit import rr

ROWS = table()


def copied(value):
    return pickle.loads(pickle.dumps(value))


def assert_travels(fit):
    copy = copied(fit)  # before anything is cached
    pd.testing.assert_frame_equal(copy.tidy(), fit.tidy())
    pd.testing.assert_frame_equal(copy.cov_params(), fit.cov_params())
    for method in fit.rules:
        np.testing.assert_array_equal(copy.bounds(0.2, method), fit.bounds(0.2, method))
    tested = fit.t_test(np.eye(len(fit.terms))[:1])
    np.testing.assert_array_equal(copied(tested).conf_int(), tested.conf_int())
    if fit.predictor:
        predicted = fit.get_prediction(ROWS[:5])
        np.testing.assert_array_equal(copy.predict(ROWS[:5]), predicted.predicted_mean)
        np.testing.assert_array_equal(copied(predicted).conf_int(), predicted.conf_int())
    assert repr(copied(fit)) == repr(fit)


@pytest.mark.parametrize("rows", [len(ROWS), 0])
def test_the_fit_of_every_kind_of_analysis_is_pickled_whole(rows):
    plan = plan_of(epsilon=50)
    plan["analyses"]["tests"] = {"formula": "pay ~ I(job != 'farm') + I(job in ['shop', 'judge'])"}
    release = copied(nf.release(ROWS[:rows], plan))
    for name in [*ANALYSES, "tests"]:
        assert_travels(release.fit(name))
    assert_travels(release.fit("tables", formula="ill ~ job", family="binomial"))


@pytest.mark.parametrize("name", ["logistic", "clipped"])
def test_a_one_shot_fit_is_pickled_whole(name):
    release = nf.release(ROWS, plan_of(name, public=["age"], neighbors="private-columns"))
    assert_travels(release.fit(name, covariates=ROWS))


def test_fits_from_elsewhere_are_pickled_whole():
    answers = rr.simulate(rr.coin(), len(ROWS), prevalence=0.3, seed=1)
    logit = rr.logit("answer ~ age + job", ROWS.assign(answer=answers), rr.coin())
    assert_travels(logit)
    assert_travels(copied(logit).marginal_effects())
    assert_travels(rr.prevalence(answers, rr.coin(), by=ROWS["job"]))
    assert_travels(rr.prevalence(answers, rr.coin(), weights=ROWS["w"]))
    assert_travels(nf.fit_noisy("poisson", mean=3.1, n=1000, sigma=0.05))


def test_a_rehearsal_is_pickled_whole():
    rehearsal = nf.rehearse(ROWS, plan_of("mean", "quantiles", "tables", "beta"), trials=2, seed=1)
    pd.testing.assert_frame_equal(copied(rehearsal).tidy(), rehearsal.tidy())


def test_a_process_pool_returns_a_fit():
    release = nf.release(ROWS, plan_of("logistic"))
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        fit = pool.submit(release.fit, "logistic").result()
    pd.testing.assert_frame_equal(fit.tidy(), release.fit("logistic").tidy())
