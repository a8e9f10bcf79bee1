"""Exponential families that a user defines."""

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy.special import ndtr, softmax

from noisefit.arrays import Matrix, Vector
from noisefit.errors import NoisefitError, quoted
from noisefit.families.exponential import (
    NORMAL_LOG_WEIGHTS,
    SCORES,
    Box,
    ExponentialFamily,
    matching,
    within,
)

PREFIX = "custom:"
BEND = 1e-5  # the most that a difference's step may bend the log partition; errors are near 1e-6
_DEFINED: dict[str, "Family"] = {}


class Family(ExponentialFamily):
    """A family of your own. Once it is defined, a plan can name it as "custom:NAME".

    A release holds that name and no code, so the analyst defines the same family before fitting.
    Each function is given NumPy arrays, and must work on them element by element.

    - `statistic(*columns)` returns the sufficient statistic: an array, or a list of them.
    - `log_partition(*natural)` is NaN or infinite outside the natural parameter space.
    - `start` is any point within that space.
    - `parameters(*natural)` names the usual parameters. By default they are the natural ones.
    - `quantile(chance, *natural)`, for one column, allows `clip` and synthesis, and lets the
      bootstrap redraw rows. Without it, the bootstrap draws their mean from its normal limit.

    >>> import noisefit as nf
    >>> rayleigh = Family(
    ...     "rayleigh",
    ...     statistic=lambda x: x**2,
    ...     log_partition=lambda natural: -np.log(-natural),
    ...     start=-1,
    ...     parameters=lambda natural: {"scale": (-2 * natural) ** -0.5},
    ... )
    >>> round(float(nf.fit_noisy(rayleigh, mean=18, n=500, sigma=0.2).params["scale"]), 4)
    3.0
    """

    def __init__(
        self,
        name: str,
        statistic: Callable[..., Any],
        log_partition: Callable[..., Any],
        start: float | Sequence[float],
        *,
        parameters: Callable[..., Mapping[str, Any]] | None = None,
        quantile: Callable[..., Any] | None = None,
    ) -> None:
        self.name = PREFIX + str(name).removeprefix(PREFIX)
        self.title = f"The family {quoted(self.name)}"
        self._statistic, self._log_partition = statistic, log_partition
        self._parameters, self._quantile = parameters, quantile
        self.has_density = quantile is not None
        try:
            self._start = np.array(start, dtype=float).reshape(1, -1)
            self.natural_terms = tuple(f"natural[{at}]" for at in range(self._start.size))
            self.terms = tuple(parameters(*self._start.T)) if parameters else self.natural_terms
            with np.errstate(all="ignore"):
                self._inner, _, covariance = self._moments(self._start)
        except (TypeError, ValueError) as error:
            raise NoisefitError(
                f"{self.title} fails at its start: {error}. log_partition and parameters take one "
                "array for each natural parameter."
            ) from None
        if not (np.isfinite(covariance).all() and np.linalg.eigvalsh(covariance).min() > 0):
            raise NoisefitError(
                f"{self.title} needs a log_partition that is finite and strictly convex at start."
            )
        self.limits = np.tile([-np.inf, np.inf], (len(self.terms), 1))
        _DEFINED[self.name] = self

    def statistic(self, data: Matrix) -> Matrix:
        return np.array(self._statistic(*data), dtype=float).reshape(self.size, *data.shape[1:])

    def span(self, box: Box) -> Matrix:
        """Also refuses a statistic that is seen to mix rows, which would void the guarantee."""
        if self.has_density and len(box) > 1:
            raise NoisefitError(f"{self.title} has a quantile function, so it is of one column.")
        probes = self.probes(box)
        try:
            together = self.statistic(probes)
            alone = np.hstack([self.statistic(row[:, None]) for row in probes.T[::37]])
        except (TypeError, ValueError) as error:
            raise NoisefitError(
                f"{self.title} needs a statistic that takes {len(box)} column(s) and returns "
                f"{self.size} array(s): {error}."
            ) from None
        if not (np.isfinite(together).all() and np.ptp(together, axis=1).all()):
            raise NoisefitError(
                f"{self.title} needs a finite, varying statistic within the bounds."
            )
        if not np.array_equal(alone, together[:, ::37]):
            raise NoisefitError(f"{self.title} needs a statistic that reads one row at a time.")
        return super().span(box)

    def natural(self, means: Matrix) -> Matrix:
        return matching(self._moments, means, self._start, self._partition)

    def covariance(self, natural: Matrix) -> Matrix:
        return self._moments(natural)[2]

    def usual(self, means: Matrix) -> Matrix:
        natural = self.natural(means)
        if self._parameters is None:
            return natural
        return np.column_stack(list(self._parameters(*natural.T).values()))

    def inner(self, mean: Vector, margin: Vector) -> Vector:
        return np.asarray(self._inner[0])

    def nodes(self, natural: Matrix) -> tuple[Matrix, Matrix]:
        kept = np.abs(SCORES) < 7.5  # further out, the chance rounds to one
        weights = softmax(NORMAL_LOG_WEIGHTS[kept])
        return self._values(ndtr(SCORES[kept]), natural)[None], np.tile(weights, (len(natural), 1))

    def sample(self, natural: Vector, count: int, rng: np.random.Generator) -> Matrix:
        return self._values(rng.uniform(1e-16, 1, count), natural[None])

    def _values(self, chances: Vector, natural: Matrix) -> Matrix:
        if self._quantile is None:
            raise NoisefitError(f"{self.title} needs a quantile function, to clip or draw rows.")
        values = np.asarray(self._quantile(chances[None], *natural.T[..., None]), dtype=float)
        return within(np.isfinite(self._partition(natural))[:, None], values)

    def _partition(self, natural: Matrix) -> Vector:
        values = np.asarray(self._log_partition(*natural.T), dtype=float)
        return within(np.isfinite(values), values)

    def _moments(self, natural: Matrix) -> tuple[Matrix, Matrix, Matrix]:
        """The log partition's derivatives, by central differences with steps that suit it."""
        middle, axes = self._partition(natural)[:, None], np.eye(self.size)
        steps = 1e-3 * np.maximum(np.abs(natural), 1)

        def at(move: Vector) -> Vector:
            return self._partition(natural + steps * move)

        for _ in range(40):
            up, down = (np.column_stack([at(axis) for axis in side]) for side in (axes, -axes))
            bend = up + down - 2 * middle
            coarse = np.isfinite(middle) & ~(bend <= BEND)
            if not coarse.any():
                break
            steps[coarse] *= np.fmax(np.sqrt(BEND / 2 / bend[coarse]), 0.01)
        second = within(bend > 0, bend)[:, :, None] * axes
        for a, b in combinations(range(self.size), 2):
            along = at(axes[a] + axes[b]) + at(-axes[a] - axes[b]) - 2 * middle[:, 0]
            second[:, a, b] = second[:, b, a] = (along - bend[:, a] - bend[:, b]) / 2
        covariance = second / steps[:, :, None] / steps[:, None, :]
        return (up - down) / (2 * steps), covariance, covariance


def defined(name: str) -> Family:
    if name not in _DEFINED:
        raise NoisefitError(
            f"The family {quoted(name)} is not defined here, and a plan or release never carries "
            f"code. Define it first, with nf.Family({quoted(name.removeprefix(PREFIX))}, ...)."
        )
    return _DEFINED[name]
