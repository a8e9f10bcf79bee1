"""Plots of estimates and their intervals."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from noisefit.display.summary import Summary
from noisefit.display.text import printable


def coefplot(summary: Summary, ax: Axes | None = None) -> Axes:
    """One line a term. An unbounded interval runs to the edge."""
    terms = [printable(record["term"]) for record in summary.records]
    if ax is None:
        _, ax = plt.subplots(figsize=(7, 1.2 + 0.3 * len(terms)), layout="constrained")
    values = np.array([[r["estimate"], r["conf_low"], r["conf_high"]] for r in summary.records])
    finite = np.append(values[np.isfinite(values)], 0.0)
    margin = 0.05 * (np.ptp(finite) or 1.0)
    edges = finite.min() - margin, finite.max() + margin
    estimate, low, high = np.clip(values, *edges).T
    places = np.arange(len(terms))
    ax.axvline(0, color="0.7", linewidth=1)
    ax.hlines(places, low, high)
    ax.plot(estimate, places, "o")
    ax.set_yticks(places, terms, parse_math=False)
    ax.set(xlim=edges, ylim=(len(terms) - 0.5, -0.5))
    ax.set_xlabel(f"Estimate and {100 * (1 - summary.alpha):g}% interval")
    return ax
