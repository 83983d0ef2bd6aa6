"""How many groups a candidate proves to be there, by evidence that a mere cut through the rows would not have.

No one score is fair between families, since each favours some shape. But every family can show that a boundary is
real: the spanning tree by a gap that outlives chance, centres by a valley, and the neighbour graph by communities that
random walks do not leave. So each is credited with one group for each such boundary, and charged for any other.
"""

from functools import cache

import numpy as np

from ..core.dither import dithered
from ..core.metrics import Metric
from ..kmeans.path import KMeansPath
from ..spanning_tree.method import CERTAIN
from .candidates import Candidate
from .evidence import priced
from .measurements import SweptRows, Trial
from .outline import Outline, outline
from .stability import purity

_NO_VALLEY = 1.8  # the depth of a boundary that counts neither for nor against: cuts through even rows stay under it
_RESPECTED = 0.9  # of the rows, which must lie on their cluster's side of every certain gap
_HINT = 1.5  # in groups: what bells without valleys count for, which is less than one certain gap
_FAR_LIKELIER = 0.5  # per row, than any other candidate
_BEYOND_TILING = 0.25  # per row, than k-means at the same K, which tiles a curve nearly as well as a mixture does
_PILED = 0.9  # of a cluster's rows, on one value of a column
_GIANT = 0.8  # of the rows
_SEPARATED = 0.75  # communities that walks stay in; those of tables without groups reach about 0.7


class Proofs:
    """Evidence on candidates that label the same rows. A count of groups is 1 if none is proven, and may be partial."""

    def __init__(self, rows: np.ndarray, metric: Metric, seed: int) -> None:
        self._swept, self._seed = SweptRows(rows, metric, seed, len(rows)), seed
        self._dithered = dithered(rows, np.random.default_rng(seed))
        self._trial, self.outline = cache(self._measure), cache(self._outline)

    def by_valleys(self, centres: Candidate, tree: Candidate | None) -> float:
        """For k-means or a mixture. A piece of a ring has valleys along its chords, so all but bells pay one more."""
        if centres.k == 1 or centres.sweep.verdict == "none":
            return 1
        if tree and tree.sweep.verdict == "clear":
            are_tiles = centres.sweep.verdict != "clear" and not self.outline(centres).is_bell
            if are_tiles or purity(centres.labels, tree.labels) < _RESPECTED:
                return 1
        net = 1 + float(np.clip(self._trial(centres).depths - _NO_VALLEY, -1, 1).sum())
        return max(net, _HINT) if self.outline(centres).is_bell else max(net - 1, 1)

    def by_likelihood(self, mixture: Candidate, rivals: list[Candidate]) -> float:
        """Lines that cross have no gaps, but only they are described far better by a few Gaussians than otherwise."""
        own = self.likelihood(mixture)
        if own - max(map(self.likelihood, rivals)) <= _FAR_LIKELIER or not self.outline(mixture).is_symmetric:
            return 1
        tiles = self._swept.measure(mixture.k, KMeansPath(self._swept.points, seed=self._seed)[mixture.k].labels)
        return mixture.k if own - priced(self._swept.gaussian_fit(tiles), mixture.k) > _BEYOND_TILING else 1

    def by_gaps(self, tree: Candidate, needs_certainty: bool) -> float:
        """For the spanning tree. Where the rows look like one cloud or like bells, it needs one certain gap."""
        separations = tree.sweep.curve["separation"][1 : tree.k] if tree.k > 1 else np.empty(0)
        if needs_certainty and (separations < CERTAIN).all():
            return 1
        if tree.rows.shape[1] > 2 and _is_split_by_a_pile(tree.rows, tree.labels):
            return 1
        sizes = np.bincount(tree.labels)
        body = self._dithered[tree.labels == sizes.argmax()]
        if len(body) > _GIANT * sizes.sum() and outline(body, np.zeros(len(body), int)).is_skewed_cloud:
            return 1  # such a table, with a clump beside it, has yet to be segmented
        return max(1 + float(np.clip((separations - 1) / (CERTAIN - 1), -1, 1).sum()), 1)

    def by_walks(self, graph: Candidate) -> float:
        return graph.k if graph.sweep.start.figures["separation"] >= _SEPARATED else 1

    def likelihood(self, candidate: Candidate) -> float:
        """The log-likelihood per row of its clusters as Gaussians, less a price for their number."""
        return priced(self._swept.gaussian_fit(self._trial(candidate)), candidate.k)

    def _measure(self, candidate: Candidate) -> Trial:
        return self._swept.measure(candidate.k, candidate.labels)

    def _outline(self, candidate: Candidate) -> Outline:
        return outline(self._dithered, candidate.labels)


def _is_split_by_a_pile(rows: np.ndarray, labels: np.ndarray) -> bool:
    """Whether most rows of a cluster share a value that few others have, such as no debt: a flag, and not a shape."""
    for label in np.unique(labels):
        is_member = labels == label
        has_value = rows == np.median(rows[is_member], axis=0)
        inside, outside = has_value[is_member].mean(axis=0), has_value[~is_member].sum(axis=0)
        if ((inside > _PILED) & (outside < (~is_member).sum() / 2)).any():
            return True
    return False
