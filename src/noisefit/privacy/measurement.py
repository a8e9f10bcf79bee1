"""A query's noisy answer. The mechanism and the analyst are given the same record."""

from collections.abc import Sequence
from functools import lru_cache
from math import isqrt
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, Struct

from noisefit.arrays import Indices, Matrix
from noisefit.errors import NoisefitError, quoted

GRID_NORM = 2**18  # the bound on one unit, in the steps of the grid on which sums are exact

Kind = Literal["sum", "gram", "cells"]
Setting = float | list[float]  # a matrix is listed row by row
NotNegative = Annotated[float, Meta(ge=0)]


class Record(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Part of a release."""


class NoisySum(Record, frozen=True, kw_only=True):
    """A released sum, with the standard deviation of the independent noise in each entry.

    A "gram" lists the upper triangle of a symmetric matrix, row by row. Its `noise_sd` is that of
    the diagonal; the other entries have half the variance.
    """

    kind: Kind
    value: list[float]
    noise_sd: NotNegative
    radius: Annotated[float, Meta(gt=0)]

    def array(self) -> Matrix:
        """The vector, or the whole symmetric matrix."""
        if self.kind != "gram":
            return np.array(self.value)
        size = isqrt(2 * len(self.value))
        matrix = np.empty((size, size))
        matrix[triangle(size)] = matrix.T[triangle(size)] = self.value
        return matrix


class Measurement(Record, frozen=True, kw_only=True):
    """One answered query, with the public choices that defined it."""

    label: str
    cost: NotNegative  # in μ²
    rate: Annotated[float, Meta(gt=0, le=1)]
    settings: dict[str, Setting]
    sums: dict[str, NoisySum]

    def sum(self, name: str, kind: Kind, size: int) -> NoisySum:
        """One of the sums, checked against the shape that the plan implies."""
        found = self.sums.get(name)
        if found is None or found.kind != kind or len(found.value) != entries(kind, size):
            raise damaged(f"{self.label}.{name}")
        return found

    def setting(self, name: str, *shape: int) -> Matrix:
        try:
            return np.reshape(np.array(self.settings[name], dtype=float), shape)
        except (KeyError, ValueError):
            raise damaged(f"{self.label}.{name}") from None


def last_labelled(measurements: Sequence[Measurement], label: str) -> Measurement:
    for measurement in reversed(measurements):
        if measurement.label == label:
            return measurement
    raise damaged(label)


def damaged(part: str) -> NoisefitError:
    return NoisefitError(
        f"The release is damaged: {quoted(part)} is absent or doesn't match its plan. "
        "Get a fresh copy from its publisher."
    )


def entries(kind: Kind, size: int) -> int:
    return size * (size + 1) // 2 if kind == "gram" else size


@lru_cache(maxsize=64)
def triangle(size: int) -> tuple[Indices, Indices]:
    return np.triu_indices(size)
