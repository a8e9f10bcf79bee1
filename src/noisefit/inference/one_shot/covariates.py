"""The analyst's table of public covariates, checked against a release's fingerprint."""

from dataclasses import dataclass

import numpy as np

from noisefit.arrays import Mask, Matrix, Vector
from noisefit.errors import NoisefitError, located
from noisefit.plan.analysis import Scope
from noisefit.plan.one_shot import OneShot
from noisefit.plan.public_rows import BUCKETS, HASHES, Whitened, buckets
from noisefit.privacy.units import Units
from noisefit.record.released import Released

PIECE_ROWS = 2**14  # a few columns of a piece fit a core's cache


@dataclass(frozen=True, repr=False)
class PublicTable:
    """The complete rows, in pieces. `whitened` uses them up, so that they are not held twice."""

    pieces: list[Units]
    rows: int

    def determined(self, white: Whitened) -> Mask:
        """A term is determined if whitening and unwhitening leave it alone."""
        rank, width = white.whitening.shape
        if rank == width:
            return np.ones(width, dtype=bool)
        gram, crossed, squares = np.zeros((rank, rank)), np.zeros((rank, width)), np.zeros(width)
        for piece in self.pieces:
            terms, covariates, weights = _computed(white, piece)
            weighted = covariates * weights
            gram += weighted @ covariates.T
            crossed += weighted @ terms.T
            squares += terms**2 @ weights
        if not np.isfinite(gram).all():  # a damaged whitening, which is refused once it is applied
            return np.zeros(width, dtype=bool)
        sizes, unwhitening = np.sqrt(squares), np.linalg.lstsq(gram, crossed)[0]
        changes = (white.whitening.T @ unwhitening - np.eye(width)) * sizes[:, None]
        return np.asarray((np.abs(changes) <= 1e-4 * sizes).all(axis=1) & (sizes > 0))

    def whitened(self, white: Whitened) -> tuple[Matrix, Vector]:
        """The covariates and the weights."""
        covariates, weights = np.empty((len(white.whitening), self.rows)), np.empty(self.rows)
        end = self.rows
        while self.pieces:
            piece = self.pieces.pop()
            rows, end = slice(end - piece.rows, end), end - piece.rows
            _, covariates[:, rows], weights[rows] = _computed(white, piece)
        return covariates, weights


def _computed(white: Whitened, piece: Units) -> tuple[Matrix, Matrix, Vector]:
    """As `white.rows`, but by BLAS, since the analyst's last bits matter to nobody."""
    terms = white.design.matrix(piece.columns, piece.rows)
    covariates = white.whitening @ terms
    return terms, covariates, white.weights(piece.columns, covariates)


def checked_table(released: Released[OneShot], scope: Scope, covariates: object) -> PublicTable:
    from noisefit.tabular.rows import Rows
    from noisefit.tabular.sources import Layout, pieces

    declared = {name: released.plan.columns[name] for name in scope.columns}
    layout, kept = Layout(declared, options=released.plan.file), list[Units]()
    with located("covariates"):
        parts = (
            [covariates]
            if isinstance(covariates, Rows)
            else (read() for read in pieces(covariates, layout))
        )
        for part in parts:
            units = Units(part.columns, part.length).only(scope.columns)
            kept += units.select(scope.includes(units.columns, units.rows)).chunks(PIECE_ROWS)
    found = np.zeros((HASHES, BUCKETS), dtype=int)
    with np.errstate(over="ignore"):
        for piece in kept:
            hashes = buckets(piece.columns, scope.columns)
            found += [np.bincount(hashed, minlength=BUCKETS) for hashed in hashes]
    fingerprint, rows = released.last("fingerprint"), int(found[0].sum())
    for at in range(HASHES):
        counts = fingerprint.sum(f"hash {at}", "cells", BUCKETS).array()
        if not np.array_equal(found[at], counts):
            how = "but other values" if counts.sum() == rows else f"not {counts.sum():,.0f}"
            raise NoisefitError(
                "These covariates are not the ones that the release was made on: they have "
                f"{rows:,} complete rows, {how}. Pass the steward's "
                "table of public columns; the order of its rows doesn't matter."
            )
    return PublicTable(kept, rows)
