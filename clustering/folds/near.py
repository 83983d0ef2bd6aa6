"""Rows that lie within a distance of one another: those that must share a fold, and those to keep out of training."""

from typing import NamedTuple

import numpy as np

from ..core.metrics import Metric
from ..density.dbscan import dbscan
from ..neighbours.disjoint import components
from ..neighbours.distance import strict_bound
from ..neighbours.limits import check_rows
from ..neighbours.screen import is_wide
from ..neighbours.search import nearest_rows
from ..neighbours.tree import build_tree
from .near_pairs import near_pairs


class Ties(NamedTuple):
    """Groups, merged with each other and with other rows wherever rows are near. Each merger is a *unit*."""

    of_row: np.ndarray  # (rows,) each row's unit, or −1 if it stands alone
    of_group: np.ndarray  # (groups,)
    n_units: int

    @classmethod
    def of(cls, near: np.ndarray, group: np.ndarray, n_groups: int) -> "Ties":
        """From each row's set of `near` rows and its `group`, both codes with −1 for none."""
        both, n_sets = (near >= 0) & (group >= 0), int(near.max()) + 1
        roots = components(n_groups + n_sets, group[both], n_groups + near[both])
        distinct, unit = np.unique(roots, return_inverse=True)
        node = np.where(group >= 0, group, np.where(near >= 0, n_groups + near, -1))
        return cls(np.append(unit, -1).astype(np.int32)[node], unit[:n_groups], len(distinct))

    def past(self, known: np.ndarray) -> np.ndarray:
        """Each unit's past decision, from its groups'. Of several it takes the highest, and so held out over not."""
        past = np.full(self.n_units, -1, np.int32)
        np.maximum.at(past, self.of_group, known)
        return past


def near_sets(X: np.ndarray, radius: float, metric: Metric) -> np.ndarray:
    """A code for each set of prepared rows that steps of at most `radius` connect, exactly; −1 for a row alone."""
    # Cosine has rows of no direction to set aside, and wide rows are better screened.
    by_pairs = metric.p == 2 and metric.name != "cosine" and not is_wide(X.shape[1], metric.p)
    if not by_pairs or (pairs := near_pairs(build_tree(X, metric), strict_bound(radius, metric))) is None:
        return dbscan(X, radius, 2, metric).labels
    roots = components(len(X), pairs[:, 0], pairs[:, 1])
    is_set = np.bincount(roots, minlength=len(X)) > 1
    return np.where(is_set, np.cumsum(is_set) - 1, -1)[roots]


def within_reach(X: np.ndarray, tested: np.ndarray, others: np.ndarray, radius: float, metric: Metric) -> np.ndarray:
    """Which prepared rows are among `others` and within `radius` of one that is `tested`. Both are masks."""
    reached = np.zeros(len(X), bool)
    if tested.any() and others.any():
        check_rows(X, metric, others.mean() * tested.mean(), 1, radius, screened=True)
        tree = build_tree(X[tested], metric)
        reached[others] = nearest_rows(tree, X[others], metric, strict_bound(radius, metric))[0] >= 0
    return reached
