"""Synthetic outcomes from a released regression, for covariate rows that the user supplies."""

from collections.abc import Callable
from itertools import cycle
from os import PathLike
from typing import Any

import numpy as np

from noisefit.arrays import Columns, Vector
from noisefit.errors import NoisefitError, located
from noisefit.families.glm import GLMS
from noisefit.inference import regression
from noisefit.inference.fit import Fit
from noisefit.inference.roots import positive_root
from noisefit.inference.synthesis.model import Sampler, Synthesizer
from noisefit.plan.analysis import Scope
from noisefit.plan.columns import Column, Numeric
from noisefit.plan.design import Design
from noisefit.plan.expression import Name, Operation
from noisefit.plan.formula import parse_formula
from noisefit.plan.regression import Regression
from noisefit.record.released import Released

LARGEST_RATE = 1e15  # NumPy draws no Poisson count far above this
# From a generator, the means and the dispersion to outcomes.
OUTCOMES: dict[str, Callable[[np.random.Generator, Vector, float], Any]] = {
    "gaussian": lambda rng, mean, variance: rng.normal(mean, variance**0.5),
    "binomial": lambda rng, mean, _: rng.binomial(1, mean),
    "poisson": lambda rng, mean, _: rng.poisson(np.minimum(mean, LARGEST_RATE)),
    "gamma": lambda rng, mean, spread: rng.gamma(1 / spread, mean * spread),
}


def synthesizer(released: Released[Regression], *, covariates: object = None) -> Synthesizer:
    fit = regression.fit(released)
    is_needed = GLMS[released.analysis.family].has_dispersion and np.isfinite(fit.covariance).all()
    return from_fit(
        released, fit, regression.dispersion(released) if is_needed else 1.0, covariates
    )


def from_fit(
    released: Released[Regression], fit: Fit, dispersion: float, covariates: object
) -> Synthesizer:
    """`covariates` is one table for every copy, or a list of frames to be used in turn."""
    analysis, declared = released.analysis, released.plan.columns
    design, glm = Design.of(analysis.formula, declared), GLMS[analysis.family]
    name, column, spell = _outcome(released, design)
    if name in design.covariates:
        raise NoisefitError(f"{name} is both the outcome and a covariate, so it can't be drawn.")
    if not np.isfinite(fit.covariance).all():
        raise NoisefitError(
            f"{released.name} has unbounded terms, so there is nothing to draw outcomes from. "
            "Its summary says why."
        )
    needed = {covariate: declared[covariate] for covariate in design.covariates}
    tables = (
        _covariate_tables(covariates, needed) if needed else [({}, max(round(fit.nobs or 1), 1))]
    )
    root, df = positive_root(fit.covariance), float(np.min(fit.df))
    turns = cycle(tables)

    def draw(rng: np.random.Generator) -> Sampler:
        stretch = 1.0 if np.isinf(df) else (df / rng.chisquare(df)) ** 0.5
        coefficients = fit.estimate + stretch * root @ rng.standard_normal(len(root))
        (table, length), done = next(turns), 0
        order = rng.permutation(length)

        def sample(count: int) -> Columns:
            nonlocal done
            rows, done = order[np.arange(done, done + count) % length], done + count
            columns = {covariate: cells[rows] for covariate, cells in table.items()}
            means = glm.mean(coefficients @ design.matrix(columns, count))
            return columns | {name: spell(OUTCOMES[analysis.family](rng, means, dispersion))}

        return sample

    preserves = (
        f"The copies preserve the coefficients of the {analysis.family} regression "
        f"{analysis.formula}, and nothing else about the outcome: its spread and shape are the "
        "family's, and it is not held to its declared bounds. The covariates were supplied by "
        "whoever made the copies, and say nothing about the confidential table."
    )
    return Synthesizer(needed | {name: column}, max(n for _, n in tables), draw, preserves)


def _outcome(
    released: Released[Regression], design: Design
) -> tuple[str, Column, Callable[[Any], Any]]:
    """The copies' outcome column, and the map to it from the model's scale."""
    written, family = parse_formula(released.analysis.formula).outcome, released.analysis.family
    declared, outcome = released.plan.columns, design.outcome
    if isinstance(written, Name):
        column = declared[written.column]
        if isinstance(column, Numeric) or family == "binomial":
            return written.column, column, np.asarray
    if isinstance(written, Operation) and written.operator == "log":
        inner = written.operands[0]
        if isinstance(inner, Name) and isinstance(declared[inner.column], Numeric):
            return inner.column, declared[inner.column], np.exp
    return outcome.name, Numeric(min=0, max=1), np.asarray


def _covariate_tables(given: object, needed: dict[str, Column]) -> list[tuple[Columns, int]]:
    """Each table's complete rows."""
    from noisefit.tabular.sources import Layout, read_all

    if given is None:
        raise NoisefitError(
            "A regression tells only how the outcome follows its covariates. Give public or "
            f"synthetic rows of {', '.join(needed)} as covariates."
        )
    sources = list(given) if isinstance(given, list | tuple) else []
    if all(isinstance(source, str | PathLike) for source in sources):  # the files of one table
        sources = [given]
    found: list[tuple[Columns, int]] = []
    for source in sources:
        with located("covariates"):
            rows = read_all(source, Layout(needed))
        complete = Scope(tuple(needed)).includes(rows.columns, rows.length)
        if not complete.any():
            raise NoisefitError("The covariates have no complete row.")
        found.append(
            ({n: cells[complete] for n, cells in rows.columns.items()}, int(complete.sum()))
        )
    return found
