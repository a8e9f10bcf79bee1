"""Names for the arrays that pass between packages."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Matrix = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.integer[Any]]

# Typed columns of equal length. A numeric column is float64, clamped to its bounds, with NaN for
# missing. A categorical one holds each level's position as a signed integer, with -1 for missing.
Columns = Mapping[str, NDArray[Any]]
