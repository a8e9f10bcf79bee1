"""The variance of a one-shot regression's terms, and their intervals by each method."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from noisefit.arrays import Indices, Mask, Matrix, Vector
from noisefit.families.canonical import OUTCOMES
from noisefit.families.glm import GLMS
from noisefit.inference import calibration
from noisefit.inference.blockwise import blocks, quadratic_forms
from noisefit.inference.one_shot.solution import Solution
from noisefit.inference.roots import positive_root

SIDES = np.array([-1.0, 1.0])
LENGTHS = np.array([0, 0.7, 1.4, 2, 2.7, 4, 6, 12, 40, 1e3])  # standard errors along a path
STRAIGHT = 0.01  # a path is straight if one standard error moves the linear predictor less
# A bootstrap redraws the outcomes of the most influential rows one by one, and the others' sum.
REDRAWN_ROWS, REDRAWN_VALUES = 1_000, 2**22
FEW_EVENTS = 16


@dataclass(frozen=True)
class Uncertainty:
    """Each interval method takes every term's alpha, and gives terms by (lower, upper)."""

    solution: Solution
    to_terms: Matrix
    determined: Mask  # the terms that the covariates can tell apart
    statistic_noise: Matrix  # its covariance
    spread: calibration.Spread | None  # None where the family gives the variance
    is_robust: bool
    units: float
    options: calibration.Options

    def wald(self, alphas: Vector) -> Matrix:
        """Stretched where the statistic flattens out, by as much as the error is noise."""
        shortfall = np.maximum(LENGTHS - self._path[0], 0)
        roots = LENGTHS - (self.noise / self.variance)[:, None, None] * shortfall
        return self._ends(roots, calibration.t_quantiles(self.df, alphas))

    def bootstrap(self, alphas: Vector) -> Matrix:
        drawn = calibration.drawn_quantiles(self._pivots, self.df, alphas)
        least = calibration.t_quantiles(self.df, alphas) * self._has_few_events[:, None]
        moves, variances = self._path
        return self._ends(moves / np.sqrt(variances), np.maximum(drawn, least))

    def lr(self, alphas: Vector) -> Matrix:
        moves, variances = self._path
        before, after = variances[..., :-1], variances[..., 1:]
        # The deviance 2∫u/variance(u) du, each piece at the centre of mass of u.
        share = (moves[..., :-1] + 2 * moves[..., 1:]) / (3 * (moves[..., :-1] + moves[..., 1:]))
        pieces = np.nan_to_num(np.diff(moves**2) / (before + share * (after - before)))
        roots = np.sqrt(np.cumsum(np.insert(pieces, 0, 0, axis=-1), axis=-1))
        return self._ends(roots, calibration.t_quantiles(self.df, alphas))

    @cached_property
    def contrasts(self) -> Matrix:
        """Each term's error is this combination of the statistic's."""
        return self.to_terms @ self.solution.inverse[0]

    @cached_property
    def noise(self) -> Vector:
        return self._along(self.statistic_noise)

    @cached_property
    def sampling(self) -> Vector:
        model = self._model_variance
        if self.spread is None:
            return model
        measured, error = self._along(self.spread.covariance), self.spread.error(self.contrasts)
        if not self.is_robust:
            return calibration.guarded(measured, error, self.noise, 0 * model, self.units)
        # Residuals are smaller than errors, most of all in the rows that a term leans on.
        restored = 1 / self._averages["kept"]
        measured, error, model = measured * restored, error * restored, model * self.dispersion
        return calibration.guarded(measured, error, self.noise, model, self._leaned_on)

    @cached_property
    def dispersion(self) -> float:
        """A linear model's residual variance. The other families' is one."""
        if self.spread is None or not GLMS[self.solution.model.family].is_linear:
            return 1.0
        least = self.spread.error(np.eye(len(self.statistic_noise))).mean()
        measured = max(np.trace(self.spread.covariance), least)
        return float(measured / np.trace(self.solution.covariance))

    @cached_property
    def variance(self) -> Vector:
        return self.noise + self.sampling

    @cached_property
    def df(self) -> Vector:
        if self.spread is None:
            return np.full(len(self.noise), np.inf)
        spare = np.minimum(self._leaned_on if self.is_robust else np.inf, self._spare_units)
        return calibration.degrees_of_freedom(self.sampling, self.noise, spare)

    @cached_property
    def statistic_root(self) -> Matrix:
        """A square root of the noisy statistic's covariance."""
        sampling, even = self.solution.covariance, np.ones(len(self.statistic_noise))
        if self.spread is not None:
            measured = positive_root(self.spread.covariance, even)
            sampling = measured @ measured.T
        return positive_root(self.statistic_noise + sampling, even)

    def likelihood_shift(self) -> Vector:
        """From the plug-in coefficients to those that maximise the saddlepoint likelihood of the
        noisy statistic: one step along the slope of its determinant."""
        solution, model = self.solution, self.solution.model
        glm, precision = (
            GLMS[model.family],
            np.linalg.pinv(self.statistic_root @ self.statistic_root.T),
        )
        raised = glm.mean(solution.predictor + 1e-4)
        bend = (glm.curvature(raised, raised) - solution.curvature) / 1e-4
        sizes = quadratic_forms(model.covariates, np.asarray(precision))
        slope = solution.inverse[0] @ (model.covariates @ (model.weights**2 * bend * sizes))
        move = -0.5 * self.statistic_noise @ slope
        length = float(np.sqrt(move @ precision @ move))
        return np.asarray(solution.inverse[0] @ move / max(length, 1))

    @property
    def predictor_noise(self) -> Vector:
        """The noise's variance in the linear predictor, over the rows that each term leans on."""
        return self._averages["noise"]

    def _along(self, covariance: Matrix) -> Vector:
        return np.asarray(np.sum(self.contrasts @ covariance * self.contrasts, axis=1))

    @property
    def _spare_units(self) -> float:
        return max(self.units - len(self.statistic_noise), 1)

    @property
    def _rows_a_unit(self) -> float:
        return len(self.solution.mean) / self.units

    @cached_property
    def _model_variance(self) -> Vector:
        return self._along(self.solution.covariance)

    def _influence(self, rows: slice | Indices) -> Matrix:
        """Of these rows' outcomes on each term."""
        model = self.solution.model
        influence = self.contrasts @ model.covariates[:, rows]
        return influence * model.weights[rows] if model.is_weighted else influence

    def _shares(self, rows: slice | Indices) -> Matrix:
        """These rows' parts of each term's model variance."""
        shares = self._influence(rows)
        shares *= shares
        shares *= self.solution.curvature[rows]
        return shares

    @cached_property
    def _ways(self) -> Matrix:
        """Each term's least favourable direction, scaled to move that term by one."""
        pulls, inverse = self.contrasts @ self.statistic_root, self.solution.inverse[0]
        return np.asarray(pulls @ self.statistic_root.T @ inverse / np.sum(pulls**2, 1)[:, None])

    @cached_property
    def _averages(self) -> dict[str, Vector]:
        """For each term, means over the rows that it leans on. One pass finds them all."""
        solution, inverse = self.solution, self.solution.inverse[0]
        model, noise = solution.model, inverse @ self.statistic_noise @ inverse
        sums: dict[str, Vector] = defaultdict(lambda: np.zeros(len(self.to_terms)))
        for rows in blocks(len(model.weights)):
            covariates, shares = model.covariates[:, rows], self._shares(rows)
            if self.is_robust:
                leverage = quadratic_forms(covariates, inverse * self._rows_a_unit)
                leverage *= model.weights[rows] * solution.curvature[rows]
                sums["kept"] += shares @ np.maximum(1 - leverage, 0.01)
                sums["share"] += np.vecdot(shares, shares)
            if not GLMS[model.family].is_linear:
                sums["noise"] += shares @ quadratic_forms(covariates, noise)
                sums["squared move"] += np.vecdot(shares, np.square(self._ways @ covariates))
        return {name: total / self._model_variance for name, total in sums.items()}

    @cached_property
    def _leaned_on(self) -> Vector:
        """The effective number of units behind each term's variance."""
        return np.fmax(self._model_variance / self._averages["share"] / self._rows_a_unit, 1)

    @cached_property
    def _has_few_events(self) -> Vector:
        parts = blocks(len(self.solution.mean))
        fourth = sum(np.vecdot(self._shares(rows), self._influence(rows) ** 2) for rows in parts)
        return np.asarray(self._model_variance**2 / fourth < FEW_EVENTS)

    @cached_property
    def _path(self) -> tuple[Matrix, Matrix]:
        """Along each term's least favourable direction, how far its estimating equation moves and
        what its variance becomes, in units of the estimate's: terms by sides by `LENGTHS`."""
        solution, model = self.solution, self.solution.model
        glm, moves = GLMS[model.family], np.tile(LENGTHS, (len(self.noise), 2, 1))
        variances, error = np.ones_like(moves), np.sqrt(self.variance)
        if glm.is_linear:
            return moves, variances
        is_straight = self.variance * self._averages["squared move"] < STRAIGHT**2
        for term in np.flatnonzero(np.isfinite(self._ways).all(axis=1) & ~is_straight):
            way = error[term] * self._ways[term] @ model.covariates
            influence = self.contrasts[term] @ model.covariates * model.weights
            squares = influence**2 / self._model_variance[term]
            part = self.sampling[term] / self.variance[term]
            for side, at in np.ndindex(2, len(LENGTHS) - 1):
                mean = glm.mean(solution.predictor + SIDES[side] * LENGTHS[at + 1] * way)
                moves[term, side, at + 1] = (
                    SIDES[side] * influence @ (mean - solution.mean) / error[term]
                )
                grown = squares @ glm.curvature(mean, mean)
                variances[term, side, at + 1] = 1 - part + part * grown
        return np.fmax.accumulate(moves, axis=-1), variances

    def _ends(self, roots: Matrix, quantiles: Matrix) -> Matrix:
        roots = np.fmax.accumulate(np.minimum(roots, 1e6), axis=-1)
        lengths = [
            np.interp(quantiles[at], roots[at], LENGTHS, right=np.inf)
            for at in np.ndindex(quantiles.shape)
        ]
        reach = np.reshape(lengths, quantiles.shape) * np.sqrt(self.variance)[:, None]
        return np.asarray((self.to_terms @ self.solution.coefficients)[:, None] + SIDES * reach)

    @cached_property
    def _pivots(self) -> Matrix:
        """Standardised errors of the estimating equation, with outcomes and noise both redrawn."""
        draws, mean = self.options.draws, self.solution.mean
        rng = np.random.default_rng(self.options.seed)
        model = self._model_variance
        parts = (self._shares(rows) / model[:, None] for rows in blocks(len(mean)))
        largest = np.concatenate([np.nan_to_num(np.fmax.reduce(part)) for part in parts])
        redrawn = np.argsort(largest)[::-1][: min(REDRAWN_ROWS, REDRAWN_VALUES // draws)]
        rest = np.maximum(model - self._shares(redrawn).sum(axis=1), 0)
        means = np.broadcast_to(mean[redrawn], (draws, len(redrawn)))
        outcomes = OUTCOMES[self.solution.model.family](rng, means)
        sampled = (outcomes - means) @ self._influence(redrawn).T
        sampled += rng.standard_normal(sampled.shape) * np.sqrt(rest)
        noise = rng.standard_normal(sampled.shape) * np.sqrt(self.noise)
        errors = (sampled * np.sqrt(self.sampling / model) + noise) / np.sqrt(self.variance)
        return calibration.studentized(errors, self.df, rng)
