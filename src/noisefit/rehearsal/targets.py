"""What each analysis estimates in a whole table, and how well it could be known without privacy."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import coo_array
from scipy.special import ndtri

from noisefit.arrays import Matrix, Vector
from noisefit.errors import NoisefitError, quoted
from noisefit.families.glm import GLMS
from noisefit.inference.tables.schema import Schema
from noisefit.plan.design import Design
from noisefit.plan.distribution import Distribution
from noisefit.plan.document import Plan
from noisefit.plan.quantiles import Quantiles
from noisefit.plan.regression import Regression
from noisefit.plan.tables import Tables
from noisefit.privacy.units import Units
from noisefit.rehearsal.ordinary import ordinary_fit

SLOPE_STEP = 1e-3  # of a standard error: the delta method's slope is measured over so much
Ends = Callable[[float], Matrix]  # terms by (lower, upper), so many standard errors out
Found = tuple[tuple[str, ...], Vector, Ends]


@dataclass(frozen=True)
class Target:
    """A term with no value in this table, as under separation, is NaN."""

    terms: tuple[str, ...]
    values: Vector
    ends: Ends
    units: int

    def bounds(self, units: int, alpha: float) -> Matrix:
        """The non-private robust interval for a sample of this size, were it centred on truth."""
        return self.ends(-ndtri(alpha / 2) * np.sqrt(self.units / units))


def target_of(name: str, plan: Plan, population: Units) -> Target:
    analysis = plan.analyses[name]
    kept = analysis.scope(plan.columns).includes(population.columns, population.rows)
    if analysis.weight is not None:
        kept &= population.columns[analysis.weight] > 0
    if not kept.any():
        raise NoisefitError(
            f"No row counts for the analysis {quoted(name)}: each has a missing value, no weight, "
            "or fails its where. A rehearsal needs some that do."
        )
    units = population.select(kept)
    weights = np.ones(units.rows) if analysis.weight is None else units.columns[analysis.weight]
    weights = weights / weights.sum()
    match analysis:
        case Regression():
            found = _regression(analysis, plan, units, weights)
        case Distribution():
            found = _distribution(analysis, plan, units, weights)
        case Quantiles():
            found = _quantiles(analysis, units, weights)
        case Tables():
            found = _shares(analysis, plan, units, weights)
        case _:
            raise NotImplementedError(analysis.kind)
    return Target(*found, population.count)


def _regression(analysis: Regression, plan: Plan, units: Units, weights: Vector) -> Found:
    design = Design.of(analysis.formula, plan.columns)
    matrix, outcome = design.matrix(units.columns, units.rows), design.outcome.values(units.columns)
    values, influence = ordinary_fit(GLMS[analysis.family], matrix, outcome, weights)
    return design.terms, values, partial(_around, values, _error(influence, units))


def _distribution(analysis: Distribution, plan: Plan, units: Units, weights: Vector) -> Found:
    encoding = analysis.encoding(plan.columns, plan.privacy)
    family = encoding.family
    statistic = family.statistic(encoding.data(units.columns).astype(float))
    mean = statistic @ weights
    influence = _by_unit((statistic - mean[:, None]) * weights, units)
    steps = SLOPE_STEP * np.asarray(np.linalg.qr(influence.T, "r"))  # along independent errors
    with np.errstate(all="ignore"):
        slopes = (family.usual(mean + steps) - family.usual(mean - steps)) / (2 * SLOPE_STEP)
        values = family.usual(mean[None])[0]
    values = np.where(np.isfinite(values), values, np.nan)
    return family.terms, values, partial(_around, values, np.linalg.norm(slopes, axis=0))


def _quantiles(analysis: Quantiles, units: Units, weights: Vector) -> Found:
    """Woodruff's interval: that for the share below the quantile, read off the distribution."""
    cells, levels = units.columns[analysis.name], np.array(analysis.quantiles)
    order = np.argsort(cells)
    ordered, below = cells[order], np.cumsum(weights[order])
    is_mixed = units.sizes is not None or analysis.weight is not None
    error = np.sqrt(levels * (1 - levels) / units.rows)
    if is_mixed:
        ranks = np.empty(units.rows)
        ranks[order] = below
        error = np.array([_error(((ranks <= level) - level) * weights, units) for level in levels])
    ends = partial(_quantile_ends, ordered, below, levels, error)
    return tuple(f"quantile[{q}]" for q in analysis.quantiles), ends(0)[:, 0], ends


def _quantile_ends(
    ordered: Vector, below: Vector, levels: Vector, error: Vector, reach: float
) -> Matrix:
    # The slack keeps a share that is met exactly from being missed by rounding.
    places = np.searchsorted(below, _around(levels, error, reach) - 1e-10)
    return ordered[np.minimum(places, len(ordered) - 1)]


def _shares(analysis: Tables, plan: Plan, units: Units, weights: Vector) -> Found:
    schema = Schema(analysis.categories(plan.columns), analysis.tables)
    codes = dict(units.columns)
    for name in analysis.bins or ():
        codes[name] = np.searchsorted(analysis.edges(name)[1:-1], codes[name], side="right")
    owners, totals = units.to_rows(np.arange(units.count)), _by_unit(weights, units)
    shares, variances = [], []
    for table in schema.tables:
        cells = np.ravel_multi_index([codes[name] for name in table], schema.shape(table))
        mass = coo_array((weights, (cells, owners)), (schema.cells(table), units.count)).tocsr()
        share = mass.sum(axis=1)
        squares = mass.power(2).sum(axis=1) - 2 * share * (mass @ totals)
        shares.append(np.minimum(share, 1))
        variances.append(np.maximum(squares + share**2 * (totals @ totals), 0))
    values = np.concatenate(shares)
    terms = tuple(term for table in schema.tables for term in schema.terms(table))
    return terms, values, partial(_around, values, np.sqrt(np.concatenate(variances)))


def _by_unit(values: Matrix, units: Units) -> Matrix:
    return values if units.sizes is None else np.add.reduceat(values, units.starts, axis=-1)


def _error(influence: Matrix, units: Units) -> Vector:
    """The sandwich standard error, clustered by person if the units are people."""
    return np.asarray(np.linalg.norm(_by_unit(influence, units), axis=-1))


def _around(values: Vector, error: Vector, reach: float) -> Matrix:
    return values[:, None] + np.outer(error, [-reach, reach])
