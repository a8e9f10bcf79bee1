"""Pearson's test of independence, with the noise in the denominator."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from noisefit.arrays import Matrix, Vector
from noisefit.inference.tables.counts import Counts
from noisefit.plan import limits

MOST_CELLS = 4_000  # the test inverts a matrix of this order
# A chi-squared law is wrong for cells that expect under a few rows and have little noise. Holding
# each cell's variance to this many units makes the test conservative there instead.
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
    rest = counts.noise_covariance(functions) + contrasts * padding @ contrasts.T
    null = rest + contrasts * expected @ contrasts.T
    statistic, df = float(gaps @ np.linalg.solve(null, gaps)), float(rank)
    if not counts.is_plain:  # Rao and Scott's second-order correction for the design
        effects = np.linalg.solve(null, rest + counts.sampling_covariance(functions))
        scale = np.sum(effects * effects.T) / np.trace(effects)
        statistic, df = float(statistic / scale), float(np.trace(effects) / scale)
    return IndependenceTest(statistic, df, float(chdtrc(df, statistic)))


def _centred(shares: Vector) -> Matrix:
    """Each level's indicator less its share, but for the commonest level's."""
    return np.delete(np.eye(len(shares)) - shares[:, None], shares.argmax(), axis=0)
