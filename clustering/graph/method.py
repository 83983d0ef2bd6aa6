"""The neighbour-graph method as the pipeline runs it."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from ...errors import InputError
from ..core.blocks import sample_indices
from ..core.checks import check_count
from ..core.distinct import distinct_rows
from ..core.hysteresis import SEPARATION_MARGIN
from ..core.method import Fit, Previous, SampleMethod, Sweep
from ..core.weights import stand_in_rows
from ..rules.exemplar import NearestExemplar
from .boundaries import boundaries
from .communities import Communities, ScoredPartition, quick_partition
from .continuation import only, with_new_clusters
from .prototypes import prototype_rule
from .verdict import Basis, explain, is_one_cloud

GRAPH_ROWS = 16_384  # exact neighbours among this many take a fraction of a second, and show a topic of 0.1 %
_ROWS_PER_CLUSTER = 8  # the graph takes more rows where so many clusters are asked for
_MOST_NEIGHBOURS = 200  # the graph's time grows as their square
_RUNNERS_UP = 3


class GraphStart(NamedTuple):
    """What a sweep hands to the fit."""

    rule: NearestExemplar
    n_neighbors: int | None
    figures: dict[str, float]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class GraphMethod(SampleMethod):
    """Communities in the neighbour graph of a sample, and prototypes that label every row."""

    k: int | None = None
    k_min: int | None = None
    k_max: int | None = None
    min_size: int | None = None
    n_neighbors: int | None = None

    takes_weights: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.metric.name not in ("euclidean", "cosine"):
            raise InputError(f"The graph method cannot use the {self.metric.name} metric. Use euclidean or cosine.")
        for name, least in (("k", 1), ("k_min", 1), ("k_max", 1), ("min_size", 1), ("n_neighbors", 2)):
            if (value := getattr(self, name)) is not None:
                check_count(name, value, least)
        if (self.n_neighbors or 0) > _MOST_NEIGHBOURS:
            raise InputError(f"n_neighbors is {self.n_neighbors}. Use at most {_MOST_NEIGHBOURS}; 10 to 50 is usual.")
        if self.k_min and self.k_max and self.k_min > self.k_max:
            raise InputError(f"k_min is {self.k_min}, which is above k_max, {self.k_max}. Swap them, or leave one out.")

    def sweep(self, X: np.ndarray, n_rows: int, previous: Previous | None = None, whole_curve: bool = False) -> Sweep:
        rng, (least, most) = np.random.default_rng(self.seed), self._range
        rows, counts = self._nodes(X, max(GRAPH_ROWS, _ROWS_PER_CLUSTER * least), rng)
        if least > len(rows):
            raise InputError(
                f"{least} clusters need as many different rows, and there are only {len(rows)} "
                f"(n_samples={n_rows}). Ask for fewer clusters."
            )
        if len(rows) == 1:
            found = GraphStart(prototype_rule(rows, np.zeros(1, np.int32), [], self.metric), self.n_neighbors, {})
            return Sweep("k", {"k": np.array([1])}, 1, "none", "Every row is the same, so K = 1.", start=found)
        shares = counts * (self.counted_rows(n_rows) / counts.sum() / self.min_size) if self.min_size else None
        communities = Communities(rows, rng, self.n_neighbors, shares, least)
        chosen = communities.exactly(self.k) if self.k else communities.best(least, most)
        if self.min_size and least > 1 and not communities.are_large(chosen.labels).all():
            raise InputError(f"No {least} clusters of at least {self.min_size} rows were found. Lower K or min_size.")
        borders = boundaries(communities.graph, rows, chosen.labels)
        if (cloud := is_one_cloud(communities, borders, rng)) and least == 1:
            chosen = communities.judge(np.zeros(len(rows), np.int32))
        rule = fresh = prototype_rule(rows, chosen.labels, communities.levels, self.metric)
        notes: tuple[str, ...] = ()
        if previous and self._continues(previous):
            rule, notes = self._continue(communities, fresh, previous)
        if rule is not fresh:
            chosen = communities.judge(rule.assign(rows).labels)
            borders = boundaries(communities.graph, rows, chosen.labels)
        curve = _curve(communities.partitions if whole_curve or not self.k else [], chosen)
        ranked = [int(k) for k in curve["k"][np.argsort(-curve["separation"], kind="stable")] if least <= k <= most]
        basis: Basis = "given" if self.k else "best" if rule is fresh else "extended" if notes else "previous"
        verdict, reason, advice = explain(chosen.k, ranked[0] if ranked else chosen.k, basis, borders, cloud)
        rivals = tuple(k for k in ranked if k != chosen.k)[:_RUNNERS_UP]
        found = GraphStart(
            rule, communities.n_neighbors, {"graph_rows": len(rows), "separation": chosen.separation}, notes
        )
        return Sweep("k", curve, chosen.k, verdict, reason, rivals, advice, start=found)

    def fit(self, X: np.ndarray, sweep: Sweep, previous: Previous | None = None) -> Fit:
        rule, n_neighbors, figures, notes = sweep.start
        params = {"k": rule.n_clusters, "n_neighbors": n_neighbors, "min_size": self.min_size}
        return Fit(rule, params, figures | {"prototypes": len(rule.labels)}, notes=notes)

    def partition(self, X: np.ndarray) -> np.ndarray:
        """The labels of the rows of X in `k` clusters, sooner than by a sweep, since there is no rule or verdict."""
        distinct = distinct_rows(X)
        if (k := min(self.k or 1, len(distinct.rows))) == 1:
            return np.zeros(len(X), np.int32)
        rows = X[distinct.rows]
        return quick_partition(rows, k, np.random.default_rng(self.seed), self.n_neighbors)[distinct.inverse]

    @property
    def _range(self) -> tuple[int, float]:
        return self.k or self.k_min or 1, self.k or self.k_max or np.inf

    def _nodes(self, X: np.ndarray, size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The different rows among up to `size` that are drawn from X, and how often each was drawn.

        Copies of a row would fill each other's neighbourhoods, and each pile would be a community.
        """
        pool = np.arange(len(X)) if self.weights is None else stand_in_rows(self.weights)
        drawn = X if self.weights is None and len(X) <= size else X[pool[sample_indices(len(pool), size, rng)]]
        distinct = distinct_rows(drawn)
        order = np.argsort(distinct.rows)
        return drawn if len(order) == len(drawn) else drawn[distinct.rows[order]], distinct.counts[order]

    def _continue(
        self, communities: Communities, fresh: NearestExemplar, previous: Previous
    ) -> tuple[NearestExemplar, tuple[str, ...]]:
        """The rule to publish, and notes on any change."""
        assert isinstance(previous.rule, NearestExemplar)
        X, (least, most), rule = communities.X, self._range, previous.rule
        if not previous.keep and not self.k:
            rule = with_new_clusters(rule, fresh, X)
        labels = rule.assign(X).labels
        carried, rival = communities.judge(labels), communities.judge(fresh.assign(X).labels)
        if not previous.keep and not least <= carried.k <= most:
            return fresh, (f"A fresh fit replaced the previous clusters, of which there were {carried.k}.",)
        if not previous.keep and rival.separation > carried.separation + SEPARATION_MARGIN:
            finding = f"its separation is {rival.separation:.2f} against {carried.separation:.2f}"
            return fresh, (f"A fresh fit replaced the previous clusters: {finding}.",)
        note = "Some rows lie far from all the previous prototypes, and now form clusters of their own."
        return only(rule, np.unique(labels)), () if rule is previous.rule else (note,)

    def _continues(self, previous: Previous) -> bool:
        """Whether the previous rule came from this method, with the settings that shape a graph's communities."""
        params = previous.params
        same_neighbours = self.n_neighbors in (None, params.get("n_neighbors"))
        return "n_neighbors" in params and same_neighbours and params.get("min_size") == self.min_size


def _curve(levels: list[ScoredPartition], chosen: ScoredPartition) -> dict[str, np.ndarray]:
    """A row for each number of clusters. The chosen partition takes the place of a level with as many."""
    rows = sorted({each.k: (each.k, each.separation, each.resolution) for each in (*levels, chosen)}.values())
    return dict(zip(("k", "separation", "resolution"), map(np.array, zip(*rows, strict=True)), strict=True))
