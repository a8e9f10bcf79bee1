"""Regressions chosen after publication, fitted to the released tables with their noise."""

import re

import numpy as np

from noisefit.arrays import Mask, Matrix, Vector
from noisefit.errors import NoisefitError, check_choice, continuing, located, quoted
from noisefit.families.glm import GLMS
from noisefit.inference.fit import Fit
from noisefit.inference.prediction import predictor_for
from noisefit.inference.tables.counts import Counts
from noisefit.inference.tables.equations import Equations
from noisefit.inference.tables.schema import Schema
from noisefit.plan.design import Design
from noisefit.plan.expression import Name
from noisefit.plan.formula import parse_formula

FAMILIES = ("gaussian", "binomial", "poisson")  # canonical links, whose scores tables determine
# A faint pull of the linear predictor toward zero, so that an empty or negative cell sends only
# its own terms far away. In standard deviations of a cell's noise, and in units.
RIDGE_NOISE, RIDGE_UNITS, LINEAR_RIDGE = 0.01, 1e-4, 1e-9
RIDGE_BAR = 0.05  # a term that owes more of its precision than this to the ridge has no estimate
MOST_STEPS, MOST_HALVINGS = 200, 60
# A term's wobble is the squared relative noise in the counts that it rests on. For the log of one
# noisy count, a variance inflated by 1 + 6·wobble covers at any true count, up to this bar.
WOBBLE_INFLATION, WOBBLE_BAR = 6.0, 0.2
MOST_CELL_WOBBLE = 4.0
UNSEEN_UNITS = 2.0  # a linear model's variance allows for so many unseen outcomes at the far end


def fit_model(counts: Counts, formula: str, family: str) -> Fit:
    check_choice("family for a model on tables called", family, FAMILIES)
    glm, design = GLMS[family], _design(formula, counts.schema)
    outcome = design.outcome
    if outcome.low < glm.support[0] or outcome.high > glm.support[1]:
        raise NoisefitError(
            f"The outcome {quoted(outcome.name)} runs from {outcome.low:g} to {outcome.high:g}, "
            f"which the {family} family can't describe. Use a condition, as in I(y == 1)."
        )
    equations = Equations.of(design, glm, counts.schema)
    size, notes = equations.size, list(counts.design_notes)
    estimate, covariance = np.full(size, np.nan), np.diag(np.full(size, np.inf))
    noise_share, df = np.full(size, np.nan), np.full(size, np.inf)
    whitening, ridge, aliased = _conditioning(equations, counts)
    solution = None if counts.doubt else _solve(equations, counts, whitening, ridge)
    if solution is None:
        reason = counts.doubt or "The noisy tables give the model no best fit"
        notes.append(f"{reason}, so the intervals are unbounded.")
    else:
        span = outcome.high - outcome.low
        found, noise, df, kept = _uncertainty(equations, counts, solution, whitening, ridge, span)
        kept &= ~aliased
        estimate[kept] = solution[kept]
        covariance = np.where(np.outer(kept, kept), found, covariance)
        noise_share[kept] = noise[kept] / np.diag(found)[kept]
        if not kept.all():
            notes.append(
                "An unbounded term repeats other terms, or rests on cells that are empty or "
                "small beside the noise. Merge levels, or drop the term."
            )
    if len(equations.pieces) > 1:
        notes.append(
            "No one table holds every column. The estimates need no more; their sampling error "
            "assumes no interaction beyond the released tables."
        )
    return Fit(
        analysis=counts.name,
        title=f"{counts.name}: {glm.title} on released tables",
        terms=design.terms,
        estimate=estimate,
        covariance=covariance,
        df=df,
        noise_share=noise_share,
        facts=(("Formula", formula), *counts.facts),
        notes=tuple(notes),
        predictor=predictor_for(design, counts.schema.columns, glm),
        ratio_name=glm.ratio_name,
        nobs=counts.rows,
    )


def _design(formula: str, schema: Schema) -> Design:
    if not isinstance(formula, str):
        raise NoisefitError('formula is text, such as "insured ~ sex".')
    with located("The formula can't be read"):
        parsed = parse_formula(formula)
    if not set(parsed.columns) <= set(schema.columns):
        schema.home(parsed.columns, "This model")
    if isinstance(parsed.outcome, Name):
        levels = schema.columns[parsed.outcome.column].levels
        if len(levels) > 2 and not any(isinstance(level, str) for level in levels):
            formula = re.sub(r"(?:`[^`]*`|[^~])*", r"I(\g<0>)", formula, count=1)  # as a number
    with continuing("The formula"):
        return Design.of(formula, schema.columns)


def _conditioning(equations: Equations, counts: Counts) -> tuple[Matrix, float, Mask]:
    """Coordinates in which the terms are orthonormal over all cells, the ridge in them, and the
    terms that repeat others in every cell."""
    lengths = [span.stop - span.start for span in counts.schema.spans]
    gram = equations.hessian(None, 1 / np.repeat(lengths, lengths))
    scale = np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1))
    spread, axes = np.linalg.eigh(gram / np.outer(scale, scale))
    distinct = spread > 1e-13
    whitening = axes[:, distinct] / np.sqrt(spread[distinct]) / scale[:, None]
    ridge = RIDGE_NOISE * counts.pooling.cell_sd.min() + RIDGE_UNITS * counts.unit
    ridge = LINEAR_RIDGE * counts.unit if equations.glm.is_linear else ridge
    return whitening, ridge, np.abs(axes[:, ~distinct]).max(axis=1, initial=0) > 1e-5


def _solve(equations: Equations, counts: Counts, whitening: Matrix, ridge: float) -> Vector | None:
    """Newton's method, always uphill: with negative counts the Hessian may be indefinite."""

    def slope(point: Vector) -> Vector:
        return np.asarray(
            equations.score(whitening @ point, counts.cells) @ whitening - ridge * point
        )

    point = np.zeros(whitening.shape[1])
    gradient = slope(point)
    for _ in range(MOST_STEPS):
        hessian = whitening.T @ equations.hessian(whitening @ point, counts.cells) @ whitening
        spread, axes = np.linalg.eigh(hessian)
        if equations.glm.is_linear:
            return np.asarray(whitening @ axes @ (gradient @ axes / (spread + ridge)))
        step = axes @ (gradient @ axes / (np.abs(spread) + ridge))
        if (rise := gradient @ step) < 1e-10 * counts.unit:
            return np.asarray(whitening @ (point + step))
        for _ in range(MOST_HALVINGS):
            if (gradient := slope(point + step)) @ step > -rise / 10:
                break
            step, rise = step / 2, rise / 2
        point = point + step
    return None


def _uncertainty(
    equations: Equations,
    counts: Counts,
    solution: Vector,
    whitening: Matrix,
    ridge: float,
    outcome_span: float,
) -> tuple[Matrix, Vector, Vector, Mask]:
    """The sandwich covariance, its noise part, degrees of freedom, and the terms to be trusted."""
    hessian = whitening.T @ equations.hessian(solution, counts.cells) @ whitening
    inverse = np.linalg.solve(hessian + ridge * np.eye(len(hessian)), whitening.T).T
    bread = inverse @ whitening.T
    influence = {table: bread @ values for table, values in equations.scores(solution).items()}
    noise = counts.noise_covariance(influence)
    covariance = noise + counts.sampling_covariance(influence)

    # Term j's precision is uᵀHu for u the jth row of the bread. It is a count like any other, and
    # its relative error says how far the linearisation can be trusted.
    kept = ridge * np.sum(inverse**2, axis=1) < RIDGE_BAR * np.diag(bread)
    level = np.where(kept, np.diag(bread), 1.0)
    information = {
        table: values / level[:, None]
        for table, values in equations.information(solution, bread).items()
    }
    wobble = np.diag(counts.noise_covariance(information))
    sparsity = np.maximum(np.diag(counts.sampling_covariance(information)), 1e-12)  # 1 / units
    for piece in equations.pieces:
        if piece.pairs.any() and not equations.glm.is_linear:
            drift = np.minimum(np.sum(noise @ piece.design * piece.design, 0), MOST_CELL_WOBBLE)
            cells = counts.total * counts.shares[counts.schema.spans[piece.table]]
            wobble = np.maximum(wobble, information[piece.table] @ (cells * drift))
    kept &= (wobble < WOBBLE_BAR) & (np.diag(covariance) > 0)
    variance = np.where(kept, np.diag(covariance), 1.0)
    inflation = 1 + WOBBLE_INFLATION * np.where(kept, wobble, 0)
    df = np.maximum(1 / sparsity - 1, 1) / np.maximum(1 - np.diag(noise) / variance, 1e-6) ** 2
    covariance *= np.sqrt(np.outer(inflation, inflation))
    if equations.glm.is_linear:
        unseen = UNSEEN_UNITS * outcome_span**2 * sparsity * level * counts.unit
        np.fill_diagonal(covariance, np.hypot(np.diag(covariance), unseen))
    return covariance, np.diag(noise) * inflation, np.where(kept, df, np.inf), kept
