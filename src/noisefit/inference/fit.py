"""The one result that every estimator returns."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import chdtrc, fdtrc

from noisefit.arrays import Indices, Mask, Matrix, Vector
from noisefit.display.summary import NOISE_LEGEND, coefficient_cells
from noisefit.display.table import Table
from noisefit.errors import NoisefitError, check_choice
from noisefit.inference.contrasts import Prediction, TTest, WaldTest
from noisefit.inference.hypotheses import Hypothesis, constraints
from noisefit.inference.intervals import IntervalRule, Wald, check_alpha

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

TIDY_COLUMNS = ("analysis", "term", "estimate", "std_error", "p_value", "conf_low", "conf_high")


@dataclass(frozen=True)
class Predictor:
    """How a regression turns new rows into means."""

    design: Callable[[pd.DataFrame], Matrix]  # rows by terms; NaN in a row with a missing value
    mean: Callable[[Vector], Vector]  # the inverse link, which must be increasing


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit:
    """Estimates with their uncertainty from sampling and from privacy noise.

    The names are statsmodels'. A term that the data can't support has an infinite standard
    error, an unbounded interval and a p-value of 1, and `summary()` says why.

    >>> fit = Fit(analysis="a", title="A mean", terms=("mean",), estimate=np.array([3.0]),
    ...           covariance=np.array([[0.25]]))
    >>> fit.conf_int().round(2).loc["mean"].tolist()
    [2.02, 3.98]
    >>> round(fit.t_test("mean = 2").pvalue, 4)
    0.0455
    """

    analysis: str
    title: str
    terms: tuple[str, ...]
    estimate: Vector
    covariance: Matrix  # infinite on the diagonal for an unbounded term
    df: Vector | float = np.inf  # of each term's t quantile
    noise_share: Vector | None = None  # of each term's variance, the part that is privacy noise
    rules: Mapping[str, IntervalRule] = field(default_factory=dict)  # the first is the default
    facts: tuple[tuple[str, str], ...] = ()  # (label, value) lines above the table
    notes: tuple[str, ...] = ()  # sentences below it
    predictor: Predictor | None = None
    ratio_name: str | None = None  # what exp(coefficient) is called, such as "odds ratio"
    nobs: float | None = None
    llf: float | None = None
    natural_fit: Fit | None = None

    @property
    def params(self) -> pd.Series[float]:
        return self._series(self.estimate)

    @property
    def bse(self) -> pd.Series[float]:
        return self._series(self._wald.error)

    @property
    def tvalues(self) -> pd.Series[float]:
        return self._series(self._wald.statistic(np.zeros(len(self.terms))))

    @property
    def pvalues(self) -> pd.Series[float]:
        return self._series(self._pvalues)

    @property
    def natural(self) -> Fit:
        """The same fit in the exponential family's natural parameters."""
        if self.natural_fit is None:
            raise NoisefitError("Only the fit of a distribution has natural parameters.")
        return self.natural_fit

    def bounds(self, alpha: float = 0.05, method: str | None = None) -> Matrix:
        """`conf_int` as an array."""
        check_alpha(alpha)
        return self._rule(method).bounds(alpha)

    def conf_int(self, alpha: float = 0.05, method: str | None = None) -> pd.DataFrame:
        """Terms by (lower, upper). As in statsmodels, the columns are named 0 and 1."""
        import pandas as pd

        return pd.DataFrame(self.bounds(alpha, method), index=list(self.terms), copy=True)

    def cov_params(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.covariance, list(self.terms), list(self.terms), copy=True)

    def records(self, alpha: float = 0.05, *, ratios: bool = False) -> list[dict[str, Any]]:
        """`tidy` as plain dictionaries."""
        estimate, error, bounds = self.estimate, self._wald.error, self.bounds(alpha)
        if self._ratio(ratios):
            with np.errstate(over="ignore", invalid="ignore"):
                estimate, bounds = np.exp(estimate), np.exp(bounds)
                error = np.where(np.isinf(error), error, error * estimate)  # the delta method
        table = np.column_stack([estimate, error, self._pvalues, bounds])
        return [
            dict(zip(TIDY_COLUMNS, [self.analysis, term, *row], strict=True))
            for term, row in zip(self.terms, table.tolist(), strict=True)
        ]

    def tidy(self, alpha: float = 0.05, *, ratios: bool = False) -> pd.DataFrame:
        """One row a term: analysis, term, estimate, std_error, p_value, conf_low, conf_high.

        With `ratios`, the coefficients of a logistic or log-link model become odds or rate ratios.
        """
        import pandas as pd

        return pd.DataFrame(self.records(alpha, ratios=ratios), columns=list(TIDY_COLUMNS))

    def summary(self, alpha: float = 0.05, *, ratios: bool = False) -> Table:
        """The table to read, which also has `as_latex()`, `as_markdown()` and `as_html()`."""
        records, heading = self.records(alpha, ratios=ratios), self._ratio(ratios) or "coef"
        cells = coefficient_cells(records, self.noise_share, alpha, heading)
        legend = () if self.noise_share is None else (NOISE_LEGEND,)
        return Table(self.title, self.facts, cells, (*legend, *self.notes))

    def coefplot(
        self, ax: Axes | None = None, alpha: float = 0.05, *, ratios: bool = False
    ) -> Axes:
        """Draw each estimate with its interval."""
        from noisefit.display.plots import coefplot

        return coefplot({self.analysis: self.records(alpha)}, alpha, ax, self._ratio(ratios))

    def t_test(self, hypothesis: Hypothesis) -> TTest:
        """Test each linear hypothesis on its own, as in `t_test("age = 0")`."""
        asked = constraints(hypothesis, self.terms)
        wald = self._combined(asked.contrasts)
        pvalues, rule = wald.pvalues(asked.null), self._rule(None)
        # A hypothesis on one term follows that term's own rule, so that it agrees with conf_int.
        rows = np.flatnonzero(np.count_nonzero(asked.contrasts, axis=1) == 1)
        terms = np.abs(asked.contrasts[rows]).argmax(axis=1)
        scales = asked.contrasts[rows, terms]
        for row, term, scale in zip(rows, terms, scales, strict=True):
            pvalues[row] = rule.pvalues(np.full(len(self.terms), asked.null[row] / scale))[term]
        bounds = partial(_tested_bounds, wald, rule, rows, terms, scales)
        return TTest(wald.estimate, wald.error, wald.statistic(asked.null), pvalues, bounds)

    def wald_test(self, hypothesis: Hypothesis, *, scalar: bool = True) -> WaldTest:
        """Test linear hypotheses jointly, as in `wald_test("age = 0, sex[T.female] = 0")`.

        The results are always scalars. `scalar` is there for code written for statsmodels.
        """
        asked = constraints(hypothesis, self.terms)
        asked.check_consistent()
        wald = self._combined(asked.contrasts)
        # A hypothesis on an unbounded term can't count as evidence; the others are still tested.
        kept = np.isfinite(wald.error) & (wald.error > 0)
        scaled = asked.contrasts[kept] / wald.error[kept, None]
        spread, axes = np.linalg.eigh(scaled @ self._finite_covariance @ scaled.T)
        distinct = spread > 1e-10
        gaps = wald.statistic(asked.null)[kept] @ axes[:, distinct]
        statistic, rank = float(np.sum(gaps**2 / spread[distinct])), int(distinct.sum())
        df = float(wald.df[kept].min(initial=np.inf))
        if len(asked.null) == 1:
            pvalue = self.t_test(hypothesis).pvalues[0]
        elif rank == 0:
            pvalue = 1.0
        else:
            pvalue = chdtrc(rank, statistic) if np.isinf(df) else fdtrc(rank, df, statistic / rank)
        return WaldTest(statistic, float(pvalue), rank, df)

    def get_prediction(self, rows: Any = None) -> Prediction:
        """The model's mean for each new row, with `conf_int()` and `summary_frame()`."""
        import pandas as pd

        if self.predictor is None:
            raise NoisefitError("Only a regression can predict; this fit has no covariates.")
        if rows is None:
            raise NoisefitError("A release holds no rows. Pass the ones to predict for.")
        if isinstance(rows, Mapping | pd.Series) and not any(map(np.ndim, dict(rows).values())):
            rows = [rows]
        try:
            frame = rows.to_pandas() if hasattr(rows, "to_pandas") else pd.DataFrame(rows)
        except (TypeError, ValueError):
            raise NoisefitError("predict takes a table of rows, such as a DataFrame.") from None
        linear = self._combined(self.predictor.design(frame))
        return Prediction(linear, self.predictor.mean, frame.index)

    def predict(self, rows: Any = None) -> pd.Series[float]:
        """The model's mean for each new row. `get_prediction` adds intervals."""
        import pandas as pd

        prediction = self.get_prediction(rows)
        return pd.Series(prediction.predicted_mean, prediction.index)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _ratio(self, wanted: bool) -> str | None:
        if wanted and self.ratio_name is None:
            raise NoisefitError("Only a logistic, Poisson or gamma regression has ratios.")
        return self.ratio_name if wanted else None

    def _series(self, values: Vector) -> pd.Series[float]:
        import pandas as pd

        return pd.Series(values, list(self.terms), copy=True)

    def _rule(self, method: str | None) -> IntervalRule:
        rules = {**self.rules, "wald": self.rules.get("wald", self._wald)}
        if method is None:
            return next(iter(rules.values()))
        check_choice("interval method", method, rules)
        return rules[method]

    def _combined(self, contrasts: Matrix) -> Wald:
        """Linear combinations of the terms. One that touches an unbounded term is unbounded."""
        used = contrasts != 0
        variance = np.sum(contrasts @ self._finite_covariance * contrasts, axis=1)
        error = np.where(used @ ~self._bounded, np.inf, np.sqrt(np.maximum(variance, 0)))
        unknown = np.isnan(self.estimate)
        effect = np.where(used @ unknown, np.nan, contrasts @ np.where(unknown, 0, self.estimate))
        df = np.where(used, self._wald.df, np.inf).min(axis=1)
        return Wald(effect, error, df)

    @cached_property
    def _pvalues(self) -> Vector:
        return self._rule(None).pvalues(np.zeros(len(self.terms)))

    @cached_property
    def _bounded(self) -> Mask:
        return np.isfinite(np.diag(self.covariance))

    @cached_property
    def _finite_covariance(self) -> Matrix:
        return np.where(np.outer(self._bounded, self._bounded), self.covariance, 0.0)

    @cached_property
    def _wald(self) -> Wald:
        error = np.where(self._bounded, np.sqrt(np.diag(self._finite_covariance)), np.inf)
        return Wald(self.estimate, error, np.broadcast_to(self.df, len(self.terms)).astype(float))


def _tested_bounds(
    wald: Wald, rule: IntervalRule, rows: Indices, terms: Indices, scales: Vector, alpha: float
) -> Matrix:
    found = wald.bounds(alpha)
    found[rows] = np.sort(rule.bounds(alpha)[terms] * scales[:, None], axis=1)
    return found
