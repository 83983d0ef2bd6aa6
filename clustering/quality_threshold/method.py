"""Quality Threshold as the pipeline runs it, and the choice of a threshold."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..core.blocks import sample_indices
from ..core.checks import check_count, check_number, check_option
from ..core.distinct import distinct_rows
from ..core.exemplars import MAX_CONDENSED, condensed, every_row
from ..core.hysteresis import THRESHOLD_MARGIN, THRESHOLD_MARGIN_WITHOUT_GAPS, Rival, carried_or_fresh
from ..core.inputs import random_generator
from ..core.method import NOISE, CopyingMethod, Fit, Previous, Sweep, Verdict
from ..rules.exemplar import NearestExemplar
from ..scores.silhouette import metric_subset, silhouette_samples
from ..selection.sweep import Partition, sweep_k
from .clusters import QualityClusters, extent, quality_clusters
from .continuation import carried_clusters, is_clearly_better

_SWEPT_ROWS = {"radius": 3000, "diameter": 800}  # each threshold then takes some hundredths of a second
_STEP = 1.08  # between thresholds: the range that wholly covers a blob and none of the next is seldom narrower
_MAX_THRESHOLDS = 48  # a fortyfold range at that step; a wider one takes longer steps
_PIVOTS = 16  # rows whose distances to the others set the range
_STRONG = 0.5  # the silhouette from which Kaufman and Rousseeuw call a structure reasonable
_LEAST_SHARE = 0.005  # of the rows in a cluster, where the threshold is automatic: smaller ones are fringes of others
_PLATEAU = 0.01  # scores this near the best are as good
_NOTES = {
    "replaced": ("A fresh fit had clearly larger clusters than the previous ones, and replaced them.",),
    "kept": ("The previous clusters had first claim on their rows. --fresh takes the largest first.",),
}


@dataclass(frozen=True, kw_only=True)
class QualityMethod(CopyingMethod):
    """An automatic threshold has the best *score*: the mean silhouette, with unclustered rows counted as 0."""

    threshold: float | None = None
    min_size: int | None = None
    variant: str = "radius"
    leftovers: str = "noise"

    def __post_init__(self) -> None:
        if self.threshold is not None:
            check_number("threshold", self.threshold, 0, exclusive=True)
        if self.min_size is not None:
            check_count("min_size", self.min_size)
        check_option("variant", self.variant, _SWEPT_ROWS)
        check_option("leftovers", self.leftovers, ["noise", "singletons"])

    def memory(self, n_rows: int, n_features: int) -> int:
        """Time depends on how many rows lie within the threshold, so it is checked once that is known."""
        if self.metric.name == "precomputed":
            return n_rows * (n_rows + 8 * min(n_rows, _SWEPT_ROWS["radius"]) + 300)
        # Float64 copies for the rows, the distinct rows, the tree, the exemplars and the distances to centres.
        return self.counted_rows(n_rows) * (48 * n_features + 300)

    def sweep(self, X: np.ndarray, n_rows: int, previous: Previous | None = None, whole_curve: bool = False) -> Sweep:
        X = self._copies(X)
        rows = sample_indices(len(X), _SWEPT_ROWS[self.variant], random_generator(self.seed))
        sample, min_size = metric_subset(X, rows, self.metric).astype(np.float64), self._min_size(len(X))
        if min_size > 1:
            min_size = max(round(min_size * len(rows) / len(X)), 2)
        earlier = previous.params.get("threshold") if previous else None
        if self.threshold is not None and not whole_curve:
            thresholds = [self.threshold]
        else:
            # The last is sure to make one cluster, which also spares the diameter variant its dearest case.
            extras = {self.threshold or earlier, _rounded(extent(X, self.metric) * _STEP or 1)}
            thresholds = sorted({*self._thresholds(sample), *filter(None, extras)})
        trials = [quality_clusters(sample, value, min_size, self.variant, "noise", self.metric) for value in thresholds]
        figures = [self._figures(sample, trial.labels) for trial in trials]
        curve = {name: np.array([row[name] for row in figures]) for name in figures[0]}
        curve = {"threshold": np.array(thresholds, float), **curve}
        if self.threshold is not None:
            return self._given(X, curve, self.threshold)
        return self._chosen(sample, curve, trials, earlier)

    def fit(self, X: np.ndarray, sweep: Sweep, previous: Previous | None = None) -> Fit:
        threshold, X = float(sweep.chosen), self._copies(X).astype(np.float64, copy=False)
        (labels, centres), notes = self._continued(X, threshold, sweep.start or self.cluster(X, threshold), previous)
        places = centres if self.metric.name == "precomputed" else X[centres]
        rule = every_row(X, labels, radius=float(np.nextafter(threshold, 0)), metric=self.metric, centres=places)
        assignment = rule.assignment(labels, rule.centre_distances(X, labels))
        if self.metric.name != "precomputed":
            # The threshold is a promise, so the rule must give every fitted row its label, however many that takes.
            if len(distinct := distinct_rows(X).rows) > MAX_CONDENSED:
                rule = replace(rule, exemplars=X[distinct], labels=labels[distinct])
            else:
                rule = condensed(rule, X, centres, random_generator(self.seed))
        params: dict[str, Any] = {"threshold": threshold, "min_size": self._min_size(len(X))}
        params |= {"variant": self.variant, "leftovers": self.leftovers}
        return Fit(rule, params, assignment=self._per_row(assignment), notes=notes)

    def _continued(
        self, X: np.ndarray, threshold: float, fresh: QualityClusters, previous: Previous | None
    ) -> tuple[QualityClusters, tuple[str, ...]]:
        """Clusters that keep to the previous ones, unless the fresh ones do too or are clearly better, and notes."""
        if previous is None or previous.params.get("threshold") != threshold or self.metric.name == "precomputed":
            return fresh, ()
        earlier, min_size = previous.rule.assign(X).labels, self._min_size(len(X))

        def carry() -> Rival[QualityClusters]:
            carried = carried_clusters(X, earlier, threshold, min_size, self.variant, self.leftovers, self.metric)
            return Rival(carried, carried.labels, threshold)

        rival, is_beaten = Rival(fresh, fresh.labels, threshold), partial(is_clearly_better, fresh)
        clusters, outcome = carried_or_fresh(previous, earlier, rival, carry, is_beaten)
        return clusters, _NOTES.get(outcome, ())

    def cluster(self, X: np.ndarray, threshold: float) -> QualityClusters:
        return quality_clusters(X, threshold, self._min_size(len(X)), self.variant, self.leftovers, self.metric)

    def _min_size(self, n_rows: int) -> int:
        if self.min_size is not None:
            return self.min_size
        # Chance clumps, which have good silhouettes, grow about as the root of the rows.
        return 2 if self.threshold else round(max(_LEAST_SHARE * n_rows, 0.7 * n_rows**0.5))

    def _nearest(self, sample: np.ndarray, rows: np.ndarray) -> NearestExemplar:
        """The rule that numbers each row by the nearest of `rows`."""
        exemplars = rows if self.metric.name == "precomputed" else sample[rows]
        return NearestExemplar(exemplars, np.arange(len(rows), dtype=np.int32), metric=self.metric)

    def _thresholds(self, sample: np.ndarray) -> list[float]:
        """From a reach that holds about one row in 200 to one that holds nearly all."""
        pivots = np.unique(np.linspace(0, len(sample) - 1, _PIVOTS).astype(int))
        distances = np.concatenate([self._nearest(sample, pivot[None]).assign(sample).distance for pivot in pivots])
        if not (distances > 0).any():
            return []
        low, high = np.quantile(distances[distances > 0], [_LEAST_SHARE, 0.95]) * [1 / _STEP, 1]
        count = min(int(np.log(high / low) / np.log(_STEP)) + 2, _MAX_THRESHOLDS)
        return [_rounded(value) for value in np.geomspace(low, high, count)]

    def _figures(self, sample: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        taken, sizes = np.flatnonzero(labels != NOISE), np.bincount(labels + 1)[1:]
        coverage, silhouette = len(taken) / len(labels), np.nan
        if 1 < len(sizes) < len(taken):
            silhouette = silhouette_samples(
                metric_subset(sample, taken, self.metric), labels[taken], self.metric
            ).mean()
        shares = {"noise_share": 1 - coverage, "largest_share": sizes.max(initial=0) / len(labels)}
        return {"clusters": len(sizes), **shares, "silhouette": silhouette, "score": silhouette * coverage}

    def _given(self, X: np.ndarray, curve: dict[str, np.ndarray], threshold: float) -> Sweep:
        """The chosen row of the curve describes the fit to every row, since a sample is sparser."""
        clusters, row = self.cluster(X, threshold), curve["threshold"] == threshold
        shares = np.bincount(clusters.labels + 1) / len(X)
        count, noise = len(clusters.centres), shares[0]
        curve["clusters"][row], curve["noise_share"][row] = count, noise
        curve["largest_share"][row] = shares[1:].max(initial=0)
        reason = f"Threshold {threshold:g} was asked for, and gives {_outcome(count, noise)}."
        advice = ("Raise --threshold, or leave it out to have one chosen.",) * bool(noise > 0.5)
        verdict: Verdict = "none" if count < 2 else "clear" if curve["score"][row][0] >= _STRONG else "weak"
        return Sweep("threshold", curve, threshold, verdict, reason, advice=advice, start=clusters)

    def _chosen(
        self, sample: np.ndarray, curve: dict[str, np.ndarray], trials: list[QualityClusters], earlier: float | None
    ) -> Sweep:
        thresholds, score = curve["threshold"], np.nan_to_num(curve["score"], nan=-1)
        good = np.flatnonzero(score >= score.max() - _PLATEAU)
        good = good[curve["clusters"][good] == curve["clusters"][score.argmax()]]
        best = good[len(good) // 2]
        how = "has the best score" if score[best] == score.max() else "is amid those with about the best score"
        kept = np.flatnonzero(thresholds == earlier)
        earlier_k = int(curve["clusters"][kept[0]]) if len(kept) else None
        verdict = self._verdict(sample, trials[best], earlier_k)
        margin = THRESHOLD_MARGIN if verdict == "clear" else THRESHOLD_MARGIN_WITHOUT_GAPS
        if len(kept) and score[kept[0]] >= score.max() - margin:
            best, how = kept[0], "is kept from the previous run, as no other is clearly better"
            verdict = self._verdict(sample, trials[best], earlier_k)
        if verdict == "none":
            best = kept[0] if len(kept) and curve["largest_share"][kept[0]] == 1 and self.variant == "radius" else -1
            reason = f"No threshold parts the rows into clusters with gaps, so {thresholds[best]:g} leaves them whole."
            advice = ("To cut the table anyway, pass --threshold with the largest spread that a cluster may have.",)
            return Sweep("threshold", curve, float(thresholds[best]), verdict, reason, advice=advice)
        outcome = _outcome(curve["clusters"][best], curve["noise_share"][best])
        gaps = "the rows thin out between them" if verdict == "clear" else "not all of them are parted by gaps"
        ranking = [i for i in np.argsort(-score) if curve["clusters"][i] != curve["clusters"][best] and score[i] > 0]
        reason = f"Threshold {thresholds[best]:g} {how}: it gives {outcome}, and {gaps}."
        return Sweep(
            "threshold", curve, float(thresholds[best]), verdict, reason, tuple(thresholds[ranking[:3]].tolist())
        )

    def _verdict(self, sample: np.ndarray, clusters: QualityClusters, earlier_k: int | None) -> Verdict:
        """The sweep over K judges the clusters. Noise is shared out first, or its absence would pass for gaps."""
        if (k := len(clusters.centres)) < 2:
            return "none"
        nearest = self._nearest(sample, clusters.centres).assign(sample).labels
        partition = Partition(np.where(clusters.labels == NOISE, nearest, clusters.labels))
        return sweep_k(
            sample, lambda _: partition, k=k, metric=self.metric, seed=self.seed, previous_k=earlier_k
        ).verdict


def _outcome(count: int, noise: float) -> str:
    return f"{count:,} cluster{'' if count == 1 else 's'} and {noise:.0%} noise"


def _rounded(threshold: float) -> float:
    """To three digits, so that it can be typed back."""
    return float(f"{threshold:.3g}")
