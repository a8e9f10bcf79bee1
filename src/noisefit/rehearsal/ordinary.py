"""A regression fitted in the ordinary way, to rows in plain view."""

import numpy as np

from noisefit.arrays import Mask, Matrix, Vector
from noisefit.families.glm import Glm

COLLINEAR = 1e-10  # a singular value of the scaled design, relative to the largest
RUN_OFF = 1e-10  # a direction left with this much of its starting information is separated
TOUCHES = 1e-5  # a term with more of its length than this in such a direction has no estimate
MOST_STEPS, MOST_HALVINGS, SOLVED = 200, 60, 1e-20


def ordinary_fit(
    glm: Glm, design: Matrix, outcome: Vector, weights: Vector
) -> tuple[Vector, Matrix]:
    """The coefficients, and each row's influence on them. `design` is terms by rows.

    A term that is collinear or separated has no best value, and gets NaN.
    """
    weights = weights / weights.sum()
    to_terms, is_aliased = _whitening(design * np.sqrt(weights))
    white, level = to_terms.T @ design, np.array([outcome @ weights])
    with np.errstate(all="ignore"):
        start, unit = glm.link(level), float(glm.curvature(level, level)[0])
    if not np.isfinite(start).all():  # every outcome is at one end of the family's range
        return np.full(len(design), np.nan), np.full(design.shape, np.nan)

    def residuals(point: Vector) -> Vector:
        return glm.residual(outcome, glm.mean(point @ white))

    point = white @ weights * start
    for _ in range(MOST_STEPS):
        curvature = glm.curvature(outcome, glm.mean(point @ white))
        sizes, axes = np.linalg.eigh(white * (weights * curvature) @ white.T)
        kept = sizes > RUN_OFF * unit
        inverse, left = axes[:, kept] / sizes[kept] @ axes[:, kept].T, residuals(point)
        score = white @ (weights * left)
        step = inverse @ score
        if (rise := score @ step) <= SOLVED * (weights @ left**2) / unit:
            break
        for _ in range(MOST_HALVINGS):  # until the far side of the peak is no longer steep
            if step @ white @ (weights * residuals(point + step)) > -rise / 2:
                break
            step, rise = step / 2, rise / 2
        point = point + step
    lengths = np.linalg.norm(to_terms, axis=1)
    is_lost = is_aliased | (np.linalg.norm(to_terms @ axes[:, ~kept], axis=1) > TOUCHES * lengths)
    known = np.where(is_lost, np.nan, 1.0)
    influence = to_terms @ inverse @ white * (weights * residuals(point))
    return known * (to_terms @ point), known[:, None] * influence


def _whitening(design: Matrix) -> tuple[Matrix, Mask]:
    """Terms by the orthonormal directions that they span, and the terms that repeat others."""
    scale = np.linalg.norm(design, axis=1)
    scale[scale == 0] = 1
    _, sizes, axes = np.linalg.svd(np.linalg.qr(design.T / scale, mode="r"))
    rank = np.count_nonzero(sizes > COLLINEAR * sizes[0])
    is_aliased = np.linalg.norm(axes[rank:], axis=0) > TOUCHES
    return axes[:rank].T / sizes[:rank] / scale[:, None], is_aliased
