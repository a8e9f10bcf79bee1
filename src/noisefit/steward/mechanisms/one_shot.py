"""A regression on public covariates: one noisy sum of covariates times the outcome.

Queries of the public columns alone are exact and free. They fingerprint the covariates, whiten
them, bound their norm, and solve for the coefficients at which the residuals' spread is measured.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from math import sqrt

import numpy as np

from noisefit.arrays import Matrix, Vector
from noisefit.families.canonical import starting_point
from noisefit.families.glm import GLMS
from noisefit.plan.analysis import Scope
from noisefit.plan.columns import Numeric
from noisefit.plan.design import Design
from noisefit.plan.one_shot import OneShot
from noisefit.plan.public_rows import BUCKETS, HASHES, Whitened, buckets, product
from noisefit.privacy.measurement import Measurement
from noisefit.privacy.query import Block, Part
from noisefit.privacy.units import Units, squared_norms
from noisefit.steward.mechanisms import regression
from noisefit.steward.mechanisms.inquiry import Asking, Inquiry

SCREEN_SHARE, SPREAD_SHARE = 0.03, 0.12  # together they widen the noise by 8%
MANY_MISSING = 4.75  # standard deviations; a complete table passes it once in a million
# Variances under these, for each term, are the grid's own rounding in the two whitening passes.
FIRST_FLOOR, NO_VARIANCE = 1e-11, 1e-8
WHITE_RADIUS = 30.0  # for each term's root; a row beyond it only whitens less well
NORM_EDGES = 2.0 ** (np.arange(-16 * 16, 24 * 16) / 16)  # so a bound is at most 4% loose
MEAN_RADIUS = 64.0  # times the mean outcome, while solving
MOST_ROUNDS, CLOSE_ENOUGH = 12, 0.03  # Newton's next step would be the square of this

Contributions = Callable[[Units], Mapping[str, Part]]


@dataclass(frozen=True)
class _Public:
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
        settings: Mapping[str, Matrix | float] | None = None,
    ) -> Asking[Measurement]:
        scope = self.scope

        def select(units: Units) -> Units:
            kept = units.select(scope.includes(units.columns, units.rows))
            return Units(kept.columns, kept.rows) if by_row and not share else kept

        query = self.inquiry.query(label, share, blocks, contributions, settings)
        columns = query.columns if share else scope.columns
        return (yield replace(query, columns=columns, select=select))


def measure(analysis: OneShot, inquiry: Inquiry) -> Asking[None]:
    declared, complete = inquiry.plan.columns, inquiry.scope
    scope = analysis.public_scope(declared)
    if scope is None:
        return (yield from regression.measure(analysis, inquiry))
    public, design = _Public(inquiry, scope), Design.of(analysis.formula, declared)

    def incomplete(units: Units) -> Vector:
        """One for each unit that lacks an outcome."""
        absent = ~complete.includes(units.columns, units.rows)
        return np.asarray(units.total(absent.astype(float)) > 0, dtype=float)

    rows = yield from _fingerprint(public)
    screen = yield from public.ask(
        "screen",
        {"incomplete": Block("cells", 1)},
        lambda units: {"incomplete": Part(np.zeros(units.count), incomplete(units))},
        share=SCREEN_SHARE,
    )
    missing = screen.sums["incomplete"]
    if missing.value[0] > max(MANY_MISSING * missing.noise_sd, 0.5):
        # Which covariates go with an outcome is then private, as they all are to this method.
        rest = Inquiry(inquiry.plan, analysis, inquiry.budget * inquiry.left)
        return (yield from regression.measure(analysis, rest))

    column = None if analysis.weight is None else declared[analysis.weight]
    heaviest = column.high if isinstance(column, Numeric) else 1.0
    white = yield from _whitened(public, design, analysis.weight, heaviest, max(rows, 1))
    radius, units = yield from _largest_norm(public, white, by_row=True)
    if analysis.clip is not None and analysis.clip < 1:
        radius *= analysis.clip
        white = replace(white, cap=radius)
    if inquiry.by_person:
        radius, units = yield from _largest_norm(public, white, by_row=False)
    outcome, rank = design.outcome, len(white.whitening)
    middle, reach = (outcome.low + outcome.high) / 2, (outcome.high - outcome.low) / 2 or 1.0

    def scores(units: Units, fitted: Callable[[Matrix], Vector | float]) -> Part:
        covariates, weights = white.rows(units.columns, units.rows)
        kept = units.to_rows(incomplete(units)) == 0
        residuals = np.where(kept, outcome.values(units.columns) - fitted(covariates), 0.0)
        return Part(units.total(covariates * (weights * residuals), radius * reach / 64))

    measures_spread = analysis.robust or analysis.family == "gaussian"
    answer = yield from public.ask(
        "sufficient",
        {"statistic": Block("sum", rank, radius * reach), "incomplete": Block("cells", 1)},
        lambda units: {
            "statistic": scores(units, lambda _: middle),
            "incomplete": Part(np.zeros(units.count), incomplete(units)),
        },
        share=inquiry.left - Fraction(SPREAD_SHARE) * measures_spread,
        settings={"whitening": white.whitening, "rank": rank, "units": units}
        | ({"cap": white.cap} if np.isfinite(white.cap) else {}),
    )
    if not measures_spread:
        return None
    present = max(1 - answer.sums["incomplete"].value[0] / max(units, 1), 0.5)
    statistic = answer.sums["statistic"].array() / present
    solution = yield from _solved(public, white, analysis.family, statistic, radius)
    mean = GLMS[analysis.family].mean

    def fitted(covariates: Matrix) -> Vector:
        return mean(product(solution[None], covariates)[0])

    def residuals(units: Units) -> dict[str, Part]:
        if analysis.robust:
            return {"products": scores(units, fitted)}
        covariates, _ = white.rows(units.columns, units.rows)
        gaps = outcome.values(units.columns) - fitted(covariates)
        return {"products": Part(np.where(incomplete(units) == 0, gaps, 0.0)[None])}

    size, bound = (rank, 2 * radius * reach) if analysis.robust else (1, 2 * reach)
    blocks = {"products": Block("gram", size, bound)}
    yield from public.ask("spread", blocks, residuals, share=inquiry.left)
    return None


def _fingerprint(public: _Public) -> Asking[float]:
    """Returns the number of rows."""
    names = public.scope.columns
    blocks = {f"hash {at}": Block("cells", BUCKETS, sqrt(HASHES)) for at in range(HASHES)}

    def hashed(units: Units) -> dict[str, Part]:
        return dict(zip(blocks, map(Part, buckets(units.columns, names)), strict=True))

    answer = yield from public.ask("fingerprint", blocks, hashed, by_row=True)
    return sum(answer.sums["hash 0"].value)


def _whitened(
    public: _Public, design: Design, weight: str | None, heaviest: float, rows: float
) -> Asking[Whitened]:
    """In two passes, as one grid can't resolve loose bounds or nearly collinear terms."""
    terms = len(design.terms)
    scales = [max(map(abs, feature.span)) or 1.0 for feature in design.features]
    white = Whitened(design, np.diag(1 / np.array(scales)), weight, heaviest)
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


def _largest_norm(public: _Public, white: Whitened, *, by_row: bool) -> Asking[tuple[float, float]]:
    """A bound on each unit's summed weighted norms, and the number of units."""

    def binned(units: Units) -> dict[str, Part]:
        covariates, weights = white.rows(units.columns, units.rows)
        norms = units.total(weights * np.sqrt(squared_norms(covariates)))
        return {"units": Part(np.searchsorted(NORM_EDGES[:-1], norms))}

    blocks = {"units": Block("cells", len(NORM_EDGES))}
    counts = (yield from public.ask("norms", blocks, binned, by_row=by_row)).sums["units"].array()
    return float(NORM_EDGES[np.flatnonzero(counts).max(initial=0)]), float(counts.sum())


def _solved(
    public: _Public, white: Whitened, family: str, centred: Vector, radius: float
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
    found, mean = starting_point(family, statistic, total, gram, span)
    for _ in range(0 if glm.is_linear else MOST_ROUNDS):
        level = min(MEAN_RADIUS * mean, 1.0 if family == "binomial" else np.inf)
        fitted, information = yield from moments(found, level or 1.0)
        step = np.linalg.lstsq(information, statistic - fitted)[0]
        # The root mean square of the move in the linear predictor.
        size = sqrt(max(step @ gram @ step, 0) / max(total @ np.linalg.lstsq(gram, total)[0], 1))
        found = found + step / max(size, 1)
        if size < CLOSE_ENOUGH:
            break
    return found
