"""Fitting a regression from its public covariates and one noisy sum."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from noisefit.arrays import Mask, Matrix, Vector
from noisefit.errors import NoisefitError
from noisefit.families.glm import GLMS
from noisefit.inference import calibration, regression
from noisefit.inference.clipping import TOO_FEW, design_notes
from noisefit.inference.fit import Fit
from noisefit.inference.intervals import Nested
from noisefit.inference.one_shot.covariates import checked_table
from noisefit.inference.one_shot.reading import uncertainty_of
from noisefit.inference.one_shot.solution import solve
from noisefit.inference.one_shot.uncertainty import Uncertainty
from noisefit.inference.prediction import predictor_for
from noisefit.inference.synthesis import regression as synthesis
from noisefit.inference.synthesis.model import Synthesizer
from noisefit.plan.design import Design
from noisefit.plan.one_shot import OneShot
from noisefit.record.released import Released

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
    return _fitted(released, covariates, calibration.Options(method, interval, draws, seed))[0]


def synthesizer(released: Released[OneShot], *, covariates: object = None) -> Synthesizer:
    """Outcomes for the public covariates that the release was made on."""
    found, dispersion = _fitted(released, covariates, calibration.Options())
    is_bounded = np.isfinite(found.covariance).all()
    return synthesis.from_fit(released, found, dispersion() if is_bounded else 1.0, covariates)


def _fitted(
    released: Released[OneShot], covariates: object, options: calibration.Options
) -> tuple[Fit, Callable[[], float]]:
    """The fit, and a call that gives its dispersion if it is bounded."""
    analysis = released.analysis
    scope = analysis.public_scope(released.plan.columns)
    if scope is None or not released.has("sufficient"):
        if scope is not None and covariates is not None:
            checked_table(released, scope, covariates)
        adaptive = regression.fit(released)
        return _with_note(adaptive, ADAPTIVE), partial(regression.dispersion, released)
    if covariates is None:
        raise NoisefitError(
            f"The analysis {released.name} was released on public covariates, which it needs: "
            f"pass covariates= (or --covariates), a table with {', '.join(scope.columns)}."
        )
    table = checked_table(released, scope, covariates)
    design, glm = Design.of(analysis.formula, released.plan.columns), GLMS[analysis.family]
    facts = (
        ("Formula", analysis.formula),
        ("Rows", f"{table.rows:,}"),
        ("Covariates", "public, and not protected; only the outcome is"),
        *options.facts(robust=analysis.robust),
    )
    notes = list(design_notes(released))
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
        nobs=table.rows,
    )
    with np.errstate(all="ignore"):
        read = uncertainty_of(released, design, table, options)
        if read is None:
            note = f"{TOO_FEW}, so the intervals are unbounded and the estimates left at 0."
            return _with_note(heading, note), lambda: 1.0
        return _estimated(*read, heading), lambda: read[0].dispersion


def _estimated(uncertainty: Uncertainty, statistic: Vector, heading: Fit) -> Fit:
    solution, to_terms, options = uncertainty.solution, uncertainty.to_terms, uncertainty.options
    bounded = _bounded(uncertainty)
    coefficients = solution.coefficients
    if options.method == "noise-aware" and bounded.any():
        coefficients = coefficients + uncertainty.likelihood_shift()
    estimate = to_terms @ coefficients
    if not bounded.all():  # where the solution runs off, a penalty as large as the noise stops it
        noise_sd = float(np.sqrt(uncertainty.statistic_noise.diagonal().min()))
        tamed = solve(solution.model, statistic, max(noise_sd, 1e-4 * solution.unit))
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
        name: Nested(partial(_where_bounded, bounded, ends), estimate)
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


def _bounded(uncertainty: Uncertainty) -> Mask:
    solution, to_terms = uncertainty.solution, uncertainty.to_terms
    if not (solution.converged and np.isfinite(uncertainty.statistic_noise).all()):
        return np.zeros(len(to_terms), dtype=bool)
    lost, variance = solution.inverse[1], uncertainty.variance
    remains = np.linalg.norm(to_terms @ lost, axis=1) < 1e-3 * np.linalg.norm(to_terms, axis=1)
    found = uncertainty.determined & remains & (variance > 0) & np.isfinite(variance)
    if GLMS[solution.model.family].is_linear:
        return np.asarray(found)
    return np.asarray(found & (uncertainty.predictor_noise < WILD**2))


def _where_bounded(bounded: Mask, ends: Callable[[Vector], Matrix], alphas: Vector) -> Matrix:
    return np.where(bounded[:, None], ends(alphas), [-np.inf, np.inf])


def _with_note(fit: Fit, note: str) -> Fit:
    return replace(fit, notes=(*fit.notes, note))
