"""Whether the rows thin out between neighbouring clusters, or a boundary only cuts through a cloud.

The rows of two neighbours are counted along the line between their centroids, inside the prism that stands on their
shared boundary. The prism has the same section all along, so a log-concave cloud, such as a Gaussian or a uniform box,
gives counts with a single peak however it is cut (Prékopa 1973). A dip is therefore evidence of two clusters.
"""

from typing import NamedTuple

import numpy as np

from ..scores.dispersion import Dispersion

_BINS = 48  # the centroids lie a quarter and three quarters of the way along
_COUNTED_ROWS = 500  # the most that the smaller neighbour counts for, so that a large table still needs a deep valley
_READ_ROWS = 1_000, 16_000  # about the most that are read of the smaller neighbour, and of the larger
_WALLS = 8  # the centroids nearest to a boundary, which are the ones that bound its prism
_DIRECTED = 128, 8  # the most clusters and features for which spreads are taken along each pair's axis
_SPREAD_ROWS = 256
_MOST_CLUSTERS = 2_000  # more than this are a quantisation, and their boundaries are not examined

# Windows of bins, as (first, stop): narrow ones suit tight clusters, and wide ones gather more rows.
_PEAKS = np.array([[(middle - half, middle + half) for half in (1, 2, 4, 6)] for middle in (12, 36)])  # left, right
_VALLEYS = np.array([(first, first + width) for width in (4, 6, 10, 16, 20) for first in range(14, 35 - width, 2)])
_PEAK_WIDTHS, _VALLEY_WIDTHS = np.diff(_PEAKS).transpose(0, 2, 1), np.diff(_VALLEYS)
_ARE_APART = np.array([_PEAKS[0, :, 1] <= _VALLEYS[:, :1], _PEAKS[1, :, 0] >= _VALLEYS[:, 1:]])


class Grain(NamedTuple):
    """What makes rows look clumped when they are not."""

    steps: np.ndarray  # (features,) the usual step between a feature's values: 1 for counts, near 0 if continuous
    starts: np.ndarray  # the first column of each feature; the levels of a category are one
    copies: float  # how many times each row is repeated
    jitter: np.ndarray  # standard normal numbers, to spread rows over their steps

    def step_along(self, axis: np.ndarray) -> float:
        """How far a step in every feature moves a row. A row that takes one level of a category leaves another."""
        moves = axis * self.steps
        up, down = (np.maximum.reduceat(side.clip(0), self.starts) for side in (moves, -moves))
        return float(np.linalg.norm(up + down))


def valley_depths(X: np.ndarray, clusters: Dispersion, grain: Grain) -> np.ndarray:
    """For the K − 1 boundaries that join the clusters most closely, the depth of the valley as a z-score."""
    k = len(clusters.sizes)
    if not 1 < k <= _MOST_CLUSTERS:
        return np.zeros(k - 1)
    members = np.split(np.argsort(clusters.labels.astype(np.int16), kind="stable"), clusters.sizes.cumsum()[:-1])
    variances = clusters.squares / np.maximum(clusters.sizes - 1, 1)
    pulls = variances / clusters.sizes  # how far a row draws its centroid towards itself, times its distance
    pairs = _closest_pairs(clusters, _spreads(X, clusters, members, variances), pulls)
    counts = np.array([_profile(X, clusters, members, pulls, pair, grain) for pair in pairs])
    return _contrasts(counts).min(axis=1).max(axis=1)


def _spreads(X: np.ndarray, clusters: Dispersion, members: list[np.ndarray], variances: np.ndarray) -> np.ndarray:
    """(K, K): how far each cluster spreads towards each other, so that the two halves of a bar count as neighbours."""
    k = len(members)
    if k > _DIRECTED[0] or X.shape[1] > _DIRECTED[1]:
        return np.broadcast_to(np.sqrt(variances)[:, None], (k, k))
    spreads = np.empty((k, k))
    for own, rows in enumerate(members):
        axes = clusters.centroids - clusters.centroids[own]
        along = axes @ (X[rows[:: -(-len(rows) // _SPREAD_ROWS)]] - clusters.centroids[own]).T
        spreads[own] = np.sqrt(np.square(along).mean(axis=1) / np.maximum(np.square(axes).sum(axis=1), 1e-300))
    return spreads


def _closest_pairs(clusters: Dispersion, spreads: np.ndarray, pulls: np.ndarray) -> list[tuple[int, int]]:
    """Prim's spanning tree of the clusters, by the distance between their centroids relative to their spreads."""
    k = len(spreads)
    least, partners, outside = np.full(k, np.inf), np.zeros(k, int), np.ones(k, bool)
    newest, pairs = 0, []
    for _ in range(k - 1):
        outside[newest] = False
        apart = np.sqrt(np.maximum(clusters.squared_separations(newest) - pulls - pulls[newest], 0))
        # The ratio apart / spreads, squeezed into 0..1 so that clusters with no spread need no special case.
        separation = apart / np.maximum(apart + spreads[:, newest] + spreads[newest], np.finfo(float).tiny)
        partners[separation < least] = newest
        least = np.minimum(least, separation)
        newest = int(np.where(outside, least, np.inf).argmin())
        pairs.append((int(partners[newest]), newest))
    return pairs


def _profile(
    X: np.ndarray,
    clusters: Dispersion,
    members: list[np.ndarray],
    pulls: np.ndarray,
    pair: tuple[int, int],
    grain: Grain,
) -> np.ndarray:
    """The counts (_BINS,) of a pair's rows in their prism, along the line from the first centroid to the second."""
    a, b = pair
    centroids = clusters.centroids - clusters.centroids[a]
    axis = centroids[b]
    length = axis @ axis
    # In many dimensions, the rows' pull on their own centroids opens a gap in pure noise. It is closed again below.
    unbiased = length - pulls[a] - pulls[b]
    if unbiased <= 0.1 * length:
        return np.zeros(_BINS)
    smaller, larger = sorted(clusters.sizes[[a, b]])
    stride = 1 + max(smaller // _READ_ROWS[0], larger // _READ_ROWS[1])
    sides = members[a][::stride], members[b][::stride]
    rows = X.take(np.concatenate(sides), axis=0) - clusters.centroids[a]
    nearest = np.argsort(np.square(centroids - axis / 2).sum(axis=1))[: _WALLS + 2]
    walls = centroids[nearest[(nearest != a) & (nearest != b)]]
    # Slide each row along the axis onto the boundary. It is in the prism if no other centroid is nearer to it there.
    slopes = walls @ axis / length
    products = np.vstack([axis, walls - slopes[:, None] * axis]) @ rows.T
    limits = (np.square(walls).sum(axis=1) - slopes * length) / 2
    along = products[0] + np.repeat([pulls[a], -pulls[b]], [len(side) for side in sides])
    along = along[(products[1:] <= limits[:, None]).all(axis=0)]
    along += grain.step_along(axis) / 2 * grain.jitter.take(np.arange(len(along)), mode="wrap")
    position = ((along - pulls[a]) / unbiased + 0.5) * (_BINS / 2)
    counts = np.bincount(position[(position >= 0) & (position < _BINS)].astype(int), minlength=_BINS)
    return counts * min(1, stride / grain.copies, _COUNTED_ROWS * stride / smaller)


def _contrasts(counts: np.ndarray) -> np.ndarray:
    """(pairs, sides, valleys): how much denser than a valley the best peak on a side is, as a G-test's signed root."""
    running = np.zeros((len(counts), _BINS + 1))
    counts.cumsum(axis=1, out=running[:, 1:])
    # One row is taken off each peak, because a centroid is bound to have a row near it.
    peak = np.maximum(running[:, _PEAKS[..., 1]] - running[:, _PEAKS[..., 0]] - 1, 0)[:, :, None]
    valley = (running[:, _VALLEYS[:, 1]] - running[:, _VALLEYS[:, 0]])[:, None, :, None]
    density = (peak + valley) / (_PEAK_WIDTHS + _VALLEY_WIDTHS)
    g = sum(
        2 * count * np.log(np.maximum(count, 1e-9) / np.maximum(density * width, 1e-9))
        for count, width in ((peak, _PEAK_WIDTHS), (valley, _VALLEY_WIDTHS))
    )
    return np.where(_ARE_APART, np.sign(peak - density * _PEAK_WIDTHS) * np.sqrt(np.abs(g)), -np.inf).max(axis=3)
