"""Each cell's share of the population, with Wilson's score interval extended to noisy counts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtr, ndtri

from noisefit.arrays import Matrix, Vector
from noisefit.errors import NoisefitError
from noisefit.inference.fit import Fit
from noisefit.inference.intervals import Wald, check_alpha
from noisefit.inference.synthesis.copies import level_index
from noisefit.inference.tables.counts import Counts
from noisefit.plan.junction import Margin

if TYPE_CHECKING:
    import pandas as pd

MOST_ENTRIES = 2**25  # of a covariance matrix, or of the functions that give it: 256 MB


@dataclass(frozen=True)
class Score:
    """The shares p for which count − p·total is within its error of zero.

    That error is computed at p, not at the estimate, so it doesn't vanish in an empty cell, and
    it holds the total's noise as in Fieller's interval for a ratio. All vectors have one entry a
    cell; `with_total` is the covariance of a cell's noise with the total's.
    """

    estimate: Vector
    count: Vector
    design_effect: Vector
    noise: Vector
    with_total: Vector
    total: float
    total_noise: float
    is_trusted: bool

    def variance(self, share: Vector) -> tuple[Vector, Vector]:
        """Of count − share·total: from sampling, and from noise."""
        sampling = self.design_effect * self.total * share * (1 - share)
        return sampling, self.noise - 2 * share * self.with_total + share**2 * self.total_noise

    def bounds(self, alpha: float) -> Matrix:
        squared = ndtri(alpha / 2) ** 2
        sampling = self.design_effect * self.total
        curve = self.total**2 + squared * (sampling - self.total_noise)
        if not self.is_trusted or self.total**2 <= squared * self.total_noise:
            return np.tile([0.0, 1.0], (len(self.count), 1))
        ends = []
        for side in (-1, 1):
            count = self._corrected(side)
            middle = (count * self.total + squared * (sampling / 2 - self.with_total)) / curve
            reach = np.sqrt(np.maximum(middle**2 - (count**2 - squared * self.noise) / curve, 0))
            ends.append(np.clip(middle + side * reach, 0, 1))
        low, high = np.minimum(ends[0], self.estimate), np.maximum(ends[1], self.estimate)
        return np.column_stack([np.where(low < 1e-9, 0, low), np.where(high > 1 - 1e-9, 1, high)])

    def pvalues(self, null: Vector) -> Vector:
        share = np.clip(null, 0, 1)
        side = np.where(share > self.estimate, 1, -1)
        gap = np.maximum(side * (share * self.total - self._corrected(side)), 0) * self.is_trusted
        sampling, noise = self.variance(share)
        return np.where(share == null, 2 * ndtr(-gap / np.sqrt(sampling + noise)), 0.0)

    def _corrected(self, side: Any) -> Vector:
        """With half a unit for continuity, without which a rare cell's coverage dips to 84%."""
        return np.asarray(np.clip(self.count + side * self.design_effect / 2, 0, self.total))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Shares(Fit):
    """A fit whose covariance matrix, which may be vast, is computed only when it is asked for."""

    error: Vector
    covariance_of: Callable[[], Matrix]
    covariance: Matrix = field(
        init=False,
        default=cached_property(lambda self: self.covariance_of()),  # type: ignore[arg-type]
    )

    @cached_property
    def _wald(self) -> Wald:
        return Wald(self.estimate, self.error, np.full(len(self.terms), np.inf))


def fit_shares(counts: Counts, margins: Sequence[Margin]) -> Fit:
    score, schema = _score(counts, margins), counts.schema
    sampling, noise = score.variance(score.estimate)
    error = np.sqrt(sampling + noise) / score.total
    error = error if score.is_trusted else np.full_like(error, np.inf)
    doubt = [f"{counts.doubt}, so every interval is the whole range."] if counts.doubt else []
    return Shares(
        analysis=counts.name,
        title=f"{counts.name}: Cell shares",
        terms=tuple(term for margin in margins for term in schema.terms(margin)),
        estimate=score.estimate,
        error=error,
        covariance_of=partial(_covariance, counts, margins, error),
        noise_share=noise / (sampling + noise),
        rules={"score": score},
        facts=counts.facts,
        notes=(*doubt, *counts.design_notes),
        nobs=counts.rows,
    )


def cell_table(counts: Counts, margin: Margin, alpha: float) -> pd.DataFrame:
    """A count's interval is for the population's share times this table's true total."""
    import pandas as pd

    check_alpha(alpha)
    score = _score(counts, [margin])
    of_counts = replace(score, with_total=np.zeros_like(score.count), total_noise=0.0)
    count_bounds = of_counts.bounds(alpha) * score.total
    # A count is not held under the noisy total, as a share is under one.
    count_bounds[:, 1] = np.maximum(
        count_bounds[:, 1], score.count - ndtri(alpha / 2) * score.noise**0.5
    )
    if not score.is_trusted:
        count_bounds[:, 1] = np.inf
    levels = (level_index(counts.schema.columns[name]) for name in margin)
    index = pd.MultiIndex.from_product(list(levels), names=margin)
    values = [score.estimate * score.total, count_bounds, score.estimate, score.bounds(alpha)]
    return pd.DataFrame(
        np.column_stack(values),
        index if len(margin) > 1 else index.get_level_values(0),
        ["count", "count_low", "count_high", "share", "share_low", "share_high"],
    )


def _score(counts: Counts, margins: Sequence[Margin]) -> Score:
    total_noise = counts.inflation * counts.pooling.total_variance
    parts = []
    for margin in margins:
        table, size = counts.schema.home(margin, "This table"), counts.schema.cells(margin)
        parts.append(
            [
                counts.margin(counts.shares, table, margin),
                counts.margin(counts.cells, table, margin),
                counts.design_effects(table, margin),
                np.full(size, counts.inflation * counts.pooling.cell_variance(table, margin)),
                np.full(size, total_noise / size),
            ]
        )
    share, count, effect, noise, with_total = map(np.concatenate, zip(*parts, strict=True))
    is_trusted = counts.doubt is None
    return Score(
        share, count, effect, noise, with_total, counts.safe_total, total_noise, is_trusted
    )


def _covariance(counts: Counts, margins: Sequence[Margin], error: Vector) -> Matrix:
    schema, start = counts.schema, 0
    homes = [schema.home(margin, "This table") for margin in margins]
    if len(error) * sum(schema.cells(schema.tables[at]) for at in set(homes)) > MOST_ENTRIES:
        raise NoisefitError(
            f"There are too many cells for a covariance matrix of {len(error):,} shares. "
            'Fit a smaller table, as in fit(name, table=["sex", "insured"]).'
        )
    if counts.doubt is not None:
        return np.diag(error)
    functions = {at: np.zeros((len(error), schema.cells(schema.tables[at]))) for at in homes}
    for margin, table in zip(margins, homes, strict=True):
        share = counts.margin(counts.shares, table, margin)
        marks = schema.collapse(schema.tables[table], margin) == np.arange(len(share))[:, None]
        functions[table][start : start + len(share)] = marks - share[:, None]
        start += len(share)
    covariance = counts.sampling_covariance(functions) + counts.noise_covariance(functions)
    scale = error / np.sqrt(np.diag(covariance))  # to agree with the cells' own design effects
    return np.asarray(covariance * np.outer(scale, scale))
