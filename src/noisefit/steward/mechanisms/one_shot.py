"""A regression on public covariates: one noisy sum of covariates times the outcome."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from math import sqrt

import numpy as np
from msgspec import structs

from noisefit.arrays import Matrix, Vector
from noisefit.families.glm import GLMS
from noisefit.plan.analysis import Scope
from noisefit.plan.design import Design
from noisefit.plan.one_shot import OneShot
from noisefit.plan.public_rows import Whitened, product
from noisefit.privacy.query import Block, Part
from noisefit.privacy.units import Units, squared_norms
from noisefit.steward.mechanisms import regression
from noisefit.steward.mechanisms.inquiry import Asking, Inquiry
from noisefit.steward.mechanisms.one_shot_public import (
    Public,
    fingerprint,
    largest_norm,
    solved,
    whitened,
)

SCREEN_SHARE, SPREAD_SHARE = 0.03, 0.12  # together they widen the noise by 8%
MANY_MISSING = 4.75  # standard deviations; a complete table passes it once in a million
SIZES_SHARE, EXCESS_SHARE = 0.2, 0.3  # of what is left for the spread, one after the other
SIZE_EDGES = 2.0 ** (np.arange(-32, 1) / 2)  # of a residual, over the outcome's range
OCCUPIED = 3.5  # standard deviations of a bin's noise


@dataclass(frozen=True)
class _Scores:
    """Each unit's sum of covariates times residuals. One that lacks an outcome has none."""

    white: Whitened
    complete: Scope
    radius: float  # bounds a unit's summed weighted norms
    fitted: Callable[[Matrix], Vector | float]

    @property
    def reach(self) -> float:
        """The largest residual."""
        return self.white.design.outcome.high - self.white.design.outcome.low or 1.0

    def residuals(self, units: Units) -> tuple[Matrix, Vector]:
        """Each row's weighted covariates, and its residual."""
        covariates, weights = self.white.rows(units.columns, units.rows)
        gaps = self.white.design.outcome.values(units.columns) - self.fitted(covariates)
        lacking = units.to_rows(np.asarray(_incomplete(self.complete, units).scale)) > 0
        return covariates * weights, np.where(lacking, 0.0, gaps)

    def totals(self, units: Units, covariates: Matrix, residuals: Vector) -> Matrix:
        return units.total(covariates * residuals, self.radius * self.reach / 64)

    def sized(self, units: Units) -> tuple[Matrix, Vector]:
        """The scores, and the share of the outcome's range that each one's residual stands for."""
        covariates, residuals = self.residuals(units)
        scores = self.totals(units, covariates, residuals)
        norms = units.total(np.sqrt(squared_norms(covariates)))
        return scores, np.fmax(np.sqrt(squared_norms(scores)) / (norms * self.reach), 0)


def measure(analysis: OneShot, inquiry: Inquiry) -> Asking[None]:
    declared, complete = inquiry.plan.columns, inquiry.scope
    scope = analysis.public_scope(declared)
    if scope is None:
        yield from regression.measure(analysis, inquiry)
        return
    public, design = Public(inquiry, scope), Design.of(analysis.formula, declared)
    rows = yield from fingerprint(public)
    counted = {"incomplete": Block("cells", 1)}
    screen = yield from public.ask(
        "screen",
        counted,
        lambda units: {"incomplete": _incomplete(complete, units)},
        share=SCREEN_SHARE,
    )
    missing = screen.sums["incomplete"]
    if missing.value[0] > max(MANY_MISSING * missing.noise_sd, 0.5):
        # Which covariates go with an outcome is then private, as they all are to that method.
        rest = Inquiry(inquiry.plan, analysis, inquiry.budget * inquiry.left)
        clip = None if inquiry.by_person else analysis.clip  # no person's score is the largest
        yield from regression.measure(structs.replace(analysis, clip=clip), rest)
        return

    white = yield from whitened(public, design, analysis.weight, max(rows, 1))
    radius, count = yield from largest_norm(public, white, by_row=True)
    settings = {"whitening": white.whitening, "rank": len(white.whitening), "units": count}
    if analysis.clip is not None and analysis.clip < 1:
        settings["cap"] = radius = radius * analysis.clip
        white = replace(white, cap=radius)
    if inquiry.by_person:
        radius, count = yield from largest_norm(public, white, by_row=False)
    middle = (design.outcome.low + design.outcome.high) / 2
    centred = _Scores(white, complete, radius, lambda _: middle)

    def sufficient(units: Units) -> dict[str, Part]:
        statistic = Part(centred.totals(units, *centred.residuals(units)))
        return {"statistic": statistic, "incomplete": _incomplete(complete, units)}

    measures_spread = analysis.robust or analysis.family == "gaussian"
    answer = yield from public.ask(
        "sufficient",
        {"statistic": Block("sum", len(white.whitening), radius * centred.reach / 2), **counted},
        sufficient,
        share=inquiry.left - Fraction(SPREAD_SHARE) * measures_spread,
        settings=settings | {"units": count},
    )
    if measures_spread:
        present = max(1 - answer.sums["incomplete"].value[0] / max(count, 1), 0.5)
        statistic = answer.sums["statistic"].array() / present
        solution = yield from solved(public, white, analysis.family, statistic, radius)
        mean = GLMS[analysis.family].mean
        scores = replace(centred, fitted=lambda x: mean(product(solution[None], x)[0]))
        yield from _spread(public, scores, analysis)


def _incomplete(complete: Scope, units: Units) -> Part:
    """One for each unit that lacks an outcome."""
    absent = units.total(
        (~complete.includes(units.columns, units.rows, units.gapless)).astype(float)
    )
    return Part(np.zeros(units.count), np.minimum(absent, 1.0))


def _spread(public: Public, scores: _Scores, analysis: OneShot) -> Asking[None]:
    """The scores' products, with residuals clipped just past the last that can be seen.

    What that takes off their squares is measured as one number, so that nothing is left out. Its
    noise is far less than unclipped products', as no row's leverage multiplies it.
    """
    inquiry, cut = public.inquiry, 1.0
    if not analysis.robust:
        yield from public.ask(
            "spread",
            {"squares": Block("cells", 1, scores.reach**2)},
            lambda units: {"squares": Part(np.zeros(units.count), scores.residuals(units)[1] ** 2)},
            share=inquiry.left,
        )
        return
    if analysis.family != "binomial":
        answer = yield from public.ask(
            "sizes",
            {"units": Block("cells", len(SIZE_EDGES))},
            lambda units: {"units": Part(np.searchsorted(SIZE_EDGES[:-1], scores.sized(units)[1]))},
            share=inquiry.left * Fraction(SIZES_SHARE),
        )
        sizes = answer.sums["units"]
        seen = SIZE_EDGES[sizes.array() > max(OCCUPIED * sizes.noise_sd, 0.5)]
        cut = sqrt(2) * seen[-1] if len(seen) and seen[-1] <= 0.5 else 1.0

    def products(units: Units) -> dict[str, Part]:
        totals, sizes = scores.sized(units)
        excess = np.clip(sizes * sizes - cut * cut, 0, 1) * scores.reach**2
        return {
            "products": Part(totals, cut / np.maximum(sizes, cut)),
            "excess": Part(np.zeros(units.count), excess),
        }

    room = 1 - EXCESS_SHARE * (cut < 1)
    bound = scores.radius * scores.reach * cut * room**-0.25
    blocks = {"products": Block("gram", len(scores.white.whitening), bound)}
    if cut < 1:
        blocks["excess"] = Block("cells", 1, scores.reach**2 * EXCESS_SHARE**-0.5)
    yield from public.ask("spread", blocks, products, share=inquiry.left)
