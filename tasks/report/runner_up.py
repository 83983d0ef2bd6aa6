"""What the next best K would do to the clusters: which it would split, and which it would merge."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...clustering.algorithms import ALGORITHMS
from ...clustering.core.blocks import sample_indices
from ...clustering.scores.silhouette import metric_subset
from ...clustering.selection.candidates import own_labels
from ...data.meaning.attributes import is_embedding
from ...data.meaning.summary import Explained
from ...data.meaning.values import in_words, percent
from ...data.run.clustering import Clustering, Description
from ...errors import InputError
from .markup import Html, card, definitions, tag
from .profiles import named
from .wording import counted

_ROWS = 3000
_MOST_CLUSTERS = 100
_KEPT = ("covariance", "linkage", "splitter", "variant")
_MOST_LINES = 12
_PART = 0.2  # of a cluster's rows, for those that leave it together to count
_WHOLE = 2 / 3  # of them, for the cluster to go somewhere as a whole


def runner_up(clustering: Clustering, clusters: Sequence[Explained], seed: int) -> Html | None:
    """The report's sample is fitted again, by the same algorithm at that K."""
    fitted, description = clustering.fitted, clustering.description
    if not (fitted and description) or fitted.sweep.parameter != "k" or not fitted.sweep.runners_up:
        return None
    sample, metric, k = description.sample, description.model.rule.metric, int(fitted.sweep.runners_up[0])
    is_part = metric.name == "precomputed" and len(sample.X) != sample.X.shape[1]
    if is_part or max(k, len(clusters)) > _MOST_CLUSTERS:
        return None
    rows = np.flatnonzero(sample.clusters >= 0)
    rows = rows[sample_indices(len(rows), _ROWS, np.random.default_rng(seed))]
    X, settings = metric_subset(sample.X, rows, metric), {n: v for n, v in fitted.fit.params.items() if n in _KEPT}
    try:
        kind: Any = ALGORITHMS[fitted.algorithm].load()
        others = own_labels(kind(metric=metric, seed=seed, k=k, **settings), X)
    except InputError:  # the sample is too small for that K
        return None
    lines = list(_changes(description, clusters, rows[others >= 0], others[others >= 0]))
    caption = f"The runner-up. Pass --k {k} to publish it."
    caption += f" Fitted on {len(rows):,} rows, so a full run may differ." * (
        len(rows) < clustering.segment.table.n_rows
    )
    caption += f" The first {_MOST_LINES} changes." * (len(lines) > _MOST_LINES)
    body = definitions(lines[:_MOST_LINES]) or tag("p", "Every cluster would keep most of its rows, and stay apart.")
    return card(f"With K = {k}", caption, body)


def _changes(
    description: Description, clusters: Sequence[Explained], rows: np.ndarray, others: np.ndarray
) -> Iterator[tuple[str, object]]:
    ids = description.sample.clusters[rows]
    counts = np.array([np.bincount(others[ids == each.id], minlength=others.max(initial=0) + 1) for each in clusters])
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    for other in np.flatnonzero((shares >= _WHOLE).sum(0) > 1):
        yield (
            "Merged",
            [[named(each), " "] for each, share in zip(clusters, shares[:, other], strict=True) if share >= _WHOLE],
        )
    for cluster, own in zip(clusters, shares, strict=True):
        parts = [other for other in np.argsort(-own, kind="stable") if own[other] >= _PART]
        if len(parts) > 1:
            halves = [rows[(ids == cluster.id) & (others == other)] for other in parts[:2]]
            sizes = " and ".join(percent(own[other]) for other in parts)
            yield "Split", [named(cluster), f" into {sizes}{_difference(description, *halves)}"]
    for other in np.flatnonzero(counts.any(0) & (shares.max(0) < _PART)):
        donors = counted(int(np.count_nonzero(counts[:, other])), "cluster")
        yield "New", f"{percent(counts[:, other].sum() / len(rows))} of the rows, from {donors}"


def _difference(description: Description, first: np.ndarray, second: np.ndarray) -> str:
    """The number or level that best tells two sets of the sample's rows apart, with its value in each."""
    original, best, words = description.sample.original, 0.0, ""
    for feature, span in description.model.transform.spans:
        is_share = feature.kind in ("category", "boolean") or feature.treatment == "flag"
        if is_embedding(feature) or not (is_share or feature.kind in ("number", "list", "date", "duration")):
            continue
        for position, name in enumerate(feature.dimensions, span.start):
            one, other = (np.sort(v[~np.isnan(v)]) for v in (original[first, position], original[second, position]))
            if not (len(one) and len(other)):
                continue
            below = (np.searchsorted(one, other, side).mean() / len(one) for side in ("left", "right"))
            if (gap := abs(sum(below) - 1)) > best:  # the rank-biserial correlation
                values = (percent(v.mean()) if is_share else in_words(feature.kind, np.median(v)) for v in (one, other))
                best, words = gap, f", most of all by {name} ({' against '.join(values)})"
    return words
