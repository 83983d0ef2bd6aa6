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
from .steps import with_steps_folded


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


class Nearness:
    """Which of some prepared rows lie within `radius` of one another, exactly."""

    def __init__(self, X: np.ndarray, radius: float, metric: Metric, memory_limit: int) -> None:
        self._X, self._radius, self._metric = with_steps_folded(X, radius, metric), radius, metric
        self._bound = strict_bound(radius, metric)
        # Cosine has rows of no direction to set aside, and wide rows are better screened.
        by_pairs = len(X) and metric.p == 2 and metric.name != "cosine" and not is_wide(self._X.shape[1], metric.p)
        self._pairs = near_pairs(build_tree(self._X, metric), self._bound, memory_limit) if by_pairs else None

    def sets(self) -> np.ndarray:
        """A code for each set of rows that near pairs connect; −1 for a row alone."""
        if self._pairs is None:
            return dbscan(self._X, self._radius, 2, self._metric).labels
        roots = components(len(self._X), *self._pairs.T)
        is_set = np.bincount(roots, minlength=len(roots)) > 1
        return np.where(is_set, np.cumsum(is_set) - 1, -1)[roots]

    def reached(self, tested: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Which rows are among `others` and near one that is `tested`. All three are masks."""
        X, metric, reached = self._X, self._metric, np.zeros(len(tested), bool)
        if self._pairs is not None:
            for one, other in (self._pairs.T, self._pairs.T[::-1]):
                reached[other[tested[one]]] = True
        elif tested.any() and others.any():
            check_rows(X, metric, others.mean() * tested.mean(), 1, self._radius, screened=True)
            reached[others] = nearest_rows(build_tree(X[tested], metric), X[others], metric, self._bound)[0] >= 0
        return reached & others
