"""What `t_test`, `wald_test` and `get_prediction` return."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from noisefit.arrays import Matrix, Vector
from noisefit.inference.intervals import Wald, check_alpha

if TYPE_CHECKING:
    import pandas as pd

SLOPE_STEP = 1e-5  # the cube root of a float's precision, which is best for a central difference


@dataclass(frozen=True, repr=False)
class TTest:
    """Linear combinations of the parameters, each tested on its own."""

    effect: Vector
    sd: Vector
    tvalue: Vector
    pvalues: Vector
    bounds: Callable[[float], Matrix]

    @property
    def pvalue(self) -> float | Vector:
        """One number for one hypothesis, and otherwise one for each."""
        return float(self.pvalues[0]) if len(self.pvalues) == 1 else self.pvalues

    @property
    def statistic(self) -> Vector:
        return self.tvalue

    def conf_int(self, alpha: float = 0.05) -> Matrix:
        check_alpha(alpha)
        return self.bounds(alpha)

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        import pandas as pd

        values = np.column_stack([self.effect, self.sd, self.pvalues, self.conf_int(alpha)])
        return pd.DataFrame(
            values, columns=["estimate", "std_error", "p_value", "conf_low", "conf_high"]
        )

    def summary(self, alpha: float = 0.05) -> str:
        return self.summary_frame(alpha).to_string()

    def __repr__(self) -> str:
        return self.summary()


@dataclass(frozen=True)
class WaldTest:
    """A joint test. `statistic / df_num` is referred to the F distribution."""

    statistic: float
    pvalue: float
    df_num: int
    df_denom: float


@dataclass(frozen=True, repr=False)
class Prediction:
    """The model's mean for new rows, with intervals for that mean."""

    linear: Wald
    mean: Callable[[Vector], Vector]
    index: pd.Index[Any]

    @property
    def predicted_mean(self) -> Vector:
        return self.mean(self.linear.estimate)

    @property
    def se_mean(self) -> Vector:
        """By the delta method. The intervals don't use it: they transform the linear ones."""
        centre, error = self.linear.estimate, self.linear.error
        step = SLOPE_STEP * (1 + np.abs(centre))
        slope = (self.mean(centre + step) - self.mean(centre - step)) / (2 * step)
        return np.where(np.isfinite(error), slope, 1.0) * error

    def conf_int(self, alpha: float = 0.05) -> Matrix:
        check_alpha(alpha)
        with np.errstate(over="ignore"):
            return self.mean(self.linear.bounds(alpha))

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        import pandas as pd

        values = np.column_stack([self.predicted_mean, self.se_mean, self.conf_int(alpha)])
        names = ["mean", "mean_se", "mean_ci_lower", "mean_ci_upper"]
        return pd.DataFrame(values, self.index, names)

    def __repr__(self) -> str:
        return repr(self.summary_frame())
