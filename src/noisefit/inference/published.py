"""A release in the analyst's hands."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from noisefit import atomic
from noisefit.display.overview import overview, scope_facts
from noisefit.errors import NoisefitError, check_choice, located, quoted
from noisefit.inference.fit import Fit
from noisefit.inference.synthesis.copies import Copies
from noisefit.inference.synthesis.model import Synthesizer
from noisefit.plan import limits
from noisefit.plan.analysis import Analysis
from noisefit.plan.document import Plan
from noisefit.plan.tables import Tables
from noisefit.privacy.measurement import damaged
from noisefit.record import codec
from noisefit.record.contents import Contents, Guarantee
from noisefit.record.released import Released

if TYPE_CHECKING:
    import pandas as pd

    from noisefit.inference.tables.counts import Counts
    from noisefit.inference.tables.independence import IndependenceTest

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
        atomic.write(Path(path), codec.encode(self.contents))

    def released(self, name: str | None = None) -> Released[Analysis]:
        """One analysis with its noisy answers. The name may be left out if there is only one."""
        if name is None and len(self.analyses) > 1:
            raise NoisefitError(f"Name one of the analyses: {', '.join(self.analyses)}.")
        name = self.analyses[0] if name is None else name
        check_choice("analysis", name, self.analyses)
        return Released(name, self.plan.analyses[name], self.plan, self.contents.analyses[name])

    def fit(self, name: str | None = None, **options: Any) -> Fit:
        """Estimates for one analysis, with intervals for the population values."""
        released = self.released(name)
        found = fit_released(released, **options)
        facts = dict(found.facts) | scope_facts(released.analysis) | {"Privacy": self.protection()}
        return replace(found, facts=tuple(facts.items()))

    def table(self, name: str, columns: str | Sequence[str], alpha: float = 0.05) -> pd.DataFrame:
        """Counts and shares, with intervals, for a released table or any margin of one."""
        from noisefit.inference.tables.shares import cell_table

        with self._counts(name) as counts:
            return cell_table(counts, counts.schema.margin(columns), alpha)

    def independence(self, name: str, first: str, second: str) -> IndependenceTest:
        """Test whether two columns of a released table are independent in the population."""
        from noisefit.inference.tables.independence import independence

        with self._counts(name) as counts:
            return independence(counts, *counts.schema.margin([first, second]))

    def synthesize(
        self,
        name: str | None = None,
        copies: int = 50,
        *,
        rows: int | None = None,
        seed: int | None = None,
        **options: Any,
    ) -> list[pd.DataFrame]:
        """Synthetic tables, each from its own draw of the parameters.

        Analyse each one, and give the results to `combine`. A regression needs `covariates`.
        """
        released = self.released(name)
        wanted = Copies.of(synthesizer_of(released, **options), copies, rows, seed)
        with released.computing():
            return wanted.frames()

    def protection(self) -> str:
        """The guarantee in one line."""
        promise = self.guarantee
        between = NEIGHBORS[promise.neighbors].format(unit=promise.unit)
        ledger = "" if promise.tracked else " Untracked: no ledger was charged."
        return f"ε = {promise.epsilon:g}, δ = {promise.delta:g}, for {between}.{ledger}"

    def summary(self) -> str:
        return overview(self).as_text()

    def _repr_html_(self) -> str:
        return overview(self).as_html()

    def __repr__(self) -> str:
        return self.summary()

    @contextmanager
    def _counts(self, name: str) -> Iterator[Counts]:
        from noisefit.inference.tables.counts import Counts

        released = self.released(name)
        if not isinstance(released.analysis, Tables):
            raise NoisefitError(
                f"{quoted(name)} is a {released.analysis.kind} analysis, not tables."
            )
        with released.computing():
            yield Counts(cast("Released[Tables]", released))


def fit_released(released: Released[Analysis], **options: Any) -> Fit:
    return cast("Fit", _called(_estimator(released), released, options))


def fit_options(released: Released[Analysis]) -> list[str]:
    """The options that this kind of analysis can be fitted with."""
    return _options(_estimator(released))


def synthesizer_of(released: Released[Analysis], **options: Any) -> Synthesizer:
    kind = released.analysis.kind
    module = import_module(f"noisefit.inference.{'synthesis.' * (kind == 'regression')}{kind}")
    if not hasattr(module, "synthesizer"):
        raise NoisefitError(
            f"{quoted(released.name)} releases {kind}, which don't describe whole rows. "
            "Synthesize from tables, a distribution or a regression."
        )
    return cast("Synthesizer", _called(module.synthesizer, released, options))


def _estimator(released: Released[Analysis]) -> Any:
    """`fit`, in the module named for the analysis's kind."""
    return import_module(f"noisefit.inference.{released.analysis.kind}").fit


def _options(function: Callable[..., Any]) -> list[str]:
    return list(signature(function).parameters)[1:]


def _called(
    function: Callable[..., Any], released: Released[Analysis], options: dict[str, Any]
) -> Any:
    known = _options(function)
    for option in options:
        check_choice(f"option for a {released.analysis.kind} analysis called", option, known)
    with released.computing():
        return function(released, **options)


def load(path: str | PathLike[str]) -> Release:
    """Open a release file. Nothing in it is run as code."""
    with located(str(path)):
        return Release(
            codec.decode(limits.read_within(Path(path), limits.RELEASE_BYTES, "release"))
        )
