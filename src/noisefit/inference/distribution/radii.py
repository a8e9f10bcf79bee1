"""How far each end of an interval lies from the noisy mean, by Wald, bootstrap or likelihood ratio.

A variance that grows with the mean (a count's, or the noise in a ratio) is taken at the value
under test, as Wilson and Fieller take it. That keeps coverage with few events or a noisy count.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from noisefit.arrays import Matrix, Vector
from noisefit.inference import calibration
from noisefit.inference.distribution.region import SIDES, Terms

SECANT = 2.0  # standard errors over which the variance's growth is measured
CREDIBLE = 2.0  # standard deviations of its noise that are taken off a spread before it sets a skew
BOOTSTRAP_ROWS, BOOTSTRAP_VALUES = 200, 2**22
# A variance that grows by these shares in a standard error rests on under 16 events, and under 3.
FEW_EVENTS, BARE_EVENTS = 0.25, 0.6
PROFILE = np.append(0, np.geomspace(0.01, 100, 160))  # in units of the Wald radius


@dataclass(frozen=True)
class Radii:
    """Each method takes every term's alpha, and gives terms by (lower, upper)."""

    terms: Terms
    options: calibration.Options

    def wald(self, alphas: Vector) -> Matrix:
        return self._solved(calibration.t_quantiles(self.df, alphas))

    def bootstrap(self, alphas: Vector) -> Matrix:
        drawn = calibration.drawn_quantiles(self._pivots, self.df, alphas)
        # With few events, draws at the estimate say little of the tail at the value under test.
        is_few = self._growth.max(axis=1, keepdims=True) > FEW_EVENTS * self.variance[:, None]
        return self._solved(np.maximum(drawn, is_few * calibration.t_quantiles(self.df, alphas)))

    def lr(self, alphas: Vector) -> Matrix:
        lengths, roots = self._profile
        wanted = calibration.t_quantiles(self.df, alphas)
        found = [
            np.interp(wanted[at], roots[at], lengths[at], right=np.inf)
            for at in np.ndindex(wanted.shape)
        ]
        # With under three events the deviance is far from chi-square, and covers as little as 84%.
        is_bare = self._growth > BARE_EVENTS * self.variance[:, None]
        return np.maximum(np.reshape(found, wanted.shape), np.where(is_bare, self.wald(alphas), 0))

    @cached_property
    def noise(self) -> Vector:
        return np.asarray(np.sum(self._noise_loadings**2, axis=1))

    @cached_property
    def sampling(self) -> Vector:
        evidence = self.terms.region.evidence
        unbiased = evidence.units / self._spare_units if self._is_estimated else 1.0
        if evidence.spread is None:
            return self._model * unbiased
        measured, error = self._measured
        return unbiased * calibration.guarded(
            measured, error, self.noise, self._model, evidence.units
        )

    @cached_property
    def variance(self) -> Vector:
        return self.noise + self.sampling

    @cached_property
    def df(self) -> Vector:
        if not self._is_estimated:
            return np.full(len(self.noise), np.inf)
        return calibration.degrees_of_freedom(self.sampling, self.noise, self._spare_units)

    @property
    def _spare_units(self) -> float:
        """A covariance costs two means as well as itself. In a plane, the fan allows for that."""
        region = self.terms.region
        return max(region.evidence.units - (3 if region.family.size > 2 else 1), 1)

    @property
    def _is_estimated(self) -> bool:
        """Whether the spread is estimated apart from the mean."""
        return self.terms.region.evidence.spread is not None or self.terms.region.family.size > 1

    @cached_property
    def _noise_loadings(self) -> Matrix:
        return self.terms.contrasts @ self.terms.region.evidence.noise[1:]

    @cached_property
    def _model(self) -> Vector:
        return self._along(self.terms.region.model_covariance)

    @cached_property
    def _measured(self) -> tuple[Vector, Vector]:
        spread = self.terms.region.evidence.spread
        if spread is None:
            return self._model, np.zeros_like(self._model)
        return self._along(spread.covariance), spread.error(self.terms.contrasts)

    def _along(self, covariance: Matrix) -> Vector:
        return np.asarray(np.sum(self.terms.contrasts @ covariance * self.terms.contrasts, axis=1))

    def _model_change(self, lengths: Matrix) -> Matrix:
        """In the model's sampling variance, at moves of these lengths: terms by sides by moves."""
        region, terms = self.terms.region, self.terms
        variances = [
            region.family.variance(region.anchor + np.outer(SIDES[:, None] * some, way), contrast)
            for some, way, contrast in zip(lengths, terms.model_moves, terms.contrasts, strict=True)
        ]
        found = np.reshape(variances, lengths.shape) / region.evidence.units
        return np.asarray(np.fmax(found, 0) - self._model[:, None, None])

    @cached_property
    def _skew(self) -> Matrix:
        """The sampling variance's slope toward each side, from the skew that the rows' spread and
        bounds suggest: a lognormal's far from one bound, and a coin's where rows sit at both."""
        region = self.terms.region
        evidence, family = region.evidence, region.family
        if evidence.spread is None or evidence.box is None:
            return np.zeros((len(self.noise), 2))
        values = family.probes(evidence.box)
        if family.has_density and len(values) == 1:
            typical = np.clip(family.nodes(region.natural[None])[0][:, 0], *evidence.box[0])
            values = np.hstack([values, typical])
        moves = self.terms.contrasts @ (family.statistic(values) - region.anchor[:, None])
        below, above = -moves.min(axis=1), moves.max(axis=1)
        measured, error = self._measured
        spread = np.maximum(measured - CREDIBLE * error, 0)
        room = np.maximum(above * below, 0) + 2 * spread * evidence.units
        return np.outer(np.nan_to_num(3 * spread * (above - below) / room), SIDES)

    @cached_property
    def _ratio(self) -> tuple[Matrix, float]:
        """The linear and square terms of the noise's variance, which a noisy count brings."""
        count = self.terms.region.evidence.noise[0]
        return -2 * np.outer(self._noise_loadings @ count, SIDES), float(count @ count)

    @cached_property
    def _growth(self) -> Matrix:
        """The variance's slope toward each side. Where it falls, the estimate's own is kept."""
        # At the edge of the range a standard error is no guide to the interval's size.
        slopes = self._skew
        for _ in range(2):
            lengths = self._reach(SECANT, np.maximum(slopes, 0), 0.0)
            slopes = np.maximum(
                self._model_change(lengths[..., None])[..., 0] / lengths, self._skew
            )
        return np.asarray(np.maximum(np.maximum(slopes, 0) + self._ratio[0], 0))

    def _solved(self, quantiles: Matrix) -> Matrix:
        return self._reach(quantiles, self._growth, self._ratio[1])

    def _reach(self, quantiles: Matrix | float, slope: Matrix, square: float) -> Matrix:
        """The r for which r² = quantile² · (variance + slope·r + square·r²)."""
        room, half = 1 / np.square(quantiles) - square, slope / 2
        reach = (half + np.sqrt(half**2 + room * self.variance[:, None])) / room
        return np.where(room > 0, np.nan_to_num(reach, posinf=np.inf), np.inf)

    @cached_property
    def _profile(self) -> tuple[Matrix, Matrix]:
        """Moves along each term's least favourable direction, and the root of the deviance there.

        The deviance is 2∫u/variance(u) du. With no noise it is the family's own, exactly.
        """
        lengths = self._reach(SECANT, self._growth, 0.0)[..., None] * PROFILE
        middles = (lengths[..., 1:] + lengths[..., :-1]) / 2
        change = self._model_change(middles)
        falling = change * np.fmin(self.sampling / self._model, 1)[:, None, None]
        rising = np.maximum(change, self._skew[..., None] * middles)
        slope, square = self._ratio
        noise = self.noise[:, None, None] + (slope[..., None] + square * middles) * middles
        variance = noise + self.sampling[:, None, None] + np.where(rising > 0, rising, falling)
        pieces = np.diff(lengths**2) / np.maximum(variance, 1e-12 * self.variance[:, None, None])
        return lengths, np.sqrt(np.cumsum(np.insert(pieces, 0, 0, axis=-1), axis=-1))

    @cached_property
    def _pivots(self) -> Matrix:
        """Standardised errors of the estimating equation, with rows and noise both redrawn."""
        region, draws = self.terms.region, self.options.draws
        family, units = region.family, region.evidence.units
        rng = np.random.default_rng(self.options.seed)
        sampled = rng.standard_normal((draws, len(self.noise)))
        if family.has_density:
            most = max(BOOTSTRAP_VALUES // (draws * family.size), 1)
            rows = int(np.clip(round(units), 1, min(BOOTSTRAP_ROWS, most)))
            values = family.statistic(family.sample(region.natural, draws * rows, rng))
            errors = (self.terms.contrasts @ values.reshape(-1, draws, rows).mean(axis=2)).T
            spread = errors.std(axis=0)
            errors = np.where(spread > 0, (errors - errors.mean(axis=0)) / spread, sampled)
            # Mixed in this share, a few rows' mean has the skewness of the mean of them all.
            share = min(rows / units, 1) ** (1 / 3)
            sampled = np.sqrt(share) * errors + np.sqrt(1 - share) * sampled
        noise = (
            rng.standard_normal((draws, region.evidence.noise.shape[1])) @ self._noise_loadings.T
        )
        errors = (sampled * np.sqrt(self.sampling) + noise) / np.sqrt(self.variance)
        return calibration.studentized(errors, self.df, rng)
