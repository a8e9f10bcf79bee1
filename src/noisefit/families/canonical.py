"""Regressions with a canonical link, for which Σ x·y is sufficient."""

from collections.abc import Callable

import numpy as np

from noisefit.arrays import Matrix, Vector
from noisefit.families.glm import GLMS

LOG_PARTITIONS: dict[str, Callable[[Vector], Vector]] = {
    "gaussian": lambda predictor: predictor**2 / 2,
    "binomial": lambda predictor: np.logaddexp(0, predictor),
    "poisson": np.exp,
}
OUTCOMES: dict[str, Callable[[np.random.Generator, Matrix], Matrix]] = {  # drawn at these means
    "gaussian": lambda rng, means: means + rng.standard_normal(means.shape),
    "binomial": lambda rng, means: (rng.random(means.shape) < means).astype(float),
    "poisson": lambda rng, means: rng.poisson(np.minimum(means, 1e15)).astype(float),
}
EDGE = 1e-6  # of the outcome's range: how far inside it a starting mean is kept


def starting_point(
    family: str, statistic: Vector, total: Vector, gram: Matrix, span: tuple[float, float]
) -> tuple[Vector, float]:
    """Coefficients for a constant mean, and that mean; or least squares, for a linear model.

    `statistic`, `total` and `gram` are the weighted sums of x·y, x and xxᵀ.
    """
    glm, margin = GLMS[family], EDGE * (span[1] - span[0])
    constant, fitted = np.linalg.lstsq(gram, np.column_stack([total, statistic]))[0].T
    mean = constant @ statistic / max(constant @ total, 1e-300)
    mean = np.clip([mean], span[0] + margin, span[1] - margin)
    return fitted if glm.is_linear else constant * glm.link(mean), float(mean[0])
