"""The share of each of k categories."""

from typing import Any

import numpy as np

from noisefit.errors import NoisefitError
from noisefit.families.discrete import nearest_shares
from noisefit.rr import cells, results
from noisefit.rr.choices import Categories
from noisefit.rr.limits import Shares, confined_rules
from noisefit.rr.results import ShareFit
from noisefit.rr.sampling import sampled


def shares(
    answers: Any,
    design: Categories,
    *,
    weights: Any = None,
    strata: Any = None,
    clusters: Any = None,
    missing: Any = (),
) -> ShareFit:
    """Unbiased shares that add up to 1, each with its own Clopper–Pearson interval.

    >>> from noisefit import rr
    >>> design = rr.categories(["a", "b", "c"], truthful="1/2")
    >>> shares(["a"] * 30 + ["b"] * 20 + ["c"] * 10, design).estimate.round(3).tolist()
    [0.667, 0.333, 0.0]
    """
    if not isinstance(design, Categories):
        raise NoisefitError(
            "shares needs a design from rr.categories; for yes or no, use prevalence."
        )
    truthful = float(design.truthful)
    if not truthful:
        raise NoisefitError("This design carries no information: nobody is asked for the truth.")
    cells.check_same_rows(answers, weights=weights, strata=strata, clusters=clusters)
    said = design.positions(answers, "answers", missing)
    skipped, count = results.count_skipped(said), len(design.levels)
    sampling = sampled(said >= 0, weights, strata, clusters)
    weight = sampling.weights if sampling else None
    totals = np.bincount(said + 1, weight, minlength=count + 1)[1:]
    rates = totals / totals.sum()
    size = totals.sum() if weight is None else weight.sum() ** 2 / (weight @ weight)
    ones = np.ones(count)
    found = Shares.counted(
        rates * size, size * ones, np.array(design.forced, float), truthful * ones
    )
    if sampling:
        centring = (np.eye(count) - rates[:, None]) / (totals.sum() * truthful)
        linearised = centring @ sampling.spread_over(said, sampling.weights, count) @ centring.T
        df = sampling.df(sampling.weights > 0) * ones
        found, covariance = results.under_sampling(found, linearised, df)
    else:
        covariance = -np.outer(rates, rates) / (size * truthful**2)
        floor = rates * (1 - rates) / (size * truthful**2)
        np.fill_diagonal(covariance, np.maximum(found.variance(found.estimate), floor))

    terms = tuple(f"share[{label}]" for label in design.labels)
    bounded, error = nearest_shares(found.estimate), np.sqrt(np.diag(covariance))
    notes = results.range_notes(terms, found.estimate, found.limits)
    return ShareFit(
        analysis="shares",
        title="Shares from randomized response",
        terms=terms,
        estimate=found.estimate,
        covariance=covariance,
        df=found.df,
        rules=confined_rules(
            "clopper-pearson", found.limits, found.estimate, error, found.df, 0 * ones
        ),
        facts=(
            ("Design", str(design)),
            ("Answers", f"{len(said) - skipped:,}; {skipped:,} skipped"),
            ("Target", results.sampling_fact(sampling)),
            results.bounded_fact(design.labels, bounded),
        ),
        notes=(*notes, *([results.NO_DF] if np.isinf(error).any() else [])),
        nobs=len(said) - skipped,
        bounded_estimate=bounded,
        skipped=skipped,
    )
