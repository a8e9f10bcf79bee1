"""A release in the analyst's hands."""

from __future__ import annotations

from dataclasses import replace
from importlib import import_module
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any

from noisefit.atomic import writing
from noisefit.errors import NoisefitError, check_choice, located
from noisefit.inference.fit import Fit
from noisefit.plan import limits
from noisefit.plan.analysis import Analysis
from noisefit.plan.document import Plan
from noisefit.privacy.measurement import damaged
from noisefit.record import codec
from noisefit.record.contents import Contents, Guarantee
from noisefit.record.released import Released

NEIGHBORS = {
    "add-remove": "adding or removing one {unit}",
    "replace": "replacing one {unit}; the number of {unit}s is not protected",
    "private-columns": "changing one {unit}'s private columns. This is a weaker guarantee: the "
    "public columns, and who is in the table, are not protected",
}


class Release:
    """A plan, a guarantee and noisy answers. Nothing done with it costs any more privacy."""

    def __init__(self, contents: Contents, plan: Plan | None = None) -> None:
        self.contents = contents
        self.plan = plan or Plan(contents.plan)
        if set(contents.analyses) != set(self.plan.analyses):
            raise damaged("analyses")

    @property
    def guarantee(self) -> Guarantee:
        return self.contents.guarantee

    @property
    def analyses(self) -> list[str]:
        return list(self.plan.analyses)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the release as JSON: whole or not at all, and never over another file."""
        with writing(Path(path)) as draft:
            draft.write_bytes(codec.encode(self.contents))

    def released(self, name: str | None = None) -> Released[Analysis]:
        """One analysis with its noisy answers. The name may be left out if there is only one."""
        if name is None and len(self.analyses) > 1:
            raise NoisefitError(f"Name one of the analyses: {', '.join(self.analyses)}.")
        name = self.analyses[0] if name is None else name
        check_choice("analysis", name, self.analyses)
        return Released(name, self.plan.analyses[name], self.plan, self.contents.analyses[name])

    def fit(self, name: str | None = None, **options: Any) -> Fit:
        """Estimates for one analysis, with intervals for the population values."""
        found = fit_released(self.released(name), **options)
        return replace(found, facts=(*found.facts, ("Privacy", self.protection())))

    def protection(self) -> str:
        """The guarantee in one line."""
        promise = self.guarantee
        between = NEIGHBORS[promise.neighbors].format(unit=promise.unit)
        ledger = "" if promise.tracked else " Untracked: no ledger was charged."
        return f"ε = {promise.epsilon:g}, δ = {promise.delta:g}, for {between}.{ledger}"

    def summary(self) -> str:
        shares = self.plan.shares()
        lines = [
            f"  {name}: {analysis.kind}, {float(shares[name]):.0%} of the budget"
            for name, analysis in self.plan.analyses.items()
        ]
        return "\n".join([f"noisefit release: {self.protection()}", *lines])

    def __repr__(self) -> str:
        return self.summary()


def fit_released(released: Released[Analysis], **options: Any) -> Fit:
    """Run the estimator of the analysis's kind: `fit` in the module of that name."""
    estimator = import_module(f"noisefit.inference.{released.analysis.kind}").fit
    for option in options:
        known = list(signature(estimator).parameters)[1:]
        check_choice(f"option for a {released.analysis.kind} analysis called", option, known)
    found: Fit = estimator(released, **options)
    return found


def load(path: str | PathLike[str]) -> Release:
    """Open a release file. Nothing in it is run as code."""
    with located(str(path)):
        try:
            limits.check_limit(Path(path).stat().st_size, limits.RELEASE_BYTES, "bytes")
            text = Path(path).read_bytes()
        except OSError as error:
            raise NoisefitError(f"Can't read the release: {error.strerror}.") from None
        return Release(codec.decode(text))
