"""Made-up answers for trying out an analysis. Being seeded, they protect nobody."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from noisefit.errors import NoisefitError, check_whole
from noisefit.rr import cells
from noisefit.rr.choices import Categories
from noisefit.rr.designs import Design, checked
from noisefit.rr.exact import Number, probability, whole

MOST_SIMULATED = 10**8


def simulate(
    design: Design | Categories, n: int, prevalence: Number | Sequence[Number], seed: int
) -> Any:
    """Answers of n made-up people. It takes no true answers, so it can't be used on real ones.

    `prevalence` is one number or one for each person; for k categories, a share for each level.

    >>> from noisefit import rr
    >>> simulate(rr.direct(), n=3, prevalence=[0, 1, 1], seed=1).tolist()
    [0, 1, 1]
    """
    count = whole(n, "n", MOST_SIMULATED)
    check_whole("seed", seed, 0)
    generator = np.random.default_rng(seed)
    if isinstance(design, Categories):
        given = [float(probability(share, "A share")) for share in cells.at_least_one(prevalence)]
        if len(given) != len(design.levels) or abs(sum(given) - 1) > 1e-9:
            raise NoisefitError("Give a share for each level, and let them add up to 1.")
        rates = float(design.truthful) * np.array(given) + np.array(design.forced, float)
        return design.named(generator.choice(len(rates), count, p=rates))
    if cells.is_single(prevalence):
        chances = np.full(count, float(probability(prevalence, "prevalence")))
    else:
        chances = cells.numbers(prevalence, "prevalence")
        cells.check_length(chances, count, "prevalence")
        if not ((chances >= 0) & (chances <= 1)).all():
            raise NoisefitError("Each prevalence must lie between 0 and 1.")
    rates = chances * float(checked(design).yes_if_trait) + (1 - chances) * float(design.yes_if_not)
    return (generator.random(count) < rates).astype(np.int64)
