"""Loops over rows, written once. NumPy runs them on small jobs, and Numba on large ones."""

from time import time

IMPORTED_AT = time()
