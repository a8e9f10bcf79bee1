"""The price of privacy, as a rehearsal measured it."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from noisefit.arrays import Vector
from noisefit.display.plots import ON_THE_EDGE, axes_or_new, legend, plain_log_ticks, short
from noisefit.rehearsal.stage import Outcome

LABEL = "Width over non-private width"
MOST_TERMS = 40  # beyond this many, the widest are drawn


def plot_ratios(outcomes: Sequence[Outcome], unit: str, ax: Axes | None) -> Axes:
    if len({outcome.epsilon for outcome in outcomes}) > 1:
        lines = [(f"{one.analysis}, n = {one.n:,}", one.epsilon, one) for one in outcomes]
        return _curves(lines, "ε for the whole plan", axes_or_new(ax))
    if len({outcome.n for outcome in outcomes}) > 1:
        lines = [(f"{one.analysis}, ε = {one.epsilon:g}", one.n, one) for one in outcomes]
        return _curves(lines, unit.capitalize(), axes_or_new(ax))
    return _terms(outcomes, ax)


def _curves(points: Sequence[tuple[str, float, Outcome]], x_label: str, ax: Axes) -> Axes:
    lines: dict[str, list[list[float]]] = defaultdict(list)
    for label, x, outcome in points:
        ratios = outcome.ratio[~np.isnan(outcome.ratio)]
        spread = np.quantile(ratios, [0, 0.5, 1], method="higher") if len(ratios) else [np.nan] * 3
        lines[label].append([x, *spread])
    top = _edge(np.concatenate([outcome.ratio for *_, outcome in points]))
    handles = []
    for line in lines.values():
        xs, least, middle, most = np.array(line).T
        handles += ax.plot(xs, np.where(np.isinf(middle), np.nan, middle), "o-", markersize=4)
        color, is_open = handles[-1].get_color(), np.isinf(middle)
        ax.vlines(xs, np.minimum(least, top), np.minimum(most, top), color=color, alpha=0.4)
        ax.plot(xs[is_open], np.full(is_open.sum(), top), "^", color=color, **ON_THE_EDGE)
    ax.axhline(1, color="0.7", linewidth=1)
    ax.set(xscale="log", yscale="log", xlabel=x_label, ylabel=LABEL)
    ax.set_ylim(top=top)
    ax.set_title("The median term, and the range of terms (▲ unbounded)", fontsize="medium")
    places = sorted({x for _, x, _ in points})
    ax.set_xticks(places, [f"{x:,.10g}" for x in places])
    ax.xaxis.set_minor_locator(NullLocator())
    plain_log_ticks(ax.yaxis, top)
    legend(ax, handles, list(lines))
    return ax


def _terms(outcomes: Sequence[Outcome], ax: Axes | None) -> Axes:
    labels = [f"{one.analysis}: {term}" for one in outcomes for term in one.terms]
    ratios = np.concatenate([one.ratio for one in outcomes])
    shown = np.sort(np.argsort(-ratios, kind="stable")[:MOST_TERMS])
    ratios, places, edge = ratios[shown], np.arange(len(shown)), _edge(ratios)
    ax = axes_or_new(ax, 1.2 + 0.25 * len(shown))
    ax.axvline(1, color="0.7", linewidth=1)
    ax.hlines(places, 1, np.minimum(ratios, edge))
    for marker, chosen in (("o", np.isfinite(ratios)), (">", np.isinf(ratios))):
        ax.plot(np.minimum(ratios, edge)[chosen], places[chosen], marker, color="C0", **ON_THE_EDGE)
    ax.set_yticks(places, [short(labels[at]) for at in shown], parse_math=False, usetex=False)
    widest = f" (the {len(shown)} widest terms)" * (len(shown) < len(labels))
    ax.set(xscale="log", xlabel=LABEL + widest, ylim=(len(shown) - 0.5, -0.5))
    ax.set_xlim(right=edge)
    plain_log_ticks(ax.xaxis, edge)
    return ax


def _edge(ratios: Vector) -> float:
    """Where an unbounded interval is drawn."""
    return 1.25 * float(ratios[np.isfinite(ratios)].max(initial=1.3))
