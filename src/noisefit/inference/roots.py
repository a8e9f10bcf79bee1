"""Square roots of covariance matrices that noise may have left indefinite."""

import numpy as np

from noisefit.arrays import Matrix, Vector


def positive_root(matrix: Matrix, scale: Vector | None = None) -> Matrix:
    """A root of the matrix with its negative directions dropped, in units of each term's `scale`.

    By default that is the term's own standard deviation.
    """
    if scale is None:
        scale = np.sqrt(np.abs(np.diag(matrix)))
        scale[scale == 0] = 1
    spread, axes = np.linalg.eigh(matrix / np.outer(scale, scale))
    return np.asarray(scale[:, None] * axes * np.sqrt(np.maximum(spread, 0)))
