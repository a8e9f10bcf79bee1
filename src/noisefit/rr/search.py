"""Finding the highest peak of a likelihood that may have several, or none at a finite place.

The features are taken to be uncorrelated with unit mean square, so that the length of a step is
the typical change that it makes to a row's log odds.
"""

from dataclasses import dataclass

import numpy as np

from noisefit.arrays import Matrix, Vector
from noisefit.rr.cliffs import cliff_starts
from noisefit.rr.climbing import climb, principal
from noisefit.rr.likelihood import Likelihood, Point, triangle

ROUGH = 1e-3  # enough to tell peaks apart while scouting
SATURATED = 7.0  # log odds that any row which is running off has passed when the climb ends
NO_INFORMATION = 1e-5  # about a row's log odds; a single telling answer gives about 1
SCOUT_ROWS = 2_000  # a larger table is scouted on this many rows, and twenty more for each term
STEEPNESS = (1.0, 3.0, 10.0, 30.0)  # lengths of the scouts' starting slopes, taken in turn
SCOUTS = {"sharp": 4, "flat": 24}
SHARP_ERROR = 0.3  # a peak is sharp if a typical row's log odds have a smaller standard error
RIVALS = 3  # how many of a subset's other peaks are followed up on the whole table
OUTLYING = 0.1  # the share of rows, by leverage, that one scout leaves out


def is_sharp(point: Point) -> bool:
    curvature = np.linalg.eigvalsh(point.information)
    return bool(curvature[0] > 1e-9 and np.sum(1 / curvature) < SHARP_ERROR**2)


def peaks(model: Likelihood) -> list[Point]:
    """Distinct peaks, the highest first. The starts are fixed, so the result is repeatable.

    A randomised answer can always be luck, so a row far from the fit costs little. That lets a
    steep fit that ignores some rows compete with a gentle one that serves them all.
    """
    generator = np.random.default_rng(0)
    most = SCOUT_ROWS + 20 * model.width
    scouted = model
    if model.length > 2 * most:
        scouted = model.of_rows(generator.choice(model.length, most, replace=False))
    (home,) = climb(scouted, [np.zeros(model.width)], tolerance=ROUGH)
    # A subset's peak saves steps on the whole table, unless it has strayed onto a plateau.
    reach = np.abs([*home.parameters, np.abs(model.log_odds(home.parameters)).max()]).max()
    (first,) = climb(model, [home.parameters * (scouted is model or reach < SATURATED)])
    if reach >= SATURATED:
        (home,) = climb(scouted, [first.parameters], tolerance=ROUGH)
    leverage = np.sum(scouted.features**2, axis=0)
    central = scouted.of_rows(leverage <= np.quantile(leverage, 1 - OUTLYING))
    starts = [climb(central, [np.zeros(model.width)], tolerance=ROUGH)[0].parameters]
    starts += [first.parameters * STEEPNESS[-2]]
    sharp = is_sharp(first)
    if not sharp:
        starts += cliff_starts(home, generator)
    for scout in range(SCOUTS["sharp" if sharp else "flat"]):
        starts.append(_start(scouted, STEEPNESS[scout % len(STEEPNESS)], generator))
    found = _distinct([home, *climb(scouted, starts, tolerance=ROUGH)], 2 * ROUGH)
    rivals = [Point(model, point.parameters) for point in found if point is not home]
    rivals.sort(key=lambda point: -point.value)
    if scouted is not model:
        # A subset's peak is off the table's by chance, but only by so much.
        slack = 2 * (model.width + 10) * model.length / scouted.length
        rivals = [point for point in rivals if point.value > first.value - slack]
    followed = climb(model, [point.parameters for point in rivals[:RIVALS]])
    return sorted(_distinct([first, *followed], 1e-7), key=lambda point: -point.value)


def _start(model: Likelihood, steepness: float, generator: np.random.Generator) -> Vector:
    """A slope in a random direction, whose even odds pass through a random row."""
    start = generator.normal(size=model.width)
    slopes, row = start[: len(model.features)], model.features[:, generator.integers(model.length)]
    constant = model.features.mean(axis=1)  # raises every row's log odds by 1, given an intercept
    if len(slopes) > 1:
        slopes -= (slopes @ row) * constant
    slopes *= steepness / np.linalg.norm(slopes)
    return start


def _distinct(points: list[Point], gap: float) -> list[Point]:
    """The first of each run of points with the same height."""
    kept: list[Point] = []
    for point in points:
        if all(abs(point.value - other.value) > gap for other in kept):
            kept.append(point)
    return kept


@dataclass(frozen=True)
class Curvature:
    """A peak's inverse information where it is curved, and the directions in which it is not."""

    inverse: Matrix
    flat: Matrix  # orthonormal columns


def curvature_at(point: Point) -> Curvature:
    """A direction is flat if it moves only rows that are at 0 or 1, and they don't resist."""
    model, axes = point.model, np.eye(point.model.width)
    terms, loose = len(model.features), np.zeros(model.width, bool)
    active = np.abs(model.log_odds(point.parameters)) < SATURATED
    if not active.all():
        _, sizes, turn = np.linalg.svd(triangle(model.features[:, active]))
        axes[:terms, :terms], loose[:terms] = turn.T, sizes < 1e-9 * model.length**0.5
    loose[terms:] = np.abs(point.parameters[terms:]) > SATURATED
    resistance, suspects = principal(point.information, axes[:, loose])
    moves = np.abs(np.hstack([suspects[:terms].T @ model.features, suspects[terms:].T])).max(axis=1)
    flat = resistance < NO_INFORMATION * moves**2
    sizes, kept = principal(point.information, np.hstack([axes[:, ~loose], suspects[:, ~flat]]))
    firm = sizes > 1e-13 * sizes.max(initial=1)
    inverse = kept[:, firm] / sizes[firm] @ kept[:, firm].T
    return Curvature(inverse, np.hstack([suspects[:, flat], kept[:, ~firm]]))
