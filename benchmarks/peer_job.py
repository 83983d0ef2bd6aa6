"""The job as a careful user would script it: `python peer_job.py JSON`, with `main`'s arguments.

Each library is imported only where it is used, so that a run pays for no more than a script written for it would.
"""

import json
import sys
from typing import Any

import numpy as np
import polars as pl


def read(source: str) -> pl.DataFrame:
    if source.startswith("postgresql://"):
        return pl.read_database_uri("SELECT * FROM t", source, engine="adbc")
    if source.endswith(".duckdb"):
        import duckdb

        return duckdb.connect(source, read_only=True).sql("FROM t").pl()
    readers: Any = {"csv": "csv", "gz": "csv", "jsonl": "ndjson", "arrow": "ipc", "xlsx": "excel", "delta": "delta"}
    return getattr(pl, f"read_{readers.get(source.rpartition('.')[2], 'parquet')}")(source)


def cluster(X: np.ndarray, method: str, k: int, eps: float, metric: str) -> np.ndarray:
    if method == "dbscan" and metric == "euclidean":
        from dbscan import DBSCAN

        return DBSCAN(X, eps=eps, min_samples=10)[0]
    if method == "hdbscan":
        from fast_hdbscan import HDBSCAN

        return HDBSCAN(min_cluster_size=max(10, len(X) // 100), min_samples=10).fit_predict(X)
    if method == "ward":
        from fastcluster import linkage_vector
        from scipy.cluster.hierarchy import fcluster

        return fcluster(linkage_vector(X, "ward"), k, "maxclust")
    if method == "fuzzy":
        from skfuzzy import cmeans

        return cmeans(X.T, k, 2, 1e-3, 300, seed=0)[1].argmax(0)
    if method == "gmm":
        from sklearn.mixture import GaussianMixture

        return GaussianMixture(k, random_state=0).fit_predict(X)
    if method == "dbscan":
        from sklearn.cluster import DBSCAN

        return DBSCAN(eps, min_samples=10, metric=metric, n_jobs=-1).fit_predict(X)
    if method == "predict":
        from sklearn.metrics import pairwise_distances_argmin

        return pairwise_distances_argmin(X, X[:k])
    if method.startswith("intelex"):
        from sklearnex.cluster import KMeans
    else:
        from sklearn.cluster import KMeans
    X = X / np.linalg.norm(X, axis=1, keepdims=True) if metric == "cosine" else X
    if not method.endswith("sweep"):
        return KMeans(k, n_init=1, random_state=0).fit_predict(X)
    fits = [KMeans(each, n_init=1, random_state=0).fit(X) for each in range(2, k + 1)]
    curve = np.array([fit.inertia_ for fit in fits])
    print(curve.tolist())
    return fits[np.argmax(np.linspace(curve[0], curve[-1], len(curve)) - curve)].labels_


def stratified_folds(labels: np.ndarray) -> np.ndarray:
    from sklearn.model_selection import StratifiedKFold

    fold = np.empty(len(labels), np.int32)
    for number, (_, test) in enumerate(StratifiedKFold(5, shuffle=True, random_state=0).split(labels, labels)):
        fold[test] = number
    return fold


def write_back(labels: pl.DataFrame, database: str) -> None:
    if database.startswith("postgresql://"):
        labels.write_database("peer_labels", database, if_table_exists="replace", engine="adbc")
    else:
        import duckdb

        duckdb.connect(database).execute("CREATE OR REPLACE TABLE peer_labels AS FROM labels")


def main(
    source: str,
    out: str | None,
    method: str | None,
    k: int = 8,
    eps: float = 0,
    metric: str = "euclidean",
    folds: int = 5,
    keep: str = "all",
    partition_by: str = "cluster",
    write_to: str | None = None,
    memberships: int = 0,
) -> None:
    """With no method, it only reads, and writes the columns that clusterflow would. "strata" labels by `region`."""
    rows = read(source)
    if method is None:
        labels = np.arange(rows.height) % k
    elif method == "strata":
        labels = rows["region"].to_numpy()
    else:
        numbers, texts = (
            pl.selectors.starts_with("x") & kind for kind in (pl.selectors.numeric(), pl.selectors.string())
        )
        scaled = rows.select(((numbers - numbers.mean()) / numbers.std()).fill_null(0))
        if (categories := rows.select(texts)).width:
            scaled = scaled.hstack(categories.to_dummies())
        X = scaled.to_numpy(order="c")
        labels = cluster(X, method, k, eps, metric)
    added: dict[str, Any] = {"cluster": labels} | ({"fold": stratified_folds(labels)} if folds and method else {})
    like_ours = {"status": pl.lit("ok"), "distance": pl.col("id").hash(0) / 2**64, "sure": pl.col("id").hash(1) / 2**64}
    if method is None:
        added |= like_ours | {f"p{i}": pl.col("id").hash(2 + i) / 2**64 for i in range(memberships)}
    labelled = (rows.select("id") if keep == "keys" else rows).with_columns(**added)
    if out:
        labelled.write_parquet(out, partition_by=partition_by)
    if write_to:
        write_back(labelled.with_columns(**like_ours).select("id", *(added | like_ours)), write_to)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
