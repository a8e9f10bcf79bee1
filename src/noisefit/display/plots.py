"""Plots of estimates and their intervals. Labels are drawn as typed, never as mathematics."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from noisefit.display.summary import Records, level
from noisefit.display.text import printable
from noisefit.errors import NoisefitError

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

MOST_TERMS = 500  # as many as a regression may have
LONGEST_LABEL = 48  # a longer one would leave the plot no room
ON_THE_EDGE: dict[str, Any] = {"clip_on": False, "in_layout": False}  # for a mark drawn whole there
BAND = 0.6  # of a term's line, which several fits share


def axes_or_new(ax: Axes | None, height: float = 4) -> Axes:
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=(7, height), layout="constrained")[1]


def short(label: str) -> str:
    text, half = printable(label), LONGEST_LABEL // 2
    return text if len(text) <= LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}"


def legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    # The labels go in afterwards, as Matplotlib drops one that starts with an underscore.
    texts = ax.legend(handles, ["-"] * len(handles), fontsize="small").get_texts()
    for text, label in zip(texts, labels, strict=True):
        text.set(text=short(label), parse_math=False, usetex=False)


def plain_log_ticks(axis: Axis, span: float) -> None:
    """Label a log scale 0.5, 1, 2 rather than in powers of ten. `span` is its top over its foot."""
    from matplotlib.ticker import LogLocator, NullLocator

    steps = (1, 1.2, 1.5, 2, 3, 5, 7) if span < 12 else (1, 2, 5) if span < 300 else (1,)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())


def coefplot(
    fits: Mapping[str, Records], alpha: float, ax: Axes | None = None, ratio: str | None = None
) -> Axes:
    """One line a term. An unbounded interval runs to an arrow at the edge.

    With `ratio`, the name of exp(coefficient), that is what is drawn, on a log scale.
    """
    terms = list(dict.fromkeys(record["term"] for records in fits.values() for record in records))
    if len(terms) > MOST_TERMS:
        raise NoisefitError(f"A plot holds {MOST_TERMS} terms, not {len(terms):,}. Fit fewer.")
    ax = axes_or_new(ax, 1.2 + (0.2 + 0.1 * len(fits)) * len(terms))
    values = [
        np.array([[r["estimate"], r["conf_low"], r["conf_high"]] for r in records])
        for records in fits.values()
    ]
    everything = np.vstack(values)
    finite = np.append(everything[np.isfinite(everything)], 0.0)
    margin = 0.05 * (np.ptp(finite) or 1.0)
    edges = np.array([finite.min() - margin, finite.max() + margin])
    edges = np.clip(edges, -200, 200) if ratio else edges  # so that their exponentials are finite
    scaled = np.exp if ratio else np.asarray
    ax.axvline(float(scaled(0.0)), color="0.7", linewidth=1)
    points = []
    for at, (records, found) in enumerate(zip(fits.values(), values, strict=True)):
        places = np.array([terms.index(record["term"]) for record in records], dtype=float)
        places += BAND * ((at + 0.5) / len(fits) - 0.5)
        estimate, low, high = scaled(np.clip(found, *edges)).T
        points += ax.plot(estimate, places, "o", markersize=5)
        color = points[-1].get_color()
        ax.hlines(places, low, high, color=color)
        for ends, is_open, arrow in zip((low, high), np.isinf(found.T[1:]), "<>", strict=True):
            ax.plot(ends[is_open], places[is_open], arrow, color=color, **ON_THE_EDGE)
    if ratio:
        ax.set_xscale("log")
        plain_log_ticks(ax.xaxis, float(np.exp(np.ptp(edges))))
    ax.set_yticks(range(len(terms)), list(map(short, terms)), parse_math=False, usetex=False)
    ax.set(xlim=scaled(edges), ylim=(len(terms) - 0.5, -0.5))
    ax.set_xlabel(f"{(ratio or 'estimate').capitalize()} and {level(alpha)} interval", usetex=False)
    if len(fits) > 1:
        legend(ax, points, list(fits))
    return ax
