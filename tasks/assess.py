"""Assess: how stable the clusters are, and so how far to trust them."""

import math
from dataclasses import replace

import numpy as np

from ..clustering.core.blocks import sample_indices
from ..clustering.core.weights import stand_in_rows
from ..clustering.scores.silhouette import metric_subset
from ..clustering.selection.candidates import Judged, Refits, refit
from ..clustering.selection.stability import adjusted_rand
from ..clustering.selection.trust import judged
from ..data.run.clustering import Choice, Fitted
from ..data.run.dataset import Dataset
from ..data.run.record import CandidateRecord
from ..data.run.run import Run
from .stage import stage

MOST_ASSESSED = 32  # values of --per; with more, fitting each again would be most of the run
_LABELLED_VALUES = 2**19  # rows × dimensions among which the members of small clusters are sought
_LEAST_LABELLED = 4_096


def _found(fitted: Fitted) -> str:
    return f"The stability is {fitted.stability.overall:.2f}." if fitted.stability else "Stability was not measured."


@stage("assess", _found)
def assess(run: Run, data: Dataset, choice: Choice, fitted: Fitted) -> Fitted:
    """Cluster subsamples again, and finish the verdict with what comes back."""
    if not run.assesses:
        return fitted
    data = data if fitted.transform is data.transform else replace(data, transform=fitted.transform)
    X, labels, refits = _refitted(run, data, choice, fitted)
    stability = refits.stability(labels)
    clusters = np.append(stability.clusters, np.full(fitted.fit.rule.n_clusters - len(stability.clusters), np.nan))
    swept = judged(fitted.sweep, None if data.metric.name == "precomputed" else X, stability.overall, run.job.seed)
    candidates = [_record(each, choice.candidates[0]) for each in choice.candidates[1:]]
    if choice.candidates:
        chosen = _record(choice.candidates[0], choice.candidates[0], stability.overall)
        candidates.insert(0, chosen | {"verdict": swept.verdict})
    return replace(fitted, sweep=swept, stability=stability._replace(clusters=clusters), candidates=tuple(candidates))


def _refitted(run: Run, data: Dataset, choice: Choice, fitted: Fitted) -> tuple[np.ndarray, np.ndarray, Refits]:
    """Some rows, the labels that the fit gives them, and their subsamples clustered again."""
    fit, winner = fitted.fit, choice.candidates[0].candidate if choice.candidates and not choice.previous else None
    if winner and winner.algorithm != "kmeans" and winner.k == fit.rule.n_clusters:  # the contest has done the work
        return winner.rows, fit.rule.assign(winner.rows).labels, winner.refits
    rows = data.sample if choice.rows.positions is None else data.matrix
    drawn = np.arange(len(rows.X)) if rows.weights is None else stand_in_rows(rows.weights)
    size = max(_LABELLED_VALUES // rows.X.shape[1], _LEAST_LABELLED)
    drawn = drawn[sample_indices(len(drawn), size, np.random.default_rng(run.job.seed))]
    own = fit.assignment if fitted.positions is not None else None
    labels = own.labels[drawn] if own else fit.rule.assign(rows.X[drawn]).labels
    X = metric_subset(rows.X, drawn, data.metric)
    return X, labels, refit(choice.method, fit.params, X, labels, choice.method.counted_rows(rows.stands_for))


def _record(each: Judged, winner: Judged, stability: float | None = None) -> CandidateRecord:
    candidate, stability = each.candidate, each.candidate.stability if stability is None else stability
    sizes = np.bincount(candidate.labels[candidate.labels >= 0])
    return CandidateRecord(
        algorithm=candidate.algorithm,
        chosen=each is winner,
        k=candidate.k,
        shares=(np.sort(sizes)[::-1] / len(candidate.labels)).round(4).tolist(),
        groups=round(each.groups, 2),
        stability=None if math.isnan(stability) else stability,
        agreement=adjusted_rand(candidate.labels, winner.candidate.labels),
        verdict=candidate.sweep.verdict,
        options={"algorithm": candidate.algorithm, **candidate.options},
    )
