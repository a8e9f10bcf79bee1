"""The prevalence of a trait, overall or by group, from yes-or-no answers."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from noisefit.arrays import Indices, Matrix, Vector
from noisefit.display.text import number
from noisefit.errors import NoisefitError, check_choice, quoted
from noisefit.plan.limits import check_limit
from noisefit.rr import cells, results
from noisefit.rr.assignment import Assignment, assigned, minimax_weights
from noisefit.rr.coding import yes_no
from noisefit.rr.designs import POPULATIONS
from noisefit.rr.limits import Shares, confined_rules, difference
from noisefit.rr.results import ShareFit
from noisefit.rr.sampling import Sampling, sampled

MOST_GROUPS = 1_000


def prevalence(
    answers: Any,
    design: Any,
    *,
    by: Any = None,
    weights: Any = None,
    strata: Any = None,
    clusters: Any = None,
    population: str = "sampled",
) -> ShareFit:
    """The unbiased estimate of prevalence, with a Clopper–Pearson interval.

    `design` is one design, or one for each answer. `by` gives each group's prevalence and its
    difference from the first. With `population="fixed"`, the respondents are themselves the target.

    >>> from noisefit import rr
    >>> fit = prevalence([1] * 689 + [0] * 1311, rr.coin())
    >>> fit.estimate.round(3).tolist(), fit.bounds(method="wald").round(3).tolist()
    ([0.189], [[0.147, 0.231]])
    """
    check_choice("population", population, POPULATIONS)
    cells.check_same_rows(
        answers, design=design, by=by, weights=weights, strata=strata, clusters=clusters
    )
    said = yes_no(answers, "answers")
    skipped = results.count_skipped(said)
    plan = assigned(design, said)
    groups, names = _groups(by, said)
    sampling = sampled(groups >= 0, weights, strata, clusters)
    if sampling and population == "fixed":
        raise NoisefitError(
            "A fixed group is not a sample, so it has no weights, strata or clusters."
        )
    if sampling:
        groups = np.where(sampling.weights > 0, groups, -1)
    members = _members(groups, names)
    shares, covariance = _estimated(said, plan, groups, members, sampling, population == "fixed")

    terms = tuple(f"prevalence[{name}]" for name in names) if by is not None else ("prevalence",)
    used = sum(map(len, members))
    bounded = np.clip(shares.estimate, 0, 1)
    notes = results.range_notes(terms, shares.estimate, shares.limits)
    if np.isinf(covariance).any():
        notes.append(results.NO_DF)
    if any(np.ptp(plan.rows[rows]) for rows in members):
        notes.append(
            "Designs are pooled by weights fixed in advance. That assumes the same prevalence "
            "under each; group by design to compare them."
        )
    counts = f"{used:,} ({np.count_nonzero(said[groups >= 0]):,} yes); {skipped:,} skipped"
    if left_out := len(said) - skipped - used:
        counts += f"; {left_out:,} left out for having no group or no weight"
    facts = [("Design", plan.description), ("Answers", counts)]
    facts.append(("Target", results.sampling_fact(sampling, population)))
    facts.append(results.bounded_fact(terms, bounded))
    if by is None and not sampling and population == "sampled" and 0 < bounded[0] < 1:
        direct = np.sqrt(bounded[0] * (1 - bounded[0]) / used)
        facts.append(("Standard error if asked directly, with honest answers", number(direct)))

    compared = _Compared(shares, covariance)
    return ShareFit(
        analysis="prevalence",
        title="Prevalence from randomized response",
        terms=terms + tuple(f"difference[{name} - {names[0]}]" for name in names[1:]),
        estimate=compared.extended(shares.estimate),
        covariance=compared.full_covariance,
        df=compared.df,
        rules=confined_rules(
            "clopper-pearson",
            compared.limits,
            compared.extended(shares.estimate),
            np.sqrt(np.diag(compared.full_covariance)),
            compared.df,
            least=np.repeat([0.0, -1.0], [len(names), len(names) - 1]),
        ),
        facts=tuple(facts),
        notes=tuple(notes),
        nobs=used,
        bounded_estimate=compared.extended(bounded),
        skipped=skipped,
    )


def _groups(by: Any, said: Indices) -> tuple[Indices, list[str]]:
    """Each answer's group, and -1 for a row that has no answer or no group."""
    if by is None:
        return np.minimum(said, 0), [""]
    codes, names = cells.grouped(by, "by")
    cells.check_length(codes, len(said), "by")
    present = np.unique(codes[(said >= 0) & (codes >= 0)])
    if not len(present):
        raise NoisefitError("by: no row has both an answer and a group.")
    check_limit(len(present), MOST_GROUPS, "groups")
    groups = np.where((said >= 0) & (codes >= 0), np.searchsorted(present, codes), -1)
    return groups, [names[code] for code in present]


def _members(groups: Indices, names: list[str]) -> list[Indices]:
    sizes = np.bincount(groups + 1, minlength=len(names) + 1)
    if not sizes[1:].all():
        raise NoisefitError(f"Every weight in group {quoted(names[sizes[1:].argmin()])} is zero.")
    return list(np.split(np.argsort(groups, kind="stable"), np.cumsum(sizes)[:-1])[1:])


def _estimated(
    said: Indices,
    plan: Assignment,
    groups: Indices,
    members: list[Indices],
    sampling: Sampling | None,
    fixed: bool,
) -> tuple[Shares, Matrix]:
    parts, residuals = [], np.zeros(len(said))
    for rows in members:
        designs, places = np.zeros(1, np.intp), np.zeros(len(rows), np.intp)
        if len(plan.yes_if_trait) > 1:
            designs, places = np.unique(plan.rows[rows], return_inverse=True)
        trait, other = plan.yes_if_trait[designs], plan.yes_if_not[designs]
        weight = sampling.weights[rows] if sampling else np.ones(len(rows))
        mass = np.bincount(places, weight).astype(float)
        # Only equal weights are unbiased for a fixed group's own share.
        pooling = (
            np.ones(len(designs)) / mass.sum() if fixed else minimax_weights(trait, other, mass)
        )
        yeses, squares = np.bincount(places, weight * said[rows]), np.bincount(places, weight**2)
        part = _pooled(trait, other, pooling * mass, pooling * yeses, pooling**2 * squares, fixed)
        parts.append(part)
        if sampling:
            corrected = (said[rows] - other[places]) / (trait - other)[places]
            residuals[rows] = pooling[places] * weight * (corrected - part.estimate)
    shares = Shares(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Shares)))
    if not sampling:
        return shares, np.diag(shares.variance(shares.estimate))
    df = np.array([float(sampling.df(rows)) for rows in members])
    return results.under_sampling(shares, sampling.spread_over(groups, residuals, len(members)), df)


def _pooled(
    trait: Vector, other: Vector, mass: Vector, yeses: Vector, squares: Vector, fixed: bool
) -> Shares:
    """From each design's total of weights, of weights on yeses, and of squared weights."""
    slopes = trait - other
    reach, noise = mass / np.abs(slopes), squares / slopes**2
    values = {
        "estimate": np.sum((yeses - mass * other) / slopes),
        "floor": reach @ np.where(slopes > 0, other, 1 - other) / reach.sum(),
        "slope": 1 / reach.sum(),
        "noise_if_not": noise @ (other * (1 - other)),
        "noise_if_trait": noise @ (trait * (1 - trait)),
        "sampling": 0.0 if fixed else squares.sum(),
        "step": noise.sum() / reach.sum() ** 2,
        "inflation": 1.0,
        "df": np.inf,
    }
    return Shares(**{name: np.array([value]) for name, value in values.items()})


@dataclass(frozen=True)
class _Compared:
    """The groups, followed by each later group's difference from the first."""

    shares: Shares
    covariance: Matrix

    def extended(self, values: Vector) -> Vector:
        return np.concatenate([values, values[1:] - values[0]])

    @property
    def df(self) -> Vector:
        return np.concatenate([self.shares.df, np.minimum(self.shares.df[1:], self.shares.df[0])])

    @property
    def full_covariance(self) -> Matrix:
        lost = np.isinf(np.diag(self.covariance))
        finite = np.where(np.isinf(self.covariance), 0, self.covariance)
        full = self.extended(self.extended(finite).T)
        lost = np.concatenate([lost, lost[1:] | lost[0]])
        np.fill_diagonal(full, np.where(lost, np.inf, np.maximum(np.diag(full), 0)))
        return full

    def limits(self, tail: Vector) -> Matrix:
        count = len(self.covariance)
        own = self.shares.limits(tail[:count])
        if count == 1:
            return own
        later = np.arange(1, count)
        first, second = self.shares.take(later), self.shares.take(0 * later)
        errors = np.sqrt(np.maximum(np.diag(self.covariance), 1e-100))
        between = difference(
            np.array([first.estimate, second.estimate]),
            first.limits(tail[count:]),
            second.limits(tail[count:]),
            self.covariance[0, 1:] / errors[0] / errors[1:],
        )
        return np.hstack([own, between])
