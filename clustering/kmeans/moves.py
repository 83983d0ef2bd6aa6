"""Two greedy moves that lower the sum of squares where Lloyd's iterations cannot."""

import numpy as np

from ..jit import vectors as v
from ..jit.compiler import kernel, subroutine

_MAX_SWEEPS = 50  # Hartigan's method takes fewer than ten, unless rounding makes a row go back and forth
_WIDE = 32  # features from which vectors repay adding up their lanes


def merged(centres: np.ndarray, sizes: np.ndarray, k: int) -> np.ndarray:
    """k centres, left by merging the pairs that add least to the sum of squares (Ward, 1963)."""
    centres, sizes = np.array(centres, np.float64, order="C"), np.maximum(sizes, 1e-9)
    _merge(centres, sizes, np.zeros(len(centres)), k)
    return centres[sizes > 0]


def transferred(rows: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    """The means after moving single rows for as long as that lowers the sum of squares (Hartigan, 1975)."""
    means = np.zeros((k, rows.shape[1]))
    _transfer(np.array(rows, np.float64, order="C"), labels.copy(), means, np.zeros(k))
    return means


@subroutine
def _squared_gap(left: np.ndarray, a: int, right: np.ndarray, b: int) -> float:
    total, width = 0.0, left.shape[1]
    vectored = width - width % v.lanes(left) if width >= _WIDE else 0
    if vectored:
        squares = v.splat(left, 0)
        for at in range(0, vectored, v.lanes(left)):
            gaps = v.load(left, a * width + at) - v.load(right, b * width + at)
            squares = v.fma(gaps, gaps, squares)
        total = v.lane_sum(squares)
    for feature in range(np.uintp(vectored), np.uintp(width)):
        gap = left[np.uintp(a), feature] - right[np.uintp(b), feature]
        total += gap * gap
    return total


@subroutine
def _absorb(means: np.ndarray, sizes: np.ndarray, k: int, rows: np.ndarray, row: int, weight: float) -> None:
    """Add a weighted row to mean k; a negative weight takes it out."""
    sizes[k] += weight
    for feature in range(means.shape[1]):
        means[k, feature] += weight / sizes[k] * (rows[row, feature] - means[k, feature])


@kernel
def _merge(centres: np.ndarray, sizes: np.ndarray, bounds: np.ndarray, k: int) -> None:
    """Merge in place, leaving size 0 behind. A merge of a and b costs |a − b|² / (1 / size a + 1 / size b).

    `bounds` holds each centre's cheapest merge as last seen. Other merges never make that cheaper, so only the lowest
    bound needs checking.
    """
    remaining = len(centres)
    while remaining > k:
        a = 0
        for other in range(len(centres)):
            if bounds[other] < bounds[a]:
                a = other
        partner, cheapest = a, np.inf
        for b in range(len(centres)):
            if b != a and sizes[b] > 0:
                cost = _squared_gap(centres, a, centres, b) / (1 / sizes[a] + 1 / sizes[b])
                if partner == a or cost < cheapest:
                    partner, cheapest = b, cost
        if min(cheapest, 1e308) > bounds[a]:
            bounds[a] = min(cheapest, 1e308)
        else:
            stays, goes = min(a, partner), max(a, partner)
            _absorb(centres, sizes, stays, centres, goes, sizes[goes])
            sizes[goes], bounds[goes] = 0, np.inf
            remaining -= 1


@kernel
def _transfer(rows: np.ndarray, labels: np.ndarray, means: np.ndarray, sizes: np.ndarray) -> None:
    """A row leaves its cluster of n for one of m when m / (m + 1) · d² there is below n / (n − 1) · d² here."""
    for row in range(len(rows)):
        _absorb(means, sizes, np.intp(labels[row]), rows, row, 1.0)
    unmoved = 0
    for visit in range(_MAX_SWEEPS * len(rows)):
        row = visit % len(rows)
        home = best = np.intp(labels[row])
        if sizes[home] > 1:
            lowest = _squared_gap(rows, row, means, home) * sizes[home] / (sizes[home] - 1) * (1 - 1e-12)
            for k in range(len(means)):
                cost = _squared_gap(rows, row, means, k) * sizes[k] / (sizes[k] + 1)
                if k != home and cost < lowest:
                    best, lowest = np.intp(k), cost
        unmoved += 1
        if best != home:
            _absorb(means, sizes, home, rows, row, -1.0)
            _absorb(means, sizes, best, rows, row, 1.0)
            labels[row], unmoved = best, 0
        if unmoved == len(rows):
            return
