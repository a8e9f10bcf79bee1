"""Logistic regression of a trait that is seen only through randomised answers."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import chdtrc, expit

from noisefit.arrays import Indices, Mask, Matrix
from noisefit.errors import NoisefitError, quoted
from noisefit.inference.fit import Fit, Predictor
from noisefit.inference.hypotheses import Hypothesis, constraints
from noisefit.inference.intervals import IntervalRule, Wald
from noisefit.kernels.memory import reuse_freed_memory
from noisefit.plan.columns import FileOptions
from noisefit.plan.formula import parse_formula
from noisefit.rr import cells, results
from noisefit.rr.assignment import assigned
from noisefit.rr.coding import Coding
from noisefit.rr.covariates import Covariates, bound, column_of
from noisefit.rr.exports import Export
from noisefit.rr.likelihood import Likelihood, Point, triangle
from noisefit.rr.margins import average_effects
from noisefit.rr.paired import TwoGroups
from noisefit.rr.profiles import Profile
from noisefit.rr.sampling import Sampling, sampled
from noisefit.rr.search import curvature_at, peaks

RIVAL_GAP = 1.92  # a peak this near the top is inside the 95% likelihood-ratio region
UNKNOWNS = {"lies": "logit_honesty", "unrelated": "logit_unrelated_prevalence"}


@dataclass(frozen=True)
class RatioTest:
    """A likelihood-ratio test. `statistic` is referred to chi-squared with `df`."""

    statistic: float
    pvalue: float
    df: int


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LogitFit(Fit):
    """A `Fit` that also has likelihood-ratio tests and marginal effects."""

    skipped: int
    data: Covariates
    profile: Profile

    def lr_test(self, hypothesis: Hypothesis) -> RatioTest:
        """Test linear hypotheses jointly by refitting, as in `lr_test("age = 0, female = 0")`."""
        if "likelihood-ratio" not in self.rules:
            raise NoisefitError("Survey data have no true likelihood. Use wald_test.")
        asked = constraints(hypothesis, self.terms)
        asked.check_consistent()
        statistic, df = self.profile.test(asked.contrasts, asked.null)
        return RatioTest(statistic, float(chdtrc(df, statistic)), df)

    def marginal_effects(self) -> Fit:
        """Each covariate's average effect on the prevalence, with delta-method intervals."""
        top, width = self.profile.peaks[0], len(self.data.design.terms)
        if not self.data.design.covariates:
            raise NoisefitError("This model has no covariates, and so no marginal effects.")
        weights = top.model.weighted(np.ones(top.model.length))
        coefficients = (self.profile.to_terms @ top.parameters)[:width]
        found = average_effects(self.data, coefficients, weights / weights.sum())
        names, effects, gradients, involved = map(np.array, zip(*found, strict=True))
        lost = ((involved > 0) @ ~self._bounded[:width]) | ~np.isfinite(effects)
        gradients = np.where(lost[:, None], 0, gradients)
        covariance = gradients @ self._finite_covariance[:width, :width] @ gradients.T
        np.fill_diagonal(covariance, np.where(lost, np.inf, np.diag(covariance)))
        notes = [
            "An effect is a slope for a numeric covariate (or one unit more, if the formula "
            "compares it with a threshold), and a change from the reference for a level or a 0/1."
        ]
        if lost.any():
            notes.append("An effect that rests on an unbounded or undefined term is unbounded.")
        return Fit(
            analysis="marginal effects",
            title="Average marginal effects on the prevalence",
            terms=tuple(names.tolist()),
            estimate=np.where(lost, np.nan, effects),
            covariance=covariance,
            df=self.df,
            facts=self.facts[:1],
            notes=tuple(notes),
            nobs=self.nobs,
        )


def logit(
    formula: str,
    table: Any,
    design: Any,
    *,
    groups: Any = None,
    weights: Any = None,
    strata: Any = None,
    clusters: Any = None,
    categorical: Collection[str] = (),
    coding: Coding | None = None,
) -> LogitFit:
    """Maximum likelihood for the log odds of the trait. Incomplete rows are left out.

    `design` is one design, one for each row, or a two-group design with its `groups`. It and the
    four keywords after it take a column's name or its values. Intervals are Wald's, from the
    observed information, or `conf_int(method="likelihood-ratio")`.

    >>> from noisefit import rr
    >>> table = {"answer": [1] * 30 + [0] * 70 + [1] * 50 + [0] * 50, "x": [0] * 100 + [1] * 100}
    >>> logit("answer ~ x", table, rr.coin()).estimate.round(3).tolist()
    [-2.197, 2.197]
    """
    if not isinstance(formula, str):
        raise NoisefitError('formula must be text, such as "answer ~ age + female".')
    given = dict(design=design, groups=groups, weights=weights, strata=strata, clusters=clusters)  # noqa: C408
    named = {key: name for key, name in given.items() if isinstance(name, str)}
    if isinstance(table, str | PathLike):
        wanted = [*parse_formula(formula).columns, *named.values()]
        table = Export.read(Path(table), wanted, FileOptions())
    given |= {key: column_of(table, name) for key, name in named.items()}
    if isinstance(table, Export) and "weights" in named:
        given["weights"] = table.numbers(named["weights"])
    cells.check_same_rows(table, **given)
    data = bound(formula, table, cells.at_least_one(categorical), coding or Coding())
    sampling = sampled(data.complete, given["weights"], given["strata"], given["clusters"])
    if sampling and not sampling.weights[data.complete].all():
        kept = sampling.weights > 0
        columns = {name: values[kept[data.complete]] for name, values in data.columns.items()}
        data = replace(data, columns=columns, complete=kept)
    said = np.where(data.complete, data.said, -1)
    known, unknown, description = _answer_chances(given["design"], given["groups"], said)
    features, to_terms = _whitened(data.matrix(), data.design.terms, unknown is not None)
    weight = sampling.weights[data.complete] if sampling else None
    reuse_freed_memory()
    found = peaks(
        Likelihood(features, known, unknown, None if weight is None else weight / weight.mean())
    )
    terms = data.design.terms + (() if unknown is None else (UNKNOWNS[design.kind],))
    return _reported(data, terms, found, to_terms, sampling, description)


def _answer_chances(design: Any, groups: Any, said: Indices) -> tuple[Matrix, Matrix | None, str]:
    used = said >= 0
    no = said[used] == 0
    sign = 1.0 - 2 * no
    if not isinstance(design, TwoGroups):
        if groups is not None:
            raise NoisefitError(
                "groups is for a two-group design. Put other groups in the formula."
            )
        plan = assigned(design, said)
        yes = np.array([plan.yes_if_not, plan.yes_if_trait])
        chances = yes if yes.shape[1] == 1 else yes.take(plan.rows[used], axis=1)
        return no + sign * chances, None, plan.description
    if design.kind not in UNKNOWNS:
        raise NoisefitError("Cheaters' traits are unknown, so this design has no regression.")
    if groups is None:
        raise NoisefitError("A two-group design needs groups: which group each row was in.")
    p = np.array(design.chances, float)[design.positions(groups, said)[used]]
    if design.kind == "lies":
        fixed, scaled = [p, 0 * p], [0 * p, 1 + 0 * p]
    else:
        fixed, scaled = [0 * p, p], [1 - p, 1 - p]
    return no + sign * np.array(fixed), sign * np.array(scaled), str(design)


def _whitened(matrix: Matrix, terms: tuple[str, ...], extra: bool) -> tuple[Matrix, Matrix]:
    """Uncorrelated features of unit mean square, and the map back to the coefficients."""
    width, length = matrix.shape
    if length < width:
        raise NoisefitError(f"There are {width:,} terms and only {length:,} complete rows.")
    root = triangle(matrix)
    for term in np.flatnonzero(np.abs(np.diag(root)) <= 1e-10 * np.linalg.norm(root, axis=0))[:1]:
        raise NoisefitError(
            f"The term {quoted(terms[term])} is constant or is fixed by the terms before it, "
            "among the complete rows. Leave it out of the formula."
        )
    to_terms = np.eye(width + extra)
    to_terms[:width, :width] = np.linalg.inv(root) * length**0.5
    return to_terms[:width, :width].T @ matrix, to_terms


def _reported(
    data: Covariates,
    terms: tuple[str, ...],
    found: list[Point],
    to_terms: Matrix,
    sampling: Sampling | None,
    description: str,
) -> LogitFit:
    top, curvature = found[0], curvature_at(found[0])
    drift = np.linalg.norm(to_terms @ curvature.flat, axis=1) / np.linalg.norm(to_terms, axis=1)
    lost, bread = drift > 1e-7, to_terms @ curvature.inverse
    estimate = np.where(lost, np.nan, to_terms @ top.parameters)
    notes, df = _search_notes(terms, lost, found), np.inf
    covariance = bread @ to_terms.T
    if sampling:
        scores = np.zeros((len(data.complete), len(terms)))
        scores[data.complete] = top.scores.T
        covariance, df = bread @ sampling.covariance(scores) @ bread.T, sampling.df(data.complete)
        if df < len(terms):  # the scores add up to zero, so so few can't span the terms
            lost, df = np.ones(len(terms), bool), 1
            notes.append("There are too few clusters to estimate the variance of so many terms.")
    np.fill_diagonal(covariance, np.where(lost, np.inf, np.maximum(np.diag(covariance), 0)))
    error = np.sqrt(np.diag(covariance))
    profile = Profile(found, to_terms, error)
    rules: dict[str, IntervalRule] = {"wald": Wald(estimate, error, np.full(len(terms), df))}
    skipped, used = int(np.count_nonzero(data.said < 0)), top.model.length
    counts = f"{used:,}; {skipped:,} skipped; {len(data.said) - skipped - used:,} incomplete"
    facts = [("Formula", data.formula), ("Design", description), ("Answers", counts)]
    if sampling:
        facts.append(("Target", results.sampling_fact(sampling)))
    else:
        facts.append(("Log-likelihood", f"{top.value:.3f}"))
    if top.model.unknown is not None:
        facts.append((terms[-1].removeprefix("logit_"), f"{expit(top.parameters[-1]):.4f}"))
    return LogitFit(
        analysis="logit",
        title="Logistic regression from randomized response",
        terms=terms,
        estimate=estimate,
        covariance=covariance,
        df=df,
        rules=rules if sampling else rules | {"likelihood-ratio": profile},
        facts=tuple(facts),
        notes=tuple(notes),
        predictor=Predictor(partial(_padded_rows, data, len(terms)), expit),
        ratio_name="odds ratio",
        nobs=used,
        llf=top.value,
        skipped=skipped,
        data=data,
        profile=profile,
    )


def _search_notes(terms: tuple[str, ...], lost: Mask, found: list[Point]) -> list[str]:
    notes = []
    if lost.any():
        notes.append(
            f"No finite estimate exists for {', '.join(np.array(terms)[lost])}: the likelihood "
            "keeps rising as some rows' prevalence goes to 0 or 1, as when a group gave fewer "
            "yeses than the design alone would. A likelihood-ratio interval may bound one side."
        )
    if len(found) > 1 and found[0].value - found[1].value < RIVAL_GAP:
        notes.append(
            f"The likelihood has another peak, only {found[0].value - found[1].value:.2f} lower. "
            "Prefer likelihood-ratio intervals, which span it."
        )
    return notes


def _padded_rows(data: Covariates, width: int, table: Any) -> Matrix:
    rows = data.new_rows(table)
    return np.pad(rows, [(0, 0), (0, width - rows.shape[1])])
