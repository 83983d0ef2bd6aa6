"""Bisecting k-means (Steinbach, Karypis and Kumar, 2000), carried on down to single rows."""

import numpy as np

from ..core.blocks import central_point
from ..jit.compiler import kernel, subroutine

_STARTS = 10  # as many as scikit-learn's k-means makes from random rows
_RESTARTED_SHARE = 256  # smaller clusters than 1 / this of the rows get one start: cuts seldom reach them
_SAMPLE = 2048  # rows on which starts compete; enough to place two centres within 3 % of the spread
_MAX_ITER = 100
_TOLERANCE = 1e-4  # of the between sum of squares; within one blob it creeps up for hundreds of iterations


class Bisector:
    """Splits by 2-means. A cluster's height is twice its sum of squares.

    That is the squared distance between two single rows, and it puts the widest cluster first in line to be split.
    """

    def __init__(self, X: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> None:
        self.points, self.weights, self.draws = X - central_point(X), weights.copy(), rng.random((_STARTS, 2))
        self.order = np.arange(len(X))

    def split(self, runs: np.ndarray, second: np.ndarray, heights: np.ndarray) -> None:
        scratch = np.empty((4, 2, self.points.shape[1]))
        _bisect(self.points, self.weights, self.draws, runs, second, heights, *scratch)

    def move(self, sources: np.ndarray, targets: np.ndarray) -> None:
        for array in (self.points, self.weights, self.order):
            array[targets] = array.take(sources, axis=0)


@kernel
def _bisect(
    points: np.ndarray,
    weights: np.ndarray,
    draws: np.ndarray,
    runs: np.ndarray,
    second: np.ndarray,
    heights: np.ndarray,
    centres: np.ndarray,
    best: np.ndarray,
    sums: np.ndarray,
    moments: np.ndarray,
) -> None:
    """Mark one part of each (start, stop) of `runs` in `second`. The last four arrays are (2, features) scratch."""
    for run in range(len(runs)):
        start, stop = runs[run, 0], runs[run, 1]
        heights[run] = 2 * _sum_of_squares(points, weights, start, stop, moments)
        step, most = 1 + (stop - start) // _SAMPLE, -1.0
        for attempt in range(len(draws) if (stop - start) * _RESTARTED_SHARE >= len(points) else 1):
            _seed(points, weights, start, stop, step, draws[attempt, 0], draws[attempt, 1], centres)
            between = _lloyd(points, weights, start, stop, step, centres, sums, second)
            if between > most:
                most = between
                for feature in range(points.shape[1]):
                    best[0, feature], best[1, feature] = centres[0, feature], centres[1, feature]
        if _lloyd(points, weights, start, stop, np.int64(1), best, sums, second) == 0:
            # Rows that differ only in their last bits: any split will do.
            for row in range(start, stop):
                second[row] = 2 * row >= start + stop


@subroutine
def _sum_of_squares(points: np.ndarray, weights: np.ndarray, start: int, stop: int, moments: np.ndarray) -> float:
    """Σ w‖x − mean‖², from moments about the run's first row."""
    for feature in range(points.shape[1]):
        moments[0, feature] = moments[1, feature] = 0
    weight = total = 0.0
    for row in range(start, stop):
        weight += weights[row]
        for feature in range(points.shape[1]):
            gap = points[row, feature] - points[start, feature]
            moments[0, feature] += weights[row] * gap
            moments[1, feature] += weights[row] * gap * gap
    for feature in range(points.shape[1]):
        total += moments[1, feature] - moments[0, feature] * (moments[0, feature] / weight)
    return total


@subroutine
def _seed(
    points: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
    step: int,
    first_draw: float,
    second_draw: float,
    centres: np.ndarray,
) -> None:
    """k-means++ for two centres: any row, then one in proportion to its squared distance from that."""
    first = chosen = start + int(first_draw * (stop - start))
    target = np.inf
    for _ in range(2):  # once to add up the chances, once to find where the draw falls
        total = 0.0
        for chosen in range(start, stop, step):
            for feature in range(points.shape[1]):
                gap = points[chosen, feature] - points[first, feature]
                total += weights[chosen] * gap * gap
            if total > target:
                break
        target = second_draw * total
    for feature in range(points.shape[1]):
        centres[0, feature], centres[1, feature] = points[first, feature], points[chosen, feature]


@kernel
def _lloyd(
    points: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
    step: int,
    centres: np.ndarray,
    sums: np.ndarray,
    second: np.ndarray,
) -> float:
    """Move two centres until they settle. Returns the between sum of squares, 0 if a side is empty."""
    between = 0.0
    for _ in range(_MAX_ITER):
        for feature in range(points.shape[1]):
            sums[0, feature] = sums[1, feature] = 0
        first_weight = second_weight = 0.0
        for row in range(start, stop, step):
            projection = 0.0
            for feature in range(points.shape[1]):
                middle = (centres[0, feature] + centres[1, feature]) / 2
                projection += (points[row, feature] - middle) * (centres[1, feature] - centres[0, feature])
            # Ties are shared out, or equidistant rows, such as one-hot ones, would leave one at a time.
            side = np.int64(projection > 0) | (np.int64(projection == 0) & row)
            second[row] = side
            first_weight += weights[row] * (1 - side)
            second_weight += weights[row] * side
            for feature in range(points.shape[1]):
                sums[side, feature] += weights[row] * points[row, feature]
        if first_weight == 0 or second_weight == 0:
            return 0.0
        before, between = between, 0.0
        for feature in range(points.shape[1]):
            centres[0, feature], centres[1, feature] = sums[0, feature] / first_weight, sums[1, feature] / second_weight
            gap = centres[1, feature] - centres[0, feature]
            between += gap * gap * first_weight * second_weight / (first_weight + second_weight)
        if between <= before * (1 + _TOLERANCE):
            break
    return between
