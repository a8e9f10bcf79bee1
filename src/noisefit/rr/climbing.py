"""Newton's method from several starts at once, uphill even where the curvature has the wrong sign.

On a survey of usual size, a step for one start costs more in calls to NumPy than in arithmetic.
"""

from collections.abc import Sequence

import numpy as np

from noisefit.arrays import Matrix, Vector
from noisefit.rr.likelihood import Likelihood, Point

MOST_TRIALS = 600
TOLERANCE = 1e-11  # of the gain still to be had
STRIDE = 4.0  # the most that one step moves a row from even odds
PARTY_CELLS = 2**17  # starts times terms times rows; more would spill from the cache


def climb(
    model: Likelihood,
    starts: Sequence[Vector],
    free: Matrix | None = None,
    tolerance: float = TOLERANCE,
) -> list[Point]:
    """The top that each start leads to, moving only along the orthonormal columns of `free`."""
    free = np.eye(model.width) if free is None else free
    size = max(PARTY_CELLS // model.features.size, 1)
    parties = (np.array(starts[at : at + size]) for at in range(0, len(starts), size))
    return [top for party in parties for top in _together(model, party, free, tolerance)]


def _together(model: Likelihood, places: Matrix, free: Matrix, tolerance: float) -> list[Point]:
    count, going = len(places), np.arange(len(places))
    heights, informations = np.full(count, -np.inf), np.zeros((count, model.width, model.width))
    steps, gains = np.zeros_like(places), np.zeros(count)
    for _ in range(MOST_TRIALS):
        trial = Point(model, places[going] + steps[going])
        rose = trial.value > heights[going]
        steps /= 4  # for those that fell
        gains /= 4
        goes_on = gains[going] >= 1e-15 * (1 + np.abs(heights[going]))  # else lost in rounding
        if len(moved := going[rose]):
            places[moved], heights[moved] = trial.parameters[rose], trial.value[rose]
            informations[moved], gradients = trial.information[rose], trial.gradient[rose]
            onward = _newton_steps(informations[moved], gradients, free)
            gain = np.vecdot(gradients, onward)
            goes_on[rose], excess = gain >= tolerance, _overreach(model, places[moved], onward)
            steps[moved], gains[moved] = onward / excess[:, None], gain / excess
        if not len(going := going[goes_on]):
            break
    tops = [Point(model, place) for place in places]
    for top, height, information in zip(tops, heights.tolist(), informations, strict=True):
        top.value, top.information = height, information  # spares a pass over the rows
    return tops


def _newton_steps(informations: Matrix, gradients: Matrix, free: Matrix) -> Matrix:
    curvatures, axes = principal(informations, free)
    curvatures = np.abs(curvatures)
    curvatures = np.maximum(curvatures, 1e-14 * curvatures.max(axis=1, keepdims=True, initial=1))
    return np.asarray(np.vecdot(axes, gradients[:, None] @ axes / curvatures[:, None]))


def _overreach(model: Likelihood, places: Matrix, steps: Matrix) -> Vector:
    """How many times too long each step is: no row's log odds may much more than double.

    Otherwise a gain for most rows could pay for throwing a few onto a plateau, with no way back.
    """
    moves, excess = np.abs(model.log_odds(steps)), np.ones(len(steps))
    if moves.max() > STRIDE:
        excess = (moves / (STRIDE + np.abs(model.log_odds(places)))).max(axis=1, initial=1)
    if model.unknown is not None:
        excess = np.maximum(excess, np.abs(steps[:, -1]) / (STRIDE + np.abs(places[:, -1])))
    return excess


def principal(information: Matrix, within: Matrix) -> tuple[Vector, Matrix]:
    """The curvatures, and their axes, within the span of some orthonormal columns."""
    sizes, turn = np.linalg.eigh(within.T @ information @ within)
    return sizes, within @ turn
