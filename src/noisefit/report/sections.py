"""What the page shows of each analysis: a table whose rows each carry their own plot."""

from dataclasses import dataclass
from math import isfinite

import numpy as np

from noisefit.arrays import Matrix
from noisefit.display.overview import description, scope_facts
from noisefit.display.text import number, percent
from noisefit.inference.fit import Fit
from noisefit.inference.published import Release, fit_options
from noisefit.plan.distribution import Distribution
from noisefit.plan.one_shot import OneShot
from noisefit.plan.quantiles import Quantiles
from noisefit.plan.tables import Tables

MOST_TABLES, MOST_LINES = 20, 500  # more is for a program to read, not a person
INSET = 4.0  # per cent of a plot's width, left at each side for the arrows


@dataclass(frozen=True)
class Line:
    """One term. Places are in per cent of the plot's width."""

    term: str
    estimate: str
    interval: str
    ratio: str
    noise: str
    point: float | None
    span: tuple[float, float]
    sampling_span: tuple[float, float] | None
    is_open: tuple[bool, bool]
    zero: float | None


@dataclass(frozen=True)
class Panel:
    caption: str | None
    lines: list[Line]
    axis: tuple[str, str] | None  # the ends of a scale that the lines share
    ratio_name: str | None
    left_out: int


@dataclass(frozen=True)
class Section:
    name: str
    description: str
    facts: list[tuple[str, str]]
    panels: list[Panel]
    notes: list[str]
    needs_covariates: bool = False


def section_of(release: Release, name: str, covariates: object, alpha: float) -> Section:
    released, share = release.released(name), release.plan.shares()[name]
    analysis, notes = released.analysis, list[str]()
    facts = {"Share of the privacy budget": percent(float(share))} | scope_facts(analysis)
    needs_covariates = isinstance(analysis, OneShot) and released.has("sufficient")
    fits: dict[str | None, Fit] = {}
    if isinstance(analysis, Tables):
        for table in analysis.tables[:MOST_TABLES]:
            fits[f"Shares by {' × '.join(table)}"] = release.fit(name, table=table)
        if (more := len(analysis.tables) - MOST_TABLES) > 0:
            notes.append(f"The release has {more:,} more tables than are shown here.")
    elif covariates is not None and "covariates" in fit_options(released):
        fits[None] = release.fit(name, covariates=covariates)
    elif needs_covariates:
        notes.append("Its estimates need the table of public covariates as well as the release.")
    else:
        fits[None] = release.fit(name)
    for fit in fits.values():
        facts |= {label: value for label, value in fit.facts if label not in ("Privacy", "Formula")}
        notes += fit.notes
    same_units = isinstance(analysis, Tables | Quantiles) or (
        isinstance(analysis, Distribution) and analysis.distribution in ("bernoulli", "categorical")
    )
    return Section(
        name,
        description(analysis),
        list(facts.items()),
        [_panel(caption, fit, alpha, same_units) for caption, fit in fits.items()],
        list(dict.fromkeys([*_noise_note(list(fits.values())), *notes])),
        needs_covariates,
    )


def _noise_note(fits: list[Fit]) -> list[str]:
    shares = np.concatenate([[], *(fit.noise_share for fit in fits if fit.noise_share is not None)])
    shares = shares[np.isfinite(shares)]
    if not len(shares):
        return []
    ends = " to ".join(dict.fromkeys(map(percent, (shares.min(), shares.max()))))
    return [f"Privacy noise is {ends} of the variance here. The rest comes from sampling."]


def _panel(caption: str | None, fit: Fit, alpha: float, same_units: bool) -> Panel:
    values = np.column_stack([fit.estimate, fit.bounds(alpha)])[:MOST_LINES]
    shares = np.full(len(values), np.nan) if fit.noise_share is None else fit.noise_share
    shares = shares[:MOST_LINES]
    edges = _edges(values, same_units)
    with np.errstate(invalid="ignore", over="ignore"):
        inner = values[:, :1] + (values[:, 1:] - values[:, :1]) * np.sqrt(1 - shares[:, None])
        marks = np.column_stack([values, inner, np.zeros(len(values))])
        parts = np.clip((marks - edges[:, :1]) / np.diff(edges), 0, 1)
        places, ratios = np.round(INSET + (100 - 2 * INSET) * parts, 2), np.exp(values)
    lines = []
    for at, (estimate, low, high) in enumerate(values.tolist()):
        point, start, end, inner_start, inner_end, zero = places[at].tolist()
        has_inner = isfinite(low + high + inner_start + inner_end)
        ratio = f"{number(ratios[at, 0])} ({_between(*ratios[at, 1:])})"
        lines.append(
            Line(
                term=fit.terms[at],
                estimate=number(estimate),
                interval=_between(low, high),
                ratio=(ratio if isfinite(low) or isfinite(high) else "–"),
                noise=percent(shares[at]),
                point=point if isfinite(point) else None,
                span=(start, end),
                sampling_span=(inner_start, inner_end) if has_inner else None,
                is_open=(not isfinite(low), not isfinite(high)),
                zero=zero if edges[at, 0] <= 0 <= edges[at, 1] else None,
            )
        )
    axis = (f"{edges[0, 0]:,.10g}", f"{edges[0, 1]:,.10g}") if same_units else None
    return Panel(caption, lines, axis, fit.ratio_name, len(fit.terms) - len(lines))


def _edges(values: Matrix, same_units: bool) -> Matrix:
    """Each line's scale. Terms in different units each get their own, with zero in the middle."""
    known = np.where(np.isfinite(values), values, 0.0)
    if not same_units:
        reach = np.abs(known).max(axis=1)
        return np.outer(np.where(reach > 0, reach, 1.0), [-1, 1])
    low, high = min(known.min(), 0.0), max(known.max(), 0.0)
    step = 10 ** np.floor(np.log10(high - low or 1.0)) / 2
    low, high = np.floor(low / step) * step, np.ceil(high / step) * step
    return np.tile([low, max(high, low + step)], (len(values), 1))


def _between(low: float, high: float) -> str:
    if not (isfinite(low) or isfinite(high)):
        return "unbounded"
    return f"{number(low)} to {number(high)}".replace("inf", "∞")
