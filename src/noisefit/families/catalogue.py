"""The families that a plan can name."""

from collections.abc import Sequence

from noisefit.errors import NoisefitError, quoted, suggestion
from noisefit.families import custom
from noisefit.families.discrete import Bernoulli, Categorical, Poisson
from noisefit.families.exponential import Box, ExponentialFamily
from noisefit.families.normal import Normal
from noisefit.families.positive import Beta, Exponential, Gamma

PLAIN: dict[str, type[ExponentialFamily]] = {
    "bernoulli": Bernoulli,
    "poisson": Poisson,
    "exponential": Exponential,
    "gamma": Gamma,
    "beta": Beta,
}
NAMES = (*PLAIN, "categorical", "normal")
MOST_LEVELS = 500  # the covariance of the shares has the square of this many entries
MOST_COLUMNS = 20  # the covariance of a normal's statistic grows as the fourth power


def check_name(name: str) -> None:
    if name not in NAMES and not name.startswith(custom.PREFIX):
        raise NoisefitError(
            f"There is no distribution {quoted(name)}. {suggestion(name, NAMES)} "
            f'One defined with nf.Family is named "{custom.PREFIX}NAME".'
        )


def family_named(name: str, labels: Sequence[str], box: Box | None = None) -> ExponentialFamily:
    """`labels` are a categorical's levels, or a normal's columns."""
    check_name(name)
    if name == "categorical":
        return Categorical(labels)
    if name == "normal":
        return Normal(labels, box)
    return PLAIN[name]() if name in PLAIN else custom.defined(name)
