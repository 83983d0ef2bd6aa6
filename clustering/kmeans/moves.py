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


def transferred(rows: np.ndarray, centres: np.ndarray, draws: np.ndarray | None = None) -> np.ndarray:
    """The means after moving single rows for as long as that lowers the sum of squares (Hartigan, 1975).

    `draws` (trials, centres + 1) are uniform numbers for further trials. Each moves one of the best means so far, or
    every third time all of them, to rows drawn by their cost, as in random swap (Fränti and Kivijärvi, 2000).
    """
    best, k = np.array(centres, np.float64, order="C"), len(centres)
    draws = np.concatenate([np.zeros((1, k + 1)), *([] if draws is None else [draws])])
    scratch = np.empty_like(best), np.empty(k), np.empty(len(rows), np.intp), np.empty(len(rows))
    _best_transfers(np.array(rows, np.float64, order="C"), best, draws, *scratch)
    return best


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
    share = weight / sizes[k]
    for feature in range(means.shape[1]):
        means[k, feature] += share * (rows[row, feature] - means[k, feature])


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
def _best_transfers(
    rows: np.ndarray,
    best: np.ndarray,
    draws: np.ndarray,
    means: np.ndarray,
    sizes: np.ndarray,
    labels: np.ndarray,
    costs: np.ndarray,
) -> None:
    """Leave the means of the best trial in `best`. The first trial starts from `best` as it is."""
    k, lowest = len(best), np.inf
    for trial in range(len(draws)):
        kept = k if trial == 0 else k - 1 if trial % 3 else 0
        for step in range(k):
            centre, seed = (int(draws[trial, k] * k) + step) % k, int(draws[trial, step] * len(rows))
            if step >= max(kept, 1):
                seed = _drawn(costs, draws[trial, step])
            for feature in range(rows.shape[1]):
                means[centre, feature] = best[centre, feature] if step < kept else rows[seed, feature]
            sizes[centre] = 0
            for row in range(len(rows)):
                cost = _squared_gap(rows, row, means, centre)
                if step == 0 or cost < costs[row]:
                    labels[row], costs[row] = centre, cost
        _transfer(rows, labels, means, sizes)
        total = 0.0
        for row in range(len(rows)):
            total += _squared_gap(rows, row, means, labels[row])
        if total < lowest * (1 - 1e-12):
            lowest = total
            for centre in range(k):
                for feature in range(rows.shape[1]):
                    best[centre, feature] = means[centre, feature]


@subroutine
def _drawn(costs: np.ndarray, uniform: float) -> int:
    """A row, with a chance in proportion to its cost."""
    left = 0.0
    for row in range(len(costs)):
        left += costs[row] * uniform
    for row in range(len(costs)):
        left -= costs[row]
        if left < 0:
            return row
    return 0


@subroutine
def _transfer(rows: np.ndarray, labels: np.ndarray, means: np.ndarray, sizes: np.ndarray) -> None:
    """A row leaves its cluster of n for one of m when m / (m + 1) · d² there is below n / (n − 1) · d² here."""
    for row in range(len(rows)):
        _absorb(means, sizes, labels[row], rows, row, 1.0)
    unmoved = 0
    for _ in range(_MAX_SWEEPS):
        for row in range(len(rows)):
            home = best = labels[row]
            if sizes[home] > 1:
                lowest = _squared_gap(rows, row, means, home) * sizes[home] / (sizes[home] - 1) * (1 - 1e-12)
                for k in range(len(means)):
                    cost = _squared_gap(rows, row, means, k) * sizes[k]
                    if cost < lowest * (sizes[k] + 1) and k != home:
                        best, lowest = k, cost / (sizes[k] + 1)
            unmoved += 1
            if best != home:
                _absorb(means, sizes, home, rows, row, -1.0)
                _absorb(means, sizes, best, rows, row, 1.0)
                labels[row], unmoved = best, 0
            if unmoved == len(rows):
                return
