"""What an exponential family must offer for every estimator to work on it.

Parameters and mean statistics are listed along the last axis, for many points at once. Data is
columns by rows. Outside the family's range a method gives NaN, and never raises.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from noisefit.arrays import Mask, Matrix, Vector

Box = Matrix  # columns by (low, high)
Moments = Callable[[Matrix], tuple[Matrix, Matrix, Matrix]]  # mean, its Jacobian, covariance

MOST_ITERATIONS, LEAST_STEP = 300, 1e-30
PATIENCE = 10  # steps in which a residual must halve; one that doesn't has no solution ahead
# Squared residuals, in standard deviations of one row.
SOLVED, ACCEPTABLE, NEAR = 1e-20, 1e-12, 1e-3
# Standard scores for quadrature: fine in the middle, and out to 16 for a log's exponential tail.
_EVEN = np.linspace(-2.8, 2.8, 641)
SCORES, SCORE_WIDTHS = 2 * np.sinh(_EVEN), np.cosh(_EVEN)
NORMAL_LOG_WEIGHTS = np.log(SCORE_WIDTHS) - SCORES**2 / 2


class ExponentialFamily(ABC):
    """Densities proportional to exp(natural · statistic(x))."""

    title: str
    terms: tuple[str, ...]
    natural_terms: tuple[str, ...]
    limits: Matrix  # terms by (least, greatest)
    degree = 0  # of the statistic, where it is a polynomial in one column
    is_whole = False
    has_density = True  # whether `nodes` and `sample` work

    @property
    def size(self) -> int:
        return len(self.natural_terms)

    @abstractmethod
    def statistic(self, data: Matrix) -> Matrix:
        """Entries by rows. A row's entries depend on that row alone, bit for bit."""

    @abstractmethod
    def natural(self, means: Matrix) -> Matrix:
        """The parameters under which the statistic has these means."""

    @abstractmethod
    def covariance(self, natural: Matrix) -> Matrix:
        """Of one row's statistic."""

    @abstractmethod
    def usual(self, means: Matrix) -> Matrix:
        """The terms, carried on past their limits where that makes sense."""

    @abstractmethod
    def inner(self, mean: Vector, margin: Vector) -> Vector:
        """A mean well within the range, and not needlessly far from this one outside it."""

    @abstractmethod
    def nodes(self, natural: Matrix) -> tuple[Matrix, Matrix]:
        """A quadrature rule for each point: values (columns, points, nodes), and weights."""

    @abstractmethod
    def sample(self, natural: Vector, count: int, rng: np.random.Generator) -> Matrix:
        """Columns by rows."""

    def reported_natural(self, means: Matrix) -> Matrix:
        """The natural parameters in the data's own units."""
        return self.natural(means)

    def contains(self, means: Matrix) -> Mask:
        return np.asarray(np.isfinite(self.natural(means)).all(axis=-1))

    def variance(self, means: Matrix, contrast: Vector) -> Vector:
        """Of one row's `contrast · statistic`, at each mean."""
        return self.covariance(self.natural(means)) @ contrast @ contrast

    def held(self, values: Vector) -> Vector:
        """The nearest terms that are within their limits."""
        return np.asarray(np.clip(values, *self.limits.T))

    def probes(self, box: Box) -> Matrix:
        """Values that fill the box, its ends included, at every scale."""
        near = np.geomspace(1e-9, 0.01, 64)
        even = np.concatenate([np.linspace(0, 1, 513), near, 1 - near])
        unit = even[None] if len(box) == 1 else np.clip(1.5 * lattice(len(box)) - 0.25, 0, 1)
        return np.asarray(box[:, :1] * (1 - unit) + box[:, 1:] * unit)

    def span(self, box: Box) -> Matrix:
        """Each entry of the statistic by its (least, greatest) within the box."""
        values = self.statistic(self.probes(box))
        return np.column_stack([values.min(axis=1), values.max(axis=1)])

    def narrowed(self, box: Box, clip: float) -> Box:
        """The box in which the statistic, measured from the value nearest zero, is this much."""
        origin = np.clip(0.0, box[:, :1], box[:, 1:])
        return np.asarray(origin + (box - origin) * clip ** (1 / max(self.degree, 1)))


def lattice(columns: int, count: int = 2048) -> Matrix:
    """Evenly spread points of the unit cube, from the generalised golden ratio."""
    ratio = 2.0
    for _ in range(40):
        ratio = (1 + ratio) ** (1 / (columns + 1))
    steps = ratio ** -np.arange(1.0, columns + 1)
    return np.asarray((0.5 + np.outer(steps, np.arange(1, count + 1))) % 1)


def within(valid: Mask, values: Matrix) -> Matrix:
    return np.where(valid, values, np.nan)


def solve_each(matrices: Matrix, vectors: Matrix) -> Matrix:
    """One linear system a point. A singular or undefined one gives NaN."""
    scale = np.sqrt(np.abs(np.diagonal(matrices, axis1=1, axis2=2)))
    scaled = matrices / scale[:, :, None] / scale[:, None, :]
    usable = np.isfinite(np.linalg.slogdet(scaled).logabsdet)
    scaled[~usable] = np.eye(vectors.shape[1])
    solved = np.linalg.solve(scaled, (vectors / scale)[..., None])[..., 0]
    return within(usable[:, None], solved / scale)


def matching(
    moments: Moments,
    targets: Matrix,
    start: Matrix,
    log_partition: Callable[[Matrix], Vector] | None = None,
) -> Matrix:
    """The parameters whose mean is each target, by damped Newton steps; NaN where there is none.

    With the log partition, a step need only raise the likelihood, so the start may be far off.
    """
    found = np.array(np.broadcast_to(start, targets.shape))
    misfit, steps = np.full(len(found), np.inf), np.ones(len(found))
    metrics = np.empty((*found.shape, found.shape[1]))
    moves, earlier = np.zeros_like(found), misfit.copy()
    active = np.flatnonzero(np.isfinite(found + targets).all(axis=1))
    for iteration in range(MOST_ITERATIONS):
        if not len(active):
            break
        tried = found[active] + steps[active, None] * moves[active]
        mean, jacobian, covariance = moments(tried)
        gap = targets[active] - mean
        there = np.abs(np.sum(gap * solve_each(covariance, gap), axis=1))
        # A step is judged in the metric of the point that it left, so that it can't cheat.
        here = np.sum(gap * solve_each(metrics[active], gap), axis=1) if iteration else there
        move = solve_each(jacobian, gap)
        better = np.abs(here) < misfit[active]
        if log_partition is not None and iteration:
            gain = np.sum(targets[active] * (tried - found[active]), axis=1)
            rises = gain > log_partition(tried) - log_partition(found[active])
            better = np.where(misfit[active] > NEAR, rises, better)
        better &= np.isfinite(there + move.sum(axis=1))
        moved = active[better]
        found[moved], misfit[moved] = tried[better], there[better]
        metrics[moved], moves[moved] = covariance[better], move[better]
        steps[active] = np.where(better, np.minimum(4 * steps[active], 1), steps[active] / 4)
        going = better | ((misfit[active] > ACCEPTABLE) & (iteration > 0))
        if log_partition is None and iteration % PATIENCE == 0:
            going &= misfit[active] < earlier[active] / 2
            earlier = misfit.copy()
        active = active[going & (misfit[active] > SOLVED) & (steps[active] > LEAST_STEP)]
    return within((misfit < ACCEPTABLE)[:, None], found)
