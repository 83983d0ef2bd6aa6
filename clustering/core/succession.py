"""Whether a new fit may succeed the published model: how many rows it moves, and whether the data demands that."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .matching import majority_matches, match_ids, overlaps_of

UNKNOWN = -3  # the past of a row whose key is new
_LEAST_ROWS, _LEAST_SHARE = 8, 0.003  # of a cluster that appears; a model calls a thousandth of its own rows outliers
_STRANGERS = 0.02
_REMNANT = 0.2  # of its share, left to a cluster that has vanished
# Two clusters have parted once the density midway is below this share of that at the thinner one's mean, as for equal
# Gaussians 2.7 deviations apart. They have joined once it is the highest, as below 2.2. Chance widens the gap between.
_OPEN_VALLEY = 0.8


class Succession(NamedTuple):
    """What a new fit would change. Shares are of the sample."""

    churn: float  # rows whose id would change
    moved: float  # those that the change of model moves, with no cause in the data
    appeared: int  # clusters that the data has gained or lost
    vanished: int
    unexplained: float  # the share of the largest cluster that the fit alone adds or drops; 0 if there is none


@dataclass(frozen=True)
class Predecessor:
    """What the published run makes of a sample of today's rows. Labels are published ids.

    past: each row's id in that run, by key, or `UNKNOWN`.
    labels: the id that its model gives the row as it is today.
    outliers: whether its model finds the row far from every cluster.
    shares: each id's share of the rows in that run.
    """

    past: np.ndarray
    labels: np.ndarray
    outliers: np.ndarray
    shares: Mapping[int, float]

    @property
    def before(self) -> np.ndarray:
        """Each row's past id or, for a new row, the id that it would have had."""
        return np.where(self.past == UNKNOWN, self.labels, self.past)

    @property
    def strangers(self) -> np.ndarray:
        """Whether each row is an outlier or, in a table that mostly keeps its keys, has a new one."""
        is_new = self.past == UNKNOWN
        return self.outliers | (is_new & (is_new.mean() < 0.5))

    @property
    def may_have_newcomers(self) -> bool:
        """Whether strangers are far commoner in one cluster than in the rest, as when it has taken in a new group."""
        clustered = self.labels >= 0
        _, clusters = np.unique(self.labels[clustered], return_inverse=True)
        rows, strangers = np.bincount(clusters), np.bincount(clusters, self.strangers[clustered])
        expected = rows * (strangers.sum() - strangers) / np.maximum(rows.sum() - rows, 1)
        return bool((strangers - 2 * expected >= max(_LEAST_ROWS, _STRANGERS * len(self.labels))).any())

    def same_regions(self, clusters: np.ndarray, n_clusters: int) -> dict[int, int]:
        """The old id of each cluster that covers much the same ground as an old one, whoever lives there now."""
        old = np.where(self.outliers, -1, self.labels)
        ids, counts = np.unique(self.labels, return_counts=True)
        old_sizes = dict(zip(ids.tolist(), counts.tolist(), strict=True))
        return majority_matches(overlaps_of(old, clusters), old_sizes, _sizes(clusters, n_clusters))

    def by_model(self, ids: np.ndarray) -> np.ndarray:
        """Whether each row, now given `ids`, has moved although the old model would have left it where it was."""
        return (ids != self.before) & (self.labels == self.before) & ~(self.outliers & (self.labels >= 0))

    def judge(self, X: np.ndarray, clusters: np.ndarray, n_clusters: int, is_clear: bool) -> Succession:
        """Judge a fit that puts the rows X in `clusters`. Only one that `is_clear` may split or merge old clusters."""
        n_rows, first_new = len(X), max(self.shares, default=-1) + 1
        vouched = np.where((self.past == UNKNOWN) & self.outliers, -1, self.before)
        old_sizes = {each: round(share * n_rows) for each, share in self.shares.items()}
        overlaps = [overlap for overlap in overlaps_of(vouched, clusters) if overlap.old_id in old_sizes]
        settled = self.same_regions(clusters, n_clusters)
        matched = match_ids(overlaps, old_sizes, _sizes(clusters, n_clusters), first_new, settled)
        ids = np.where(clusters < 0, clusters, np.append(matched, [0, 0])[clusters])
        excused, appeared, vanished, unexplained = np.zeros(n_rows, bool), 0, 0, 0.0
        for each in matched[matched >= first_new]:
            members = ids == each
            if self._has_appeared(X, ids, members, is_clear):
                excused, appeared = excused | members, appeared + 1
            else:
                unexplained = max(unexplained, members.mean(), 1 / n_rows)
        heirs: set[int] = set()
        for each in self.shares.keys() - set(matched.tolist()):
            members = (self.labels == each) & ~self.outliers
            is_gone = members.mean() <= max(_REMNANT * self.shares[each], _LEAST_SHARE)
            heir = _commonest(ids[members])
            if is_gone or (is_clear and heir not in heirs and _has_closed(X[members], X[self.labels == heir])):
                excused, vanished = excused | (self.labels == each), vanished + is_gone
                heirs |= set() if is_gone else {heir}
            else:
                unexplained = max(unexplained, members.mean())
        moved = self.by_model(ids) & ~excused
        return Succession(float((ids != self.before).mean()), float(moved.mean()), appeared, vanished, unexplained)

    def _has_appeared(self, X: np.ndarray, ids: np.ndarray, members: np.ndarray, is_clear: bool) -> bool:
        """Whether a new cluster was noise, or a valley parts it from the one that it left and the split is no fluke."""
        if members.sum() < max(_LEAST_ROWS, _LEAST_SHARE * len(X)):
            return False
        if (self.labels[members] < 0).mean() > 0.5:
            return True
        parent = _commonest(self.labels[members])
        heir = _commonest(ids[(self.labels == parent) & ~members])
        middle, peak, _ = _valley(X[members], X[ids == heir] if heir != UNKNOWN else X[~members])
        is_parted = middle + 2 * middle**0.5 + 1 < _OPEN_VALLEY * (peak - 2 * peak**0.5)
        return is_parted and (is_clear or self.strangers[members].mean() > 0.5)


def _sizes(clusters: np.ndarray, n_clusters: int) -> np.ndarray:
    return np.bincount(clusters[clusters >= 0], minlength=n_clusters)


def _commonest(ids: np.ndarray) -> int:
    return int(np.bincount(ids[ids >= 0]).argmax()) if (ids >= 0).any() else UNKNOWN


def _has_closed(one: np.ndarray, other: np.ndarray) -> bool:
    middle, _, peak = _valley(one, other)
    return middle - 1.5 * middle**0.5 > peak


def _valley(one: np.ndarray, other: np.ndarray) -> tuple[int, int, int]:
    """Rows in three equal bands on the line through two groups' means: midway, at the thinner, at the denser."""
    if not (len(one) and len(other)):
        return 0, 0, 0
    start = one.mean(0)
    line = other.mean(0) - start
    along = np.concatenate([(rows - start) @ line for rows in (one, other)]) / (line @ line or 1)
    first, middle, last = (int((abs(along - point) < 1 / 6).sum()) for point in (0, 0.5, 1))
    return middle, min(first, last), max(first, last)
