"""Quantiles, with the order-statistic interval extended to noisy counts.

A value is ruled out when the count below it is too far from level × total, for the sampling
error and the noise together. The interval runs between the outermost edges not ruled out. To miss
on one side, the first cut beyond the true quantile must itself be ruled out, which is a single
test. That holds for any distribution, and for edges chosen from earlier answers.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from noisefit.arrays import Matrix, Vector
from noisefit.inference.clipping import TOO_FEW, Clipping, design_notes, plausible
from noisefit.inference.fit import Fit
from noisefit.inference.intervals import Inverted
from noisefit.inference.ranks import Ranks
from noisefit.plan.columns import Numeric
from noisefit.plan.quantiles import Quantiles
from noisefit.record.released import Released

UNSEEN_UNITS = 2.0  # far in a tail, a measured variance allows for so many units that it missed


@dataclass(frozen=True)
class _Evidence:
    """For each quantile and inner cut, the z-score that the quantile lies beyond the cut.

    Each is the least over that cut and all those outside it.
    """

    ranks: Ranks
    is_above: Matrix
    is_below: Matrix

    def bounds(self, alpha: float) -> Matrix:
        bar, last = -ndtri(alpha / 2), self.is_above.shape[1]
        low, _ = self.ranks.ends(np.sum(self.is_above > bar, axis=1))
        _, high = self.ranks.ends(last - np.sum(self.is_below > bar, axis=1))
        return np.column_stack([low, high])


def fit(released: Released[Quantiles]) -> Fit:
    analysis, answer = released.analysis, released.last("ranks")
    levels, column = np.array(analysis.quantiles), analysis.column(released.plan.columns)
    ranks, clipping = Ranks.of(answer), Clipping.of(answer)
    doubt = clipping.doubt if ranks.is_seen else TOO_FEW
    cells, parts = ranks.locate(levels)
    low, high = ranks.ends(cells)

    sampling, unit = _sampling_variance(released, levels, ranks)
    noise = clipping.inflation * np.array([ranks.noise_variance(level)[1:-1] for level in levels])
    gaps = levels[:, None] * ranks.total - ranks.below[1:-1]
    # Half a unit corrects for continuity, as the exact binomial interval does.
    above, below = (
        (side * gaps - unit / 2) / np.sqrt(sampling[:, None] + noise) for side in (1, -1)
    )
    above, below = (np.minimum.accumulate(z, axis=1) for z in (above, below[:, ::-1]))
    evidence = _Evidence(ranks, above * (doubt is None), below * (doubt is None))

    bounds = evidence.bounds(0.05)
    error = (bounds[:, 1] - bounds[:, 0]) / (2 * ndtri(0.975))
    nearby = noise[np.arange(len(levels)), np.minimum(cells, noise.shape[1] - 1)]
    covariance = _correlation(levels) * np.outer(error, error)
    label = "Rows" if analysis.weight is None else "Total weight"
    return Fit(
        analysis=released.name,
        title=f"{released.name}: Quantiles of {analysis.name}",
        terms=tuple(f"quantile[{level}]" for level in analysis.quantiles),
        estimate=np.clip(low + parts * (high - low), *bounds.T),
        covariance=covariance if doubt is None else np.diag(np.full(len(levels), np.inf)),
        noise_share=nearby / (nearby + sampling),
        rules={"rank": Inverted(evidence.bounds)},
        facts=((label, f"{ranks.total:,.0f} ± {ranks.total_sd:,.0f} (noisy)"),),
        notes=_notes(released, column, doubt),
        nobs=ranks.total if analysis.weight is None else None,
    )


def _sampling_variance(
    released: Released[Quantiles], levels: Vector, ranks: Ranks
) -> tuple[Vector, float]:
    """Of below − level·total at each true quantile, and the mass of a typical row's unit."""
    total = max(ranks.total, 0) + ranks.total_sd
    if released.analysis.weight is None and released.plan.privacy.person is None:
        return levels * (1 - levels) * total, 1.0
    found = plausible(released.last("spread"), "squares", "sum", len(levels) + 1)
    squares = np.maximum(found.array(), 0) + found.noise_sd
    unit = float(squares[-1] / total)
    unseen = UNSEEN_UNITS * (unit * np.maximum(levels, 1 - levels)) ** 2
    return np.hypot(squares[:-1], unseen), unit


def _correlation(levels: Vector) -> Matrix:
    """That of sample quantiles, whatever the density."""
    odds = levels / (1 - levels)
    return np.asarray(np.sqrt(np.minimum.outer(odds, odds) / np.maximum.outer(odds, odds)))


def _notes(released: Released[Quantiles], column: Numeric, doubt: str | None) -> tuple[str, ...]:
    notes = [
        f"{doubt}, so every interval is the whole range."
        if doubt
        else "Intervals come from ranks. A standard error is an interval's width over 3.92, "
        "and is zero where the quantile surely sits on one repeated value."
    ]
    if column.is_date:
        notes.append("Dates are in days since 1970-01-01.")
    return (*notes, *design_notes(released))
