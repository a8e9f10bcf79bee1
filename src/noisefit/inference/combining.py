"""One answer from the same analysis of several fully synthetic copies."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from noisefit.arrays import Matrix
from noisefit.errors import NoisefitError, quoted
from noisefit.inference.fit import Fit

FEW_COPIES = 20  # with fewer, the variance is so rough that intervals are needlessly wide
RATIO_NAMES = {"Logit": "odds ratio", "Log": "ratio of means"}  # by statsmodels' link


def combine(
    results: Iterable[Any] | None = None,
    variances: Iterable[Any] | None = None,
    *,
    estimates: Iterable[Any] | None = None,
) -> Fit:
    """Combine statsmodels results, or estimates and their variances, one of each for every copy.

    By the rule of Raghunathan, Reiter and Rubin, the variance is (1 + 1/m)·b − v̄, for m copies
    whose estimates have variance b and whose own variances average v̄. A copy's estimate is a
    number, a vector, a Series or a dict; its variance is the like, or a covariance matrix.

    >>> fit = combine([1.0, 2.0, 3.0], [0.1, 0.1, 0.1])
    >>> float(fit.params.iloc[0]), round(float(fit.bse.iloc[0]) ** 2, 4)
    (2.0, 1.2333)
    """
    if (results is None) == (estimates is None):
        raise NoisefitError("Give a list of fitted results, or estimates and variances.")
    given = _listed(results if estimates is None else estimates)
    ratio_names = set(map(_ratio_name, given))
    if variances is not None:
        spreads = _listed(variances)
    elif all(hasattr(one, "params") and hasattr(one, "cov_params") for one in given):
        given, spreads = [one.params for one in given], [one.cov_params() for one in given]
    else:
        raise NoisefitError(
            "combine takes results with params and cov_params(), or estimates and variances."
        )
    if len(given) < 2 or len(spreads) != len(given):
        raise NoisefitError(
            "combine needs an estimate and a variance from each of at least two copies; "
            f"it was given {len(given)} and {len(spreads)}."
        )
    labels = _labels(given[0])
    try:
        points = np.array([_aligned(one, labels) for one in given]).reshape(len(given), -1)
        within = np.mean([_covariance(one, labels, points.shape[1]) for one in spreads], axis=0)
    except NoisefitError:
        raise
    except (TypeError, ValueError):
        raise NoisefitError(
            "Each copy must give the same number of estimates, and a variance for each."
        ) from None
    size = points.shape[1]
    terms = labels or ([f"x{at + 1}" for at in range(size)] if size > 1 else ["estimate"])
    fit = _by_the_rule(tuple(map(str, terms)), points, within)
    return replace(fit, ratio_name=ratio_names.pop() if len(ratio_names) == 1 else None)


def _ratio_name(result: Any) -> str | None:
    model = getattr(result, "model", None)
    link = getattr(model, "link", None) or getattr(getattr(model, "family", None), "link", None)
    return RATIO_NAMES.get(type(link).__name__)


def _by_the_rule(terms: tuple[str, ...], points: Matrix, within: Matrix) -> Fit:
    copies = len(points)
    kept = np.isfinite(points).all(axis=0) & np.isfinite(np.diag(within))
    points, within = np.where(kept, points, 0), np.where(np.outer(kept, kept), within, 0)
    between = (1 + 1 / copies) * np.atleast_2d(np.cov(points, rowvar=False))
    outer, inner = np.diag(between), np.diag(within)
    variance = outer - inner
    df = (copies - 1) * np.divide(variance, outer, out=np.zeros(len(terms)), where=outer > 0) ** 2
    # The difference has failed if it is negative, or so near zero that it has no degree of freedom.
    # Then nothing is subtracted, and the variance is at least that of a real sample of this size.
    failed = (variance <= 0) | ((df < 1) & (variance < inner))
    variance = np.where(failed, np.maximum(outer, inner), variance)
    # The difference of two matrices needn't be a covariance, but its correlations are near those
    # of their sum, which is one.
    pooled = between + within
    scale = np.sqrt(
        np.divide(variance, outer + inner, out=np.zeros(len(terms)), where=variance > 0)
    )
    covariance = pooled * np.outer(scale, scale)
    np.fill_diagonal(covariance, np.where(kept, variance, np.inf))
    notes = {
        f"For {', '.join(np.array(terms)[failed & kept])} the rule's variance was negative or "
        "next to zero, so a larger one stands in. More copies would cure it.": any(failed & kept),
        "A term that some copy could not estimate is unbounded.": not kept.all(),
        f"With under {FEW_COPIES} copies the intervals are needlessly wide.": copies < FEW_COPIES,
    }
    return Fit(
        analysis="combined",
        title="Combined over synthetic copies",
        terms=terms,
        estimate=np.where(kept, points.mean(axis=0), np.nan),
        covariance=covariance,
        df=np.where(failed, copies - 1, df),
        facts=(("Copies", str(copies)),),
        notes=tuple(note for note, applies in notes.items() if applies),
    )


def _listed(values: Any) -> list[Any]:
    if hasattr(values, "iterrows"):  # a DataFrame of copies by terms
        return [row for _, row in values.iterrows()]
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise NoisefitError("combine takes a list, with one entry for each copy.")
    return list(values)


def _labels(value: Any) -> list[Any]:
    return list(value.keys()) if hasattr(value, "keys") else []


def _aligned(value: Any, labels: list[Any]) -> Matrix:
    """A vector or matrix with its terms in the first copy's order."""
    if not labels or not (own := _labels(value)):
        return np.asarray(value, dtype=float)
    if odd := sorted(map(str, set(own) ^ set(labels))):
        raise NoisefitError(
            f"The term {quoted(odd[0])} is in some copies' results but not in others. "
            "Keep every level in every copy, with a categorical type, or merge rare levels."
        )
    return np.array([_aligned(value[label], labels) for label in labels])


def _covariance(value: Any, labels: list[Any], size: int) -> Matrix:
    found = _aligned(value, labels)
    matrix = found.reshape(size, size) if found.ndim == 2 else np.diag(found.reshape(size))
    if (np.diag(matrix) < 0).any():
        raise NoisefitError("A variance can't be negative. Give squared standard errors.")
    return matrix
