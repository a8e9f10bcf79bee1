"""Plots for choosing a design."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from noisefit.display.plots import axes_or_new
from noisefit.rr.designs import KINDS, Design, checked, most_precise
from noisefit.rr.exact import Number, probability
from noisefit.rr.planning import power, price

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POINTS = 200


def plot_power(
    design: Design,
    n: int,
    prevalence: Number,
    null: Number = 0,
    alternative: str = "two-sided",
    alpha: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """Exact power against the number of respondents, up to twice `n`."""
    reached = power(design, n, prevalence, null, alternative, alpha)
    sizes = np.unique(np.linspace(1, 2 * n, 2 * POINTS).astype(int))
    ax = axes_or_new(ax)
    ax.plot(sizes, [power(design, size, prevalence, null, alternative, alpha) for size in sizes])
    ax.plot(n, reached, "ko", label=f"{reached:.1%} with {n:,}")
    ax.set(xlabel="Respondents", ylabel="Exact power", xlim=(0, None), ylim=(0, 1.02))
    ax.set_title("Chance of detecting the difference")
    ax.legend(loc="lower right")
    return ax


def plot_tradeoff(design: Design, n: int, prevalence: Number, ax: Axes | None = None) -> Axes:
    """The least standard error at each odds factor, and where this design stands."""
    cost, factor = price(design, n, prevalence), design.odds_factor
    shown = factor < 1e6
    own = float(factor) if shown else 3.0
    factors = 1 + np.geomspace(min(0.5, (own - 1) / 2), max(30, 2 * own), POINTS)
    errors = [math.sqrt(most_precise(f).variance(prevalence, n)) for f in factors]
    ax = axes_or_new(ax)
    ax.semilogx(factors, errors, label="Most precise design")
    ax.axhline(cost.direct_standard_error, color="0.4", ls="--", label="Direct, if all are honest")
    if shown:
        ax.plot(own, cost.standard_error, "ko", label=KINDS[design.kind])
    else:
        ax.axhline(cost.standard_error, color="k", ls=":", label=KINDS[design.kind])
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if own < 50 and f"{x:g}"[0] in "235" else "")
    ax.set(
        xlabel="Odds factor (less private to the right)", ylabel="Standard error", ylim=(0, None)
    )
    ax.set_title(f"The price of privacy, with {n:,} respondents")
    ax.legend()
    return ax


def plot_lying(design: Design, n: int, prevalence: Number, ax: Axes | None = None) -> Axes:
    """A direct survey's error as more carriers deny the trait, beside this design's."""
    cost, share = price(design, n, prevalence), float(probability(prevalence, "prevalence"))
    lying = np.linspace(0, min(1, 3 * (cost.break_even_lying or 1)), POINTS)
    admitted = share * (1 - lying)
    ax = axes_or_new(ax)
    error = np.sqrt((share - admitted) ** 2 + admitted * (1 - admitted) / n)
    ax.axhline(cost.standard_error, label=KINDS[design.kind])
    ax.plot(lying, error, color="0.4", ls="--", label="Direct")
    if cost.break_even_lying is not None:
        label = f"Even at {cost.break_even_lying:.1%}"
        ax.plot(cost.break_even_lying, cost.standard_error, "ko", label=label)
    ax.xaxis.set_major_formatter(lambda x, _: f"{100 * x:.3g}%")
    ax.set(xlabel="Carriers who deny it when asked directly", ylabel="Root mean squared error")
    ax.set(ylim=(0, None), title="When asking directly is worse")
    ax.legend(loc="upper left")
    return ax


def plot_posterior(design: Design, ax: Axes | None = None) -> Axes:
    """What an observer believes after each answer, against what they believed before."""
    channel = checked(design).channel
    priors: Sequence[float] = [step / POINTS for step in range(1, POINTS)]
    ax = axes_or_new(ax)
    ax.plot([0, 1], [0, 1], color="0.4", ls="--", label="Unchanged")
    for answer in channel.messages:
        after = [float(channel.posterior(answer, prior)) for prior in priors]
        ax.plot(priors, after, label=f"After {design.answer_names[answer]}")
    ax.set(xlabel="Chance of the trait before", ylabel="Chance after the answer")
    ax.set_title("What one answer reveals")
    ax.legend()
    return ax
