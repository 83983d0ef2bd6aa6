"""How well the clusters hold together: their silhouettes, and the tree that they were cut from."""

from collections import defaultdict

import numpy as np

from ...clustering.hierarchy.dendrogram import Dendrogram, dendrogram
from ...data.run.clustering import Clustering, LabelledSample
from ...data.table.frames import as_polars
from .charts import INK, MUTED, Trace, chart, cluster_name, colour, guide, largest, named_ticks, numbers
from .keys import key_texts, shown_keys
from .markup import Html, card
from .scatter import HEIGHT

_MOST_SILHOUETTES = 30
_STEPS = 50  # quantiles that outline a silhouette
_MERGES = 59  # as many leaves as have room for a label
_MIXED = -3  # in place of an id, for a branch that holds several clusters


def silhouettes(sample: LabelledSample) -> Html | None:
    scored = np.isfinite(sample.silhouette)
    if not scored.any():
        return None
    values, clusters = sample.silhouette[scored], sample.clusters[scored]
    ids, counts = np.unique(clusters, return_counts=True)
    shown = largest(counts, _MOST_SILHOUETTES)
    # Every band has room for its label, and the rest of the height goes by size.
    bands = counts[shown] / counts[shown].sum() + 0.03
    tops, shapes = np.cumsum(bands + 0.015) - bands, []
    for cluster, top, band in zip(ids[shown].tolist(), tops, bands, strict=True):
        own = np.sort(values[clusters == cluster])[::-1]
        steps = own[np.linspace(0, len(own) - 1, min(len(own), _STEPS)).astype(int)]
        x, y = [0, *steps.repeat(2), 0], np.linspace(top, top + band, len(steps) + 1).repeat(2)
        style = {
            "mode": "none",
            "fill": "toself",
            "fillcolor": colour(cluster),
            "hoveron": "fills",
            "hoverinfo": "name",
        }
        shapes.append({"x": numbers(x), "y": numbers(y), "name": f"{cluster_name(cluster)}: {own.mean():.2f}", **style})
    y_axis = named_ticks(list(map(str, ids[shown]))) | {"tickvals": numbers(tops + bands / 2), "autorange": "reversed"}
    x_axis = {"title": "silhouette", "range": [min(float(values.min()), 0) - 0.02, 1]}
    caption = f"Near 1, a row is well inside its cluster; below 0, nearer another. The mean is {values.mean():.2f}."
    caption += f" The {len(shown)} largest clusters." * (len(shown) < len(ids))
    mean = guide("x", float(values.mean()), INK)
    return card("Silhouettes", caption, chart(shapes, HEIGHT, xaxis=x_axis, yaxis=y_axis, shapes=[mean]))


def tree(clustering: Clustering) -> Html | None:
    fit, description = clustering.fitted.fit if clustering.fitted else None, clustering.description
    if not (fit and description and fit.assignment) or fit.linkage is None or not len(fit.linkage):
        return None
    top = dendrogram(fit.linkage, _MERGES)
    leaves = description.model.published(fit.assignment.labels[top.leaf_rows])
    if cut_below := len(set(leaves)) < fit.rule.n_clusters:
        leaves[:] = _MIXED
    clusters, heights = _merge_clusters(top, leaves), top.y[:, 1]
    within, between = heights[clusters != _MIXED], heights[clusters == _MIXED]
    is_cut = len(within) and len(between) and within.max() < between.min()
    shapes = [guide("y", float(within.max() + between.min()) / 2)] if is_cut else []
    whole = len(top.x) == len(fit.linkage)
    caption = "The whole tree." if whole else f"The last {len(top.x)} merges. A leaf in brackets holds that many rows."
    x_axis = named_ticks(_leaf_names(clustering, top)) | {"tickangle": -90, "tickfont": {"size": 10}}
    axes = {"xaxis": x_axis | {"range": [-1, len(leaves)]}, "yaxis": {"title": "merge height", "rangemode": "tozero"}}
    caption += " The dashed line is the cut." * len(shapes) + " The cut is further down." * cut_below
    return card("Dendrogram", caption, chart(_branches(top, clusters), 400, shapes=shapes, **axes))


def _merge_clusters(top: Dendrogram, leaves: np.ndarray) -> np.ndarray:
    """The one cluster that each merge is inside. A node is known by where it is drawn."""
    at = {(float(x), 0.0): cluster for x, cluster in enumerate(leaves.tolist())}
    clusters = []
    for x, y in zip(top.x.tolist(), top.y.tolist(), strict=True):
        left, right = at[x[0], y[0]], at[x[3], y[3]]
        clusters.append(left if left == right else _MIXED)
        at[(x[0] + x[3]) / 2, y[1]] = clusters[-1]
    return np.array(clusters)


def _branches(top: Dendrogram, clusters: np.ndarray) -> list[Trace]:
    corners: dict[int, list[tuple[float, float]]] = defaultdict(list)
    for x, y, cluster in zip(top.x, top.y, clusters.tolist(), strict=True):
        corners[cluster] += [*zip(x, y, strict=True), (np.nan, np.nan)]
    traces = []
    for cluster, points in corners.items():
        x, y = map(numbers, np.transpose(points))
        name, shade = ("between clusters", MUTED) if cluster == _MIXED else (cluster_name(cluster), colour(cluster))
        traces.append({"mode": "lines", "x": x, "y": y, "name": name, "hoverinfo": "y+name", "line": {"color": shade}})
    return traces


def _leaf_names(clustering: Clustering, top: Dendrogram) -> list[str]:
    """A single row's key, or how many rows there are."""
    names = [f"({size:,})" for size in top.leaf_sizes]
    single = np.flatnonzero(top.leaf_sizes == 1)
    if (
        clustering.leaves
        and clustering.description
        and shown_keys(clustering.description.sample.keys).width == clustering.leaves.num_columns
    ):
        for leaf, text in zip(single, key_texts(as_polars(clustering.leaves)[top.leaf_rows[single]]), strict=False):
            names[leaf] = text
    return names
