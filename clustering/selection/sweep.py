"""The sweep over K that every method with a number of clusters shares."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from ..method import Sweep
from ..metrics import Metric
from ..scores.silhouette import silhouette_score


class Partition(NamedTuple):
    labels: np.ndarray
    columns: Mapping[str, float] = {}


def sweep_k(
    X: np.ndarray,
    partition_at: Callable[[int], Partition],
    *,
    k: int | None = None,
    k_min: int | None = None,
    k_max: int | None = None,
    choose: str = "auto",
    metric: Metric = Metric(),
    seed: int = 0,
    previous_k: int | None = None,
    survey: bool = False,
    n_rows: int | None = None,
) -> Sweep:
    ks = [k] if k else list(range(k_min or 1, min(k_max or 12, len(X)) + 1))
    step = 1 if metric.name == "precomputed" else max(1, len(X) // 2000)
    rows = []
    for size in ks:
        labels, columns = partition_at(size)
        score = silhouette_score(X[::step], labels[::step], metric=metric) if size > 1 else np.nan
        within = sum(X[labels == c].var(0).sum() * (labels == c).sum() for c in np.unique(labels))
        blank = dict.fromkeys(("calinski_harabasz", "davies_bouldin", "gap", "bic"), np.nan)
        rows.append(dict(k=size, within_ss=within, silhouette=score, silhouette_sampled=step > 1) | blank | columns)
    curve = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    chosen = ks[np.nan_to_num(curve["silhouette"], nan=-1).argmax()]
    return Sweep("k", curve, chosen, "weak", f"K = {chosen} has the best silhouette.")
