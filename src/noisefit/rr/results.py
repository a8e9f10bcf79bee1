"""The fit of a prevalence or of shares, and what its summary says."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from noisefit.arrays import Indices, Matrix, Vector
from noisefit.display.text import number
from noisefit.errors import NoisefitError
from noisefit.inference.fit import Fit
from noisefit.rr.limits import Limits, Shares
from noisefit.rr.sampling import Sampling

if TYPE_CHECKING:
    import pandas as pd

MISFIT_TAIL = 0.001  # a sound survey with nobody in the trait trips this once in a thousand
NO_DF = (
    "With only one cluster in each stratum, the variance can't be estimated, so an interval that "
    "spans the whole range is given."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShareFit(Fit):
    """A `Fit` whose estimates are unbiased, and so may fall outside [0, 1]."""

    bounded_estimate: Vector
    skipped: int

    @property
    def bounded(self) -> pd.Series[float]:
        """The estimates moved into their possible range, which makes them biased."""
        return self._series(self.bounded_estimate)


def count_skipped(answers: Indices) -> int:
    skipped = int(np.count_nonzero(answers < 0))
    if skipped == len(answers):
        raise NoisefitError(f"There are no answers to estimate from ({skipped:,} skipped).")
    return skipped


def sampling_fact(sampling: Sampling | None, population: str = "sampled") -> str:
    if population == "fixed":
        return "these respondents, as a fixed group"
    return f"the population sampled ({sampling.description if sampling else 'at random'})"


def bounded_fact(terms: tuple[str, ...], bounded: Vector) -> tuple[str, str]:
    values = [f"{term} {number(value)}" for term, value in zip(terms, bounded, strict=False)]
    return "Bounded estimate (biased)", ", ".join(values) if len(terms) > 1 else number(bounded[0])


def range_notes(terms: tuple[str, ...], estimate: Vector, limits: Limits) -> list[str]:
    """Why an estimate is outside [0, 1]: chance, or answers that the design can't explain."""
    outside = (estimate < -1e-12) | (estimate > 1 + 1e-12)
    if not outside.any():
        return []
    low, high = limits(np.full(len(terms), MISFIT_TAIL / len(terms)))
    misfits = [term for term, off in zip(terms, (high < 0) | (low > 1), strict=True) if off]
    if misfits:
        return [
            f"The answers don't fit this design at any value of {', '.join(misfits)}. Check that "
            "yes and no are not swapped, that the design is the one used, and whether respondents "
            "followed it. Don't rely on the interval until then."
        ]
    return [
        "The unbiased estimate falls outside [0, 1], as it will by chance when the truth is near "
        "an end. Average or combine the unbiased figure, never the bounded one."
    ]


def under_sampling(shares: Shares, linearised: Matrix, df: Vector) -> tuple[Shares, Matrix]:
    """The shares and their covariance, given the survey's own estimate of that covariance.

    That estimate collapses when nearly all answers agree, so at an end of the range the variance
    of independent answers is its floor. Intervals are never narrower than independence implies.
    """
    independent, found = shares.variance(shares.estimate), np.diag(linearised)
    sound = (shares.estimate > 1e-12) & (shares.estimate < 1 - 1e-12) & (found > 1e-9 * independent)
    variance = np.where(sound, found, np.maximum(found, independent))
    covariance = linearised.copy()
    np.fill_diagonal(covariance, np.where(df > 0, variance, np.inf))
    inflation = np.maximum(variance / independent, 1)
    return replace(shares, inflation=inflation, df=np.maximum(df, 1.0)), covariance
