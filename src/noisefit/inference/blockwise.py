"""Work on a terms-by-rows matrix, a block of rows at a time, so that it is never copied whole."""

import numpy as np

from noisefit.arrays import Matrix, Vector

BLOCK_ROWS = 4096  # products over this many rows stay in the cache, and run twice as fast


def blocks(length: int) -> list[slice]:
    return [slice(start, start + BLOCK_ROWS) for start in range(0, length, BLOCK_ROWS)]


def products(matrix: Matrix, factors: Vector) -> Matrix:
    """The sum of each row's outer product, times its factor. Factors may be stacked."""
    total = np.zeros((*factors.shape[:-1], len(matrix), len(matrix)))
    for rows in blocks(matrix.shape[1]):
        part = matrix[:, rows]
        scaled = (part * factors[..., None, rows]).reshape(-1, part.shape[1])  # for one BLAS call
        total += (scaled @ part.T).reshape(total.shape)
    return total


def quadratic_forms(matrix: Matrix, form: Matrix) -> Vector:
    """xᵀ·form·x, for each row x."""
    parts = (matrix[:, rows] for rows in blocks(matrix.shape[1]))
    return np.concatenate([np.einsum("ij,ij->j", form @ part, part) for part in parts])
