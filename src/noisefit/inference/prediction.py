"""A regression's design matrix for rows that the analyst supplies."""

from collections.abc import Sized

import numpy as np

from noisefit.arrays import Matrix
from noisefit.families.glm import Glm
from noisefit.inference.fit import Predictor
from noisefit.plan.analysis import Scope
from noisefit.plan.design import Design
from noisefit.plan.quantity import Declared


def predictor_for(design: Design, declared: Declared, glm: Glm) -> Predictor:
    """New rows are read as the steward's were, so their values are clamped to the bounds."""

    def matrix(frame: Sized) -> Matrix:
        from noisefit.tabular.sources import Layout, read_all

        names, length = design.covariates, len(frame)
        columns = read_all(frame, Layout({n: declared[n] for n in names})).columns if names else {}
        complete = Scope(names).includes(columns, length)
        return np.where(complete, design.matrix(columns, length), np.nan).T

    return Predictor(matrix, glm.mean)
