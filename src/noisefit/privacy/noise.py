"""Secure noise: OpenDP's exact discrete Gaussian, which can't be seeded."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from noisefit.errors import NoisefitError

Noise = Callable[[float, int], list[int]]  # from a scale and a count to independent draws
LARGEST_SCALE = 2.0**56  # OpenDP saturates at 2^63, which is then 128 standard deviations out


def secure_noise(scale: float, count: int) -> list[int]:
    """Draws are made on zeros and added by the caller, so that no sum can overflow OpenDP's i64."""
    if scale > LARGEST_SCALE:
        raise NoisefitError("An analysis has too little of the budget. Raise its share or epsilon.")
    return list(map(int, _gaussian()(scale)(np.zeros(count, np.int64)))) if count else []


@cache
def _gaussian() -> Callable[[float], Any]:
    from opendp.domains import atom_domain, vector_domain
    from opendp.measurements import make_gaussian
    from opendp.metrics import l2_distance
    from opendp.mod import enable_features

    enable_features("contrib")
    integers, metric = vector_domain(atom_domain(T="i64")), l2_distance(T="i64")
    return lambda scale: make_gaussian(integers, metric, scale=scale)
