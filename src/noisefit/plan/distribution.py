"""The plan of a `distribution` analysis: an exponential family, released in one shot."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from noisefit.arrays import Columns, Matrix
from noisefit.errors import NoisefitError, quoted
from noisefit.families import catalogue, packing
from noisefit.families.exponential import Box, ExponentialFamily
from noisefit.plan import limits
from noisefit.plan.analysis import Analysis, Privacy, check_clip, check_robust
from noisefit.plan.columns import Categorical, Numeric
from noisefit.plan.expression import Name
from noisefit.plan.quantity import Declared, bind

MOST_CLIPPED_COLUMNS = 5  # the correction integrates over the columns jointly
TINY = np.finfo(float).tiny
SUPPORTS = {  # the least min, the greatest max, and the same in words
    "bernoulli": (0.0, 1.0, "two levels, or bounds within 0 and 1"),
    "poisson": (0.0, np.inf, "a min of 0 or more"),
    "exponential": (0.0, np.inf, "a min of 0 or more"),
    "gamma": (TINY, np.inf, "a min above 0, as it takes logs"),
    "beta": (TINY, np.nextafter(1, 0), "a min above 0 and a max below 1, as it takes logs"),
}


@dataclass(frozen=True)
class Encoding:
    """A distribution bound to declared columns: what the steward and the analyst must agree on."""

    family: ExponentialFamily
    declared: Box
    clipped: Box
    packing: packing.Packing
    data: Callable[[Columns], Matrix]
    has_levels: bool


class Distribution(Analysis, frozen=True, kw_only=True):
    kind: ClassVar[str] = "distribution"
    distribution: str
    of: str | tuple[str, ...]
    clip: float | None = None
    robust: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        catalogue.check_name(self.distribution)
        check_clip(self.clip)
        limits.check_limit(len(self.names), catalogue.MOST_COLUMNS, "columns under of")
        if not self.names or len(set(self.names)) < len(self.names):
            raise NoisefitError("of must name one column, or list different ones.")

    @property
    def names(self) -> tuple[str, ...]:
        return (self.of,) if isinstance(self.of, str) else self.of

    @property
    def clips(self) -> bool:
        return self.clip is not None and self.clip < 1

    def variables(self, declared: Declared) -> tuple[str, ...]:
        return self.names

    def check(self, declared: Declared, privacy: Privacy) -> None:
        super().check(declared, privacy)
        name, column = self.distribution, declared[self.names[0]]
        if len(self.names) > 1 and name in catalogue.NAMES and name != "normal":
            raise NoisefitError(f"lists several columns, but the {name} distribution takes one.")
        check_robust(self.robust, self.weight, privacy)
        if self.clips and name in ("bernoulli", "categorical"):
            raise NoisefitError(f"has a clip, but a {name} statistic has no tail. Remove it.")
        if self.clips:
            limits.check_limit(len(self.names), MOST_CLIPPED_COLUMNS, "columns to clip")
        if name == "categorical" and isinstance(column, Numeric):
            raise NoisefitError(f"is categorical, so {quoted(self.names[0])} needs levels.")
        if isinstance(column, Categorical) and name in ("bernoulli", "categorical"):
            limits.check_limit(len(column.levels), catalogue.MOST_LEVELS, "levels (use tables)")
            if name == "bernoulli" and len(column.levels) > 2:
                raise NoisefitError(
                    f"is bernoulli, but {quoted(self.names[0])} has more than two levels. "
                    'Use distribution = "categorical".'
                )
            return
        least, most, needs = SUPPORTS.get(name, (-np.inf, np.inf, ""))
        for quantity in (bind(Name(one), declared) for one in self.names):
            if quantity.low < least or quantity.high > most:
                raise NoisefitError(
                    f"is of {quoted(quantity.name)}, which runs from {quantity.low:g} to "
                    f"{quantity.high:g}. The {name} distribution needs {needs}."
                )

    def encoding(self, declared: Declared, privacy: Privacy) -> Encoding:
        name, column = self.names[0], declared[self.names[0]]
        if isinstance(column, Categorical) and self.distribution in ("bernoulli", "categorical"):
            box = np.array([[0.0, len(column.levels) - 1]])
            family = catalogue.family_named(self.distribution, column.labels)
            marks = packing.of_levels(len(column.levels))
            return Encoding(family, box, box, marks, lambda columns: columns[name][None], True)
        quantities = [bind(Name(one), declared) for one in self.names]
        box = np.array([[quantity.low, quantity.high] for quantity in quantities])
        family = catalogue.family_named(self.distribution, self.names, box)
        with np.errstate(all="ignore"):
            clipped = family.narrowed(box, self.clip) if self.clip and self.clips else box
            if not (np.diff(clipped) > 1e-9 * np.abs(clipped).max() * self.clips).all():
                raise NoisefitError("clip leaves no room between the bounds. Raise it.")
            if self.clips and not family.has_density:
                raise NoisefitError(f"{family.title} needs a quantile function to be clipped.")
            if family.degree:
                plain = self.weight is None and privacy.person is None
                packed = packing.of_polynomial(family, clipped, with_products=plain and self.robust)
            else:
                packed = packing.of_any(family, clipped)

        def data(columns: Columns) -> Matrix:
            return np.stack([quantity.values(columns) for quantity in quantities])

        return Encoding(family, box, clipped, packed, data, False)
