"""Fitting a regression from its public covariates and one noisy sum."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from noisefit.arrays import Columns, Mask, Matrix, Vector
from noisefit.errors import NoisefitError, located
from noisefit.families.glm import GLMS
from noisefit.inference import calibration, regression
from noisefit.inference.clipping import TOO_FEW
from noisefit.inference.fit import Fit
from noisefit.inference.one_shot.solution import Model, Solution, solve
from noisefit.inference.one_shot.uncertainty import Uncertainty
from noisefit.inference.prediction import predictor_for
from noisefit.plan.analysis import Scope
from noisefit.plan.columns import Numeric
from noisefit.plan.design import Design
from noisefit.plan.one_shot import OneShot
from noisefit.plan.public_rows import BUCKETS, Whitened, buckets
from noisefit.privacy.measurement import Measurement, NoisySum, damaged
from noisefit.record.released import Released

UNSEEN = 2.0  # standard deviations of the count of missing outcomes that may be noise alone
UNUSUAL = 1.5  # rows without an outcome may all lie this many standard deviations to one side
WILD = 1.2  # a linear predictor with more error than this is too curved for any interval
ADAPTIVE = (
    "One sum could not determine this model (outcomes are missing, a weight or `where` is private, "
    "or the family is gamma), so it was measured adaptively. It has Wald intervals alone."
)


def fit(
    released: Released[OneShot],
    *,
    covariates: object = None,
    method: str = "plug-in",
    interval: str = "wald",
    draws: int = calibration.DRAWS,
    seed: int = 0,
) -> Fit:
    """`covariates` is the table of public columns that the release was made on, in any order."""
    options, analysis = calibration.Options(method, interval, draws, seed), released.analysis
    scope = analysis.public_scope(released.plan.columns)
    if scope is None or not released.has("sufficient"):
        if scope is not None and covariates is not None:
            _checked_rows(released, scope, covariates)
        adaptive = regression.fit(released)
        return replace(adaptive, notes=(*adaptive.notes, ADAPTIVE))
    if covariates is None:
        raise NoisefitError(
            f"The analysis {released.name} was released on public covariates, which it needs: "
            f"pass covariates= (or --covariates), a table with {', '.join(scope.columns)}."
        )
    columns, rows = _checked_rows(released, scope, covariates)
    design, glm = Design.of(analysis.formula, released.plan.columns), GLMS[analysis.family]
    facts = (
        ("Formula", analysis.formula),
        ("Rows", f"{rows:,}"),
        ("Covariates", "public, and not protected; only the outcome is"),
        *options.facts(robust=analysis.robust),
        *[("Standard errors", "clustered by person")] * (released.plan.privacy.person is not None),
    )
    notes = [] if analysis.weight is None else [calibration.WEIGHTED]
    if analysis.clip is not None and analysis.clip < 1:
        notes.append(
            f"Rows with extreme covariates were clipped (clip = {analysis.clip:g}). The estimating "
            "equation is corrected for that under the model, so it relies on the model's mean."
        )
    heading = Fit(
        analysis=released.name,
        title=f"{released.name}: {glm.title}, in one shot",
        terms=design.terms,
        estimate=np.zeros(len(design.terms)),
        covariance=np.diag(np.full(len(design.terms), np.inf)),
        rules=calibration.whole_range(np.tile([-np.inf, np.inf], (len(design.terms), 1))),
        facts=facts,
        notes=tuple(notes),
        predictor=predictor_for(design, released.plan.columns, glm),
        ratio_name=glm.ratio_name,
        nobs=rows,
    )
    with np.errstate(all="ignore"):
        return _estimated(released, design, columns, rows, options, heading)


def _checked_rows(
    released: Released[OneShot], scope: Scope, covariates: object
) -> tuple[Columns, int]:
    from noisefit.tabular.sources import Layout, read_all

    declared = {name: released.plan.columns[name] for name in scope.columns}
    with located("covariates"):
        table = read_all(covariates, Layout(declared, options=released.plan.file))
    kept = scope.includes(table.columns, table.length)
    columns = {name: cells[kept] for name, cells in table.columns.items()}
    fingerprint, rows = released.last("fingerprint"), int(kept.sum())
    with np.errstate(over="ignore"):
        hashes = buckets(columns, scope.columns)
    for at, hashed in enumerate(hashes):
        counts = fingerprint.sum(f"hash {at}", "cells", BUCKETS).array()
        if not np.array_equal(np.bincount(hashed, minlength=BUCKETS), counts):
            how = "but other values" if counts.sum() == rows else f"not {counts.sum():,.0f}"
            raise NoisefitError(
                "These covariates are not the ones that the release was made on: they have "
                f"{rows:,} complete rows, {how}. Pass the steward's "
                "table of public columns; the order of its rows doesn't matter."
            )
    return columns, rows


def _estimated(
    released: Released[OneShot],
    design: Design,
    columns: Columns,
    rows: int,
    options: calibration.Options,
    heading: Fit,
) -> Fit:
    analysis, answer = released.analysis, released.last("sufficient")
    white, units = _whitened(released, design, answer), float(answer.setting("units"))
    rank, span = len(white.whitening), (design.outcome.low, design.outcome.high)
    noisy, missing = answer.sum("statistic", "sum", rank), answer.sum("incomplete", "cells", 1)
    spread = None
    if analysis.robust or analysis.family == "gaussian":
        spread = released.last("spread").sum("products", "gram", rank if analysis.robust else 1)
    present = units - missing.value[0]
    if not (rank + 1 < units <= rows and present > max(2 * UNSEEN * missing.noise_sd, units / 2)):
        return _with_note(heading, f"{TOO_FEW}, so the intervals are unbounded.")

    model = Model(analysis.family, *white.rows(columns, rows), span)
    centred, middle = noisy.array() * units / present, sum(span) / 2
    statistic = centred + middle * model.total
    sizes = [*statistic, *model.gram.ravel(), noisy.noise_sd, noisy.radius, missing.noise_sd]
    if not np.abs([*sizes, *(spread.value if spread else ())]).max() < 1e140:
        raise damaged("sufficient")
    solution = solve(model, statistic)
    noise = (noisy.noise_sd**2 + calibration.rounding_variance(noisy, units)) * np.eye(rank)
    noise += np.outer(centred, centred) * (missing.noise_sd / units) ** 2
    noise += _missing_allowance(solution, missing, middle, units)
    to_terms = white.whitening.T
    uncertainty = Uncertainty(
        solution, to_terms, noise * (units / present) ** 2, spread, analysis.robust, units, options
    )
    bounded = _bounded(uncertainty, design.matrix(columns, rows))
    coefficients = solution.coefficients
    if options.method == "noise-aware" and bounded.any():
        coefficients = coefficients + uncertainty.likelihood_shift()
    estimate = to_terms @ coefficients
    if not bounded.all():  # where the solution runs off, a penalty as large as the noise stops it
        tamed = solve(model, statistic, max(noisy.noise_sd, 1e-4 * solution.unit))
        estimate = np.where(bounded, estimate, to_terms @ tamed.coefficients)
        heading = _with_note(
            heading,
            "A term is unbounded if the covariates don't determine it, or if the noise is enough "
            "to take its statistic to the edge of what is possible.",
        )
    if not bounded.any():
        return replace(heading, estimate=estimate)
    methods = {"wald": uncertainty.wald, "bootstrap": uncertainty.bootstrap, "lr": uncertainty.lr}
    rules = {
        name: calibration.Nested(partial(_where_bounded, bounded, ends), estimate)
        for name, ends in methods.items()
    }
    root = uncertainty.contrasts @ uncertainty.statistic_root
    return replace(
        heading,
        estimate=estimate,
        covariance=calibration.with_variances(
            root, np.where(bounded, uncertainty.variance, np.inf)
        ),
        df=np.where(bounded, uncertainty.df, np.inf),
        noise_share=np.where(bounded, uncertainty.noise / uncertainty.variance, np.nan),
        rules=options.chosen_first(rules),
    )


def _whitened(released: Released[OneShot], design: Design, answer: Measurement) -> Whitened:
    weight, rank = released.analysis.weight, float(answer.setting("rank"))
    if rank not in range(1, len(design.terms) + 1):
        raise damaged("sufficient.rank")
    column = None if weight is None else released.plan.columns[weight]
    return Whitened(
        design,
        answer.setting("whitening", int(rank), len(design.terms)),
        weight,
        column.high if isinstance(column, Numeric) else 1.0,
        float(answer.setting("cap")) if "cap" in answer.settings else np.inf,
    )


def _missing_allowance(
    solution: Solution, missing: NoisySum, middle: float, units: float
) -> Matrix:
    """The few rows without an outcome were taken to be typical. This is for their not being so."""
    model = solution.model
    seen = max(max(missing.value[0], 0) ** 2 - (UNSEEN * missing.noise_sd) ** 2, 0)
    pulls = model.weights * (np.clip(solution.mean, *model.span) - middle)
    typical, rows = model.covariates @ pulls / len(pulls), len(pulls)
    variation = model.products(pulls**2) / rows - np.outer(typical, typical)
    return np.asarray(variation * seen * (UNUSUAL * rows / units) ** 2)


def _bounded(uncertainty: Uncertainty, terms: Matrix) -> Mask:
    solution, to_terms = uncertainty.solution, uncertainty.to_terms
    model, (inverse, lost) = solution.model, solution.inverse
    if not (solution.converged and np.isfinite(uncertainty.statistic_noise).all()):
        return np.zeros(len(terms), dtype=bool)
    # A term is determined if whitening and unwhitening leave it alone.
    sizes = np.sqrt(terms**2 @ model.weights)
    unwhitening = np.linalg.lstsq(model.gram, model.covariates * model.weights @ terms.T)[0]
    changes = (to_terms @ unwhitening - np.eye(len(terms))) * sizes[:, None]
    determined = (np.abs(changes) <= 1e-4 * sizes).all(axis=1) & (sizes > 0)
    remains = np.linalg.norm(to_terms @ lost, axis=1) < 1e-3 * np.linalg.norm(to_terms, axis=1)
    found = determined & remains & (uncertainty.variance > 0) & np.isfinite(uncertainty.variance)
    if GLMS[model.family].is_linear:
        return np.asarray(found)
    errors = np.sum(
        inverse @ uncertainty.statistic_noise @ inverse @ model.covariates * model.covariates, 0
    )
    return np.asarray(found & (uncertainty.averaged(errors) < WILD**2))


def _where_bounded(bounded: Mask, ends: Callable[[Vector], Matrix], alphas: Vector) -> Matrix:
    return np.where(bounded[:, None], ends(alphas), [-np.inf, np.inf])


def _with_note(fit: Fit, note: str) -> Fit:
    return replace(fit, notes=(*fit.notes, note))
