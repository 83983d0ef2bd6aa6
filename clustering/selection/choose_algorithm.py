"""Choosing the algorithm: the candidate that proves the most groups wins, and k-means wins a tie."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ...errors import InputError
from ..core.blocks import ArrayBlocks, sample_indices
from ..core.dither import without_copies
from ..core.method import Method, Verdict
from ..core.weights import stand_in_rows
from ..kmeans.lloyd import lloyd
from ..kmeans.relocation import Stopping
from ..spanning_tree.method import tree_rows
from .candidates import Candidate, Judged
from .choose_k import HANDFUL
from .proof import Proofs
from .segmentation import is_flag
from .stability import adjusted_rand

MakeMethod = Callable[[str, Mapping[str, Any]], Method]

# Which families suit a table. A column is measured unless it is a flag, or a level of a category.
_LEAST_ROWS = 30  # under which only k-means is tried
_TREE_AXES = 6  # a tree sees gaps where nine tenths of the variance is on this many axes
_FULL_COVARIANCE = 8  # columns; with more, a sample has too few rows for a mixture's full covariances
_GRAPH = 8, 200  # measured columns and rows, with fewer of which the graph only tiles the rows
_WIDE = 32  # measured columns that are too many for a mixture, and enough to outvote a few categories
_EMBEDDING = 100  # measured columns, from which distances are too much alike for anything but the graph

_FEW_PASSES = Stopping(max_iter=4)
_ALIKE = 0.95  # adjusted Rand index: partitions that differ by a few rows at their borders
_REPEATABLE = 0.6  # the least stability with which a candidate may displace another
_TIED = 0.4  # a difference in groups that comes of one doubtful boundary
_LIKELIER = 0.03  # per row: what a mixture must gain on k-means' clusters, which are Gaussians too
_LIKELIER_IF_FEWER = 0.12  # on a few rows, BIC would rather span two round groups with one long Gaussian


def mixture_options(n_features: int, k: int, is_fixed: bool) -> dict[str, Any]:
    """The settings of a mixture that `auto` tries or continues, given about how many clusters there are, or exactly."""
    covariance = "full" if n_features <= _FULL_COVARIANCE else "diag"
    search = {} if is_fixed else {"choose": "bic", "k_max": max(HANDFUL + 2, k + 3)}
    return {"covariance": covariance, "n_init": 2, **search}


class Contest:
    """The candidates for X, a sample of `n_rows` rows, and the smaller sample `rows` on which they are all judged.

    `make` gives the method of an algorithm with the job's parameters and some others. K-means is always allowed.
    """

    def __init__(
        self, X: np.ndarray, n_rows: int, make: MakeMethod, allowed: Collection[str], whole_curve: bool = False
    ) -> None:
        self._X, self._n_rows, self._make, self._whole_curve = X, n_rows, make, whole_curve
        self._kmeans = kmeans = make("kmeans", {})
        drawn = np.arange(len(X)) if kmeans.weights is None else stand_in_rows(kmeans.weights)
        rows = X[drawn[sample_indices(len(drawn), tree_rows(X.shape[1]), np.random.default_rng(kmeans.seed))]]
        self.rows = rows = rows[without_copies(rows)]
        self._allowed = allowed if len(rows) >= _LEAST_ROWS else ()
        flags, variances = is_flag(rows), rows.var(axis=0)
        self._has_flags, measured = bool(variances[flags].any()), int((~flags).sum())
        # Categories have gaps between all their combinations, so where they weigh much, gaps prove nothing.
        outweigh = variances[~flags].sum() > (0.5 if measured >= _WIDE else 1.5) * variances[flags].sum()
        self._measured = measured if outweigh else 0

    def ranking(self) -> list[Judged]:
        """The candidates that were worth trying, with the winner first."""
        is_embedding = self._measured >= _EMBEDDING and "graph" in self._allowed
        judged = self._of_embedding() if is_embedding else self._of_table()
        best, most = judged[0], judged[0].groups
        for rival in judged[1:]:
            ours, theirs = best.candidate, rival.candidate
            if ours.k >= theirs.k and adjusted_rand(ours.labels, theirs.labels) >= _ALIKE:
                most = max(most, rival.groups)  # the same clusters, so its evidence is ours too
            elif self._beats(rival, Judged(ours, most)) and (is_embedding or theirs.stability >= _REPEATABLE):
                best, most = rival, rival.groups
        return [Judged(best.candidate, most), *(each for each in judged if each is not best)]

    def _of_embedding(self) -> list[Judged]:
        """The graph, and k-means at the graph's K. Its own sweep is dear, so that runs only if it may tie."""
        if (graph := self._tried("graph", {}, on_sample=False)) is None:
            return [Judged(self._kmeans_candidate(), 1)]
        rival: Candidate | None = self._from_means(graph)
        if rival and adjusted_rand(rival.labels, graph.labels) >= _ALIKE:
            rival = self._tried("kmeans", {"k": graph.k})
        if rival is None or adjusted_rand(rival.labels, graph.labels) >= _ALIKE:
            rival = self._kmeans_candidate()
        return [Judged(rival, 1), Judged(graph, graph.k)]

    def _from_means(self, graph: Candidate) -> Candidate:
        """K-means from the means of the graph's clusters. If it leaves those, no other start would find them."""
        blocks, metric = ArrayBlocks(self.rows), self._kmeans.metric
        centres = lloyd(blocks, graph.sweep.start.rule.centres - blocks.origin, metric, _FEW_PASSES).state.centres
        verdict: Verdict = "none" if graph.sweep.verdict == "none" else "weak"
        sweep = replace(graph.sweep, verdict=verdict, reason="It was only begun.", start=centres + blocks.origin)
        return replace(Candidate.of("kmeans", {"k": graph.k}, self._kmeans, sweep, self.rows), is_rough=True)

    def _of_table(self) -> list[Judged]:
        """K-means, and each other family that suits the rows, in order of preference."""
        kmeans = self._kmeans_candidate()
        if not self._measured or not self._allowed:
            return [Judged(kmeans, kmeans.k if kmeans.sweep.verdict == "clear" else 1)]
        proofs, is_one_cloud = self._proofs, kmeans.sweep.verdict == "none"
        tree = self._tried("spanning-tree", {}) if self._is_flat else None
        judged = [Judged(kmeans, proofs.by_valleys(kmeans, tree))]
        judged += filter(None, [self._mixture(judged[0], tree)])
        are_bells = any(groups > 1 and proofs.outline(candidate).is_bell for candidate, groups in judged)
        if tree:
            judged.append(Judged(tree, proofs.by_gaps(tree, needs_certainty=is_one_cloud or are_bells)))
        # Each combination of categories is a community, unless very many measurements outvote them.
        is_wide = self._measured >= (_WIDE if self._has_flags else _GRAPH[0]) and len(self.rows) >= _GRAPH[1]
        if is_wide and not (is_one_cloud or are_bells) and (graph := self._tried("graph", {}, on_sample=False)):
            judged.append(Judged(graph, proofs.by_walks(graph)))
        return judged

    def _mixture(self, kmeans: Judged, tree: Candidate | None) -> Judged | None:
        k, n_features = kmeans.candidate.k, self._X.shape[1]
        if self._has_flags or n_features > _WIDE or (k > 2 * HANDFUL and kmeans.groups > 1):
            return None
        is_fixed = getattr(self._kmeans, "k", None) is not None
        options = mixture_options(n_features, k if k <= 2 * HANDFUL else 1, is_fixed)
        if (mixture := self._tried("gmm", options)) is None:
            return None
        is_bounded = is_fixed or getattr(self._kmeans, "k_max", None) is not None
        if not is_bounded and mixture.k >= mixture.sweep.curve["k"][-1] - 1:
            return Judged(mixture, 1)  # Gaussians tile any shape, and then BIC rises to the end of the range
        groups, rivals = self._proofs.by_valleys(mixture, tree), [kmeans.candidate, *filter(None, [tree])]
        if n_features <= _FULL_COVARIANCE:  # with more, setting the tails apart gains as much
            groups = max(groups, self._proofs.by_likelihood(mixture, rivals))
        return Judged(mixture, groups)

    def _beats(self, rival: Judged, best: Judged) -> bool:
        if rival.candidate.algorithm != "gmm":
            return rival.groups > best.groups + (_TIED if best.groups > 1 else 0)
        gain = self._proofs.likelihood(rival.candidate) - self._proofs.likelihood(best.candidate)
        needed = _LIKELIER_IF_FEWER if rival.candidate.k < best.candidate.k else _LIKELIER
        return rival.groups > max(best.groups - _TIED, 1) and gain > needed

    def _kmeans_candidate(self) -> Candidate:
        sweep = self._kmeans.sweep(self._X, self._n_rows, None, self._whole_curve)
        return Candidate.of("kmeans", {}, self._kmeans, sweep, self.rows)

    def _tried(self, algorithm: str, options: Mapping[str, Any], on_sample: bool = True) -> Candidate | None:
        """The candidate, swept on `rows` or on X. None if the job rules it out, or if it cannot fit these rows."""
        if algorithm not in self._allowed:
            return None
        try:
            method = self._make(algorithm, options)
            swept, sweeper = (self.rows, method.weighted(None)) if on_sample else (self._X, method)
            sweep = sweeper.sweep(swept, self._n_rows, None, self._whole_curve)
            return Candidate.of(algorithm, options, method, sweep, self.rows)
        except InputError:
            return None

    @cached_property
    def _proofs(self) -> Proofs:
        return Proofs(self.rows, self._kmeans.metric, self._kmeans.seed)

    @property
    def _is_flat(self) -> bool:
        if self.rows.shape[1] <= _TREE_AXES:
            return True
        variances = np.linalg.eigvalsh(np.cov(self.rows.T))
        return bool(variances[-_TREE_AXES:].sum() >= 0.9 * variances.sum())
