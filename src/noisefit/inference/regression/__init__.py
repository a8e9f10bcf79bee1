"""Estimates for a regression in which every column is private. See docs/method.md."""

import numpy as np

from noisefit.inference.fit import Fit
from noisefit.inference.prediction import predictor_for
from noisefit.inference.regression import notes
from noisefit.inference.regression.course import Course, Round
from noisefit.inference.regression.estimate import Estimate, estimate
from noisefit.inference.regression.margins import margins_from
from noisefit.inference.regression.model import Basis, Model
from noisefit.inference.regression.standin import StandIn
from noisefit.plan.regression import Regression
from noisefit.record.released import Released


def fit(released: Released[Regression]) -> Fit:
    model = Model.of(released.analysis, released.plan)
    count = released.last("count").sum("units", "cells", 1)
    found = _estimate(model, released)
    bounded = ~(found.lost | found.runaway)
    covariance = np.where(np.outer(bounded, bounded), found.covariance, 0.0)
    parts = found.values[bounded], found.df[bounded], covariance
    if not all(np.isfinite(part).all() for part in parts):
        raise OverflowError  # reported as damage: no mechanism releases numbers so large
    covariance[~bounded, ~bounded] = np.inf
    return Fit(
        analysis=released.name,
        title=f"{released.name}: {model.glm.title}",
        terms=model.design.terms,
        estimate=found.values,
        covariance=covariance,
        df=np.where(bounded, found.df, np.inf),
        noise_share=np.where(bounded, found.noise_share, np.nan),
        facts=notes.facts(released, count),
        notes=notes.notes(released, model, found),
        predictor=predictor_for(model.design, model.declared, model.glm),
        ratio_name=model.glm.ratio_name,
        nobs=max(count.value[0], 0.0),
    )


def dispersion(released: Released[Regression]) -> float:
    """The mean squared residual: for the gamma family, relative to the mean."""
    model, final = Model.of(released.analysis, released.plan), released.last("final")
    measured = Round.read(final, model.width)
    constant = model.constant * Basis.read(final, model.width).scale
    ones = np.linalg.solve(measured.whitening.T, constant if constant.any() else constant + 1)
    if "residuals" in final.sums:
        squares = final.sum("residuals", "gram", 1)
        total = max(squares.value[0], squares.noise_sd)
    else:
        spread = final.sum("spread", "gram", model.width)
        total = float(max(ones @ spread.array() @ ones, spread.noise_sd * (ones @ ones)))
    weight = ones @ measured.hessian.array() @ ones
    return float(total / max(weight, measured.hessian.noise_sd * (ones @ ones), 1e-300))


def _estimate(model: Model, released: Released[Regression]) -> Estimate:
    width = model.width
    if not released.has("final"):
        return Estimate.unbounded(np.full(width, np.nan))
    final = released.last("final")
    basis = Basis.read(final, width)
    margins = margins_from(model.flat_margins(), released.measurements)
    count = float(final.setting("count"))
    if not released.has("margins"):  # then the final round has counted far better
        count = np.trace(Round.read(final, width).hessian.array()) / width
    standin = StandIn.of(model, margins, max(count, 1.0), basis)
    course = Course(standin, standin.start())
    for answer in released.measurements:
        if answer.label == "pilot":
            course = course.after(Round.read(answer, width))
    return estimate(model, course, final)
