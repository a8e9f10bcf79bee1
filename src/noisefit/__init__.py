"""Honest confidence intervals and tests from privatised data.

Names load on first use, so that an analyst never imports the code that sees confidential rows.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from noisefit.errors import NoisefitError as NoisefitError
    from noisefit.inference.fit import Fit as Fit

__version__ = "0.1.0"

_HOMES = {
    "Family": "noisefit.families.custom",
    "Fit": "noisefit.inference.fit",
    "NoisefitError": "noisefit.errors",
    "Plan": "noisefit.plan.document",
    "Release": "noisefit.inference.published",
    "combine": "noisefit.inference.combining",
    "compare": "noisefit.report.comparison",
    "fit_noisy": "noisefit.inference.external",
    "load": "noisefit.inference.published",
    "rehearse": "noisefit.rehearsal.trials",
    "release": "noisefit.steward.run",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name == "rr":
        return import_module("noisefit.rr")
    if name not in _HOMES:
        raise AttributeError(f"module 'noisefit' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "rr"]
