"""The variance of a one-shot regression's terms, and their intervals by each method."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from noisefit.arrays import Matrix, Vector
from noisefit.families.canonical import OUTCOMES
from noisefit.families.glm import GLMS
from noisefit.inference import calibration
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
        model = self._shares.sum(axis=1)
        if self.spread is None:
            return np.asarray(model)
        measured, error = self._along(self.spread.covariance), self.spread.error(self.contrasts)
        if not self.is_robust:
            return calibration.guarded(measured, error, self.noise, 0 * model, self.units)
        solution = self.solution
        leverage = np.sum(
            solution.inverse[0] @ solution.model.covariates * solution.model.covariates, 0
        )
        leverage *= solution.model.weights * solution.curvature * self._rows_a_unit
        # Residuals are smaller than errors, most of all in the rows that a term leans on.
        restored = model / (self._shares @ np.maximum(1 - leverage, 0.01))
        measured, error, model = measured * restored, error * restored, model * self.dispersion
        return calibration.guarded(measured, error, self.noise, model, self._leaned_on)

    @cached_property
    def dispersion(self) -> float:
        """A linear model's residual variance. The other families' is one."""
        if self.spread is None or not GLMS[self.solution.model.family].is_linear:
            return 1.0
        least = self.spread.error(np.eye(len(self.statistic_noise))).mean()
        measured = max(np.trace(self.spread.covariance), least)
        return float(measured / np.trace(self._model_covariance))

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
        sampling, even = self._model_covariance, np.ones(len(self.statistic_noise))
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
        sizes = np.sum(precision @ model.covariates * model.covariates, axis=0)
        slope = solution.inverse[0] @ model.covariates @ (model.weights**2 * bend * sizes)
        move = -0.5 * self.statistic_noise @ slope
        return np.asarray(solution.inverse[0] @ move / max(np.sqrt(move @ precision @ move), 1))

    def averaged(self, values: Vector) -> Vector:
        """For each term, the mean of a value over the rows that it leans on."""
        return np.asarray(self._shares @ values / self._shares.sum(axis=1))

    def _along(self, covariance: Matrix) -> Vector:
        return np.asarray(np.sum(self.contrasts @ covariance * self.contrasts, axis=1))

    @property
    def _spare_units(self) -> float:
        return max(self.units - len(self.statistic_noise), 1)

    @property
    def _rows_a_unit(self) -> float:
        return len(self.solution.mean) / self.units

    @cached_property
    def _model_covariance(self) -> Matrix:
        model = self.solution.model
        return model.products(model.weights**2 * self.solution.curvature)

    @cached_property
    def _influence(self) -> Matrix:
        """Of each row's outcome on each term."""
        return self.contrasts @ self.solution.model.covariates * self.solution.model.weights

    @cached_property
    def _shares(self) -> Matrix:
        return np.asarray(self._influence**2 * self.solution.curvature)

    @cached_property
    def _leaned_on(self) -> Vector:
        """The effective number of units behind each term's variance."""
        shares = self._shares / self._shares.sum(axis=1, keepdims=True)
        return np.asarray(np.fmax(1 / np.sum(shares**2, axis=1) / self._rows_a_unit, 1))

    @cached_property
    def _has_few_events(self) -> Vector:
        events = self._shares.sum(axis=1) ** 2 / np.sum(self._shares * self._influence**2, axis=1)
        return np.asarray(events < FEW_EVENTS)

    @cached_property
    def _path(self) -> tuple[Matrix, Matrix]:
        """Along each term's least favourable direction, how far its estimating equation moves and
        what its variance becomes, in units of the estimate's: terms by sides by `LENGTHS`."""
        solution, glm = self.solution, GLMS[self.solution.model.family]
        moves = np.tile(LENGTHS, (len(self.noise), 2, 1))
        variances, error = np.ones_like(moves), np.sqrt(self.variance)
        pulls = self.contrasts @ self.statistic_root
        ways = pulls @ self.statistic_root.T @ solution.inverse[0] / np.sum(pulls**2, 1)[:, None]
        for term in np.flatnonzero(np.isfinite(ways).all(axis=1) & (not glm.is_linear)):
            way, shares = error[term] * ways[term] @ solution.model.covariates, self._shares[term]
            if shares @ way**2 < STRAIGHT**2 * shares.sum():
                continue
            influence, part = self._influence[term], self.sampling[term] / self.variance[term]
            for side, at in np.ndindex(2, len(LENGTHS) - 1):
                mean = glm.mean(solution.predictor + SIDES[side] * LENGTHS[at + 1] * way)
                moves[term, side, at + 1] = (
                    SIDES[side] * influence @ (mean - solution.mean) / error[term]
                )
                grown = influence**2 @ glm.curvature(mean, mean) / shares.sum()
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
        model = self._shares.sum(axis=1)
        order = np.argsort(np.nan_to_num(self._shares / model[:, None]).max(axis=0))[::-1]
        redrawn, rest = np.split(order, [min(REDRAWN_ROWS, REDRAWN_VALUES // draws)])
        means = np.broadcast_to(mean[redrawn], (draws, len(redrawn)))
        outcomes = OUTCOMES[self.solution.model.family](rng, means)
        sampled = (outcomes - means) @ self._influence[:, redrawn].T
        sampled += rng.standard_normal(sampled.shape) * np.sqrt(self._shares[:, rest].sum(axis=1))
        noise = rng.standard_normal(sampled.shape) * np.sqrt(self.noise)
        errors = (sampled * np.sqrt(self.sampling / model) + noise) / np.sqrt(self.variance)
        return calibration.studentized(errors, self.df, rng)
