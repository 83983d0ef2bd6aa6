"""A few labelled rows that stand in for all of a table's, for methods whose clusters have no formula."""

from dataclasses import replace

import numpy as np

from ..rules.exemplar import NearestExemplar
from .blocks import sample_indices
from .distinct import distinct_rows

MAX_CONDENSED = 20_000  # distinct rows; each pass over them takes some hundredths of a second
_SPREAD = 256  # rows taken from all over, so that borders between the fitted rows fall about where they should


def condensed(rule: NearestExemplar, X: np.ndarray, seeds: np.ndarray, rng: np.random.Generator) -> NearestExemplar:
    """A rule with fewer exemplars than `rule`, which has every row of X, and the same labels for them (Hart, 1968).

    It keeps the rows `seeds`. Past MAX_CONDENSED distinct rows, only a sample of that many keep their labels for sure.
    """
    if rule.metric.name == "precomputed":
        return rule
    rows = distinct_rows(X).rows
    rows = np.union1d(rows[sample_indices(len(rows), MAX_CONDENSED, rng)], seeds)
    points, labels = X[rows], rule.labels[rows]
    kept, wrong = np.isin(rows, seeds), sample_indices(len(rows), _SPREAD, rng)
    while len(wrong):
        # Each row that is added puts its neighbours right too, so adding every wrong row at once would be wasteful.
        kept[wrong[sample_indices(len(wrong), max(kept.sum() // 4, _SPREAD), rng)]] = True
        rule = replace(rule, exemplars=points[kept], labels=labels[kept])
        wrong = np.flatnonzero(~kept)
        wrong = wrong[rule.assign(points[wrong]).labels != labels[wrong]]
    return rule


def every_row(X: np.ndarray, labels: np.ndarray, **fields: object) -> NearestExemplar:
    """The rule that gives a row the label of the nearest row of X. `fields` are the rule's others."""
    rule = NearestExemplar(X, labels, **fields)  # type: ignore[arg-type]
    return replace(rule, exemplars=np.arange(len(X)) if rule.metric.name == "precomputed" else X.copy())
