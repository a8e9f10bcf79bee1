"""Several fits side by side."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from noisefit.display.summary import level
from noisefit.display.table import Table
from noisefit.display.text import number
from noisefit.errors import NoisefitError
from noisefit.inference.fit import Fit

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Comparison(Table):
    """A table with a column for each fit, which can also be plotted."""

    fits: Mapping[str, Fit]
    alpha: float
    ratios: bool

    def tidy(self) -> pd.DataFrame:
        """Every fit's `tidy`, with its name under `fit`."""
        import pandas as pd

        return pd.DataFrame(
            {"fit": name, **record}
            for name, fit in self.fits.items()
            for record in fit.records(self.alpha, ratios=self.ratios)
        )

    def coefplot(self, ax: Axes | None = None) -> Axes:
        from noisefit.display.plots import coefplot

        records = {name: fit.records(self.alpha) for name, fit in self.fits.items()}
        ratio = _ratio_name(self.fits) if self.ratios else None
        return coefplot(records, self.alpha, ax, ratio)


def compare(
    *fits: Fit | Iterable[Fit] | Mapping[str, Fit], alpha: float = 0.05, ratios: bool = False
) -> Comparison:
    """Set fits side by side, each estimate above its interval. A dict gives them names.

    >>> from noisefit import fit_noisy
    >>> fits = {f"n = {n}": fit_noisy("poisson", mean=3.1, n=n, sigma=0.05) for n in (100, 900)}
    >>> compare(fits).cells[:2]
    [['', 'n = 100', 'n = 900'], ['rate', '3.100', '3.100']]
    """
    named = _named(fits)
    records = [
        {record["term"]: record for record in fit.records(alpha, ratios=ratios)}
        for fit in named.values()
    ]
    cells = [["", *named]]
    for term in dict.fromkeys(term for fit in named.values() for term in fit.terms):
        found = [one.get(term) for one in records]
        ends = [r and f"[{number(r['conf_low'])}, {number(r['conf_high'])}]" for r in found]
        cells.append([term, *(number(r["estimate"]) if r else "" for r in found)])
        cells.append(["", *(str(text or "") for text in ends)])
    if any(fit.nobs is not None for fit in named.values()):
        cells.append(["n", *("" if f.nobs is None else f"{f.nobs:,.0f}" for f in named.values())])
    heading = _ratio_name(named).capitalize() if ratios else "Estimate"
    title = f"{heading} and {level(alpha)} interval"
    return Comparison(title, (), cells, _notes(named), fits=named, alpha=alpha, ratios=ratios)


def _named(given: Iterable[object]) -> dict[str, Fit]:
    pairs: list[tuple[object, object]] = []
    for one in given:
        if isinstance(one, Mapping):
            pairs += one.items()
        else:
            listed = one if isinstance(one, Iterable) and not isinstance(one, str) else [one]
            pairs += [(getattr(fit, "analysis", None), fit) for fit in listed]
    fits = [fit for _, fit in pairs if isinstance(fit, Fit)]
    if not fits or len(fits) < len(pairs):
        raise NoisefitError('compare takes fits, as in compare(a, b) or compare({"men": a, ...}).')
    names = [str(name) for name, _ in pairs]
    if max(Counter(names).values()) > 1:
        names = [f"({at}) {name}" for at, name in enumerate(names, 1)]
    return dict(zip(names, fits, strict=True))


def _ratio_name(fits: Mapping[str, Fit]) -> str:
    return " or ".join(dict.fromkeys(str(fit.ratio_name) for fit in fits.values()))


def _notes(fits: Mapping[str, Fit]) -> list[str]:
    """Each fit's guarantee and notes, said once, and naming the fits unless they hold for all."""
    holders: dict[str, list[str]] = {}
    for name, fit in fits.items():
        privacy = [f"Privacy: {value}" for label, value in fit.facts if label == "Privacy"]
        for note in dict.fromkeys([*privacy, *fit.notes]):
            holders.setdefault(note, []).append(name)
    return [
        note if len(names) == len(fits) else f"{', '.join(names)}: {note}"
        for note, names in holders.items()
    ]
