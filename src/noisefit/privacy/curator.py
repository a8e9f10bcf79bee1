"""Where confidential sums become public ones: charge, add up exactly, add noise."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from fractions import Fraction
from functools import cache
from itertools import chain
from typing import Protocol

import numpy as np

from noisefit.privacy.accounting import noise_scale
from noisefit.privacy.measurement import GRID_NORM, Measurement, NoisySum, triangle
from noisefit.privacy.noise import Noise, secure_noise
from noisefit.privacy.query import Block, Query
from noisefit.privacy.sums import Totals, gains

Scales = dict[str, list[float]]
Draws = dict[float, Iterator[int]]  # by scale


class Engine(Protocol):
    """Holds the rows. All that it must do is add up `sums.exact_totals` over whole units."""

    def totals(self, queries: Sequence[Query]) -> list[Totals]:
        """The exact sums of these queries, which share one rate, from one pass."""


def squared_sensitivity(query: Query, neighbors: str) -> int:
    """The most that one unit can move the query's sums, squared, in units of the joint bound."""
    if neighbors == "add-remove":
        return 1
    # Two counts, outer products or unsigned vectors are never more than a right angle apart.
    return 4 if any(block.kind == "sum" and block.signed for block in query.blocks.values()) else 2


class Curator:
    """Answers queries until the budget is gone. Nothing else is given the engine."""

    def __init__(
        self,
        engine: Engine,
        budget: Fraction,
        neighbors: str,
        public: Collection[str] = (),
        noise: Noise = secure_noise,
    ) -> None:
        self._engine, self._left, self._noise = engine, budget, noise
        self._neighbors, self._public = neighbors, frozenset(public)

    def answer(self, queries: Sequence[Query]) -> list[Measurement]:
        if len({query.rate for query in queries}) > 1:
            raise AssertionError("queries that share a pass must share a rate")
        for query in queries:
            is_public = self._neighbors == "private-columns" and self._public >= set(query.columns)
            if query.cost < 0 or (query.cost == 0 and not is_public) or query.cost > self._left:
                raise AssertionError(f"the query {query.label!r} is not paid for")
            self._left -= query.cost
        scales = [self._scales(query) for query in queries]
        draws = [self._draws(each) for each in scales]
        answered = zip(queries, self._engine.totals(queries), scales, draws, strict=True)
        return [self._measurement(*answer) for answer in answered]

    def _measurement(
        self, query: Query, totals: Totals, scales: Scales, draws: Draws
    ) -> Measurement:
        sums = {}
        for (name, block), gain in zip(query.blocks.items(), gains(query).values(), strict=True):
            steps = gain**2 if block.kind == "gram" else gain
            noisy = zip(totals[name].tolist(), scales[name], strict=True)
            sums[name] = NoisySum(
                kind=block.kind,
                value=[(total + next(draws[scale])) / steps for total, scale in noisy],
                noise_sd=scales[name][0] / steps,
                radius=float(block.radius),
            )
        return Measurement(
            label=query.label,
            cost=float(query.cost),
            rate=float(query.rate),
            settings=dict(query.settings),
            sums=sums,
        )

    def _scales(self, query: Query) -> Scales:
        """The noise scale of each entry of each block, in grid steps."""

        @cache
        def scale(bound: Fraction | int) -> float:
            squared = bound * squared_sensitivity(query, self._neighbors)
            return noise_scale(squared, query.cost) if query.cost else 0.0

        def of_block(block: Block) -> list[float]:
            if block.kind != "gram":
                return [scale(GRID_NORM**2)] * block.size
            # Off the diagonal an entry counts twice in the Frobenius norm: half the variance does.
            on, off = scale(GRID_NORM**4), scale(Fraction(GRID_NORM**4, 2))
            return list(np.where(np.equal(*triangle(block.size)), on, off).tolist())

        return {name: of_block(block) for name, block in query.blocks.items()}

    def _draws(self, scales: Scales) -> Draws:
        """One fresh draw for each entry, fetched a scale at a time."""
        wanted = Counter(chain.from_iterable(scales.values()))
        return {s: iter(self._noise(s, n) if s else [0] * n) for s, n in wanted.items()}
