"""Holding the kernels to one of their two forms, however much this process has summed."""

from math import inf
from unittest.mock import patch

from noisefit.kernels import kernel


def kernels_in(form):
    return patch.object(kernel, "PAYS_BACK", {"numpy": inf, "compiled": 0}[form])
