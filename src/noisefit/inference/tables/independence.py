"""Pearson's test of independence, with the noise in the denominator."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from noisefit.arrays import Matrix, Vector
from noisefit.inference.tables.counts import Counts
from noisefit.plan import limits

MOST_CELLS = 2_500  # the test inverts a matrix of this order
# One row in a cell that expects almost none would swamp the statistic, unless noise hides it. So no
# cell is weighted as if its variance were under this many units.
LEAST_VARIANCE = 3.0


@dataclass(frozen=True)
class IndependenceTest:
    """`statistic` is referred to the chi-squared distribution with `df` degrees of freedom."""

    statistic: float
    df: float
    pvalue: float


def independence(counts: Counts, first: str, second: str) -> IndependenceTest:
    schema, margin = counts.schema, (first, second)
    table = schema.home(margin, "This test")
    limits.check_limit(schema.cells(margin), MOST_CELLS, "cells in the table to be tested")
    rank = (schema.sizes[first] - 1) * (schema.sizes[second] - 1)
    if counts.doubt is not None:
        return IndependenceTest(0.0, rank, 1.0)
    rows, columns = (counts.margin(counts.shares, table, (name,)) for name in margin)
    # These contrasts have mean zero under independence, and errors in the margins' shares move
    # them only at second order.
    contrasts: Matrix = np.kron(_centred(rows), _centred(columns)).astype(float)
    functions = {table: contrasts[:, schema.collapse(schema.tables[table], margin)]}
    gaps = contrasts @ counts.margin(counts.cells, table, margin)

    expected = counts.unit * counts.total * np.outer(rows, columns).ravel()
    cell_noise = counts.inflation * counts.pooling.cell_variance(table, margin)
    padding = np.maximum(LEAST_VARIANCE * counts.unit**2 - expected - cell_noise, 0)
    noise, binomial = counts.noise_covariance(functions), contrasts * expected @ contrasts.T
    precision = np.linalg.inv(noise + binomial + contrasts * padding @ contrasts.T)

    # Match the statistic's mean and variance, as in Rao and Scott's second-order correction. A
    # sparse cell's count has heavier tails than a normal one, which adds to that variance.
    effects = precision @ (
        noise + (binomial if counts.is_plain else counts.sampling_covariance(functions))
    )
    leverage = counts.unit * np.sum(precision @ contrasts * contrasts, axis=0)
    variance = 2 * np.sum(effects * effects.T) + (expected * leverage**2)[padding > 0].sum()
    scale = variance / (2 * np.trace(effects))
    statistic, df = float(gaps @ precision @ gaps / scale), float(np.trace(effects) / scale)
    return IndependenceTest(statistic, df, float(chdtrc(df, statistic)))


def _centred(shares: Vector) -> Matrix:
    """Each level's indicator less its share, but for the commonest level's."""
    return np.delete(np.eye(len(shares)) - shares[:, None], shares.argmax(), axis=0)
