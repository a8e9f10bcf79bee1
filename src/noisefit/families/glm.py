"""The four regression families, each as a quasi-likelihood in the linear predictor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from noisefit.arrays import Vector

LARGEST_EXPONENT = 150.0  # beyond any outcome that a plan allows, and safe to square twice


@dataclass(frozen=True)
class Glm:
    """A row with covariates x has the score `residual`·x and the Hessian `curvature`·xxᵀ."""

    title: str
    link: Callable[[Vector], Vector]
    mean: Callable[[Vector], Vector]  # of the linear predictor
    residual: Callable[[Vector, Vector], Vector]  # of the outcome and the mean
    curvature: Callable[[Vector, Vector], Vector]  # observed, not expected
    support: tuple[float, float]
    ratio_name: str | None = None
    is_linear: bool = False
    is_curved_by_outcome: bool = False  # so that observed and expected curvature differ
    has_dispersion: bool = False  # a variance that the mean doesn't fix

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled by name, as its lambdas can't be."""
        return _titled, (self.title,)


def _titled(title: str) -> Glm:
    return next(glm for glm in GLMS.values() if glm.title == title)


def _exp(predictor: Vector) -> Vector:
    inside = np.clip(predictor, -LARGEST_EXPONENT, LARGEST_EXPONENT)
    return np.exp(np.where(np.isinf(predictor), predictor, inside))


def _expit(predictor: Vector) -> Vector:
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-predictor)))


def _logit(mean: Vector) -> Vector:
    return np.log(mean / (1 - mean))


GLMS = {
    "gaussian": Glm(
        "Linear regression",
        link=np.asarray,
        mean=np.asarray,
        residual=np.subtract,
        curvature=lambda _, mean: np.ones_like(mean),
        support=(-np.inf, np.inf),
        is_linear=True,
        has_dispersion=True,
    ),
    "binomial": Glm(
        "Logistic regression",
        link=_logit,
        mean=_expit,
        residual=np.subtract,
        curvature=lambda _, mean: mean * (1 - mean),
        support=(0, 1),
        ratio_name="odds ratio",
    ),
    "poisson": Glm(
        "Poisson regression",
        link=np.log,
        mean=_exp,
        residual=np.subtract,
        curvature=lambda _, mean: mean,
        support=(0, np.inf),
        ratio_name="rate ratio",
    ),
    "gamma": Glm(
        "Gamma regression (log link)",
        link=np.log,
        mean=_exp,
        residual=lambda outcome, mean: outcome / mean - 1,
        curvature=np.divide,
        support=(0, np.inf),
        ratio_name="ratio of means",
        is_curved_by_outcome=True,
        has_dispersion=True,
    ),
}
