"""A compact rule for clusters of any shape: a few means inside each, of which a row takes the nearest."""

import numpy as np

from ..core.metrics import Metric
from ..neighbours.codes import build_panels
from ..neighbours.scan import nearest_points
from ..rules.exemplar import NearestExemplar
from .levels import Level
from .walks import group_means

_PIECES = 256  # about how many means there are, unless the clusters are so many that each needs a few
_LEAST_ROWS = 3  # behind a mean; fewer would only remember strays


def prototype_rule(X: np.ndarray, labels: np.ndarray, levels: list[Level], metric: Metric) -> NearestExemplar:
    """The rule that gives the rows of X about their `labels`, and every cluster at least one row.

    The prototypes are the means of the pieces that a fine level cuts the clusters into.
    """
    count = int(labels.max()) + 1
    fine = next((level.labels for level in levels if level.count <= max(_PIECES, 3 * count)), labels)
    keys = fine.astype(np.int64) * count + labels
    pairs, pieces, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    kept = (sizes >= _LEAST_ROWS) | ~np.isin(pairs % count, pairs[sizes >= _LEAST_ROWS] % count)
    points, owners = metric.prepare(group_means(X, pieces)[kept]), pairs[kept] % count
    for _ in range(count):
        if not len(lost := np.setdiff1d(np.arange(count), owners[nearest_prototypes(X, points)[0]])):
            break
        # A row is nearest to itself, and comes first among equals.
        rows = np.unique(labels, return_index=True)[1][lost]
        points, owners = np.vstack([X[rows], points]), np.concatenate([labels[rows], owners])
    centres = metric.prepare(group_means(X, labels))
    gaps = np.linalg.norm(X[:: len(X) // 512 + 1] - centres[labels[:: len(X) // 512 + 1]], axis=1)
    scale = float(np.median(metric.distance_at(gaps)))
    return NearestExemplar(points, owners.astype(np.int32), metric=metric, scale=scale, centres=centres)


def nearest_prototypes(X: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest point, and its squared distance."""
    indices, squares = nearest_points(X, build_panels(points, X.dtype))
    return indices[:, 0], squares[:, 0]
