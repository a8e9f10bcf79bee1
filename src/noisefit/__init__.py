"""Honest confidence intervals and tests from privatised data.

Names load on first use, so that an analyst never imports the code that sees confidential rows.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from noisefit import rr as rr
    from noisefit.errors import NoisefitError as NoisefitError
    from noisefit.families.custom import Family as Family
    from noisefit.inference.combining import combine as combine
    from noisefit.inference.external import fit_noisy as fit_noisy
    from noisefit.inference.fit import Fit as Fit
    from noisefit.inference.published import Release as Release
    from noisefit.inference.published import load as load
    from noisefit.plan.document import Plan as Plan
    from noisefit.rehearsal.trials import rehearse as rehearse
    from noisefit.report.comparison import compare as compare
    from noisefit.report.page import write_report as write_report
    from noisefit.steward.run import release as release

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
    "write_report": "noisefit.report.page",
}


if not TYPE_CHECKING:  # or a type checker would accept any name at all
    __all__ = list(_HOMES)

    def __getattr__(name):
        if name == "rr":
            return import_module("noisefit.rr")
        if name not in _HOMES:
            raise AttributeError(f"module 'noisefit' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*_HOMES, "rr", "__version__"]
