"""Randomized response: design a survey, audit what it reveals, explain it and analyse it."""

from importlib import import_module
from typing import TYPE_CHECKING

from noisefit.rr.assignment import per_row, pooling_weights
from noisefit.rr.channel import Channel
from noisefit.rr.choices import Categories, categories
from noisefit.rr.coding import Coding
from noisefit.rr.designs import (
    Design,
    coin,
    crosswise,
    direct,
    forced,
    from_epsilon,
    most_precise,
    triangular,
    unrelated,
    warner,
)
from noisefit.rr.exports import read_export
from noisefit.rr.sheets import Sheet, sheet
from noisefit.rr.simulation import simulate

if TYPE_CHECKING:
    from noisefit.rr.multinomial import shares
    from noisefit.rr.paired import (
        TwoGroups,
        cheater_detection,
        lie_detector,
        two_groups,
        unrelated_unknown,
    )
    from noisefit.rr.planning import Price, power, price, sample_size
    from noisefit.rr.plots import plot_lying, plot_posterior, plot_power, plot_tradeoff
    from noisefit.rr.proportions import prevalence
    from noisefit.rr.regression import logit
else:
    # These import SciPy, which takes longer than auditing a design or writing its sheet does.
    _LATER = ("planning", "plots", "multinomial", "proportions", "paired", "regression")

    def __getattr__(name):
        for module in _LATER if name in __all__ else ():
            if hasattr(home := import_module(f"{__name__}.{module}"), name):
                globals()[name] = getattr(home, name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__


__all__ = [
    "Categories",
    "Channel",
    "Coding",
    "Design",
    "Price",
    "Sheet",
    "TwoGroups",
    "categories",
    "cheater_detection",
    "coin",
    "crosswise",
    "direct",
    "forced",
    "from_epsilon",
    "lie_detector",
    "logit",
    "most_precise",
    "per_row",
    "plot_lying",
    "plot_posterior",
    "plot_power",
    "plot_tradeoff",
    "pooling_weights",
    "power",
    "prevalence",
    "price",
    "read_export",
    "sample_size",
    "shares",
    "sheet",
    "simulate",
    "triangular",
    "two_groups",
    "unrelated",
    "unrelated_unknown",
    "warner",
]
