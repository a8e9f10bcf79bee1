"""What a rehearsal found."""

from __future__ import annotations

from dataclasses import dataclass
from math import sqrt
from typing import TYPE_CHECKING, Any

from noisefit.display.summary import level
from noisefit.display.table import Table
from noisefit.display.text import number, percent
from noisefit.errors import NoisefitError
from noisefit.rehearsal.search import Goal, least_epsilon
from noisefit.rehearsal.stage import Outcome, Progress, Stage

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

FIGURES = ("truth", "coverage", "width", "nonprivate_width", "ratio", "unbounded")


@dataclass(frozen=True, repr=False, eq=False)
class Rehearsal:
    """Coverage and width for each term, at each ε and n. It holds no release."""

    outcomes: tuple[Outcome, ...]
    trials: int
    stage: Stage

    @property
    def sizes(self) -> list[int]:
        return sorted({outcome.n for outcome in self.outcomes})

    @property
    def unit(self) -> str:
        return "rows" if self.stage.plan.privacy.person is None else "people"

    def records(self) -> list[dict[str, Any]]:
        """`tidy` as plain dictionaries."""
        records = []
        for one in self.outcomes:
            columns = (getattr(one, figure).tolist() for figure in FIGURES)
            for term, *figures in zip(one.terms, *columns, strict=True):
                setting = {"analysis": one.analysis, "term": term, "epsilon": one.epsilon}
                records.append(setting | {"n": one.n} | dict(zip(FIGURES, figures, strict=True)))
        return records

    def tidy(self) -> pd.DataFrame:
        """One row for each term, ε and n."""
        import pandas as pd

        return pd.DataFrame(self.records())

    def summary(self) -> Table:
        cells = [["", "truth", "coverage", "width", "non-private", "ratio", "unbounded"]]
        last = None
        for record in self.records():
            setting = f"{record['analysis']}: ε = {record['epsilon']:g}, n = {record['n']:,}"
            if setting != last:
                cells.append([last := setting, *[""] * len(FIGURES)])
            cells.append(
                [
                    f"  {record['term']}",
                    number(record["truth"]),
                    percent(record["coverage"]),
                    number(record["width"]),
                    number(record["nonprivate_width"]),
                    f"{record['ratio']:.2f}".replace("nan", "–"),
                    percent(record["unbounded"]),
                ]
            )
        alpha, population = self.stage.alpha, self.stage.population
        facts = [
            ("Population", f"{population.count:,} {self.unit}, resampled"),
            ("Trials", f"{self.trials:,} at each setting, from seed {self.stage.seed}"),
        ]
        notes = [
            f"Width is that of the median {level(alpha)} interval. Chance alone moves a coverage "
            f"by about ±{200 * sqrt(alpha * (1 - alpha) / self.trials):.1f} points.",
            "Nothing was spent or released. These figures are not private: they reveal the table.",
        ]
        return Table("Rehearsal", facts, cells, notes)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Width over the non-private width: against ε, against n, or else for each term."""
        from noisefit.rehearsal.plots import plot_ratios

        return plot_ratios(self.outcomes, self.unit, ax)

    def least_epsilon(
        self,
        width: float | None = None,
        *,
        ratio: float | None = None,
        term: str | None = None,
        analysis: str | None = None,
        n: int | None = None,
        progress: Progress | None = None,
    ) -> float:
        """The least ε for the whole plan at which the median interval is at most `width` wide,
        or at most `ratio` times as wide as without privacy. Infinite if no ε is enough.

        It holds for every term, unless `term` or `analysis` narrows that. This runs more trials.
        """
        goal = Goal.of(self.stage, width, ratio, term, analysis)
        n = self.sizes[0] if n is None and len(self.sizes) == 1 else n
        if n is None or n not in self.sizes:
            raise NoisefitError(f"Give n, as one of the sizes rehearsed: {self.sizes}.")
        return least_epsilon(self.stage, goal, int(n), self.trials, progress)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
