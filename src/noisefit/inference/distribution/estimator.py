"""From a noisy mean statistic to a Fit, in the usual parameters and the natural ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from noisefit.arrays import Matrix, Vector
from noisefit.families.exponential import Box, ExponentialFamily
from noisefit.inference.calibration import Options, whole_range, with_variances
from noisefit.inference.distribution.evidence import Evidence
from noisefit.inference.distribution.radii import Radii
from noisefit.inference.distribution.region import Region, Terms
from noisefit.inference.fit import Fit
from noisefit.inference.intervals import Nested

OUTSIDE = (
    "The noisy statistic is at the edge of the family's range, or past it, so some intervals are "
    "one-sided or unbounded."
)
UNSOLVED = "No member of the family comes near the noisy statistic"


@dataclass(frozen=True)
class Heading:
    """What a fit says of itself, whatever its estimates."""

    analysis: str
    title: str
    facts: tuple[tuple[str, str], ...]
    notes: tuple[str, ...]
    rows: float

    def unbounded(self, terms: tuple[str, ...], estimate: Vector, limits: Matrix) -> Fit:
        return Fit(
            analysis=self.analysis,
            title=self.title,
            terms=terms,
            estimate=estimate,
            covariance=np.diag(np.full(len(terms), np.inf)),
            rules=whole_range(limits),
            facts=self.facts,
            notes=self.notes,
            nobs=self.rows,
        )

    @property
    def natural(self) -> "Heading":
        return replace(self, title=f"{self.title}, in natural parameters")


def usable_region(family: ExponentialFamily, evidence: Evidence | str) -> Region | str:
    """The region, or why there is none."""
    if isinstance(evidence, str):
        return evidence
    region = Region(family, evidence)
    spread = region.model_covariance
    return region if np.isfinite(spread).all() and np.diag(spread).min() > 0 else UNSOLVED


def estimated(region: Region, options: Options, heading: Heading) -> Fit:
    family = region.family
    heading = replace(heading, notes=(*heading.notes, *[OUTSIDE] * region.is_outside))
    chosen = region.most_likely() if options.method == "noise-aware" else None

    def estimate(terms: Terms) -> Vector:
        found = terms.at_mean if chosen is None else terms.of(chosen[None])[0]
        return np.where(np.isfinite(found), found, terms.at_anchor)

    terms = Terms(region, family.reported_natural, _anywhere(family))
    natural = heading.natural.unbounded(family.natural_terms, estimate(terms), terms.limits)
    natural = _with_uncertainty(natural, terms, options)
    terms = Terms(region, family.usual, family.limits)
    usual = heading.unbounded(family.terms, family.held(estimate(terms)), terms.limits)
    return replace(_with_uncertainty(usual, terms, options), natural_fit=natural)


def unbounded(family: ExponentialFamily, box: Box, reason: str, heading: Heading) -> Fit:
    note = (
        f"{reason}, so each interval is its parameter's whole range, and the estimates say only "
        "where the declared bounds lie."
    )
    heading = replace(heading, notes=(*heading.notes, note))
    middle = family.statistic(family.probes(box)).mean(axis=1)[None]
    values = family.reported_natural(middle)[0]
    natural = heading.natural.unbounded(family.natural_terms, values, _anywhere(family))
    usual = heading.unbounded(family.terms, family.usual(middle)[0], family.limits)
    return replace(usual, natural_fit=natural)


def _anywhere(family: ExponentialFamily) -> Matrix:
    return np.tile([-np.inf, np.inf], (family.size, 1))


def _with_uncertainty(fit: Fit, terms: Terms, options: Options) -> Fit:
    radii = Radii(terms, options)
    variances = np.sum(terms.slopes**2, axis=1) * radii.variance
    variances[~(np.isfinite(terms.at_mean) & (variances > 0))] = np.inf
    methods = {"wald": radii.wald, "bootstrap": radii.bootstrap, "lr": radii.lr}
    rules = {
        name: Nested(partial(_ends, terms, reach), fit.estimate) for name, reach in methods.items()
    }
    return replace(
        fit,
        covariance=with_variances(terms.axes, variances),
        df=radii.df,
        noise_share=radii.noise / radii.variance,
        rules=options.chosen_first(rules),
    )


def _ends(terms: Terms, reach: Callable[[Vector], Matrix], alphas: Vector) -> Matrix:
    return terms.ends(reach(alphas))
