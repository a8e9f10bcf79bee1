"""Queries of the public columns alone, which are exact and free.

They fingerprint the covariates, whiten them, bound their norm, and solve for the coefficients at
which the residuals' spread is then measured.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from math import sqrt
from typing import Any

import numpy as np

from noisefit.arrays import Matrix, Vector
from noisefit.families.canonical import starting_point
from noisefit.families.glm import GLMS
from noisefit.plan.analysis import Scope
from noisefit.plan.design import Design
from noisefit.plan.public_rows import BUCKETS, HASHES, Whitened, buckets, heaviest, product
from noisefit.privacy.measurement import Measurement
from noisefit.privacy.query import Block, Part
from noisefit.privacy.units import Units, squared_norms
from noisefit.steward.mechanisms.inquiry import Asking, Inquiry

# Variances under these, for each term, are the grid's own rounding in the two whitening passes.
FIRST_FLOOR, NO_VARIANCE = 1e-11, 1e-8
WHITE_RADIUS = 30.0  # for each term's root; a row beyond it only whitens less well
NORM_EDGES = 2.0 ** (np.arange(-16 * 16, 24 * 16) / 16)  # so a bound is at most 4% loose
MEAN_RADIUS = 64.0  # times the mean outcome, while solving
MOST_ROUNDS, CLOSE_ENOUGH = 12, 0.03  # Newton's next step would be the square of this

Contributions = Callable[[Units], Mapping[str, Part]]


@dataclass(frozen=True)
class Public:
    """Asks of the rows whose public columns are complete, whatever their outcome."""

    inquiry: Inquiry
    scope: Scope

    def ask(
        self,
        label: str,
        blocks: Mapping[str, Block],
        contributions: Contributions,
        *,
        share: float | Fraction = 0,
        by_row: bool = False,
        settings: Mapping[str, Any] | None = None,
    ) -> Asking[Measurement]:
        scope = self.scope

        def select(units: Units) -> Units:
            kept = units.select(scope.includes(units.columns, units.rows, units.gapless))
            return Units(kept.columns, kept.rows) if by_row and not share else kept

        query = self.inquiry.query(label, share, blocks, contributions, settings)
        columns = query.columns if share else scope.columns
        return (yield replace(query, columns=columns, select=select))


def fingerprint(public: Public) -> Asking[float]:
    """Returns the number of rows."""
    names = public.scope.columns
    blocks = {f"hash {at}": Block("cells", BUCKETS, sqrt(HASHES)) for at in range(HASHES)}

    def hashed(units: Units) -> dict[str, Part]:
        return dict(zip(blocks, map(Part, buckets(units.columns, names)), strict=True))

    answer = yield from public.ask("fingerprint", blocks, hashed, by_row=True)
    return sum(answer.sums["hash 0"].value)


def whitened(public: Public, design: Design, weight: str | None, rows: float) -> Asking[Whitened]:
    """In two passes, as one grid can't resolve loose bounds or nearly collinear terms."""
    terms = len(design.terms)
    scales = [max(map(abs, feature.span)) or 1.0 for feature in design.features]
    white = Whitened(
        design, np.diag(1 / np.array(scales)), weight, heaviest(weight, public.inquiry.plan.columns)
    )
    for is_first in (True, False):

        def products(units: Units, white: Whitened = white) -> dict[str, Part]:
            covariates, weights = white.rows(units.columns, units.rows)
            return {"products": Part(covariates, np.sqrt(weights))}

        blocks = {"products": Block("gram", terms, sqrt(terms) * (1 if is_first else WHITE_RADIUS))}
        answer = yield from public.ask("whitening", blocks, products, by_row=True)
        sizes, axes = np.linalg.eigh(answer.sums["products"].array() / rows)
        kept = is_first | (sizes > NO_VARIANCE * terms) | (np.arange(terms) == terms - 1)
        turn = axes / np.sqrt(np.maximum(sizes, FIRST_FLOOR * terms))
        white = replace(white, whitening=turn.T[kept] @ white.whitening)
    return white


def largest_norm(public: Public, white: Whitened, *, by_row: bool) -> Asking[tuple[float, float]]:
    """A bound on each unit's summed weighted norms, and the number of units."""

    def binned(units: Units) -> dict[str, Part]:
        covariates, weights = white.rows(units.columns, units.rows)
        norms = units.total(weights * np.sqrt(squared_norms(covariates)))
        return {"units": Part(np.searchsorted(NORM_EDGES[:-1], norms))}

    blocks = {"units": Block("cells", len(NORM_EDGES))}
    counts = (yield from public.ask("norms", blocks, binned, by_row=by_row)).sums["units"].array()
    return float(NORM_EDGES[np.flatnonzero(counts).max(initial=0)]), float(counts.sum())


def solved(
    public: Public, white: Whitened, family: str, centred: Vector, radius: float
) -> Asking[Vector]:
    """Newton's method on the public covariates, for the sum of x·(y − the middle of its range)."""
    glm, rank = GLMS[family], len(centred)
    span = white.design.outcome.low, white.design.outcome.high

    def moments(at: Vector | None, level: float) -> Asking[tuple[Vector, Matrix]]:
        def parts(units: Units) -> dict[str, Part]:
            covariates, weights = white.rows(units.columns, units.rows)
            mean = curvature = np.ones(units.rows)
            if at is not None:
                mean = glm.mean(product(at[None], covariates)[0])
                curvature = glm.curvature(mean, mean)
            return {
                "mean": Part(covariates, weights * mean),
                "information": Part(covariates, np.sqrt(weights * curvature)),
            }

        blocks = {
            "mean": Block("sum", rank, 2 * level * radius),
            "information": Block("gram", rank, sqrt(level * rank) * max(2 * radius, WHITE_RADIUS)),
        }
        sums = (yield from public.ask("solving", blocks, parts, by_row=True)).sums
        return sums["mean"].array(), sums["information"].array()

    total, gram = yield from moments(None, 1.0)
    statistic = centred + total * sum(span) / 2
    mass = max(float(total @ np.linalg.lstsq(gram, total)[0]), 1.0)
    found, mean = starting_point(family, statistic, total, gram, span)
    if glm.is_linear:
        return found
    level = min(MEAN_RADIUS * mean, 1.0 if family == "binomial" else np.inf)
    # The mean starts out constant, so the first step needs no pass over the rows.
    fitted, information = mean * total, glm.curvature(*np.full((2, 1), mean)) * gram
    for done in range(MOST_ROUNDS):
        if done:
            fitted, information = yield from moments(found, level or 1.0)
        step = np.linalg.lstsq(information, statistic - fitted)[0]
        # The root mean square of the move in the linear predictor.
        size = sqrt(max(float(step @ gram @ step), 0.0) / mass)
        found = found + step / max(size, 1)
        if done and size < CLOSE_ENOUGH:
            break
    return found
