"""Square roots of covariance matrices that noise may have left indefinite."""

import numpy as np

from noisefit.arrays import Matrix


def positive_root(matrix: Matrix) -> Matrix:
    """A root of the matrix with its negative directions dropped, whatever its terms' scales."""
    scale = np.sqrt(np.abs(np.diag(matrix)))
    scale[scale == 0] = 1
    spread, axes = np.linalg.eigh(matrix / np.outer(scale, scale))
    return np.asarray(scale[:, None] * axes * np.sqrt(np.maximum(spread, 0)))
