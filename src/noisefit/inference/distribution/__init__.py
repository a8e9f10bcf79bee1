"""Fitting a released exponential family, and drawing copies from it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from noisefit.arrays import Columns, Vector
from noisefit.errors import NoisefitError
from noisefit.families.censored import Censored, clamped
from noisefit.families.exponential import ExponentialFamily
from noisefit.inference.calibration import DRAWS, Options
from noisefit.inference.clipping import design_notes
from noisefit.inference.distribution.estimator import Heading, estimated, unbounded, usable_region
from noisefit.inference.distribution.evidence import Reading, read
from noisefit.inference.distribution.radii import Radii
from noisefit.inference.distribution.region import Region, Terms
from noisefit.inference.fit import Fit
from noisefit.inference.synthesis.model import Sampler, Synthesizer
from noisefit.plan.columns import Categorical, Column, Numeric
from noisefit.plan.distribution import MOST_CLIPPED_COLUMNS, Distribution, Encoding
from noisefit.record.released import Released

CANDIDATES = 16  # draws of a copy's mean, of which the first within the family's range is used


def fit(
    released: Released[Distribution],
    *,
    method: str = "plug-in",
    interval: str = "wald",
    draws: int = DRAWS,
    seed: int = 0,
) -> Fit:
    """`method` is "plug-in" or "noise-aware"; `interval` is "wald", "bootstrap" or "lr"."""
    options, analysis = Options(method, interval, draws, seed), released.analysis
    encoding, family, reading = _opened(released)
    counted = "People" if released.plan.privacy.person and analysis.weight else "Rows"
    facts = (counted, f"about {reading.rows:,.0f}"), *options.facts(robust=analysis.robust)
    notes = list(design_notes(released))
    if analysis.clips:
        ends = ", ".join(f"[{low:g}, {high:g}]" for low, high in encoding.clipped)
        notes.append(
            f"Values were clipped to {ends} (clip = {analysis.clip:g}). The estimating equation "
            "is corrected for that under the model, so it relies on the model's tail."
        )
    title = f"{released.name}: {family.title} of {', '.join(analysis.names)}"
    heading = Heading(released.name, title, facts, tuple(notes), reading.rows)
    with np.errstate(all="ignore"):
        region = usable_region(family, reading.evidence)
        if isinstance(region, str):
            return unbounded(encoding.family, encoding.declared, region, heading)
        return estimated(region, options, heading)


def synthesizer(released: Released[Distribution]) -> Synthesizer:
    encoding, family, reading = _opened(released)
    base, names = encoding.family, released.analysis.names
    if not base.has_density:
        raise NoisefitError(f"{base.title} needs a quantile function to draw rows.")
    with np.errstate(all="ignore"):
        region = usable_region(family, reading.evidence)
        if isinstance(region, str):
            raise NoisefitError(f"{region}, so there is nothing to draw copies from.")
        axes = Terms(region, family.usual, family.limits)
        stretch = float(np.sqrt(Radii(axes, Options()).variance.max()))
    declared = {name: released.plan.columns[name] for name in names}

    def draw(rng: np.random.Generator) -> Sampler:
        with np.errstate(all="ignore"):
            natural = _drawn_natural(region, stretch, encoding, rng)

        def sampler(count: int) -> Columns:
            rows = clamped(base.sample(natural, count, rng), encoding.declared)
            return {
                name: _as_declared(values, column, encoding)
                for (name, column), values in zip(declared.items(), rows, strict=True)
            }

        return sampler

    preserves = (
        f"The copies follow the fitted model ({base.title.lower()}), kept within the declared "
        "bounds. They preserve its parameters, and nothing else of the real data's shape."
    )
    return Synthesizer(declared, reading.rows, draw, preserves)


def _opened(released: Released[Distribution]) -> tuple[Encoding, ExponentialFamily, Reading]:
    analysis = released.analysis
    encoding = analysis.encoding(released.plan.columns, released.plan.privacy)
    family = encoding.family
    if analysis.clips:
        family = Censored(family, encoding.clipped, encoding.declared)
    return encoding, family, read(released, encoding)


def _drawn_natural(
    region: Region, stretch: float, encoding: Encoding, rng: np.random.Generator
) -> Vector:
    """Parameters whose rows have a freshly drawn mean, even after they are clamped."""
    family, base, box = region.family, encoding.family, encoding.declared
    errors = stretch * rng.standard_normal((CANDIDATES, family.size)) @ region.root.T
    means = np.vstack([region.anchor + errors, region.anchor])
    inside = family.contains(means)
    mean = means[inside.argmax()][None]
    if not inside[:-1].any():  # as with many rare levels, of which one is always negative
        margin = np.linalg.norm(region.evidence.noise[1:], axis=1) / CANDIDATES
        mean = family.inner(region.evidence.mean + errors[0], margin)[None]
    natural = family.natural(mean)[0]
    if family is base and not encoding.has_levels and len(box) <= MOST_CLIPPED_COLUMNS:
        matched = Censored(base, box, box).natural(mean)[0]
        natural = matched if np.isfinite(matched).all() else natural
    return np.asarray(natural if np.isfinite(natural).all() else region.natural)


def _as_declared(values: Vector, column: Column, encoding: Encoding) -> NDArray[Any]:
    if isinstance(column, Categorical) and not encoding.has_levels:  # levels that are numbers
        levels = np.array(column.levels, dtype=float)
        order = np.argsort(levels)
        return order[np.searchsorted((levels[order][1:] + levels[order][:-1]) / 2, values)]
    fits = not isinstance(column, Numeric) or (column.low % 1 == column.high % 1 == 0)
    is_whole = encoding.family.is_whole and fits and values.max(initial=0) < 2**53
    return values.astype(np.int64) if is_whole else values
