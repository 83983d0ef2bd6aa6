"""How well a run with no options finds known classes, beside peers, on a folder of labelled Parquet files.

The folder holds `benchmarks/` (point sets), `tables/` and `texts/` (with a list column `embedding`). Each file has its
classes in `label`, where 0 marks a point set's noise, which is not scored.
"""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.cluster import HDBSCAN, KMeans
from sklearn.metrics import adjusted_rand_score, silhouette_score

import clusterflow

KINDS = "benchmarks", "tables", "texts"
_CLEAR_ENOUGH = 0.7  # the adjusted Rand index that a `clear` verdict should promise
_PEERS_MOST_K = 20

Peer = Callable[[np.ndarray, int], np.ndarray]


def by_silhouette(X: np.ndarray, _: int) -> np.ndarray:
    fits = (KMeans(k, random_state=0).fit_predict(X) for k in range(2, _PEERS_MOST_K + 1))
    return max(fits, key=lambda labels: silhouette_score(X, labels, sample_size=2_000, random_state=0))


PEERS: dict[str, Peer] = {
    "scikit-learn HDBSCAN": lambda X, _: HDBSCAN(15, copy=True).fit_predict(X),
    "scikit-learn k-means, K by silhouette": by_silhouette,
    "scikit-learn k-means, told K": lambda X, k: KMeans(k, n_init=10, random_state=0).fit_predict(X),
}


def peer_matrix(rows: pl.DataFrame, kind: str) -> np.ndarray:
    """What a peer is given: points and embeddings as they are, or z-scored numbers beside one-hot categories."""
    if kind != "tables":
        return np.array(rows["embedding"].to_list()) if kind == "texts" else rows.to_numpy()
    numbers = [(c.fill_null(c.median()) - c.mean()) / (c.std() or 1) for c in rows if c.dtype.is_numeric()]
    levels = [level for column in rows if not column.dtype.is_numeric() for level in column.to_dummies()]
    return np.column_stack([column.to_numpy() for column in (*numbers, *levels)]).astype(float)


def score(classes: pl.Series, labels: np.ndarray, kind: str) -> float:
    scored = (classes != 0).to_numpy() if kind == "benchmarks" else slice(None)
    return float(adjusted_rand_score(classes.to_numpy()[scored], labels[scored]))


def measure(path: Path, kind: str, with_peers: bool) -> dict[str, object]:
    """One file's row of figures. A table that clusterflow refuses scores 0."""
    frame = pl.read_parquet(path)
    classes, rows = frame["label"], frame.select("embedding") if kind == "texts" else frame.drop("label")
    k = (classes.filter(classes != 0) if kind == "benchmarks" else classes).n_unique()
    found: dict[str, object] = {"kind": kind, "set": path.stem, "classes": k}
    try:
        result = clusterflow.run(rows, folds=0)
        record, ours = result.record, score(classes, result.labels["cluster"].to_numpy(), kind)
        found |= {"algorithm": record["algorithm"], "k": record["k"], "verdict": record["sweep"]["verdict"]}
    except clusterflow.InputError:
        ours = 0.0
    peers = {name: score(classes, peer(peer_matrix(rows, kind), k), kind) for name, peer in PEERS.items() if with_peers}
    return found | {"clusterflow": ours} | peers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kinds", nargs="+", default=KINDS, choices=KINDS)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--each", action="store_true", help="print every set's figures too")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    paths = [(path, kind) for kind in options.kinds for path in sorted((options.folder / kind).glob("*.parquet"))]
    # A set of many features is a table, whatever folder it came in.
    paths = [(path, kind) for path, kind in paths if kind != "benchmarks" or len(pl.read_parquet_schema(path)) <= 4]
    if not paths:
        parser.error(f"{options.folder} has no Parquet files in {', '.join(options.kinds)}")
    figures = pl.DataFrame([measure(path, kind, not options.no_peers) for path, kind in paths])
    means = figures.group_by("kind", maintain_order=True).agg(pl.len().alias("sets"), pl.col(pl.Float64).mean())
    clear = figures.filter(kind="benchmarks", verdict="clear")["clusterflow"]
    style = {"tbl_hide_dataframe_shape": True, "tbl_hide_column_data_types": True, "tbl_formatting": "ASCII_MARKDOWN"}
    with pl.Config(**style, tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, fmt_str_lengths=60, float_precision=3):  # type: ignore[arg-type]
        print(*[figures] * options.each, "Mean adjusted Rand index", means, sep="\n\n")
    print(f"\nOf {len(clear)} point sets called clear, {(clear >= _CLEAR_ENOUGH).sum()} reach {_CLEAR_ENOUGH}.")


if __name__ == "__main__":
    main()
