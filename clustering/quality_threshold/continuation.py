"""Quality Threshold clusters that keep to yesterday's.

Where clusters tile a region without gaps, one changed winner shifts every tile after it. So each of yesterday's
clusters first takes the largest proposal among its own rows, and only the rows left over compete freely.
"""

import numpy as np

from ..core.hysteresis import SIZE_FACTOR
from ..core.method import NOISE
from ..core.metrics import Metric
from ..rules.exemplar import NearestExemplar
from .clusters import QualityClusters, quality_clusters

_RELEASED = 0.05  # of the rows, in the smallest clusters, which regroup freely so that fragments do not pile up


def carried_clusters(
    X: np.ndarray, earlier: np.ndarray, threshold: float, min_size: int, variant: str, leftovers: str, metric: Metric
) -> QualityClusters:
    """Clusters that keep the threshold's promise, and as many of the `earlier` labels as that allows."""
    labels, centres = np.full(len(X), NOISE, np.int32), np.empty(0, np.int64)
    if len(rows := np.flatnonzero(_has_claim(earlier))):
        # One more feature puts the clusters out of each other's reach, so a single search serves them all.
        apart = 2 * min(metric.length(threshold), 4 * metric.globe_radius or np.inf) * earlier[rows]
        inner = quality_clusters(np.column_stack([X[rows], apart]), threshold, min_size, variant, "noise", metric)
        largest = np.sort(np.unique(earlier[rows[inner.centres]], return_index=True)[1])
        numbers = np.full(len(inner.centres) + 1, NOISE)
        numbers[largest] = np.arange(len(largest))
        labels[rows], centres = numbers[inner.labels], rows[inner.centres[largest]]
    if variant == "radius":
        reach = NearestExemplar(X[centres], labels[centres], float(np.nextafter(threshold, 0)), metric)
        labels[labels == NOISE] = reach.assign(X[labels == NOISE]).labels
    if len(rows := np.flatnonzero(labels == NOISE)):
        rest = quality_clusters(X[rows], threshold, min_size, variant, leftovers, metric)
        labels[rows] = np.where(rest.labels == NOISE, NOISE, rest.labels + len(centres))
        centres = np.concatenate([centres, rows[rest.centres]])
    return QualityClusters(labels, centres)


def _has_claim(labels: np.ndarray) -> np.ndarray:
    """Whether each row is in a cluster, and not in one of the smallest."""
    sizes = np.bincount(labels + 1)
    order = 1 + np.argsort(sizes[1:], kind="stable")
    holds = np.zeros(len(sizes), bool)
    holds[order] = sizes[order].cumsum() > _RELEASED * len(labels)
    return holds[labels + 1]


def is_clearly_better(fresh: QualityClusters, carried: QualityClusters) -> bool:
    """Whether its clusters are much larger, which is what the method strives for."""
    fresh_pairs, carried_pairs = (np.square(np.bincount(each.labels + 1)[1:]).sum() for each in (fresh, carried))
    return bool(fresh_pairs > SIZE_FACTOR * carried_pairs)
