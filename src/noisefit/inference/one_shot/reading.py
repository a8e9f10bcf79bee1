"""A one-shot release and its public covariates, solved."""

from functools import partial

import numpy as np

from noisefit.arrays import Matrix, Vector
from noisefit.inference import calibration
from noisefit.inference.clipping import LARGEST, plausible
from noisefit.inference.one_shot.covariates import PublicTable
from noisefit.inference.one_shot.solution import Model, Solution, solve
from noisefit.inference.one_shot.uncertainty import Uncertainty
from noisefit.plan.design import Design
from noisefit.plan.one_shot import OneShot
from noisefit.plan.public_rows import Whitened, heaviest
from noisefit.privacy.measurement import Measurement, NoisySum, damaged
from noisefit.record.released import Released

UNSEEN = 2.0  # standard deviations of the count of missing outcomes that may be noise alone
UNUSUAL = 2.5  # rows without an outcome may all lie this many standard deviations to one side


def uncertainty_of(
    released: Released[OneShot],
    design: Design,
    table: PublicTable,
    options: calibration.Options,
) -> tuple[Uncertainty, Vector] | None:
    """The solution with its uncertainty, and the statistic; None if too few rows have outcomes."""
    analysis, answer = released.analysis, released.last("sufficient")
    white, units = _whitened(released, design, answer), float(answer.setting("units"))
    rank, rows = len(white.whitening), table.rows
    span = design.outcome.low, design.outcome.high
    noisy, missing = (
        plausible(answer, "statistic", "sum", rank),
        plausible(answer, "incomplete", "cells", 1),
    )
    present = units - missing.value[0]
    if not (rank + 1 < units <= rows and present > max(2 * UNSEEN * missing.noise_sd, units / 2)):
        return None
    determined = table.determined(white)
    model = Model(analysis.family, *table.whitened(white), span)
    centred, middle = noisy.array() * units / present, sum(span) / 2
    statistic = centred + middle * model.total
    sizes = [*statistic, *model.gram.ravel(), noisy.radius]
    if not np.abs(sizes).max() < LARGEST:
        raise damaged("sufficient")
    solution = solve(model, statistic)
    noise = (noisy.noise_sd**2 + calibration.rounding_variance(noisy, units)) * np.eye(rank)
    noise += np.outer(centred, centred) * (missing.noise_sd / units) ** 2
    noise += _missing_allowance(solution, missing, middle, units)
    noise *= (units / present) ** 2
    spread = None
    if analysis.robust or analysis.family == "gaussian":
        spread = _spread(released.last("spread"), model, units, robust=analysis.robust)
    found = Uncertainty(
        solution, white.whitening.T, determined, noise, spread, analysis.robust, units, options
    )
    return found, statistic


def _spread(answer: Measurement, model: Model, units: float, *, robust: bool) -> calibration.Spread:
    """The measured products, plus any squared residuals that are taken to fall on typical rows."""
    rank, rows = model.covariates.shape
    gram = model.products(model.weights**2) if model.is_weighted else model.gram
    typical = gram * rows / units / (units - rank * (not robust))
    covariance, products_sd, squares_sd = np.zeros((rank, rank)), 0.0, 0.0
    if robust:
        products = plausible(answer, "products", "gram", rank)
        covariance, products_sd = products.array(), products.noise_sd
    if not robust or "excess" in answer.sums:
        squares = plausible(answer, "excess" if robust else "squares", "cells", 1)
        covariance = covariance + squares.value[0] * typical
        squares_sd = float(
            np.sqrt(
                np.square(squares.noise_sd)
                + calibration.rounding_variance(squares, units * (not robust))
            )
        )

    return calibration.Spread(covariance, partial(_spread_error, typical, products_sd, squares_sd))


def _spread_error(
    typical: Matrix, products_sd: float, squares_sd: float, contrasts: Matrix
) -> Vector:
    shared = np.sum(contrasts @ typical * contrasts, axis=1)
    return np.asarray(np.hypot(products_sd * np.sum(contrasts**2, axis=1), squares_sd * shared))


def _whitened(released: Released[OneShot], design: Design, answer: Measurement) -> Whitened:
    weight, rank = released.analysis.weight, float(answer.setting("rank"))
    if rank not in range(1, len(design.terms) + 1):
        raise damaged("sufficient.rank")
    return Whitened(
        design,
        answer.setting("whitening", int(rank), len(design.terms)),
        weight,
        heaviest(weight, released.plan.columns),
        float(answer.setting("cap")) if "cap" in answer.settings else np.inf,
    )


def _missing_allowance(
    solution: Solution, missing: NoisySum, middle: float, units: float
) -> Matrix:
    """The few rows without an outcome were taken to be typical. This is for their not being so."""
    model = solution.model
    seen = max(max(missing.value[0], 0) ** 2 - (UNSEEN * missing.noise_sd) ** 2, 0)
    if not seen:
        return np.zeros_like(model.gram)
    pulls = model.weights * (np.clip(solution.mean, *model.span) - middle)
    typical, rows = model.covariates @ pulls / len(pulls), len(pulls)
    variation = model.products(pulls**2) / rows - np.outer(typical, typical)
    return np.asarray(variation * seen * (UNUSUAL * rows / units) ** 2)
