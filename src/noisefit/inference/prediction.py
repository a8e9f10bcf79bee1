"""A regression's design matrix for rows that the analyst supplies."""

from collections.abc import Sized
from functools import partial

import numpy as np

from noisefit.arrays import Matrix
from noisefit.families.glm import Glm
from noisefit.inference.fit import Predictor
from noisefit.plan.analysis import Scope
from noisefit.plan.design import Design
from noisefit.plan.quantity import Declared


def predictor_for(design: Design, declared: Declared, glm: Glm) -> Predictor:
    """New rows are read as the steward's were, so their values are clamped to the bounds."""
    covariates = {name: declared[name] for name in design.covariates}
    return Predictor(partial(_matrix, design, covariates), glm.mean)


def _matrix(design: Design, covariates: Declared, frame: Sized) -> Matrix:
    from noisefit.tabular.sources import Layout, read_all

    columns = read_all(frame, Layout(covariates)).columns if covariates else {}
    complete = Scope(design.covariates).includes(columns, len(frame))
    return np.where(complete, design.matrix(columns, len(frame)), np.nan).T
